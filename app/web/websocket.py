"""One page's WebSocket, from its hello to its close."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from fastapi.websockets import WebSocketState

from dab_app.web import messages
from dab_app.web.limits import TokenBucket
from dab_app.web.live_room import Client, LiveRoom, encode, room_message
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.registry import RoomRegistry
from dab_app.web.room import Room
from dab_env.game import Game

_GONE = {"type": "goodbye", "reason": "closed", "message": "This game is no longer here."}
_FREED = _GONE | {"reason": "freed", "message": "The host freed your seat while you were away."}
_NO_SEAT = _GONE | {"reason": "no_seat", "message": "You have no seat in this room."}


async def serve_socket(socket: WebSocket, registry: RoomRegistry, address: str) -> None:
    """Serves an accepted socket, opened from `address`, until either side hangs up."""
    with contextlib.suppress(WebSocketDisconnect):
        try:
            async with asyncio.timeout(registry.services.limits.hello_seconds):
                hello = messages.parse(messages.Hello, await _receive(socket))
        except TimeoutError:
            await reject(socket, Refusal(Reason.INVALID, "Say hello first.").as_message())
        except Refusal as refusal:
            await reject(socket, refusal.as_message())
        else:
            if live_room := registry.authenticate(hello):
                client = Client(messages.hash_token(hello.token))
                await _Connection(socket, registry, live_room, client).run()
            else:
                await reject(socket, _goodbye_to_stranger(hello, registry, address))


def _goodbye_to_stranger(
    hello: messages.Hello, registry: RoomRegistry, address: str
) -> Mapping[str, str]:
    """The answer tells whether the room exists, so it counts against the limit on wrong codes."""
    try:
        room = registry.find(hello.code, address).room
    except Refusal:
        return _GONE
    return _FREED if messages.hash_token(hello.token) in room.freed else _NO_SEAT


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
        self._socket, self._registry = socket, registry
        self._live_room, self._client = live_room, client
        self._aid_tasks: dict[str, asyncio.Task[None]] = {}
        self._aid_requests: dict[str, Game] = {}

    async def run(self) -> None:
        self._live_room.add_client(self._client)
        sender = asyncio.create_task(self._send_loop())
        try:
            await self._receive_loop()
        finally:
            self._live_room.remove_client(self._client)
            self._aid_requests.clear()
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
            command = None
            try:
                command = messages.parse(messages.AnyCommand, text).root
                await self._handle(command)
            except Refusal as refusal:
                self._send({**refusal.as_message(), "command": command and command.type})

    async def _handle(self, command: messages.Command) -> None:
        if command.type == "ping":
            self._send({"type": "pong"})
        elif command.type in ("hint", "policy"):
            self._request_aid(command.type)
        else:
            async with self._live_room.change(self._client.key) as room:
                self._apply(command, room)
            if room.is_empty:
                await self._registry.remove(self._live_room)

    def _apply(self, command: messages.Command, room: Room) -> None:
        key, presence = self._client.key, self._live_room.presence
        computers = self._registry.services.computers
        if not room.has_member(key):
            raise Refusal(Reason.FORBIDDEN, "You have no seat in this room.")
        match command:
            case messages.MoveCommand(line=line, turn=turn):
                room.move(key, line, turn)
            case messages.SeatCommand(seat=seat, computer=computer):
                computers.require_capacity(computer)
                if room.started:
                    computers.require_playable(computer, room.size, len(room.seats))
                room.assign(key, presence, seat, computer)
            case messages.ResizeCommand(type="add_seat", seats=seen):
                room.add_seat(key, presence, seen)
            case messages.ResizeCommand(seat=seat, seats=seen):
                room.remove_seat(key, presence, seat, seen)
            case messages.RematchCommand(first=first, rematches=seen):
                if seen in (None, room.rematches):
                    room.rematch(key, presence, first, room_message(room, presence))
            case _ if command.type == "start":
                for computer in room.computers:
                    computers.require_playable(computer, room.size, len(room.seats))
                room.start(key, presence)
            case _ if command.type == "leave":
                room.leave(key)
            case _ if command.type == "reclaim":
                room.reclaim(key)
            case _ if command.type == "undo":
                room.undo()

    def _request_aid(self, kind: str) -> None:
        """Asks for a hint or the policy. While one is being worked out, only the newest waits."""
        room = self._live_room.room
        room.require_offline("Help")
        room.require_turn(self._client.key)
        self._aid_requests[kind] = room.match.game
        if kind not in self._aid_tasks or self._aid_tasks[kind].done():
            self._aid_tasks[kind] = asyncio.create_task(self._answer_aid_requests(kind))

    async def _answer_aid_requests(self, kind: str) -> None:
        computers = self._registry.services.computers
        while (game := self._aid_requests.pop(kind, None)) is not None:
            try:
                answer = await (computers.hint if kind == "hint" else computers.policy)(game)
                self._send({"type": kind, "moves": game.moves, **answer})
            except Refusal as refusal:
                self._send(refusal.as_message())

    def _send(self, message: Mapping[str, Any]) -> None:
        self._client.send(encode(message))
