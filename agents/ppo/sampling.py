"""From a network's logits to its choice, which depends only on those logits and a seed."""

import math
from typing import Any

import numpy as np

from dab_env._internal.jit import Array, kernel
from dab_env._internal.seeds import below, uniform
from dab_env.errors import SettingError

_TIE = 1e-5  # logits this close differ only by rounding, as those of symmetric moves do


def check_temperature(temperature: float) -> float:
    """`temperature`, if it can be used."""
    if not 0 <= temperature < math.inf:
        raise SettingError(f"ppo's temperature must be 0 or more, not {temperature}")
    return float(temperature)


@kernel
def softmax(values: Array, out: Array, temperature: float) -> None:
    """Probabilities in proportion to `exp(values / temperature)`; even if they are not finite."""
    top, total = values[0], 0.0
    for value in values:
        top = max(top, value)
    for place in range(len(values)):
        out[place] = math.exp((values[place] - top) / temperature)
        total += out[place]
    for place in range(len(values)):
        out[place] = out[place] / total if total >= 1 else 1 / len(values)


@kernel
def pick(logits: Array, probs: Array, temperature: float, seed: Any) -> int:
    """Samples an index and fills `probs`, or at temperature 0 takes a top one."""
    chosen = 0
    if temperature > 0:
        softmax(logits, probs, temperature)
        left = uniform(seed, 0) - probs[0]
        for later in range(1, len(probs)):
            chosen = later if left >= 0 and probs[later] > 0 else chosen
            left -= probs[later]
        return chosen
    top, ties = logits[0], 0
    for logit in logits:
        top = max(top, logit)
    for other in range(len(logits)):
        if logits[other] >= top - _TIE:
            ties += 1
            chosen = other if below(seed, -1 - ties, ties) == 0 else chosen
    return chosen


@kernel
def _pick_each(logits: Array, probs: Array, temperature: float, seeds: Array, lines: Array) -> None:
    for game in range(len(logits)):
        lines[game] = pick(logits[game], probs, temperature, seeds[game])


def pick_lines(logits: Array, temperature: float, seeds: Array) -> Array:
    """One line for each row of float32 logits, in which drawn lines are at -inf."""
    lines = np.empty(len(logits), np.int64)
    _pick_each(logits, np.empty(logits.shape[1], np.float32), float(temperature), seeds, lines)
    return lines


def masked_softmax(logits: Array) -> Array:
    """Each row's probabilities."""
    weights = np.exp(logits - logits.max(1, keepdims=True))
    probs: Array = weights / weights.sum(1, keepdims=True)
    return probs
