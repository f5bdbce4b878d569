"""Debian's Firefox and WebKit, which Playwright cannot drive, through the W3C's two protocols."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time

import httpx
from web_browser import program
from web_client import PATIENCE
from websockets.sync.client import connect

FIREFOX_STAYS_OFF_THE_NETWORK = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,",
    "toolkit.telemetry.enabled": False,
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(attempt):
    """The first true result. A server that is still starting may refuse connections."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError, httpx.ConnectError):
            if result := attempt():
                return result
        time.sleep(0.1)
    raise TimeoutError


@contextlib.contextmanager
def running(command, home, **environment):
    """A program and its children, with `home` for their files and no proxy."""
    environment |= {"HOME": str(home), "TMPDIR": str(home), "PATH": os.environ["PATH"]}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def click_actions(x, y):
    move = {"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}
    presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
    return [{"type": "pointer", "id": "mouse", "actions": [move, *presses]}]


class Firefox:
    """By WebDriver BiDi, which needs no driver."""

    def __init__(self, stack, home):
        port, preferences = free_port(), FIREFOX_STAYS_OFF_THE_NETWORK.items()
        (home / "user.js").write_text(
            "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences)
        )
        command = [
            program("firefox-esr", "firefox"),
            "--headless",
            "--no-remote",
            "--profile",
            home,
        ]
        command += ["--remote-debugging-port", str(port), "about:blank"]
        stack.enter_context(
            running(
                command, home, MOZ_DISABLE_NONLOCAL_CONNECTIONS="1", MOZ_CRASHREPORTER_DISABLE="1"
            )
        )
        address = f"ws://127.0.0.1:{port}/session"
        self._socket = eventually(
            lambda: stack.enter_context(connect(address, proxy=None, open_timeout=PATIENCE))
        )
        self._call("session.new", capabilities={})
        self._tab = {"context": self._call("browsingContext.getTree")["contexts"][0]["context"]}

    def goto(self, url):
        self._call("browsingContext.navigate", url=url, wait="complete", **self._tab)

    def evaluate(self, expression):
        script = {"expression": f"JSON.stringify(({expression}) ?? null)", "awaitPromise": False}
        return json.loads(
            self._call("script.evaluate", target=self._tab, **script)["result"]["value"]
        )

    def click_at(self, x, y):
        self._call("input.performActions", actions=click_actions(x, y), **self._tab)

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        reply = json.loads(self._socket.recv(PATIENCE))
        assert reply["type"] == "success", reply
        return reply["result"]


class WebKit:
    """By WebDriver, on a display of its own. Its MiniBrowser has no updates and no telemetry."""

    def __init__(self, stack, home):
        port = free_port()
        command = [program("xvfb-run"), "--auto-servernum", program("WebKitWebDriver")]
        command += ["--host=127.0.0.1", f"--port={port}"]
        stack.enter_context(
            running(command, home, WEBKIT_DISABLE_COMPOSITING_MODE="1", NO_AT_BRIDGE="1")
        )
        self._http = stack.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False))
        self._url = f"http://127.0.0.1:{port}/session"
        self._url += "/" + eventually(lambda: self._call("", capabilities={}))["sessionId"]
        stack.callback(self._http.delete, self._url)

    def goto(self, url):
        self._call("/url", url=url)

    def evaluate(self, expression):
        return self._call("/execute/sync", script=f"return {expression}", args=[])

    def click_at(self, x, y):
        self._call("/actions", actions=click_actions(x, y))

    def _call(self, path, **body):
        response = self._http.post(self._url + path, json=body)
        assert response.is_success, response.text
        return response.json()["value"]
