"""A league: each round adds the policy, and a best response to it, to the policy's opponents.

A policy that meets only a fixed pool fits that pool. Here it goes on meeting all its ancestors, and
whatever has been found to beat them, as in fictitious play.
"""

import collections
import contextlib
import dataclasses

import numpy as np

from dab_agents.networks.network import Network
from dab_train.distributed import Ranks
from dab_train.loop import iterations
from dab_train.runs.state import MAX_LEAGUE, RunState, Totals
from dab_train.trial import set_up

ROUND_LENGTH = 3
"""In each round the policy trains this many times as long as the response does."""


def grow_league(network: Network, ranks: Ranks, state: RunState, new_steps: int) -> RunState:
    """`state`, with two more snapshots if its last `new_steps` have ended a round."""
    length, steps = ROUND_LENGTH * (state.config.response_steps or 0), state.totals.steps
    if not length or steps // length == (steps - new_steps) // length:
        return state
    members = [*state.snapshots, state.average, _best_response(network, ranks, state).average]
    if len(members) > MAX_LEAGUE:
        del members[1:3]  # the earliest round goes, and the run's start stays
    return dataclasses.replace(state, snapshots=members)


def _best_response(network: Network, ranks: Ranks, state: RunState) -> RunState:
    """A run that starts as the published policy, and plays only against that policy's top moves."""
    config = dataclasses.replace(
        state.config,
        opponents=[ranks.copy_of(network, state.average).evaluator()],
        self_play=0,
        minutes=None,
        steps=state.config.response_steps,
        seed=state.config.seed + state.totals.iterations,
        response_steps=None,
        curriculum=False,
        other_sizes=(),
    )
    response = dataclasses.replace(
        state,
        config=config,
        weights=state.average,
        acting=state.average,
        optimizer={},
        results=np.zeros((1, 2)),
        replay={},
        totals=Totals(),
    )
    with contextlib.ExitStack() as stack:
        run = iterations(response, *set_up(response, network, ranks, stack), ranks)
        ((trained, _),) = collections.deque(run, maxlen=1)
    return trained
