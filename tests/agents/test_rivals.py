"""The expert with three and four players."""

import math

import numpy as np
import pytest
from brute_force import position

from dab_agents import make_agent
from dab_agents.expert import Expert, decision, play_outs
from dab_agents.expert.budget import Budget
from dab_agents.expert.rivals import Rivals
from dab_arena import evaluate
from dab_env import Game

MODELS = ["medium", "hard", "ppo"]


def late_positions(players, count):
    """With few enough safe lines for play-outs."""
    for seed in range(count):
        game, medium = Game(5, players), make_agent("medium", seed)
        while len(game.safe_moves()) > play_outs.MOST_SAFE_LINES:
            game.play(medium.choose(game))
        yield game


@pytest.mark.parametrize("others", [(0, 0), (1, 1), (2, 2), (1, 2), (2, 0)])
def test_it_learns_who_is_in_each_seat_from_their_moves(others):
    beliefs = np.zeros((2, len(MODELS)))
    for seed in range(8):
        game, seats = Game(5, 3), [make_agent(MODELS[each], seed) for each in (0, *others)]
        while game.lines_left > 22 or (game.to_move != 0 and not game.over):
            game.play(seats[game.to_move].choose(game))
        if game.to_move == 0:
            budget, rng = Budget(math.inf, 10**9), np.random.default_rng(seed)
            line_ups, probs = Rivals(make_agent("ppo")).line_ups(game, budget, rng)
            beliefs += [np.bincount(line_ups[:, seat], probs) for seat in (1, 2)]
    assert tuple(beliefs.argmax(1)) == others


@pytest.mark.parametrize("players", [3, 4])
def test_a_node_budget_gives_one_answer_whatever_came_before(players):
    used, game = Expert(seed=1, nodes=60_000), position((4, 4), 24, 3, players)
    used.choose(position((5, 5), 33, 1, players))
    views = [each._assess(game, 5, False) for each in (used, Expert(nodes=60_000))]
    assert views[0] == views[1]
    assert 0 <= views[0].win_chance == max(views[0].line_chances.values()) <= 1


@pytest.mark.parametrize("players", [3, 4])
def test_no_line_is_rated_above_the_one_that_play_outs_chose(players, monkeypatch):
    monkeypatch.setattr(decision, "PLAY_OUT_LINES", 2)  # so that many keep the tree's value
    for seed, game in enumerate(late_positions(players, 12)):
        view = Expert(seed=seed, nodes=150_000).assess(game)
        assert view.win_chance == max(view.line_chances.values())


@pytest.mark.parametrize("nodes", [5_000, 20_000, 50_000])
def test_a_budget_too_small_for_play_outs_goes_to_the_tree(nodes, monkeypatch):
    (game,) = late_positions(3, 1)
    view = Expert(seed=1, nodes=nodes).assess(game)
    monkeypatch.setattr(play_outs, "MOST_SAFE_LINES", -1)
    assert view == Expert(seed=1, nodes=nodes).assess(game)


def test_threads_share_the_play_outs():
    game = position((4, 4), 24, 3, 3)
    assert Expert(seconds=0.1, threads=2).choose(game) in game.legal_moves()


@pytest.mark.slow
@pytest.mark.parametrize("players", [3, 4])
def test_its_search_beats_hards_more_often_than_its_network_does(players):
    alone = evaluate("ppo", "hard", players=players, games=1200, seed=1)
    searching = evaluate("expert:nodes=200000", "hard", players=players, games=72, seed=1)
    assert searching.win_rate.low > alone.win_rate.value
