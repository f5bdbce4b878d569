"""`dab plot`: the learning curves of training runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from dab_app.commands.flags import Words, parse_flags
from dab_app.commands.outputs import check_files
from dab_app.learning_curves import Axis, learning_curves, save_curves
from dab_env._internal.escaping import printable
from dab_env._internal.file_kinds import PLOT
from dab_env.errors import SettingError


@dataclass(frozen=True)
class Flags:
    """Draw learning curves, with a band over runs that differ only in seed."""

    runs: Annotated[Words, tyro.conf.arg(metavar="RUN ...")] = ()
    """Run folders, finished or not, and sweeps' folders."""
    out: Path = Path("curves.png")
    """The picture: .png, .svg or .pdf."""
    metric: str = "eval/win_rate"
    """Any column of metrics.csv."""
    x: Annotated[Axis, tyro.conf.arg(metavar="AXIS")] = "steps"
    """What the horizontal axis counts: steps, minutes or cpu-minutes."""


def main(arguments: Sequence[str]) -> None:
    """Draws the runs that the command line names."""
    flags = parse_flags(Flags, "dab plot", arguments)
    if not flags.runs:
        raise SettingError("name at least one run, as in `dab plot runs/a runs/b`")
    check_files(flags, out=PLOT)
    folders = [Path(run).expanduser() for run in flags.runs]
    curves = learning_curves(folders, flags.metric, flags.x, lambda note: print(printable(note)))
    save_curves(curves, flags.out, flags.metric, flags.x)
    print(f"Saved {printable(str(flags.out))}")
