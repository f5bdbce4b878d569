import itertools
import random
import time

import pytest
from known_games import KINGMAKER_GAME, THROWN_AWAY_GAME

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


def ending(lines, played):
    return Game(5, 3, lines[played:], Game(5, 3, lines[:played]))


def test_a_players_own_blunder_is_named_even_if_hard_rivals_would_hide_it():
    found = review(ending(THROWN_AWAY_GAME, 33), NAMES, 2, own_seats=[0])
    assert found.key_step == found.deciding_step == 2
    assert found.steps[2].better_line is not None
    assert found.verdict.startswith("By estimate, Ann lost the game at move 3, E1-E2.")


def test_a_blunder_is_named_before_the_game_has_a_loser():
    game = ending(THROWN_AWAY_GAME[:37], 35)
    assert review(game, NAMES, 2).verdict == "By estimate, Ann went most wrong at move 1, E1-E2."


def test_a_gift_with_no_chance_left_is_told_as_one():
    found = review(ending(KINGMAKER_GAME, 43), NAMES, 2, own_seats=[0])
    assert found.verdict == "By estimate, Ann handed the game to Bo at move 3, E2-F2."
    assert found.steps[found.key_step].better_line is None


@pytest.mark.parametrize("players", [2, 3])
def test_a_review_is_the_same_however_fast_the_clock_runs(players, monkeypatch):
    game = played_at_random(Game(4, players), 3)
    idle = review(game, NAMES, 0.2, own_seats=[0])
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, itertools.count(time.monotonic(), 5).__next__)
    assert review(game, NAMES, 0.2, own_seats=[0]) == idle


def test_a_review_that_is_cut_short_says_so_and_clears_nobody():
    game = played_at_random(Game(4, 3), 1)
    for seat in range(3):
        found = review(game, NAMES, 1e-9, own_seats=[seat])
        assert found.cut_short
        assert "cut short" in found.verdict
        assert "No mistake" not in found.verdict
        assert "stands out" not in found.verdict


@pytest.mark.parametrize("players", [2, 3])
def test_a_practice_game_is_judged_only_from_where_it_began(players):
    game = played_at_random(Game(3, players), 2)
    whole = review(game, NAMES, 0.5, own_seats=[0])
    first = whole.key_step + 1
    found = review(game, NAMES, 0.5, own_seats=[0], first_step=first)
    assert [step.line for step in found.steps] == game.moves
    assert all(step.better_line is None and not step.outlook for step in found.steps[:first])
    assert all(step is None or step >= first for step in (found.key_step, found.deciding_step))


def test_a_winner_hears_of_the_win_and_of_where_it_was_decided_before_their_own_slip():
    games = (played_at_random(Game(3), seed) for seed in range(20))
    game = next(game for game in games if game.winners == [0])
    found = review(game, NAMES[:2], 600, own_seats=[0])
    assert (found.steps[found.key_step].seat, found.steps[found.deciding_step].seat) == (0, 1)
    assert found.verdict.startswith(
        f"Ann won {game.scores[0]}-{game.scores[1]}. "
        f"Bo lost the game at move {found.deciding_step + 1},"
    )
    assert f"Ann went most wrong at move {found.key_step + 1}," in found.verdict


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
