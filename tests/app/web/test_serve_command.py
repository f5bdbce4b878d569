"""`dab serve`: what it prints, its flags, and how it stops."""

import contextlib
import http.client
import importlib.util
import json
import signal
import socket
from types import SimpleNamespace

import psutil
import pytest
from web_client import PATIENCE, Client

from dab_app.cli import main
from dab_app.web.address import site_of


def test_it_listens_on_loopback_and_ctrl_c_stops_it_cleanly(command):
    with contextlib.closing(Client(command.url)) as client:
        page = client.create("Ann", "Bo")
        for _ in range(3):
            client.create("Ann", "Bo").send("hint")
        page.draw(0)
        review = json.dumps({"size": 7, "moves": [0, 1], "names": ["Ann", "Bo"], "deep": True})
        reviewer = http.client.HTTPConnection("127.0.0.1", command.port, timeout=PATIENCE)
        reviewer.request("POST", "/api/review", review)
        page.draw(1, 2, 3)
        server = psutil.Process(command.process.pid)
        connections = getattr(server, "net_connections", None) or server.connections  # psutil 5
        assert {found.laddr.ip for found in connections()} == {"127.0.0.1"}
        workers = server.children()
        command.process.send_signal(signal.SIGINT)
        command.process.communicate(timeout=PATIENCE)
        reviewer.close()
    assert command.process.returncode == 130
    assert "Traceback" not in command.errors.read_text()
    assert not any(worker.is_running() for worker in workers)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--port", "70000"], "--port must be"),
        (["--port", "many"], "--port"),
        (["--pace", "nan"], "--pace must be"),
        (["--thinkers", "0"], "--thinkers must be"),
        (["--agent", "hrad"], "did you mean hard?"),
        (["--agent", "ppo:no-such-run"], "no-such-run"),
        (["--agent", "a=random", "--agent", "a=easy"], "already has 'a'"),
        (["--host", " "], "--host is empty"),
        (["--url", "dots.invalid"], "not a web address"),
        (["--port", "0", "--db", "."], "cannot keep rooms"),
    ],
)
def test_a_bad_flag_gets_a_short_error(capsys, flags, complaint):
    assert main(["serve", *flags]) == 2
    assert complaint in capsys.readouterr().err


def test_a_port_in_use_gets_a_short_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 2
    assert "already in use" in capsys.readouterr().err


def test_a_missing_extra_says_how_to_install_it(capsys, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "fastapi" else find(name)
    )
    assert main(["serve"]) == 2
    assert 'needs fastapi: run pip install ".[web]"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("interfaces", "link"),
    [
        ({"docker0": "172.17.0.1", "down0": "10.0.0.9", "wlan0": "192.168.1.7"}, "192.168.1.7"),
        ({"eth0": "169.254.3.4"}, None),
    ],
)
def test_the_link_to_share_is_the_home_networks_address(monkeypatch, interfaces, link):
    entries = {
        name: [SimpleNamespace(family=socket.AF_INET, address=address)]
        for name, address in ({"lo": "127.0.0.1"} | interfaces).items()
    }
    states = {name: SimpleNamespace(isup=name != "down0") for name in entries}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: entries)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
    site = site_of("0.0.0.0", 8000)
    assert site.url == "http://127.0.0.1:8000/"
    assert site.share_url == (link and f"http://{link}:8000/")


def test_a_named_address_is_its_own_link_unless_it_is_loopback():
    assert site_of("192.168.1.7", 80).share_url == "http://192.168.1.7:80/"
    assert site_of("::1", 80) == ("http://[::1]:80/", None, True)
