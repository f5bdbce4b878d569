"""Chooses every setting that was not given, and refuses one that would have no effect."""

import contextlib
import dataclasses
from typing import Any, cast

from dab_agents.networks.network import Network
from dab_agents.networks.outputs import has_convolutions
from dab_agents.rewards import load_reward
from dab_arena.exact.suite import SIZES as EXAM_SIZES
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError
from dab_env.observations import COUNTING_PLANES
from dab_train.algorithms import find_algorithm
from dab_train.config import ResolvedConfig, TrainConfig
from dab_train.distributed import cores_of_rank
from dab_train.recipes import SETTINGS, read_recipe

DEFAULT_MINUTES = 10
SELF_PLAY_BESIDE_A_POOL = 0.75
_LEAST_SHARD, _LEAST_GAMES, _LEAST_GAMES_ON_A_GPU = 96, 64, 512
"""With fewer positions, or fewer games, a thread spends more time in Python than it saves."""
_MOST_SCALE = 4
_LONG_SEARCH = 6000
_MAY_BE_OFF = ("search_nodes", "replay", "late_start_steps", "curriculum", "response_steps")
"""A value of 0 asks for none of these, which a run that has no use for them obeys."""


def resolve(given: TrainConfig, network: Network, baseline: TrainConfig | None) -> ResolvedConfig:
    """`given`, with every setting chosen. Those that this run has no use for are None.

    The settings of `baseline` take the place of the recipe's, unless `given` names another recipe.
    """
    choices = _choices(given, network, baseline)
    spec = network.spec
    config = dataclasses.replace(
        given,
        **{name: value for name, value in choices.items() if getattr(given, name) is None},
        network=spec.name if isinstance(given.network, str | None) else given.network,
        network_options=spec.options,
        observation=spec.observation,
        chain_features=spec.chain_features or spec.observation in COUNTING_PLANES,
    )
    _check_reward(config)
    if config.self_play != 1 and not config.opponents:
        raise SettingError(f"{setting('self_play')} must be 1 if there are no opponents")
    for size in config.boards[1:]:
        try:
            network.replica(size, config.players)
        except SettingError as error:
            name = "curriculum" if size in config.stages else "other_sizes"
            raise SettingError(f"{error}: leave out {setting(name)}") from None

    algorithm = find_algorithm(cast(ResolvedConfig, config).algorithm)
    unused = algorithm.unused_settings(config, network) | config.unused_settings()
    if config.players > 2 or not any(size in EXAM_SIZES for size in config.boards):
        unused["hold_out_exam"] = "on a game that has no exam"
    _refuse_if_given(unused, given, baseline)
    config = dataclasses.replace(config, **{name: getattr(TrainConfig, name) for name in unused})
    return _with_threads(cast(ResolvedConfig, config))


def _choices(given: TrainConfig, network: Network, baseline: TrainConfig | None) -> dict[str, Any]:
    """The recipe's settings, fitted to the machine and to what was given."""
    recipe, cores = given.recipe or _suitable_recipe(given, network), given.cores or cores_of_rank()
    choices = read_recipe(recipe)
    choices |= {"recipe": recipe, "cores": cores, "clock": "wall"}
    # Larger batches learn less from a step, so they suit only a budget of wall-clock time.
    if given.steps is None and given.clock != "cpu":
        scale = min(max(cores // 2, 1), _MOST_SCALE) if given.device == "cpu" else _MOST_SCALE
        for name in ("games", "minibatch", "late_start_steps"):
            choices[name] *= scale
        choices["stage_steps"] = [scale * steps for steps in choices["stage_steps"]]
    if baseline and given.recipe in (None, baseline.recipe):
        choices |= _inherited(given, baseline)
    choices["minutes"] = DEFAULT_MINUTES if given.steps is None else None
    if given.opponents == ():
        choices["self_play"] = 1
    elif given.opponents is not None and choices["self_play"] == 1:
        choices["self_play"] = SELF_PLAY_BESIDE_A_POOL
    choices["curriculum"] = choices["curriculum"] and _can_follow_curriculum(given, network)
    return choices


def _suitable_recipe(given: TrainConfig, network: Network) -> str:
    if given.init is not None:
        return "fine-tune" if given.players == 2 else "league"
    if given.players > 2:
        return "multiplayer"
    if given.guidance is False:
        settings = find_algorithm(given.algorithm or "ppo").settings
        if "sims" in settings:
            return "alphazero"
        return "plain-timed" if "clip" in settings and given.steps is None else "plain"
    return "tower" if has_convolutions(network.module) else "guided"


def _inherited(given: TrainConfig, baseline: TrainConfig) -> dict[str, Any]:
    names = {*SETTINGS, "recipe", "clock", "cores"}
    if given.cores in (None, baseline.cores) and given.device == baseline.device:
        names |= {"actors", "learner_threads"}
    names -= baseline.code().keys()  # the baseline may be from a file, which never runs code
    return {name: value for name in names if (value := getattr(baseline, name)) is not None}


def _can_follow_curriculum(given: TrainConfig, network: Network) -> bool:
    """Whether there are smaller boards that the network takes. Their games are all self-play."""
    stages = dataclasses.replace(given, curriculum=True).stages
    if stages and given.self_play != 0:
        with contextlib.suppress(SettingError):
            return all(network.replica(size, given.players) for size in stages)
    return False


def _check_reward(config: TrainConfig) -> None:
    reward = load_reward(config.reward)
    reward.check(config.board, config.players)
    for name in () if reward.is_win else ("guidance", "exam"):
        if getattr(config, name):
            raise SettingError(
                f"{name} knows only the ordinary game, so it would override the reward "
                f"{reward.name}: give {setting(name, False)}"
            )


def _refuse_if_given(
    unused: dict[str, str], given: TrainConfig, baseline: TrainConfig | None
) -> None:
    """A setting that the baseline has too is no mistake: it has only ceased to apply."""
    for name, value in given.differences(TrainConfig()).items():
        is_off = value == [] or (value == 0 and name in _MAY_BE_OFF)
        is_baselines = baseline is not None and baseline.to_dict()[name] == value
        if name in unused and not (is_off or is_baselines):
            raise SettingError(f"{setting(name)} has no effect {unused[name]}: leave it out")


def _with_threads(config: ResolvedConfig) -> ResolvedConfig:
    """Threads for the cores, each with enough work that Python's lock is not the limit."""
    cores, is_on_cpu = config.cores or 1, config.device == "cpu"
    mostly_acts = config.sims or (config.search_nodes or 0) >= _LONG_SEARCH or not is_on_cpu
    least_games = _LEAST_GAMES if is_on_cpu else _LEAST_GAMES_ON_A_GPU
    actors = min(cores if mostly_acts else (cores + 1) // 2, config.games // least_games)
    shards = min(cores, config.minibatch // _LEAST_SHARD) if is_on_cpu else 1
    return dataclasses.replace(
        config,
        actors=config.actors or max(actors, 1),
        learner_threads=config.learner_threads or max(shards, 1),
    )
