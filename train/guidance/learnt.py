"""Most labelled positions that the network already gets right are not worth the learner's time."""

from typing import NamedTuple, Self

import numpy as np

from dab_env._internal.jit import Array
from dab_train.selfplay.samples import BEST, LABELLED, ROUTINE_KEPT

WIN_TOLERANCE = 0.1
MARGIN_TOLERANCE = 3
"""In boxes."""


class Guesses(NamedTuple):
    """The mover's values as the network gave them, before labels take their place."""

    wins: Array
    margins: Array | None

    @classmethod
    def of(cls, samples: Array, has_margins: bool) -> Self:
        margins = samples["margins"][..., 0].copy() if has_margins else None
        return cls(samples["wins"][..., 0].copy(), margins)


def drop_learnt(samples: Array, guesses: Guesses, rng: np.random.Generator) -> None:
    """Marks them as routine. The move was sampled, so one that is often wrong is often kept."""
    played = np.take_along_axis(samples["flags"], samples["line"][..., None], -1)[..., 0]
    is_learnt = (samples["status"] == LABELLED) & (played & BEST > 0)
    is_learnt &= abs(guesses.wins - samples["wins"][..., 0]) < WIN_TOLERANCE
    if guesses.margins is not None:
        is_learnt &= abs(guesses.margins - samples["margins"][..., 0]) < MARGIN_TOLERANCE
    samples["is_routine"] |= is_learnt & (rng.random(samples.shape) >= ROUTINE_KEPT)
