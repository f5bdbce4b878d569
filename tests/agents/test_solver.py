import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from brute_force import line_values, position
from hypothesis import given, settings
from hypothesis import strategies as st

from dab_agents.solver import DRAWN, OutOfBudget, Solver, solve
from dab_env import Batch, Game, SettingError, symmetries

SOLVED = [json.loads(line) for line in (Path(__file__).parent / "fixtures/solved.jsonl").open()]
SIZES = [(1, 1), (1, 5), (2, 2), (2, 3), (3, 2), (2, 4), (3, 3), (3, 4), (4, 4)]


@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.sampled_from(SIZES), st.integers(1, 13), st.integers(0, 2**32), st.booleans())
def test_every_answer_agrees_with_brute_force(size, lines_left, seed, careful):
    game, solver = position(size, 14 - lines_left, seed, careful=careful), Solver(0.1)
    expected = line_values(game)
    best = max(expected.values())
    assert solver.line_values(game) == expected
    assert solver.solve(game)[:2] == (best, [line for line in expected if expected[line] == best])
    lead = game.scores[game.to_move] - game.scores[1 - game.to_move]
    assert Solver(0.1).wins(game) == (lead + best > 0)


@pytest.mark.parametrize(
    ("size", "value"), [(1, -1), (2, 2), ((2, 3), -2), ((2, 4), 2), ((4, 2), 2), (3, -3)]
)
def test_empty_boards_have_their_known_values(size, value):
    assert solve(Game(size), moves=False)[:2] == (value, [])


@pytest.mark.parametrize("table_mb", [0.01, 8])
def test_solved_positions_with_one_table_kept_across_boards(table_mb):
    solver = Solver(table_mb)
    for known in SOLVED:
        game = Game((known["rows"], known["cols"]), moves=known["moves"])
        assert solver.solve(game)[:2] == (known["value"], sorted(known["best"]))
        assert game.moves == known["moves"]


def test_mirror_images_have_mirrored_answers():
    game = position((4, 4), 26, seed=3)
    solution = solve(game)
    for mirror in symmetries(4):
        image = solve(Game(4, moves=mirror[game.moves]))
        assert image[:2] == (solution.value, sorted(mirror[solution.best_moves]))


@pytest.mark.parametrize(
    ("size", "moves"),
    [
        ((2, 3), []),
        ((3, 2), [0]),
        ((1, 5), []),
        (3, [0, 2, 9, 11]),
        (3, [1, 10, 16, 19]),
        (3, [0, 12]),
    ],
)
def test_a_symmetric_position_is_worth_what_its_successors_say(size, moves):
    """Its search turns each graph to meet its mirror images, and most later searches do not."""
    game, solver = Game(size, moves=moves), Solver(1)
    value = solver.solve(game, moves=False).value
    assert value == max(Solver(1).line_values(game).values())
    for seed in range(20):  # Whatever it left in the table must be true of any other position.
        later = position(game.size, 11, seed)
        assert solver.line_values(later) == line_values(later)


def test_symmetry_more_than_halves_the_search_of_an_empty_board():
    assert solve(Game(3), moves=False).nodes < 50_000


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_give_the_same_answers_and_heed_the_budget(threads):
    solver = Solver(4, threads)
    for game in (Game(3), position((5, 5), 37, seed=2)):
        assert solver.solve(game)[:2] == solve(game)[:2]
    for budget in ({"nodes": 100_000}, {"seconds": 0.05}):
        with pytest.raises(OutOfBudget, match=next(iter(budget))):
            solver.wins(Game(5), **budget)
    assert solver.solve(Game((2, 4))).value == 2


def test_the_longest_chains_fit_the_tables_bounds():
    # Boxes 0 to 119 of a 12×12 board form one winding chain; the last two rows are finished.
    board = Game(12)
    links = {board.line(f"v {row} {col}") for row in range(10) for col in range(1, 12)}
    links |= {board.line(f"h {row} {11 if row % 2 else 0}") for row in range(1, 10)}
    links |= {board.line("v 0 0"), board.line("v 9 0")}
    game = Game(12, moves=sorted(set(range(board.line_count)) - links))
    assert solve(game).value == -120


def test_a_finished_game_is_worth_nothing():
    game = Game(2, moves=range(12))
    assert solve(game)[:2] == (0, [])
    assert Solver().line_values(game) == {}


@pytest.mark.parametrize("budget", [{"nodes": 0}, {"nodes": 50_000}, {"seconds": 0.05}])
@pytest.mark.parametrize("question", ["solve", "line_values", "wins"])
def test_a_spent_budget_is_said_plainly_and_spoils_nothing(question, budget):
    solver, game = Solver(1), Game(5)
    with pytest.raises(OutOfBudget, match=next(iter(budget))):
        getattr(solver, question)(game, **budget)
    assert game.moves == []
    assert solver.solve(Game(2)).value == 2


def test_the_table_is_kept_until_it_is_cleared():
    solver, game = Solver(4), position((5, 5), 35, seed=1)
    first, again = solver.solve(game), solver.solve(game)
    solver.clear()
    assert again.nodes < first.nodes / 5
    assert solver.solve(game) == first


def test_a_batch_gives_the_same_answers_and_marks_what_it_cannot_solve():
    games = [position((5, 5), 28, seed) for seed in range(5)]
    answers = Solver(4).solve_batch(Batch.of(*games, Game(5)), nodes=20_000)
    assert answers.solved.tolist() == [True] * 5 + [False]
    assert not answers.best_moves[5].any()
    for game, value, best in zip(games, answers.values, answers.best_moves, strict=False):
        assert solve(game)[:2] == (value, np.flatnonzero(best).tolist())


def test_batched_line_values_are_each_games_own():
    games = [position((3, 4), 12, seed, careful=seed % 2) for seed in range(8)]
    batch = Batch.of(Game((3, 4)), *games, Game((3, 4), moves=range(31)))
    solved, values = Solver(1).line_values_batch(batch, nodes=5_000)
    assert solved.tolist() == [False] + [True] * 9
    assert (values[[0, 9]] == DRAWN).all()
    for game, row in zip(games, values[1:], strict=False):
        assert {line: value for line, value in enumerate(row) if value != DRAWN} == line_values(
            game
        )
    assert (Solver(1).line_values_batch(batch, [3, 1]).values == values[[3, 1]]).all()


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (lambda: solve(Game(2, players=3)), "two players"),
        (lambda: Solver().solve_batch(Batch(2, 2, players=4)), "two players"),
        (lambda: Solver().line_values_batch(Batch(2, 2, players=3)), "two players"),
        (lambda: solve(Game(8)), "128 lines"),
        (lambda: solve(Game(2), nodes=-1), "nodes"),
        (lambda: solve(Game(2), seconds=float("nan")), "seconds"),
        (lambda: Solver(0), "table"),
        (lambda: Solver(threads=0), "threads"),
    ],
)
def test_bad_questions_name_the_cause(question, cause):
    with pytest.raises(SettingError, match=cause):
        question()


@pytest.mark.slow
def test_recursive_kernels_survive_the_cache(tmp_path):
    script = (
        "from dab_agents import make_agent; from dab_env import Game\n"
        "game, agents = Game(4), [make_agent(name, 1) for name in ('hard', 'expert:nodes=30000')]\n"
        "while not game.over: game.play(agents[game.to_move].choose(game))\n"
        "print(game.moves)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert cold == warm
