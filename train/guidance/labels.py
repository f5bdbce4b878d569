"""Labels: the best lines and true values of positions, and the loss that learns them."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from dab_agents.networks.network import ILLEGAL
from dab_env._internal.jit import Array
from dab_train.rollout import Rollout
from dab_train.samples import Samples

WIN_TOLERANCE, MARGIN_TOLERANCE = 0.1, 3


class Labels(NamedTuple):
    """What guidance found, with a row for each decision. Without guidance it is all zeros."""

    labelled: Array
    """Whether the solver or a search has judged the position's lines."""
    best: Array
    """By line: whether it is among the best."""
    keeps_result: Array
    """By line: whether it keeps a win or a tie."""
    untried: Array
    """By line: whether a search has nothing to say of it."""
    costs: Array
    """The solver nodes that the label took."""
    exact: Array
    """Whether the solver found the position's value. It may have, and not have judged the lines."""
    wins: Array
    """By seat: its share of the win, if the row is labelled or exact."""
    margins: Array
    """By seat: its boxes still to come less the mean of the others', in the same rows."""

    @classmethod
    def blank(cls, rollout: Rollout) -> Self:
        """No labels."""
        labelled, exact = np.zeros((2, len(rollout)), bool)
        best, keeps_result, untried = np.zeros((3, len(rollout), rollout.ends.line_count), bool)
        wins, margins = np.zeros((2, *rollout.scores.shape), np.float32)
        costs = np.zeros(len(rollout), np.float32)
        return cls(labelled, best, keeps_result, untried, costs, exact, wins, margins)

    def are_learnt(self, rollout: Rollout) -> Array:
        """The rows where the policy drew a best line, and predicted about the exact values."""
        is_learnt: Array = self.exact & self.best[np.arange(len(rollout)), rollout.actions]
        is_learnt &= abs(rollout.values[:, 0] - self.wins[:, 0]) < WIN_TOLERANCE
        if "margins" in rollout.answers:
            margins = rollout.answers["margins"]
            is_learnt &= abs(margins[:, 0] - self.margins[:, 0]) < MARGIN_TOLERANCE
        return is_learnt


def guidance_loss(outputs: dict[str, Any], samples: Samples) -> Tensor:
    """Raises the probability of drawing any best line, and of any line that keeps the result."""
    log_probs = outputs["log_probs"]
    if samples.arrays["untried"].any():
        log_probs = log_probs.masked_fill(samples.untried, ILLEGAL).log_softmax(1)
    lines = torch.stack([samples.best, samples.keeps_result])
    return -(log_prob_of_any(log_probs, lines) * lines.any(2)).sum(0).mean()


def log_prob_of_any(log_probs: Tensor, lines: Tensor) -> Tensor:
    """For each row, the log probability of drawing one of `lines`."""
    return torch.where(lines, log_probs, ILLEGAL).logsumexp(-1)
