"""Command-line flags from a dataclass, by tyro, in any order and with short errors."""

import contextlib
import dataclasses
import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import tyro
from rich.text import Text

from dab_env._internal.files import check_writable
from dab_env.errors import DabError, SettingError, did_you_mean

# Optional flags. Their help gives the default in words, and NO_DEFAULT hides tyro's "None".
NO_DEFAULT = tyro.conf.arg(help_behavior_hint="")
BoardSize = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="SIZE")]
Number = Annotated[int | None, NO_DEFAULT, tyro.conf.arg(metavar="N")]
File = Annotated[Path | None, NO_DEFAULT, tyro.conf.arg(metavar="FILE")]
Switch = Annotated[bool, NO_DEFAULT, tyro.conf.FlagCreatePairsOff]
Folder = Annotated[Path | None, NO_DEFAULT, tyro.conf.arg(metavar="FOLDER")]
Agents = Annotated[tuple[str, ...], NO_DEFAULT, tyro.conf.arg(metavar="AGENT ...")]
Start = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="START")]
Seat = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="SEAT")]
Scores = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="A-B")]
Seconds = Annotated[float | None, NO_DEFAULT, tyro.conf.arg(metavar="S")]

Flags = TypeVar("Flags")

_FLAG = re.compile(r"--?[A-Za-z]")
_NUMBERS = {int: "a whole number", float: "a number"}


def parse_flags(flags: type[Flags], program: str, arguments: Sequence[str]) -> Flags:
    """Fills the dataclass `flags` from a command line, or raises a SettingError.

    Flags may stand before, between or after the names, which fill its `tyro.conf.Positional` field.
    """
    types, advice = _flag_types(flags), f"see `{program} --help`"
    ordered = _names_together(arguments, types, advice)
    try:
        with contextlib.redirect_stderr(io.StringIO()) as tyros_message:
            parsed, unknown = tyro.cli(flags, prog=program, args=ordered, return_unknown_args=True)
    except SystemExit as stop:
        if not stop.code:
            raise
        if isinstance(stop.__context__, DabError):  # The dataclass's own check raised it.
            raise stop.__context__ from None
        message = Text.from_ansi(tyros_message.getvalue()).plain.rstrip()
        raise SettingError(f"cannot use these arguments\n{message}") from None
    for flag in (argument.partition("=")[0] for argument in unknown if _FLAG.match(argument)):
        raise SettingError(f"unknown flag {flag}{did_you_mean(flag, types, 0.75)}: {advice}")
    if unknown:
        raise SettingError(f"unexpected argument {unknown[-1]!r}: {advice}")
    return parsed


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


def _files_in(value: object) -> list[Path]:
    """The files that a flag's value may name, such as bot.py in py:bot.py:Greedy."""
    if isinstance(value, tuple | list):
        return [path for each in value for path in _files_in(each)]
    if isinstance(value, str):
        words = [value, *re.split(r"[:,=\s]", value)]
        return [Path(word) for word in words if "." in word]
    return [value] if isinstance(value, Path) else []


def _flag_types(flags: Any, prefix: str = "") -> dict[str, Any]:
    """The type of each flag's value: `bool` if it takes none, and `tuple` if it takes many."""
    types: dict[str, Any] = {}
    for field, hint in get_type_hints(flags, include_extras=True).items():
        kind, *markers = get_args(hint) if get_origin(hint) is Annotated else [hint]
        if any(marker is tyro.conf.Positional for marker in markers):
            continue
        name = field.replace("_", "-")
        if get_origin(kind) in (Union, UnionType):
            first, *others = (option for option in get_args(kind) if option is not NoneType)
            kind = str if others or first is bool else first  # tyro checks those itself
        if dataclasses.is_dataclass(kind):
            types |= _flag_types(kind, f"{prefix}{name}.") | _flag_types(kind, prefix)
        elif kind is bool:
            types[f"--{prefix}{name}"] = types[f"--{prefix}no-{name}"] = bool
        else:
            is_list = get_origin(kind) in (tuple, list, Sequence)
            types[f"--{prefix}{name}"] = tuple if is_list else kind
    return types


def _names_together(arguments: Sequence[str], types: Mapping[str, Any], advice: str) -> list[str]:
    """Moves the positional names together, as tyro needs them, and checks the flags' numbers."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags: list[str] = []
    names: list[str] = []
    values_left = 0
    flag, kind = "", None
    for argument in arguments[:end]:
        if _FLAG.match(argument):
            flags.append(argument)
            flag, equals, value = argument.partition("=")
            kind = types.get(flag.replace("_", "-"))
            values_left = 0 if equals or kind is bool else sys.maxsize if kind is tuple else 1
            if equals:
                _check_number(flag, kind, value, advice)
        elif values_left:
            flags.append(argument)
            values_left -= 1
            _check_number(flag, kind, argument, advice)
        else:
            names.append(argument)
    names += arguments[end + 1 :]
    has_dash = any(name.startswith("-") for name in names)
    return [*flags, "--", *names] if has_dash else [*names, *flags]


def _check_number(flag: str, kind: Any, value: str, advice: str) -> None:
    """tyro's own message for a bad number speaks of types that it could not instantiate."""
    try:
        if kind in _NUMBERS and value != "None":
            kind(value)
    except ValueError:
        raise SettingError(f"{flag} takes {_NUMBERS[kind]}, not {value!r}: {advice}") from None
