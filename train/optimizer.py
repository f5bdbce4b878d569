"""The optimisers: Muon with Adam, and any of torch's. All their state is plain named arrays."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.spec import find_code
from dab_agents.networks.state_dicts import uncompiled_name
from dab_agents.networks.tensor_file import Tensors
from dab_env._internal.spelling import setting
from dab_env.errors import FormatError, SettingError, did_you_mean
from dab_train.config import PARTS, ResolvedConfig

_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99
_NEWTON_SCHULZ = ((7.8251, -22.1987, 16.0329), (3.4002, -2.5252, 0.5062), (2.3864, -1.7323, 0.4195))
"""Three polynomials that map singular values from 0.015 to 1 into 0.84 to 1.16."""
_MUON_SCALE = 0.2  # gives its updates the size of Adam's, so that one learning rate serves both
_LEAST_MUON_SIDE = 8


def make_optimizer(config: ResolvedConfig, module: nn.Module) -> "Optimizer":
    """The run's optimiser for that module."""
    named = named_parameters(module)
    if config.optimizer not in PARTS["optimizer"]:
        trained = [each for each in named.values() if each.requires_grad]
        return TorchOptimizer(trained, config.learning_rate, find_code(config.optimizer))
    matrices = _hidden_matrices(module) if config.optimizer == "muon" else {}
    dtype = torch.bfloat16 if config.precision == "bfloat16" else torch.float32
    return MuonWithAdam(named, config.learning_rate, config.weight_decay or 0, matrices, dtype)


def named_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    """By the names that they have without `torch.compile`."""
    return {uncompiled_name(name): each for name, each in module.named_parameters()}


class Optimizer:
    """Updates `parameters` from one flat gradient, which has them in that order."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = parameters
        self._sizes = [each.numel() for each in parameters]

    def step(self, gradient: Tensor, is_used: Sequence[bool], share: float) -> None:
        """One update of the parameters that are used, at that share of the learning rate."""
        raise NotImplementedError

    def state(self) -> Tensors:
        """A copy of all that it remembers."""
        raise NotImplementedError

    def restore(self, state: Tensors) -> None:
        """Takes up what `state` returned."""
        raise NotImplementedError

    def _by_parameter(self, flat: Tensor) -> list[Tensor]:
        parts = torch.split(flat, self._sizes)
        return [part.view(each.shape) for part, each in zip(parts, self.parameters, strict=True)]


class MuonWithAdam(Optimizer):
    """Muon takes the parameters in `matrices`, which gives their shapes, and AdamW the rest.

    torch's own Muon takes one matrix at a time, which costs more than the backward pass at this
    size. Here all the matrices of one shape are orthogonalised as one stack.
    """

    def __init__(
        self,
        named: Mapping[str, Tensor],
        learning_rate: float,
        weight_decay: float,
        matrices: Mapping[str, tuple[int, ...]],
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._names = sorted(named, key=lambda name: matrices.get(name, ()))  # Adam's come first
        super().__init__([named[name] for name in self._names])
        self._learning_rate, self._weight_decay, self._dtype = learning_rate, weight_decay, dtype
        self._matrices, self._updates = matrices, 0
        groups = itertools.groupby(self._names, lambda name: matrices.get(name, ()))
        self._groups = {
            shape: sum(named[name].numel() for name in names) for shape, names in groups
        }
        """How many numbers each shape of matrix has. The shape of Adam's is ()."""
        device = self.parameters[0].device
        self._mean, self._squares = torch.zeros(2, sum(self._sizes), device=device)

    @torch.no_grad()
    def step(self, gradient: Tensor, is_used: Sequence[bool], share: float) -> None:
        self._updates += 1
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        sizes = list(self._groups.values())
        by_group = (torch.split(each, sizes) for each in (gradient, self._mean, self._squares))
        rate = self._learning_rate * share
        flat = torch.cat([*map(self._direction, self._groups, *by_group)]).mul_(rate)
        directions = self._by_parameter(flat)
        for each, direction in itertools.compress(
            zip(self.parameters, directions, strict=True), is_used
        ):
            if each.ndim > 1:  # biases and gains do not decay
                each.mul_(1 - rate * self._weight_decay)
            each.sub_(direction)

    def _direction(
        self, shape: tuple[int, ...], gradient: Tensor, mean: Tensor, squares: Tensor
    ) -> Tensor:
        if shape:
            stack = gradient.lerp(mean, _MOMENTUM).view(-1, *shape)
            scale: float = _MUON_SCALE * max(shape) ** 0.5
            return _orthogonalise(stack, self._dtype).flatten() * scale
        squares.lerp_(gradient.square(), 1 - _SQUARES_MOMENTUM)
        spread = (squares / (1 - _SQUARES_MOMENTUM**self._updates)).sqrt_().add_(1e-8)
        return mean / spread / (1 - _MOMENTUM**self._updates)

    def state(self) -> Tensors:
        moments = self._moments(
            *(each.to("cpu", copy=True) for each in (self._mean, self._squares))
        )
        return {name: each.numpy() for name, each in moments.items()} | {
            "updates": np.array([self._updates])
        }

    def restore(self, state: Tensors) -> None:
        moments = self._moments(self._mean, self._squares)
        shapes = {name: each.shape for name, each in moments.items()} | {"updates": (1,)}
        if {name: each.shape for name, each in state.items()} != shapes:
            raise FormatError("the run's saved optimiser is damaged, or is for another network")
        self._updates = int(state["updates"][0])
        for name, moment in moments.items():
            moment.copy_(torch.tensor(state[name]))

    def _moments(self, mean: Tensor, squares: Tensor) -> dict[str, Tensor]:
        """Views of the two flat tensors, by the names that they are saved under."""
        moments = {}
        for name, *own in zip(self._names, *map(self._by_parameter, (mean, squares)), strict=True):
            moments[f"mean.{name}"] = own[0]
            if name not in self._matrices:
                moments[f"squares.{name}"] = own[1]
        return moments


class TorchOptimizer(Optimizer):
    """A `torch.optim.Optimizer` that `factory(parameters, lr=)` makes."""

    def __init__(self, parameters: Sequence[Tensor], learning_rate: float, factory: Any) -> None:
        super().__init__(parameters)
        if "lr" in getattr(factory, "keywords", ()):
            raise SettingError(f"the run sets the optimiser's lr: give {setting('learning_rate')}")
        with as_setting_error("cannot make the optimiser from (parameters, lr=)"):
            self._optimizer = factory(list(parameters), lr=learning_rate)
            self._highest_rates = [group["lr"] for group in self._optimizer.param_groups]

    def step(self, gradient: Tensor, is_used: Sequence[bool], share: float) -> None:
        gradients = self._by_parameter(gradient)
        for each, own, is_set in zip(self.parameters, gradients, is_used, strict=True):
            each.grad = own.to(each.dtype) if is_set else None
        for group, rate in zip(self._optimizer.param_groups, self._highest_rates, strict=True):
            group["lr"] = rate * share
        with as_setting_error("the optimiser fails"):
            self._optimizer.step()

    def state(self) -> Tensors:
        """The state dict's tensors, and under `outline` its other contents as JSON."""
        arrays: Tensors = {}
        with as_setting_error("the optimiser's state cannot be saved"):
            outline = json.dumps(_outline(self._optimizer.state_dict(), arrays))
        return arrays | {"outline": np.frombuffer(outline.encode(), np.uint8)}

    def restore(self, state: Tensors) -> None:
        with as_setting_error("the run's saved optimiser is not this one"):
            saved = _filled(json.loads(state["outline"].tobytes()), state)
            self._optimizer.load_state_dict(saved)


def _outline(value: Any, arrays: Tensors) -> Any:
    """`value` as JSON can hold it. A container or a tensor becomes a pair of kind and contents."""
    if isinstance(value, Tensor):
        arrays[key := str(len(arrays))] = value.detach().cpu().numpy().copy()
        return "tensor", key
    if isinstance(value, Mapping):
        return "dict", [_outline(pair, arrays) for pair in value.items()]
    if isinstance(value, list | tuple):
        return type(value).__name__, [_outline(each, arrays) for each in value]
    return value


def _filled(outline: Any, arrays: Tensors) -> Any:
    """The inverse of `_outline`."""
    if not isinstance(outline, list):
        return outline
    kind, contents = outline
    if kind == "tensor":
        return torch.tensor(arrays[contents])
    container = {"dict": dict, "list": list, "tuple": tuple}[kind]
    return container(_filled(each, arrays) for each in contents)


def _hidden_matrices(module: nn.Module) -> dict[str, tuple[int, ...]]:
    """The parameters that suit Muon, each with the shape of the matrices that it is made of."""
    for_adam, stacks = _listed(module, "adam_parameters"), _listed(module, "stacked_parameters")
    embeddings = {id(each.weight) for each in module.modules() if isinstance(each, nn.Embedding)}
    shapes = {
        name: tuple(each.shape[-2:]) if name in stacks else (len(each), math.prod(each.shape[1:]))
        for name, each in named_parameters(module).items()
        if each.ndim > 1 and id(each) not in embeddings and name not in for_adam
    }
    return {name: shape for name, shape in shapes.items() if min(shape) >= _LEAST_MUON_SIDE}


def _listed(module: nn.Module, attribute: str) -> set[str]:
    """The names of parameters that the module lists in that attribute."""
    listed, names = getattr(module, attribute, ()), named_parameters(module)
    listed = {listed} if isinstance(listed, str) else set(listed)
    if unknown := min(listed - names.keys(), default=None):
        guess = did_you_mean(f"{unknown}.weight", names)
        raise SettingError(f"{attribute} lists {unknown!r}, which is no parameter's name{guess}")
    return listed


def _orthogonalise(stack: Tensor, dtype: torch.dtype) -> Tensor:
    """Brings all but the smallest singular values of each matrix close to 1."""
    is_tall = stack.shape[1] > stack.shape[2]
    stack = (stack / (stack.square().sum((1, 2), keepdim=True).sqrt() + 1e-12)).to(dtype)
    for linear, cubic, quintic in _NEWTON_SCHULZ:
        gram = stack.mT @ stack if is_tall else stack @ stack.mT  # the smaller of the two
        polynomial = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        polynomial.diagonal(0, 1, 2).add_(linear)
        stack = stack @ polynomial if is_tall else polynomial @ stack
    return stack.float()
