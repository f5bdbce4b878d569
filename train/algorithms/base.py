"""The interface of an algorithm: how it acts, its targets, its loss terms and its update."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from torch import Tensor

from dab_agents.networks.evaluator import Evaluator
from dab_agents.networks.network import Network
from dab_agents.rewards import load_reward
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_train.config import ResolvedConfig, TrainConfig
from dab_train.guidance.labels import Labels
from dab_train.rollout import Rollout
from dab_train.samples import Samples

if TYPE_CHECKING:
    from dab_train.learner import Learner

Outputs: TypeAlias = dict[str, Any]
Term: TypeAlias = Callable[[Outputs, Samples], Tensor]

OPTIONAL_SETTINGS = (
    *("sims", "gae_lambda", "trace_power", "win_weight", "clip", "entropy", "exploration"),
    *("label_nodes", "search_nodes", "replay", "epochs"),
)


class Algorithm:
    """Subclass it, and define `targets` and `losses`. The rest has defaults.

    The run saves its attributes, so it resumes exactly if it draws only from the `rng` and `seeds`
    that it is given. Only `update` may change them. Each actor thread calls `act` and `targets` on
    an instance of its own, with the attributes of one iteration earlier and empty replay buffers.
    """

    settings: ClassVar[tuple[str, ...]] = ("epochs",)
    """Which of the settings of algorithms it obeys, such as `clip`. The others are refused."""
    needs_values: ClassVar[bool] = True
    """Whether the network must have a `values` output."""
    training_mode: ClassVar[bool] = True
    """Whether gradients are taken in training mode, where dropout is on."""

    def __init__(self, config: ResolvedConfig, network: Network) -> None:
        self.config = config
        """The run's settings."""
        self.network = network
        """The network that learns."""
        self.reward = load_reward(config.reward)
        """From final scores to each seat's share, both by game and seat."""
        self.annealed = 0.0
        """How far the schedule has come, from 0 to 1, for whatever should fade."""

    @classmethod
    def unused_settings(cls, config: TrainConfig, network: Network) -> dict[str, str]:
        """The settings that it would ignore in this run, each with the reason."""
        unused = [name for name in OPTIONAL_SETTINGS if name not in cls.settings]
        return dict.fromkeys(unused, f"with {cls.__name__}")

    def act(self, policy: Evaluator, positions: Batch, seeds: Array) -> dict[str, Array]:
        """Chooses `actions`, one line for each position. All that it returns is in the rollout.

        By default it samples the policy, and records `log_probs`, `values` and any `margins`.
        """
        prediction = policy.predict(positions)
        lines = prediction.pick(1, seeds)
        return answer(lines, prediction.probs(), prediction.wins, prediction.margins)

    def targets(self, rollout: Rollout, labels: Labels, rng: np.random.Generator) -> Samples:
        """The samples to learn from: `Samples.of(rollout, ...)`, with what the losses need."""
        raise NotImplementedError(f"{type(self).__name__} must define targets")

    def losses(self) -> dict[str, Term]:
        """The loss's terms by name, each a function of the network's outputs and the samples."""
        raise NotImplementedError(f"{type(self).__name__} must define losses")

    def loss_weights(self) -> dict[str, float]:
        """The present weights of those terms that have another than 1."""
        return {}

    def update(self, samples: Samples, learner: "Learner", rng: np.random.Generator) -> None:
        """Learns from an iteration's samples, by calling `learner.step` on each minibatch."""
        for rows in self.minibatches(len(samples), self.config.minibatch, rng):
            learner.step(samples[rows])

    def metrics(self, outputs: Outputs, samples: Samples) -> dict[str, Tensor]:
        """Figures to log beside the losses, by row. Their means over a minibatch are logged."""
        return {}

    def minibatches(self, count: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
        """Row numbers for minibatches of `size`, which pass about `epochs` times over all."""
        updates = max(round((self.config.epochs or 1) * count / size), 1)
        passes = [rng.permutation(count) for _ in range(updates * size // count + 1)]
        return iter(np.concatenate(passes)[: updates * size].reshape(updates, size))


def answer(lines: Array, probs: Array, values: Array, margins: Array | None) -> dict[str, Array]:
    """What `act` returns for lines that were drawn with these probabilities."""
    log_probs = np.log(probs[np.arange(len(lines)), lines] + 1e-30).astype(np.float32)
    named = {"actions": lines, "log_probs": log_probs, "values": values, "margins": margins}
    return {name: array for name, array in named.items() if array is not None}
