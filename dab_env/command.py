"""What every command shares: flags from a dataclass, and a short message for a user's mistake."""

import contextlib
import os
import sys
from collections.abc import Callable

from dab_env.errors import DabError
from dab_env.flags import parse_flags
from dab_env.terminal import prepare_streams, printable

__all__ = ["BROKEN_PIPE", "INTERRUPTED", "USAGE_ERROR", "parse_flags", "run_command"]

USAGE_ERROR = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


def run_command(program: str, command: Callable[[], int | None]) -> int:
    """Runs `command` and returns the exit status."""
    prepare_streams()
    try:
        try:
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
    except SystemError as error:
        # Ctrl-C during a kernel can surface like this.
        if isinstance(error.__cause__, KeyboardInterrupt):
            return INTERRUPTED
        raise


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
