"""The network that a run starts from: a new one, or the one that `init` names."""

import contextlib
import dataclasses
import inspect
from typing import Any

from dab_agents.networks.checkpoint import Checkpoint, load_checkpoint
from dab_agents.networks.network import Network
from dab_agents.networks.outputs import has_convolutions
from dab_agents.networks.shipped import shipped_path
from dab_agents.networks.spec import BUILT_IN, GRAPH, NetworkSpec, find_code, name_and_options
from dab_agents.networks.state_dicts import read_state_dict
from dab_agents.networks.torch_agent import default_observation
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError
from dab_env.observations import COUNTING_PLANES
from dab_train.config import TrainConfig


def first_network(config: TrainConfig) -> tuple[Network, list[dict[str, Any]]]:
    """The network, and the history of the runs that have shaped it so far."""
    if config.init is None:
        return _new_network(config), []
    path = shipped_path(config.board, config.players) if config.init == "ppo" else config.init
    if (state_dict := read_state_dict(path)) is not None:
        with contextlib.suppress(SettingError):  # weights from elsewhere are for plain planes
            network = build_network(config, config.seed)
            network.load(state_dict)
            return network, []
        network = _new_network(config)
        network.load(state_dict)
        return network, []
    start = load_checkpoint(path)
    network = build_network(_as_trained(config, start), start.first_seed, start.network.options)
    network.load(start.tensors)
    return network, start.history


def build_network(config: TrainConfig, seed: int, options: dict[str, Any] | None = None) -> Network:
    """A new network for the run's own game. `config`'s options override `options`."""
    code = config.network or GRAPH
    (name, bound), factory = name_and_options(code), find_code(code)
    options = (options or {}) | bound | dict(config.network_options)
    if name in BUILT_IN:  # its defaults are stored, since a later release may change them
        _, _, _, *keywords = inspect.signature(factory).parameters.values()
        options = {each.name: each.default for each in keywords} | options
    observation = config.observation or default_observation(getattr(factory, "func", factory))
    if observation in COUNTING_PLANES and config.chain_features is False:
        raise SettingError(
            f"{observation} has the chain features: give {setting('observation', 'planes')}"
        )
    adds_chains = bool(config.chain_features) and observation in ("planes", "flat")
    spec = NetworkSpec(name, observation, adds_chains, options)
    return Network(spec, config.board, config.players, seed, factory)


def _new_network(config: TrainConfig) -> Network:
    """Convolutions count badly, so they get `planes-v2`, unless they are tied to other planes."""
    network = build_network(config, config.seed)
    is_named = config.observation or isinstance(getattr(network.module, "observation", None), str)
    if has_convolutions(network.module) and not is_named and config.chain_features is not False:
        with contextlib.suppress(SettingError):
            return build_network(dataclasses.replace(config, observation="planes-v2"), config.seed)
    return network


def _as_trained(config: TrainConfig, start: Checkpoint) -> TrainConfig:
    """`config`, with the checkpoint's network and observation."""
    saved, code = start.network, start.code_to_use(config.network)
    if config.network in BUILT_IN:
        if config.network not in (saved.name, saved.name.removesuffix("-v0")):
            raise SettingError(
                f"{config.init} holds the {saved.name} network, not {config.network}"
            )
        code = saved.name
    has_chains = saved.chain_features or saved.observation in COUNTING_PLANES
    for name, value in {"observation": saved.observation, "chain_features": has_chains}.items():
        if getattr(config, name) not in (None, value):
            raise SettingError(f"{config.init} keeps its observation: leave out {setting(name)}")
    return dataclasses.replace(
        config,
        network=code,
        observation=saved.observation,
        chain_features=saved.chain_features or None,
    )
