"""Agents by name: `hard`, `exact:lines=32`, `ppo:runs/first,temperature=1`."""

import importlib
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from dab_agents.agent import Agent, BatchChooser, Chooser, playing_method
from dab_env.errors import SettingError, UnknownAgentError, did_you_mean

Player: TypeAlias = str | Chooser | BatchChooser
"""An agent's name, or any object with `choose(game)` or `choose_batch(batch)`."""


class Kind(NamedTuple):
    """One kind of agent. Its class is imported only when it is asked for."""

    module: str
    factory: str
    options: Mapping[str, Callable[[str], Any]] = {}
    target: str | None = None
    """The argument that takes the text before the options, for kinds that have one."""


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


class Name(NamedTuple):
    """A parsed name."""

    kind: str
    arguments: dict[str, Any]


_TIME_LIMITS = {"seconds": _finite, "startup": _finite}

KINDS = {
    "random": Kind("heuristic.simple", "Random"),
    "easy": Kind("heuristic.simple", "Easy"),
    "medium": Kind("heuristic.simple", "Medium"),
    "hard": Kind("heuristic.hard", "Hard"),
    "exact": Kind("heuristic.exact", "Exact", {"lines": int}),
    "ppo": Kind("ppo", "PPOAgent", {"temperature": _finite, "network": str}, target="path"),
    "ppo-only": Kind("ppo", "ppo_only", {"temperature": _finite}),
    "mcts": Kind(
        "search.mcts", "mcts", {"sims": int, "network": str, "reward": str}, target="path"
    ),
    "expert": Kind(
        "expert",
        "Expert",
        {"seconds": _finite, "nodes": int, "threads": int, "network": str},
        target="path",
    ),
    "py": Kind("external.python", "PythonAgent", _TIME_LIMITS, target="target"),
    "engine": Kind("external.engine", "Engine", _TIME_LIMITS, target="command"),
}

_OPTION = re.compile(r"\s*([a-z_][a-z_0-9]*)\s*=(.*)", re.IGNORECASE)
_CODE = re.compile(r"^\s*(py|engine)\s*(:|$)|(network|reward)\s*=\s*py\s*:", re.IGNORECASE)


def make_agent(name: Player, seed: int | None = None) -> Agent:
    """The agent with this name, or an object with `choose` or `choose_batch` as an Agent.

    One seed gives one sequence of choices.
    """
    if isinstance(name, str):
        return build_agent(parse_name(name), seed)
    if isinstance(name, type) or not (method := playing_method(name)):
        raise SettingError(
            f"{name!r} cannot play: "
            "give a name, or an object with choose(game) or choose_batch(batch)"
        )
    if isinstance(name, Agent) and method == "_choose":
        return name
    from dab_agents.external.python import ObjectAgent

    return ObjectAgent(name, display_name(name), seed)


def display_name(player: Player) -> str:
    """The name that a player is listed under unless it is given one."""
    if isinstance(player, str):
        kind, colon, rest = player.strip().partition(":")
        return kind.strip().lower() + colon + rest
    name = getattr(player, "name", None)
    return name if name and isinstance(name, str) else type(player).__name__


def runs_code(name: str) -> bool:
    """Whether making this agent would run code that the name points to."""
    return bool(_CODE.search(name))


def parse_name(name: str) -> Name:
    """The kind and arguments in an agent's name."""
    word, _, rest = str(name).strip().partition(":")
    word = word.strip().lower()
    if word not in KINDS:
        guess = did_you_mean(word, KINDS)
        raise UnknownAgentError(f"unknown agent {name!r}{guess}: choose from {', '.join(KINDS)}")
    return Name(word, _arguments(word, KINDS[word], rest))


def with_seconds(name: Name, seconds: float | None) -> Name:
    """`name` with this time a move, if its kind takes one and it has set no limit of its own."""
    if seconds is None or "seconds" not in KINDS[name.kind].options or "nodes" in name.arguments:
        return name
    return Name(name.kind, {"seconds": seconds} | name.arguments)


def build_agent(name: Name, seed: int | None = None) -> Agent:
    """The agent for a parsed name."""
    kind = KINDS[name.kind]
    factory = getattr(importlib.import_module(f"dab_agents.{kind.module}"), kind.factory)
    agent: Agent = factory(seed=seed, **name.arguments)
    return agent


def _arguments(word: str, kind: Kind, text: str) -> dict[str, Any]:
    """Options are read from the end, so that a path or a command may hold commas."""
    arguments: dict[str, Any] = {}
    parts = text.split(",") if text.strip() else []
    known = f"its options are {', '.join(kind.options)}" if kind.options else "it takes none"
    while parts and (option := _OPTION.fullmatch(parts[-1])):
        if kind.target == "path" and os.path.exists(os.path.expanduser(",".join(parts).strip())):  # noqa: PTH110, PTH111
            break  # A run's name may look like options, as runs/lr=0.1,seed=2 does.
        key, value, chosen = option[1].lower(), option[2].strip(), arguments
        if key in kind.options:
            value = _option_value(f"{word}'s option {key}", kind.options[key], value)
        elif kind.target == "command":
            break  # It belongs to the command, as in `engine:dab engine expert:nodes=9,threads=2`.
        elif word == "py":  # It is the factory's, whose signature says what it means.
            key, chosen = option[1], arguments.setdefault("options", {})
        else:
            raise SettingError(f"{word} has no option {key!r}: {known}")
        if key in chosen:
            raise SettingError(f"{word}'s option {key} is given twice")
        chosen[key] = value
        parts.pop()
    if parts:
        if kind.target is None:
            raise SettingError(f"{word} does not take {','.join(parts)!r}: {known}")
        arguments[kind.target] = ",".join(parts).strip()
    return arguments


def _option_value(name: str, read: Callable[[str], Any], text: str) -> Any:
    try:
        return read(text)
    except ValueError:
        wanted = "a whole number" if read is int else "a number"
        raise SettingError(f"{name} must be {wanted}, not {text!r}") from None
