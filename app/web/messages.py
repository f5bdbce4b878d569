"""Everything that a browser may send. Whatever does not fit is refused before it reaches a room."""

from typing import Annotated, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import MIN_PLAYERS, Computer
from dab_env.geometry import MAX_PLAYERS

Parsed = TypeVar("Parsed")


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class Ticket(_Message):
    """A room's code and the token of a seat in it."""

    code: str
    token: str


class SeatChoice(_Message):
    """A computer, or else a person."""

    computer: Computer | None = None
    name: str = ""


class NewRoom(_Message):
    """Online, the first seat is the host's and the other people's seats wait for them."""

    online: bool
    size: int
    seats: list[SeatChoice] = Field(min_length=MIN_PLAYERS, max_length=MAX_PLAYERS)
    replaces: Ticket | None = None
    """An offline game that the browser has finished with."""


class Join(_Message):
    """Asks for the next free seat."""

    code: str
    name: str = ""


class Hello(Ticket):
    """The first message on a socket. The token is kept out of addresses, which get logged."""

    type: Literal["hello"]


class Draw(_Message):
    """A line, and the number of lines on the board when it was chosen."""

    type: Literal["move"]
    line: int
    turn: int


class Assign(_Message):
    """Gives a seat to a computer, or frees it."""

    type: Literal["seat"]
    seat: int
    computer: Computer | None


class RemoveSeat(_Message):
    """Shrinks the lobby."""

    type: Literal["remove_seat"]
    seat: int


class Plain(_Message):
    """A request that needs no details."""

    type: Literal[
        "add_seat", "start", "leave", "reclaim", "undo", "rematch", "hint", "policy", "ping"
    ]


Command: TypeAlias = Draw | Assign | RemoveSeat | Plain

NEW_ROOM = TypeAdapter(NewRoom)
JOIN = TypeAdapter(Join)
HELLO = TypeAdapter(Hello)
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])


def parse(kind: TypeAdapter[Parsed], text: str | bytes) -> Parsed:
    """A message of this kind from JSON, or a Refusal that names the first thing wrong."""
    try:
        return kind.validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
        place = ".".join(map(str, fault["loc"])) or "message"
        raise Refusal(Reason.INVALID, f"Cannot use that {place}: {fault['msg']}.") from None
