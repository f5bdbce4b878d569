"""How the learning rate changes over a run, and which weights the run publishes."""

import math
from typing import NamedTuple

import numpy as np

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.spec import find_code
from dab_agents.networks.tensor_file import Tensors
from dab_env.errors import number_between
from dab_train.config import PARTS, ResolvedConfig

HALF_LIFE = 100
"""The iterations after which the averaged schedule has come halfway."""
RECENCY = 8
"""The averaged weights lag behind by about 1 / (RECENCY + 2) of the run."""
_WARM_UP = 0.01


class Rates(NamedTuple):
    """Where the schedule stands in one iteration."""

    share: float
    """Of the highest learning rate."""
    annealed: float
    """From 0 to 1."""


def _linear(progress: float) -> float:
    return min(1 - progress, 0.1 + progress / _WARM_UP)


def _cosine(progress: float) -> float:
    return min((1 + math.cos(math.pi * progress)) / 2, 0.1 + progress / _WARM_UP)


class Schedule:
    """The run's schedule.

    `averaged` does not depend on where the run will end, so a run that is extended is the same as
    one that was longer from the start. Every other is a function of the run's progress.
    """

    def __init__(self, config: ResolvedConfig) -> None:
        name, self._decay_power = config.schedule, config.decay_power or 0
        built_in = {"averaged": None, "linear": _linear, "cosine": _cosine}
        self._share_at = built_in[str(name)] if name in PARTS["schedule"] else find_code(name)

    def rates(self, iterations: int, progress: float) -> Rates:
        """After that many iterations, which are `progress` of the run."""
        if self._share_at is None:
            annealed = iterations / (iterations + HALF_LIFE)
            return Rates(min((1 - annealed) ** self._decay_power, 0.1 + iterations / 2), annealed)
        with as_setting_error("the schedule fails"):
            share = float(self._share_at(progress))
        return Rates(number_between(f"the schedule's share at {progress:g}", share, 0), progress)

    def published(self, average: Tensors, weights: Tensors, iterations: int) -> Tensors:
        """The weights to publish after one more iteration. Averaging takes annealing's place."""
        if self._share_at is not None:
            return weights
        share = (RECENCY + 1) / (RECENCY + 1 + iterations)
        return {
            name: np.asarray(average[name] + share * (each - average[name]), each.dtype)
            if each.dtype.kind == "f" and np.isfinite(each).all()  # not a count, nor a mask of -inf
            else each
            for name, each in weights.items()
        }
