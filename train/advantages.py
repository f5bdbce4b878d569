"""Targets and advantages, one value a seat.

A value here is the predicted end of the game: each seat's final margin and share of the win.
There is then no reward along the way, and captures and seat order need no special care. This is
generalised advantage estimation with no discount.
"""

import numpy as np

from dab_agents.ppo.weights import BOX_UNIT
from dab_env.jit import Array
from dab_train.samples import PLAYED, UNUSED, VALUED


def _margins(boxes: Array) -> Array:
    """Each seat's boxes less the mean of the others'."""
    players = boxes.shape[-1]
    margins: Array = (boxes * players - boxes.sum(-1, keepdims=True)) / (players - 1)
    return margins


def set_targets(
    samples: Array, scores: Array, finished: Array, gae_lambda: float, win_weight: float
) -> None:
    """Replaces the predictions in `samples`, by game and ply, with targets, and sets advantages.

    `scores` are the final ones of the `finished` games. An exact value ends the trace, and the
    last prediction of an unfinished game stands for its end.
    """
    players = scores.shape[1]
    leading = scores == scores.max(1, keepdims=True)
    future = np.stack([_margins(scores), leading / leading.sum(1, keepdims=True)], 1)
    has_future = finished.copy()
    for ply in np.flatnonzero((samples["status"] != UNUSED).any(0))[::-1]:
        column = samples[:, ply]
        games = np.flatnonzero(column["status"] != UNUSED)
        mover = column["to_move"][games, None, None].astype(np.int64)
        so_far = _margins(column["scores"][games, :players])
        offset = np.stack([so_far, np.zeros_like(so_far)], 1)
        from_mover = np.stack([column[name][games, :players] for name in ("margins", "wins")], 1)
        value = np.take_along_axis(from_mover, (np.arange(players) - mover) % players, 2) + offset

        outcome = np.where(has_future[games, None, None], future[games], value)
        gain = np.take_along_axis(outcome - value, mover, 2)[..., 0]
        column["advantage"][games] = gain[:, 0] / BOX_UNIT + 2 * win_weight * gain[:, 1]
        target = np.where((column["status"][games] >= VALUED)[:, None, None], value, outcome)
        future[games] = gae_lambda * target + (1 - gae_lambda) * value

        stored = np.take_along_axis(target - offset, (np.arange(players) + mover) % players, 2)
        column["margins"][games, :players], column["wins"][games, :players] = stored.swapaxes(0, 1)
        column["status"][games[~has_future[games] & (column["status"][games] == PLAYED)]] = UNUSED
        has_future[games] = True
