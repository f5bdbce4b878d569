"""Games at one browser, through the server's requests and socket."""

import asyncio
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from web_client import game_of, play_out, serving

from dab_agents.networks.shipped import PPO_ONLY
from dab_app.web.store import Store
from dab_env import Game
from dab_env.records import parse_record

# The top row is a chain of three. Ann opens it, and Bo takes one box and leaves two.
DOUBLE_CROSS = ["A1-B1", "B1-C1", "C1-D1", "A2-B2", "B2-C2", "C2-D2", "A1-A2", "B1-B2", "D1-D2"]


def lines(*names):
    return [Game(3).line(name) for name in names]


@pytest.mark.parametrize(
    ("size", "seats"),
    [(3, ("Ann", "Bo")), (5, ("easy", "Ann", "medium")), (7, ("Ann", "easy", "Bo", "medium"))],
)
def test_a_whole_game_agrees_with_the_engine(client, size, seats):
    (room,) = play_out(client.create(*seats, size=size))
    game = game_of(room)
    assert game.over
    assert (room["scores"], room["owners"]) == (game.scores, game.owners)
    assert room["winners"] == game.winners
    assert parse_record(room["record"]).game.moves == game.moves


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_every_worker_answers_under_each_event_loop(serve, monkeypatch, loop):
    """Uvicorn takes uvloop whenever it can be imported."""
    if loop == "uvloop":
        pytest.importorskip("uvloop")
    else:
        monkeypatch.setitem(sys.modules, "uvloop", None)
    loops, save = set(), Store.save

    def save_and_note_the_loop(store, room):
        loops.add(type(asyncio.get_running_loop()).__module__.partition(".")[0])
        return save(store, room)

    monkeypatch.setattr(Store, "save", save_and_note_the_loop)
    page = serve().create("Ann", "hard", "ppo", "expert")
    page.send("hint")
    assert page.expect("hint")["line"] in range(24)
    page.send("policy")
    policy = page.expect("policy")["policy"]
    assert sorted(map(int, policy)) == list(range(24))
    assert sum(policy.values()) == pytest.approx(1, abs=0.01)
    page.draw(0)
    room = page.until(lambda room: room["to_move"] == 0)
    assert len(room["moves"]) >= 4
    assert loops == {loop}


def test_a_hint_names_the_position_and_a_best_line(client):
    page = client.create("Ann", "Bo")
    page.draw(*range(12), 12)
    page.send("hint")
    hint = page.expect("hint")
    assert hint["moves"] == page.room["moves"]
    assert hint["exact"]
    assert hint["line"] == Game(3).line("B1-B2")
    assert "B1-B2" in hint["text"]


def test_undo_takes_back_the_computers_reply_too(client):
    page = client.create("Ann", "medium")
    assert page.refused("undo")["reason"] == "illegal"
    page.draw(0)
    page.until(lambda room: room["to_move"] == 0)
    page.send("undo")
    assert page.expect("room")["moves"] == []


def test_an_undo_cancels_the_line_that_the_computer_was_about_to_draw(serve):
    page = serve(pace=0.3).create("Ann", "medium")
    page.draw(0)
    page.send("undo")
    page.until(lambda room: not room["moves"])
    time.sleep(0.5)
    page.send("ping")
    assert page.read() == {"type": "pong"}


def test_computers_keep_to_the_pace(serve):
    began = time.monotonic()
    serve(pace=0.1).create("easy", "easy", size=7).until(lambda room: len(room["moves"]) >= 3)
    assert time.monotonic() - began >= 0.29


def test_catching_up_has_computers_finish_their_turn_but_not_a_game_of_their_own(serve):
    client = serve(pace=600)
    for seats, lines_then in {("Ann", "easy", "easy"): 3, ("easy", "easy", "easy"): 1}.items():
        ticket = client.request_room(*seats, moves=[0], size=5).json()
        assert len(client.catch_up(ticket).json()["room"]["moves"]) == lines_then


def test_a_double_cross_is_explained_until_its_player_moves_again(client):
    page = client.create("Ann", "Bo")
    page.draw(*lines(*DOUBLE_CROSS))
    assert page.room["note"].startswith("Bo double-crosses")
    page.draw(*lines("C1-C2", "A4-B4"))
    assert page.room["note"].startswith("Bo double-crosses")
    page.draw(*lines("C4-D4"))
    assert page.room["note"] is None


def test_the_chains_come_with_the_position(client):
    page = client.create("Ann", "Bo")
    page.draw(*lines(*DOUBLE_CROSS[:6]))
    assert [chain["boxes"] for chain in page.room["chains"]] == [[0, 1, 2]]


def test_a_rematch_needs_a_finished_game_and_clears_the_board(client):
    page = client.create("Ann", "easy")
    assert page.refused("rematch")["reason"] == "illegal"
    play_out(page)
    assert page.refused("move", line=0, turn=24)["message"] == "The game is over."
    page.send("rematch")
    room = page.expect("room")
    assert (room["moves"], room["scores"], room["record"]) == ([], [0, 0], None)


def test_a_rematch_can_change_who_starts(client):
    page = client.create("Ann", "easy")
    play_out(page)
    assert page.refused("rematch", first=2)["reason"] == "invalid"
    page.send("rematch", first=1)
    assert page.expect("room")["to_move"] == 1
    (room,) = play_out(page)
    assert page.seats == [0]
    assert parse_record(room["record"]).game.owners == room["owners"] == game_of(room).owners


def test_a_game_can_begin_from_earlier_moves(client):
    page = client.create("Ann", "Bo", moves=[3, 4, 5], first=1)
    assert (page.room["moves"], page.room["to_move"]) == ([3, 4, 5], 0)
    for details in ({"moves": [3, 3]}, {"moves": [24]}, {"first": 2}, {"first": -1}):
        assert client.request_room("Ann", "Bo", **details).json()["reason"] == "invalid"
    assert client.request_room("Ann", "Bo", online=True, moves=[0]).status_code == 400


def test_a_review_needs_no_room(client):
    found = client.request_review(list(range(24)), first=1).json()
    assert [step["line"] for step in found["steps"]] == list(range(24))
    assert found["steps"][0]["seat"] == 1
    assert len(client.request_review(list(range(112)), size=7).json()["steps"]) == 112
    for bad in ({"moves": [0, 0]}, {"moves": [], "size": 12}, {"moves": [], "names": ["Ann"]}):
        assert client.request_review(**bad).status_code == 400
    statuses = [client.request_review([0], first_step=step).status_code for step in (-1, 1, 2)]
    assert statuses == [400, 200, 400]


def test_a_game_has_one_review_however_many_wait_for_a_worker(serve):
    client = serve(workers=1)
    alone = client.request_review(list(range(60)), size=5).json()
    with ThreadPoolExecutor() as threads:
        crowd = threads.map(lambda _: client.request_review(list(range(60)), size=5), range(3))
    assert [answer.json() for answer in crowd] == [alone] * 3


@pytest.mark.slow
def test_learned_varies_its_opening(client):
    """A player who repeats a game's lines would otherwise get the same replies."""
    replies = set()
    for _ in range(12):
        page = client.create("Ann", "ppo", size=5, moves=[0, 7, 40, 18, 51])
        replies.add(page.until(lambda room: room["to_move"] == 0)["moves"][-1])
    assert len(replies) > 1


LAST_LINE = """
class Agent:
    def choose(self, game):
        return game.legal_moves()[-1]
"""


@pytest.mark.slow
def test_only_the_agents_that_the_operator_names_can_be_chosen(tmp_path):
    (tmp_path / "mine.py").write_text(LAST_LINE)
    name, database = f"py:{tmp_path / 'mine.py'}:Agent", tmp_path / "rooms.db"
    with serving(database, agents=[f"mine={name}", "exact:lines=30"]) as client:
        menu = client.http.get("/api/setup").json()["computers"]
        assert list(menu)[5:] == ["mine", "exact:lines=30"]
        page = client.create("mine", "Ann")
        assert page.until(lambda room: room["moves"])["moves"] == [23]
        for other in (name, "exact:lines=21"):
            body = {"online": False, "size": 3, "seats": [{}, {"computer": other}]}
            assert client.http.post("/api/rooms", json=body).status_code == 400
        refusal = client.request_room("Ann", "Bo", "exact:lines=30", size=5).json()
        assert "cannot play 5×5 with 3 players" in refusal["message"]
    with serving(database) as client:
        page = client.enter(page.ticket)
        page.draw(0)
        assert "Medium chose" in page.expect("refused")["message"]


@pytest.mark.slow
def test_visitors_never_see_a_path_of_the_operators(tmp_path):
    bots = tmp_path / "private" / "bots.py"
    bots.parent.mkdir()
    bots.write_text("class Broken:\n    def choose(self, game):\n        raise OSError(__file__)\n")
    names = [f"py:{bots}:Broken", f"ppo:{shutil.copy(PPO_ONLY, bots.parent)}"]
    with serving(tmp_path / "rooms.db", agents=names) as client:
        setup = client.http.get("/api/setup").json()
        broken, network = list(setup["computers"])[5:]
        assert (broken[:4], network[:5]) == ("py #", "ppo #")
        page, seen = client.create(broken, network, moves=list(range(20))), [setup]
        while page.room["phase"] != "over":
            seen.append(page.read())
    assert f"{broken} did not answer" in str(seen)
    assert network in page.room["record"]
    assert "private" not in str(seen)


def test_namesakes_are_told_apart(client):
    room = client.create("", "Coral", "medium", "medium").room
    assert [seat["name"] for seat in room["seats"]] == ["Coral", "Coral 2", "Medium", "Medium 2"]


def test_a_worker_that_dies_is_replaced_and_other_rooms_never_wait_for_it(client):
    stuck = client.create("Ann", "hard")
    stuck.draw(0)
    stuck.until(lambda room: room["to_move"] == 0)
    (worker,) = (
        child
        for child in psutil.Process().children()
        if child.status() != psutil.STATUS_ZOMBIE and "web.workers" in str(child.cmdline())
    )
    worker.suspend()
    try:
        stuck.draw(game_of(stuck.room).safe_moves()[0])
        assert play_out(client.create("Bo", "medium"))[0]["phase"] == "over"
    finally:
        worker.kill()
    assert "Medium chose" in stuck.expect("refused")["message"]
    assert play_out(stuck)[0]["phase"] == "over"
