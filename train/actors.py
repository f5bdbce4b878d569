"""A run's actors: threads that share each rollout, on every rank."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

import numpy as np

from dab_agents.agent import Agent
from dab_agents.names import Player
from dab_agents.networks.network import Network
from dab_env._internal.waiting import wait_for
from dab_train.actor import Actor, Experience
from dab_train.algorithms.memory import restore
from dab_train.config import PAST
from dab_train.curriculum import plan_rollout
from dab_train.distributed import Ranks
from dab_train.runs.state import RunState

_SECONDS_TO_STOP = 1


class Actors:
    """Plays rollouts in the background. `stack` ends the threads and their opponents."""

    def __init__(
        self, state: RunState, network: Network, ranks: Ranks, stack: contextlib.ExitStack
    ) -> None:
        config, self._ranks = state.config, ranks
        self.policy = ranks.copy_of(network, state.acting)
        self._past = ranks.copy_of(network, state.snapshots[0])

        def opponent(player: Player) -> Agent:
            if player == PAST:
                return self._past.replica(config.board, config.players).evaluator(temperature=1)
            return state.load_opponent(player, stack)

        self.each = [
            Actor(config, self.policy, list(map(opponent, config.pool.members)))
            for _ in range(min(config.actors, config.games))
        ]
        self._pending: list[Future[Experience]] = []
        stack.callback(self._stop)

    def start(self, state: RunState) -> None:
        """Starts the rollout that follows from `state`."""
        config, totals = state.config, state.totals
        self.policy.load(state.acting)
        rng = np.random.default_rng([config.seed, totals.iterations, 1 + self._ranks.rank])
        plan = plan_rollout(config, totals.iterations, totals.steps, state.win_rates(), rng)
        if PAST in config.pool.members:
            snapshot = totals.iterations % len(state.snapshots)
            self._past.load(state.snapshots[snapshot])
            if state.is_response(snapshot):  # It beat a table of the policy, so it meets one again.
                plan = plan._replace(lone=config.pool.members.index(PAST))
        self._pending = []
        shares, rngs = np.array_split(plan.starts, len(self.each)), rng.spawn(len(self.each))
        for actor, starts, own_rng in zip(self.each, shares, rngs, strict=True):
            restore(actor.algorithm, state.acting_memory, {})
            self._pending.append(
                _in_thread(partial(actor.play, plan._replace(starts=starts), own_rng))
            )

    def wait(self) -> None:
        """Returns when no actor is busy."""
        for future in self._pending:
            wait_for(future)

    def finish(self) -> Experience:
        """What all the actors of all the ranks have played. Every rank then holds the same."""
        self.wait()
        own = Experience.join([future.result() for future in self._pending])
        return Experience.join(self._ranks.gather(own))

    def _stop(self) -> None:
        for actor in self.each:
            actor.cancelled.set()
        wait(self._pending, _SECONDS_TO_STOP)


def _in_thread(play: Callable[[], Experience]) -> Future[Experience]:
    """Plays in a daemon thread. Python would wait for an executor's thread, even if it hung."""
    future = Future[Experience]()

    def run() -> None:
        try:
            future.set_result(play())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
