"""`dab engine`: an agent behind the line protocol."""

import contextlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import tyro

from dab_agents.external.engine_server import EngineServer
from dab_app.commands.flags import parse_flags
from dab_env.errors import SettingError


@dataclass
class Flags:
    """Serves an agent to another program, on standard input and output.

    A request is a line: `move ROWS COLS PLAYERS SECONDS`, then the moves so far.

    The answer is a line's number, or `error` and a reason.
    """

    name: tyro.conf.Positional[str]
    """The agent, such as hard, ppo or expert."""
    seed: int = 0
    """One seed and one position always give one line."""


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(Flags, "dab engine", arguments)
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # A `py:` agent's prints are not answers.
        refused = EngineServer(flags.name, flags.seed).serve(sys.stdin, answers)
    if refused:
        raise SettingError(f"could not answer {refused} of the requests: see the `error` lines")
