"""`dab exam`: mark agents' lines in a fixed suite of solved positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import tyro
from rich.console import Console

from dab_app.commands.flags import Agents, File, Number, Seconds, parse_flags
from dab_app.commands.outputs import check_files
from dab_arena.exact.exam import WORST_KEPT, sit_exam
from dab_arena.exact.marks import FORMAT, VERSION, exam_report
from dab_arena.reports import WIDTH, json_header, print_sections, write_json
from dab_env._internal.progress import progress_bar
from dab_env.errors import SettingError, whole_number


@dataclass(frozen=True)
class Flags:
    """Asks agents about a fixed suite of solved positions, and marks their lines."""

    names: tyro.conf.Positional[Agents] = ()
    """Any names that `dab tournament` takes."""
    size: Annotated[str, tyro.conf.arg(metavar="SIZE")] = "5"
    """Boxes a side: 3, 4, 5 or 7."""
    players: int = 2
    """Only two players have perfect play."""
    worst: int = 0
    """Show this many of each agent's worst positions as boards."""
    positions: Number = None
    """Ask only the suite's first N positions, for a slow agent. (default: all)"""
    seed: int = 0
    """Fixes the agents' random choices."""
    seconds: Seconds = None
    """Time a move for expert, engine: and py: agents. (default: 1, and 5 for py:)"""
    json: File = None
    """Write all the results as JSON."""


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(Flags, "dab exam", arguments)
    if not flags.names:
        raise SettingError("name at least one agent, as in `dab exam ppo hard`")
    worst = whole_number("--worst", flags.worst, 0, WORST_KEPT)
    check_files(flags, json=FORMAT)
    with progress_bar("Positions") as bar:
        settings = flags.size, flags.players, flags.seed, flags.positions, flags.seconds
        results = [sheet.result() for sheet in sit_exam(flags.names, *settings, bar.count)]
    try:
        if flags.json:
            agents = {result.agent: result.to_dict() for result in results}
            write_json(flags.json, json_header(FORMAT, VERSION) | {"agents": agents})
    finally:
        print_sections(exam_report(results, worst, Console().options.ascii_only), WIDTH)
