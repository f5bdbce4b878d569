"""The opponent pool: who the policy plays besides itself, and how it fares against them."""

import contextlib
import dataclasses
from typing import Self

import numpy as np

from dab_agents.agent import Agent
from dab_agents.names import Player, make_agent
from dab_agents.ppo.tensor_file import Tensors
from dab_agents.warm_up import warm_up
from dab_env._internal.jit import Array
from dab_train.config import TrainConfig

MAX_SNAPSHOTS = 4
SNAPSHOT_EVERY = 50
"""Iterations."""
_MEMORY = 0.98
"""How much of the results is kept from one iteration to the next."""
_LEAST_PRIORITY = 0.02


@dataclasses.dataclass(frozen=True)
class Pool:
    """`results` has a row for each opponent: the policy's recent wins, and its recent games."""

    results: Array
    snapshots: list[Tensors]

    def after(self, iteration: int, results: Array, weights: Tensors) -> Self:
        """With an iteration's wins and games, and now and then its weights as a snapshot."""
        new = [weights] if iteration % SNAPSHOT_EVERY == 0 else []
        snapshots = [*self.snapshots, *new][-MAX_SNAPSHOTS:]
        return type(self)(self.results * _MEMORY + results, snapshots)

    def win_rates(self) -> Array:
        """The policy's recent share of wins against each opponent."""
        wins, games = self.results.T
        rates: Array = wins / np.maximum(games, 1e-9)
        return rates

    def shares(self, weights: tuple[float, ...] = ()) -> Array:
        """How often to draw each opponent: by `weights`, or by how much it still wins."""
        priority = np.array(weights) if weights else (1 - self.win_rates()) ** 2 + _LEAST_PRIORITY
        shares: Array = priority / priority.sum()
        return shares


def ready_agent(player: Player, config: TrainConfig, stack: contextlib.ExitStack) -> Agent:
    """An agent that can play the run's games, and has started. `stack` closes one that is named."""
    agent = make_agent(player, seed=config.seed)
    if isinstance(player, str):
        stack.enter_context(agent)
    agent.check(config.size, config.players)
    warm_up(agent, config.size, config.players)
    return agent
