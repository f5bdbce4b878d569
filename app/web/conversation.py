"""One page's WebSocket, from its hello to its close."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from fastapi.websockets import WebSocketState

from dab_app.web.hall import Hall
from dab_app.web.identity import key_of
from dab_app.web.limits import Allowance
from dab_app.web.messages import COMMAND, HELLO, Assign, Command, Draw, RemoveSeat, parse
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import Room
from dab_app.web.table import Guest, Table, encode
from dab_env.game import Game

_GONE = {"type": "goodbye", "reason": "closed", "message": "This game is no longer here."}


async def converse(socket: WebSocket, hall: Hall) -> None:
    """Serves an accepted socket until either side hangs up."""
    with contextlib.suppress(WebSocketDisconnect):
        try:
            async with asyncio.timeout(hall.services.limits.hello_seconds):
                hello = parse(HELLO, await _receive(socket))
        except TimeoutError:
            await turn_away(socket, Refusal(Reason.INVALID, "Say hello first.").as_message())
        except Refusal as refusal:
            await turn_away(socket, refusal.as_message())
        else:
            if table := hall.table_of(hello):
                await _Conversation(socket, hall, table, Guest(key_of(hello.token))).run()
            else:
                await turn_away(socket, _GONE)


async def turn_away(socket: WebSocket, message: Mapping[str, Any]) -> None:
    """Says why, and hangs up."""
    with contextlib.suppress(WebSocketDisconnect):
        await socket.send_text(encode(message))
        await socket.close()


async def _receive(socket: WebSocket) -> str | bytes:
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return event.get("text") or event.get("bytes") or ""


class _Conversation:
    def __init__(self, socket: WebSocket, hall: Hall, table: Table, guest: Guest) -> None:
        self._socket, self._hall, self._table, self._guest = socket, hall, table, guest
        self._advisers: dict[str, asyncio.Task[None]] = {}
        self._wanted: dict[str, Game] = {}

    async def run(self) -> None:
        self._table.admit(self._guest)
        speaking = asyncio.create_task(self._speak())
        try:
            await self._listen()
        finally:
            self._table.release(self._guest)
            self._wanted.clear()
            self._guest.hang_up()
            await speaking

    async def _speak(self) -> None:
        # Uvicorn raises RuntimeError once it has closed the socket itself, as for a long message.
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            while (text := await self._guest.outbox.get()) is not None:
                await self._socket.send_text(text)
            if self._socket.client_state is WebSocketState.CONNECTED:
                await self._socket.close()

    async def _listen(self) -> None:
        allowance = Allowance(self._hall.services.limits.messages_per_socket)
        while True:
            text = await _receive(self._socket)
            if not allowance.spend():
                self._say(Refusal(Reason.TOO_FAST, "Too many messages. Slow down.").as_message())
                return
            try:
                await self._obey(parse(COMMAND, text))
            except Refusal as refusal:
                self._say(refusal.as_message())

    async def _obey(self, command: Command) -> None:
        if command.type == "ping":
            self._say({"type": "pong"})
        elif command.type in ("hint", "policy"):
            self._request_advice(command.type)
        else:
            async with self._table.change() as room:
                self._apply(command, room)
            if room.deserted:
                await self._hall.remove(self._table)

    def _apply(self, command: Command, room: Room) -> None:
        key, table = self._guest.key, self._table
        if not room.admits(key):
            raise Refusal(Reason.FORBIDDEN, "You have no seat in this room.")
        match command:
            case Draw(line=line, turn=turn):
                room.move(key, line, turn)
            case Assign(seat=seat, computer=computer):
                self._hall.services.thinkers.require_capacity(computer)
                gone = table.host_is_gone
                room.assign(key, seat, computer, present=table.present, host_is_gone=gone)
            case RemoveSeat(seat=seat):
                room.remove_seat(key, seat)
            case _ if command.type == "undo":
                room.undo()
            case _:
                actions = {
                    "add_seat": room.add_seat,
                    "start": room.start,
                    "leave": room.leave,
                    "reclaim": room.reclaim,
                    "rematch": room.rematch,
                }
                actions[command.type](key)

    def _request_advice(self, kind: str) -> None:
        """A page has one question of each kind under way. If more pile up, the last counts."""
        room = self._table.room
        room.require_offline("Help is")
        room.require_turn(self._guest.key)
        self._wanted[kind] = room.match.game
        if kind not in self._advisers or self._advisers[kind].done():
            self._advisers[kind] = asyncio.create_task(self._advise(kind))

    async def _advise(self, kind: str) -> None:
        thinkers = self._hall.services.thinkers
        while (game := self._wanted.pop(kind, None)) is not None:
            try:
                if kind == "hint":
                    advice = await thinkers.hint(game)
                else:
                    advice = {"policy": await thinkers.policy(game)}
                self._say({"type": kind, "moves": game.moves, **advice})
            except Refusal as refusal:
                self._say(refusal.as_message())

    def _say(self, message: Mapping[str, Any]) -> None:
        self._guest.send(encode(message))
