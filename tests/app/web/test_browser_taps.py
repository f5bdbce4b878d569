"""Taps on a slow link, and second taps."""

import pytest
from playwright.sync_api import expect
from web_browser import (
    PHONE,
    Network,
    button,
    double_tap,
    drawn,
    line,
    resume,
    scores,
    sit_at,
)

from dab_app.web.store import Store
from dab_env import Game

pytestmark = pytest.mark.slow

LATENCY = """
const { send } = WebSocket.prototype;
const onmessage = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage");
WebSocket.prototype.send = function (text) { setTimeout(() => send.call(this, text), 200); };
Object.defineProperty(WebSocket.prototype, "onmessage", {
  set(handler) {
    onmessage.set.call(this, handler && ((event) => setTimeout(handler, 200, event)));
  },
});
"""
# The top row is a chain of three, which the first player has just opened.
OPENED = [0, 1, 2, 3, 4, 5, 12]
TAKE_IT_AND_MOVE = ["B1-B2", "C1-C2", "D1-D2", "A4-B4"]


def tap(page, name):
    """Unlike `click`, it does not wait for the line to be playable."""
    area = line(page, name).bounding_box()
    page.touchscreen.tap(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)


def online_at_the_chain(client):
    pages = client.start_online()
    for turn, move in enumerate(OPENED):
        pages[turn % 2].until(lambda room, turn=turn: len(room["moves"]) == turn)
        pages[turn % 2].draw(move)
    return pages


def test_a_chain_is_taken_whole_with_200_ms_each_way(visit, client):
    ann, bo = online_at_the_chain(client)
    page = visit(client.url, **PHONE)
    page.add_init_script(LATENCY)
    sit_at(page, bo.ticket, online=True)
    # The page times the taps, so that a slow machine cannot space them further apart.
    tap_each = "gaps => gaps.forEach((gap, at) => setTimeout(() => gap.click(), 250 * at))"
    page.evaluate(tap_each, [line(page, name).element_handle() for name in TAKE_IT_AND_MOVE])
    expect(page.locator("#status")).to_have_text("Ann’s turn")
    room = ann.until(lambda room: room["to_move"] == 0 and room["scores"][1])
    assert room["moves"][7:] == [Game(3).line(name) for name in TAKE_IT_AND_MOVE]
    assert room["scores"] == scores(page) == [0, 3]


def test_taps_are_drawn_before_the_answer_and_one_after_the_turn_is_turned_down(visit, client):
    _, bo = online_at_the_chain(client)
    page = visit(client.url, **PHONE)
    network = Network(page)
    page.clock.install()
    sit_at(page, bo.ticket, online=True)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    network.is_holding = True
    for name in [*TAKE_IT_AND_MOVE, "C4-D4"]:
        tap(page, name)
    expect(page.locator("#toast")).to_contain_text("not your turn")
    for pending in (4, 0):
        expect(page.locator(".gap.pending")).to_have_count(pending)
        assert (drawn(page).count(), scores(page)) == (11, [0, 3])
        assert page.locator("#status").text_content() == "Ann’s turn"
        network.release()


def test_no_tap_counts_after_one_that_was_refused(visit, client, monkeypatch):
    page = visit(client.url, **PHONE)
    network = Network(page)
    resume(page, client, "Ann", "Bo", moves=OPENED)
    commit, results = Store._commit, iter([False])
    monkeypatch.setattr(Store, "_commit", lambda *both: next(results, True) and commit(*both))
    network.is_holding = True
    for name in TAKE_IT_AND_MOVE:
        tap(page, name)
    network.release()
    expect(drawn(page)).to_have_count(7)
    page.reload()
    expect(drawn(page)).to_have_count(7)


def test_a_second_tap_draws_no_line_behind_the_dialog(visit, client):
    page = resume(visit(client.url, viewport={"width": 600, "height": 900}), client, "Ann", "Bo")
    button(page, "How to play").press("Enter")
    under = double_tap(page, button(page, "Got it"), expect(page.locator("#help")).to_be_hidden)
    assert "gap" in under
    assert drawn(page).count() == 0


@pytest.mark.parametrize("appearing", ["#play", "#player-1"])
def test_a_second_tap_on_new_game_does_nothing_on_the_start_screen(visit, client, appearing):
    page = resume(visit(client.url, **PHONE), client, "Ann", "Bo")
    # Wherever the layout puts the two, the test needs one to be where the other was.
    pin = """(control) => Object.assign(control.style,
        { position: "fixed", zIndex: 1, inset: "300px auto auto 80px", width: "200px" })"""
    page.locator("#new").evaluate(pin)

    def pin_what_appears():
        page.locator(appearing).evaluate(pin)

    assert appearing[1:] in double_tap(page, page.locator("#new"), pin_what_appears)
    expect(page.locator("#home-title")).to_be_focused()
    assert "room" not in page.url


def test_a_control_that_stays_takes_every_tap_and_so_does_its_neighbour(visit, client):
    page = resume(visit(client.url, **PHONE), client, "Ann", "Bo", size=7, moves=list(range(8)))
    for _ in range(3):
        double_tap(page, button(page, "Undo"), lambda: None)
    expect(drawn(page)).to_have_count(2)
    area = line(page, "D4-E4").bounding_box()
    x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
    for offset in (6, 17):
        page.mouse.click(x + offset, y + offset)
    expect(drawn(page)).to_have_count(4)
