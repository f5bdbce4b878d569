"""From a network's name to a torch module, and between a module and its saved arrays."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
from torch import nn

from dab_agents.external.loading import as_setting_error, load_object
from dab_agents.ppo.checkpoint import NetworkSpec
from dab_agents.ppo.planes.baselines import MLP, ResNet
from dab_agents.ppo.tensor_file import Tensors
from dab_env._internal.jit import Array
from dab_env.errors import SettingError
from dab_env.geometry import line_count
from dab_env.observations import Observer

NetworkClass: TypeAlias = Callable[[tuple[int, ...], int, int], nn.Module]
"""Takes an observation's shape, the number of lines and the number of players."""

_classes: dict[str, Any] = {"mlp": MLP, "resnet": ResNet}
"""Also those that were given as objects and cannot be imported, under names for this process."""


def name_of(network: NetworkClass | str) -> str:
    """A name that `build_module` takes."""
    if isinstance(network, str):
        return network
    if isinstance(network, nn.Module) or not callable(network):
        raise SettingError("network must be a class or its name, not a network that is made")
    for name, known in _classes.items():
        if known is network:
            return name
    target = f"{network.__module__}:{getattr(network, '__qualname__', type(network).__name__)}"
    try:
        if network.__module__ != "__main__" and load_object(target) is network:
            return f"py:{target}"
    except SettingError:
        pass  # It is a lambda, or was defined in a function.
    # A notebook can define a class again, and earlier runs must keep theirs.
    name = f"py:{target}#{len(_classes)}" if f"py:{target}" in _classes else f"py:{target}"
    _classes[name] = network
    return name


def build_module(spec: NetworkSpec, size: tuple[int, int], players: int, seed: int) -> nn.Module:
    """A new network in evaluation mode. Only a `py:` name imports anything."""
    if spec.name not in _classes and not spec.name.startswith("py:"):
        raise SettingError(f"unknown network {spec.name!r}: give mlp, resnet or py:FILE.py:CLASS")
    network = _classes.get(spec.name) or load_object(spec.name.removeprefix("py:"))
    shape = Observer(size, players, spec.observation, spec.chain_features).shape
    step = f"cannot make {spec.name} from (observation_shape, lines, players)"
    with as_setting_error(step), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed % 2**64)
        module = network(shape, line_count(*size), players)
        if not isinstance(module, nn.Module):
            raise TypeError(f"it makes a {type(module).__name__}, not a torch.nn.Module")
        trial = f"{spec.name} fails on observations of shape {(2, *shape)}"
        with as_setting_error(trial), torch.no_grad():
            module.eval()(torch.zeros(2, *shape))  # lazy layers make their weights now
    return module


def tensors_of(module: nn.Module) -> Tensors:
    """A copy of its parameters and buffers. Tied ones are stored under each name."""
    return {name: each.cpu().numpy().copy() for name, each in module.state_dict().items()}


def with_tensors(module: nn.Module, tensors: Mapping[str, Array]) -> nn.Module:
    """A copy of `module` that holds these arrays."""
    own = {name: tuple(each.shape) for name, each in module.state_dict().items()}
    saved = {name: each.shape for name, each in tensors.items()}
    if odd := sorted(name for name in own | saved if own.get(name) != saved.get(name)):
        raise SettingError(
            f"the saved weights do not fit {type(module).__name__}: {odd[0]} is "
            f"{saved.get(odd[0], 'missing')} in the file and {own.get(odd[0], 'missing')} in the "
            "network; use the network, board and observation that were trained"
        )
    module = copy.deepcopy(module)
    module.load_state_dict({name: torch.tensor(each) for name, each in tensors.items()})
    return module
