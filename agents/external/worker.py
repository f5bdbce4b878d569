"""A Python function in a child process. Each request and each answer is a pickle on one line."""

import base64
import contextlib
import json
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dab_agents.external.child_process import ChildProcess
from dab_agents.external.imports import programs_path


class Worker(ChildProcess):
    """Runs `main(*arguments)`, which makes a `Parent`. The arguments must suit JSON.

    The child has the program's import path, without what users' code has added to it.
    """

    def __init__(
        self,
        main: Callable[..., None],
        *arguments: Any,
        quiet: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(python_command(main, *arguments), quiet, env, longest_answer=sys.maxsize)

    def _encode(self, request: Any) -> bytes:
        return _as_line(request)

    def _decode(self, line: bytes) -> Any:
        return _from_line(line)


class Parent:
    """A worker's end of the pipes, taken away from `input` and `print`. Iterate for the requests.

    Read them on the main thread only. On Windows, a read that waits keeps any DLL from loading.
    """

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        if os.name == "nt":  # There Ctrl-C reaches the children too, but the parent decides.
            signal.signal(signal.SIGINT, signal.SIG_IGN)

    def __iter__(self) -> Iterator[Any]:
        return map(_from_line, self._requests)

    def receive(self) -> Any:
        """The next request, or None if the parent has closed the pipe or has gone."""
        return next(iter(self), None)

    def answer(self, message: Any) -> None:
        """Answers the last request, if the parent is still there."""
        with contextlib.suppress(OSError):
            self._answers.write(_as_line(message))
            self._answers.flush()


def python_command(main: Callable[..., None], *arguments: Any) -> list[str]:
    """The command for a child that imports as this program does, and runs `main(*arguments)`."""
    call = json.dumps([list(map(str, programs_path())), arguments])
    launch = (
        "import json, sys; sys.path[:], arguments = json.loads(sys.argv[1]); "
        f"from {main.__module__} import {main.__name__} as main; main(*arguments)"
    )
    return [sys.executable, "-P", "-u", "-c", launch, call]


def _as_line(message: Any) -> bytes:
    return base64.b64encode(pickle.dumps(message)) + b"\n"


def _from_line(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line))
