"""A whole game in Firefox, in WebKit, and through nginx with TLS."""

import contextlib
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from other_browsers import Firefox, WebKit, eventually, free_port, running
from playwright.sync_api import expect
from web_browser import PLAYABLE, PUBLIC_NAME, button, drawn, meet_online, play, program, scores

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[3] / "docs/play.md"
MIDDLE = """(() => {
  const element = document.querySelector(%s);
  if (!element?.offsetWidth) return null;
  element.scrollIntoView({ block: "center" });
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
})()"""


@pytest.mark.parametrize("kind", [Firefox, WebKit])
def test_a_whole_game_and_its_review(kind, client, tmp_path):
    def click(selector):
        browser.click_at(*eventually(lambda: browser.evaluate(MIDDLE % json.dumps(selector))))

    def texts(selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return browser.evaluate(f"[...{found}].map((each) => each.textContent)")

    with contextlib.ExitStack() as stack:
        browser = kind(stack, tmp_path)
        browser.goto(client.url)
        click('[name="size"][value="3"]')
        click("#play")
        while not any(eventually(lambda: texts(f"{PLAYABLE}, #status.result"))):
            before = len(texts("#board .line.drawn"))
            click(PLAYABLE)
            eventually(lambda before=before: len(texts("#board .line.drawn")) > before)
        mine, theirs = map(int, texts(".score"))
        assert mine + theirs == len(texts("#board .box")) == 9
        assert texts("#status") == ["You win!" if mine > theirs else "Medium wins!"]
        click("#open-review")
        eventually(lambda: len(texts("#review-chart :is(.exact, .estimate)")) == 24)
        browser.goto(client.url)
        assert f"Coral: {mine}, Medium: {theirs}" in eventually(lambda: texts("#game-list li"))[0]


def test_an_online_game_through_the_manuals_proxy(visit, serve, tmp_path):
    port = free_port()
    url = f"https://{PUBLIC_NAME}:{port}/"
    client = serve(url=url)
    certificate = ["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", f"/CN={PUBLIC_NAME}"]
    files = ["-keyout", tmp_path / "privkey.pem", "-out", tmp_path / "fullchain.pem"]
    subprocess.run([program("openssl"), *certificate, *files], check=True, capture_output=True)

    site = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    for theirs, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/dots": str(tmp_path),
        "dots.example.org": PUBLIC_NAME,
        "http://127.0.0.1:8000/": client.url,
    }.items():
        assert theirs in site
        site = site.replace(theirs, ours)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/nginx.pid; events {{}}"
        f"http {{ access_log off; {folders} {site} }}"
    )
    nginx = [program("nginx", "/usr/sbin/nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"]
    with running(nginx, tmp_path):
        eventually(lambda: socket.create_connection(("127.0.0.1", port))).close()
        ann, bo = meet_online(
            lambda url, **device: visit(url, ignore_https_errors=True, **device), url, seats=2
        )
        assert bo.url.startswith(f"{url}?room=")
        button(ann, "Start").click()
        play(ann, bo)
        expect(drawn(bo)).to_have_count(24)
        assert scores(ann) == scores(bo)
        button(bo, "Review").click()
        expect(bo.locator("#review-text")).to_contain_text("Move")
