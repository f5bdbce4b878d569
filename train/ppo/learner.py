"""The update: minibatches of fresh samples and replayed labels, through the network."""

from collections import defaultdict

import numpy as np
import torch

from dab_agents.ppo.graph.encoding import Encoder, new_inputs
from dab_agents.ppo.graph.network import Network, to_graphs
from dab_agents.ppo.graph.weights import BOX_UNIT, Weights
from dab_env._internal.jit import Array
from dab_env.errors import DabError
from dab_env.game import Game, records_of
from dab_train.config import TrainConfig
from dab_train.ppo.device import choose_dtype
from dab_train.ppo.loss import Targets, ppo_loss
from dab_train.ppo.optimizer import Optimizer
from dab_train.runs.ranks import Ranks
from dab_train.selfplay.samples import LABELLED, encode_samples, join_samples

MAX_GRADIENT_NORM = 1.0
WARM_UP = 0.01
"""The share of a run over which the learning rate rises."""


class DivergedError(DabError):
    """The loss stopped being finite. The run folder keeps its last good state."""


class Learner:
    """Holds the network while it learns."""

    def __init__(self, config: TrainConfig, weights: Weights, ranks: Ranks) -> None:
        self._config, self._ranks = config, ranks
        self._dtype = choose_dtype(config.precision, ranks.device)
        self.network = Network(weights).to(ranks.device)
        parameters = dict(self.network.named_parameters())
        self.optimizer = Optimizer(parameters, config.optimizer == "muon", self._dtype)
        self._board, self._state = records_of(Game(config.size, config.players))
        self._encoder = Encoder.new()
        self._inputs = new_inputs(config.minibatch, self._board.boxes, self._board.lines)

    def learn(
        self, fresh: Array, replay: Array, typical: float, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Learns from a rollout, and returns mean metrics to log.

        Ranks must make equally many updates, so their number follows from the `typical` rollout.
        """
        config, metrics = self._config, defaultdict(list)
        replayed = min(int(config.replay * config.minibatch), len(replay) // 8)
        new = config.minibatch - replayed
        updates = max(round(config.epochs * typical / new), 1)
        passes = range(updates * new // len(fresh) + 1)
        order = np.concatenate([rng.permutation(len(fresh)) for _ in passes])
        learning_rate = config.learning_rate * min(1 - progress, 0.1 + progress / WARM_UP)
        for picked in order[: updates * new].reshape(updates, new):
            old = replay[rng.integers(max(len(replay), 1), size=replayed)]
            samples = join_samples([fresh[picked], old])
            for name, metric in self._update(samples, progress, learning_rate).items():
                metrics[name].append(float(metric))
        return {name: float(np.mean(values)) for name, values in metrics.items()}

    def _update(self, samples: Array, progress: float, rate: float) -> dict[str, torch.Tensor]:
        count, players, device = len(samples), self._config.players, self._ranks.device
        move_flags = np.zeros((count, self._board.lines), np.uint8)
        encode_samples(self._board, samples, self._state, self._encoder, self._inputs, move_flags)
        graphs = to_graphs(self._inputs, count, device, self._dtype)
        arrays = (
            self._inputs.move_of_line[np.arange(count), samples["line"]].astype(np.int64),
            samples["log_prob"],
            samples["advantage"],
            samples["margins"][:, :players] / BOX_UNIT,
            samples["wins"][:, :players],
            samples["status"] == LABELLED,
            move_flags[:, : graphs.most_moves],
        )
        targets = Targets(*(torch.from_numpy(array.copy()).to(device) for array in arrays))
        loss, metrics = ppo_loss(self.network(graphs, players), targets, self._config, progress)
        self.network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._ranks.average_gradients(self.network)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        if not (norm.isfinite() and loss.isfinite()):
            raise DivergedError(
                "the loss is no longer finite, so training stopped with the last good checkpoint "
                "kept: start from it with --init and a lower --learning-rate"
            )
        self.optimizer.step(rate, self._config.weight_decay)
        return metrics | {"loss/gradient_norm": norm}
