"""Where lines are in an observation, and where a symmetry of the board takes each entry."""

import numpy as np

from dab_env._internal.jit import Array
from dab_env.geometry import Size, board_of, check_players, parse_size, symmetries
from dab_env.observations.planes import Form, Observer


def line_cells(size: Size) -> tuple[Array, Array]:
    """Each line's row and column in a plane, so that `plane[..., rows, cols]` is by line."""
    rows, cols = parse_size(size)
    # Dots are at even places. Horizontal lines lie between them in even rows, verticals in odd.
    across, down = np.indices((rows + 1, cols)), np.indices((rows, cols + 1))
    return (
        np.concatenate([2 * across[0], 2 * down[0] + 1], axis=None),
        np.concatenate([2 * across[1] + 1, 2 * down[1]], axis=None),
    )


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
    entries = np.arange(np.prod(observer.shape)).reshape(observer.shape)
    if observation == "planes":
        flips = [np.flip(entries, axes) for axes in ((), 2, 1, (1, 2))]
        return np.array(flips + [each.swapaxes(1, 2) for each in flips if rows == cols])
    turned = []
    for lines, boxes in zip(symmetries(size), box_symmetries(size), strict=True):
        turned.append(entries.copy())
        for starts, image in ((observer.line_starts, lines), (observer.box_starts, boxes)):
            turned[-1][starts[:, None] + image] = starts[:, None] + np.arange(len(image))
    return np.array(turned)
