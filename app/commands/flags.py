"""Command-line flags from a dataclass, by tyro, in any order and with short errors."""

import contextlib
import io
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import tyro
from rich.text import Text

from dab_env.errors import DabError, SettingError, did_you_mean

# Optional flags. Their help gives the default in words, and NO_DEFAULT hides tyro's "None".
NO_DEFAULT = tyro.conf.arg(help_behavior_hint="")
BoardSize = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="SIZE")]
Number = Annotated[int | None, NO_DEFAULT, tyro.conf.arg(metavar="N")]
Seconds = Annotated[float | None, NO_DEFAULT, tyro.conf.arg(metavar="S")]
Name = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="NAME")]
File = Annotated[Path | None, NO_DEFAULT, tyro.conf.arg(metavar="FILE")]
Folder = Annotated[Path | None, NO_DEFAULT, tyro.conf.arg(metavar="FOLDER")]
Switch = Annotated[bool, NO_DEFAULT, tyro.conf.FlagCreatePairsOff]
Agents = Annotated[tuple[str, ...], NO_DEFAULT, tyro.conf.arg(metavar="AGENT ...")]
Start = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="START")]
Seat = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="SEAT")]
Scores = Annotated[str | None, NO_DEFAULT, tyro.conf.arg(metavar="A-B")]
Words = Annotated[tuple[str, ...], NO_DEFAULT, tyro.conf.Positional]
"""The arguments that are not flags. Each command counts its own, to say what is missing."""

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


def _flag_types(flags: type) -> dict[str, Any]:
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
        types[f"--{name}"] = tuple if get_origin(kind) in (tuple, list, Sequence) else kind
        if kind is bool:
            types[f"--no-{name}"] = bool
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
