"""Command-line flags from a dataclass, by tyro, in any order and with one-line errors."""

import contextlib
import dataclasses
import difflib
import io
import re
import sys
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import tyro

from dab_env.errors import DabError, SettingError

Flags = TypeVar("Flags")

_FLAG = re.compile(r"--?[A-Za-z]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_REWORDINGS = (
    (r"Error parsing (\S+): invalid literal for int.*?: (.*)", r"\1 takes a whole number, not \2"),
    (r"Error parsing (\S+): could not convert .*? float: (.*)", r"\1 takes a number, not \2"),
    (r"Missing value for argument '(\S+)'.*", r"\1 needs a value"),
    (
        r"invalid choice (.*) for argument '(\S+)'. Expected one of \((.*)\).",
        r"\2 takes \3, not \1",
    ),
    (r"Missing from .*?: (\S+).*", r"\1 is missing"),
    (r"Error parsing (.*)", r"\1"),
)


def parse_flags(flags: type[Flags], program: str, arguments: Sequence[str]) -> Flags:
    """Fills the dataclass `flags` from a command line, or raises a SettingError.

    Flags may stand before, between or after the names, which fill its `tyro.conf.Positional` field.
    """
    known = _value_counts(flags)
    advice = f"see `{program} --help`"
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            parsed, unknown = tyro.cli(
                flags, prog=program, args=_names_last(arguments, known), return_unknown_args=True
            )
    except SystemExit as stop:
        if not stop.code:
            raise
        cause: BaseException | None = stop
        while cause := cause and cause.__context__:
            if isinstance(cause, DabError):  # The dataclass checked itself.
                raise cause from None
        raise SettingError(f"{_one_line(complaint.getvalue())}: {advice}") from None
    sys.stderr.write(complaint.getvalue())
    for argument in unknown:
        if _FLAG.match(argument):
            flag = argument.partition("=")[0]
            close = difflib.get_close_matches(flag, known, 1, cutoff=0.75)
            guess = f" (did you mean {close[0]}?)" if close else ""
            raise SettingError(f"unknown flag {flag}{guess}: {advice}")
    if unknown:
        raise SettingError(f"unexpected argument {unknown[-1]!r}: {advice}")
    return parsed


def _value_counts(flags: Any, prefix: str = "") -> dict[str, int]:
    """The most values that each flag takes."""
    counts: dict[str, int] = {}
    for field, hint in get_type_hints(flags, include_extras=True).items():
        markers = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        if any(marker is tyro.conf.Positional for marker in markers):
            continue
        kind, name = get_args(hint)[0] if markers else hint, field.replace("_", "-")
        if get_origin(kind) in (Union, UnionType):
            kind = next(option for option in get_args(kind) if option is not NoneType)
            if kind is bool:  # tyro wants True, False or None after such a flag.
                kind = str
        if dataclasses.is_dataclass(kind):
            counts |= _value_counts(kind, f"{prefix}{name}.") | _value_counts(kind, prefix)
        elif kind is bool:
            counts[f"--{prefix}{name}"] = counts[f"--{prefix}no-{name}"] = 0
        else:
            many = get_origin(kind) in (tuple, list, Sequence)
            counts[f"--{prefix}{name}"] = sys.maxsize if many else 1
    return counts


def _names_last(arguments: Sequence[str], value_counts: dict[str, int]) -> list[str]:
    """tyro takes the names as one run, so gather them."""
    flags: list[str] = []
    names: list[str] = []
    wanted = 0
    for place, argument in enumerate(arguments):
        if argument == "--":
            names += arguments[place + 1 :]
            break
        if _FLAG.match(argument):
            flags.append(argument)
            wanted = 0 if "=" in argument else value_counts.get(argument.replace("_", "-"), 1)
        elif wanted:
            flags.append(argument)
            wanted -= 1
        else:
            names.append(argument)
    if any(name.startswith("-") for name in names):
        return [*flags, "--", *names]
    return [*names, *flags]


def _one_line(box: str) -> str:
    """The first paragraph of one of tyro's framed errors, in plainer words."""
    words: list[str] = []
    for row in _COLOUR.sub("", box).splitlines()[1:]:
        text = row.strip("│| ")
        if not re.fullmatch(r"[╰─╯+-]{4,}", text):
            words += text.split()
        elif words:
            break
    message = " ".join(words)
    for pattern, rewording in _REWORDINGS:
        if match := re.fullmatch(pattern, message):
            return match.expand(rewording)
    return message.rstrip(".") or "the arguments cannot be read"
