"""`dab sweep`: variants of a run, over several seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from dab_app.commands.flags import Folder, Number, Words, parse_flags
from dab_arena.sweep_file import read_sweep
from dab_env._internal.escaping import printable, shell_command
from dab_env.errors import SettingError
from dab_train.config import TrainConfig
from dab_train.runs.settings_file import is_stored_run, read_document, settings_in
from dab_train.sweeps import sweep

_FAILED = 1


@dataclass(frozen=True)
class Flags:
    """Train named variants over several seeds, or only those that are missing."""

    file: Annotated[Words, tyro.conf.arg(metavar="FILE")] = ()
    """TOML: the settings of `dab train` that all share, then a [variants.NAME] table for each."""
    seeds: Number = None
    """How many seeds for each variant; by default the file's `seeds`, or 5."""
    out: Folder = None
    """The sweep's folder; by default the file's `out`, or its name under runs/."""
    jobs: Number = None
    """How many runs train at once; by default as many as the cores allow."""


def main(arguments: Sequence[str]) -> int:
    """Trains the sweep, and returns 1 if any run failed."""
    flags = parse_flags(Flags, "dab sweep", arguments)
    if len(flags.file) != 1:
        raise SettingError("name one file of settings, as in `dab sweep examples/ideas.toml`")
    path = Path(flags.file[0]).expanduser()
    if is_stored_run(document := read_document(path)):
        raise SettingError(f"{path} is a run's own file: write the sweep's settings as TOML")
    settings = settings_in(document, path, extra=("variants", "seeds", "out"))
    if not (variants := settings.pop("variants", None)):
        raise SettingError(f"{path} has no variants: add a table such as [variants.baseline]")
    seeds, out = settings.pop("seeds", 5), settings.pop("out", Path("runs", path.stem))
    config = TrainConfig(**settings)
    seeds = seeds if flags.seeds is None else flags.seeds
    result = sweep(config, variants, seeds, flags.out or out, jobs=flags.jobs)
    finished = [run for runs in result.runs.values() for run in runs]
    command = shell_command(["dab", "compare", str(result.folder), *_code_flags(result.folder)])
    print(f"{len(finished)} runs are finished, and {len(result.failures)} failed.", end=" ")
    print("Next:", printable(command))
    return _FAILED if result.failures else 0


def _code_flags(folder: Path) -> list[str]:
    """The flags that `dab compare` needs: users' networks, and a reward if it cannot choose one."""
    variants = read_sweep(folder).settings.values()
    networks = sorted({each["network"] for each in variants if each["network"].startswith("py:")})
    flags = ["--network", *networks] if networks else []
    rewards = [each.get("reward", "win") for each in variants]
    if len(set(rewards)) > 1 or rewards[0].startswith("py:"):
        flags += ["--reward", rewards[-1]]
    return flags
