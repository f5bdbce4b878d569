"""Positions as short rows of bytes, and the board's symmetries applied row by row."""

import functools

import numpy as np

from dab_env._internal.jit import Array, kernel
from dab_env.batch import Batch, batch_arrays
from dab_env.geometry import MAX_PLAYERS, line_count, symmetries
from dab_env.observations.symmetry import box_symmetries
from dab_env.rules import NOBODY, draw, undraw


def pack(positions: Batch) -> Array:
    """A row for each position: its drawn lines, its boxes' owners, its scores and its mover."""
    _, states = batch_arrays(positions)
    drawn = states["drawn"][:, : positions.line_count]
    owners = states["owner"][:, : positions.rows * positions.cols]
    columns = [drawn, owners, positions.scores, positions.to_move[:, None]]
    return np.concatenate(columns, axis=1, dtype=np.uint8, casting="unsafe")


def unpack(rows: Array, size: tuple[int, int]) -> Batch:
    """The positions that `pack` made these rows of. The order of their lines is lost."""
    lines, boxes = line_count(*size), size[0] * size[1]
    positions = Batch(len(rows), size, players=rows.shape[1] - lines - boxes - 1)
    _unpack(*batch_arrays(positions), np.ascontiguousarray(rows))
    return positions


def are_possible(rows: Array, size: tuple[int, int], players: int) -> bool:
    """Whether rows from a file are packed positions of such games."""
    lines, boxes = line_count(*size), size[0] * size[1]
    if rows.dtype != np.uint8 or rows.shape[1:] != (lines + boxes + players + 1,):
        return False
    owners = rows[:, lines : lines + boxes].view(np.int8)
    return bool(((owners >= NOBODY) & (owners < players)).all() and (rows[:, -1] < players).all())


def rewound(ends: Batch, games: Array, plies: Array) -> Batch:
    """Each of `games` as it stood when that many lines were drawn."""
    positions = ends.take(games)
    _rewind(*batch_arrays(positions), plies)
    return positions


class Turn:
    """Turns each row of an array by its own symmetry, which is a row of `symmetries(size)`."""

    def __init__(self, size: tuple[int, int], symmetry: Array) -> None:
        self._size, self._symmetry = size, symmetry
        self._line_images, self._line_sources, self._box_sources = _tables(size)

    @classmethod
    def random(cls, size: tuple[int, int], rows: int, rng: np.random.Generator) -> "Turn":
        """A random symmetry for each row."""
        return cls(size, random_symmetries(size, rows, rng))

    def line(self, lines: Array) -> Array:
        """Where each row's line goes."""
        images: Array = self._line_images[self._symmetry, lines]
        return images

    def line_back(self, lines: Array) -> Array:
        """Where each row's line came from."""
        sources: Array = self._line_sources[self._symmetry, lines]
        return sources

    def by_line(self, values: Array) -> Array:
        """Turns an array of shape (rows, lines)."""
        return self._gather(values, self._line_sources)

    def by_box(self, values: Array) -> Array:
        """Turns an array that has a value for each box in each row."""
        flat = values.reshape(len(values), self._box_sources.shape[1])
        return self._gather(flat, self._box_sources).reshape(values.shape)

    def packed(self, rows: Array) -> Array:
        """Turns packed positions."""
        lines, boxes = self._line_sources.shape[1], self._box_sources.shape[1]
        drawn, owners, rest = np.split(rows, [lines, lines + boxes], axis=1)
        return np.concatenate([self.by_line(drawn), self.by_box(owners), rest], axis=1)

    def positions(self, positions: Batch) -> Batch:
        """Turns a batch."""
        if not self._symmetry.any():
            return positions
        return unpack(self.packed(pack(positions)), self._size)

    def _gather(self, values: Array, sources: Array) -> Array:
        if not self._symmetry.any():
            return values
        return np.take_along_axis(values, sources[self._symmetry], 1)


def random_symmetries(size: tuple[int, int], count: int, rng: np.random.Generator) -> Array:
    """Rows of `symmetries(size)`."""
    # Arrays are told to be by line by their shape, which on 1x1 an array by seat can have too.
    choices = len(_tables(size)[0]) if line_count(*size) > MAX_PLAYERS else 1
    return rng.integers(choices, size=count)


@functools.cache
def _tables(size: tuple[int, int]) -> tuple[Array, Array, Array]:
    return symmetries(size), symmetries(size).argsort(1), box_symmetries(size).argsort(1)


@kernel
def _unpack(boards: Array, states: Array, rows: Array) -> None:
    board = boards[0]
    for game in range(len(states)):
        state, row = states[game], rows[game]
        for line in range(board.lines):
            if row[line]:
                draw(board, state, line)
        for box in range(board.boxes):
            state.owner[box] = row[board.lines + box]
        for seat in range(state.players):
            state.scores[seat] = row[board.lines + board.boxes + seat]
        state.to_move = row[len(row) - 1]


@kernel
def _rewind(boards: Array, states: Array, plies: Array) -> None:
    board = boards[0]
    for game in range(len(states)):
        while board.lines - states[game].lines_left > plies[game]:
            undraw(board, states[game])
