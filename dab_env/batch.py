"""Many games of one size and player count, stepped together."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dab_env._internal.jit import Array, DirectKernel
from dab_env.errors import IllegalMoveError, SettingError, whole_number
from dab_env.game import Game
from dab_env.geometry import Board, Size, board_of, check_players, line_count, parse_size
from dab_env.observations import Observation, observation_shape, observe_from_mover
from dab_env.observations.planes import FROM_MOVER, observer_for
from dab_env.rules import State, draw_each, reset_each, win_shares

MAX_GAMES = 1_000_000


class Batch:
    """`count` games. A method's `games` selects some of them by number, and by default all.

    Properties are read-only views that later steps change. Methods write into `out` if given.
    """

    def __init__(self, count: int, size: Size = 5, players: int = 2) -> None:
        self.rows, self.cols = parse_size(size)
        self.players = check_players(players)
        self.line_count = line_count(self.rows, self.cols)
        count = whole_number("the number of games", count, 1, MAX_GAMES)
        self._boards, self._states = board_of(self.rows, self.cols).base, State.zeros(count)
        self.reset()

    @classmethod
    def of(cls, *games: Game) -> Self:
        """A batch of copies of `games`."""
        _check_count(len(games))
        for game in games[1:]:
            _check_alike(game, games[0])
        # Bytes are copied far more quickly than records.
        memory = bytearray().join([game._memory for game in games])
        return cls._holding(games[0], np.ndarray(len(games), State.dtype, memory))

    def __len__(self) -> int:
        return len(self._states)

    def copy(self) -> Self:
        """An independent batch of the same games."""
        return self.take(self.select(None))

    def take(self, games: ArrayLike) -> Self:
        """A new batch of copies of `games`, in that order. A game may be listed many times."""
        chosen = self.select(games)
        _check_count(len(chosen))
        # `take` copies whole records. Indexing would go field by field, which is far slower.
        return self._holding(self, self._states.take(chosen))

    def select(self, games: ArrayLike | None) -> Array:
        """Checked game numbers, from a list of numbers, a Boolean mask, or None for all."""
        count = len(self._states)
        if games is None:
            return np.arange(count)
        chosen = np.asarray(games)
        if chosen.ndim == 1 and chosen.dtype.kind in "iu":
            numbers = np.ascontiguousarray(chosen, np.int64)
            if _are_below.call(numbers, count):
                return numbers
        elif chosen.dtype == bool and chosen.shape == (count,):
            return chosen.nonzero()[0]
        elif chosen.size == 0:
            return np.arange(0)
        raise SettingError(f"games must be a mask, or numbers from 0 to {count - 1}")

    def reset(self, games: ArrayLike | None = None) -> None:
        """Empties the games' boards."""
        reset_each(self._boards, self._states, self.select(games), self.players)

    def step(
        self, lines: ArrayLike, games: ArrayLike | None = None, out: Array | None = None
    ) -> Array:
        """Draws one line in each game, and returns how many boxes each closed, as int8.

        If any line cannot be drawn, no game changes.
        """
        chosen, lines = self.select(games), np.asarray(lines)
        if lines.shape != chosen.shape or (lines.size and lines.dtype.kind not in "iu"):
            raise SettingError(f"give one line number for each of the {len(chosen)} games")
        closed = _output_array(out, chosen.shape, np.int8)
        lines = np.ascontiguousarray(lines, np.int64)
        refused = draw_each.call(self._boards, self._states, chosen, lines, closed)
        if refused >= 0:
            line, game = lines[refused], chosen[refused]
            fault = "already drawn" if 0 <= line < self.line_count else "off the board"
            raise IllegalMoveError(f"line {line} is {fault} in game {game}")
        return closed

    def masks(self, out: Array | None = None) -> Array:
        """One int8 row a game, with a 1 for each undrawn line."""
        masks = _output_array(out, (len(self), self.line_count), np.int8)
        np.equal(self._states["drawn"][:, : self.line_count], 0, out=masks.view(bool))
        return masks

    def observe(
        self,
        observation: Observation = "planes",
        chain_features: bool = False,
        seats: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Any:
        """Each game as a network is shown it: an array, or for `graph` a `Graphs` of arrays.

        `planes` and `flat` are int8, or float32 if `out` is. Only they take `out`, and `seats`,
        which is the observer of every game or of each. By default it is the seat to move.
        """
        if observation != "planes" and observation != "flat":
            observation_shape(self.size, self.players, observation, chain_features)  # checks them
            if seats is not None or out is not None:
                raise SettingError(f"{observation} takes neither seats nor out")
            return observe_from_mover(self.size, self._states, observation)
        observer = observer_for(self.size, self.players, observation, chain_features)
        is_float = out is not None and getattr(out, "dtype", None) == np.float32
        shape = len(self._states), *observer.shape
        out = _output_array(out, shape, np.float32 if is_float else np.int8)
        return observer.write(
            self._states, FROM_MOVER if seats is None else self._seats(seats), out
        )

    def game(self, index: int) -> Game:
        """A copy of one game."""
        game = Game(self.size, self.players)
        game._memory[:] = self._state_at(index).tobytes()
        return game

    def load(self, index: int, game: Game) -> None:
        """Replaces one game with a copy of `game`."""
        _check_alike(game, self)
        self._state_at(index).view(np.uint8)[:] = np.frombuffer(game._memory, np.uint8)

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns of boxes."""
        return self.rows, self.cols

    @property
    def to_move(self) -> Array:
        """The seat that draws next in each game."""
        return self._view("to_move")

    @property
    def lines_left(self) -> Array:
        """How many lines are undrawn in each game."""
        return self._view("lines_left")

    @property
    def scores(self) -> Array:
        """Boxes by game and seat."""
        return self._view("scores")[:, : self.players]

    @property
    def moves(self) -> Array:
        """Each game's lines in the order drawn, those of a set-up first.

        The last `lines_left` of a row mean nothing.
        """
        return self._view("history")[:, : self.line_count]

    @property
    def over(self) -> Array:
        """Whether each game has ended."""
        over: Array = self.lines_left == 0
        return over

    def win_shares(self) -> Array:
        """Each seat's share of the win in each game, if it ended with the present scores."""
        return win_shares(self.scores)

    @classmethod
    def _holding(cls, like: "Batch | Game", states: Array) -> Self:
        """A batch of these State records, whose board and players are those of `like`."""
        batch = object.__new__(cls)
        batch.rows, batch.cols, batch.players = like.rows, like.cols, like.players
        batch.line_count, batch._boards, batch._states = like.line_count, like._boards, states
        return batch

    def _seats(self, seats: ArrayLike) -> Array:
        given = np.asarray(seats)
        is_list = given.shape in ((), (len(self),)) and given.dtype.kind in "iu"
        if not (
            is_list and _are_below.call(numbers := given.astype(np.int64).ravel(), self.players)
        ):
            raise SettingError(
                f"seats must be one seat from 0 to {self.players - 1}, or one for each game"
            )
        return numbers

    def _state_at(self, index: int) -> Array:
        index = whole_number("the game's number", index, 0, len(self) - 1)
        return self._states[index : index + 1]

    def _view(self, field: str) -> Array:
        view: Array = self._states[field]
        view.setflags(write=False)
        return view


def batch_records(batch: Batch) -> tuple[Board, Array]:
    """The batch's Board record and live array of State records, for kernels."""
    return board_of(batch.rows, batch.cols), batch._states


def batch_arrays(batch: Batch) -> tuple[Array, Array]:
    """As `batch_records`, with the Board in an array of one, which is quicker to pass."""
    return batch._boards, batch._states


def _check_count(games: int) -> None:
    if not 1 <= games <= MAX_GAMES:
        raise SettingError(f"a batch needs at least one game, and at most {MAX_GAMES:,}")


def _check_alike(game: Game, other: Batch | Game) -> None:
    if (game.rows, game.cols, game.players) != (other.rows, other.cols, other.players):
        raise SettingError("the games of a batch must share one size and player count")


@DirectKernel
def _are_below(numbers: Array, limit: int) -> bool:
    """Whether every int64 is in `range(limit)`. NumPy takes ten times as long on a short array."""
    outside = 0
    for number in numbers:
        outside += (number < 0) | (number >= limit)
    return outside == 0


def _output_array(out: Array | None, shape: tuple[int, ...], dtype: Any) -> Array:
    """`out`, checked to be safe for a kernel to fill, or a new array if it is None."""
    if out is None:
        return np.empty(shape, dtype)
    fits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype
    if not (fits and out.flags.c_contiguous and out.flags.writeable):
        raise SettingError(
            f"out must be a writable, contiguous {np.dtype(dtype)} array of shape {shape}"
        )
    return out
