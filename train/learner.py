"""The learner: a minibatch goes through the network and the losses, and the weights take a step.

A minibatch is cut into shards of one board each, which the threads of every rank take forwards and
backwards side by side. Their gradients are added in order, so timing changes nothing.
"""

import contextlib
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.external.imports import USER_CODE_LOCK
from dab_agents.external.seeding import seeded
from dab_agents.networks.outputs import trial_positions
from dab_env.errors import DabError
from dab_train.algorithms.base import Algorithm, Outputs
from dab_train.distributed import Ranks
from dab_train.losses import Loss
from dab_train.optimizer import make_optimizer
from dab_train.samples import Samples
from dab_train.schedule import Rates

MAX_GRADIENT_NORM = 1.0
_BUFFER_POSITIONS = 64
_HUGE_WEIGHT = 100


class DivergedError(DabError):
    """An output, a loss or a gradient is not finite. The run folder keeps its last good state."""


class Shard(NamedTuple):
    """A part of a minibatch, after its forward pass."""

    outputs: Outputs
    samples: Samples
    terms: dict[str, Tensor]
    share: float
    """Its part of this rank's rows."""


class Learner:
    """Trains an algorithm's network. The algorithm calls `step`."""

    def __init__(self, algorithm: Algorithm, ranks: Ranks) -> None:
        config, network = algorithm.config, algorithm.network
        self.algorithm, self.network, self._ranks = algorithm, network, ranks
        self.optimizer = make_optimizer(config, network.module)
        self.loss = Loss(algorithm)
        self._trained = [each for each in self.optimizer.parameters if each.requires_grad]
        self.has_dropout = self._is_random_in_training()
        has_training_mode = self.has_dropout or bool(self._buffers())
        self._is_in_training_mode = algorithm.training_mode and has_training_mode
        self._threads = config.learner_threads
        # Autograd orders its sums by a count that each thread keeps, so a shard keeps its thread.
        self._helpers = [ThreadPoolExecutor(1) for _ in range(self._threads - 1)]
        # A module may keep state between its layers, so no two shards share one.
        self._replicas = {
            size: [network.replica(size, config.players) for _ in range(self._threads)]
            for size in config.boards
        }
        self._set_modes()

    def learn(self, samples: Samples, rates: Rates, rng: np.random.Generator) -> dict[str, float]:
        """Has the algorithm learn from an iteration's samples, and returns the metrics."""
        algorithm = self.algorithm
        algorithm.annealed, self._share, self._rng = rates.annealed, rates.share, rng
        self._values = defaultdict[str, list[float]](list)
        self.last_shards: list[Shard] = []
        if len(samples):  # a few tiny games may leave nothing to learn from
            algorithm.update(samples, self, rng)
        if self.last_shards and self._buffers():
            self._update_buffers(samples, updates=len(self._values["total"]))

        weights = self.loss.weights()
        metrics = {"schedule/learning_rate": algorithm.config.learning_rate * rates.share}
        metrics |= {f"schedule/{name}": weights[name] for name in algorithm.loss_weights()}
        metrics |= {f"loss/{name}": float(np.mean(each)) for name, each in self._values.items()}
        return metrics | self._algorithms_metrics()

    def step(self, *minibatch: Samples) -> None:
        """Updates the weights by the loss's gradient on these samples, of one board or several."""
        by_thread = self._forward(self._cut(minibatch))
        shards = self.last_shards = [*itertools.chain(*by_thread)]
        by_shard = itertools.chain(*self._side_by_side(self._backward, by_thread))
        values, gradients, used_here = zip(*by_shard, strict=True)
        gradient = functools.reduce(torch.add, gradients)
        self._ranks.average([gradient])
        norm = gradient.norm()

        names = [*shards[0].terms, "total", "gradient_norm"]
        numbers = torch.cat([functools.reduce(torch.add, values), norm[None]]).tolist()
        for name, number in zip(names, numbers, strict=True):
            if not math.isfinite(number):
                what = "gradient" if name == "gradient_norm" else f"loss {name}"
                raise self.diverged(f"the {what} is no longer finite")
            self._values[name].append(number)
        gradient *= MAX_GRADIENT_NORM / max(numbers[-1], MAX_GRADIENT_NORM)
        # Ranks must update alike, even a parameter that only one of them has used.
        are_used = itertools.chain(*self._ranks.gather(used_here))
        is_used = [any(each) for each in zip(*are_used, strict=True)]
        self.optimizer.step(gradient, is_used, self._share)

    def diverged(self, symptom: str) -> DivergedError:
        """The error for something that is not finite, with the cause that the weights suggest."""
        cause = "the weights have grown huge, so lower the learning rate"
        if all(each.abs().max() < _HUGE_WEIGHT for each in self._trained if each.numel()):
            cause = "the weights are of ordinary size, so look in the network and the losses"
        return DivergedError(f"{symptom}, and training stopped with its last save kept: {cause}")

    def _cut(self, minibatch: Sequence[Samples]) -> list[list[Samples]]:
        """This rank's rows, in equal parts for its threads, and within those by board."""
        sizes = dict.fromkeys(each.size for each in minibatch)
        boards = [Samples.join([each for each in minibatch if each.size == size]) for size in sizes]
        rank, ranks = self._ranks.rank, self._ranks.count
        boards = [each[rank::ranks] if len(each) >= ranks else each for each in boards]
        starts = np.cumsum([0, *map(len, boards)])
        edges = np.unique(np.linspace(0, starts[-1], self._threads + 1).astype(int))
        return [
            [
                board[max(first - start, 0) : last - start]
                for board, start in zip(boards, starts, strict=False)
                if max(first, start) < min(last, start + len(board))
            ]
            for first, last in itertools.pairwise(edges)
        ]

    def _forward(self, by_thread: list[list[Samples]]) -> list[list[Shard]]:
        """Runs the network and the loss's terms."""
        count = sum(map(len, itertools.chain(*by_thread)))

        def forward(thread: int, rows: Samples) -> Shard:
            network = self._replicas[rows.size][thread]
            samples = Samples(rows.size, rows.arrays, network)
            outputs = network.forward(samples.positions)
            terms = self.loss.built_in_terms(outputs, samples)
            return Shard(outputs, samples, terms, len(samples) / count)

        if self._is_in_training_mode:  # whose random numbers and statistics must come in order
            with self._seeded():
                shards = [[forward(n, rows) for rows in own] for n, own in enumerate(by_thread)]
        else:
            shards = self._side_by_side(forward, by_thread)
        if self.loss.users_names:  # in one thread and in order, so that they need no locks
            with self._seeded():
                for outputs, samples, terms, _ in itertools.chain(*shards):
                    terms |= self.loss.users_terms(outputs, samples)
        return shards

    def _backward(self, _: int, shard: Shard) -> tuple[Tensor, Tensor, list[bool]]:
        """A shard's share of each term and of the gradient, and which parameters it has used."""
        share = shard.share
        total = self.loss.total(shard.terms) * share
        found: Sequence[Tensor | None] = [None] * len(self._trained)
        if total.requires_grad:
            found = torch.autograd.grad(total, self._trained, allow_unused=True)
        by_id = dict(zip(map(id, self._trained), found, strict=True))
        gradients = [by_id.get(id(each)) for each in self.optimizer.parameters]
        flat = [
            (torch.zeros_like(parameter) if gradient is None else gradient).reshape(-1)
            for parameter, gradient in zip(self.optimizer.parameters, gradients, strict=True)
        ]
        values = torch.stack(
            [*(each.detach() * share for each in shard.terms.values()), total.detach()]
        )
        return values, torch.cat(flat).float(), [each is not None for each in gradients]

    def _update_buffers(self, samples: Samples, updates: int) -> None:
        """Lets batch normalisation and the like update themselves, and shares the result."""
        replica = self._replicas[samples.size][0]
        if not self._is_in_training_mode:
            replica.module.train()
            with torch.no_grad(), self._seeded():
                for rows in self._rng.integers(len(samples), size=(updates, _BUFFER_POSITIONS)):
                    replica.forward(samples[rows].positions)
            self._set_modes()
        # The module may have replaced a buffer, and not changed it in place.
        self.network.share_weights(replica)
        for other in itertools.chain(*self._replicas.values()):
            other.share_weights(self.network)
        self._ranks.average([each for each in self._buffers() if each.is_floating_point()])

    def _set_modes(self) -> None:
        for replica in itertools.chain(*self._replicas.values()):
            replica.module.train(self._is_in_training_mode)
            for layer in replica.module.modules():
                # cuDNN differentiates an RNN only in training mode.
                if isinstance(layer, nn.RNNBase) and not self._is_in_training_mode:
                    layer.dropout, layer.training = 0, True

    def _buffers(self) -> list[Tensor]:
        saved = self.network.module.state_dict(keep_vars=True).values()
        return [each for each in saved if not isinstance(each, nn.Parameter)]

    def _is_random_in_training(self) -> bool:
        """Whether its outputs in training mode depend on the global generators."""
        network = self.network.copy()
        positions, outputs = trial_positions(network.size, network.players), []
        for seed in (0, 1):
            network.load(self.network.weights())  # a pass may change its buffers
            network.module.train()
            with torch.no_grad(), self._seeded_with(seed):
                named = network.forward(positions).values()
            outputs.append([each for each in named if isinstance(each, Tensor)])
        return not all(map(torch.equal, *outputs))

    @torch.no_grad()
    def _algorithms_metrics(self) -> dict[str, float]:
        """Their means over the last minibatch."""
        by_shard = [self.algorithm.metrics(each.outputs, each.samples) for each in self.last_shards]
        names = by_shard[0] if by_shard else ()
        by_row = {name: torch.cat([each[name].reshape(-1) for each in by_shard]) for name in names}
        return {name: float(rows.sum()) / max(len(rows), 1) for name, rows in by_row.items()}

    def _seeded(self) -> contextlib.AbstractContextManager[None]:
        # A child generator, so that a term that draws nothing leaves the minibatches as they were.
        return self._seeded_with(int(self._rng.spawn(1)[0].integers(2**62)) + self._ranks.rank)

    @contextlib.contextmanager
    def _seeded_with(self, seed: int) -> Iterator[None]:
        """Seeds the global generators, from which dropout, users' losses and opponents draw."""
        with USER_CODE_LOCK, seeded(seed):
            if self._ranks.device.type == "cuda":
                torch.cuda.manual_seed(seed)
            yield

    def _side_by_side(self, work: Callable[[int, Any], Any], by_thread: list[Any]) -> list[Any]:
        """Calls `work(thread, item)` on each thread's items. The first thread is this one."""

        def do_all(thread: int) -> list[Any]:
            return [work(thread, item) for item in by_thread[thread]]

        others = [self._helpers[each - 1].submit(do_all, each) for each in range(1, len(by_thread))]
        return [do_all(0), *(each.result() for each in others)]
