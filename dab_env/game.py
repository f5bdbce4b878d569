"""`Game`: one game, with checked moves, undo and questions about the position."""

from collections.abc import Iterable
from typing import NamedTuple, Self, SupportsIndex

import numpy as np

from dab_env import positions
from dab_env._internal.jit import Array, kernel
from dab_env.chains import LOOP, OPEN_END, Chains, find_chains
from dab_env.errors import IllegalMoveError, SettingError
from dab_env.geometry import Board, Size, board_of, check_players, line_count, parse_size
from dab_env.notation import line_name, parse_line
from dab_env.rules import NOBODY, State, draw, reset, undraw
from dab_env.scene import position_svg


class Chain(NamedTuple):
    """A run of boxes with at most two open sides each. Boxes are numbered row by row."""

    boxes: tuple[int, ...]
    lines: tuple[int, ...]
    is_loop: bool
    is_open: bool
    """Whether the player to move can start taking it."""


class Game:
    """A game of Dots and Boxes, after `moves` from the empty board or from the set-up `start`.

    `size` counts boxes: one number, or rows and columns. Lines, boxes and seats count from 0.
    `start` is "swedish", "icelandic", a position's text, or a game whose position to take.
    """

    def __init__(
        self,
        size: Size = 5,
        players: int = 2,
        moves: Iterable[str | SupportsIndex] = (),
        start: "str | Game | None" = None,
    ) -> None:
        self.rows, self.cols = parse_size(size)
        self.players = check_players(players)
        self._board = board_of(self.rows, self.cols)
        self._state = State.new()
        self._boards, self._states = self._board.base, self._state.base
        # Plain views are several times quicker to read than a record's attributes.
        self._drawn = self._states["drawn"][0, : line_count(self.rows, self.cols)]
        self._scores = self._states["scores"][0, : self.players]
        self._to_move, self._lines_left = self._states["to_move"], self._states["lines_left"]
        _reset(self._boards, self._states, self.players)
        if isinstance(start, Game):
            self._set_up(position_of(start))
        elif start is not None:
            self._set_up(positions.parse_start(start, self.size, self.players))
        for move in _listed("moves", moves):
            self.play(move)

    @classmethod
    def from_position(cls, text: str) -> Self:
        """A game that starts from the position that `position()` wrote."""
        position = positions.parse_position(text)
        game = cls(position.size, position.players)
        game._set_up(position)
        return game

    @classmethod
    def from_lines(
        cls,
        size: Size,
        lines: Iterable[str | SupportsIndex],
        *,
        players: int = 2,
        owners: Iterable[int | None] | None = None,
        to_move: int = 0,
    ) -> Self:
        """A game that starts with `lines` drawn. `owners` has a seat or None for each box."""
        game = cls(size, players)
        drawn = sorted({game.line(line) for line in _listed("lines", lines)})
        seats = game.owners if owners is None else list(owners)
        position = positions.Position(game.size, game.players, drawn, seats, to_move)
        game._set_up(positions.checked(position))
        return game

    def play(self, move: str | SupportsIndex) -> int:
        """Draws a line, given by name or number, and returns how many boxes it closed."""
        line = self.line(move)
        if self._drawn[line]:
            if self.over:
                raise IllegalMoveError("the game is over: every line is already drawn")
            raise IllegalMoveError(f"{self.line_name(line)} is already drawn")
        return _draw(self._boards, self._states, line)

    def undo(self) -> int:
        """Takes back the last move, and returns its line."""
        if self.lines_left + self._states["set_up"].item() == self.line_count:
            raise IllegalMoveError("there is no move to undo")
        return _undraw(self._boards, self._states)

    def copy(self) -> Self:
        """An independent game in the same position, with the same history."""
        twin = type(self)(self.size, self.players)
        copy_state(self._states, twin._states)
        return twin

    def position(self) -> str:
        """The position as one word of text, which `from_position` and `start` take."""
        return str(position_of(self))

    def key(self) -> bytes:
        """The position, for a set or a dict. Two games are equal when their keys are."""
        owners = self._states["owner"][0, : self.rows * self.cols]
        header = bytes((self.rows, self.cols, self.players, self.to_move))
        return header + self._drawn.tobytes() + owners.tobytes()

    def legal_moves(self) -> list[int]:
        """The undrawn lines, in order."""
        lines: list[int] = np.flatnonzero(self._drawn == 0).tolist()
        return lines

    def mask(self) -> Array:
        """An int8 array with a 1 for each undrawn line."""
        mask: Array = np.logical_not(self._drawn).view(np.int8)
        return mask

    def safe_moves(self) -> list[int]:
        """The undrawn lines that leave every box with at most two sides drawn."""
        chained = {line for chain in self.chains() for line in chain.lines}
        return [line for line in self.legal_moves() if line not in chained]

    def chains(self) -> list[Chain]:
        """Every chain and loop, however short."""
        found = Chains.new()
        find_chains(self._board, self._state, found)
        of_box, of_line = found.of_box[: self.rows * self.cols], found.of_line[: self.line_count]
        return [
            Chain(
                boxes=tuple(np.flatnonzero(of_box == chain).tolist()),
                lines=tuple(np.flatnonzero(of_line == chain).tolist()),
                is_loop=LOOP in found.ends[chain],
                is_open=OPEN_END in found.ends[chain],
            )
            for chain in range(found.total)
        ]

    def line(self, move: str | SupportsIndex) -> int:
        """The number of a line, drawn or not, given by name or number."""
        return parse_line(self.rows, self.cols, move)

    def line_name(self, move: str | SupportsIndex) -> str:
        """The name of a line, such as `A1-B1`."""
        return line_name(self.rows, self.cols, self.line(move))

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns of boxes."""
        return self.rows, self.cols

    @property
    def line_count(self) -> int:
        """How many lines the board has."""
        return len(self._drawn)

    @property
    def lines_left(self) -> int:
        """How many lines are undrawn."""
        return int(self._lines_left.item())

    @property
    def moves(self) -> list[int]:
        """The lines drawn since the start, in order."""
        first, last = self._states["set_up"].item(), self.line_count - self.lines_left
        moves: list[int] = self._states["history"][0, first:last].tolist()
        return moves

    @property
    def start(self) -> str | None:
        """The text of the set-up, or None if the game began as usual."""
        first = self.copy()
        _undraw_moves(first._boards, first._states)
        is_usual = first.lines_left == first.line_count and first.to_move == 0
        return None if is_usual else first.position()

    @property
    def to_move(self) -> int:
        """The seat that draws next. Once the game is over, the seat that drew last."""
        return int(self._to_move.item())

    @property
    def scores(self) -> list[int]:
        """Each seat's boxes."""
        scores: list[int] = self._scores.tolist()
        return scores

    @property
    def owners(self) -> list[int | None]:
        """The seat that owns each box, row by row, or None."""
        owners = self._state.owner[: self.rows * self.cols].tolist()
        return [None if seat == NOBODY else seat for seat in owners]

    @property
    def over(self) -> bool:
        """Whether every line is drawn."""
        return self.lines_left == 0

    @property
    def winners(self) -> list[int]:
        """The seats in first place, or none until the game is over."""
        return positions.leaders(self.scores) if self.over else []

    def __eq__(self, other: object) -> bool:
        return self.key() == other.key() if isinstance(other, Game) else NotImplemented

    # A game is mutable, so it is hashed by identity. Use `key()` to look up positions.
    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.size, self.players, self.moves, self.start)

    def __repr__(self) -> str:
        start = f", start={text!r}" if (text := self.start) else ""
        return f"Game(size={self.size}, players={self.players}, moves={self.moves}{start})"

    def _repr_svg_(self) -> str:
        return position_svg(position_of(self), self.moves[-1:], {})

    def _set_up(self, position: positions.Position) -> None:
        (rows, cols), players, lines, owners, to_move = position
        if (position.size, players) != (self.size, self.players):
            raise SettingError(
                f"start is a {rows}x{cols} position of {players} players: "
                f"give size {rows}x{cols} and {players} players with it"
            )
        for line in lines:
            _draw(self._boards, self._states, line)
        self._state.set_up, self._state.to_move = len(lines), to_move
        self._state.owner[: rows * cols] = [NOBODY if seat is None else seat for seat in owners]
        self._scores[:] = position.scores


def _listed(name: str, lines: Iterable[str | SupportsIndex]) -> Iterable[str | SupportsIndex]:
    if isinstance(lines, str | bytes) or not isinstance(lines, Iterable):
        raise SettingError(f"{name} must be a list of lines, such as ['A1-B1'], not {lines!r}")
    return lines


def position_of(game: Game) -> positions.Position:
    """The game's position, without its history."""
    lines = np.flatnonzero(game._drawn).tolist()
    return positions.Position(game.size, game.players, lines, game.owners, game.to_move)


def records_of(game: Game) -> tuple[Board, State]:
    """The game's live Board and State records, for kernels."""
    return game._board, game._state


def states_of(game: Game) -> Array:
    """The game's live State record as an array of one, for kernels that take a batch."""
    return game._states


def copy_state(source: Array, targets: Array) -> None:
    """Copies one State over each of `targets`, as bytes, since NumPy's own copy is slow."""
    targets.view(np.uint8).reshape(-1, State.dtype.itemsize)[:] = source.view(np.uint8)


# These take arrays of one record, which Python passes to a kernel ten times faster than a record.


@kernel
def _reset(boards: Array, states: Array, players: int) -> None:
    reset(boards[0], states[0], players)


@kernel
def _draw(boards: Array, states: Array, line: int) -> int:
    return draw(boards[0], states[0], line)


@kernel
def _undraw(boards: Array, states: Array) -> int:
    return undraw(boards[0], states[0])


@kernel
def _undraw_moves(boards: Array, states: Array) -> None:
    while states[0].set_up + states[0].lines_left < boards[0].lines:
        undraw(boards[0], states[0])
