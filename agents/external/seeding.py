"""Makes a user's code repeatable, by seeding the random generators that it can reach."""

import contextlib
import inspect
import itertools
import random
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

_MOST_LEVELS = 4
_MOST_VALUES_A_LEVEL = 200


def reachable_values(agent: Any) -> Iterator[Any]:
    """The agent and the variables that its methods use, then their attributes, and so on down."""
    level = [agent]
    for method in ("choose", "choose_batch"):
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            variables = inspect.getclosurevars(getattr(agent, method))
            level += [*variables.nonlocals.values(), *variables.globals.values()]
    for _ in range(_MOST_LEVELS):
        yield from level
        objects = (value for value in level if not isinstance(value, ModuleType | type))
        attributes = (part for value in objects for part in getattr(value, "__dict__", {}).values())
        level = list(itertools.islice(attributes, _MOST_VALUES_A_LEVEL))


def reachable_generators(agent: Any) -> list[Any]:
    """The random generators among those values that can be seeded, each once."""
    kinds = random.Random, np.random.RandomState, np.random.Generator
    found = {id(each): each for each in reachable_values(agent) if isinstance(each, kinds)}
    return [each for each in found.values() if not isinstance(each, random.SystemRandom)]


@contextlib.contextmanager
def seeded(seed: int, own: Sequence[Any] = ()) -> Iterator[None]:
    """Seeds `own` and the global generators of Python, NumPy and torch, then puts them back."""
    with contextlib.ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        for stream, source in enumerate([random, np.random, *own], seed):
            if isinstance(source, np.random.Generator):
                bits = source.bit_generator
                restore.callback(setattr, bits, "state", bits.state)
                bits.state = type(bits)(stream).state
            elif source is random or isinstance(source, random.Random):
                restore.callback(source.setstate, source.getstate())
                source.seed(stream)
            else:
                saved = source.get_state(legacy=False)
                if "key" in saved["state"]:  # NumPy takes a list 20 times as fast as an array.
                    saved["state"]["key"] = saved["state"]["key"].tolist()
                restore.callback(source.set_state, saved)
                source.seed(stream % 2**32)
        yield
