"""What a rollout's games are like: their boards, and where they start.

On a small board a few games show what a chain is worth, and the graph network takes that with it.
Everything is counted in steps, so a run that is extended is still the same run.
"""

from typing import NamedTuple

import numpy as np

from dab_env._internal.jit import Array
from dab_train.config import LATEST_START, TrainConfig

GUIDED_STAGES, PLAIN_STAGES = (100_000, 350_000), (400_000, 1_400_000)
"""The steps at which a run leaves each of `config.stages`."""
OWN_SHARE = 0.1
"""The share of games on the run's own boards from the very start."""
HALFWAY_BACK = 3_000_000
"""Plain PPO starts its games late, and after these steps has moved halfway to `earliest_start`."""


class Lesson(NamedTuple):
    """For one rollout."""

    games: Array
    """How many on each of `config.boards`."""
    earliest_start: float

    def part(self, actor: int, actors: int) -> "Lesson":
        """That actor's share. The games are dealt out in turn, board after board."""
        return self._replace(games=np.diff((self.games.cumsum() + actor) // actors, prepend=0))


def lesson_at(config: TrainConfig, steps: int) -> Lesson:
    """After that many steps."""
    games = _games_by_board(config, steps)
    if not config.has_plain_curriculum:
        return Lesson(games, config.earliest_start)
    back = (LATEST_START - config.earliest_start) * steps / (steps + HALFWAY_BACK)
    return Lesson(games, LATEST_START - back)


def _games_by_board(config: TrainConfig, steps: int) -> Array:
    own = 1 + len(config.other_sizes)
    shares = np.array([1 / own] * own + [0] * len(config.stages))
    stage = np.searchsorted(GUIDED_STAGES if config.is_guided else PLAIN_STAGES, steps, "right")
    if stage < len(config.stages):
        shares *= OWN_SHARE
        shares[own + stage] = 1 - OWN_SHARE
    games: Array = np.diff(np.ceil(shares.cumsum() * config.games - 1e-6), prepend=0)
    return games.astype(np.int64)
