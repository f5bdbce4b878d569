"""The algorithms, and the interface for one of your own."""

from collections.abc import Callable
from typing import Any

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.network import Network
from dab_agents.networks.spec import Code, find_code
from dab_env.errors import SettingError
from dab_train.algorithms.alphazero import AlphaZero
from dab_train.algorithms.base import Algorithm
from dab_train.algorithms.ppo import PPO
from dab_train.config import ResolvedConfig

_BUILT_IN: dict[Code, Callable[..., Algorithm]] = {"ppo": PPO, "alphazero": AlphaZero}


def find_algorithm(code: Code) -> type[Algorithm]:
    """The class that a setting names, even through a `functools.partial`."""
    factory = _factory(code)
    kind = getattr(factory, "func", factory)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise SettingError(f"an algorithm must be a subclass of dab_train.Algorithm, not {kind!r}")
    return kind


def make_algorithm(config: ResolvedConfig, network: Network) -> Algorithm:
    """The run's algorithm, for that network."""
    with as_setting_error("cannot make the algorithm from (config, network)"):
        algorithm: Algorithm = _factory(config.algorithm)(config, network)
    return algorithm


def _factory(code: Code) -> Any:
    return _BUILT_IN.get(code) or find_code(code)
