"""The update: minibatches of fresh samples and replayed labels, through the network."""

from collections import defaultdict

import numpy as np
import torch

from dab_agents.ppo.graph.weights import BOX_UNIT
from dab_agents.ppo.planes.modules import tensors_of
from dab_agents.ppo.tensor_file import Tensors
from dab_env._internal.jit import Array
from dab_train.config import TrainConfig
from dab_train.errors import DivergedError
from dab_train.networks.interface import Network
from dab_train.ppo.device import choose_dtype
from dab_train.ppo.loss import Targets, ppo_loss
from dab_train.ppo.optimizer import Optimizer
from dab_train.ppo.schedule import Rates
from dab_train.runs.ranks import Ranks
from dab_train.selfplay.samples import LABELLED, join_samples

MAX_GRADIENT_NORM = 1.0


class Learner:
    """Holds the module while it learns."""

    def __init__(
        self, config: TrainConfig, network: Network, weights: Tensors, ranks: Ranks
    ) -> None:
        self._config, self._network, self._ranks = config, network, ranks
        self._dtype = choose_dtype(config)
        self._module = network.module(weights).to(ranks.device)
        matrices = network.hidden_matrices(self._module) if config.optimizer == "muon" else {}
        self.optimizer = Optimizer(dict(self._module.named_parameters()), matrices, self._dtype)

    def weights(self) -> Tensors:
        """A copy, for playing and saving."""
        weights = tensors_of(self._module)
        if not all(
            np.isfinite(weights.get(name, 0)).all() for name, _ in self._module.named_parameters()
        ):
            raise DivergedError
        return weights

    def warm_up(self, samples: Array, rates: Rates) -> None:
        """Compiles what an update needs, and changes nothing."""
        if len(samples):
            self._gradients(samples[: self._config.minibatch], rates, np.random.default_rng(0))

    def learn(
        self, fresh: Array, replay: Array, typical: float, rates: Rates, rng: np.random.Generator
    ) -> dict[str, float]:
        """Learns from a rollout, and returns mean metrics.

        Ranks must make equally many updates, so their number follows from the `typical` rollout.
        """
        config, metrics = self._config, defaultdict(list)
        replayed = min(int(config.replay * config.minibatch), len(replay) // 8)
        new = config.minibatch - replayed
        updates = max(round(config.epochs * typical / new), 1)
        passes = range(updates * new // len(fresh) + 1)
        order = np.concatenate([rng.permutation(len(fresh)) for _ in passes])
        for picked in order[: updates * new].reshape(updates, new):
            old = replay[rng.integers(max(len(replay), 1), size=replayed)]
            samples = join_samples([fresh[picked], old])
            for name, metric in self._update(samples, rates, rng).items():
                metrics[name].append(float(metric))
        self._network.update_buffers(self._module, samples)
        self._ranks.average_buffers(self._module)
        return {name: float(np.mean(values)) for name, values in metrics.items()}

    def _update(
        self, samples: Array, rates: Rates, rng: np.random.Generator
    ) -> dict[str, torch.Tensor]:
        metrics = self._gradients(samples, rates, rng)
        self._ranks.average_gradients(self._module)
        norm = torch.nn.utils.clip_grad_norm_(self._module.parameters(), MAX_GRADIENT_NORM)
        if not (norm.isfinite() and metrics["loss/total"].isfinite()):
            raise DivergedError
        self.optimizer.step(rates.learning_rate, self._config.weight_decay)
        return metrics | {"loss/gradient_norm": norm}

    def _gradients(
        self, samples: Array, rates: Rates, rng: np.random.Generator
    ) -> dict[str, torch.Tensor]:
        players = self._config.players
        prediction, moves, flags = self._network.forward(self._module, samples, self._dtype, rng)
        arrays = (
            moves.astype(np.int64),
            samples["log_prob"],
            samples["advantage"],
            samples["margins"][:, :players] / BOX_UNIT,
            samples["wins"][:, :players],
            samples["status"] == LABELLED,
            flags,
        )
        targets = Targets(
            *(torch.from_numpy(each.copy()).to(self._ranks.device) for each in arrays)
        )
        loss, metrics = ppo_loss(prediction, targets, self._config.clip, rates)
        self._module.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        return metrics
