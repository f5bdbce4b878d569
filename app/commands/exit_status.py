"""How a command ends: an exit status, and a short message for a user's mistake."""

import _thread
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator

from dab_app.commands.terminal import prepare_streams
from dab_env._internal.escaping import printable
from dab_env.errors import DabError

USAGE_ERROR = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

_REPEAT_SECONDS = 0.05


def run_command(program: str, command: Callable[[], int | None]) -> int:
    """Runs `command` and returns the exit status."""
    prepare_streams()
    try:
        try:
            with _every_interrupt():
                return command() or 0
        finally:
            sys.stdout.flush()
    except DabError as error:
        return _refuse(program, str(error))
    except BrokenPipeError:
        _discard_output()
        return BROKEN_PIPE
    except OSError as error:
        _discard_output()
        place = "" if error.filename is None else f"{error.filename}: "
        return _refuse(program, f"{place}{error.strerror or error}")
    except KeyboardInterrupt:
        return INTERRUPTED


@contextlib.contextmanager
def _every_interrupt() -> Iterator[None]:
    """Makes Ctrl-C end the block with KeyboardInterrupt, wherever it lands.

    In a kernel it can surface as another error. In one of the compiler's callbacks Python drops
    it, and the compilation then either fails or carries on.
    """
    repeats: list[threading.Timer] = []
    usual_hook = sys.unraisablehook

    def repeat_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            repeats.append(threading.Timer(_REPEAT_SECONDS, _thread.interrupt_main))
            repeats[-1].start()
        else:
            usual_hook(dropped)

    sys.unraisablehook = repeat_if_dropped
    try:
        yield
    except Exception as error:
        if repeats or isinstance(error.__cause__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        for repeat in repeats:
            repeat.cancel()
        sys.unraisablehook = usual_hook


def _refuse(program: str, message: str) -> int:
    print(f"{program}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return USAGE_ERROR


def _discard_output() -> None:
    """Drops output that cannot be written, or Python would complain of it again on exit."""
    try:
        sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
