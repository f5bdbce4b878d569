"""Bad input, strangers' pages, and each stated limit."""

import json

import pytest
from web_client import PATIENCE, Page
from websockets.exceptions import ConnectionClosed, InvalidStatus

from dab_app.web.limits import Rate, TokenBucket

NO_REFILL = 1e-6


def test_the_page_is_served_with_a_policy_that_allows_nothing_from_elsewhere(client):
    page = client.http.get("/")
    assert "<title>Dots and Boxes</title>" in page.text
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert client.http.get("/static/js/main.js").headers["Content-Type"].startswith("text/javas")
    for path in ("/docs", "/openapi.json", "/static/%2e%2e/store.py"):
        assert client.http.get(path).status_code == 404


@pytest.mark.parametrize("origin", ["http://other.invalid", "http://127.0.0.1:1", "null", "//["])
def test_another_sites_page_is_refused(client, origin):
    with pytest.raises(InvalidStatus, match="403"):
        client.socket(origin=origin)
    assert client.http.post("/api/join", json={}, headers={"Origin": origin}).status_code == 403


def test_the_servers_own_page_is_let_in_but_not_under_a_strangers_name(client):
    client.socket(origin=client.url.rstrip("/"))
    assert client.http.get("/", headers={"Host": "localhost:8000"}).status_code == 200
    assert client.http.get("/", headers={"Host": "other.invalid"}).status_code == 403


def test_a_proxys_public_address_is_trusted_and_shared(serve):
    client = serve(url="https://Dots.invalid:443/play")
    client.socket(origin="https://dots.invalid")
    setup = client.http.get("/api/setup", headers={"Host": "dots.invalid"}).json()
    assert setup["share_url"] == "https://dots.invalid/play/"


def test_malformed_messages_are_refused_and_the_socket_lives_on(client):
    page = client.create("Ann", "Bo")
    moves = [{"type": "move", "line": line, "turn": 0} for line in (True, 1.5, "0", None, [0])]
    rubbish = ["", "{", "[]", "null", "[" * 2000, b"\xff", '{"type": "\\ud800"}', '{"type": {}}']
    for text in [*rubbish, *map(json.dumps, moves)]:
        page.socket.send(text)
        assert page.read()["reason"] == "invalid", text
    page.draw(0)


def test_malformed_requests_are_refused(client):
    for body in (b"", b"{", b"[]", b"\xff", b'{"code": 5}', b'{"code": "\\ud800"}'):
        assert client.http.post("/api/join", content=body).status_code == 400
    for response in (
        client.request_room("Ann"),
        client.request_room(*"ABCDE"),
        client.request_room("Ann", "Bo", size=4),
        client.request_room("easy", "Bo", online=True),
    ):
        assert (response.status_code, response.json()["reason"]) == (400, "invalid")


def test_long_messages_are_refused(client):
    assert client.http.post("/api/join", content=b" " * 4097).status_code == 413
    page = client.create("Ann", "Bo")
    page.socket.send(" " * 4097)
    with pytest.raises(ConnectionClosed, match="1009"):
        page.read()
    client.enter(page.ticket).draw(0)


def test_a_flood_of_messages_is_cut_off(serve):
    page = serve(messages_per_socket=Rate(3, NO_REFILL)).create("Ann", "Bo")
    for _ in range(4):
        page.send("ping")
    assert [page.read().get("reason") for _ in range(4)] == [None, None, None, "too_fast"]
    with pytest.raises(ConnectionClosed):
        page.read()


def test_a_flood_of_requests_is_refused(serve):
    client = serve(requests_per_address=Rate(2, NO_REFILL))
    assert [client.http.get("/").status_code for _ in range(3)] == [200, 200, 429]


def test_guessing_codes_is_stopped_but_players_still_reconnect(serve):
    client = serve(wrong_codes_per_address=Rate(2, NO_REFILL))
    ann = client.create("Ann", "", online=True)
    codes = ["AAAAAA", "AAAAAE", "AAAAAI", ann.ticket["code"]]
    assert [client.request_seat(code).status_code for code in codes] == [404, 404, 429, 429]
    assert client.enter(ann.ticket).seats == [0]


def test_a_hello_is_no_way_round_that_limit_and_a_repeated_code_counts_once(serve):
    client = serve(wrong_codes_per_address=Rate(2, NO_REFILL))
    code = client.create("Ann", "", online=True).ticket["code"]
    codes = ["AAAAAA", "AAAAAA", "aaa aaa", code, "AAAAAE", code]
    reasons = [client.greet({"code": each, "token": "old"}).read()["reason"] for each in codes]
    assert reasons == ["closed", "closed", "closed", "no_seat", "closed", "closed"]


@pytest.mark.parametrize(("limit", "status"), [("rooms", 503), ("rooms_per_address", 429)])
def test_rooms_are_limited_and_a_replaced_game_makes_space(serve, limit, status):
    client = serve(**{limit: 1})
    first = client.request_room("Ann", "Bo").json()
    wrong = {**first, "token": "guess"}
    assert client.request_room("Ann", "Bo", replaces=wrong).status_code == status
    second = client.create("Ann", "Bo", replaces=first)
    assert client.greet(first).expect("goodbye")["reason"] == "closed"
    # A room that a page still shows stays open.
    assert client.request_room("Ann", "Bo", replaces=second.ticket).status_code == status


@pytest.mark.parametrize("limit", ["sockets", "sockets_per_address"])
def test_sockets_are_limited(serve, limit):
    client = serve(**{limit: 1})
    client.create("Ann", "Bo")
    assert Page(client.socket(), None).read()["reason"] == "busy"


def test_a_players_oldest_window_makes_way(serve):
    client = serve(sockets_per_player=1)
    oldest = client.create("Ann", "Bo")
    client.enter(oldest.ticket).draw(0)
    assert oldest.expect("goodbye")["reason"] == "replaced"


def test_a_socket_that_never_says_hello_is_closed(serve):
    socket = serve(hello_seconds=0.05).socket()
    assert "hello" in socket.recv(PATIENCE)
    with pytest.raises(ConnectionClosed):
        socket.recv(PATIENCE)


def test_new_work_is_refused_when_the_queue_is_full(serve):
    client = serve(queued_requests=0)
    assert client.request_room("Ann", "expert").json()["reason"] == "busy"
    page = client.create("Ann", "medium")
    assert page.refused("hint")["reason"] == page.refused("policy")["reason"] == "busy"
    assert client.request_review([0]).json()["reason"] == "busy"


def test_idle_rooms_expire_but_a_game_in_play_has_longer(serve):
    client = serve(idle_room_seconds=1)
    game, lobby = client.create("Ann", "Bo"), client.request_room("Ann", "", online=True).json()
    assert client.greet(lobby).expect("goodbye")["reason"] == "closed"
    assert client.request_seat(lobby["code"]).status_code == 404
    game.draw(0)


def test_a_class_of_thirty_behind_one_address_is_never_refused(client):
    for _ in range(15):
        host = client.create("Ann", "", online=True)
        for _ in range(6):
            assert client.request_seat("TYPO").status_code == 404
        guest = client.join(host.ticket["code"])
        host.send("start")
        host.draw(0)
        guest.until(lambda room: room["moves"] == [0])
        for _ in range(4):
            client.request_room("Ann", "expert").raise_for_status()


def test_a_token_bucket_refills_at_its_rate_up_to_its_burst():
    now = 0
    bucket = TokenBucket(Rate(2, 0.5), lambda: now)
    assert [bucket.spend() for _ in range(3)] == [True, True, False]
    now = 2
    assert [bucket.spend() for _ in range(2)] == [True, False]
    now = 1000
    assert [bucket.spend() for _ in range(3)] == [True, True, False]
