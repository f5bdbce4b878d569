"""Muon for the hidden matrices and Adam for the rest.

torch's own Muon takes one matrix at a time, which costs more than the backward pass at this size.
Here the rounds' matrices are orthogonalised as stacks, and all state is plain named arrays.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from dab_env._internal.jit import Array
from dab_env.errors import FormatError

_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99
_NEWTON_SCHULZ = ((7.8251, -22.1987, 16.0329), (3.4002, -2.5252, 0.5062), (2.3864, -1.7323, 0.4195))
"""Minimax quintics that take 0.015 to 1 within 0.16 of 1. Five steps learn no better than three."""
_MUON_SCALE = 0.2  # gives its updates the size of Adam's, so that one learning rate serves both


def _orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Brings all but the smallest singular values close to 1."""
    is_tall = matrices.shape[-2] > matrices.shape[-1]
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    stack = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-12)
    stack = (stack.mT if is_tall else stack).to(dtype).contiguous()
    for linear, cubic, quintic in _NEWTON_SCHULZ:
        gram = stack @ stack.mT
        stack = stack.baddbmm(
            gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), stack, beta=linear
        )
    return torch.reshape(stack.mT if is_tall else stack, matrices.shape)


class Optimizer:
    """Updates named parameters. Muon takes those in `matrices`, each viewed in the shape there."""

    def __init__(
        self,
        parameters: Mapping[str, Tensor],
        matrices: Mapping[str, tuple[int, ...]],
        dtype: torch.dtype,
    ) -> None:
        self._parameters, self._matrices, self._dtype = parameters, matrices, dtype
        self._state = {f"mean.{name}": torch.zeros_like(each) for name, each in parameters.items()}
        for name, parameter in parameters.items():
            if name not in matrices:
                self._state[f"squares.{name}"] = torch.zeros_like(parameter)
        self._state["updates"] = torch.zeros(1, dtype=torch.int64)

    @torch.no_grad()
    def step(self, learning_rate: float, weight_decay: float) -> None:
        """One update."""
        updates = int(self._state["updates"].add_(1))
        for name, parameter in self._parameters.items():
            if (gradient := parameter.grad) is None:  # frozen, or unused
                continue
            mean = self._state[f"mean.{name}"].lerp_(gradient, 1 - _MOMENTUM)
            if (squares := self._state.get(f"squares.{name}")) is not None:
                squares.lerp_(gradient.square(), 1 - _SQUARES_MOMENTUM)
                spread = (squares / (1 - _SQUARES_MOMENTUM**updates)).sqrt_().add_(1e-8)
                update = mean / spread / (1 - _MOMENTUM**updates)
            else:
                matrix = gradient.lerp(mean, _MOMENTUM).reshape(self._matrices[name])
                update = _orthogonalise(matrix, self._dtype).reshape(parameter.shape)
                update *= _MUON_SCALE * max(matrix.shape[-2:]) ** 0.5
            decay = weight_decay if parameter.ndim > 1 else 0  # biases and gains are left alone
            parameter.mul_(1 - learning_rate * decay).sub_(update * learning_rate)

    def state(self) -> dict[str, Array]:
        """A copy of all that it remembers."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._state.items()}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Takes up a saved state, if there is one."""
        shapes = {name: each.shape for name, each in self._state.items()}
        if state and {name: each.shape for name, each in state.items()} != shapes:
            raise FormatError("the run's saved optimiser is damaged, or is for another network")
        for name, array in state.items():
            self._state[name].copy_(torch.tensor(array))
