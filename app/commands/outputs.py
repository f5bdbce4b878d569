"""The files that a command writes: checked before its work, and saved after it."""

import os
import re
from pathlib import Path

from dab_arena.reports import Report, plot_format, print_sections
from dab_env._internal.file_kinds import PLOT
from dab_env._internal.files import check_writable
from dab_env.errors import SettingError


def check_files(flags: object, **kinds: str) -> None:
    """Refuses, before the long work starts, an output that cannot be written or would lose a file.

    `kinds` maps each flag that names an output to its kind of file, as `check_writable` takes it.
    A file that any other flag mentions, even inside an agent's name, is an input.
    """
    given = {name: value for name, value in vars(flags).items() if value}
    owners = {
        os.path.realpath(path): "an input"
        for name in given.keys() - kinds.keys()
        for path in _files_in(given[name])
    }
    for name, kind in kinds.items():
        if name not in given:
            continue
        flag, path = f"--{name}", given[name]
        if str(path) == "-":
            raise SettingError(f"{flag} takes a file: for standard output, give /dev/stdout")
        if (owner := owners.setdefault(os.path.realpath(path), flag)) != flag:
            raise SettingError(f"{flag} {path} would overwrite {owner}: choose another name")
        check_writable(path, kind)
        if kind == PLOT:
            plot_format(path)


def _files_in(value: object) -> list[Path]:
    """The files that a flag's value may name, such as bot.py in py:bot.py:Greedy."""
    if isinstance(value, tuple | list):
        return [path for each in value for path in _files_in(each)]
    if isinstance(value, str):
        words = [value, *re.split(r"[:,=\s]", value)]
        return [Path(word) for word in words if "." in word]
    return [value] if isinstance(value, Path) else []


def publish(result: Report, flags: object, width: int | None = None) -> None:
    """Writes the files that the flags name, and then prints, since a reader may close the pipe."""
    try:
        for kind in ("json", "csv", "plot"):
            if path := getattr(flags, kind, None):
                getattr(result, f"save_{kind}")(path)
    finally:
        print_sections(result.sections(), width)
