"""Board sizes, how lines and boxes are numbered, and the board's symmetries.

Lines are numbered horizontals first, row by row, then verticals row by row. Boxes go row by row.
"""

import functools
import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from dab_env._internal.jit import Array
from dab_env._internal.structs import Struct, field
from dab_env.errors import SettingError, whole_number

MAX_SIDE = 12
MAX_BOXES = MAX_SIDE * MAX_SIDE
MAX_LINES = 2 * MAX_SIDE * (MAX_SIDE + 1)
MAX_PLAYERS = 4
GROUND = MAX_BOXES
"""The box number of the outside, which lies beyond every border line."""

Size: TypeAlias = int | str | Sequence[int]
Dot: TypeAlias = tuple[int, int]


class Board(Struct):
    """One board size: which lines and boxes touch."""

    rows: int = field(np.int64)
    cols: int = field(np.int64)
    boxes: int = field(np.int64)
    lines: int = field(np.int64)
    line_boxes: Array = field(np.uint8, MAX_LINES, 2)  # only the second may be GROUND
    box_lines: Array = field(np.uint16, MAX_BOXES, 4)  # top, bottom, left, right


_SIZE = re.compile(r"\s*([0-9]{1,6})\s*(?:[x×]\s*([0-9]{1,6})\s*)?", re.IGNORECASE)


def parse_size(size: Size) -> tuple[int, int]:
    """Rows and columns of boxes, from `5`, `(3, 5)`, `"5"` or `"3x5"`."""
    sides: Sequence[object]
    if isinstance(size, str):
        match = _SIZE.fullmatch(size)
        sides = (int(match[1]), int(match[2] or match[1])) if match else ()
    else:
        given = size.tolist() if isinstance(size, np.ndarray) else size
        sides = given if isinstance(given, list | tuple) else (given, given)
    try:
        rows, cols = (whole_number("size", side, 1, MAX_SIDE) for side in sides)
    except ValueError:
        raise SettingError(
            f"size {size!r} is not a board: give boxes a side, such as 5, or rows and columns, "
            f"such as 3x5, from 1 to {MAX_SIDE} each way"
        ) from None
    return rows, cols


def check_players(players: int) -> int:
    """The number of players, if a game can have that many."""
    return whole_number("players", players, 2, MAX_PLAYERS)


def line_count(rows: int, cols: int) -> int:
    """How many lines the board has."""
    return (rows + 1) * cols + rows * (cols + 1)


def line_dots(rows: int, cols: int, line: int) -> tuple[Dot, Dot]:
    """A line's two dots as (row, column), the upper or left one first."""
    horizontals = (rows + 1) * cols
    if line < horizontals:
        row, col = divmod(line, cols)
        return (row, col), (row, col + 1)
    row, col = divmod(line - horizontals, cols + 1)
    return (row, col), (row + 1, col)


def line_between(rows: int, cols: int, first: Dot, second: Dot) -> int:
    """The line that joins two neighbouring dots, given in either order."""
    row, col = min(first, second)
    if first[0] == second[0]:
        return row * cols + col
    return (rows + 1) * cols + row * (cols + 1) + col


def line_cells(size: Size) -> tuple[Array, Array]:
    """Each line's row and column in a plane, so that `plane[..., rows, cols]` is by line."""
    rows, cols = parse_size(size)
    # Dots are at even places. Horizontal lines lie between them in even rows, verticals in odd.
    across, down = np.indices((rows + 1, cols)), np.indices((rows, cols + 1))
    return (
        np.concatenate([2 * across[0], 2 * down[0] + 1], axis=None),
        np.concatenate([2 * across[1] + 1, 2 * down[1]], axis=None),
    )


@functools.cache
def board_of(rows: int, cols: int) -> Board:
    """The Board record that kernels read. It is shared, so never write to it."""
    board = Board.new()
    board.rows, board.cols = rows, cols
    board.boxes, board.lines = rows * cols, line_count(rows, cols)
    board.line_boxes[:] = GROUND
    for box in range(rows * cols):
        row, col = divmod(box, cols)
        left = line_between(rows, cols, (row, col), (row + 1, col))
        board.box_lines[box] = box, box + cols, left, left + 1
        for line in board.box_lines[box]:
            board.line_boxes[line, int(board.line_boxes[line, 0] != GROUND)] = box
    return board


def symmetries(size: Size) -> Array:
    """One row for each symmetry, the identity first: entry `line` is where that line goes.

    A square has eight and any other rectangle four.
    """
    return _symmetries(*parse_size(size)).copy()


@functools.cache
def _symmetries(rows: int, cols: int) -> Array:
    def image(line: int, flip_rows: bool, flip_cols: bool, transpose: bool) -> int:
        dots = []
        for row, col in line_dots(rows, cols, line):
            dot = (rows - row if flip_rows else row, cols - col if flip_cols else col)
            dots.append(dot[::-1] if transpose else dot)
        return line_between(rows, cols, *dots)

    return np.array(
        [
            [image(line, flip_rows, flip_cols, transpose) for line in range(line_count(rows, cols))]
            for transpose in ((False, True) if rows == cols else (False,))
            for flip_rows in (False, True)
            for flip_cols in (False, True)
        ]
    )
