"""Solves a game from its end backwards, then has the expert estimate what is left.

A budget in seconds stands for a fixed amount of work, and no clock is read. So a game has one
analysis, however busy the machine is.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from dab_agents.solver import EquilibriumSolver, OutOfBudget, Solver
from dab_agents.solver.backwards import lead, solve_backwards
from dab_arena.analysis.estimating import estimate_moves, estimate_position
from dab_arena.analysis.findings import Analysis, EquilibriumShares, Exact, MoveReview, Position
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.game import Game

NODES_A_SECOND = 1_500_000
"""The solvers' work that a second stands for."""


def analyze(
    game: Game,
    seconds: float = 10.0,
    estimate_seconds: float = 5.0,
    table_mb: float = 128,
    progress: Callable[[str], object] = lambda _: None,
    first_judged: int = 1,
) -> Analysis:
    """Reviews every move of `game`, which is left unchanged.

    Args:
        game: Finished or not, with any number of players.
        seconds: The solver's work for the whole game; 0 leaves it out. With three or four
            players it finds the equilibrium.
        estimate_seconds: The work for estimating all that is not solved; 0 leaves it out.
        table_mb: The size of the solver's table, which it keeps from move to move.
        progress: Called with a few words on what is being worked on.
        first_judged: The number of the first move that may be named as a mistake.
    """
    for name, budget in (("the solver", seconds), ("estimates", estimate_seconds)):
        if not (math.isfinite(budget) and budget >= 0):
            raise SettingError(f"the time for {name} must be 0 or more seconds, not {budget}")
    lines, start = game.moves, game.start
    positions = [Game(game.size, game.players, lines[:at], start) for at in range(len(lines) + 1)]
    found = [Position(position.to_move) for position in positions]
    solve = _solve_for_two if game.players == 2 else _solve_for_more
    if seconds:
        progress(f"Solving the position with {game.lines_left} lines left")
        for played, finding in solve(positions, math.ceil(seconds * NODES_A_SECOND), table_mb):
            found[played] = finding
            progress(f"Solved the last {len(lines) - played} moves")

    *earlier, last = found
    moves = [
        MoveReview(**vars(position), number=played + 1, line=lines[played])
        for played, position in enumerate(earlier)
    ]
    unsolved = [move for move in moves if not move.exact]
    if estimate_seconds and not game.over and not (last.exact and last.exact.line_margins):
        progress("Estimating every line of the last position")
        estimate_seconds /= 2 if unsolved else 1
        last = replace(last, estimate=estimate_position(game, estimate_seconds))
    if estimate_seconds and unsolved:
        for move in estimate_moves(positions, unsolved, first_judged, estimate_seconds, progress):
            moves[move.number - 1] = move
    return Analysis(positions[-1], tuple(moves), None if game.over else last, first_judged)


def _solve_for_two(
    positions: Sequence[Game], nodes: int, table_mb: float
) -> Iterator[tuple[int, Position]]:
    """Each solved position with the number of moves before it, from the last one backwards."""
    solver, game = Solver(table_mb), positions[-1]
    later, later_margin = game, 0
    for position, solution in solve_backwards(solver, game, moves=True, total_nodes=nodes):
        margin, line_margins = lead(position) + solution.value, {}
        if position.lines_left > game.lines_left:
            sign = 1 if later.to_move == position.to_move else -1
            line_margins = {later.moves[-1]: sign * later_margin}
        else:
            with contextlib.suppress(OutOfBudget):
                values = solver.line_values(game, nodes)
                line_margins = {line: lead(game) + value for line, value in values.items()}
        exact = Exact(margin, tuple(solution.best_moves), line_margins)
        yield len(position.moves), Position(position.to_move, exact=exact)
        later, later_margin = position, margin


def _solve_for_more(
    positions: Sequence[Game], nodes: int, table_mb: float
) -> Iterator[tuple[int, Position]]:
    """As `_solve_for_two`, with the equilibrium."""
    solver = EquilibriumSolver(table_mb)
    for game in reversed([game for game in positions if not game.over]):
        try:
            found = solver.solve_batch(Batch.of(game), nodes=max(nodes - solver.nodes, 0))
        except OutOfBudget:
            return
        shares = EquilibriumShares(
            shares=np.roll(found.shares[0], game.to_move).tolist(),
            best_lines=tuple(np.flatnonzero(found.best_moves[0]).tolist()),
            line_shares={line: found.line_shares[0, line, 0].item() for line in game.legal_moves()},
        )
        yield len(game.moves), Position(game.to_move, equilibrium=shares)
