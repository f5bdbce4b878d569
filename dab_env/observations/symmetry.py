"""Where a symmetry of the board takes each box, and each entry of an observation."""

import numpy as np

from dab_env._internal.jit import Array
from dab_env.geometry import Size, board_of, check_players, parse_size, symmetries
from dab_env.observations.planes import Form, Observer, by_kind


def box_symmetries(size: Size) -> Array:
    """As `symmetries`, for boxes: entry `box` of each row is where that box goes."""
    board = board_of(*parse_size(size))
    sides = board.box_lines[: board.boxes]
    box_with = {frozenset(lines): box for box, lines in enumerate(sides.tolist())}
    return np.array(
        [[box_with[frozenset(lines)] for lines in row[sides].tolist()] for row in symmetries(size)]
    )


def observation_symmetries(
    size: Size, players: int = 2, observation: Form = "planes", chain_features: bool = False
) -> Array:
    """One array of indices, shaped like an observation, for each row of `symmetries(size)`.

    `observation.ravel()[indices[k]]` is the observation of the game that row `k` makes.
    """
    rows, cols = parse_size(size)
    observer = Observer((rows, cols), check_players(players), observation, chain_features)
    if observation == "planes":
        entries = np.arange(np.prod(observer.shape)).reshape(observer.shape)
        flips = [np.flip(entries, axes) for axes in ((), 2, 1, (1, 2))]
        return np.array(flips + [each.swapaxes(1, 2) for each in flips if rows == cols])
    lines, boxes = symmetries(size).argsort(1), box_symmetries(size).argsort(1)
    sources = lines, boxes, np.zeros((len(lines), 1), int)
    return np.hstack([start + by_kind(each, *sources) for each, start in observer.starts.items()])
