"""What an algorithm remembers between iterations, as arrays that a run can save."""

import json
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.external.imports import USER_CODE_LOCK
from dab_agents.networks.evaluator import Evaluator, Prediction
from dab_agents.networks.network import Network
from dab_agents.networks.tensor_file import Tensors
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_train.algorithms.base import Algorithm
from dab_train.samples import ReplayBuffer, Samples

Replay: TypeAlias = dict[str, dict[tuple[int, int], Samples]]
"""What each of an algorithm's replay buffers holds, by the attribute's name."""

_GIVEN = ("config", "network", "reward")


class TargetNetwork:
    """A copy of a network that changes only at `update`."""

    def __init__(self, source: Network) -> None:
        self._source, self._copy = source, source.copy()
        self._evaluators: dict[tuple[int, int], Evaluator] = {}
        self.update()

    def update(self) -> None:
        """Takes the source's present weights."""
        self._copy.load(self._source.weights())

    def predict(self, positions: Batch) -> Prediction:
        """Its outputs for unfinished games, on any board that the source takes."""
        if (size := positions.size) not in self._evaluators:
            with USER_CODE_LOCK:  # making a network seeds generators that opponents draw from
                self._evaluators[size] = self._copy.replica(size, positions.players).evaluator()
        return self._evaluators[size].predict(positions)


def memory_of(algorithm: Algorithm) -> Tensors:
    """A copy of its attributes apart from replay buffers, with keys of the form KIND/NAME/PART."""
    memory: Tensors = {}
    for name, value in vars(algorithm).items():
        if isinstance(value, TargetNetwork | nn.Module):
            weights = _module(value).state_dict().items()
            memory |= {f"module/{name}/{key}": each.cpu().numpy().copy() for key, each in weights}
        elif isinstance(value, Tensor):
            memory[f"tensor/{name}/"] = value.detach().cpu().numpy().copy()
        elif isinstance(value, np.ndarray):
            memory[f"array/{name}/"] = value.copy()
        elif isinstance(value, int | float | np.number):
            memory[f"number/{name}/"] = np.array([value])
        elif isinstance(value, str | None):
            memory[f"json/{name}/"] = np.frombuffer(json.dumps(value).encode(), np.uint8)
        elif not (name in _GIVEN or callable(value) or isinstance(value, ReplayBuffer)):
            raise SettingError(
                f"{type(algorithm).__name__}.{name} is a {type(value).__name__}, which a run "
                "cannot save: use a number, an array, a tensor, a module, a TargetNetwork or a "
                "ReplayBuffer, or if it never changes, a class attribute"
            )
    return memory


def replay_of(algorithm: Algorithm) -> Replay:
    """What its replay buffers hold now."""
    buffers = vars(algorithm).items()
    return {name: dict(each.boards) for name, each in buffers if isinstance(each, ReplayBuffer)}


def restore(algorithm: Algorithm, memory: Tensors, replay: Replay) -> None:
    """Gives it back what `memory_of` and `replay_of` returned."""
    modules: dict[str, dict[str, Tensor]] = {}
    for key, array in memory.items():
        kind, name, part = key.split("/", 2)
        if kind == "module":
            modules.setdefault(name, {})[part] = torch.tensor(array)
        elif kind == "tensor":
            setattr(algorithm, name, torch.tensor(array, device=algorithm.network.device))
        elif kind == "json":
            setattr(algorithm, name, json.loads(array.tobytes()))
        else:
            setattr(algorithm, name, array.copy() if kind == "array" else array.item())
    for name in modules.keys() | replay.keys():
        if getattr(algorithm, name, None) is None:
            raise SettingError(f"{type(algorithm).__name__} must make {name} in its constructor")
    for name, weights in modules.items():
        _module(getattr(algorithm, name)).load_state_dict(weights)
    for name, boards in replay.items():
        getattr(algorithm, name).boards = dict(boards)


def _module(holder: TargetNetwork | nn.Module) -> nn.Module:
    return holder._copy.module if isinstance(holder, TargetNetwork) else holder
