"""Online rooms in the page, when people leave, tap twice or lose their connection."""

import re

import pytest
from playwright.sync_api import expect
from web_browser import (
    PHONE,
    button,
    double_tap,
    draw,
    drawn,
    line,
    meet_online,
    play,
    sit_at,
    start,
)
from web_client import play_out

pytestmark = pytest.mark.slow


class Network:
    """Stands between a page and its socket, so that a test can cut it."""

    def __init__(self, page):
        self.is_up, self._sockets = True, []
        page.route_web_socket("**/api/socket", self._connect)

    def _connect(self, socket):
        if self.is_up:
            self._sockets += [socket, socket.connect_to_server()]
        else:
            socket.close()

    def cut(self):
        self.is_up = False
        while self._sockets:
            self._sockets.pop().close()


def invitation(client, host):
    return f"{client.url}?room={host.ticket['code']}"


def join(page, name="Bo"):
    page.locator("#join-name").fill(name)
    button(page, "Join").press("Enter")
    return page


def people(host):
    host.send("ping")
    host.expect("pong")
    return sum(seat["person"] for seat in host.room["seats"])


def test_the_last_player_finishes_for_the_others_and_starts_a_rematch(visit, serve):
    client = serve(host_away_seconds=0.2)
    ann, bo, cy = client.start_online(guests=("Bo", "Cy"))
    page = sit_at(visit(client.url, **PHONE), cy.ticket, online=True)
    for gone in (ann, bo, cy):
        gone.socket.close()
    for name in ("Ann", "Bo"):
        button(page, f"Let the computer play for {name}").press("Enter")
    play(page)
    button(page, "Rematch").click()
    expect(page.locator("#board .box")).to_have_count(0)
    expect(page.get_by_role("link", name="Download the last game")).to_be_visible()


def test_a_guest_takes_over_a_lobby_whose_host_closed_the_page(visit, serve):
    ann, bo = meet_online(visit, serve(host_away_seconds=0.2).url, seats=2)
    ann.close()
    button(bo, "Free the seat of Ann").click()
    bo.locator("#lobby").get_by_label("Who plays Coral").select_option("Easy")
    button(bo, "Start").click()
    expect(drawn(bo)).to_have_count(1)


def test_a_guest_whose_seat_was_freed_while_reconnecting_is_told_so(visit, client):
    ann = client.create("Ann", "", online=True)
    page = visit(client.url)
    network = Network(page)
    page.goto(invitation(client, ann))
    join(page)
    expect(page.locator("#lobby")).to_be_visible()
    ann.until(lambda room: room["seats"][1]["connected"])
    network.cut()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("seat", seat=1, computer=None)
    assert people(ann) == 1
    network.is_up = True
    expect(page.locator("#join-text")).to_contain_text("The host freed your seat")
    join(page)
    expect(page.locator("#lobby")).to_be_visible()


def test_a_stand_ins_win_is_its_own_and_its_person_finds_the_rematch(visit, client):
    ann, bo = client.start_online()
    bo.socket.close()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("seat", seat=1, computer="hard")
    ann.until(lambda room: room["seats"][1]["computer"])
    assert play_out(ann, agent="random")[0]["winners"] == [1]
    page = sit_at(visit(client.url), bo.ticket, online=True)
    expect(page.locator("#status")).to_have_text("Hard (for Bo) wins!")
    page.get_by_role("link", name="New game").click()
    ann.until(lambda room: room["seats"][1]["connected"])
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("rematch")
    page.get_by_role("button", name="Back to room").click()
    expect(button(page, "Take my seat back")).to_be_visible()


@pytest.mark.parametrize("then", ["retry", "reload"])
def test_a_lost_reply_to_join_leaves_no_ghost(visit, client, then):
    ann = client.create("Ann", "", "", online=True)
    page = visit(invitation(client, ann))
    page.route("**/api/join", lambda route: (route.fetch(), route.abort()), times=1)
    join(page)
    expect(page.locator("#join-problem")).to_contain_text("cannot be reached")
    join(page) if then == "retry" else page.reload()
    expect(page.locator("#lobby-seats li").nth(1)).to_contain_text("Boyou")
    assert people(ann) == 2


def test_two_tabs_on_one_invitation_share_a_seat(visit, client):
    ann = client.create("Ann", "", "", online=True)
    first = visit(invitation(client, ann))
    second = first.context.new_page()
    second.goto(first.url)
    expect(button(second, "Join")).to_be_visible()
    for tab in (first, second):
        expect(join(tab).locator("#lobby")).to_be_visible()
    assert people(ann) == 2


def test_a_double_tap_removes_one_seat_and_on_start_draws_no_line(visit, client):
    page = visit(client.url, **PHONE)
    host = client.create("Ann", "easy", "easy", "easy", online=True, size=7)
    sit_at(page, host.ticket, online=True)
    seats = page.locator("#lobby-seats li")
    double_tap(page, button(page, "Remove Blue"), lambda: expect(seats).to_have_count(3))
    page.set_viewport_size({"width": 360, "height": 400})  # so that Start lies where the board will
    under = double_tap(page, button(page, "Start"), expect(page.locator("#board")).to_be_visible)
    assert "gap" in under
    line(page, "A1-B1").press("Enter")
    room = host.until(lambda room: room["moves"])
    assert (len(room["seats"]), room["moves"][0]) == (3, 0)


def test_the_seat_menu_outlasts_a_change_in_the_room(visit, client):
    page = visit(client.url)
    start(page, "Online", seats=3)
    menu = page.locator("#lobby").get_by_label("Who plays Green")
    menu.click()
    opened = menu.element_handle()
    client.join(page.url.partition("=")[2], "Bo")
    expect(page.locator("#lobby-seats")).to_contain_text("Bo")
    assert opened.evaluate("menu => menu.isConnected && menu === document.activeElement")


def test_an_invitation_survives_a_chat_app_and_a_network_error(visit, client):
    link = invitation(client, client.create("Ann", "", online=True))
    page = visit(client.url)
    heading = page.get_by_role("heading", name="Join Ann’s game")
    for changed in (
        f"{link}&fbclid=Iw_9",
        f"{link}?utm_source=chat",
        link.replace("?", "?s=1&") + "#x",
    ):
        page.goto(changed)
        expect(heading).to_be_visible()
        page.get_by_role("link", name="Back to the start").click()
        page.get_by_label("Got a room code?").fill(changed)
        button(page, "Find room").click()
        expect(heading).to_be_visible()
    page.route(re.compile(r"api/room\?"), lambda route: route.abort(), times=1)
    page.reload()
    button(page, "Try again").click()
    expect(heading).to_be_visible()


def test_while_the_server_is_away_a_tap_is_answered_and_nobody_is_thinking(visit, serve):
    client = serve(pace=600)
    page = visit(client.url)
    network = Network(page)
    page.clock.install()
    page.reload()
    start(page, "Computer")
    draw(page, "A1-B1")
    page.clock.run_for(5500)
    expect(page.locator("#notes")).to_contain_text("Still thinking")
    network.cut()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    page.clock.run_for(5500)
    expect(page.locator("#game")).not_to_contain_text("thinking")
    button(page, "Undo").click()
    expect(page.locator("#toast")).to_contain_text("did not count")
