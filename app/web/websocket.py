"""One page's WebSocket, from its hello to its close."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from fastapi.websockets import WebSocketState

from dab_app.web.identity import key_of
from dab_app.web.limits import TokenBucket
from dab_app.web.live_room import Client, LiveRoom, encode
from dab_app.web.messages import COMMAND, HELLO, Assign, Command, Draw, RemoveSeat, parse
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.registry import RoomRegistry
from dab_app.web.room import Room
from dab_env.game import Game

_GONE = {"type": "goodbye", "reason": "closed", "message": "This game is no longer here."}


async def serve_socket(socket: WebSocket, registry: RoomRegistry) -> None:
    """Serves an accepted socket until either side hangs up."""
    with contextlib.suppress(WebSocketDisconnect):
        try:
            async with asyncio.timeout(registry.services.limits.hello_seconds):
                hello = parse(HELLO, await _receive(socket))
        except TimeoutError:
            await reject(socket, Refusal(Reason.INVALID, "Say hello first.").as_message())
        except Refusal as refusal:
            await reject(socket, refusal.as_message())
        else:
            if live_room := registry.room_of(hello):
                await _Connection(socket, registry, live_room, Client(key_of(hello.token))).run()
            else:
                await reject(socket, _GONE)


async def reject(socket: WebSocket, message: Mapping[str, Any]) -> None:
    """Says why, and hangs up."""
    with contextlib.suppress(WebSocketDisconnect):
        await socket.send_text(encode(message))
        await socket.close()


async def _receive(socket: WebSocket) -> str | bytes:
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return event.get("text") or event.get("bytes") or ""


class _Connection:
    def __init__(
        self, socket: WebSocket, registry: RoomRegistry, live_room: LiveRoom, client: Client
    ) -> None:
        self._socket, self._registry, self._live_room, self._client = (
            socket,
            registry,
            live_room,
            client,
        )
        self._advisers: dict[str, asyncio.Task[None]] = {}
        self._wanted: dict[str, Game] = {}

    async def run(self) -> None:
        self._live_room.admit(self._client)
        sender = asyncio.create_task(self._send_loop())
        try:
            await self._receive_loop()
        finally:
            self._live_room.release(self._client)
            self._wanted.clear()
            self._client.disconnect()
            await sender

    async def _send_loop(self) -> None:
        # Uvicorn raises RuntimeError once it has closed the socket itself, as for a long message.
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            while (text := await self._client.outbox.get()) is not None:
                await self._socket.send_text(text)
            if self._socket.client_state is WebSocketState.CONNECTED:
                await self._socket.close()

    async def _receive_loop(self) -> None:
        bucket = TokenBucket(self._registry.services.limits.messages_per_socket)
        while True:
            text = await _receive(self._socket)
            if not bucket.spend():
                self._send(Refusal(Reason.TOO_FAST, "Too many messages. Slow down.").as_message())
                return
            try:
                await self._handle(parse(COMMAND, text))
            except Refusal as refusal:
                self._send(refusal.as_message())

    async def _handle(self, command: Command) -> None:
        if command.type == "ping":
            self._send({"type": "pong"})
        elif command.type in ("hint", "policy"):
            self._request_advice(command.type)
        else:
            async with self._live_room.change() as room:
                self._apply(command, room)
            if room.deserted:
                await self._registry.remove(self._live_room)

    def _apply(self, command: Command, room: Room) -> None:
        key, live_room = self._client.key, self._live_room
        if not room.admits(key):
            raise Refusal(Reason.FORBIDDEN, "You have no seat in this room.")
        match command:
            case Draw(line=line, turn=turn):
                room.move(key, line, turn)
            case Assign(seat=seat, computer=computer):
                self._registry.services.agents.require_capacity(computer)
                gone = live_room.host_is_gone
                room.assign(key, seat, computer, present=live_room.present, host_is_gone=gone)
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
        room = self._live_room.room
        room.require_offline("Help is")
        room.require_turn(self._client.key)
        self._wanted[kind] = room.match.game
        if kind not in self._advisers or self._advisers[kind].done():
            self._advisers[kind] = asyncio.create_task(self._advise(kind))

    async def _advise(self, kind: str) -> None:
        agents = self._registry.services.agents
        while (game := self._wanted.pop(kind, None)) is not None:
            try:
                if kind == "hint":
                    advice = await agents.hint(game)
                else:
                    advice = {"policy": await agents.policy(game)}
                self._send({"type": kind, "moves": game.moves, **advice})
            except Refusal as refusal:
                self._send(refusal.as_message())

    def _send(self, message: Mapping[str, Any]) -> None:
        self._client.send(encode(message))
