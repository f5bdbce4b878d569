"""All the rooms of one server: making them, finding them, and clearing idle ones away."""

import asyncio
import contextlib
import time
from collections import Counter

from dab_app.match import Player
from dab_app.web.identity import hash_token, new_code, new_token, normalize_code, normalize_name
from dab_app.web.limits import TokenBuckets
from dab_app.web.live_room import LiveRoom, Services
from dab_app.web.messages import Credentials, Join, NewRoom
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import Room, Seat, replay

_SWEEP_SECONDS = 60


class RoomRegistry:
    """The open rooms, starting with those in the store."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self._limits = services.limits
        self._rooms = {room.code: LiveRoom(room, services) for room in services.store.load()}
        self._wrong_codes = TokenBuckets(self._limits.wrong_codes_per_address)
        # Addresses are not stored, so a restart forgets who made which room.
        self._made_by: dict[str, str] = {}

    async def create(self, request: NewRoom, address: str) -> Credentials:
        """Opens a room. An offline game starts at once."""
        token = new_token()
        seats = _seats(request, hash_token(token))
        for seat in seats:
            self.services.agents.require_capacity(seat.computer)
            if not request.online:
                self.services.agents.require_playable(seat.computer, request.size, len(seats))
        replay(request.size, [Player()] * len(seats), request.first, request.moves)
        old = request.replaces and self.authenticate(request.replaces)
        if old and not old.room.online:
            await self.remove(old)
        self._require_space(address)
        while (code := new_code()) in self._rooms:
            pass
        room = Room(
            code, request.online, request.size, hash_token(token), seats, not request.online
        )
        room.first, room.moves, room.changed_at = request.first, request.moves, time.time()
        self._rooms[code], self._made_by[code] = LiveRoom(room, self.services), address
        try:
            await self.services.store.save(room)
        except Refusal:
            del self._rooms[code], self._made_by[code]
            raise
        return Credentials(code=code, token=token)

    def find(self, typed_code: str, address: str) -> LiveRoom:
        """An online room. Past the limit even a right code is refused, or guessing would go on."""
        wrong_codes = self._wrong_codes[address]
        if wrong_codes.is_empty:
            raise Refusal(Reason.TOO_FAST, "Too many wrong codes. Wait a minute, then try again.")
        live_room = self._rooms.get(normalize_code(typed_code))
        if live_room is None or not live_room.room.online:
            wrong_codes.spend()
            raise Refusal(
                Reason.UNKNOWN, "No room has that code. Check its letters, or ask for a new one."
            )
        return live_room

    async def join(self, request: Join, address: str) -> Credentials:
        """Takes the next free seat of an online room."""
        token = request.token or new_token()
        async with self.find(request.code, address).change() as room:
            room.join(hash_token(token), normalize_name(request.name))
        return Credentials(code=room.code, token=token)

    def authenticate(self, credentials: Credentials) -> LiveRoom | None:
        """The room that these open. A wrong token and a wrong code look alike."""
        live_room = self._rooms.get(normalize_code(credentials.code))
        return (
            live_room
            if live_room and live_room.room.has_member(hash_token(credentials.token))
            else None
        )

    def was_freed(self, credentials: Credentials) -> bool:
        """Whether these were the credentials of a seat that the host has since freed."""
        live_room = self._rooms.get(normalize_code(credentials.code))
        return live_room is not None and hash_token(credentials.token) in live_room.room.freed

    async def remove(self, live_room: LiveRoom) -> None:
        """Closes a room. If the store cannot forget it, it expires after the next restart."""
        code = live_room.room.code
        self._rooms.pop(code, None)
        self._made_by.pop(code, None)
        live_room.close()
        with contextlib.suppress(Refusal):
            await self.services.store.delete(code)

    async def expire_idle_rooms(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self._limits.idle_room_seconds / 2))
            idle = [
                live_room for live_room in self._rooms.values() if self._is_idle(live_room.room)
            ]
            await asyncio.gather(*map(self.remove, idle))

    async def stop(self) -> None:
        """Winds down, and leaves every room in the store."""
        for live_room in list(self._rooms.values()):
            await live_room.stop()
        await self.services.agents.close()
        await self.services.store.finish()

    def _is_idle(self, room: Room) -> bool:
        limits = self._limits
        allowed = limits.idle_game_seconds if room.phase == "playing" else limits.idle_room_seconds
        return time.time() - room.changed_at > allowed

    def _require_space(self, address: str) -> None:
        if len(self._rooms) >= self._limits.rooms:
            raise Refusal(Reason.BUSY, "This server has no space for another game. Try later.")
        if Counter(self._made_by.values())[address] >= self._limits.rooms_per_address:
            raise Refusal(Reason.TOO_FAST, "Your network has too many games open. Try later.")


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
