"""Many positions at once, as rows of masks or of moves."""

import numpy as np

from dab_arena.tournaments.mistakes import MIDDLE_SAFE_LINES
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.geometry import GROUND, board_of, line_count

CAPTURES, GIVES, SAFE = 1, 2, 3
"""What an undrawn line does."""


def batch_after(size: tuple[int, int], moves: Array, drawn: Array | int, players: int = 2) -> Batch:
    """A game for each row of `moves`, after the first `drawn` of them."""
    batch, drawn = Batch(len(moves), size, players), np.broadcast_to(drawn, len(moves))
    for ply in range(np.max(drawn)):
        games = np.flatnonzero(drawn > ply)
        batch.step(moves[games, ply], games)
    return batch


def open_sides(size: tuple[int, int], masks: Array) -> Array:
    """How many undrawn sides each box has."""
    board = board_of(*size)
    sides: Array = masks[..., board.box_lines[: board.boxes].T].sum(axis=-2, dtype=np.int8)
    return sides


def line_effects(size: tuple[int, int], masks: Array) -> Array:
    """CAPTURES, GIVES or SAFE for each undrawn line, and 0 for the others."""
    first, second = board_of(*size).line_boxes[: line_count(*size)].T
    sides = np.minimum(open_sides(size, masks), SAFE)
    fewest = np.minimum(sides[..., first], sides[..., np.where(second == GROUND, first, second)])
    effects: Array = fewest * masks
    return effects


def phases(size: tuple[int, int], masks: Array) -> Array:
    """Each position's phase, as an index into PHASES."""
    safe = (line_effects(size, masks) == SAFE).sum(axis=-1)
    places: Array = (safe <= MIDDLE_SAFE_LINES).astype(np.int8) + (safe == 0)
    return places


def depths(size: tuple[int, int], masks: Array) -> Array:
    """Lines left less boxes left: about the number of turns left, which sets the solver's cost."""
    turns: Array = masks.sum(axis=-1) - np.count_nonzero(open_sides(size, masks), axis=-1)
    return turns
