"""Chooses every setting that was not given, and refuses one that would have no effect."""

import contextlib
import dataclasses
import inspect
import math
from typing import Any, cast

from dab_agents.networks.checkpoint import Checkpoint, load_checkpoint
from dab_agents.networks.network import Network
from dab_agents.networks.shipped import shipped_path
from dab_agents.networks.spec import BUILT_IN, GRAPH, NetworkSpec, find_code, name_and_options
from dab_agents.networks.torch_agent import default_observation
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError
from dab_train.config import DEFAULT_POOL, PAST, ResolvedConfig, TrainConfig
from dab_train.distributed import cores_of_rank

# docs/training.md has the measurements behind these. Each table overrides those above it.
_BASE: dict[str, Any] = {
    "minutes": 10,
    "clock": "wall",
    "augment": True,
    "label_nodes": 1200,
    "search_nodes": 0,
    "replay": 0.25,
    "gae_lambda": 0.85,
    "trace_power": 0.5,
    "win_weight": 1.0,
    "clip": 0.2,
    "entropy": 0.02,
    "exploration": 0.02,
    "games": 128,
    "opponents": DEFAULT_POOL,
    "self_play": 0.75,
    "stage_steps": (100_000, 350_000),
    "earliest_start": 0.3,
    "late_start_steps": 0,
    "empty_starts": 0.05,
    "learning_rate": 0.01,
    "decay_power": 0.5,
    "weight_decay": 0.2,
    "minibatch": 384,
    "epochs": 1,
}
_TWO_PLAYERS_LARGE_BOARD = {"search_nodes": 3000}  # the solver seldom reaches its deciding moves
_TWO_PLAYERS_UNGUIDED = {
    "self_play": 1,  # Hard uses the solver, so it would be guidance too
    "games": 192,
    "minibatch": 512,
    "learning_rate": 8e-3,
    "entropy": 0.03,
    "stage_steps": (400_000, 1_400_000),
    "late_start_steps": 3_000_000,
    "decay_power": 0.75,
}
# Each step teaches more and costs twice the time, which suits only a budget of steps.
_PLAIN_PPO_BY_STEPS = {"epochs": 2, "empty_starts": 0.25, "late_start_steps": 0}
_MORE_PLAYERS = {"self_play": 0.2, "entropy": 0.01}
_FOUR_PLAYERS = {"entropy": 0.03}
_FINE_TUNING = {
    "learning_rate": 1.2e-3,
    "weight_decay": 0.1,
    "entropy": 0.01,
    "exploration": 0,
    "earliest_start": 0.03,
    "late_start_steps": 0,
    "games": 256,
    "minibatch": 1024,
    "self_play": 1,
    "label_nodes": 8000,
}
_FINE_TUNING_MORE_PLAYERS = {
    "learning_rate": 2e-3,
    "entropy": 0.004,
    "games": 1024,
    "minibatch": 2048,
    "gae_lambda": 0.95,
    "self_play": 0,
    "opponents": ("medium", "hard", PAST),
}
_ALPHAZERO = {
    "sims": 6,
    "games": 128,
    "replay": 0.5,
    "trace_power": 0,
    "stage_steps": (80_000, 250_000),
    "late_start_steps": 0,
    "decay_power": 0.5,
}
_LEAST_SHARD, _LEAST_GAMES = 96, 64
"""With fewer positions, or fewer games, a thread spends more time in Python than it saves."""
_MOST_SCALE = 4
_LONG_SEARCH = 6000


def first_network(config: TrainConfig) -> tuple[Network, Checkpoint | None]:
    """The network that the run starts from, and the checkpoint that `init` names, if any."""
    if config.init is None:
        return build_network(config, config.seed), None
    start = load_checkpoint(
        shipped_path(config.board, config.players) if config.init == "ppo" else config.init
    )
    saved = start.network
    code = start.code_to_use(config.network)
    if config.network in BUILT_IN:
        if config.network not in (saved.name, saved.name.removesuffix("-v0")):
            raise SettingError(
                f"{config.init} holds the {saved.name} network, not {config.network}"
            )
        code = saved.name
    has_chains = saved.chain_features or saved.observation == "planes-v1"
    for name, value in {"observation": saved.observation, "chain_features": has_chains}.items():
        if getattr(config, name) not in (None, value):
            raise SettingError(f"{config.init} keeps its observation: leave out {setting(name)}")
    inherited = dataclasses.replace(
        config,
        network=code,
        observation=saved.observation,
        chain_features=saved.chain_features or None,
    )
    network = build_network(inherited, start.first_seed, saved.options)
    network.load(start.tensors)
    return network, start


def build_network(config: TrainConfig, seed: int, options: dict[str, Any] | None = None) -> Network:
    """A new network for the run's own game. `config`'s options override `options`."""
    code = config.network or GRAPH
    (name, bound), factory = name_and_options(code), find_code(code)
    options = (options or {}) | bound | dict(config.network_options)
    if name in BUILT_IN:  # its defaults are stored, since a later release may change them
        _, _, _, *keywords = inspect.signature(factory).parameters.values()
        options = {each.name: each.default for each in keywords} | options
    observation = config.observation or default_observation(getattr(factory, "func", factory))
    if observation == "planes-v1" and config.chain_features is False:
        raise SettingError(
            f"planes-v1 has the chain features: give {setting('observation', 'planes')}"
        )
    adds_chains = bool(config.chain_features) and observation in ("planes", "flat")
    spec = NetworkSpec(name, observation, adds_chains, options)
    return Network(spec, config.board, config.players, seed, factory)


def resolve(given: TrainConfig, network: Network) -> ResolvedConfig:
    """`given`, with every setting chosen. Those that this run has no use for stay None."""
    choices = _recipe(given)
    choices |= _machine(given, choices)
    if given.opponents is not None:
        # A pool that is given is meant to be played.
        share = min(choices["self_play"], _BASE["self_play"])
        choices["self_play"] = 1 if given.opponents == () else share
    choices["curriculum"] = _suits_curriculum(given, network)
    settings = {name: value for name, value in choices.items() if getattr(given, name) is None}
    spec = network.spec
    settings |= {
        "network": spec.name if isinstance(given.network, str | None) else given.network,
        "network_options": spec.options,
        "observation": spec.observation,
        "chain_features": spec.chain_features or spec.observation == "planes-v1",
    }
    if given.steps is not None:
        settings |= {"minutes": None, "clock": given.clock}
    config = dataclasses.replace(given, **settings)

    unused = config.unused_settings()
    if "margins" not in network.output_names:
        unused["win_weight"] = "without a margins output"
    for name, reason in unused.items():
        is_off = name in ("search_nodes", "replay") and getattr(given, name) == 0
        if getattr(given, name) not in (None, ()) and not is_off:
            raise SettingError(f"{setting(name)} has no effect {reason}: leave it out")
    if config.self_play != 1 and not config.opponents:
        raise SettingError(f"{setting('self_play')} must be 1 if there are no opponents")
    if config.games is not None and config.games <= len(config.other_sizes):
        raise SettingError(f"games must be at least {1 + len(config.other_sizes)}, one a board")
    for size in config.boards[1:]:
        try:
            network.replica(size, config.players)
        except SettingError as error:
            name = "curriculum" if size in config.stages else "other_sizes"
            raise SettingError(f"{error}: leave out {setting(name)}") from None
    cleared: dict[str, Any] = dict.fromkeys(unused)
    return cast(ResolvedConfig, dataclasses.replace(config, **cleared))


def _recipe(config: TrainConfig) -> dict[str, Any]:
    has_two, is_tuning = config.players == 2, config.init is not None
    is_plain_ppo = has_two and not config.guidance and config.algorithm == "ppo"
    tables = (
        (_BASE, True),
        (_TWO_PLAYERS_LARGE_BOARD, has_two and math.prod(config.board) > 16),
        (_TWO_PLAYERS_UNGUIDED, has_two and not config.guidance),
        (_PLAIN_PPO_BY_STEPS, is_plain_ppo and config.steps is not None),
        (_MORE_PLAYERS, not has_two),
        (_FOUR_PLAYERS, config.players == 4),
        (_FINE_TUNING, is_tuning),
        (_FINE_TUNING_MORE_PLAYERS, is_tuning and not has_two),
        (_ALPHAZERO, config.algorithm == "alphazero"),
    )
    return {name: value for table, applies in tables if applies for name, value in table.items()}


def _machine(config: TrainConfig, recipe: dict[str, Any]) -> dict[str, Any]:
    """Threads for the cores, and enough work for each that Python's lock is not the limit."""
    cores = config.cores or cores_of_rank()
    # Larger batches learn less from a step, so they suit only a budget of wall-clock time.
    is_timed = config.steps is None and config.clock != "cpu"
    scale = min(max(cores // 2, 1), _MOST_SCALE) if is_timed else 1
    games = config.games or scale * recipe["games"]
    minibatch = config.minibatch or scale * recipe["minibatch"]
    mostly_acts = config.algorithm == "alphazero" or (config.search_nodes or 0) >= _LONG_SEARCH
    actors = min(cores if mostly_acts else (cores + 1) // 2, games // _LEAST_GAMES)
    shards = min(cores, minibatch // _LEAST_SHARD) if config.device == "cpu" else 1
    return {
        "cores": cores,
        "games": games,
        "minibatch": minibatch,
        "stage_steps": tuple(scale * steps for steps in recipe["stage_steps"]),
        "late_start_steps": scale * recipe["late_start_steps"],
        "actors": max(actors, 1),
        "learner_threads": max(shards, 1),
    }


def _suits_curriculum(config: TrainConfig, network: Network) -> bool:
    """Whether this is a new two-player network that can take the smaller boards."""
    stages = dataclasses.replace(config, curriculum=True).stages
    if stages and config.init is None and config.players == 2 and config.self_play != 0:
        with contextlib.suppress(SettingError):
            return all(network.replica(size, config.players) for size in stages)
    return False
