"""The loss: the solver's labels where there are any, and PPO's terms elsewhere."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dab_agents.ppo.network import ILLEGAL, Prediction
from dab_train.config import TrainConfig
from dab_train.samples import BEST, KEEPS_RESULT


class Targets(NamedTuple):
    """One row a sample."""

    move: Tensor
    log_chance: Tensor
    advantage: Tensor
    margins: Tensor
    wins: Tensor
    is_labelled: Tensor
    move_flags: Tensor


def ppo_loss(
    prediction: Prediction, targets: Targets, config: TrainConfig, progress: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, and figures to log."""
    log_policy, exists = prediction.log_policy, targets.move_flags > 0
    unlabelled = (~targets.is_labelled).float()

    def mean_unlabelled(values: Tensor) -> Tensor:
        return (values * unlabelled).sum() / unlabelled.sum().clamp(min=1)

    advantage = targets.advantage - mean_unlabelled(targets.advantage)
    advantage = advantage / (mean_unlabelled(advantage.square()).sqrt() + 1e-3)
    log_ratio = (
        log_policy.gather(1, targets.move[:, None])[:, 0] - targets.log_chance
    ) * unlabelled
    ratio = log_ratio.clamp(max=3).exp()
    clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
    surrogate = torch.minimum(ratio * advantage, clipped * advantage)
    entropy = -(log_policy.exp() * log_policy).sum(1)
    towards_uniform = (log_policy * exists).sum(1) / exists.sum(1)
    on_policy = (
        surrogate
        + config.entropy * (1 - progress * 2 / 3) * entropy
        + config.exploration * (1 - progress) * towards_uniform
    )

    def log_chance_of(flag: int) -> Tensor:
        """Of playing any move with this flag; 0 for samples that have none."""
        flagged = (targets.move_flags & flag) > 0
        total = log_policy.masked_fill(~flagged, ILLEGAL).logsumexp(1)
        return torch.where(targets.is_labelled & flagged.any(1), total, 0)

    best = log_chance_of(BEST)
    guided = best + log_chance_of(KEEPS_RESULT)
    margin_error = functional.mse_loss(prediction.margins, targets.margins)
    win_error = functional.cross_entropy(prediction.win_logits, targets.wins)
    loss = margin_error + win_error - (on_policy * unlabelled + guided).mean()

    with torch.no_grad():
        labelled = targets.is_labelled.sum().clamp(min=1)
        figures = {
            "loss/total": loss.detach(),
            "loss/margin": margin_error.detach(),
            "loss/win": win_error.detach(),
            "policy/entropy": mean_unlabelled(entropy),
            "policy/kl": mean_unlabelled(ratio - 1 - log_ratio),
            "policy/clip_fraction": mean_unlabelled((ratio != clipped).float()),
            "value/explained_variance": 1 - margin_error / (targets.margins.var() + 1e-6),
            "guidance/optimal_chance": (best.exp() * targets.is_labelled).sum() / labelled,
        }
    return loss, figures
