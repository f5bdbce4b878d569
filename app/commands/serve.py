"""`dab serve`: the game in the browser."""

import gc
import importlib.util
import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from dab_app.commands.flags import NO_DEFAULT, parse_flags
from dab_app.web.limits import Limits
from dab_env._internal.compiling import announcing_compilation
from dab_env.errors import SettingError, number_between, whole_number

_WEB_EXTRA = ("fastapi", "segno", "uvicorn", "websockets")
_SLOWEST_PACE = 10
_MOST_WORKERS = 64


@dataclass(frozen=True)
class Flags:
    """Play in the browser: against the computer, at one screen, or in online rooms."""

    host: str = "127.0.0.1"
    """The address to listen on. 0.0.0.0 lets other devices on your network join."""
    port: int = 8000
    """0 picks any free port."""
    db: Path | None = None
    """The SQLite file that keeps the rooms. By default, one for each port in your data folder."""
    url: str | None = None
    """The public address, when a reverse proxy stands in front of the server."""
    pace: float = 0.7
    """The least time between a computer's lines, in seconds. It takes boxes in 60% of that."""
    thinkers: int = Limits.workers
    """Worker processes for the expert and hints, and as many for each other kind of work."""
    agent: Annotated[
        tuple[str, ...], tyro.conf.UseAppendAction, NO_DEFAULT, tyro.conf.arg(metavar="NAME")
    ] = ()
    """Adds an agent to the seat menu, such as ppo:runs/mine or Mine=ppo:runs/mine. Repeatable."""


def main(arguments: Sequence[str]) -> None:
    """Serves until Ctrl-C."""
    flags = parse_flags(Flags, "dab serve", arguments)
    port = whole_number("--port", flags.port, 0, 65535)
    limits = Limits(workers=whole_number("--thinkers", flags.thinkers, 1, _MOST_WORKERS))
    pace = number_between("--pace", flags.pace, 0, _SLOWEST_PACE)
    if missing := [name for name in _WEB_EXTRA if importlib.util.find_spec(name) is None]:
        raise SettingError(
            f"the web game needs {', '.join(missing)}: "
            'run pip install ".[web]" in the project\'s folder'
        )
    from dab_app.web.server import Server, compile_kernels

    logging.basicConfig(format="dab serve: %(message)s")
    with announcing_compilation(lambda notice: print(notice, file=sys.stderr)):
        server = Server(
            flags.host,
            port,
            database=flags.db and flags.db.expanduser(),
            pace=pace,
            limits=limits,
            url=flags.url,
            agents=flags.agent,
            warm_up=True,
        )
        compile_kernels()
    # Numba leaves so many objects that a full collection would be a pause on every screen.
    gc.freeze()

    print(f"Dots and Boxes is at {server.site.url}")
    if server.site.share_url:
        print(f"Share this link: {server.site.share_url}")
    elif server.site.loopback:
        print("Only this computer can reach it. To let phones join, add --host 0.0.0.0")
    else:
        print("There is no link to share, as this computer is not on a network.")
    for label, agent in server.computers.extra.items():
        print(f"The seat menu lists {agent.name} as {label}")
    print(f"Games are kept in {server.database}. Ctrl-C stops the server.", flush=True)
    server.run()
