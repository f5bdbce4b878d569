"""`engine:COMMAND`: a program in any language, over the line protocol."""

import os
import shlex
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dab_agents.external.base import ExternalAgent, Forfeit, OutOfTime
from dab_agents.external.child_process import LONGEST_REASON, ChildProcess
from dab_agents.external.protocol import ERROR, LONGEST_LINE, check_seconds, format_request
from dab_env.errors import SettingError
from dab_env.game import Game

STARTUP_SECONDS = 20
_CLOSING_SECONDS = 1
_COMPILING_SECONDS = 300
"""The allowance for `dab engine`, whose first run on a machine compiles its kernels."""


class ProgramAgent(ExternalAgent):
    """A program that is started when it is first needed, and again after it fails.

    It is told `seconds` and allowed twice that, plus `startup` for its first answer.
    """

    _is_quiet = True
    _longest_answer = LONGEST_LINE

    def __init__(
        self, name: str, command: Sequence[str], seconds: float, startup: float, seed: int | None
    ) -> None:
        super().__init__(name, seed)
        self.seconds = check_seconds("seconds", seconds)
        self.startup = check_seconds("startup", startup, least=0)
        self._command = command
        self._child: ChildProcess | None = None
        self._has_answered = False
        self._cancelled = threading.Event()

    @property
    def is_starting(self) -> bool:
        return not self._has_answered

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        self._close(_CLOSING_SECONDS)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_child": None, "_has_answered": False, "_cancelled": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy starts a program of its own."""
        vars(self).update(state, _cancelled=threading.Event())

    def _close(self, seconds: float) -> bool:
        program, self._child, self._has_answered = self._child, None, False
        return program is None or program.close(seconds)

    def _ask_in_time(self, request: str) -> str:
        answer = self._ask(request, 2 * self.seconds + self.startup * self.is_starting)
        self._has_answered = True
        return answer

    def _ask(self, request: str, seconds: float) -> str:
        try:
            self._child = self._child or ChildProcess(
                self._command, self._is_quiet, longest_answer=self._longest_answer
            )
            return self._child.ask(request, seconds, self._cancelled)
        except TimeoutError:
            self._kill()
            raise OutOfTime(self.name, f"ran out of time: no answer in {seconds:g} s") from None
        except EOFError as fate:
            reason = f"crashed: {fate}"
        except OSError as error:
            reason = f"could not be started: {error.strerror}"
        except BaseException:
            self._kill()  # Its answer is still on the way.
            raise
        self._kill()
        raise Forfeit(self.name, reason)

    def _kill(self) -> None:
        program, self._child, self._has_answered = self._child, None, False
        if program:
            program.kill()


class Engine(ProgramAgent):
    """Runs `command`, which is split into words as a shell would but is not given to one."""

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
        super().__init__(f"engine:{command}", words, seconds, startup, seed)
        # The program, and its script if it is an interpreter. Later words may be files it writes.
        self.files = [Path(word) for word in words[:2] if os.path.isfile(word)]  # noqa: PTH113

    def answer(self, game: Game, seed: int) -> int:
        answer = self._ask_in_time(format_request(game, self.seconds))
        word, _, reason = answer.partition(" ")
        if word == ERROR:
            raise Forfeit(self.name, f"gave up: {reason[:LONGEST_REASON]}")
        try:
            return self._legal_line(game, answer)
        except Forfeit:
            self._kill()  # Whatever else it printed would be taken for its next answers.
            raise


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command if os.name == "posix" else command.replace("\\", "\\\\"))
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
