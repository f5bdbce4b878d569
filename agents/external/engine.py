"""`engine:COMMAND`: a program in any language, over the line protocol."""

import functools
import os
import shlex
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dab_agents.external.base import ExternalAgent, Forfeit, OutOfTime
from dab_agents.external.child_process import LONGEST_REASON, ChildProcess
from dab_agents.external.protocol import ERROR, check_seconds, format_request
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.game import Game

STARTUP_SECONDS = 20
_IS_WINDOWS = os.name == "nt"
_COMPILING_SECONDS = 300
"""The start-up time for `dab engine`, whose first run on a machine compiles its kernels."""


class ProgramAgent(ExternalAgent):
    """A program that is started when it is first needed, and again after it fails.

    It is told `seconds` and allowed twice that, plus `startup` for its first answer.
    """

    def __init__(
        self,
        name: str,
        start: Callable[[], ChildProcess],
        seconds: float,
        startup: float,
        seed: int | None,
    ) -> None:
        super().__init__(name, seed)
        self.seconds = check_seconds("seconds", seconds)
        self.startup = check_seconds("startup", startup, least=0)
        self._start = start
        self._child: ChildProcess | None = None
        self._has_answered = False
        self._cancelled = threading.Event()

    @property
    def is_starting(self) -> bool:
        return not (self._is_running and self._has_answered)

    def cancel(self) -> None:
        """From any thread: stops waiting for answers, now and for good."""
        self._cancelled.set()

    def close(self) -> None:
        self._stop(seconds=1)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_child": None, "_cancelled": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy starts a program of its own."""
        vars(self).update(state, _cancelled=threading.Event())

    @property
    def _is_running(self) -> bool:
        """False in a forked process too, which cannot share its parent's program."""
        return self._child is not None and self._child.owner == os.getpid()

    def _stop(self, seconds: float = 0) -> bool:
        """Gives the program that long to exit, and then kills it. Returns whether it exited."""
        child = self._child if self._is_running else None
        self._child = None
        return child is None or child.close(seconds)

    def _ask_in_time(self, request: Any) -> Any:
        answer = self._ask(request, 2 * self.seconds + self.startup * self.is_starting)
        self._has_answered = True
        return answer

    def _ask(self, request: Any, seconds: float) -> Any:
        try:
            if not (self._child and self._is_running):
                self._has_answered = False
                self._child = self._start()
            return self._child.ask(request, seconds, self._cancelled)
        except TimeoutError:
            forfeit: Forfeit = OutOfTime(self.name, f"ran out of time: no answer in {seconds:g} s")
        except EOFError as cause:
            forfeit = Forfeit(self.name, f"crashed: {cause}")
        except OSError as error:
            forfeit = Forfeit(self.name, f"could not be started: {error.strerror}")
        except BaseException:
            self._stop()  # Its late answer would be taken for the answer to the next request.
            raise
        self._stop()
        raise forfeit


class Engine(ProgramAgent):
    """Runs `command`, which is split into words as a shell would but is not given to one."""

    needs_moves = True

    def __init__(
        self,
        command: str = "",
        seconds: float = 1,
        startup: float | None = None,
        seed: int | None = None,
    ) -> None:
        words = _words(command)
        if startup is None:
            is_ours = Path(words[0]).stem == "dab" or "dab_app" in words
            startup = _COMPILING_SECONDS if is_ours else STARTUP_SECONDS
        start = functools.partial(ChildProcess, words, quiet=True)
        super().__init__(f"engine:{command}", start, seconds, startup, seed)
        # The program, and its script if it is an interpreter. Later words may be files it writes.
        self.files = [Path(word) for word in words[:2] if os.path.isfile(word)]  # noqa: PTH113

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        lines[:] = [self._answer(batch.game(game)) for game in games.tolist()]

    def _answer(self, game: Game) -> int:
        answer = self._ask_in_time(format_request(game, self.seconds))
        word, _, reason = answer.partition(" ")
        if word == ERROR:
            raise Forfeit(self.name, f"gave up: {reason[:LONGEST_REASON]}")
        try:
            return self._legal_line(game, answer)
        except Forfeit:
            self._stop()  # Whatever else it printed would be taken for its next answers.
            raise


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if _IS_WINDOWS:  # Backslashes and apostrophes are ordinary parts of a path there.
        lexer.escape, lexer.quotes = "", '"'
    try:
        words = list(lexer)
    except ValueError as error:
        raise SettingError(f"cannot read the command {command!r}: {str(error).lower()}") from None
    if not words:
        raise SettingError('engine needs a command, such as "engine:python my_engine.py"')
    words = [os.path.expanduser(word) for word in words]  # noqa: PTH111
    if "\0" in command or not (program := shutil.which(words[0])):
        raise SettingError(
            f"cannot run the engine {words[0]!r}: give a program on the PATH, "
            "or the path of an executable file, such as ./my-engine"
        )
    return [program, *words[1:]]  # Windows finds a .cmd file only by its full name.
