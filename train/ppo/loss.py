"""The loss, term by term: the solver's labels where there are any, and PPO's terms elsewhere."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dab_agents.ppo.prediction import ILLEGAL, Prediction
from dab_train.ppo.schedule import Rates
from dab_train.selfplay.samples import BEST, KEEPS_RESULT, UNTRIED


class Targets(NamedTuple):
    """One row a sample."""

    move: Tensor
    log_prob: Tensor
    advantage: Tensor
    margins: Tensor
    wins: Tensor
    is_labelled: Tensor
    move_flags: Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of the values where `mask` is set, or 0."""
    return (values * mask).sum() / mask.sum().clamp(min=1)


def normalized(advantage: Tensor, mask: Tensor) -> Tensor:
    """With a mean of 0 and a standard deviation of 1 where `mask` is set."""
    advantage = advantage - masked_mean(advantage, mask)
    return advantage / (masked_mean(advantage.square(), mask).sqrt() + 1e-3)


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's objective: it gains nothing from a ratio beyond the clip."""
    clipped = ratio.clamp(1 - clip, 1 + clip)
    return torch.minimum(ratio * advantage, clipped * advantage)


def entropy_of(log_policy: Tensor) -> Tensor:
    """In nats."""
    return -(log_policy.exp() * log_policy).sum(1)


def mean_log_prob(log_policy: Tensor, legal: Tensor) -> Tensor:
    """Highest for the uniform policy. Unlike entropy, it revives a move of probability near 0."""
    return (log_policy * legal).sum(1) / legal.sum(1)


def label_log_prob(log_policy: Tensor, targets: Targets, flag: int) -> Tensor:
    """Of playing any move with this flag; 0 for samples that have none."""
    flagged = (targets.move_flags & flag) > 0
    total = log_policy.masked_fill(~flagged, ILLEGAL).logsumexp(1)
    return torch.where(targets.is_labelled & flagged.any(1), total, 0)


def ppo_loss(
    prediction: Prediction, targets: Targets, clip: float, rates: Rates
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, and metrics to log."""
    log_policy, unlabelled = prediction.log_policy, (~targets.is_labelled).float()
    log_prob = log_policy.gather(1, targets.move[:, None])[:, 0]
    log_ratio = (log_prob - targets.log_prob) * unlabelled
    ratio = log_ratio.clamp(max=3).exp()
    surrogate = clipped_surrogate(ratio, normalized(targets.advantage, unlabelled), clip)
    entropy = entropy_of(log_policy)
    exploration = mean_log_prob(log_policy, targets.move_flags > 0)
    on_policy = surrogate + rates.entropy * entropy + rates.exploration * exploration
    # A label says nothing of a move that search did not try.
    tried = log_policy.masked_fill((targets.move_flags & UNTRIED) > 0, ILLEGAL).log_softmax(1)
    best = label_log_prob(tried, targets, BEST)
    guided = best + label_log_prob(tried, targets, KEEPS_RESULT)
    margins = prediction.margins
    margin_error = 0 if margins is None else functional.mse_loss(margins, targets.margins)
    win_error = functional.cross_entropy(prediction.win_logits, targets.wins)
    loss = margin_error + win_error - (on_policy * unlabelled + guided).mean()

    with torch.no_grad():
        metrics = {
            "loss/total": loss.detach(),
            "loss/win": win_error.detach(),
            "policy/entropy": masked_mean(entropy, unlabelled),
            "policy/kl": masked_mean(ratio - 1 - log_ratio, unlabelled),
            "policy/clip_fraction": masked_mean((ratio - 1).abs() > clip, unlabelled),
            "guidance/optimal_chance": masked_mean(best.exp(), targets.is_labelled),
        }
        if isinstance(margin_error, Tensor):
            metrics["loss/margin"] = margin_error.detach()
            metrics["value/explained_variance"] = 1 - margin_error / (targets.margins.var() + 1e-6)
    return loss, metrics
