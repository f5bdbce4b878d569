"""Nothing lost: saves, failed saves, kill -9, and databases that cannot be used."""

import contextlib
import json
import sqlite3
import threading
from pathlib import Path

import psutil
import pytest
from web_client import PATIENCE, Client, play_out, serving

from dab_agents.networks.shipped import PPO_ONLY
from dab_app.web.store import Store
from dab_env import FormatError, SettingError

VERSION_1 = Path(__file__).parent / "fixtures" / "rooms-1.sql"


def run_sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def test_after_kill_9_every_room_goes_on_and_no_process_is_left(command):
    with contextlib.closing(Client(command.url)) as client:
        ann, bo = client.start_online("medium")
        lobby = client.create("Cy", "", online=True)
        offline = client.create("Di", "Ed", size=7)
        offline.draw(3, 4)
        ann.draw(0)
        bo.until(lambda room: room["moves"])
        bo.draw(23)
        workers = psutil.Process(command.process.pid).children()
        command.kill()
    command.start()
    with contextlib.closing(Client(command.url)) as client:
        ann, bo = client.enter(ann.ticket), client.enter(bo.ticket)
        assert play_out(ann, bo)[1]["moves"][:2] == [0, 23]
        assert client.join(lobby.ticket["code"]).seats == [1]
        assert client.enter(offline.ticket).room["moves"] == [3, 4]
    assert workers
    for _ in range(PATIENCE):
        _, workers = psutil.wait_procs(workers, timeout=0.1)
        with contextlib.suppress(psutil.NoSuchProcess):
            # A container may have nobody to collect orphans that have ended.
            workers = [worker for worker in workers if worker.status() != psutil.STATUS_ZOMBIE]
    assert not workers


def test_a_move_is_not_announced_until_it_is_stored(client, monkeypatch):
    ann, bo = client.start_online()
    writing, may_finish, commit = threading.Event(), threading.Event(), Store._commit

    def slow_commit(store, changes):
        writing.set()
        may_finish.wait(PATIENCE)
        return commit(store, changes)

    monkeypatch.setattr(Store, "_commit", slow_commit)
    try:
        ann.send("move", line=7, turn=0)
        assert writing.wait(PATIENCE)
        latecomer = client.greet(bo.ticket)
        for page in (latecomer, bo):
            page.send("ping")
            assert page.read() == {"type": "pong"}
    finally:
        may_finish.set()
    assert bo.expect("room")["moves"] == latecomer.expect("room")["moves"] == [7]


def test_a_move_that_cannot_be_stored_is_refused_and_can_be_made_again(client, monkeypatch):
    ann, bo = client.start_online()
    with monkeypatch.context() as disk:
        disk.setattr(Store, "_commit", lambda *_: False)
        assert "could not save" in ann.refused("move", line=7, turn=0)["message"]
        assert client.request_room("Ann", "Bo").status_code == 503
    assert bo.expect("room")["moves"] == []
    ann.draw(8)
    assert bo.expect("room")["moves"] == [8]


def test_the_database_holds_no_token_and_forgets_closed_rooms(tmp_path):
    path = tmp_path / "rooms.db"
    with serving(path) as client:
        closed = client.request_room("Ann", "Bo").json()
        kept = client.create("Ann", "Bo", replaces=closed)
    assert kept.ticket["token"].encode() not in path.read_bytes()
    with contextlib.closing(Store(path)) as store:
        assert [room.code for room in store.load()] == [kept.ticket["code"]]


def test_a_version_1_database_opens_and_a_damaged_room_spares_the_rest(tmp_path, caplog):
    path = tmp_path / "rooms.db"
    run_sql(path, VERSION_1.read_text() + "INSERT INTO rooms VALUES ('ZZZZZZ', '{');")
    with serving(path) as client:
        bo = client.enter({"code": "BCDFGH", "token": "bo"})
        assert [seat["name"] for seat in bo.room["seats"]] == ["Ann", "Bo", "Medium"]
        assert bo.room["moves"] == [0]
        bo.draw(1)
    assert "ZZZZZZ" in caplog.text


def test_a_version_2_database_opens(tmp_path):
    run_sql(tmp_path / "rooms.db", VERSION_1.with_name("rooms-2.sql").read_text())
    with serving(tmp_path / "rooms.db") as client:
        room = client.enter({"code": "BCDFGH", "token": "ann"}).room
        assert (room["first"], room["rematches"], room["phase"]) == (1, 3, "over")
        assert [seat["stand_in"] for seat in room["seats"]] == [None, "Medium"]
        assert client.greet({"code": "BCDFGH", "token": "cy"}).read()["reason"] == "freed"


def test_a_version_3_database_opens(tmp_path):
    run_sql(tmp_path / "rooms.db", VERSION_1.with_name("rooms-3.sql").read_text())
    with serving(tmp_path / "rooms.db") as client:
        ann = client.greet({"code": "BCDFGH", "token": "ann"})
        (earlier,) = ann.expect("welcome")["earlier_games"]
        assert (earlier["phase"], earlier["first"], len(earlier["moves"])) == ("over", 1, 24)
        assert ann.expect("room")["seats"][1]["stand_in"] == "Medium"


def test_a_path_that_an_earlier_release_stored_is_hidden_and_its_agent_still_plays(tmp_path):
    name = f"ppo:{PPO_ONLY}"
    script = VERSION_1.read_text().replace('"medium"', json.dumps(name))
    run_sql(tmp_path / "rooms.db", script)
    with serving(tmp_path / "rooms.db", agents=[name]) as client:
        room = client.enter({"code": "BCDFGH", "token": "bo"}).room
        assert room["seats"][2]["computer"] in client.http.get("/api/setup").json()["computers"]
    assert PPO_ONLY.name not in str(room)


def test_commits_go_through_the_drives_cache(tmp_path):
    with contextlib.closing(Store(tmp_path / "rooms.db")) as store:
        for pragma, value in {"fullfsync": 1, "synchronous": 2}.items():
            assert store._database.execute(f"PRAGMA {pragma}").fetchone() == (value,)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (VERSION_1.read_text() + "PRAGMA user_version = 4;", "schema version 4"),
        ("CREATE TABLE recipes (name);", "another program"),
        (None, "not a database"),
    ],
    ids=["newer", "foreign", "text"],
)
def test_a_file_that_cannot_be_used_is_refused_and_left_alone(tmp_path, script, complaint):
    path = tmp_path / "rooms.db"
    if script:
        run_sql(path, script)
    else:
        path.write_text("A shopping list, not a database.\n" * 10)
    before = path.read_bytes()
    with pytest.raises(FormatError, match=complaint):
        Store(path)
    assert path.read_bytes() == before


def test_two_servers_cannot_share_a_database(tmp_path):
    Store(tmp_path / "rooms.db").close()
    with (
        contextlib.closing(Store(tmp_path / "rooms.db")),
        pytest.raises(SettingError, match="another server"),
    ):
        Store(tmp_path / "rooms.db")
