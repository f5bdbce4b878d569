"""The training loop: actors play the next rollout while the learner learns from the last."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from dab_agents.ppo.graph.features import DOUBLE_CROSS
from dab_env._internal.jit import Array
from dab_train.ppo.learner import Learner
from dab_train.runs.ranks import Ranks
from dab_train.runs.state import RunState
from dab_train.selfplay.pool import SNAPSHOT_EVERY
from dab_train.selfplay.rollout import Actor, Rollout, RolloutRequest
from dab_train.selfplay.samples import LABELLED, join_samples

REPLAY_SIZE = 32_768
REPLAY_FROM = 0.1
"""Labels are kept for replay if they cost this share of a game's budget."""


class RankReport(NamedTuple):
    """What ranks tell each other once an iteration, so that they all lock_folder the same state."""

    results: Array
    costly_labels: Array
    steps: int
    samples: int
    seconds: float
    cpu_seconds: float
    must_stop: bool


class Loop:
    """Advances a RunState. The lag is always one iteration, so timing never changes the result."""

    def __init__(self, state: RunState, ranks: Ranks) -> None:
        self._state, self._ranks = state, ranks
        self._actors = [
            Actor(state.config) for _ in range(min(state.config.actors, state.config.games))
        ]
        self._learner = Learner(state.config, state.weights, ranks)
        self._learner.optimizer.restore(state.optimizer)

    def iterations(self, must_stop: Callable[[], bool]) -> Generator[dict[str, float], None, None]:
        """Yields each iteration's metrics, with the state whole and ready to be saved."""
        state, totals = self._state, self._state.totals
        totals.ranks = self._ranks.count
        with ThreadPoolExecutor(len(self._actors)) as threads:
            pending = self._request_rollouts(threads)
            wait(pending)  # the clock starts after this, so that compiling is not training time
            clock, cpu_clock = time.perf_counter(), time.process_time()
            while state.progress < 1:
                began, progress = time.perf_counter(), state.progress
                rollouts = [future.result() for future in pending]
                samples = join_samples([each.samples for each in rollouts])
                now, cpu_now = time.perf_counter(), time.process_time()
                reports = self._share(
                    rollouts, samples, now - clock, cpu_now - cpu_clock, must_stop()
                )
                clock, cpu_clock = now, cpu_now
                if state.progress < 1:
                    pending = self._request_rollouts(threads)

                rng = np.random.default_rng(
                    (state.config.seed, self._ranks.rank, totals.iterations)
                )
                typical = float(np.mean([each.samples for each in reports]))
                metrics = self._learner.learn(samples, state.replay, typical, progress, rng)
                state.weights = self._learner.network.weights()
                state.optimizer = self._learner.optimizer.state()
                ended = time.perf_counter()
                yield (
                    metrics
                    | _behaviour(samples)
                    | {
                        "time/steps_per_second": sum(each.steps for each in reports)
                        / (ended - began),
                        "time/waiting_for_actors": now - began,
                        "time/learning": ended - now,
                    }
                )
                if any(each.must_stop for each in reports):
                    return

    def close(self) -> None:
        """Releases the opponents."""
        for actor in self._actors:
            actor.close()

    def _request_rollouts(self, threads: ThreadPoolExecutor) -> list[Future[Rollout]]:
        state, count = self._state, len(self._actors)
        return [
            threads.submit(
                actor.play,
                RolloutRequest(
                    weights=state.acting,
                    snapshots=state.pool.snapshots,
                    shares=state.pool.shares(),
                    games=(state.config.games + index) // count,
                    seed=(state.config.seed, self._ranks.rank, state.totals.iterations, index + 1),
                ),
            )
            for index, actor in enumerate(self._actors)
        ]

    def _share(
        self, rollouts: list[Rollout], samples: Array, seconds: float, cpu: float, must_stop: bool
    ) -> list[RankReport]:
        state, totals = self._state, self._state.totals
        is_costly = samples["nodes"] >= REPLAY_FROM * state.config.label_nodes
        own = RankReport(
            results=np.sum([each.results for each in rollouts], axis=0),
            costly_labels=samples[(samples["status"] == LABELLED) & is_costly],
            steps=sum(each.steps for each in rollouts),
            samples=len(samples),
            seconds=seconds,
            cpu_seconds=cpu,
            must_stop=must_stop,
        )
        reports = self._ranks.gather(own)
        totals.iterations += 1
        totals.steps += sum(each.steps for each in reports)
        totals.seconds += reports[0].seconds
        totals.cpu_seconds += sum(each.cpu_seconds for each in reports)
        labels = [state.replay, *(each.costly_labels for each in reports)]
        state.replay = join_samples(labels)[-REPLAY_SIZE:]
        state.pool.record(np.sum([each.results for each in reports], axis=0))
        if totals.iterations % SNAPSHOT_EVERY == 0:
            state.pool.keep(state.weights)
        state.acting = state.weights
        return reports


def _behaviour(samples: Array) -> dict[str, float]:
    """A policy that learns to take every box before it finds the double-cross stalls."""
    chances = max(samples["can_double_cross"].sum(), 1)
    return {
        "policy/double_cross_rate": float((samples["kind"] == DOUBLE_CROSS).sum() / chances),
        "guidance/labelled_share": float((samples["status"] == LABELLED).mean()),
    }
