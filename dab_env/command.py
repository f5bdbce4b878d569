"""What every command shares: flags from a dataclass, and a short message for a user's mistake."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import tyro

from dab_env.errors import DabError

Flags = TypeVar("Flags")

USAGE_ERROR = 2
INTERRUPTED = 130


def parse_flags(flags: type[Flags], program: str, arguments: Sequence[str]) -> Flags:
    """Fills the dataclass `flags` from a command line."""
    return tyro.cli(flags, prog=program, args=list(arguments))


def run_command(program: str, command: Callable[[], int | None]) -> int:
    """Runs `command` and returns the exit status."""
    try:
        return command() or 0
    except DabError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
