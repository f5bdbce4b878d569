"""Optional flags whose help states their default in words, in place of tyro's `None`."""

from pathlib import Path
from typing import Annotated

import tyro

NO_DEFAULT = tyro.conf.arg(help_behavior_hint="")

BoardSize = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="SIZE")]
Number = Annotated[int | None, NO_DEFAULT, tyro.conf.arg(metavar="N")]
File = Annotated[Path | None, NO_DEFAULT, tyro.conf.arg(metavar="FILE")]
Switch = Annotated[bool, NO_DEFAULT, tyro.conf.FlagCreatePairsOff]
