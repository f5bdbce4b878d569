"""Online rooms: the lobby, who may do what, and coming back."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from web_client import play_out, serving

from dab_app.web.registry import NAME_LENGTH, normalize_name


def names(room):
    return [seat["name"] for seat in room["seats"]]


def test_people_take_the_next_free_seat_and_every_page_sees_the_same_game(client):
    ann = client.create("Ann", "", "", "", online=True)
    ann.send("seat", seat=1, computer="easy")
    ann.until(lambda room: room["seats"][1]["computer"])
    bo, cy = (client.join(ann.ticket["code"], name) for name in ("Bo", "Cy"))
    assert (ann.seats, bo.seats, cy.seats) == ([0], [2], [3])
    ann.send("start")
    ann.until(lambda room: room["phase"] == "playing")
    first, *others = play_out(ann, bo, cy)
    assert others == [first, first]
    assert names(first) == ["Ann", "Easy", "Bo", "Cy"]


@pytest.mark.parametrize(
    "retype",
    [
        str.lower,
        lambda code: f"  {code[:3]} {code[3:].lower()}\n",
        lambda code: f"{code[:3]}-{code[3:]}.",
        lambda code: "\u00a0".join(code) + "\u200b",
        lambda code: "".join(chr(ord(letter) + 0xFEE0) for letter in code),
    ],
)
def test_a_code_may_be_typed_loosely(client, retype):
    code = client.create("Ann", "", online=True).ticket["code"]
    assert client.http.get("/api/room", params={"code": retype(code)}).json()["host"] == "Ann"
    assert client.join(retype(code)).ticket["code"] == code


def test_a_full_started_or_unknown_room_says_so(client):
    def answer(code):
        response = client.request_seat(code)
        assert client.http.get("/api/room", params={"code": code}).json() == response.json()
        return response.status_code, response.json()["reason"]

    ann = client.create("Ann", "easy", online=True)
    assert answer(ann.ticket["code"]) == (409, "full")
    ann.send("start")
    ann.until(lambda room: room["phase"] == "playing")
    assert answer(ann.ticket["code"]) == (409, "started")
    assert answer("AAAAAA") == answer("") == (404, "unknown")
    assert answer(client.create("Ann", "Bo").ticket["code"]) == (404, "unknown")


def test_only_the_host_runs_the_lobby(client):
    ann = client.create("Ann", "", "", online=True)
    bo = client.join(ann.ticket["code"], "Bo")
    assert bo.refused("start")["message"] == "Only the host can start the game."
    assert bo.refused("seat", seat=2, computer="easy")["reason"] == "forbidden"
    assert bo.refused("add_seat")["reason"] == "forbidden"
    assert bo.refused("remove_seat", seat=2)["reason"] == "forbidden"
    assert "empty" in ann.refused("start")["message"]
    assert "not started" in ann.refused("move", line=0, turn=0)["message"]
    assert ann.refused("seat", seat=1, computer="easy")["message"] == "Bo is still here."
    assert ann.refused("remove_seat", seat=1)["message"] == "Bo has that seat."
    for seat in (-1, 3):
        assert ann.refused("seat", seat=seat, computer="easy")["reason"] == "invalid"


def test_the_lobby_grows_and_shrinks_between_two_and_four_seats(client):
    ann = client.create("Ann", "easy", "", online=True)
    bo = client.join(ann.ticket["code"], "Bo")
    ann.send("add_seat")
    assert "at most 4" in ann.refused("add_seat")["message"]
    ann.send("remove_seat", seat=3)
    ann.send("remove_seat", seat=1)
    assert names(bo.until(lambda room: len(room["seats"]) == 2)) == ["Ann", "Bo"]
    assert bo.seats == [1]
    bo.send("leave")
    bo.expect("goodbye")
    assert "at least 2" in ann.refused("remove_seat", seat=1)["message"]


def test_a_host_who_leaves_hands_over_and_the_last_to_leave_closes_the_room(client):
    ann = client.create("Ann", "", online=True)
    bo = client.join(ann.ticket["code"], "Bo")
    ann.send("leave")
    assert ann.expect("goodbye")["reason"] == "left"
    bo.until(lambda room: room["host"] == 1)
    assert client.greet(ann.ticket).read()["reason"] == "no_seat"
    bo.send("leave")
    bo.expect("goodbye")
    assert client.request_seat(ann.ticket["code"]).status_code == 404


def test_nobody_moves_for_another_out_of_turn_or_twice(client):
    ann, bo = client.start_online()
    assert bo.refused("move", line=0, turn=0)["message"] == "It is Ann’s turn."
    assert bo.refused("move", line=0, turn=0, seat=0)["reason"] == "invalid"
    ann.draw(0)
    assert ann.refused("move", line=1, turn=1)["reason"] == "forbidden"
    assert bo.refused("move", line=0, turn=1)["message"] == "A1-B1 is already drawn."
    for line in (-1, 24, 10**30):
        assert "off the board" in bo.refused("move", line=line, turn=1)["message"]
    assert bo.room["moves"] == [0]


def test_two_windows_of_one_seat_cannot_both_take_one_turn(client):
    page = client.create("Ann", "Bo")
    twin = client.enter(page.ticket)
    page.draw(0)
    assert "has changed" in twin.refused("move", line=1, turn=0)["message"]
    assert twin.room["moves"] == [0]


def test_a_seat_opens_only_to_its_own_token_which_is_never_shown(client):
    ann, bo = client.start_online()
    other = client.create("Cy", "", online=True)
    for token in ("", "guess", other.ticket["token"], ann.ticket["token"][:-1]):
        assert client.greet({**ann.ticket, "token": token}).read()["type"] == "goodbye"
    assert len(ann.ticket["token"]) >= 32
    assert ann.ticket["token"] not in json.dumps(bo.room)


def test_online_games_have_no_help_and_only_the_host_starts_a_rematch(client):
    ann, bo = client.start_online()
    for kind in ("undo", "hint", "policy"):
        assert "offline games only" in ann.refused(kind)["message"]
    assert "chains" not in ann.room
    play_out(ann, bo)
    assert bo.refused("rematch")["reason"] == "forbidden"
    ann.send("rematch")
    assert bo.expect("room")["moves"] == []


def test_a_dropped_connection_returns_to_the_same_seat(client):
    ann, bo = client.start_online()
    bo.socket.close()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.draw(5)
    bo = client.enter(bo.ticket)
    assert (bo.seats, bo.room["moves"]) == ([1], [5])
    bo.draw(6)


def test_the_host_hands_an_abandoned_seat_to_the_computer_until_its_owner_returns(client):
    ann, bo = client.start_online()
    assert ann.refused("seat", seat=1, computer="medium")["message"] == "Bo is still here."
    bo.socket.close()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.draw(0)
    assert ann.refused("seat", seat=1, computer=None)["reason"] == "started"
    ann.send("seat", seat=1, computer="medium")
    ann.until(lambda room: len(room["moves"]) == 2)
    bo = client.enter(bo.ticket)
    bo.send("reclaim")
    assert names(bo.until(lambda room: not room["seats"][1]["computer"])) == ["Ann", "Bo"]
    assert play_out(bo, ann)[0]["phase"] == "over"


def test_a_guest_cannot_replace_a_host_who_has_only_just_gone(client):
    ann, bo = client.start_online()
    ann.socket.close()
    bo.until(lambda room: not room["seats"][0]["connected"])
    assert bo.refused("seat", seat=0, computer="easy")["reason"] == "forbidden"


def test_a_host_who_stays_away_cannot_hold_up_the_game(serve):
    ann, bo = serve(host_away_seconds=0.05).start_online()
    ann.socket.close()
    bo.until(lambda room: room["host"] == 1)
    bo.send("seat", seat=0, computer="easy")
    bo.until(lambda room: room["moves"])
    assert play_out(bo)[0]["phase"] == "over"


def test_when_the_host_has_gone_another_player_starts_the_rematch(serve):
    client = serve(host_away_seconds=0.05)
    ann, bo, cy = client.start_online(guests=("Bo", "Cy"))
    ann.socket.close()
    bo.until(lambda room: room["host"] == 1)
    bo.send("seat", seat=0, computer="medium")
    bo.until(lambda room: room["moves"])
    play_out(bo, cy)
    assert cy.refused("rematch")["reason"] == "forbidden"
    bo.send("rematch")
    cy.until(lambda room: room["rematches"] == 1)
    assert client.enter(ann.ticket).room["host"] == 0


def test_the_last_player_finishes_a_game_that_the_host_and_another_left(serve):
    ann, bo, cy = serve(host_away_seconds=0.05).start_online(guests=("Bo", "Cy"))
    ann.socket.close()
    bo.socket.close()
    cy.until(lambda room: room["host"] == 2)
    for seat in (0, 1):
        cy.send("seat", seat=seat, computer="easy")
    cy.until(lambda room: room["seats"][1]["computer"])
    assert play_out(cy)[0]["phase"] == "over"


def test_a_lobby_outlives_a_host_who_closed_the_page(serve):
    client = serve(host_away_seconds=0.05)
    ann = client.create("Ann", "", online=True)
    ann.socket.close()
    bo = client.join(ann.ticket["code"], "Bo")
    bo.until(lambda room: room["host"] == 1)
    bo.send("seat", seat=0, computer="easy")
    bo.send("start")
    assert bo.until(lambda room: room["phase"] == "playing")["host"] == 1
    assert client.greet(ann.ticket).read()["reason"] == "freed"


def test_a_repeated_join_finds_the_seat_that_the_first_took(client):
    ann, token = client.create("Ann", "", "", online=True), "t" * 32
    code = ann.ticket["code"]
    tickets = [client.request_seat(code, "Bo", token=token).json() for _ in range(2)]
    ann.send("seat", seat=2, computer="easy")
    ann.send("start")
    assert names(ann.until(lambda room: room["phase"] == "playing")) == ["Ann", "Bo", "Easy"]
    tickets.append(client.request_seat(code, "Bo", token=token).json())
    assert tickets == [{"code": code, "token": token}] * 3
    assert client.request_seat(code, token="short").status_code == 400


def test_a_repeated_request_removes_or_adds_one_seat(client):
    ann = client.create("Ann", "", "", online=True)
    ann.send("remove_seat", seat=1, seats=3)
    assert "have changed" in ann.refused("remove_seat", seat=1, seats=3)["message"]
    ann.send("add_seat", seats=2)
    assert "have changed" in ann.refused("add_seat", seats=2)["message"]
    assert len(ann.room["seats"]) == 3


def test_a_request_that_has_been_met_already_is_not_refused(client):
    ann, bo, cy = client.start_online(guests=("Bo", "Cy"))
    cy.socket.close()
    ann.until(lambda room: not room["seats"][2]["connected"])
    ann.send("seat", seat=2, computer="medium")
    ann.until(lambda room: room["seats"][2]["computer"])
    play_out(ann, bo)
    ann.send("rematch", rematches=0)
    bo.until(lambda room: room["rematches"])
    bo.send("rematch", rematches=0)
    bo.send("start")
    bo.send("seat", seat=2, computer="medium")
    bo.send("ping")
    assert bo.read() == {"type": "pong"}


def test_a_result_stays_the_stand_ins_until_the_rematch_returns_the_seat(client):
    ann, bo = client.start_online()
    bo.socket.close()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("seat", seat=1, computer="medium")
    ann.until(lambda room: room["seats"][1]["computer"])
    (end,) = play_out(ann)
    bo = client.enter(bo.ticket)
    bo.send("reclaim")
    room = bo.until(lambda room: not room["seats"][1]["computer"])
    assert (room["seats"][1]["stand_in"], room["record"]) == ("Medium", end["record"])
    ann.send("rematch")
    assert bo.until(lambda room: room["rematches"])["seats"][1]["stand_in"] is None


@pytest.mark.parametrize(
    "name",
    ["ppo:runs/first", "py:os:getcwd", "engine:true", "expert:seconds=99", "exact", "Easy", 1],
)
def test_a_browser_can_name_only_the_built_in_agents(client, name):
    body = {"online": False, "size": 3, "seats": [{}, {"computer": name}]}
    assert client.http.post("/api/rooms", json=body).status_code == 400
    ann = client.create("Ann", "", online=True)
    assert ann.refused("seat", seat=1, computer=name)["reason"] == "invalid"


def test_names_stay_text(client):
    typed = ["'); DROP TABLE A;--", "<b>Zoë</b>", "Two\nlines\x00\u202e", "Py:os:getcwd"]
    room = client.create(*typed).room
    assert names(room) == [typed[0], typed[1], "Two lines", typed[3]]
    assert not any(seat["computer"] for seat in room["seats"])
    assert "at most 20" in client.request_room("A" * 21, "Bo").json()["message"]


@given(st.text(max_size=NAME_LENGTH // 3))
def test_a_tidy_name_is_one_trimmed_line(typed):
    name = normalize_name(typed)
    assert len(name.splitlines()) <= 1
    assert name == name.strip()
    assert not set(name) & set("\x00\x1b\u202e\u2066\ufeff")


def test_once_a_game_stalls_anybody_may_replace_the_player_to_move_and_no_other(serve):
    ann, bo, cy = serve(stalled_seconds=0).start_online(guests=("Bo", "Cy"))
    assert cy.refused("seat", seat=1, computer="easy")["reason"] == "forbidden"
    assert ann.refused("seat", seat=1, computer="easy")["message"] == "Bo is still here."
    cy.send("seat", seat=0, computer="easy")
    assert bo.until(lambda room: room["moves"])["seats"][0]["stand_in"] == "Easy"


def test_once_a_lobby_stalls_a_guest_may_take_every_step_to_start_it(serve):
    client = serve(stalled_seconds=0.5)
    ann = client.create("Ann", "", "", "", online=True)
    bo = client.join(ann.ticket["code"], "Bo")
    time.sleep(0.5)
    assert bo.refused("seat", seat=0, computer="easy")["message"] == "Ann is still here."
    bo.send("remove_seat", seat=3)
    bo.send("seat", seat=2, computer="easy")
    bo.send("start")
    room = bo.until(lambda room: room["phase"] == "playing")
    assert (names(room), room["host"]) == (["Ann", "Bo", "Easy"], 0)


def test_the_time_in_which_no_page_could_reach_a_room_is_nobodys_idling(tmp_path):
    with serving(tmp_path / "rooms.db") as client:
        _, bo = client.start_online()
    with serving(tmp_path / "rooms.db", stalled_seconds=30) as client:
        time.sleep(1)
        assert client.enter(bo.ticket).room["stalls_in"] > 29


def test_catching_up_gives_the_result_and_hurries_no_computer_that_others_watch(serve):
    client = serve(pace=600)
    ann, bo = client.start_online("easy")
    ann.draw(0)
    bo.until(lambda room: room["moves"])
    bo.draw(1)
    news = client.catch_up(bo.ticket).json()
    assert (news["seats"], news["room"]["moves"]) == ([1], [0, 1])
    assert client.catch_up({**bo.ticket, "token": "guess"}).status_code == 404
