"""The web server: its routes, and starting and stopping it."""

import asyncio
import contextlib
import io
import mimetypes
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

import platformdirs
import segno
import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from dab_agents import make_agent
from dab_app.match import Player
from dab_app.web.address import Site, check_url, listen, site_of
from dab_app.web.computers import Computers
from dab_app.web.limits import Limits
from dab_app.web.live_room import Services
from dab_app.web.messages import Credentials, Join, NewRoom, Parsed, ReviewRequest, parse
from dab_app.web.middleware import RequestGuard, address_of, refusal_response
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.registry import CODE_LENGTH, NAME_LENGTH, RoomRegistry, normalize_code
from dab_app.web.room import SIZES, replay
from dab_app.web.store import Store
from dab_app.web.websocket import serve_socket
from dab_env.seats import SEATS

_STATIC = Path(__file__).parent / "static"
_PING_SECONDS = 10
_SPARE_FILES = 1024


class _Uvicorn(uvicorn.Server):
    """Ends the reviews on shutdown, since Uvicorn would wait many seconds for their requests."""

    def __init__(self, config: uvicorn.Config, computers: Computers) -> None:
        super().__init__(config)
        self._computers = computers

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._computers.close_reviews()
        await super().shutdown(sockets)


class Server:
    """Opens its port and its database when it is made, so that a mistake shows at once."""

    def __init__(
        self,
        host: str,
        port: int,
        *,
        database: Path | None,
        pace: float,
        limits: Limits,
        url: str | None = None,
        agents: Sequence[str] = (),
        warm_up: bool = False,
    ) -> None:
        public_url = None if url is None else check_url(url)
        self.computers = Computers(limits, agents)
        with contextlib.ExitStack() as resources:
            self._listener: socket.socket = resources.enter_context(listen(host, port))
            address, port, *_ = self._listener.getsockname()
            self.site = site_of(address, port, public_url)
            self.database = database or _default_database(port)
            store = resources.enter_context(contextlib.closing(Store(self.database)))
            registry = RoomRegistry(Services(store, self.computers, limits, pace))
            self._resources = resources.pop_all()
        _raise_open_file_limit(limits.sockets + _SPARE_FILES)
        config = uvicorn.Config(
            _create_app(registry, self.site, warm_up=warm_up),
            log_level="warning",
            server_header=False,
            proxy_headers=public_url is not None,
            timeout_graceful_shutdown=3,
            ws_max_size=limits.message_bytes,
            ws_ping_interval=_PING_SECONDS,
            ws_ping_timeout=_PING_SECONDS,
            ws_per_message_deflate=False,
        )
        self._uvicorn = _Uvicorn(config, self.computers)

    def run(self) -> None:
        """Serves until `stop`, Ctrl-C or SIGTERM."""
        with self._resources:
            self._uvicorn.run([self._listener])

    def stop(self) -> None:
        """Ends `run`, from any thread."""
        self._uvicorn.should_exit = True


def _create_app(registry: RoomRegistry, site: Site, *, warm_up: bool) -> FastAPI:
    """Serves the registry's rooms. With `warm_up`, the stronger computers get ready at once."""
    limits, computers = registry.services.limits, registry.services.computers

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(registry.expire_idle_rooms())]
        if warm_up:
            tasks.append(asyncio.create_task(computers.warm_up()))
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
            "computers": computers.labels,
            "seats": [seat._asdict() for seat in SEATS],
            "name_length": NAME_LENGTH,
            "share_url": site.share_url,
        }

    @app.post("/api/rooms", status_code=201)
    async def create(request: Request) -> Credentials:
        return await registry.create(await _read(request, NewRoom, limits), address_of(request))

    @app.get("/api/room")
    async def preview_room(request: Request, code: str = "") -> dict[str, Any]:
        room = registry.find(code, address_of(request)).room
        room.next_free_seat()
        host = room.match.name(next(iter(room.seats_of(room.host_key)), 0))
        return {"code": room.code, "host": host, "size": room.size, "players": len(room.seats)}

    @app.post("/api/join")
    async def join(request: Request) -> Credentials:
        return await registry.join(await _read(request, Join, limits), address_of(request))

    @app.post("/api/catch-up")
    async def catch_up(request: Request) -> dict[str, Any]:
        return await registry.catch_up(await _read(request, Credentials, limits))

    @app.post("/api/review")
    async def review(request: Request) -> Any:
        wanted = await _read(request, ReviewRequest, limits)
        game = replay(wanted.size, [Player()] * len(wanted.names), wanted.first, wanted.moves).game
        own = [seat for seat in range(game.players) if seat in wanted.own_seats]
        if not 0 <= wanted.first_step <= len(wanted.moves):
            raise Refusal(Reason.INVALID, "That game has no such first step.")
        return await computers.review(
            game, wanted.deep, names=wanted.names, own_seats=own, first_step=wanted.first_step
        )

    @app.get("/api/qr.svg")
    def qr_code(request: Request, code: str = "") -> Response:
        link = f"{site.share_url or request.base_url}?room={normalize_code(code)[:CODE_LENGTH]}"
        picture = io.BytesIO()
        segno.make_qr(link).save(picture, kind="svg", border=3, omitsize=True)
        return Response(picture.getvalue(), media_type="image/svg+xml")

    @app.websocket("/api/socket")
    async def connect(websocket: WebSocket) -> None:
        await websocket.accept()
        await serve_socket(websocket, registry, address_of(websocket))

    return app


async def _read(request: Request, kind: type[Parsed], limits: Limits) -> Parsed:
    body, most_bytes = b"", limits.message_bytes
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                raise Refusal(Reason.TOO_BIG, f"A request can have at most {most_bytes} bytes.")
    except ClientDisconnect:
        raise Refusal(Reason.INVALID, "The request was cut short.") from None
    return parse(kind, body)


def compile_kernels() -> None:
    """Runs every kernel that the server calls itself, so that no room waits for the compiler."""
    match = replay(3, [Player(), Player()], 1, [])
    match.submit(1, make_agent("medium").choose(match.game))
    match.record()
    match.undo()


def _default_database(port: int) -> Path:
    """One for each port, as links and browsers' tokens belong to a port too."""
    return platformdirs.user_data_path("dots-and-boxes", appauthor=False) / f"rooms-{port}.sqlite"


def _raise_open_file_limit(wanted: int) -> None:
    """Every page is an open file, and the usual limit is as low as 256."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if most != resource.RLIM_INFINITY:
            wanted = min(wanted, most)
        if 0 <= allowed < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
