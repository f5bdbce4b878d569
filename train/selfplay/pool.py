"""The opponent pool: who the policy plays besides itself, and how it fares against them."""

import dataclasses

import numpy as np

from dab_agents.ppo.graph.weights import Weights
from dab_env._internal.jit import Array

MAX_SNAPSHOTS = 4
SNAPSHOT_EVERY = 50
"""Iterations."""
_MEMORY = 0.98
"""How much of the results is kept from one iteration to the next."""
_LEAST_PRIORITY = 0.02


@dataclasses.dataclass
class Pool:
    """`results` has a row for each opponent: the policy's recent wins, and its recent games."""

    results: Array
    snapshots: list[Weights]

    def record(self, results: Array) -> None:
        """Adds a rollout's wins and games."""
        self.results = self.results * _MEMORY + results

    def keep(self, weights: Weights) -> None:
        """Adds a snapshot, in place of the oldest once the pool is full."""
        self.snapshots = [*self.snapshots, weights][-MAX_SNAPSHOTS:]

    def win_rates(self) -> Array:
        """The policy's recent share of wins against each opponent."""
        wins, games = self.results.T
        rates: Array = wins / np.maximum(games, 1e-9)
        return rates

    def shares(self) -> Array:
        """How often to draw each opponent: by how much it still beats the policy."""
        priority = (1 - self.win_rates()) ** 2 + _LEAST_PRIORITY
        shares: Array = priority / priority.sum()
        return shares
