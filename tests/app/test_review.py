import random

import pytest

from dab_agents.ppo import PPOAgent
from dab_agents.solver import Solver
from dab_app.review import review
from dab_app.varied_opening import VariedOpening
from dab_env import Game

NAMES = ["Ann", "Bo", "Cy"]


def played_at_random(game, seed):
    for line in random.Random(seed).sample(game.legal_moves(), game.lines_left):
        game.play(line)
    return game


@pytest.mark.parametrize("seed", range(6))
def test_a_solved_review_agrees_with_the_solver(seed):
    position = Game((2, 3), start=[None, "icelandic", "2x3:2:00000000000000000:......:1"][seed % 3])
    game = played_at_random(position.copy(), seed)
    found, solver, lost_at = review(game, NAMES[:2], 600), Solver(1), None
    for index, step in enumerate(found.steps):
        lead = 2 * position.scores[step.seat] - sum(position.scores)
        margins = {line: lead + value for line, value in solver.line_values(position).items()}
        best = max(margins.values())
        assert (step.exact, step.seat) == (True, position.to_move)
        assert step.win_probability == (1 if best > 0 else 0 if best < 0 else 0.5)
        assert (step.better_line is None) == (margins[step.line] == best)
        assert step.better_line is None or margins[step.better_line] == best
        assert best == 0 or f"{NAMES[step.seat ^ (best < 0)]} wins by {abs(best)}" in step.outlook
        if step.seat not in game.winners and best >= 0 > margins[step.line]:
            lost_at = index
        position.play(step.line)
    assert position == game
    assert ("lost the game at move" in found.verdict) == (lost_at is not None)
    assert lost_at in (None, found.key_step)


def test_estimates_are_called_estimates():
    found = review(played_at_random(Game(2, players=3), 1), NAMES, 0.1)
    assert len(found.steps) == 12
    assert all(not step.exact and "Estimate" in step.outlook for step in found.steps)
    assert "estimate" in found.verdict


def test_learned_opens_with_lines_that_it_rates_alike_and_ends_with_its_favourite():
    network, replies = PPOAgent(), set()
    opening = Game(5, moves=[0, 7, 40, 18, 51])
    policy = network.policy(opening)
    for seed in range(40):
        replies.add(VariedOpening(seed).choose(opening))
    assert min(policy[line] for line in replies) >= max(policy.values()) / 4
    assert min(policy[line] for line in replies) < 0.99 * max(policy.values())
    late = Game(5, moves=range(0, 60, 3))
    assert {VariedOpening(seed).choose(late) for seed in range(20)} == {
        PPOAgent(seed).choose(late) for seed in range(20)
    }
