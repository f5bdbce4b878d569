"""What someone's agent holds, as far as can be seen from outside."""

import contextlib
import inspect
import itertools
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_DEPTH = 3
_WIDTH = 200


def held_values(agent: Any) -> Iterator[Any]:
    """The agent, the variables that it plays with, their attributes, theirs, and so on."""
    level = [agent]
    for method in ("choose", "choose_batch"):
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            variables = inspect.getclosurevars(getattr(agent, method))
            level += [*variables.nonlocals.values(), *variables.globals.values()]
    for _ in range(_DEPTH + 1):
        yield from level
        holders = (value for value in level if not isinstance(value, ModuleType | type))
        attributes = (part for value in holders for part in getattr(value, "__dict__", {}).values())
        level = list(itertools.islice(attributes, _WIDTH))
