"""The state that a run starts from: new weights, a checkpoint's, or its own last save."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path

from dab_agents.names import Player
from dab_agents.ppo.checkpoint import load_checkpoint
from dab_agents.ppo.graph.weights import dimensions
from dab_agents.ppo.shipped import shipped_path
from dab_env.errors import SettingError
from dab_train.config import GRAPH, OBJECT, TrainConfig
from dab_train.networks.graph import GraphNetwork
from dab_train.networks.interface import Network
from dab_train.networks.planes import PlanesNetwork
from dab_train.runs.state import RunState


def make_network(config: TrainConfig, seed: int) -> Network:
    """The configuration's network, checked. `seed` is the one that it was first made with."""
    spec = config.network_spec
    return GraphNetwork(config) if spec is None else PlanesNetwork(config, spec, seed)


def first_state(config: TrainConfig) -> RunState:
    """A run that has not begun. With `init`, that checkpoint decides the network's shape."""
    if config.init is None:
        if config.network != GRAPH and {"width", "rounds"} & set(config.differences(TrainConfig())):
            warnings.warn(f"width and rounds are ignored by {config.network}", stacklevel=3)
        return RunState.first(config, make_network(config, config.seed).first_weights(), [])
    path = shipped_path(config.board, config.players) if config.init == "ppo" else config.init
    start = load_checkpoint(path)
    if start.network is None:
        if config.network != GRAPH:
            raise SettingError(f"{config.init} holds the graph network: leave out --network")
        width, rounds = dimensions(start.weights)
        config = dataclasses.replace(config, width=width, rounds=rounds)
    else:
        name, observation, chain_features = start.network
        if config.network == GRAPH and name not in ("mlp", "resnet"):
            raise SettingError(f"a checkpoint never imports code: add --network {name}")
        if config.chain_features > chain_features or config.observation not in (
            "planes",
            observation,
        ):
            raise SettingError(f"{config.init} keeps the observation that it has: leave that out")
        name = name if config.network == GRAPH else config.network
        config = dataclasses.replace(
            config, network=name, observation=observation, chain_features=chain_features
        )
    return RunState.first(config, start.tensors, start.history)


def with_objects(config: TrainConfig, objects: Sequence[Player]) -> TrainConfig:
    """A saved configuration, with the pool's objects, which a file can only name, put back."""
    missing = [name for name in config.opponent_names if name.startswith(OBJECT)]
    given = [each for each in objects if not isinstance(each, str)]
    if len(given) != len(missing):
        raise SettingError(
            f"this run's pool has {len(missing)} objects ({', '.join(missing) or 'none'}): "
            "give them again, in order, as in resume(folder, opponents=[...])"
        )
    pool = [given.pop(0) if name in missing else name for name in config.opponent_names]
    return dataclasses.replace(config, opponents=pool)


def moved_name(network: str, old: Path, new: Path) -> str:
    """A network's name in the folder `new`, given its name in the folder `old`."""
    file, _, attribute = network.removeprefix("py:").rpartition(":")
    if file.endswith(".py") and (old / file).exists() and old.resolve() != new.resolve():
        return f"py:{old / file}:{attribute}"
    return network
