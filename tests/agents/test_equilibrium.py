import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from brute_force import line_shares, position

from dab_agents import make_agent
from dab_agents.solver import EquilibriumSolver, OutOfBudget, equilibrium
from dab_env import Batch, Game, IllegalMoveError, SettingError


def assert_matches_brute_force(found, games):
    for row, game in enumerate(games):
        expected = line_shares(game)
        most = max(shares[0] for shares in expected.values())
        best = [line for line, shares in expected.items() if shares[0] == most]
        assert np.flatnonzero(found.best_moves[row]).tolist() == best
        by_line = np.zeros((game.line_count, game.players))
        by_line[list(expected)] = list(expected.values())
        np.testing.assert_allclose(found.line_shares[row], by_line, rtol=1e-12)
        np.testing.assert_allclose(found.shares[row], by_line[best].mean(0), rtol=1e-12)


@pytest.mark.parametrize("players", [3, 4])
@pytest.mark.parametrize("size", [(1, 3), (2, 2), (2, 3), (3, 3), (3, 4), (5, 5)])
def test_the_equilibrium_matches_brute_force(size, players):
    games = [position(size, 4 + seed % 5, seed, players, careful=seed % 3) for seed in range(10)]
    assert_matches_brute_force(equilibrium(Batch.of(*games)), games)


def test_a_table_that_is_too_small_changes_no_answer():
    games = [Game((1, 3), 3), position((1, 3), 9, 0, 3)]
    assert_matches_brute_force(EquilibriumSolver(0.001).solve_batch(Batch.of(*games)), games)


@pytest.mark.slow
def test_the_empty_3x3_board_is_in_reach():
    assert equilibrium(Batch(1, 3, 3)).shares[0] == pytest.approx([0.333, 0.426, 0.241], abs=5e-4)


def test_exact_chooses_evenly_among_its_best_lines():
    games = (position((2, 3), 11, seed, players=3) for seed in range(30))
    game = next(game for game in games if 2 < equilibrium(Batch.of(game)).best_moves.sum() < 9)
    best = np.flatnonzero(equilibrium(Batch.of(game)).best_moves[0]).tolist()
    copies = Batch.of(game).take([0] * 3000)
    counts = Counter(make_agent("exact").choose_batch(copies, seeds=range(3000)).tolist())
    assert sorted(counts) == best
    assert list(counts.values()) == pytest.approx([3000 / len(best)] * len(best), rel=0.15)


def test_exact_plays_as_medium_until_its_lines_are_left():
    batch = Batch.of(*(position((4, 4), 9 + seed % 4, seed, players=4) for seed in range(40)))
    agent = pickle.loads(pickle.dumps(make_agent("exact:lines=10")))
    lines = agent.choose_batch(batch, seeds=range(40))
    is_early = batch.lines_left > 10
    mediums = make_agent("medium").choose_batch(batch, seeds=range(40))
    assert (lines == mediums)[is_early].all()
    assert equilibrium(batch).best_moves[range(40), lines][~is_early].all()


def test_agents_in_many_threads_choose_as_one_does_alone():
    sizes = [((3, 3), 3), ((3, 3), 4), ((2, 4), 3), ((4, 4), 3)]
    batches = [
        Batch.of(*(position(size, 13, seed, players) for seed in range(30)))
        for size, players in sizes
    ]

    def choose(batch):
        return make_agent("exact").choose_batch(batch, seeds=range(30)).tolist()

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(choose, batches))
    for batch, lines in zip(batches, together, strict=True):
        assert EquilibriumSolver(8).solve_batch(batch).best_moves[range(30), lines].all()
        assert lines == choose(batch)


def test_what_is_out_of_reach_is_refused():
    with pytest.raises(SettingError, match="at most 24 lines left, not 25"):
        make_agent("exact:lines=25").check(5, 3)
    make_agent("exact:lines=60").check(3, 3)
    with pytest.raises(SettingError, match="at most 24 lines left, not 60"):
        equilibrium(Batch(1, 5, 4))
    with pytest.raises(OutOfBudget, match="1,000 nodes"):
        EquilibriumSolver(1).solve_batch(Batch(1, 12, 3), nodes=1000)
    with pytest.raises(IllegalMoveError, match="over"):
        equilibrium(Batch.of(Game(1, 3, range(4))))
