"""Generalised advantage estimation with one value a seat.

Every seat's return is traced through every step, whoever moved. So a capture that keeps the turn,
and three or four seats, need no special care: there are no signs to flip.
"""

import numpy as np
from numpy.typing import ArrayLike

from dab_env._internal.jit import Array
from dab_env.errors import SettingError
from dab_train.config import number_between
from dab_train.selfplay.collector import Rollout


def estimate_advantages(
    rollout: Rollout, rewards: ArrayLike, gamma: float = 1.0, gae_lambda: float = 0.95
) -> tuple[Array, Array]:
    """Each decision's advantage for its mover, and the returns by seat for its values to learn.

    `rewards` are by decision and seat, counted from the mover, as `rollout.boxes` is.
    """
    rewards, (count, players) = np.asarray(rewards, np.float32), rollout.values.shape
    if rewards.shape != (count, players):
        raise SettingError(
            f"rewards are by decision and seat: give shape {(count, players)}, not {rewards.shape}"
        )
    gamma = number_between("gamma", gamma, 0, 1)
    gae_lambda = number_between("gae_lambda", gae_lambda, 0, 1)
    seats = (rollout.movers[:, None] + np.arange(players)) % players
    places = rollout.games[:, None], rollout.plies[:, None], seats
    shape = rollout.games.max() + 1, rollout.plies.max() + 1, players
    values, earned, valid = np.zeros(shape), np.zeros(shape), np.zeros(shape[:2], bool)
    values[places], earned[places], valid[places[:2]] = rollout.values, rewards, True
    traced = lambda_returns(values, earned, valid, np.zeros_like(valid), gamma, gae_lambda)
    returns = traced[places].astype(np.float32)
    return returns[:, 0] - rollout.values[:, 0], returns


def lambda_returns(
    values: Array, rewards: Array, valid: Array, exact: Array, gamma: float, gae_lambda: ArrayLike
) -> Array:
    """The return of each step. Arrays are by game and step, and then anything else, such as seat.

    Steps that are not `valid` are skipped, and an `exact` value ends the trace.
    `gae_lambda` may differ from step to step.
    """
    returns, future = np.zeros_like(values), np.zeros_like(values[:, 0])
    traces = np.broadcast_to(gae_lambda, values.shape)
    for step in np.flatnonzero(valid.any(0))[::-1]:
        games = np.flatnonzero(valid[:, step])
        value, is_exact = values[games, step], exact[games, step]
        returns[games, step] = rewards[games, step] + gamma * future[games]
        trace = traces[games, step]
        future[games] = trace * returns[games, step] + (1 - trace) * value
        future[games[is_exact]] = value[is_exact]
    return returns
