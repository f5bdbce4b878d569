"""From a rollout's predictions to what its samples should have predicted, and their advantages.

A value is the predicted end of the game: each seat's final margin and share of the win.
"""

import numpy as np

from dab_agents.ppo.graph.weights import BOX_UNIT
from dab_env._internal.jit import Array
from dab_env.episodes import zero_sum
from dab_env.rules import win_shares
from dab_train.ppo.advantages import lambda_returns
from dab_train.selfplay.samples import PLAYED, UNUSED, VALUED


def _margins(boxes: Array) -> Array:
    """Each seat's boxes less the mean of the others'."""
    margins: Array = zero_sum(boxes, boxes.sum(-1, keepdims=True), boxes.shape[-1])
    return margins


def set_targets(
    samples: Array,
    scores: Array,
    finished: Array,
    gae_lambda: float,
    margin_weight: float,
    win_weight: float,
    trace_power: float = 0,
) -> None:
    """Replaces the predictions in `samples`, by game and ply, with targets, and sets advantages.

    `scores` are the final ones of the `finished` games. The last prediction of an unfinished game
    stands for its end.
    """
    players, status = scores.shape[1], samples["status"]
    used, seats = status != UNUSED, np.arange(players)
    rows = samples[used]
    mover, so_far = rows["to_move"][:, None, None], _margins(rows["scores"][:, :players])
    offset = np.stack([so_far, np.zeros_like(so_far)], 1)
    from_mover = np.stack([rows["margins"][:, :players], rows["wins"][:, :players]], 1)
    values = np.zeros((*samples.shape, 2, players))
    values[used] = value = np.take_along_axis(from_mover, (seats - mover) % players, 2) + offset

    # The outcome is the one reward, paid at each game's last sample.
    games = np.flatnonzero(used.any(1))
    last, is_cut = samples.shape[1] - 1 - used[games, ::-1].argmax(1), ~finished[games]
    outcome, rewards = np.stack([_margins(scores), win_shares(scores)], 1), np.zeros_like(values)
    rewards[games, last] = np.where(is_cut[:, None, None], values[games, last], outcome[games])
    # What follows an unlikely move says little about the position, as the policy would play it.
    traces = gae_lambda * np.exp(trace_power * samples["log_prob"])[..., None, None]
    returns = lambda_returns(values, rewards, used, status >= VALUED, 1, traces)[used]

    gain = np.take_along_axis(returns - value, mover, 2)[..., 0]
    samples["advantage"][used] = margin_weight * gain[:, 0] / BOX_UNIT + 2 * win_weight * gain[:, 1]
    target = np.where((rows["status"] >= VALUED)[:, None, None], value, returns) - offset
    target = np.take_along_axis(target, (seats + mover) % players, 2)
    samples["margins"][used, :players], samples["wins"][used, :players] = target.swapaxes(0, 1)
    status[games, last] = np.where(
        is_cut & (status[games, last] == PLAYED), UNUSED, status[games, last]
    )
