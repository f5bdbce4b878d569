"""The training loop: actors play the next rollout while the learner learns from the last.

The lag is always one iteration, so timing never changes the result.
"""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import NamedTuple

import numpy as np

from dab_agents.ppo.graph.features import DOUBLE_CROSS
from dab_env._internal.jit import Array
from dab_env._internal.waiting import wait_for
from dab_train.config import PAST
from dab_train.guidance.replay import costly_labels, with_labels
from dab_train.networks.interface import Network
from dab_train.ppo.learner import Learner
from dab_train.ppo.schedule import averaged, rates_at
from dab_train.runs.ranks import Ranks
from dab_train.runs.state import RunState
from dab_train.selfplay.actor import Actor, LabelledRollout, RolloutRequest
from dab_train.selfplay.background import in_background
from dab_train.selfplay.curriculum import lesson_at
from dab_train.selfplay.pool import ready_agent
from dab_train.selfplay.samples import LABELLED, join_samples

_SECONDS_TO_STOP = 1


class RankReport(NamedTuple):
    """What ranks tell each other once an iteration, so that they all hold the same state."""

    results: Array
    costly_labels: Array
    steps: int
    samples: int


class Loop:
    """Makes each RunState from the one before. `stack` ends the actors and their opponents."""

    def __init__(
        self, state: RunState, network: Network, ranks: Ranks, stack: contextlib.ExitStack
    ) -> None:
        config, self._ranks = state.config, ranks
        self._actors = [
            Actor(
                config,
                network,
                [
                    None if each == PAST else ready_agent(each, config, stack)
                    for each in config.pool
                ],
            )
            for _ in range(min(config.layout.actors, config.games))
        ]
        self._learner = Learner(config, network, state.weights, ranks)
        self._learner.optimizer.restore(state.optimizer)
        self._pending: list[Future[LabelledRollout]] = []
        stack.callback(self._stop_actors)

    def iterations(self, state: RunState) -> Iterator[tuple[RunState, dict[str, float]]]:
        """Yields the state after each iteration, with its metrics. No actor is busy meanwhile."""
        config, rank = state.config, self._ranks.rank
        self._request_rollouts(state)
        first = wait_for(self._pending[0]).result().samples
        self._learner.warm_up(first, rates_at(config, 0, 0))
        self._wait_for_actors()
        clock, cpu_clock = time.perf_counter(), time.process_time()  # after all compiling
        while state.progress < 1:
            began, age = time.perf_counter(), state.totals.iterations
            rates = rates_at(config, age, state.progress)

            samples, reports = self._share([future.result() for future in self._pending], state)
            state = _after_rollouts(state, reports)
            if state.progress < 1:
                self._request_rollouts(state)

            metrics = {f"schedule/{name}": rate for name, rate in rates._asdict().items()}
            sizes = [report.samples for report in reports]
            if min(sizes):  # a few tiny games may leave nothing to learn from
                rng = np.random.default_rng((config.seed, rank, state.totals.iterations))
                metrics |= self._learner.learn(
                    samples, state.replay, float(np.mean(sizes)), rates, rng
                )
                metrics |= _behaviour(samples)
            weights, learnt = self._learner.weights(), time.perf_counter()

            self._wait_for_actors()
            now, cpu_now = time.perf_counter(), time.process_time()
            seconds, cpu_seconds = zip(
                *self._ranks.gather((now - clock, cpu_now - cpu_clock)), strict=True
            )
            state = dataclasses.replace(
                state,
                weights=weights,
                average=averaged(config, state.average, weights, age),
                optimizer=self._learner.optimizer.state(),
                totals=state.totals.plus(seconds=seconds[0], cpu_seconds=sum(cpu_seconds)),
            )
            clock, cpu_clock = now, cpu_now
            metrics["time/steps_per_second"] = sum(each.steps for each in reports) / (now - began)
            metrics["time/learning"], metrics["time/waiting_for_actors"] = (
                learnt - began,
                now - learnt,
            )
            yield state, metrics

    def _request_rollouts(self, state: RunState) -> None:
        config = state.config
        lesson = lesson_at(config, state.totals.steps)
        self._pending = [
            in_background(
                actor.play,
                RolloutRequest(
                    weights=state.acting,
                    snapshots=state.pool.snapshots,
                    shares=state.pool.shares(config.opponent_weights),
                    lesson=lesson.part(index, len(self._actors)),
                    seed=(config.seed, self._ranks.rank, state.totals.iterations, index + 1),
                ),
            )
            for index, actor in enumerate(self._actors)
        ]

    def _wait_for_actors(self) -> None:
        for future in self._pending:
            wait_for(future)

    def _stop_actors(self) -> None:
        for actor in self._actors:
            actor.cancelled.set()
        wait(self._pending, _SECONDS_TO_STOP)

    def _share(
        self, rollouts: list[LabelledRollout], state: RunState
    ) -> tuple[Array, list[RankReport]]:
        """This rank's samples, and every rank's report."""
        samples = join_samples([each.samples for each in rollouts])
        own = RankReport(
            results=np.sum([each.results for each in rollouts], axis=0),
            costly_labels=costly_labels(samples, state.config.label_nodes),
            steps=sum(each.steps for each in rollouts),
            samples=len(samples),
        )
        return samples, self._ranks.gather(own)


def _after_rollouts(state: RunState, reports: list[RankReport]) -> RunState:
    totals = state.totals.plus(iterations=1, steps=sum(each.steps for each in reports))
    results = np.sum([each.results for each in reports], axis=0)
    return dataclasses.replace(
        state,
        acting=state.weights,
        pool=state.pool.after(totals.iterations, results, state.weights),
        replay=with_labels(state.replay, [each.costly_labels for each in reports]),
        totals=dataclasses.replace(totals, ranks=len(reports)),
    )


def _behaviour(samples: Array) -> dict[str, float]:
    """A policy that learns to take every box before it finds the double-cross stalls."""
    occasions = max(samples["can_double_cross"].sum(), 1)
    return {
        "policy/double_cross_rate": float((samples["kind"] == DOUBLE_CROSS).sum() / occasions),
        "guidance/labelled_share": float((samples["status"] == LABELLED).mean()),
    }
