"""The web application: the page's files, a few requests, and the socket."""

import asyncio
import contextlib
import io
import mimetypes
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import segno
from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from dab_app.match import Player
from dab_app.web.address import Site
from dab_app.web.identity import CODE_LENGTH, NAME_LENGTH, normalize_code
from dab_app.web.messages import JOIN, NEW_ROOM, REVIEW, Credentials, parse
from dab_app.web.middleware import RequestGuard, address_of, refusal_response
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.registry import RoomRegistry
from dab_app.web.room import SIZES, replay
from dab_app.web.websocket import serve_socket
from dab_env.render.seats import SEATS

_STATIC = Path(__file__).parent / "static"


def create_app(registry: RoomRegistry, site: Site, *, warm_up: bool) -> FastAPI:
    """Serves the registry's rooms. With `warm_up`, the stronger computers get ready at once."""
    limits = registry.services.limits

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(registry.expire_idle_rooms())]
        if warm_up:
            tasks.append(asyncio.create_task(registry.services.agents.warm_up()))
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await registry.stop()

    # FastAPI's own documentation pages would load scripts from elsewhere.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(RequestGuard, site=site, limits=limits)
    # Some Windows registries call scripts plain text, which browsers will not run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> Response:
        return refusal_response(refusal)

    @app.api_route("/", methods=["GET", "HEAD"])
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/api/setup")
    async def setup() -> dict[str, Any]:
        return {
            "sizes": SIZES,
            "computers": registry.services.agents.labels,
            "seats": [seat._asdict() for seat in SEATS],
            "name_length": NAME_LENGTH,
            "share_url": site.share_url,
        }

    @app.post("/api/rooms", status_code=201)
    async def create(request: Request) -> Credentials:
        wanted = parse(NEW_ROOM, await _body(request, limits.message_bytes))
        return await registry.create(wanted, address_of(request))

    @app.get("/api/room")
    async def preview_room(request: Request, code: str = "") -> dict[str, Any]:
        room = registry.find(code, address_of(request)).room
        room.next_free_seat()
        host = room.match.name(room.host or 0)
        return {"code": room.code, "host": host, "size": room.size, "players": len(room.seats)}

    @app.post("/api/join")
    async def join(request: Request) -> Credentials:
        wanted = parse(JOIN, await _body(request, limits.message_bytes))
        return await registry.join(wanted, address_of(request))

    @app.post("/api/review")
    async def review(request: Request) -> Response:
        wanted = parse(REVIEW, await _body(request, limits.message_bytes))
        game = replay(wanted.size, [Player()] * len(wanted.names), wanted.first, wanted.moves).game
        return JSONResponse(await registry.services.agents.review(game, wanted.names, wanted.deep))

    @app.get("/api/qr.svg")
    def qr_code(request: Request, code: str = "") -> Response:
        link = f"{site.share_url or request.base_url}?room={normalize_code(code)[:CODE_LENGTH]}"
        picture = io.BytesIO()
        segno.make_qr(link).save(picture, kind="svg", border=3, omitsize=True)
        return Response(picture.getvalue(), media_type="image/svg+xml")

    @app.websocket("/api/socket")
    async def socket(socket: WebSocket) -> None:
        await socket.accept()
        await serve_socket(socket, registry)

    return app


async def _body(request: Request, most_bytes: int) -> bytes:
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                raise Refusal(Reason.TOO_BIG, f"A request can have at most {most_bytes} bytes.")
    except ClientDisconnect:
        raise Refusal(Reason.INVALID, "The request was cut short.") from None
    return body
