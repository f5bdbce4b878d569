"""`sweep.json`, which lists the finished runs of each variant in a sweep's folder.

It has `format` ("dots-and-boxes sweep"), `version` (2), `size`, `players`, each variant's
`settings` and `namesakes` (other code under the baseline's name), and relative folders: the
finished runs in `variants`, the `unfinished`, and `others` that are left out. A variant's folder
holds its record, `.inputs.json`.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from dab_arena.training import read_training
from dab_env._internal.files import AnyPath, write_atomically
from dab_env.errors import FormatError, SettingError, check_version
from dab_env.geometry import check_players, parse_size

SWEEP_FILE = "sweep.json"
FORMAT = "dots-and-boxes sweep"
VERSION = 2
_MOST_LISTED = 5


class SweepRuns(NamedTuple):
    """What a sweep's folder holds."""

    size: tuple[int, int]
    players: int
    variants: dict[str, list[Path]]
    """The folders of each variant's finished runs. The first variant is the baseline."""
    unfinished: list[Path]
    """The runs that failed, or that the sweep has not finished."""
    others: list[Path]
    """Runs of these variants whose seeds the sweep did not ask for, or that were changed."""
    settings: dict[str, dict[str, Any]]
    """Each variant's settings. Version 1 has none."""
    namesakes: dict[str, list[str]]
    """By variant, the settings that hold other code than the baseline's, under the same name."""

    def notes(self) -> list[str]:
        """A sentence on each kind of run that is left out, since the rest alone may flatter."""
        kinds = {
            "failed or are not finished": self.unfinished,
            "were changed by hand, or have seeds that the sweep did not ask for": self.others,
        }
        return [
            f"These runs {kind}, and are left out: {', '.join(map(str, runs[:_MOST_LISTED]))}"
            + (", ..." if len(runs) > _MOST_LISTED else ".")
            for kind, runs in kinds.items()
            if runs
        ]

    def count_unfinished(self, variant: str) -> int:
        """How many of a variant's runs are not finished."""
        return sum(run.parent.name.rpartition("-")[0] == variant for run in self.unfinished)


def write_sweep(folder: Path, sweep: SweepRuns) -> None:
    """Writes the folder's `sweep.json`."""

    def relative(runs: list[Path]) -> list[str]:
        return [run.relative_to(folder).as_posix() for run in runs]

    content = {"format": FORMAT, "version": VERSION, "size": sweep.size, "players": sweep.players}
    content["variants"] = {name: relative(runs) for name, runs in sweep.variants.items()}
    content |= {"unfinished": relative(sweep.unfinished), "others": relative(sweep.others)}
    content |= {"settings": sweep.settings, "namesakes": sweep.namesakes}
    write_atomically(folder / SWEEP_FILE, json.dumps(content, indent=2) + "\n")


def read_sweep(folder: AnyPath) -> SweepRuns:
    """Reads a sweep, from its folder or its `sweep.json`. It sets aside runs that changed."""
    path = Path(folder).expanduser()
    path = path if path.name == SWEEP_FILE else path / SWEEP_FILE
    if not path.is_file():
        raise SettingError(f"{folder} is not a sweep's folder: it has no {SWEEP_FILE}")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"its format is {content['format']!r}")
        check_version(path, content["version"], VERSION)
        listed = content["variants"]
        if not all(isinstance(runs, list) for runs in listed.values()):
            raise ValueError("each variant needs a list of runs")
        variants = {name: [path.parent / run for run in listed[name]] for name in listed}
        size, players = parse_size(content["size"]), check_players(content["players"])
        unfinished = [path.parent / run for run in content.get("unfinished", ())]
        others = [path.parent / run for run in content.get("others", ())]
        settings = content.get("settings", {})
        namesakes = {name: list(content.get("namesakes", {}).get(name, ())) for name in variants}
        for name, runs in variants.items():
            for run in list(runs):
                training = read_training(run)
                if training and not training.follows(settings.get(name, {})):
                    runs.remove(run)
                    others.append(run)
        return SweepRuns(size, players, variants, unfinished, others, settings, namesakes)
    except FormatError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise FormatError(f"{path} is damaged ({error}): run the sweep again to mend it") from None
