"""`dab compare`: whether an idea is better, judged over several training runs."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import tyro

from dab_app.commands.flags import Agents, BoardSize, File, Name, Number, Switch, Words, parse_flags
from dab_app.commands.outputs import check_files, publish
from dab_arena import compare
from dab_arena.comparison import FORMAT
from dab_env._internal.file_kinds import PLOT
from dab_env._internal.progress import progress_bar
from dab_env.errors import SettingError

_VARIANT = re.compile(r"([^=:/\\]+)=(.*)")


@dataclass(frozen=True)
class Flags:
    """Plays every run against a panel, and says whether each variant beats the first.

    Give a sweep's folder, or variants: `dab compare old= runs/a* new= runs/b*`.
    """

    runs: Annotated[Words, tyro.conf.arg(metavar="RUN ...")] = ()
    """Run folders or agents' names. NAME= starts a variant, and the runs after it belong to it."""
    against: Agents = ()
    """The panel that scores each run. (default: hard, and one that no run trained against)"""
    size: BoardSize = None
    """Boxes a side, or rows and columns such as 3x5. (default: the runs' own)"""
    players: Number = None
    """Seats in each game, from 2 to 4. (default: the runs' own)"""
    games: Number = None
    """Games for each run against each member of the panel. (default: 400)"""
    seed: int = 0
    """One seed gives one set of openings."""
    opening: Number = None
    """Random safe lines that start each game; 0 for none. (default: a twelfth of the lines)"""
    reward: Name = None
    """Scores the games: win, boxes, rank, teams, misere or a py: name. (default: the runs' own)"""
    exam: Switch = False
    """Score by the share of optimal lines in the exam, and play no games."""
    network: Annotated[Agents, tyro.conf.arg(metavar="NAME ...")] = ()
    """Your own networks, such as py:net.py:Net. Each run gets the one that it was trained with."""
    jobs: int = 1
    """Cores for the games. The results are the same for any number."""
    json: File = None
    """Write the results as JSON."""
    plot: File = None
    """Draw the scores, as .png, .svg or .pdf."""


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(Flags, "dab compare", arguments)
    check_files(flags, json=FORMAT, plot=PLOT)
    settings = asdict(flags)
    settings["against"] = flags.against or None
    del settings["runs"], settings["json"], settings["plot"]
    with progress_bar("Runs") as bar:
        result = compare(_variants(flags.runs), **settings, progress=bar.count)
    publish(result, flags)


def _variants(words: Sequence[str]) -> str | dict[str, list[str]]:
    """A lone word is a sweep's folder. A run before any NAME= is a variant by itself."""
    if not words:
        raise SettingError(
            "name a sweep's folder, or runs, before any flag: `dab compare runs/ideas`"
        )
    if len(words) == 1 and (Path(words[0]).is_dir() or not _VARIANT.fullmatch(words[0])):
        return words[0]
    variants: dict[str, list[str]] = {}
    name = None
    for word in words:
        named = None if Path(word).exists() else _VARIANT.fullmatch(word)
        name, run = named.groups() if named else (name, word)
        variants.setdefault(name or run, []).extend([run] if run else [])
    return variants
