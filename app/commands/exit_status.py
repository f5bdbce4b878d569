"""Running a command: its standard streams, Ctrl-C, its exit status, and short error messages."""

import _thread
import codecs
import contextlib
import errno
import io
import os
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from dab_env._internal.escaping import printable
from dab_env._internal.spelling import spelling_flags
from dab_env.errors import DabError

USAGE_ERROR = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

_REPEAT_SECONDS = 0.05
_ASCII_LOOKALIKES = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212─━", "-"),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”", '"'),
    **{"×": "x", "±": "+/-", "≥": ">=", "≤": "<=", "≈": "~", "→": "->", "·": ".", "│": "|"},
}


def run_command(program: str, command: Callable[[], int | None]) -> int:
    """Runs `command` and returns the exit status."""
    _prepare_streams()
    try:
        try:
            with _reliable_interrupts(), spelling_flags():
                return command() or 0
        finally:
            sys.stdout.flush()
    except DabError as error:
        return _refuse(program, str(error))
    except OSError as error:
        _discard_output()
        if _is_closed_pipe(error):
            return BROKEN_PIPE
        place = "" if error.filename is None else f"{error.filename}: "
        return _refuse(program, f"{place}{error.strerror or error}")
    except KeyboardInterrupt:
        return INTERRUPTED


@contextlib.contextmanager
def _reliable_interrupts() -> Iterator[None]:
    """Makes Ctrl-C end the block with KeyboardInterrupt, wherever it lands.

    Inside a kernel, Ctrl-C can surface as another error. Inside one of the compiler's callbacks,
    Python drops it, so it is sent again.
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


def _is_closed_pipe(error: OSError) -> bool:
    """On Windows, writing to a closed pipe is an invalid argument."""
    is_invalid = error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (os.name == "nt" and is_invalid)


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


def _prepare_streams() -> None:
    """Lets the standard streams take any text. A terminal without Unicode gets look-alikes."""
    codecs.register_error("dab_lookalike", _ascii_lookalike)
    # Python writes UTF-8 in the C locale, although whoever chose that locale asked for ASCII.
    is_c_locale = (os.environ.get("LC_ALL") or os.environ.get("LANG")) in ("C", "POSIX")
    is_chosen = os.environ.get("PYTHONIOENCODING") or os.environ.get("PYTHONUTF8")
    encoding = "ascii" if is_c_locale and sys.flags.utf8_mode and not is_chosen else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="dab_lookalike")
    if isinstance(sys.stdin, io.TextIOWrapper):
        with contextlib.suppress(ValueError):  # It is closed, or has been read from already.
            encoding = "utf-8" if sys.stdin.encoding == "ascii" else None
            sys.stdin.reconfigure(encoding=encoding, errors="replace")


def _ascii_lookalike(error: Any) -> tuple[str, int]:
    character = error.object[error.start]
    unaccented = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return _ASCII_LOOKALIKES.get(character) or unaccented or "?", error.start + 1
