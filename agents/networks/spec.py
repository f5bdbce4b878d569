"""Which network: its name, its options and what it observes. Only `find_code` imports anything."""

import contextlib
import dataclasses
import functools
import importlib
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from dab_agents.external.loading import load_object
from dab_agents.networks.scripts import DEFINITION_ONLY, load_definition, target_in_script
from dab_env._internal.files import AnyPath
from dab_env.errors import SettingError
from dab_env.observations import Observation

Code: TypeAlias = Callable[..., Any] | str
"""A class or a function, or its name, such as `resnet` or `py:net.py:Net`."""

GRAPH = "graph"
BUILT_IN = {
    GRAPH: "dab_agents.networks.graph.module:GraphNetwork",
    "mlp": "dab_agents.networks.baselines:MLP",
    "resnet": "dab_agents.networks.baselines:ResNet",
    "resnet-v0": "dab_agents.networks.baselines:ResNetV0",
}

_unimportable: dict[str, Any] = {}
"""Code that was passed in and that this process cannot import, by the names that it was given."""


@dataclasses.dataclass(frozen=True)
class NetworkSpec:
    """All that is needed to make a network again."""

    name: str
    observation: Observation
    chain_features: bool
    options: dict[str, Any]
    """Keyword arguments for its constructor."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", storable_options(self.options))


def storable_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as a file will give them back, so that a tuple is a list from the start."""
    try:
        return dict(json.loads(json.dumps({**options}, allow_nan=False)))
    except (TypeError, ValueError):
        raise SettingError(
            f"network_options must map names to numbers, text, Booleans or lists, not {options!r}"
        ) from None


def name_and_options(network: Code) -> tuple[str, dict[str, Any]]:
    """A `functools.partial` whose keywords can be stored becomes its class and those options."""
    if isinstance(network, functools.partial) and not network.args:
        try:
            return name_of(network.func), storable_options(network.keywords)
        except SettingError:
            pass
    return name_of(network), {}


def name_of(code: Code) -> str:
    """A name that `find_code` takes."""
    if isinstance(code, str):
        return code
    if not callable(code):
        raise SettingError(f"give a class or a function, or its name, not {code!r}")
    for name, known in _unimportable.items():
        if known is code:
            return name
    named = getattr(code, "func", code)
    target = f"{named.__module__}:{getattr(named, '__qualname__', type(named).__name__)}"
    name, importable = f"py:{target}", None
    if named.__module__ == "__main__":
        name = f"py:{target_in_script(code) or target}"
    else:
        with contextlib.suppress(AttributeError, ImportError):  # as for a lambda
            importable = _import(target)
    if importable is code:
        return next((each for each in BUILT_IN if BUILT_IN[each] == target), name)
    if importable or name in _unimportable:  # as when a notebook defines a class again
        name += f"#{len(_unimportable)}"
    _unimportable[name] = code
    return name


def find_code(name: Code) -> Any:
    """The class or function with this name, or the one that was passed in."""
    if not isinstance(name, str):
        return name
    if name in _unimportable:
        return _unimportable[name]
    if name in BUILT_IN:
        return _import(BUILT_IN[name])
    if not name.startswith("py:"):
        raise SettingError(
            f"unknown network or loss {name!r}: give py:FILE.py:NAME, "
            "or one of the networks graph, mlp and resnet"
        )
    load = load_definition if name.endswith(DEFINITION_ONLY) else load_object
    return load(name.removeprefix("py:"))


def needs_import(name: str) -> bool:
    """Whether `find_code` would run the user's code, which a name from a file must never do."""
    return name not in BUILT_IN and name not in _unimportable


def agent_name(path: AnyPath, network: str) -> str:
    """The name that plays a checkpoint or run folder of that network."""
    return f"ppo:{path}" + ("" if network in BUILT_IN else f",network={network}")


def _import(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))
