"""All that a run needs in order to go on, and its form on disk."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from dab_agents.ppo.checkpoint import (
    Checkpoint,
    checked_weights,
    load_checkpoint,
    read_tensors,
    write_tensors,
)
from dab_agents.ppo.shipped import shipped_path
from dab_agents.ppo.graph.weights import Weights, dimensions, random_weights
from dab_env.errors import FormatError
from dab_env._internal.jit import Array
from dab_train.config import TrainConfig
from dab_train.selfplay.pool import Pool
from dab_train.selfplay.samples import Sample

FORMAT = "dots-and-boxes run"
FORMAT_VERSION = 1
_KEYS = {name: name for name in Sample.dtype.names or ()} | {"log_prob": "log_chance"}


@dataclasses.dataclass
class Totals:
    """How far a run has come, over all its ranks and sittings."""

    iterations: int = 0
    steps: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    ranks: int = 1


@dataclasses.dataclass
class RunState:
    """A run between two iterations. Its random numbers follow from the seed and the iteration."""

    config: TrainConfig
    weights: Weights
    acting: Weights
    """The weights of one iteration earlier, which play the next rollout."""
    optimizer: dict[str, Array]
    pool: Pool
    replay: Array
    totals: Totals
    ancestry: list[dict[str, Any]]
    """The history of the checkpoint that the run began from."""

    @property
    def progress(self) -> float:
        """How much of the run is done, from 0 to 1."""
        return self.config.progress(self.totals.steps, self.totals.seconds, self.totals.cpu_seconds)

    def checkpoint(self) -> Checkpoint:
        """The policy, with the story of its making."""
        config = self.config
        run = {"command": config.command(), "config": dataclasses.asdict(config)}
        history = [*self.ancestry, run | {"seed": config.seed} | dataclasses.asdict(self.totals)]
        return Checkpoint(self.weights, config.board, config.players, history)


def first_state(config: TrainConfig) -> RunState:
    """A run that has not begun."""
    if config.init is None:
        rng = np.random.default_rng(config.seed)
        weights, ancestry = random_weights(config.width, config.rounds, rng), []
    else:
        shipped = config.init == "ppo"
        start = load_checkpoint(
            shipped_path(config.board, config.players) if shipped else config.init
        )
        weights, ancestry = start.weights, start.history
        width, rounds = dimensions(weights)
        config = dataclasses.replace(config, width=width, rounds=rounds)
    pool = Pool(np.zeros((len(config.opponents), 2)), [weights])
    return RunState(config, weights, weights, {}, pool, Sample.zeros(0), Totals(), ancestry)


def save_state(path: Path, state: RunState) -> None:
    """Writes the state, atomically."""
    groups = {
        "weights": state.weights._asdict(),
        "acting": state.acting._asdict(),
        "optimizer": state.optimizer,
        "replay": {key: np.ascontiguousarray(state.replay[name]) for name, key in _KEYS.items()},
        "pool": {"results": state.pool.results},
    } | {f"snapshot{index}": each._asdict() for index, each in enumerate(state.pool.snapshots)}
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "config": dataclasses.asdict(state.config),
        "totals": dataclasses.asdict(state.totals),
        "ancestry": state.ancestry,
        "snapshots": len(state.pool.snapshots),
    }
    tensors = {f"{group}/{name}": each for group in groups for name, each in groups[group].items()}
    write_tensors(path, tensors, header)


def load_state(path: Path) -> RunState:
    """Reads what `save_state` wrote."""
    tensors, header = read_tensors(path, FORMAT, FORMAT_VERSION)

    def group(name: str) -> dict[str, Array]:
        prefix = f"{name}/"
        return {
            key.removeprefix(prefix): each
            for key, each in tensors.items()
            if key.startswith(prefix)
        }

    try:
        config = TrainConfig(**header["config"])
        names = ["weights", "acting", *(f"snapshot{index}" for index in range(header["snapshots"]))]
        weights, acting, *snapshots = (
            checked_weights(group(name), config.width, config.rounds) for name in names
        )
        replay = Sample.zeros(len(tensors["replay/status"]))
        for name, key in _KEYS.items():
            replay[name] = tensors[f"replay/{key}"]
        pool = Pool(tensors["pool/results"].reshape(len(config.opponents), 2), snapshots)
        totals = Totals(**header["totals"])
        return RunState(
            config, weights, acting, group("optimizer"), pool, replay, totals, header["ancestry"]
        )
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None
