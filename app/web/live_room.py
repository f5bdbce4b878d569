"""A room that is being served: the pages watching it, its computers' turns, and its saves."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

from dab_app.web.computers import Computers
from dab_app.web.limits import Limits
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import Presence, Room, label_of
from dab_app.web.store import Store

_BACKLOG = 256
_PACE_WHILE_TAKING = 0.6
_RETRY_SECONDS = 2


def encode(message: Mapping[str, Any]) -> str:
    """A message as it goes over a socket."""
    return json.dumps(message, separators=(",", ":"))


class Client:
    """One open page. Its messages are queued, so that a slow phone holds up nobody else."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.seats: list[int] | None = None
        self.outbox: asyncio.Queue[str | None] = asyncio.Queue()
        """The messages to send. None closes the socket."""

    def send(self, text: str) -> None:
        """Queues a message. A page that falls far behind is cut off, and has to reconnect."""
        if self.outbox.qsize() < _BACKLOG:
            self.outbox.put_nowait(text)
        elif self.outbox.qsize() == _BACKLOG:
            self.disconnect()

    def disconnect(self) -> None:
        """Closes the socket once everything queued has gone."""
        self.outbox.put_nowait(None)


@dataclass(frozen=True)
class Services:
    """What all rooms share. `pace` is the least time between computers' lines, in seconds."""

    store: Store
    computers: Computers
    limits: Limits
    pace: float


class LiveRoom:
    """Changes to the room happen one at a time, and no page hears of one until it is stored."""

    def __init__(self, room: Room, services: Services, made_by: str | None = None) -> None:
        self.room = room
        self.made_by = made_by  # An address. It is not stored, so a restart forgets it.
        self._host_is_gone = False
        self._waiting_since = time.monotonic()
        self._services = services
        self._clients: list[Client] = []
        self._lock = asyncio.Lock()
        self._saving = False
        self._closed = False
        self._computer_task: asyncio.Task[None] | None = None
        self._catching_up = asyncio.Event()  # While it is set, computers do not keep to the pace.
        self._host_timer: asyncio.TimerHandle | None = None

    @property
    def presence(self) -> Presence:
        """Who has a page open."""
        keys = {client.key for client in self._clients}
        return Presence(keys, self._host_is_gone, self._seconds_until_stalled() <= 0)

    @contextlib.asynccontextmanager
    async def change(self, sender: str | None = None) -> AsyncIterator[Room]:
        """Yields the room to be changed, and afterwards stores it and tells every page.

        `sender` is the key of the seated person who asked for the change, if one did.
        """
        async with self._lock:
            if self._closed:
                raise Refusal(Reason.UNKNOWN, "This room has closed.")
            before = self.room.copy()
            yield self.room
            if self.room == before:
                return
            # Pages order positions by this time, so it rises even if the clock is set back.
            self.room.changed_at = max(time.time(), before.changed_at + 0.001)
            # A guest who runs a stalled lobby may need several steps, so it stays stalled.
            if self.room.started or sender in (None, self.room.acting_host(self.presence)):
                self._waiting_since = time.monotonic()
            self._saving = True
            try:
                await self._services.store.save(self.room)
            except Refusal:
                self.room = before
                raise
            finally:
                self._saving = False
                self._broadcast_state()

    def add_client(self, client: Client) -> None:
        """Adds a page. If its person has too many, the oldest is closed: it is probably dead."""
        if not self._clients:  # Nobody was kept waiting, and the server may have been out of reach.
            self._waiting_since = time.monotonic()
        theirs = [other for other in self._clients if other.key == client.key]
        if len(theirs) >= self._services.limits.sockets_per_player:
            self._close_client(
                theirs[0], "replaced", "This game is open in too many other windows."
            )
        self._clients.append(client)
        self._broadcast_state()

    def remove_client(self, client: Client) -> None:
        """Removes a page that has gone."""
        if client in self._clients:
            self._clients.remove(client)
            self._broadcast_state()

    async def catch_up(self, key: str) -> dict[str, Any]:
        """The welcome and the `room`, for a person who has left its page.

        If nobody else is watching, the computers first finish their turn, so the score is settled.
        """
        a_person_plays = None in self.room.computers
        if self.room.computer_to_move and a_person_plays and set(self.presence.keys) <= {key}:
            self._catching_up.set()
            await asyncio.wait([self._start_computers()])
        async with self._lock:  # Waits for a change that is still being stored.
            return self._welcome(key) | {"room": room_message(self.room, self.presence)}

    def close(self) -> None:
        """Ends the room for good."""
        self._closed = True
        for client in list(self._clients):
            self._close_client(client, "closed", "This room has closed. Start a new game!")
        self._update_host_timer()

    async def stop(self) -> None:
        """Stops the computers, as the server is going down. The room goes on after a restart."""
        self._closed = True
        if self._computer_task is not None:
            self._computer_task.cancel()
            await asyncio.wait([self._computer_task])

    def _seconds_until_stalled(self) -> float:
        return self._waiting_since + self._services.limits.stalled_seconds - time.monotonic()

    def _welcome(self, key: str) -> dict[str, Any]:
        seats, earlier_games = self.room.seats_of(key), self.room.earlier_games
        return {"type": "welcome", "seats": seats, "earlier_games": earlier_games}

    def _close_client(self, client: Client, reason: str, message: str) -> None:
        self._clients.remove(client)
        client.send(encode({"type": "goodbye", "reason": reason, "message": message}))
        client.disconnect()

    def _broadcast_state(self) -> None:
        if self._saving or self._closed:  # A save broadcasts when it is done.
            return
        for client in list(self._clients):
            if not self.room.has_member(client.key):
                self._close_client(client, "left", "You have left the room.")
            elif client.seats != (seats := self.room.seats_of(client.key)):
                client.seats = seats
                client.send(encode(self._welcome(client.key)))
        self._update_host_timer()
        if self._clients:
            message = room_message(self.room, self.presence)
            self._broadcast(message | {"stalls_in": round(self._seconds_until_stalled(), 2)})
            if self.room.computer_to_move:
                self._start_computers()

    def _broadcast(self, message: Mapping[str, Any]) -> None:
        text = encode(message)
        for client in self._clients:
            client.send(text)

    def _update_host_timer(self) -> None:
        """Times the host's absence. Only the host's return ends it, not the others' reloads."""
        if self._closed or self.room.host_key in self.presence.keys:
            if self._host_timer is not None:
                self._host_timer.cancel()
            self._host_timer, self._host_is_gone = None, False
        elif self._clients and self._host_timer is None:
            self._host_timer = asyncio.get_running_loop().call_later(
                self._services.limits.host_away_seconds, self._on_host_timeout
            )

    def _on_host_timeout(self) -> None:
        self._host_is_gone = True
        self._broadcast_state()

    def _start_computers(self) -> asyncio.Task[None]:
        if self._computer_task is None or self._computer_task.done():
            self._computer_task = asyncio.create_task(self._play_computers())
        return self._computer_task

    async def _play_computers(self) -> None:
        """Computers play only while somebody waits for them, so a forgotten game costs nothing."""
        while (computer := self.room.computer_to_move) and not self._closed:
            if not self._clients and not self._catching_up.is_set():
                break
            game, history = self.room.match.game, self.room.match.history
            taking = bool(history and history[-1].closed)
            pause = self._services.pace * (_PACE_WHILE_TAKING if taking else 1)
            due = time.monotonic() + pause
            line = await self._choose(computer)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._catching_up.wait(), due - time.monotonic())
            try:
                async with self.change() as room:
                    # Meanwhile a person may have undone a move or taken their seat back.
                    if room.moves == game.moves and room.computer_to_move == computer:
                        room.draw(game.to_move, line)
            except Refusal as refusal:
                self._broadcast(refusal.as_message())
                await asyncio.sleep(_RETRY_SECONDS)
        self._catching_up.clear()

    async def _choose(self, computer: str) -> int:
        game, computers = self.room.match.game, self._services.computers
        try:
            return await computers.choose(computer, game)
        except Refusal:
            text = f"{label_of(computer)} did not answer, so Medium chose this line."
            self._broadcast(Refusal(Reason.FAILED, text).as_message())
            return await computers.choose("medium", game)


def room_message(room: Room, presence: Presence) -> dict[str, Any]:
    """The whole room, so that a page which missed messages needs only the latest.

    Every page gets the same message, so it must hold no secret.
    """
    match, game = room.match, room.match.game
    view = {
        "type": "room",
        "code": room.code,
        "online": room.online,
        "size": room.size,
        "phase": room.phase,
        "host": next(iter(room.seats_of(room.acting_host(presence))), None),
        "rematches": room.rematches,
        "changed_at": room.changed_at,
        "first": room.first,
        "seats": [
            {
                "name": match.name(number),
                "person": seat.key is not None,
                "computer": seat.computer,
                "connected": seat.key in presence.keys,
                "stand_in": label_of(computer) if seat.key and computer else None,
            }
            for number, (seat, computer) in enumerate(zip(room.seats, room.computers, strict=True))
        ],
        "moves": game.moves,
        "owners": game.owners,
        "scores": game.scores,
        "to_move": match.to_move,
        "last_mover": match.history[-1].seat if match.history else None,
        "winners": game.winners,
        "note": match.recent_double_cross,
        "record": match.record() if match.over else None,
    }
    if not room.online:
        view["can_undo"] = match.can_undo
        view["chains"] = [chain._asdict() for chain in game.chains()]
    return view
