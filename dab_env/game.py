"""`Game`: one game, with checked moves, undo and questions about the position."""

from collections.abc import Iterable
from typing import NamedTuple, Self, SupportsIndex

import numpy as np

from dab_env import positions
from dab_env._internal.jit import Array, DirectKernel
from dab_env.chains import LOOP, NO_CHAIN, OPEN_END, Chains, find_chains
from dab_env.errors import IllegalMoveError, SettingError
from dab_env.geometry import Board, Size, board_of, check_players, line_count, parse_size
from dab_env.notation import line_name, parse_line
from dab_env.rules import NOBODY, State, draw, fewest_open_sides, reset_each, undraw
from dab_env.scene import position_svg

# Python reads a State's fields straight from its bytes, since NumPy takes several times as long.
_DRAWN, _OWNER = map(State.byte_offset, ("drawn", "owner"))
_TO_MOVE, _LINES_LEFT, _SCORES, _HISTORY = (
    State.byte_offset(name) // 2 for name in ("to_move", "lines_left", "scores", "history")
)
_DRAWN_TO_MASK = bytes.maketrans(b"\0\1", b"\1\0")
_FIRST_GAME = np.zeros(1, np.int64)
_REFUSED = -1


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
        self.line_count = line_count(self.rows, self.cols)
        """How many lines the board has."""
        self._boards = board_of(self.rows, self.cols).base
        self._hold(bytearray(State.dtype.itemsize))
        reset_each(self._boards, self._states, _FIRST_GAME, self.players)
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
        closed = _draw.call(self._boards, self._states, line)
        if closed == _REFUSED:
            if self.over:
                raise IllegalMoveError("the game is over: every line is already drawn")
            raise IllegalMoveError(f"{self.line_name(line)} is already drawn")
        return closed

    def undo(self) -> int:
        """Takes back the last move, and returns its line."""
        line = _undraw.call(self._boards, self._states)
        if line == _REFUSED:
            raise IllegalMoveError("there is no move to undo")
        return line

    def copy(self) -> Self:
        """An independent game in the same position, with the same history."""
        # `__init__` is slow, and only a subclass can need it.
        twin = (
            object.__new__(type(self))
            if type(self) is Game
            else type(self)(self.size, self.players)
        )
        twin.rows, twin.cols, twin.players = self.rows, self.cols, self.players
        twin.line_count, twin._boards = self.line_count, self._boards
        twin._hold(self._memory.copy())
        return twin

    def position(self) -> str:
        """The position as one word of text, which `from_position` and `start` take."""
        return str(position_of(self))

    def key(self) -> bytes:
        """The position, for a set or a dict. Two games are equal when their keys are."""
        header = bytes((self.rows, self.cols, self.players, self.to_move))
        return header + self._drawn() + self._memory[_OWNER : _OWNER + self.rows * self.cols]

    def legal_moves(self) -> list[int]:
        """The undrawn lines, in order."""
        return self._undrawn(open_sides=1)

    def mask(self) -> Array:
        """An int8 array with a 1 for each undrawn line."""
        return np.frombuffer(self._drawn().translate(_DRAWN_TO_MASK), np.int8)

    def safe_moves(self) -> list[int]:
        """The undrawn lines that leave every box with at most two sides drawn."""
        return self._undrawn(open_sides=3)

    def chains(self) -> list[Chain]:
        """Every chain and loop, however short."""
        found = Chains.zeros(1)
        count = _find_chains.call(self._boards, self._states, found)
        boxes = _members(found["of_box"][0, : self.rows * self.cols], count)
        lines = _members(found["of_line"][0, : self.line_count], count)
        return [
            Chain(boxes[chain], lines[chain], is_loop=LOOP in ends, is_open=OPEN_END in ends)
            for chain, ends in enumerate(found["ends"][0, :count].tolist())
        ]

    def line(self, move: str | SupportsIndex) -> int:
        """The number of a line, drawn or not, given by name or number."""
        if type(move) is int and 0 <= move < self.line_count:
            return move
        return parse_line(self.rows, self.cols, move)

    def line_name(self, move: str | SupportsIndex) -> str:
        """The name of a line, such as `A1-B1`."""
        return line_name(self.rows, self.cols, self.line(move))

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns of boxes."""
        return self.rows, self.cols

    @property
    def lines_left(self) -> int:
        """How many lines are undrawn."""
        return self._shorts[_LINES_LEFT]

    @property
    def moves(self) -> list[int]:
        """The lines drawn since the start, in order."""
        first, last = self._states["set_up"].item(), self.line_count - self.lines_left
        return self._shorts[_HISTORY + first : _HISTORY + last].tolist()

    @property
    def start(self) -> str | None:
        """The text of the set-up, or None if the game began as usual."""
        first = self.copy()
        for _ in self.moves:
            first.undo()
        is_usual = first.lines_left == first.line_count and first.to_move == 0
        return None if is_usual else first.position()

    @property
    def to_move(self) -> int:
        """The seat that draws next. Once the game is over, the seat that drew last."""
        return self._shorts[_TO_MOVE]

    @property
    def scores(self) -> list[int]:
        """Each seat's boxes."""
        return self._shorts[_SCORES : _SCORES + self.players].tolist()

    @property
    def owners(self) -> list[int | None]:
        """The seat that owns each box, row by row, or None."""
        owners = self._states["owner"][0, : self.rows * self.cols].tolist()
        return [None if seat == NOBODY else seat for seat in owners]

    @property
    def over(self) -> bool:
        """Whether every line is drawn."""
        return self._shorts[_LINES_LEFT] == 0

    @property
    def winners(self) -> list[int]:
        """The seats in first place, or none until the game is over."""
        return positions.leaders(self.scores) if self.over else []

    def __eq__(self, other: object) -> bool:
        return self.key() == other.key() if isinstance(other, Game) else NotImplemented

    # A game is mutable, so it is hashed by identity. Use `key()` to look up positions.
    __hash__ = object.__hash__

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.size, self.players, self.moves, self.start)

    def __repr__(self) -> str:
        start = f", start={text!r}" if (text := self.start) else ""
        return f"Game(size={self.size}, players={self.players}, moves={self.moves}{start})"

    def _repr_svg_(self) -> str:
        return position_svg(position_of(self), self.moves[-1:], {})

    def _hold(self, memory: bytearray) -> None:
        """Takes the bytes of a State, and views them as a record for kernels and as int16s."""
        self._memory = memory
        self._states: Array = np.ndarray(1, State.dtype, memory)
        self._shorts = memoryview(memory).cast("h")

    def _drawn(self) -> bytearray:
        return self._memory[_DRAWN : _DRAWN + self.line_count]

    def _undrawn(self, open_sides: int) -> list[int]:
        room = np.empty(self.line_count, np.int64)
        count = _list_undrawn.call(self._boards, self._states, open_sides, room)
        lines: list[int] = room[:count].tolist()
        return lines

    def _set_up(self, position: positions.Position) -> None:
        (rows, cols), players, lines, owners, to_move = position
        if (position.size, players) != (self.size, self.players):
            raise SettingError(
                f"start is a {rows}x{cols} position of {players} players: "
                f"give size {rows}x{cols} and {players} players with it"
            )
        for line in lines:
            self.play(line)
        state = self._states[0]
        state["set_up"], state["to_move"] = len(lines), to_move
        state["owner"][: rows * cols] = [NOBODY if seat is None else seat for seat in owners]
        state["scores"][:players] = position.scores


def _listed(name: str, lines: Iterable[str | SupportsIndex]) -> Iterable[str | SupportsIndex]:
    if isinstance(lines, str | bytes) or not isinstance(lines, Iterable):
        raise SettingError(f"{name} must be a list of lines, such as ['A1-B1'], not {lines!r}")
    return lines


def _members(chain_of: Array, count: int) -> list[tuple[int, ...]]:
    """The boxes or the lines of each chain, given the chain of each box or line."""
    members: list[list[int]] = [[] for _ in range(count)]
    for member, chain in enumerate(chain_of.tolist()):
        if chain != NO_CHAIN:
            members[chain].append(member)
    return list(map(tuple, members))


def position_of(game: Game) -> positions.Position:
    """The game's position, without its history."""
    lines = [line for line, is_drawn in enumerate(game._drawn()) if is_drawn]
    return positions.Position(game.size, game.players, lines, game.owners, game.to_move)


def records_of(game: Game) -> tuple[Board, State]:
    """The game's live Board and State records, for kernels."""
    return game._boards[0], game._states[0]


def states_of(game: Game) -> Array:
    """The game's live State record as an array of one, for kernels that take a batch."""
    return game._states


# These take arrays of one record, which Python passes to a kernel ten times faster than a record.


@DirectKernel
def _draw(boards: Array, states: Array, line: int) -> int:
    return _REFUSED if states[0].drawn[line] else draw(boards[0], states[0], line)


@DirectKernel
def _undraw(boards: Array, states: Array) -> int:
    board, state = boards[0], states[0]
    return _REFUSED if state.set_up + state.lines_left == board.lines else undraw(board, state)


@DirectKernel
def _list_undrawn(boards: Array, states: Array, open_sides: int, lines: Array) -> int:
    """Lists the undrawn lines whose boxes have at least `open_sides`, and returns their number."""
    board, state, count = boards[0], states[0], 0
    for line in range(board.lines):
        lines[count] = line
        count += (state.drawn[line] == 0) & (fewest_open_sides(board, state, line) >= open_sides)
    return count


@DirectKernel
def _find_chains(boards: Array, states: Array, found: Array) -> int:
    find_chains(boards[0], states[0], found[0])
    return int(found[0].total)
