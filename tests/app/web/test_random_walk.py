"""Whatever has happened in a room, those who are present can finish and play again."""

import random

import pytest
from web_client import game_of, play_out, serving

from dab_app.web.limits import Rate

ACTIONS = {"join": 4, "rejoin": 2, "drop": 3, "come_back": 3, "lobby": 4, "advance": 5, "leave": 1}


class Walk:
    """One room, and the people who do things to it at random. Many of those are refused."""

    def __init__(self, client, rng):
        self.client, self.rng = client, rng
        seats = rng.choices(["", "", "easy"], k=rng.randint(1, 3))
        host = client.create("Ann", *seats, online=True)
        self.code, self.tokens = host.ticket["code"], [host.ticket["token"]]
        self.pages = [host]

    def step(self):
        (action,) = self.rng.choices(list(ACTIONS), list(ACTIONS.values()))
        if self.pages or action in ("join", "rejoin", "come_back"):
            getattr(self, action)()

    def join(self):
        """Half of the replies are lost, so that a seat is taken and no page comes."""
        self.tokens.append(self.rng.randbytes(16).hex())
        self.client.request_seat(self.code, token=self.tokens[-1])
        if self.rng.random() < 0.5:
            self.open(self.tokens[-1])

    def rejoin(self):
        token = self.rng.choice(self.tokens)
        self.client.request_seat(self.code, token=token)
        self.open(token)

    def drop(self):
        self.pages.pop(self.rng.randrange(len(self.pages))).socket.close()

    def come_back(self):
        self.open(self.rng.choice(self.tokens))

    def leave(self):
        page = self.rng.choice(self.pages)
        if page.room["phase"] == "lobby":
            page.send("leave")
            page.expect("goodbye")
            self.pages = [other for other in self.pages if other.ticket != page.ticket]

    def lobby(self):
        seat, computer = self.rng.randrange(4), self.rng.choice([None, "easy"])
        requests = {"seat": {"seat": seat, "computer": computer}, "remove_seat": {"seat": seat}}
        kind = self.rng.choice(["seat", "seat", "remove_seat", "add_seat", "reclaim"])
        self.rng.choice(self.pages).send(kind, **requests.get(kind, {}))

    def advance(self):
        for _ in range(self.rng.choice([1, 30])):
            for page in self.pages:
                room = catch_up(page)
                if room["phase"] == "playing":
                    line = self.rng.choice(game_of(room).legal_moves())
                    page.send("move", line=line, turn=len(room["moves"]))
                elif self.rng.random() < 0.2:
                    page.send("start" if room["phase"] == "lobby" else "rematch")

    def open(self, token):
        page = self.client.greet({"code": self.code, "token": token})
        if page.read()["type"] == "welcome":
            page.expect("room")
            self.pages.append(page)

    def settle(self):
        for _ in range(2):  # the first round has every request answered, and the second heard of
            for page in self.pages:
                catch_up(page)

    def restart(self, client):
        self.client, returning, self.pages = client, self.pages, []
        for page in returning:
            if self.rng.random() < 0.7:
                self.open(page.ticket["token"])

    def carry_on(self):
        """Uses only what the pages offer. Returns whether anybody was there."""
        self.settle()
        if not self.pages:
            return False
        people = {page.ticket["token"]: page for page in self.pages}
        present = {page.seats[0] for page in self.pages}
        assert len(present) == len(people)

        def has_a_host(room):
            connected = {at for at, seat in enumerate(room["seats"]) if seat["connected"]}
            return connected == present and room["host"] in present

        room = self.pages[0].until(has_a_host)
        host = next(page for page in self.pages if page.seats == [room["host"]])
        for at, seat in enumerate(room["seats"]):
            if at not in present and not seat["computer"]:
                host.send("seat", seat=at, computer="easy")
        if room["phase"] == "lobby":
            host.send("start")
        host.send("ping")
        host.expect("pong")
        others = [page for page in people.values() if page is not host]
        play_out(host, *others)
        host.send("rematch")
        host.until(lambda later: later["rematches"] > room["rematches"])
        return play_out(host, *others)[0]["phase"] == "over"


def catch_up(page):
    page.send("ping")
    while page.read()["type"] != "pong":
        pass
    return page.room


@pytest.mark.parametrize(
    ("seed", "rooms"), [(0, 6), *(pytest.param(n, 50, marks=pytest.mark.slow) for n in (1, 2))]
)
def test_those_present_can_always_finish_and_play_again(tmp_path, seed, rooms):
    rng, walks, finished = random.Random(seed), [], 0
    for life in range(3):
        with serving(
            tmp_path / "rooms.db", host_away_seconds=0.01, messages_per_socket=Rate(10**6, 1)
        ) as client:
            for walk in walks:
                walk.restart(client)
            walks = walks or [Walk(client, random.Random(rng.random())) for _ in range(rooms)]
            for walk in walks:
                for _ in range(rng.randrange(12)):
                    walk.step()
                    walk.settle()
                if life == 2 or rng.random() < 0.3:
                    finished += walk.carry_on()
    assert finished >= rooms // 2
