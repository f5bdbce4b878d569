"""An actor turns a plan into samples: collect, label, targets."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from dab_agents.agent import Agent
from dab_agents.networks.network import Network
from dab_arena.exact import masks_in_exam
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.geometry import line_count
from dab_train.algorithms import make_algorithm
from dab_train.collect import Collector
from dab_train.config import ResolvedConfig
from dab_train.curriculum import RolloutPlan
from dab_train.guidance.guide import Guide
from dab_train.guidance.shortcuts import count_double_crosses
from dab_train.rollout import SELF, Rollout
from dab_train.samples import Samples

OPENING_LINES = 4
"""Positions with fewer lines are never held out, since the exam has nearly all of them."""


class Experience(NamedTuple):
    """What came of a rollout."""

    samples: Samples
    results: Array
    """For each opponent, the policy's total reward and its games."""
    steps: int
    double_crosses: Array
    """How many the policy made, and how many it could have."""

    @classmethod
    def join(cls, parts: Sequence["Experience"]) -> "Experience":
        """All the parts as one."""
        samples, *counts = zip(*parts, strict=True)
        return cls(Samples.join(samples), *map(sum, counts))  # type: ignore[arg-type]


class Actor:
    """Plays with the present weights of `policy`. A plan and a seed decide what it gives."""

    def __init__(self, config: ResolvedConfig, policy: Network, opponents: list[Agent]) -> None:
        self._config = config
        self.algorithm = make_algorithm(config, policy)
        self.guide = Guide(config)
        self.cancelled = threading.Event()
        self._policies = {
            size: policy.replica(size, config.players).evaluator() for size in config.boards
        }
        weights = config.pool.weights
        pool = list(zip(opponents, weights, strict=True)) if weights else opponents
        # An opponent may know just one board, so games on the others are all self-play.
        self._collectors = {
            size: Collector(
                size,
                config.players,
                observation=policy.spec.observation,
                chain_features=policy.spec.chain_features,
                augment=bool(config.augment),
                opponents=pool if size == config.board else (),
                self_play=config.self_play,
            )
            for size in config.boards
        }

    def play(self, plan: RolloutPlan, rng: np.random.Generator) -> Experience:
        """Plays the plan's games, and makes samples of them."""
        policy, collector = self._policies[plan.size], self._collectors[plan.size]

        def act(positions: Batch, seeds: Array) -> Mapping[str, Array]:
            if self.cancelled.is_set():
                raise CancelledError
            answer = self.algorithm.act(policy, positions, seeds)
            if not (isinstance(answer, Mapping) and "actions" in answer):
                raise SettingError("an algorithm's act must return a dict that has actions")
            return answer

        shortcuts = self.guide if self._config.guidance else None
        rollout = collector.play(act, plan.starts, rng, plan.priorities, shortcuts, plan.lone)
        labels = self.guide.label(rollout, policy, rng)
        samples = self.algorithm.targets(rollout, labels, rng)

        if not isinstance(samples, Samples):
            raise SettingError(f"an algorithm's targets must be Samples, not {type(samples)}")
        lines = rollout.turn.line_back(rollout.actions)
        double_crosses = np.array(count_double_crosses(rollout.played_positions, lines))
        results = self._results(rollout)
        return Experience(self._without_exam(samples), results, rollout.steps, double_crosses)

    def _without_exam(self, samples: Samples) -> Samples:
        if self._config.players > 2 or not self._config.hold_out_exam:
            return samples
        masks = samples.masks.numpy()
        is_opening = line_count(*samples.size) - masks.sum(1) < OPENING_LINES
        return samples[is_opening | ~masks_in_exam(samples.size, masks)]

    def _results(self, rollout: Rollout) -> Array:
        games = np.flatnonzero(rollout.opponents != SELF)
        shares = self.algorithm.reward(rollout.ends.scores)[games, rollout.seats[games]]
        opponents, count = rollout.opponents[games], len(self._config.pool.members)
        return np.stack([np.bincount(opponents, each, count) for each in (shares, None)], 1)
