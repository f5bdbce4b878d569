"""Generalised advantage estimation with one value a seat.

Every seat's return is traced through every step, whoever moved. So a capture that keeps the turn,
and three or four seats, need no special care: there are no signs to flip.
"""

import numpy as np

from dab_env._internal.jit import Array


def lambda_returns(
    values: Array, outcome: Array, valid: Array, exact: Array, gae_lambda: float
) -> Array:
    """The return of each step, by game, step and anything else, such as the seat.

    `values` are the predicted `outcome` of each game. Steps that are not `valid` are skipped, and
    an `exact` value ends the trace.
    """
    returns, future = np.zeros_like(values), outcome.copy()
    for step in np.flatnonzero(valid.any(0))[::-1]:
        games = np.flatnonzero(valid[:, step])
        value = values[games, step]
        returns[games, step] = future[games]
        blended = gae_lambda * future[games] + (1 - gae_lambda) * value
        blended[exact[games, step]] = value[exact[games, step]]
        future[games] = blended
    return returns
