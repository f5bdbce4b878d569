"""All that a run needs in order to go on."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np

from dab_agents.agent import Agent
from dab_agents.names import Player, runs_code
from dab_agents.networks.checkpoint import first_seed
from dab_agents.networks.network import Network
from dab_agents.networks.tensor_file import Tensors
from dab_agents.pool import load_opponent
from dab_agents.warm_up import warm_up
from dab_env._internal.jit import Array
from dab_train.actor import Experience
from dab_train.algorithms.memory import Replay, memory_of, replay_of
from dab_train.config import ResolvedConfig, TrainConfig
from dab_train.learner import Learner
from dab_train.schedule import Schedule

MAX_SNAPSHOTS, MAX_LEAGUE = 4, 65
SNAPSHOT_EVERY = 50
"""Iterations between the snapshots that play as `past`. A league takes its own."""
_RESULTS_KEPT = 0.98
"""How much of the results against the pool is kept from one iteration to the next."""


@dataclasses.dataclass(frozen=True)
class Totals:
    """How far a run has come, over all its ranks and resumptions."""

    iterations: int = 0
    steps: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    ranks: int = 1

    def plus(self, **more: Any) -> Self:
        """With these added."""
        return dataclasses.replace(self, **{key: getattr(self, key) + more[key] for key in more})


@dataclasses.dataclass(frozen=True)
class RunState:
    """A run between two iterations. Its random numbers follow from the seed and the iteration."""

    config: ResolvedConfig
    chosen: list[str]
    """The settings that were not given."""
    code: str | None
    """A digest of the code of the network and the losses."""
    weights: Tensors
    acting: Tensors
    """The weights of one iteration earlier, which play the next rollout."""
    average: Tensors
    """The weights that are evaluated and published."""
    optimizer: Tensors
    snapshots: list[Tensors]
    results: Array
    """For each opponent: the policy's recent wins, and its recent games."""
    memory: Tensors
    """The algorithm's attributes."""
    acting_memory: Tensors
    """Those of one iteration earlier."""
    replay: Replay
    totals: Totals
    ancestry: list[dict[str, Any]]
    """The history of the checkpoint that the run began from."""
    directory: str
    """Where the run was started. Relative paths in the pool are resolved from there."""
    probe: list[float] | None = None
    """Of `average`, in a state that was loaded."""

    @classmethod
    def first(
        cls,
        given: TrainConfig,
        config: ResolvedConfig,
        network: Network,
        ancestry: list[dict[str, Any]],
        code: str,
    ) -> Self:
        """A run that has not begun."""
        weights, unset = network.weights(), TrainConfig().to_dict()
        was_given = set(given.differences(TrainConfig()))
        return cls(
            config=config,
            chosen=[
                name
                for name, value in config.to_dict().items()
                if value != unset[name] and name not in was_given
            ],
            code=code,
            weights=weights,
            acting=weights,
            average=weights,
            optimizer={},
            snapshots=[weights],
            results=np.zeros((len(config.pool.members), 2)),
            memory={},
            acting_memory={},
            replay={},
            totals=Totals(),
            ancestry=ancestry,
            directory=str(Path.cwd()),
        )

    @property
    def progress(self) -> float:
        """How much of the run is done, from 0 to 1."""
        config, totals = self.config, self.totals
        if config.minutes is None:
            return min(totals.steps / (config.steps or 1), 1)
        spent = totals.cpu_seconds if config.clock == "cpu" else totals.seconds
        return min(spent / 60 / config.minutes, 1)

    @property
    def first_seed(self) -> int:
        """The seed that the network was first made with, in this run or in an earlier one."""
        return first_seed(self.history())

    def describe_totals(self) -> str:
        """Steps and minutes so far."""
        return f"{self.totals.steps:,} steps in {self.totals.seconds / 60:.1f} minutes"

    def history(self, **notes: Any) -> list[dict[str, Any]]:
        """For a checkpoint. `notes` go into this run's entry."""
        config = self.config
        run = {
            "command": config.command(self.chosen),
            "config": config.to_dict(),
            "chosen": self.chosen,
            "seed": config.seed,
            "code": self.code,
            "finished": self.progress == 1,
        }
        return [*self.ancestry, run | dataclasses.asdict(self.totals) | notes]

    def win_rates(self) -> Array:
        """The policy's recent share of wins against each opponent."""
        rates: Array = self.results[:, 0] / np.maximum(self.results[:, 1], 1e-9)
        return rates

    def is_response(self, snapshot: int) -> bool:
        """A league's snapshots are the run's start, and then each round's policy and response."""
        return bool(self.config.response_steps) and snapshot > 0 and snapshot % 2 == 0

    def after_rollout(self, played: Experience, ranks: int) -> Self:
        """With an iteration's games counted, and ready for the next rollout."""
        totals = self.totals.plus(iterations=1, steps=played.steps)
        snapshots = self.snapshots
        if totals.iterations % SNAPSHOT_EVERY == 0 and not self.config.response_steps:
            snapshots = [*snapshots, self.weights][-MAX_SNAPSHOTS:]
        return dataclasses.replace(
            self,
            acting=self.weights,
            acting_memory=self.memory,
            snapshots=snapshots,
            results=self.results * _RESULTS_KEPT + played.results,
            totals=dataclasses.replace(totals, ranks=ranks),
        )

    def after_update(self, learner: Learner, schedule: Schedule) -> Self:
        """With all that the learner and its algorithm now hold."""
        weights = learner.network.weights()
        return dataclasses.replace(
            self,
            weights=weights,
            average=schedule.published(self.average, weights, self.totals.iterations - 1),
            optimizer=learner.optimizer.state(),
            memory=memory_of(learner.algorithm),
            replay=replay_of(learner.algorithm),
        )

    def later(self, seconds: float, cpu_seconds: float) -> Self:
        """With that much more time spent."""
        totals = self.totals.plus(seconds=seconds, cpu_seconds=cpu_seconds)
        return dataclasses.replace(self, totals=totals)

    def load_opponent(self, player: Player, stack: contextlib.ExitStack) -> Agent:
        """An agent that can play the run's games, and has loaded its kernels."""
        # Code is found from where it was named just now: a stored folder must not choose it.
        is_stored = (
            isinstance(player, str) and not runs_code(player) and Path(self.directory).is_dir()
        )
        config = self.config
        with contextlib.chdir(self.directory if is_stored else "."):
            agent = load_opponent(player, config.size, config.players, stack, config.seed)
        warm_up(agent, config.size, config.players)
        return agent
