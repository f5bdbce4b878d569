"""The graph network's gradients on a CPU: a minibatch is shared out among threads that run kernels.

Torch sees one differentiable function, so the loss and the optimiser are the same as on a GPU.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.ppo.graph.backward import Backward, backward
from dab_agents.ppo.graph.inference import forward, new_activations
from dab_agents.ppo.graph.weights import Weights, aligned_zeros, as_weights, shapes
from dab_agents.ppo.prediction import ILLEGAL, Prediction
from dab_env._internal.jit import Array
from dab_env.geometry import MAX_PLAYERS
from dab_train.config import TrainConfig
from dab_train.networks.graph_inputs import SampleEncoder
from dab_train.networks.interface import Forward

_LEAST_SHARD = 32
"""With fewer positions, a thread's gradients take longer to add up than to work out."""


class _Shard:
    """One thread's part of a minibatch, from its forward pass to its backward one."""

    def __init__(self, config: TrainConfig) -> None:
        self._config, self._encoder, self._room = config, SampleEncoder(config), np.full(3, -1)
        matrices = shapes(config.width, config.rounds).values()
        self._gradients = Weights(*(aligned_zeros(*shape) for shape in matrices))

    def forward(self, weights: Weights, samples: Array) -> tuple[Array, Array, Array, Array]:
        """By sample: the logits of its moves, its values, the move played, and the moves' flags."""
        count, config = len(samples), self._config
        inputs, played, flags = self._encoder.encode(samples)
        rows = np.array([count, inputs.node_starts[count], inputs.move_starts[count]])
        if (rows > self._room).any():
            self._room = np.maximum(self._room, rows + rows // 4)
            positions, nodes, moves = self._room
            self._work = new_activations(config.width, positions, nodes, moves, config.rounds)
            self._deltas = new_activations(config.width, positions, nodes, moves, layers=1)
        forward(weights, inputs, self._work, count, config.players)
        self._inputs, self._is_move = inputs, flags > 0
        logits = np.full(flags.shape, ILLEGAL, np.float32)
        logits[self._is_move] = self._work.logits[: rows[2]]
        return logits, self._work.outputs[:count], played, flags

    def backward(self, transposed: Weights, logits: Array, outputs: Array) -> Weights:
        """The weights' gradients, given those of what `forward` returned."""
        by_move = logits[self._is_move[:, : logits.shape[1]]]
        self._deltas.logits[: len(by_move)], self._deltas.outputs[: len(outputs)] = by_move, outputs
        memory = Backward(transposed, self._inputs, self._work, self._deltas, self._gradients)
        backward(memory, len(outputs))
        return self._gradients


class _Attach(torch.autograd.Function):
    """Tells torch that the kernels' results came from the parameters."""

    @staticmethod
    def forward(context: Any, shards: "Shards", results: Any, *_: Tensor) -> tuple[Tensor, ...]:
        context.shards = shards
        return tuple(map(torch.from_numpy, results))

    @staticmethod
    def backward(context: Any, logits: Tensor, outputs: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *context.shards.backward(logits.numpy(), outputs.numpy())


class Shards:
    """Holds one minibatch's activations, so each `backward` belongs to the latest `forward`."""

    def __init__(self, config: TrainConfig) -> None:
        count = min(config.layout.learner_threads, max(config.minibatch // _LEAST_SHARD, 1))
        self._players, self._helpers = config.players, ThreadPoolExecutor(max(count - 1, 1))
        self._shards = [_Shard(config) for _ in range(count)]

    def forward(self, module: nn.Module, samples: Array) -> Forward:
        """As the module would predict, to rounding."""
        self._weights = Weights(*(each.detach().numpy() for each in module.parameters()))
        parts = self._on_every_shard(
            lambda shard, part: shard.forward(self._weights, part),
            np.array_split(samples, len(self._shards)),
        )
        logits, outputs, played, flags = map(np.concatenate, zip(*parts, strict=True))
        most_moves = flags.any(0).sum()
        results = logits[:, :most_moves], outputs
        table, values = _Attach.apply(self, results, *module.parameters())  # type: ignore[no-untyped-call]
        margins, win_logits = values[:, :MAX_PLAYERS], values[:, MAX_PLAYERS:]
        prediction = Prediction(
            table.log_softmax(1), margins[:, : self._players], win_logits[:, : self._players]
        )
        return Forward(prediction, played, flags[:, :most_moves])

    def backward(self, logits: Array, outputs: Array) -> list[Tensor]:
        """Each parameter's gradient. Shards are added in order, so timing changes nothing."""
        transposed = as_weights(
            {name: each.swapaxes(-1, -2) for name, each in self._weights._asdict().items()}
        )
        parts = self._on_every_shard(
            lambda shard, *deltas: shard.backward(transposed, *deltas),
            *(np.array_split(each, len(self._shards)) for each in (logits, outputs)),
        )
        return [torch.from_numpy(sum(each)) for each in zip(*parts, strict=True)]

    def _on_every_shard(self, work: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """The calling thread takes the first shard, and helpers the others."""
        first, *others = zip(self._shards, *arguments, strict=True)
        futures = [self._helpers.submit(work, *each) for each in others]
        return [work(*first), *(future.result() for future in futures)]
