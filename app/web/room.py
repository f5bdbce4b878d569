"""A room: its seats, who may do what, and the match. It does no I/O.

An offline game is a room too, in which one browser plays every person's seat. A method that
raises a Refusal has changed nothing. People are known by their `key`, the hash of their token.
"""

import dataclasses
import itertools
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from dab_app.match import Match, Player
from dab_app.web.refusal import Reason, Refusal
from dab_env.errors import DabError
from dab_env.game import Game
from dab_env.geometry import MAX_PLAYERS, line_count
from dab_env.seats import SEATS

LEVELS = {
    "easy": "Easy",
    "medium": "Medium",
    "hard": "Hard",
    "ppo": "Learned",
    "expert": "Expert",
}
SIZES = (3, 5, 7)
MIN_PLAYERS = 2
_FREED_KEPT = 8
_EARLIER_GAMES_KEPT = 3


class Presence(NamedTuple):
    """Who has a page open, and whether the host has been away for too long to wait for."""

    keys: Collection[str]
    host_is_gone: bool
    is_stalled: bool
    """Whether nothing has happened for so long that anybody may move the room on."""


def label_of(computer: str) -> str:
    """What people call a computer."""
    return LEVELS.get(computer, computer)


def replay(size: int, players: list[Player], first: int, moves: list[int]) -> Match:
    """The match after `moves`, begun by seat `first`, or a Refusal."""
    if size not in SIZES:
        raise Refusal(Reason.INVALID, f"The size must be one of {', '.join(map(str, SIZES))}.")
    try:
        start = Game.from_lines(size, [], players=len(players), to_move=first) if first else None
        return Match(size, players, moves, start)
    except DabError as error:
        raise Refusal(Reason.INVALID, f"That is not a game: {error}.") from None


@dataclass(frozen=True)
class Seat:
    """A person, a computer, a computer standing in for a person, or nobody."""

    key: str | None = None
    name: str = ""
    computer: str | None = None
    just_handed_over: bool = False
    """True from when a computer takes over a person's seat until it draws a line."""

    @property
    def is_free(self) -> bool:
        """Whether the seat waits for someone."""
        return self.key is None and self.computer is None


@dataclass
class Room:
    """All that is stored of a room. `changed_at` is in seconds since the epoch."""

    code: str
    online: bool
    size: int
    host_key: str
    seats: list[Seat]
    started: bool = False
    moves: list[int] = field(default_factory=list)
    changed_at: float = 0
    first: int = 0
    """The seat that starts."""
    rematches: int = 0
    finished_by: list[str | None] | None = None
    """Each seat's computer when the game ended, so that the result stays as it was."""
    freed: list[str] = field(default_factory=list)
    """The keys of the last people whose seats the host freed, who are told so on returning."""
    earlier_games: tuple[dict[str, Any], ...] = ()
    """What pages were told at the end of the last few games, for players who missed that."""

    def __post_init__(self) -> None:
        self._match: Match | None = None

    @property
    def match(self) -> Match:
        """Replayed on first use, and again once the players change or the board is cleared."""
        match, players = self._match, self._players()
        if not match or list(match.players) != players or len(match.history) != len(self.moves):
            match = self._match = replay(self.size, players, self.first, self.moves)
        return match

    @property
    def phase(self) -> Literal["lobby", "playing", "over"]:
        """How far the room has got."""
        if not self.started:
            return "lobby"
        return "over" if len(self.moves) == line_count(self.size, self.size) else "playing"

    @property
    def computers(self) -> list[str | None]:
        """The computer that plays each seat, or that finished the game in it."""
        return self.finished_by or [seat.computer for seat in self.seats]

    @property
    def computer_to_move(self) -> str | None:
        """The computer whose turn it is."""
        seat = self.match.to_move if self.started else None
        return None if seat is None else self.seats[seat].computer

    @property
    def is_empty(self) -> bool:
        """Whether everyone has left an online room."""
        return self.online and not self.seats_of(self.host_key)

    def acting_host(self, presence: Presence) -> str:
        """The host or, until a host who is gone returns, the first person who is present."""
        present = (seat.key for seat in self.seats if seat.key and seat.key in presence.keys)
        return next(present, self.host_key) if presence.host_is_gone else self.host_key

    def has_member(self, key: str) -> bool:
        """Whether this person belongs here."""
        return bool(self.seats_of(key)) or (not self.online and key == self.host_key)

    def seats_of(self, key: str) -> list[int]:
        """A person's seats: one online, and any number offline."""
        return [number for number, seat in enumerate(self.seats) if seat.key == key]

    def copy(self) -> Self:
        """A room that later changes to this one leave alone."""
        return dataclasses.replace(self, seats=list(self.seats), moves=list(self.moves))

    def next_free_seat(self) -> int:
        """The seat that the next person would take."""
        if self.started:
            raise Refusal(Reason.STARTED, "That game has already started, so nobody can join it.")
        for number, seat in enumerate(self.seats):
            if seat.is_free:
                return number
        raise Refusal(Reason.FULL, "That room is full. Ask its host to make space for you.")

    def join(self, key: str, name: str) -> None:
        """Seats a newcomer. Somebody who has a seat keeps it."""
        if self.has_member(key):
            return
        # A namesake's number is stored, so that no name changes when others come and go.
        taken = [seat.name for seat in self.seats]
        self.seats[self.next_free_seat()] = Seat(key, name and _numbered(name, taken))
        self.freed = [other for other in self.freed if other != key]
        if self.is_empty:
            self.host_key = key

    def leave(self, key: str) -> None:
        """Frees a person's seat in the lobby. If they were the host, the next person is."""
        self._require_lobby()
        self.seats = [Seat() if seat.key == key else seat for seat in self.seats]
        if key == self.host_key:
            self.host_key = next((seat.key for seat in self.seats if seat.key), key)

    def add_seat(self, key: str, presence: Presence, seen: int | None) -> None:
        """Makes space for one more player. `seen` is how many seats the sender saw."""
        self._require_host(key, presence, "add a seat")
        self._require_lobby(seen)
        if len(self.seats) == MAX_PLAYERS:
            raise Refusal(Reason.ILLEGAL, f"A game has at most {MAX_PLAYERS} players.")
        self.seats.append(Seat())

    def remove_seat(self, key: str, presence: Presence, number: int, seen: int | None) -> None:
        """Takes away a seat that no person has. `seen` is how many seats the sender saw."""
        self._require_host(key, presence, "remove a seat")
        self._require_lobby(seen)
        if self._seat(number).key is not None:
            raise Refusal(Reason.ILLEGAL, f"{self.match.name(number)} has that seat.")
        if len(self.seats) == MIN_PLAYERS:
            raise Refusal(Reason.ILLEGAL, f"A game needs at least {MIN_PLAYERS} players.")
        del self.seats[number]

    def assign(self, key: str, presence: Presence, number: int, computer: str | None) -> None:
        """Gives a seat to a computer or, in the lobby, frees it.

        The host may do that if its person is away, and anybody may if the game has stalled on them.
        """
        seat = self._seat(number)
        if computer is not None and seat.computer == computer:
            return
        if not (self.started and presence.is_stalled and number == self.match.to_move):
            self._require_host(key, presence, "give a seat to the computer")
            if seat.key in presence.keys:
                raise Refusal(Reason.ILLEGAL, f"{self.match.name(number)} is still here.")
        if not self.started:
            self.seats[number] = Seat(computer=computer)
            if seat.key is not None:
                self.freed = [*self.freed, seat.key][-_FREED_KEPT:]
            if seat.key == self.host_key:
                self.host_key = key
        elif seat.key is not None and computer is not None:
            self.seats[number] = Seat(seat.key, seat.name, computer, just_handed_over=True)
        else:
            raise Refusal(Reason.STARTED, "The game has started, so that seat cannot change.")

    def reclaim(self, key: str) -> None:
        """Takes a person's seat back from the computer that stood in for them."""
        for number in self.seats_of(key):
            self.seats[number] = Seat(key, self.seats[number].name)

    def start(self, key: str, presence: Presence) -> None:
        """Leaves the lobby. A repeated request does nothing."""
        if self.started:
            return
        self._require_host(key, presence, "start the game")
        if any(seat.is_free for seat in self.seats):
            raise Refusal(Reason.ILLEGAL, "A seat is empty. Wait, or give it to the computer.")
        self.started = True

    def move(self, key: str, line: int, turn: int) -> None:
        """Draws a person's line. `turn` is how many lines they saw, so a move counts only once."""
        seat = self.require_turn(key)
        if turn != len(self.moves):
            raise Refusal(Reason.ILLEGAL, "The board has changed. Look again, then draw.")
        self.draw(seat, line)

    def draw(self, seat: int, line: int) -> None:
        """Draws a line for a seat, without asking who sent it."""
        try:
            self.moves.append(self.match.submit(seat, line).line)
        except DabError as error:
            text = str(error)
            raise Refusal(Reason.ILLEGAL, f"{text[0].upper()}{text[1:]}.") from None
        self.seats[seat] = dataclasses.replace(self.seats[seat], just_handed_over=False)
        if self.match.over:
            self.finished_by = [
                None if each.just_handed_over else each.computer for each in self.seats
            ]

    def undo(self) -> None:
        """Goes back to before the last line that a person drew."""
        self.require_offline("Undo")
        if not self.match.can_undo:
            raise Refusal(Reason.ILLEGAL, "There is no move to undo.")
        del self.moves[-len(self.match.undo()) :]
        self.finished_by = None

    def rematch(
        self, key: str, presence: Presence, first: int | None, ending: dict[str, Any]
    ) -> None:
        """Clears the board of a finished game. Those present play their own seats again."""
        if self.phase != "over":
            raise Refusal(Reason.ILLEGAL, "Finish this game first.")
        self._require_host(key, presence, "start a rematch")
        if first is not None:
            self._seat(first)
            self.first = first
        if self.online:
            self.earlier_games = (*self.earlier_games, ending)[-_EARLIER_GAMES_KEPT:]
        self.moves, self.finished_by = [], None
        self.rematches += 1
        for present in presence.keys:
            self.reclaim(present)

    def require_turn(self, key: str) -> int:
        """The seat to move, if this person plays it."""
        if not self.started:
            raise Refusal(Reason.ILLEGAL, "The game has not started yet.")
        number = self.match.to_move
        if number is None:
            raise Refusal(Reason.ILLEGAL, "The game is over.")
        if self.seats[number].key != key or self.seats[number].computer is not None:
            raise Refusal(Reason.FORBIDDEN, f"It is {self.match.name(number)}’s turn.")
        return number

    def require_offline(self, aid: str) -> None:
        """Refuses an aid, such as Undo, in an online game."""
        if self.online:
            raise Refusal(Reason.FORBIDDEN, f"{aid} is for offline games only.")

    def _require_host(self, key: str, presence: Presence, action: str) -> None:
        """In a lobby or a finished game that has stalled, anybody may do what the host can."""
        open_to_all = presence.is_stalled and self.phase != "playing"
        if not open_to_all and key != self.acting_host(presence):
            raise Refusal(Reason.FORBIDDEN, f"Only the host can {action}.")

    def _require_lobby(self, seats_seen: int | None = None) -> None:
        if self.started:
            raise Refusal(Reason.STARTED, "The game has already started.")
        if seats_seen not in (None, len(self.seats)):
            raise Refusal(Reason.ILLEGAL, "The seats have changed. Look again.")

    def _seat(self, number: int) -> Seat:
        if not 0 <= number < len(self.seats):
            raise Refusal(Reason.INVALID, "There is no such seat.")
        return self.seats[number]

    def _players(self) -> list[Player]:
        """Namesakes are numbered, so that "Medium's turn" never means two seats."""
        players: list[Player] = []
        names: list[str] = []
        for seat, computer, colour in zip(self.seats, self.computers, SEATS, strict=False):
            label = label_of(computer) if computer and not seat.key else colour.name
            names.append(name := _numbered(seat.name or label, names))
            players.append(Player(computer, "" if name == colour.name else name))
        return players


def _numbered(name: str, taken: Collection[str]) -> str:
    """The first of `Bo`, `Bo 2`, `Bo 3` and so on that is not taken."""
    numbered = (f"{name} {count}" if count > 1 else name for count in itertools.count(1))
    return next(each for each in numbered if each not in taken)
