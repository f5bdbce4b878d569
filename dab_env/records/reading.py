"""What every format's reader is given, and what it gives back."""

import contextlib
import re
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from dab_env.errors import DabError, FormatError, SettingError, whole_number
from dab_env.game import Game
from dab_env.geometry import MAX_BOXES, MAX_PLAYERS, Size, check_players, parse_size
from dab_env.render.seats import SEATS

DEFAULT_SIZE = 5
MAX_GAME_CHARACTERS = 100_000
TOO_LONG = f"one game is at most {MAX_GAME_CHARACTERS:,} characters: is this a game record?"
SEAT_NAMES = {
    name.lower(): seat
    for seat, ordinal in enumerate(("first", "second", "third", "fourth"))
    for name in (SEATS[seat].name, ordinal)
}


class GameRecord(NamedTuple):
    """A recorded game. A bare list of moves has no `seats`; its title, if any, is the `note`."""

    game: Game
    seats: tuple[str, ...] = ()
    note: str = ""


class Given(NamedTuple):
    """What the caller says about the game, which settles what the text leaves open."""

    size: tuple[int, int] | None
    players: int | None
    to_move: int | None
    scores: list[int] | None

    @classmethod
    def checked(
        cls,
        size: Size | None,
        players: int | None,
        to_move: int | str | None,
        scores: Sequence[int] | str | None,
    ) -> Self:
        """From settings as people and programs give them."""
        return cls(
            None if size is None else parse_size(size),
            None if players is None else check_players(players),
            None if to_move is None else _seat(to_move),
            None if scores is None else _scores(scores),
        )

    def new_game(
        self, size: Size | None = None, players: int | None = None, start: str | None = None
    ) -> Game:
        """The game that the text states, which the caller may complete but not contradict."""
        size = (self.size or DEFAULT_SIZE) if size is None else size
        game = Game(size, (self.players or 2) if players is None else players, start=start)
        if self.size not in (None, game.size):
            raise FormatError(f"the game is {game.rows}x{game.cols}: leave out --size")
        if self.players not in (None, game.players):
            raise FormatError(f"the game has {game.players} players, not {self.players}")
        return game


class Found(NamedTuple):
    """One game of a text, not yet read, so that a fault in it does not hide the others."""

    format: str
    read: Callable[[Given], GameRecord]


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turns a complaint about a size or a move into one about that place in the file."""
    try:
        yield
    except DabError as error:
        raise FormatError(f"{place}: {error}") from None


def _seat(seat: int | str) -> int:
    if not isinstance(seat, str):
        return whole_number("the seat to move", seat, 0, MAX_PLAYERS - 1)
    if seat.strip().lower() not in SEAT_NAMES:  # A digit could count from 0 or from 1.
        raise SettingError(f"--to-move takes {', '.join(SEAT_NAMES)}, not {reprlib.repr(seat)}")
    return SEAT_NAMES[seat.strip().lower()]


def _scores(scores: Sequence[int] | str) -> list[int]:
    if isinstance(scores, str):
        if not re.fullmatch(r"\d{1,3}(\W{1,3}\d{1,3}){1,3}", scores.strip()):
            raise SettingError(f"--scores takes each seat's boxes, such as 2-1, not {scores!r}")
        scores = [int(score) for score in re.findall(r"\d+", scores)]
    return [whole_number("a score", score, 0, MAX_BOXES) for score in scores]
