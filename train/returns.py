"""Generalised advantage estimation (Schulman et al., 2016), with one value for each seat.

Every seat's return is traced through every step, whoever moved. So a capture that keeps the turn,
and three or four seats, need no special care: there are no signs to flip.
"""

import numpy as np
from numpy.typing import ArrayLike

from dab_env._internal.jit import Array, kernel
from dab_env.errors import SettingError, number_between
from dab_train.rollout import Rollout


def estimate_advantages(
    rollout: Rollout,
    rewards: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: ArrayLike = 0.95,
    values: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Each decision's advantage for its mover, and the returns by seat for its values to learn.

    Args:
        rewards: By decision and seat, counted from the mover, as `rollout.boxes` is.
        gae_lambda: One number, or one for each decision. Where it is 0, earlier decisions see only
            that one's value.
        values: To use in place of `rollout.values`.
    """
    rewards = _by_seat("rewards", rewards, rollout)
    values = _by_seat("values", rollout.values if values is None else values, rollout)
    traces = np.broadcast_to(gae_lambda, len(rollout)).astype(np.float32)
    for trace in (traces.min(), traces.max()):
        number_between("gae_lambda", float(trace), 0, 1)
    gamma, returns = float(number_between("gamma", gamma, 0, 1)), np.empty_like(values)
    futures = np.zeros((len(rollout.ends), values.shape[1]))
    _trace_back(rollout.games, rollout.movers, values, rewards, traces, gamma, futures, returns)
    return returns[:, 0] - values[:, 0], returns


def _by_seat(name: str, given: ArrayLike, rollout: Rollout) -> Array:
    array, shape = np.array(given, np.float32, order="C"), rollout.scores.shape
    if array.shape != shape:
        raise SettingError(
            f"{name} are by decision and seat: give shape {shape}, not {array.shape}"
        )
    return array


@kernel
def _trace_back(
    games: Array,
    movers: Array,
    values: Array,
    rewards: Array,
    traces: Array,
    gamma: float,
    futures: Array,
    returns: Array,
) -> None:
    """`futures` holds, by game and fixed seat, what the next earlier decision can expect."""
    players = values.shape[1]
    for row in range(len(games) - 1, -1, -1):
        future, trace = futures[games[row]], traces[row]
        for column in range(players):
            seat = (movers[row] + column) % players
            returns[row, column] = rewards[row, column] + gamma * future[seat]
            future[seat] = trace * returns[row, column] + (1 - trace) * values[row, column]
