"""Servers on loopback for the web tests, and a client that does what the page does."""

import contextlib
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import httpx
from websockets.sync.client import connect

from dab_agents import make_agent
from dab_app.web.limits import Limits
from dab_app.web.server import Server
from dab_env import Game

PATIENCE = 180
"""Seconds. Nothing waits this long unless it has failed, or is compiling on a slow machine."""


class Page:
    """One socket. `room` is the latest state that it has read."""

    def __init__(self, socket, ticket):
        self.socket, self.ticket = socket, ticket
        self.room = self.seats = None

    def send(self, kind, **details):
        self.socket.send(json.dumps({"type": kind, **details}))

    def read(self):
        message = json.loads(self.socket.recv(PATIENCE))
        if message["type"] == "room":
            self.room = message
        elif message["type"] == "welcome":
            self.seats = message["seats"]
        return message

    def expect(self, kind):
        while (message := self.read())["type"] != kind:
            assert message["type"] in ("room", "welcome"), message
        return message

    def until(self, condition):
        while self.room is None or not condition(self.room):
            self.expect("room")
        return self.room

    def refused(self, kind, **details):
        self.send(kind, **details)
        return self.expect("refused")

    def draw(self, *lines):
        for line in lines:
            self.send("move", line=line, turn=len(self.room["moves"]))
            self.until(lambda room, line=line: line in room["moves"])


class Client:
    """The requests that the page makes."""

    def __init__(self, url):
        self.url = url
        self._open = contextlib.ExitStack()
        self.http = self._open.enter_context(
            httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False, verify=False)
        )

    def request_room(self, *seats, online=False, size=3, **details):
        """A seat is a computer's name in lower case, or a person's."""
        choices = [{"computer": seat} if seat.islower() else {"name": seat} for seat in seats]
        body = {"online": online, "size": size, "seats": choices, **details}
        return self.http.post("/api/rooms", json=body)

    def request_seat(self, code, name="", **details):
        return self.http.post("/api/join", json={"code": code, "name": name, **details})

    def request_review(self, moves, size=3, names=("Ann", "Bo"), **details):
        body = {"size": size, "moves": moves, "names": names, **details}
        return self.http.post("/api/review", json=body)

    def catch_up(self, ticket):
        return self.http.post("/api/catch-up", json=ticket)

    def create(self, *seats, **details):
        return self.enter(self.request_room(*seats, **details).raise_for_status().json())

    def join(self, code, name=""):
        return self.enter(self.request_seat(code, name).raise_for_status().json())

    def start_online(self, *computers, guests=("Bo",)):
        """Ann's and her guests' pages, in a game that has started."""
        ann = self.create("Ann", *guests, *computers, online=True)
        pages = [ann, *(self.join(ann.ticket["code"], name) for name in guests)]
        ann.send("start")
        for page in pages:
            page.until(lambda room: room["phase"] == "playing")
        return pages

    def socket(self, **options):
        address = f"{self.url.replace('http', 'ws', 1)}api/socket"
        return self._open.enter_context(
            connect(address, proxy=None, max_queue=None, open_timeout=PATIENCE, **options)
        )

    def greet(self, ticket):
        page = Page(self.socket(), ticket)
        page.send("hello", **ticket)
        return page

    def enter(self, ticket):
        page = self.greet(ticket)
        page.expect("room")
        return page

    def close(self):
        self._open.close()


def game_of(room):
    size, players = room["size"], len(room["seats"])
    start = Game.from_lines(size, [], players=players, to_move=room["first"])
    return Game(size, players, room["moves"], start)


def play_out(*pages, agent="medium"):
    """Plays the people's seats as `agent` would, until every page shows the end."""
    chooser, first = make_agent(agent, seed=1), pages[0]
    while True:
        room = first.until(
            lambda room: room["phase"] == "over" or not room["seats"][room["to_move"]]["computer"]
        )
        if room["phase"] == "over":
            return [page.until(lambda room: room["phase"] == "over") for page in pages]
        mover = next(page for page in pages if room["to_move"] in page.seats)
        line = chooser.choose(game_of(room))
        mover.send("move", line=line, turn=len(room["moves"]))
        first.until(lambda room, line=line: line in room["moves"])


@contextlib.contextmanager
def serving(database, *, pace=0, url=None, agents=(), port=0, **limits):
    """A server in a thread of this process."""
    server = Server(
        "127.0.0.1",
        port,
        database=database,
        pace=pace,
        limits=Limits(**limits),
        url=url,
        agents=agents,
    )
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with contextlib.closing(Client(server.site.url)) as client:
            yield client
    finally:
        server.stop()
        thread.join(PATIENCE)


class Command:
    """`dab serve` in its own process. A restart uses the same port and database."""

    def __init__(self, folder: Path):
        self.database, self.errors = folder / "rooms.sqlite", folder / "stderr.txt"
        self.port, self.process, self.url = 0, None, None

    def start(self, *more_flags):
        flags = ["--port", str(self.port), "--db", str(self.database), "--pace", "0"]
        with self.errors.open("a") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "dab_app", "serve", *flags, *more_flags],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        found = re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.stdout.readline())
        assert found, self.errors.read_text()
        self.url, self.port = found[0], int(found[1])

    def kill(self):
        self.process.kill()
        self.process.communicate()
