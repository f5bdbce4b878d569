"""The root of a search: "Policy improvement by planning with Gumbel" (Danihelka et al., 2022).

Sequential halving visits the most promising moves in rounds, once each in a round, and drops the
worse half at intervals. Arrays have a row for each game and a column for each move.
"""

import functools
import math

import numpy as np

from dab_env._internal.jit import Array
from dab_env._internal.seeds import derive_each

C_VISIT, C_SCALE = 50, 0.1
"""The paper's constants, for Q-values that are rescaled to span 0 to 1."""
CONSIDERED = 16
"""The most moves that the first round visits, unless the search is long enough for more."""
_LEAST_SPAN = 1e-3  # Rescaling must not turn rounding errors into preferences.
_PROOF = 1e6  # In logits: a proof outweighs any prior.


@functools.lru_cache(1024)
def round_widths(moves: int, sims: int) -> Array:
    """How many moves each of `sims` rounds visits. It is 0 once the simulations are spent."""
    considered = min(moves, sims, max(CONSIDERED, sims // 16))
    phases = max(math.ceil(math.log2(considered)), 1)
    widths, width = list[int](), considered
    while len(widths) < sims:
        widths += [width] * max(1, sims // (phases * width))
        width = min(max(2, width // 2), considered)
    return np.diff(np.cumsum(widths[:sims]).clip(max=sims), prepend=0)


def improved_logits(moves: Array, root_values: Array, anchors: Array | None = None) -> Array:
    """The prior's logits plus the completed Q-values, scaled. Proven wins take all the weight.

    The scale grows with the visits, unless `anchors` fixes it: by game, the gain in Q-value that is
    worth one logit, however long the search.
    """
    priors, visits, q = moves["prior"], moves["visits"], moves["value"]
    weights, total = priors * (visits > 0), visits.sum(1)
    mean = (weights * q).sum(1) / weights.sum(1).clip(min=1e-300)
    mixed = (root_values + total * mean) / (1 + total)
    q = np.where(visits > 0, q, mixed[:, None])
    logits: Array = np.log(priors, out=np.full(priors.shape, -np.inf), where=priors > 0)
    if anchors is not None:
        logits += q / anchors[:, None]
    else:
        q -= q.min(1, keepdims=True, where=priors > 0, initial=1)
        q /= q.max(1, keepdims=True, where=priors > 0, initial=_LEAST_SPAN)
        logits += (C_VISIT + visits.max(1, keepdims=True)) * C_SCALE * q
    logits[moves["result"] > 0] += _PROOF
    return logits


def rank_most_visited(moves: Array, noisy_logits: Array) -> Array:
    """The columns of the moves that are still in the running, best first, and then the others."""
    is_running = moves["visits"] == moves["visits"].max(1, keepdims=True)
    scores = np.where(is_running, noisy_logits - _PROOF * (moves["result"] < 0), -np.inf)
    return np.argsort(-scores, axis=1, kind="stable")


def gumbel_noise(seeds: Array, moves: int) -> Array:
    """Standard Gumbel noise. A game's row depends only on its seed."""
    uniform = (derive_each(seeds[:, None], np.arange(moves)) >> 11) * 2.0**-53
    noise: Array = -np.log(-np.log(uniform.clip(min=1e-300)))
    return noise
