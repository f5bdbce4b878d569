"""What changes as a run goes on: the learning rate, the bonuses, and the average of the weights.

By default none of it depends on where the run will end. So a run that is extended is the same run
as one that was longer from the start, and an average of the weights does the work of annealing.
"""

from typing import NamedTuple

import numpy as np

from dab_agents.ppo.tensor_file import Tensors
from dab_train.config import TrainConfig

HALF_LIFE = 100
"""The iterations after which the bonuses have faded halfway."""
RECENCY = 8
"""On average, the averaged weights are one part in this many, plus two, of the run behind."""
_LINEAR_WARM_UP = 0.01


class Rates(NamedTuple):
    """For one iteration."""

    learning_rate: float
    entropy: float
    exploration: float


def rates_at(config: TrainConfig, iterations: int, progress: float) -> Rates:
    """After that many iterations, which are `progress` of the run."""
    if config.schedule == "linear":
        faded, scale = progress, min(1 - progress, 0.1 + progress / _LINEAR_WARM_UP)
    else:
        faded = iterations / (iterations + HALF_LIFE)
        # With no labels to steady it, a policy that has the basics mostly wanders at a high rate.
        power = 0.75 if config.has_plain_curriculum else 0.5
        scale = min((1 - faded) ** power, 0.1 + iterations / 2)
    return Rates(
        config.learning_rate * scale,
        config.entropy * (1 - faded * 2 / 3),
        config.exploration * (1 - faded),
    )


def averaged(config: TrainConfig, average: Tensors, weights: Tensors, iterations: int) -> Tensors:
    """The weights to publish, after one more iteration than `iterations`."""
    if config.schedule == "linear":
        return weights
    share = (RECENCY + 1) / (RECENCY + 1 + iterations)
    return {
        name: np.asarray(average[name] + share * (each - average[name]), each.dtype)
        if each.dtype.kind == "f" and np.isfinite(each).all()  # not a count, nor a mask of -inf
        else each
        for name, each in weights.items()
    }
