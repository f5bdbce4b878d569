"""`dab serve` under load, on loopback: rooms of four, each making a move a second.

A move's delay runs from when it was due until the last of its four screens has it. One more room
plays the expert throughout. The load runs twice, the second time while two players review one 5×5
game after another. The peer is a bare WebSocket relay, with no rules and no storage.
"""

import asyncio
import contextlib
import gc
import itertools
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import psutil
import tyro
from measure import print_table
from websockets.asyncio.client import connect
from websockets.asyncio.server import broadcast, serve
from websockets.exceptions import ConnectionClosed

from dab_agents import make_agent
from dab_app.web.store import Store
from dab_env import Game

SIZE, PLAYERS = 7, 4
LOST_AFTER = 5
REPLY_AFTER = 0.04  # just slow enough for the limit on messages
START_WITHIN = 600  # the expert may have to compile
REVIEWERS, REVIEWED_GAMES = 2, 10
MOST_ROOMS, MOST_SECONDS = 450, 100


@dataclass
class Flags:
    rooms: int = 200
    seconds: int = 15
    """How many moves each room makes. The relay runs for a third as long."""
    relay: tyro.conf.FlagCreatePairsOff[bool] = False
    """Be the relay. The benchmark starts itself this way."""


@dataclass
class Results:
    delays: list[float] = field(default_factory=list)
    lost: int = 0
    megabytes: float = 0
    expert_lines: int = 0
    idle_reviews: list[float] = field(default_factory=list)
    busy_reviews: list[float] = field(default_factory=list)
    games: dict[str, list[int]] = field(default_factory=dict)


async def run_relay():
    rooms, moves = defaultdict(list), defaultdict(list)

    async def handle(socket):
        with contextlib.suppress(ConnectionClosed):
            code = json.loads(await socket.recv())["code"]
            rooms[code].append(socket)
            await socket.send(json.dumps({"type": "room", "phase": "playing", "moves": []}))
            async for text in socket:
                if (message := json.loads(text))["type"] == "move":
                    moves[code].append(message["line"])
                    broadcast(rooms[code], json.dumps({"type": "room", "moves": moves[code]}))

    async with serve(handle, "127.0.0.1", 0, compression=None) as server:
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", flush=True)
        await asyncio.to_thread(sys.stdin.read)


async def enter(url, ticket, sockets):
    address = f"{url.replace('http', 'ws', 1)}api/socket"
    socket = await connect(address, proxy=None, compression=None, ping_interval=None)
    sockets.append(socket)
    await socket.send(json.dumps({"type": "hello", **ticket}))
    return socket


async def next_room(socket, condition=lambda room: True):
    while True:
        message = json.loads(await socket.recv())
        if message["type"] in ("refused", "goodbye"):
            raise RuntimeError(f"the server said: {message['message']}")
        if message["type"] == "room" and condition(message):
            return message


async def post(http, path, **body):
    return (await http.post(path, json=body)).raise_for_status().json()


async def tickets_for_a_room(http):
    host = await post(http, "api/rooms", online=True, size=SIZE, seats=[{}] * PLAYERS)
    return [host] + [await post(http, "api/join", code=host["code"]) for _ in range(PLAYERS - 1)]


async def open_room(url, tickets, sockets):
    screens = [await enter(url, ticket, sockets) for ticket in tickets]
    await screens[0].send(json.dumps({"type": "start"}))
    for screen in screens:
        await next_room(screen, lambda room: room["phase"] == "playing")
    return screens


async def play_room(code, screens, count, first_due, rng, results):
    game = Game(SIZE, PLAYERS)
    for turn, line in enumerate(rng.sample(range(game.line_count), count)):
        due = first_due + turn
        await asyncio.sleep(due - time.perf_counter())
        try:
            async with asyncio.timeout(LOST_AFTER):
                move = {"type": "move", "line": line, "turn": turn}
                await screens[game.to_move].send(json.dumps(move))
                game.play(line)
                for screen in screens:
                    await next_room(screen, lambda room: room["moves"] == game.moves)
        except (TimeoutError, ConnectionClosed, RuntimeError):
            results.lost += count - turn
            return
        results.delays.append(time.perf_counter() - due)
        results.games[code] = game.moves


async def play_expert(socket, has_moved, results):
    """Answers at once and starts again at the end, so that the expert is kept thinking."""
    medium = make_agent("medium", seed=1)
    while True:
        room = await next_room(socket)
        if room["last_mover"] == 1:
            results.expert_lines += 1
            has_moved.set()
        if room["phase"] == "over":
            await socket.send(json.dumps({"type": "rematch"}))
        elif room["to_move"] == 0:
            await asyncio.sleep(REPLY_AFTER)
            line = medium.choose(Game(room["size"], 2, room["moves"]))
            await socket.send(
                json.dumps({"type": "move", "line": line, "turn": len(room["moves"])})
            )


def games_to_review():
    agents = [make_agent(name, seed=1) for name in ("medium", "hard")]
    for _ in range(REVIEWED_GAMES):
        game = Game(5)
        while not game.over:
            game.play(agents[game.to_move].choose(game))
        yield {"size": 5, "moves": game.moves, "names": ["Medium", "Hard"]}


async def time_first_figures(http, game):
    began = time.perf_counter()
    await post(http, "api/review", **game)
    return time.perf_counter() - began


async def keep_reviewing(http, games, results):
    """As the page does: the first figures, and then the deeper analysis."""
    for game in itertools.cycle(games):
        results.busy_reviews.append(await time_first_figures(http, game))
        await post(http, "api/review", **game, deep=True)


async def watch_memory(server, results):
    while True:
        family = [server, *await asyncio.to_thread(server.children, recursive=True)]
        held = sum(process.memory_info().rss for process in family)
        results.megabytes = max(results.megabytes, held / 2**20)
        await asyncio.sleep(0.5)


async def wait_until_compiled(server):
    """The server warms its computers up when it starts, which is not part of the load."""
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):  # one that has compiled is replaced
            before = [(worker.pid, worker.cpu_times()) for worker in server.children()]
            await asyncio.sleep(1)
            if before == [(worker.pid, worker.cpu_times()) for worker in server.children()]:
                return


async def load(url, server, rooms, seconds, is_relay, reviewed):
    results, sockets, rng = Results(), [], random.Random(1)
    async with (
        asyncio.timeout(START_WITHIN + seconds),
        httpx.AsyncClient(base_url=url, trust_env=False, timeout=None) as http,
        asyncio.TaskGroup() as group,
    ):
        await wait_until_compiled(server)
        tasks = [group.create_task(watch_memory(server, results))]
        results.idle_reviews = [await time_first_figures(http, game) for game in reviewed]
        screens_by_code = {}
        for number in range(rooms):
            relayed = [{"code": str(number)}] * PLAYERS
            tickets = relayed if is_relay else await tickets_for_a_room(http)
            screens_by_code[tickets[0]["code"]] = await open_room(url, tickets, sockets)
        if not is_relay:
            seats = [{}, {"computer": "expert"}]
            ticket = await post(http, "api/rooms", online=False, size=5, seats=seats)
            socket, has_moved = await enter(url, ticket, sockets), asyncio.Event()
            tasks.append(group.create_task(play_expert(socket, has_moved, results)))
            await has_moved.wait()
            results.expert_lines = 0
        gc.collect()
        gc.freeze()  # this process's own pauses would count against the server
        for share in filter(None, (reviewed[at::REVIEWERS] for at in range(REVIEWERS))):
            tasks.append(group.create_task(keep_reviewing(http, share, results)))
        start = time.perf_counter() + 0.2
        await asyncio.gather(
            *(
                play_room(code, screens, seconds, start + rng.random(), rng, results)
                for code, screens in screens_by_code.items()
            )
        )
        for task in tasks:
            task.cancel()
        server.kill()
    await asyncio.gather(*(socket.close() for socket in sockets))
    return results


def measure_server(arguments, rooms, seconds, is_relay=False, reviewed=()):
    command = [sys.executable, *arguments]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            return asyncio.run(load(url, server, rooms, seconds, is_relay, reviewed))
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                server.kill()


def missing_from(database, games):
    """How many announced moves the killed server had not stored."""
    with contextlib.closing(Store(database)) as store:
        stored = {room.code: room.moves for room in store.load()}
    return sum(len(set(moves) - set(stored.get(code, ()))) for code, moves in games.items())


def measure_ours(flags, reviewed=()):
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "rooms.sqlite")
        command = ["-m", "dab_app", "serve", "--port", "0", "--pace", "0", "--db", str(database)]
        results = measure_server(command, flags.rooms, flags.seconds, reviewed=reviewed)
        results.lost += missing_from(database, results.games)
    return results


def review_row(name, seconds):
    return [
        name,
        len(seconds),
        *(f"{np.percentile(seconds or [np.nan], at):.2f}" for at in (50, 100)),
    ]


def row(name, results):
    delays = 1000 * np.array(results.delays or [np.nan])
    moves = len(results.delays) + results.lost
    return [
        name,
        moves,
        *(f"{np.percentile(delays, share):.1f}" for share in (50, 99, 100)),
        f"{np.sum(delays <= 100) / moves:.2%}",
        results.lost,
        f"{results.megabytes:.0f}",
        results.expert_lines,
    ]


def main():
    flags = tyro.cli(Flags, description=__doc__)
    if not (1 <= flags.rooms <= MOST_ROOMS and 1 <= flags.seconds <= MOST_SECONDS):
        sys.exit(f"--rooms goes from 1 to {MOST_ROOMS}, and --seconds from 1 to {MOST_SECONDS}")
    if flags.relay:
        return asyncio.run(run_relay())
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, PLAYERS * flags.rooms + 200), most))

    ours, reviewing = measure_ours(flags), measure_ours(flags, list(games_to_review()))
    relay = measure_server([__file__, "--relay"], flags.rooms, -(-flags.seconds // 3), True)
    header = [f"{flags.rooms} rooms of four", "moves", "median ms", "99th percentile ms"]
    header += ["slowest ms", "within 100 ms", "lost", "peak MB", "expert's lines"]
    runs = {
        "dab serve, with its workers": ours,
        "while reviews run": reviewing,
        "bare relay": relay,
    }
    print_table(header, itertools.starmap(row, runs.items()))
    print_table(
        ["first figures of a 5×5 review", "reviews", "median s", "slowest s"],
        [
            review_row("on an idle server", reviewing.idle_reviews),
            review_row("under that load", reviewing.busy_reviews),
        ],
    )


if __name__ == "__main__":
    main()
