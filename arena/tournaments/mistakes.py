"""Each seat's mistakes in a two-player game, by the exact solver."""

import numpy as np

from dab_agents.solver import Solver
from dab_agents.solver.backwards import lead, solve_backwards
from dab_env._internal.jit import Array
from dab_env.game import Game

PHASES = ("opening", "middle", "ending")
COUNTS = ("moves", "solved", "mistakes", "blunders", "boxes_lost")

MIDDLE_SAFE_LINES = 8
_NODES_A_POSITION = 100_000


def count_mistakes(game: Game, opening: int, solver: Solver) -> Array:
    """By seat and phase, the COUNTS of a finished game's moves after its opening.

    It works back from the end until a position is too hard, and undoes the game's moves. The counts
    are reproducible: the budget is in nodes, and the solver's table is cleared first.
    """
    counts = np.zeros((2, len(PHASES), len(COUNTS)), np.int64)
    solver.clear()
    solved = solve_backwards(solver, game, moves=False, nodes=_NODES_A_POSITION)
    margins = ((lead(at) + found.value) * (1 - 2 * at.to_move) for at, found in solved)
    after = next(margins)  # The first seat's final margin under perfect play.
    while len(game.moves) > opening:
        game.undo()
        own = counts[game.to_move, _phase(game)]
        own[0] += 1
        if (before := next(margins, None)) is not None:
            lost = abs(before - after) // 2  # A box that changes hands moves the margin by 2.
            own[1:] += 1, lost > 0, np.sign(before) != np.sign(after), lost
            after = before
    return counts


def _phase(game: Game) -> int:
    safe = len(game.safe_moves())
    return (safe <= MIDDLE_SAFE_LINES) + (safe == 0)
