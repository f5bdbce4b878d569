"""A child process that exchanges lines of text with this one, and never outlives it."""

import contextlib
import functools
import os
import queue
import signal
import subprocess
import threading
import time
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from dab_agents.external.protocol import LONGEST_LINE

LONGEST_REASON = 300

_GRACE_SECONDS = 1
_POLL_SECONDS = 0.1
_WATCHDOG = 'read pid && { read _; kill -s KILL -- "-$pid" 2>/dev/null; }; kill -s KILL 0'
"""A script that kills its process group when its input ends, as it does if this process dies.

It also reads the program's pid, since some programs, such as `timeout`, start a group of their own.
"""

_Process = subprocess.Popen[bytes]
_Env = Mapping[str, str]
_Lines = queue.SimpleQueue[bytes | None]


class ChildProcess:
    """A running command, in a process group of its own so that its children stop with it.

    If it is `quiet`, its standard error is not shown, but its last line explains a crash.
    `env` gives defaults for its environment.
    """

    def __init__(
        self,
        command: Sequence[str],
        quiet: bool,
        env: _Env | None = None,
        longest_answer: int = LONGEST_LINE,
    ) -> None:
        self._process, watchdog = _start(command, quiet, {**(env or {}), **os.environ})
        self._requests: _Lines = queue.SimpleQueue()
        self._answers: _Lines = queue.SimpleQueue()
        self.owner = os.getpid()
        """The process that started it. A fork of that process must start its own."""
        self.kill = weakref.finalize(
            self, _kill, self.owner, self._process, watchdog, self._requests
        )
        # Both writing and reading can block for ever, so they are left to a thread.
        pipes = self._process, self._requests, self._answers, longest_answer
        threading.Thread(target=_exchange_lines, args=pipes, daemon=True).start()
        self._last_error: deque[bytes] = deque(maxlen=1)
        errors = self._process, self._last_error
        self._listener = threading.Thread(target=_keep_last_error_line, args=errors, daemon=True)
        self._listener.start()

    @property
    def is_running(self) -> bool:
        """Whether the program is still there."""
        return self._process.poll() is None

    @property
    def has_answered(self) -> bool:
        """Whether `receive` would not have to wait."""
        return not self._answers.empty()

    def ask(self, request: Any, seconds: float, cancelled: threading.Event) -> Any:
        """Sends a request, and waits for its answer. Raises TimeoutError if none comes in time."""
        self.send(request)
        deadline = time.monotonic() + seconds
        while not cancelled.is_set() and (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                return self.receive(min(left, _POLL_SECONDS))
        raise TimeoutError

    def send(self, request: Any) -> None:
        """Sends a request without waiting."""
        self._requests.put(self._encode(request))

    def receive(self, seconds: float = 0) -> Any:
        """The next answer that is not blank. Raises EOFError if the program has gone."""
        if (line := self._answers.get(timeout=seconds)) is None:
            raise EOFError(self._exit_reason())
        return self._decode(line)

    def close(self, seconds: float = _GRACE_SECONDS) -> bool:
        """Ends its input, waits, and kills what remains. Returns whether it exited by itself."""
        self._requests.put(None)
        try:
            return self._wait(seconds) is not None
        finally:
            self.kill()

    def _encode(self, request: Any) -> bytes:
        return f"{request}\n".encode()

    def _decode(self, line: bytes) -> Any:
        return line.decode("utf-8-sig", errors="replace").strip()

    def _wait(self, seconds: float = _GRACE_SECONDS) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode

    def _exit_reason(self) -> str:
        if (status := self._wait()) is None:
            return "it closed its output"
        self.kill()
        self._listener.join(_GRACE_SECONDS)
        fate = f"killed by signal {-status}" if status < 0 else f"exit status {status}"
        words = b"".join(self._last_error).decode(errors="replace").strip()
        return f"{fate} ({words})" if words else fate


def _start(command: Sequence[str], quiet: bool, env: _Env) -> tuple[_Process, _Process | None]:
    """The program and its watchdog, which starts first so that no moment is unguarded."""
    pipe = subprocess.PIPE
    errors = pipe if quiet else None
    start: Any = functools.partial(
        subprocess.Popen, stdin=pipe, stdout=pipe, stderr=errors, env=env
    )
    if os.name != "posix":
        return start(command), None
    watchdog = subprocess.Popen(["/bin/sh", "-c", _WATCHDOG], stdin=pipe, process_group=0)
    assert watchdog.stdin
    try:
        process = start(command, process_group=watchdog.pid)
        with contextlib.suppress(BrokenPipeError):  # It may have killed its whole group already.
            os.write(watchdog.stdin.fileno(), b"%d\n" % process.pid)
    except BaseException:
        watchdog.communicate()
        raise
    return process, watchdog


def _keep_last_error_line(process: _Process, last_error: deque[bytes]) -> None:
    if process.stderr:
        with process.stderr:
            while line := process.stderr.readline(LONGEST_REASON):
                if not line.isspace():
                    last_error.append(line)


def _exchange_lines(process: _Process, requests: _Lines, answers: _Lines, longest: int) -> None:
    assert process.stdin and process.stdout
    with contextlib.suppress(OSError), process.stdout, process.stdin:
        while (request := requests.get()) is not None:
            with contextlib.suppress(OSError):  # It may have answered without reading, and left.
                process.stdin.write(request)
                process.stdin.flush()
            while (answer := process.stdout.readline(longest)).isspace():
                pass
            answers.put(answer or None)


def _kill(owner: int, process: _Process, watchdog: _Process | None, requests: _Lines) -> None:
    if os.getpid() != owner:
        return
    requests.put(None)
    if watchdog:
        for group in (process.pid, watchdog.pid):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
        watchdog.communicate()
    process.kill()
    process.wait()
