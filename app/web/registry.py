"""All the rooms of one server: making them, finding them, and clearing idle ones away."""

import asyncio
import contextlib
import time
from collections import Counter

from dab_app.web.identity import key_of, new_code, new_token, normalize_code, normalize_name
from dab_app.web.limits import TokenBuckets
from dab_app.web.live_room import LiveRoom, Services
from dab_app.web.messages import NewRoom, Ticket
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import SIZES, Room, Seat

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

    async def create(self, request: NewRoom, address: str) -> Ticket:
        """Opens a room. An offline game starts at once."""
        token = new_token()
        seats = _seats(request, key_of(token))
        for seat in seats:
            self.services.agents.require_capacity(seat.computer)
        old = request.replaces and self.room_of(request.replaces)
        if old and not old.room.online:
            await self.remove(old)
        self._require_space(address)
        while (code := new_code()) in self._rooms:
            pass
        room = Room(code, request.online, request.size, key_of(token), seats, not request.online)
        room.changed_at = time.time()
        self._rooms[code], self._made_by[code] = LiveRoom(room, self.services), address
        try:
            await self.services.store.save(room)
        except Refusal:
            del self._rooms[code], self._made_by[code]
            raise
        return Ticket(code=code, token=token)

    def find(self, typed_code: str, address: str) -> LiveRoom:
        """An online room. Past the limit even a right code is refused, or guessing would go on."""
        wrong_codes = self._wrong_codes[address]
        if wrong_codes.used_up:
            raise Refusal(Reason.TOO_FAST, "Too many wrong codes. Wait a minute, then try again.")
        live_room = self._rooms.get(normalize_code(typed_code))
        if live_room is None or not live_room.room.online:
            wrong_codes.spend()
            raise Refusal(
                Reason.UNKNOWN, "No room has that code. Check its letters, or ask for a new one."
            )
        return live_room

    async def join(self, typed_code: str, name: str, address: str) -> Ticket:
        """Takes the next free seat of an online room."""
        token = new_token()
        async with self.find(typed_code, address).change() as room:
            room.join(key_of(token), normalize_name(name))
        return Ticket(code=room.code, token=token)

    def room_of(self, ticket: Ticket) -> LiveRoom | None:
        """The room that a ticket opens. A wrong token and a wrong code look alike."""
        live_room = self._rooms.get(normalize_code(ticket.code))
        return live_room if live_room and live_room.room.admits(key_of(ticket.token)) else None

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
    if request.size not in SIZES:
        raise Refusal(Reason.INVALID, f"The size must be one of {', '.join(map(str, SIZES))}.")
    if request.online and request.seats[0].computer:
        raise Refusal(Reason.INVALID, "The first seat of an online room is its host’s.")
    return [
        Seat(computer=choice.computer)
        if choice.computer or (request.online and number > 0)
        else Seat(host_key, normalize_name(choice.name))
        for number, choice in enumerate(request.seats)
    ]
