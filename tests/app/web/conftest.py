import contextlib

import pytest
from web_client import Command, serving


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
