"""What a rollout's games are like: their board, where they start, and who they are against.

On a small board a few games show what a chain is worth, and a network takes that with it.
Nothing here depends on the run's total, so a run that is extended is still the same run.
"""

from typing import NamedTuple

import numpy as np

from dab_env._internal.jit import Array
from dab_env.geometry import line_count
from dab_train.config import LATEST_START, ResolvedConfig

OWN_BOARD_EVERY = 10
"""During the curriculum, one rollout in this many is on the run's own boards."""
_LEAST_PRIORITY = 0.02
_LEAST_EMPTY_STARTS = 0.25


class RolloutPlan(NamedTuple):
    """What one rollout is to play."""

    size: tuple[int, int]
    starts: Array
    """For each game, how many random safe lines it starts with."""
    priorities: Array
    """How often to draw each opponent, unless the pool has weights."""
    lone: int | None = None
    """The place in the pool of an opponent that takes only one seat."""


def plan_rollout(
    config: ResolvedConfig, iterations: int, steps: int, win_rates: Array, rng: np.random.Generator
) -> RolloutPlan:
    """The plan after that many iterations and steps, given the win rate against each opponent."""
    size = _board(config, iterations, steps)
    starts = _starts(config, steps, rng) * line_count(*size)
    return RolloutPlan(size, starts.astype(np.int64), (1 - win_rates) ** 2 + _LEAST_PRIORITY)


def _board(config: ResolvedConfig, iterations: int, steps: int) -> tuple[int, int]:
    own_boards, turn = config.boards[: 1 + len(config.other_sizes)], iterations
    stage = sum(steps >= end for end in config.stage_steps or ())
    if stage < len(config.stages):
        turn, since_own_board = divmod(iterations, OWN_BOARD_EVERY)
        if since_own_board:
            return config.stages[stage]
    return own_boards[turn % len(own_boards)]


def _starts(config: ResolvedConfig, steps: int, rng: np.random.Generator) -> Array:
    """For each game, the share of the board's lines that it starts with."""
    moved_back = steps / (steps + config.late_start_steps) if config.late_start_steps else 1
    span = moved_back * (LATEST_START - (config.earliest_start or 0))
    starts = LATEST_START - span * rng.random(config.games)
    # Games from the empty board outlast the rest, and a few of them would end in tiny batches.
    # So a rollout has either none or many, with the same share on average.
    many = max(config.empty_starts, _LEAST_EMPTY_STARTS)
    if rng.random() < config.empty_starts / many:
        starts[rng.random(len(starts)) < many] = 0
    return starts
