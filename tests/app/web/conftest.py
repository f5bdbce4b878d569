import contextlib
import os

import pytest
from playwright.sync_api import sync_playwright
from web_browser import BROWSERS, STAY_OFF_THE_NETWORK, program
from web_client import PATIENCE, Command, serving


@pytest.fixture
def serve(tmp_path):
    """Starts a server with the given pace and limits, and returns its client."""
    with contextlib.ExitStack() as servers:
        yield lambda **settings: servers.enter_context(serving(tmp_path / "rooms.db", **settings))


@pytest.fixture
def client(serve):
    return serve()


@pytest.fixture
def command(tmp_path):
    command = Command(tmp_path)
    try:
        command.start()
        yield command
    finally:
        if command.process.returncode is None:
            command.kill()


@pytest.fixture(scope="module")
def browser():
    names = [chosen] if (chosen := os.environ.get("DAB_CHROMIUM")) else BROWSERS
    path = program(*names)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=STAY_OFF_THE_NETWORK)


@pytest.fixture
def visit(browser):
    """Opens an address in a new context, which shares nothing with the others."""
    faults = []

    def visit(url, **device):
        page = browser.new_context(reduced_motion="reduce", **device).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        home = url.partition("?")[0]
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        page.on("console", lambda note: "Security Policy" in note.text and faults.append(note))
        page.goto(url)
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert not faults
