"""Checks of settings. Each takes a name and a value, and returns the value in its stored form."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from dab_agents.networks.spec import storable_options
from dab_env.errors import SettingError, did_you_mean, number_between, one_of, whole_number
from dab_env.geometry import parse_size

Check: TypeAlias = Callable[[str, Any], Any]


class Options(dict[str, Any]):
    """Network options that a TrainConfig has already checked."""


def number(low: float, high: float = math.inf) -> Check:
    return lambda name, value: number_between(name, value, low, high)


def whole(least: int, most: int | None = None) -> Check:
    def check(name: str, value: Any) -> int:
        is_whole_float = isinstance(value, float) and value.is_integer()  # as in steps = 1e6
        return whole_number(name, int(value) if is_whole_float else value, least, most)

    return check


def choice(*choices: Any) -> Check:
    return lambda name, value: one_of(name, value, choices)


switch = choice(False, True)


def list_of(check: Check, shortest: int, longest: int) -> Check:
    def check_each(name: str, values: Any) -> tuple[Any, ...]:
        if not (isinstance(values, list | tuple) and shortest <= len(values) <= longest):
            length = longest if shortest else f"up to {longest}"
            raise SettingError(f"{name} must be a list of {length} values, not {values!r}")
        return tuple(check(name, value) for value in values)

    return check_each


def table_of(check: Check) -> Check:
    def check_each(name: str, table: Any) -> dict[str, Any]:
        if not (isinstance(table, Mapping) and all(isinstance(key, str) for key in table)):
            raise SettingError(f"{name} must map names to values, not {table!r}")
        return {key: check(f"{name}.{key}", value) for key, value in table.items()}

    return check_each


def part(built_in: Sequence[str]) -> Check:
    def check(name: str, value: Any) -> Any:
        if callable(value) or value in built_in or text(name, value).startswith("py:"):
            return value
        raise SettingError(
            f"unknown {name} {value!r}{did_you_mean(value, built_in)}: "
            f"give {', '.join(built_in)} or py:FILE.py:NAME"
        )

    return check


def text(name: str, value: Any) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise SettingError(f"{name} must be a name, not {value!r}")
    return value


def path(name: str, value: Any) -> str:
    return text(name, os.fspath(value) if isinstance(value, os.PathLike) else value)


def code(name: str, value: Any) -> Any:
    return value if callable(value) else text(name, value)


def network(name: str, value: Any) -> Any:
    if hasattr(value, "parameters") and not isinstance(value, type):
        raise SettingError(f"{name} must be a class or a function, not a module that is made")
    return code(name, value)


def options(_: str, value: Any) -> Options:
    return Options(storable_options(value))


def size(_: str, value: Any) -> str:
    rows, cols = parse_size(value)
    return str(rows) if rows == cols else f"{rows}x{cols}"


def agent_or_none(name: str, value: Any) -> str | None:
    is_off = value is False or str(value).lower() == "none"
    return None if is_off else text(name, value)
