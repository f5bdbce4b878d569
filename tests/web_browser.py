"""Driving the page in real Chromium.

DAB_CHROMIUM names the browser if it is not on PATH. A test whose browser or proxy is missing is
skipped, unless DAB_REQUIRE_BROWSER is set.
"""

import json
import os
import re
import shutil
import time

import pytest
from playwright.sync_api import expect
from web_client import PATIENCE

from dab_agents import make_agent
from dab_env import Game

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
PUBLIC_NAME = "dots.test"
STAY_OFF_THE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    f"--host-resolver-rules=MAP {PUBLIC_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
    "--no-proxy-server",
]
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True}
PLAYABLE = '.gap[aria-disabled="false"]'

expect.set_options(timeout=PATIENCE * 1000)


class Network:
    """Stands between a page and its socket, so that a test can cut it, or hold the answers back."""

    def __init__(self, page):
        self.is_up, self.is_holding = True, False
        self._sockets, self._held = [], []
        page.route_web_socket("**/api/socket", self._connect)

    def _connect(self, socket):
        if not self.is_up:
            return socket.close()
        server = socket.connect_to_server()
        server.on_message(lambda text: self._pass_on(socket, text))
        self._sockets += [socket, server]

    def _pass_on(self, socket, text):
        if self.is_holding:
            self._held.append((socket, text))
        else:
            socket.send(text)

    def release(self):
        while self._held:
            socket, text = self._held.pop(0)
            socket.send(text)
        self.is_holding = False

    def cut(self):
        self.is_up = False
        while self._sockets:
            self._sockets.pop().close()


def program(*names):
    """The path of the first of these that is installed."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("DAB_REQUIRE_BROWSER") else pytest.skip
        give_up(f"this test needs {names[0]}: install it")
    return path


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def line(page, name):
    return page.locator(f'.gap[aria-label^="{name.replace("-", " to ")},"]')


def start(page, mode, size=3, seats=2, name=""):
    page.get_by_role("radio", name=mode).check()
    page.get_by_role("radio", name=f"{size}×{size}").check()
    for _ in range(seats - 2):
        button(page, "+ Add a player").click()
    page.locator("#setup-seats input").first.fill(name)
    page.locator("#play").click()


def draw(page, *names):
    for name in names:
        line(page, name).click()
        expect(line(page, name)).to_have_attribute("aria-label", re.compile("drawn"))
        expect(page.locator(".gap.pending")).to_have_count(0)


def double_tap(page, control, wait_for_its_effect):
    """The taps are dated a moment apart, however slow the machine. Returns what the second hit."""
    control.scroll_into_view_if_needed()
    area, session = control.bounding_box(), page.context.new_cdp_session(page)
    place, now = (
        {"x": area["x"] + area["width"] / 2, "y": area["y"] + area["height"] / 2},
        time.time(),
    )

    def tap(timestamp):
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "button": "left", "clickCount": 1, "timestamp": timestamp}
            session.send("Input.dispatchMouseEvent", event | place)

    tap(now - 0.2)
    wait_for_its_effect()
    under = page.evaluate("({x, y}) => document.elementFromPoint(x, y).outerHTML", place)
    tap(now)
    return under


def go_home(page):
    page.get_by_role("link", name="New game").press("Enter")


def second_tab(page, url=None):
    tab = page.context.new_page()
    tab.set_default_timeout(PATIENCE * 1000)
    tab.goto(url or page.url)
    return tab


def drawn(page):
    return page.locator("#board .line.drawn")


def play(*pages, lines=24):
    """Clicks the first free line on whichever page may move, until that many are drawn."""
    for _ in range(PATIENCE * 50):
        if drawn(pages[0]).count() >= lines:
            return
        mover = next((page for page in pages if page.locator(PLAYABLE).count()), None)
        if mover is None:
            pages[0].wait_for_timeout(20)
        else:
            draw(mover, mover.locator(PLAYABLE).first.get_attribute("aria-label").split(",")[0])
    pytest.fail("the game has stalled")


def scores(page):
    return [int(score) for score in page.locator(".score").all_text_contents()]


def meet_online(visit, url, seats):
    ann = visit(url)
    start(ann, "Online", seats=seats, name="Ann")
    expect(ann.locator("#lobby")).to_be_visible()
    bo = visit(ann.get_by_label("Link to share").input_value(), **PHONE)
    bo.locator("#join-name").fill("<i>Bo</i>")
    button(bo, "Join").click()
    expect(ann.locator("#lobby-seats")).to_contain_text("<i>Bo</i>")
    return ann, bo


def moves_between(first, second, size=3, seed=1):
    agents, game = [make_agent(name, seed) for name in (first, second)], Game(size)
    while not game.over:
        game.play(agents[game.to_move].choose(game))
    return game.moves


def sit_at(page, ticket, online=False):
    """Gives the page a seat that was taken through the server's requests."""
    settings = json.dumps({"tickets": [{**ticket, "online": online}]})
    page.evaluate("settings => localStorage.setItem('dots-and-boxes.1', settings)", settings)
    page.goto(f"{page.url.partition('?')[0]}?room={ticket['code']}")
    expect(page.locator("#game, #lobby").locator("visible=true")).to_be_visible()
    return page


def resume(page, client, *seats, **details):
    """Opens an offline game that may already have `moves`."""
    return sit_at(page, client.request_room(*seats, **details).raise_for_status().json())
