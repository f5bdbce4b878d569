"""What PPO and AlphaZero share: values by seat that learn λ-returns, labels, and their replay."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from torch import Tensor
from torch.nn import functional

from dab_agents.networks.evaluator import BOX_UNIT
from dab_agents.networks.network import Network
from dab_env._internal.jit import Array
from dab_env.episodes import zero_sum
from dab_train.algorithms.base import Algorithm, Outputs, Term
from dab_train.config import ResolvedConfig
from dab_train.guidance.labels import Labels, guidance_loss, log_prob_of_any
from dab_train.guidance.shortcuts import TRIVIAL_KEPT
from dab_train.returns import estimate_advantages
from dab_train.rollout import Rollout
from dab_train.samples import ReplayBuffer, Samples

if TYPE_CHECKING:
    from dab_train.learner import Learner

REPLAY_SIZE = 32_768
MOST_GUIDED = 0.8
_LEAST_REPLAY_RATIO = 8
"""The replay buffer must hold this many samples for each one that a minibatch takes from it."""


class ActorCritic(Algorithm):
    """A subclass adds the `policy` term, and says which samples are worth replaying."""

    settings: ClassVar[tuple[str, ...]] = (
        "gae_lambda",
        "trace_power",
        "label_nodes",
        "replay",
        "epochs",
    )

    def __init__(self, config: ResolvedConfig, network: Network) -> None:
        super().__init__(config, network)
        self.replay = ReplayBuffer(REPLAY_SIZE)

    def targets(self, rollout: Rollout, labels: Labels, rng: np.random.Generator) -> Samples:
        config, has_margins = self.config, "margins" in rollout.answers
        # What follows an unlikely move says little about the position, as the policy would play it.
        traces = (config.gae_lambda or 0) * np.exp((config.trace_power or 0) * rollout.log_probs)
        shares = rollout.paid_at_end(self.reward(rollout.ends.scores))
        advantages, wins = _returns(rollout, labels, shares, rollout.values, labels.wins, traces)

        boxes = zero_sum(rollout.boxes, rollout.boxes.sum(1, keepdims=True), config.players)
        predicted = rollout.answers.get("margins", np.zeros_like(boxes))
        traces = traces if has_margins else np.ones_like(traces)
        in_boxes, margins = _returns(rollout, labels, boxes, predicted, labels.margins, traces)
        if config.win_weight is not None:
            advantages = 2 * config.win_weight * advantages + in_boxes / BOX_UNIT

        samples = Samples.of(
            rollout,
            advantages=advantages,
            wins=wins,
            margins=margins / BOX_UNIT,
            labelled=labels.labelled,
            best=labels.best,
            keeps_result=labels.keeps_result,
            untried=labels.untried,
            label_costs=labels.costs,
            replayed=np.zeros(len(rollout), bool),
            **self.extra_targets(rollout),
        )
        has_target = ~_is_cut(rollout) | labels.exact
        is_dropped = self.is_trivial(rollout, labels) & (rng.random(len(rollout)) >= TRIVIAL_KEPT)
        samples = samples[has_target & ~is_dropped]
        return samples.replace(guided=self._guided(samples))

    def extra_targets(self, rollout: Rollout) -> dict[str, Array]:
        """Any other arrays that the policy's term needs."""
        return {}

    def is_trivial(self, rollout: Rollout, labels: Labels) -> Array:
        """The rows that teach little. Most of them are dropped."""
        return labels.are_learnt(rollout)

    def worth_replaying(self, samples: Samples) -> Samples:
        """The samples that go into the replay buffer."""
        return samples

    def losses(self) -> dict[str, Term]:
        terms: dict[str, Term] = {"win": win_loss}
        if "margins" in self.network.output_names:
            terms["margin"] = margin_loss
        if self.config.label_nodes or self.config.search_nodes:
            terms["guidance"] = guidance_loss
        return terms

    def update(self, samples: Samples, learner: "Learner", rng: np.random.Generator) -> None:
        config = self.config
        if config.replay:
            self.replay.add(self.worth_replaying(samples))
        available = len(self.replay) // _LEAST_REPLAY_RATIO
        replayed = min(int((config.replay or 0) * config.minibatch), available)
        for rows in self.minibatches(len(samples), config.minibatch - replayed, rng):
            fresh = samples[rows]
            parts = [fresh.replace(advantages=_normalised_advantages(fresh))]
            if replayed:
                parts.append(self._from_replay(replayed, rng))
            learner.step(*parts)

    def metrics(self, outputs: Outputs, samples: Samples) -> dict[str, Tensor]:
        is_own, change = on_policy(samples), log_ratio(outputs, samples)
        optimal_chance = log_prob_of_any(outputs["log_probs"], samples.best).exp()
        metrics = {
            "policy/entropy": entropies(outputs)[is_own],
            "policy/kl": (change.expm1() - change)[is_own],
            "guidance/labelled_share": samples.labelled[~samples.replayed],
            "guidance/optimal_chance": optimal_chance[samples.labelled],
        }
        if "margins" in outputs:
            errors = (outputs["margins"] - samples.margins).square().mean(1)
            metrics["value/explained_variance"] = 1 - errors / (samples.margins.var() + 1e-6)
        return metrics

    def _guided(self, samples: Samples) -> Array:
        """The rows where a label takes the place of the policy's own terms, which are noisier.

        If nearly all rows have one, those terms stay on, or their settings would count for nothing.
        """
        labelled = samples.arrays["labelled"]
        is_nearly_all = labelled.sum() > MOST_GUIDED * len(labelled)
        return labelled & (samples.size != self.config.board or not is_nearly_all)

    def _from_replay(self, count: int, rng: np.random.Generator) -> Samples:
        """Their advantages were of an earlier policy, but their labels hold under any symmetry."""
        old = self.replay.sample(count, rng)
        old = old.replace(advantages=np.zeros(count), replayed=np.ones(count, bool))
        return old.turned(rng) if self.config.augment else old


def _returns(
    rollout: Rollout, labels: Labels, rewards: Array, predicted: Array, known: Array, traces: Array
) -> tuple[Array, Array]:
    """The advantages and the targets for one kind of value. `known` has its labels."""
    has_label = (labels.exact | labels.labelled)[:, None]
    values = np.where(has_label, known, predicted)
    traces = np.where(labels.exact, 0, traces)
    # In a game that was cut, the last value stands for the outcome.
    rewards = np.where(_is_cut(rollout)[:, None], values, rewards)
    advantages, returns = estimate_advantages(rollout, rewards, 1, traces, values)
    # A label is better than the network's prediction, so it is part of the target too.
    with_label = traces[:, None] * returns + (1 - traces[:, None]) * values
    return advantages, np.where(has_label, with_label, returns)


def _normalised_advantages(samples: Samples) -> Array:
    """With a mean of 0 and a deviation of 1, apart from the guided rows, which get 0."""
    advantages, counts = samples.arrays["advantages"], ~samples.arrays["guided"]
    if not counts.any():
        return np.zeros_like(advantages)
    own = advantages[counts]
    normalised: Array = counts * (advantages - own.mean()) / (own.std() + 1e-3)
    return normalised


def _is_cut(rollout: Rollout) -> Array:
    """Whether a row is the last of a game that was not played to its end."""
    is_cut: Array = rollout.done & ~rollout.ends.over[rollout.games]
    return is_cut


def win_loss(outputs: Outputs, samples: Samples) -> Tensor:
    """Cross-entropy of each seat's predicted share of the reward."""
    return functional.cross_entropy(outputs["values"], samples.wins)


def margin_loss(outputs: Outputs, samples: Samples) -> Tensor:
    """Squared error of the predicted margins."""
    return functional.mse_loss(outputs["margins"], samples.margins)


def on_policy(samples: Samples) -> Tensor:
    """The rows that the policy has just played, and learns from by its own terms."""
    rows: Tensor = ~(samples.replayed | samples.guided)
    return rows


def log_ratio(outputs: Outputs, samples: Samples) -> Tensor:
    """The log of the action's probability now, over its probability when it was chosen."""
    ratio: Tensor = (
        outputs["log_probs"].gather(1, samples.actions[:, None])[:, 0] - samples.log_probs
    )
    return ratio


def entropies(outputs: Outputs) -> Tensor:
    """Of each row's policy over moves, in nats."""
    by_line: Tensor = outputs["log_probs"].exp() * outputs["move_log_probs"]
    return -by_line.sum(1)
