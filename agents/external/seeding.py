"""Making someone else's agent repeatable, by seeding the random generators that it can reach."""

import contextlib
import random
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dab_agents.external.held import held_values


def held_generators(agent: Any) -> list[Any]:
    """The random generators that an agent holds, each once."""
    return list({id(each): each for each in held_values(agent) if _is_generator(each)}.values())


def _is_generator(value: Any) -> bool:
    kinds = random.Random, np.random.RandomState, np.random.Generator
    return isinstance(value, kinds) and not isinstance(value, random.SystemRandom)


@contextlib.contextmanager
def seeded(seed: int, held: Sequence[Any] = ()) -> Iterator[None]:
    """Seeds `held` and the global generators of Python, NumPy and torch, then puts them back."""
    with contextlib.ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        for stream, source in enumerate([random, np.random, *held], seed):
            if isinstance(source, np.random.Generator):
                bits = source.bit_generator
                restore.callback(setattr, bits, "state", bits.state)
                bits.state = type(bits)(stream).state
            elif source is random or isinstance(source, random.Random):
                restore.callback(source.setstate, source.getstate())
                source.seed(stream)
            else:
                restore.callback(source.set_state, source.get_state(legacy=False))
                source.seed(stream % 2**32)
        yield
