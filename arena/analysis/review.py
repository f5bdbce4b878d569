"""Solves a game from its end backwards, then has the expert estimate what is left."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dab_agents.solver import MAX_LINES_LEFT, OutOfBudget, Solver
from dab_arena.analysis.estimating import estimate
from dab_arena.analysis.findings import Analysis, Estimated, Exact, MoveReview, Position
from dab_env.errors import SettingError
from dab_env.game import Game


def analyze(
    game: Game,
    seconds: float = 10.0,
    estimate_seconds: float = 5.0,
    table_mb: float = 128,
    progress: Callable[[str], object] = lambda _: None,
) -> Analysis:
    """Reviews every move of `game`, which is left unchanged.

    Args:
        game: Finished or not, with any number of players. The solver takes only games of two.
        seconds: The solver's time for the whole game; 0 leaves it out.
        estimate_seconds: The expert's time for all that is not solved; 0 leaves it out.
        table_mb: The size of the solver's table, which it keeps from move to move.
        progress: Is told what is being worked on.
    """
    for name, budget in (("the solver", seconds), ("estimates", estimate_seconds)):
        if not (math.isfinite(budget) and budget >= 0):
            raise SettingError(f"the time for {name} must be 0 or more seconds, not {budget}")
    moves = game.moves
    positions = [Game(game.size, game.players, moves[:played]) for played in range(len(moves) + 1)]
    exact: dict[int, Exact] = {}
    if game.players == 2 and seconds:
        exact = dict(_solve_backwards(positions, Solver(table_mb), seconds, progress))
    estimates = estimate(positions, exact, estimate_seconds, progress) if estimate_seconds else {}

    def findings(played: int) -> tuple[int, Exact | None, Estimated | None]:
        return positions[played].to_move, exact.get(played), estimates.get(played)

    return Analysis(
        game=positions[-1],
        reviews=tuple(MoveReview(*findings(at), at + 1, line) for at, line in enumerate(moves)),
        position=None if game.over else Position(*findings(len(moves))),
    )


def _lead(game: Game) -> int:
    return game.scores[game.to_move] - game.scores[1 - game.to_move]


def _solve_backwards(
    positions: Sequence[Game], solver: Solver, seconds: float, progress: Callable[[str], object]
) -> Iterator[tuple[int, Exact]]:
    """Each position leaves the table full of what the one before it needs."""
    solver.solve(Game(1))  # Loading or compiling the kernels is not charged to the budget.
    solver.line_values(Game(1))
    deadline = time.monotonic() + seconds

    def time_left() -> float:
        return max(0.0, deadline - time.monotonic())

    margin_after = 0
    for played, game in reversed(list(enumerate(positions))):
        if game.lines_left > MAX_LINES_LEFT or not time_left():
            return
        lead = _lead(game)
        if game.over:
            margin_after = lead
            continue
        progress(f"Solving the position with {game.lines_left} lines left")
        try:
            solution = solver.solve(game, seconds=time_left())
        except OutOfBudget:
            return
        exact = Exact(lead + solution.value, tuple(solution.best_moves), {})
        if played + 1 < len(positions):
            following = positions[played + 1]
            sign = 1 if following.to_move == game.to_move else -1
            exact = replace(exact, line_margins={following.moves[-1]: sign * margin_after})
        else:
            with contextlib.suppress(OutOfBudget):
                values = solver.line_values(game, seconds=time_left())
                exact = replace(exact, line_margins={line: lead + values[line] for line in values})
        margin_after = exact.margin
        yield played, exact
