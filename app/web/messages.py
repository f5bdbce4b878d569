"""Everything that a browser may send. Whatever does not fit is refused before it reaches a room."""

import hashlib
import secrets
from typing import Annotated, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, RootModel, ValidationError

from dab_app.web.computers import LONGEST_LABEL
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import MIN_PLAYERS
from dab_env.geometry import MAX_PLAYERS

Parsed = TypeVar("Parsed", bound=BaseModel)
_TOKEN_LENGTH = 32


def new_token() -> str:
    """The secret that proves a browser's right to its seat."""
    return secrets.token_urlsafe(_TOKEN_LENGTH * 3 // 4)


def hash_token(token: str) -> str:
    """What the server keeps of a token, so that a copy of the database opens no seat."""
    return hashlib.sha256(token.encode()).hexdigest()


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class Credentials(_Message):
    """A room's code and the token of a seat in it."""

    code: str
    token: str


class SeatChoice(_Message):
    """A computer, or else a person."""

    computer: str | None = None
    name: str = ""


class GameSoFar(_Message):
    """A board, the seat that starts, and the lines drawn."""

    size: int
    first: int = 0
    moves: list[int] = []


class ReviewRequest(GameSoFar):
    """A game from the browser's own list, so that a review needs no room."""

    names: list[Annotated[str, Field(max_length=2 * LONGEST_LABEL)]] = Field(
        min_length=MIN_PLAYERS, max_length=MAX_PLAYERS
    )
    own_seats: set[int] = set()
    """The seats that the reader played."""
    first_step: int = 0
    """How many of the moves came before practice began. Those are not judged."""
    deep: bool = False


class NewRoom(GameSoFar):
    """Asks for a room. Online, the host has the first seat, and people join to fill theirs."""

    online: bool
    seats: list[SeatChoice] = Field(min_length=MIN_PLAYERS, max_length=MAX_PLAYERS)
    replaces: Credentials | None = None
    """An offline room that the browser is done with. It is closed, unless a page shows it."""


class Join(_Message):
    """Asks for the next free seat."""

    code: str
    name: str = ""
    token: str = Field(default_factory=new_token, min_length=_TOKEN_LENGTH)
    """Chosen by the browser, so that a repeated request finds the seat that the first took."""


class Hello(Credentials):
    """The first message on a socket. The token is kept out of addresses, which get logged."""

    type: Literal["hello"]


class MoveCommand(_Message):
    """A line, and the number of lines on the board when it was chosen."""

    type: Literal["move"]
    line: int
    turn: int


class SeatCommand(_Message):
    """Gives a seat to a computer, or frees it."""

    type: Literal["seat"]
    seat: int
    computer: str | None


class ResizeCommand(_Message):
    """Adds a seat to the lobby, or removes `seat`."""

    type: Literal["add_seat", "remove_seat"]
    seat: int = -1
    seats: int | None = None
    """How many seats the sender saw, so that a repeated request counts once."""


class RematchCommand(_Message):
    """Another game. Unless `first` names a seat, the same one starts."""

    type: Literal["rematch"]
    first: int | None = None
    rematches: int | None = None
    """How many rematches the sender knew of, so that a repeated request counts once."""


class SimpleCommand(_Message):
    """A request that needs no details."""

    type: Literal["start", "leave", "reclaim", "undo", "hint", "policy", "ping"]


Command: TypeAlias = MoveCommand | SeatCommand | ResizeCommand | RematchCommand | SimpleCommand


class AnyCommand(RootModel[Annotated[Command, Field(discriminator="type")]]):
    """Any message that may follow the hello."""


def parse(kind: type[Parsed], text: str | bytes) -> Parsed:
    """A message of this kind from JSON, or a Refusal that names the first thing wrong."""
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
        place = ".".join(map(str, fault["loc"])) or "message"
        raise Refusal(Reason.INVALID, f"Cannot use that {place}: {fault['msg']}.") from None
