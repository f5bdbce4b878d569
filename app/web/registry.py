"""All the rooms of one server: making them, finding them, and clearing idle ones away."""

import asyncio
import contextlib
import functools
import secrets
import time
import unicodedata
from typing import Any

from dab_app.match import Player
from dab_app.web.limits import buckets_by_address
from dab_app.web.live_room import LiveRoom, Services
from dab_app.web.messages import Credentials, Join, NewRoom, hash_token, new_token
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import Room, Seat, replay

CODE_LENGTH = 6
NAME_LENGTH = 20
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
"""No vowels, so that a code spells no word, and no digits to mistake for letters."""
_JOINERS = "\u200c\u200d"  # These are invisible, but part of Persian names and of many emoji.
_SWEEP_SECONDS = 60
_WRONG_CODES_KEPT = 10_000


class RoomRegistry:
    """The open rooms, starting with those in the store."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self._limits = services.limits
        self._rooms = {room.code: LiveRoom(room, services) for room in services.store.load()}
        self._wrong_codes = buckets_by_address(self._limits.wrong_codes_per_address)
        # A page that waits for its room asks again and again. That is one guess, so it counts once.
        self._count_wrong_code = functools.lru_cache(_WRONG_CODES_KEPT)(
            lambda address, _code: self._wrong_codes(address).spend()
        )

    async def create(self, request: NewRoom, address: str) -> Credentials:
        """Opens a room. An offline game starts at once."""
        token = new_token()
        seats = _seats(request, key := hash_token(token))
        for seat in seats:
            self.services.computers.require_capacity(seat.computer)
            if not request.online:
                self.services.computers.require_playable(seat.computer, request.size, len(seats))
        replay(request.size, [Player()] * len(seats), request.first, request.moves)
        old = request.replaces and self.authenticate(request.replaces)
        if old and not old.room.online and not old.presence.keys:
            await self.remove(old)
        self._require_space(address)
        code = self._unused_code()
        room = Room(code, request.online, request.size, key, seats, started=not request.online)
        room.first, room.moves, room.changed_at = request.first, request.moves, time.time()
        self._rooms[code] = LiveRoom(room, self.services, made_by=address)
        try:
            await self.services.store.save(room)
        except Refusal:
            del self._rooms[code]
            raise
        return Credentials(code=code, token=token)

    def find(self, typed_code: str, address: str) -> LiveRoom:
        """An online room. To stop guessing, too many wrong codes get a right one refused too."""
        if self._wrong_codes(address).is_empty:
            raise Refusal(Reason.TOO_FAST, "Too many wrong codes. Wait a minute, then try again.")
        code = normalize_code(typed_code)
        live_room = self._rooms.get(code)
        if live_room is None or not live_room.room.online:
            self._count_wrong_code(address, hash(code))
            raise Refusal(
                Reason.UNKNOWN, "No room has that code. Check its letters, or ask for a new one."
            )
        return live_room

    async def join(self, request: Join, address: str) -> Credentials:
        """Takes the next free seat of an online room."""
        async with self.find(request.code, address).change() as room:
            room.join(hash_token(request.token), normalize_name(request.name))
        return Credentials(code=room.code, token=request.token)

    def authenticate(self, credentials: Credentials) -> LiveRoom | None:
        """The room in which these hold a seat. A wrong token and a wrong code both give None."""
        live_room = self._rooms.get(normalize_code(credentials.code))
        key = hash_token(credentials.token)
        return live_room if live_room and live_room.room.has_member(key) else None

    async def catch_up(self, credentials: Credentials) -> dict[str, Any]:
        """What has happened in a room since its player left the page."""
        if live_room := self.authenticate(credentials):
            return await live_room.catch_up(hash_token(credentials.token))
        raise Refusal(Reason.UNKNOWN, "This game is no longer here.")

    async def remove(self, live_room: LiveRoom) -> None:
        """Closes a room. If the store cannot forget it, it expires after the next restart."""
        code = live_room.room.code
        self._rooms.pop(code, None)
        live_room.close()
        with contextlib.suppress(Refusal):
            await self.services.store.delete(code)

    async def expire_idle_rooms(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self._limits.idle_room_seconds / 2))
            idle = [each for each in self._rooms.values() if self._is_idle(each.room)]
            await asyncio.gather(*map(self.remove, idle))

    async def stop(self) -> None:
        """Stops the computers and finishes saving. Every room stays in the store."""
        for live_room in list(self._rooms.values()):
            await live_room.stop()
        await self.services.computers.close()
        await self.services.store.finish()

    def _unused_code(self) -> str:
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(CODE_LENGTH))
        return self._unused_code() if code in self._rooms else code

    def _is_idle(self, room: Room) -> bool:
        limits = self._limits
        allowed = limits.idle_game_seconds if room.phase == "playing" else limits.idle_room_seconds
        return time.time() - room.changed_at > allowed

    def _require_space(self, address: str) -> None:
        if len(self._rooms) >= self._limits.rooms:
            raise Refusal(Reason.BUSY, "This server has no space for another game. Try later.")
        made = sum(live_room.made_by == address for live_room in self._rooms.values())
        if made >= self._limits.rooms_per_address:
            raise Refusal(Reason.TOO_FAST, "Your network has too many games open. Try later.")


def normalize_code(typed: str) -> str:
    """A code without the case, spaces and punctuation that it was typed with."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed))).upper()


def normalize_name(typed: str) -> str:
    """A name on one line, without characters that could disturb the text around it."""
    visible = (
        letter
        for letter in unicodedata.normalize("NFC", typed)
        if letter.isspace()
        or letter in _JOINERS
        or unicodedata.category(letter) not in ("Cc", "Cf", "Cs")
    )
    name = " ".join("".join(visible).split()).strip(_JOINERS + " ")
    if len(name) > NAME_LENGTH:
        raise Refusal(Reason.INVALID, f"A name can have at most {NAME_LENGTH} characters.")
    return name


def _seats(request: NewRoom, host_key: str) -> list[Seat]:
    if request.online and (request.moves or request.first):
        raise Refusal(Reason.INVALID, "An online room starts with an empty board.")
    if request.online and request.seats[0].computer:
        raise Refusal(Reason.INVALID, "The first seat of an online room is its host’s.")
    return [
        Seat(computer=choice.computer)
        if choice.computer or (request.online and number > 0)
        else Seat(host_key, normalize_name(choice.name))
        for number, choice in enumerate(request.seats)
    ]
