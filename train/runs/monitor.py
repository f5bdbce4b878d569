"""All that follows an iteration: evaluating, logging, saving and callbacks. None of it trains."""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from dab_agents.agent import Agent
from dab_train.networks.interface import Network
from dab_train.runs.evaluation import Evaluator, Snapshots
from dab_train.runs.folder import save_run
from dab_train.runs.metrics import MetricsLog, Row
from dab_train.runs.progress_bar import ProgressBar
from dab_train.runs.state import RunState

SECONDS_BETWEEN_SAVES = 30


class Progress:
    """What a callback is given after each iteration."""

    def __init__(self, steps: int, metrics: dict[str, float], agent: Callable[[], Agent]) -> None:
        self.steps = steps
        self.metrics = metrics
        """This iteration's, and those of the latest evaluation."""
        self._agent, self._is_stopped = functools.cache(agent), False

    @property
    def agent(self) -> Agent:
        """The policy as it is now, playing its top move. Further training does not change it."""
        return self._agent()

    def stop(self) -> None:
        """Ends the run here, saved, so that `resume` can go on."""
        self._is_stopped = True


Callback: TypeAlias = Callable[[Progress], object]


class Monitor:
    """Follows a run on its first rank."""

    def __init__(
        self,
        folder: Path,
        state: RunState,
        network: Network,
        evaluator: Evaluator,
        bar: ProgressBar,
        callbacks: Sequence[Callback],
    ) -> None:
        self._folder, self._network, self._evaluator = folder, network, evaluator
        self._bar, self._callbacks = bar, callbacks
        self._log, self._snapshots = (
            MetricsLog(folder, state.totals.steps),
            Snapshots(folder, state),
        )
        self._steps, self._saved = state.totals.steps, time.monotonic()
        agent = network.agent(state.average, 0)
        evaluator.warm_up(agent)
        self._evaluation = evaluator.measure(agent)
        if not self._steps:
            self._log.add(_totals(state) | self._evaluation)
        self._snapshots.keep(state, self._evaluation.get("eval/win_rate"))

    def follow(self, state: RunState, metrics: Row) -> bool:
        """Returns whether a callback has stopped the run."""
        steps, agent = state.totals.steps, functools.partial(self._network.agent, state.average, 0)
        row = _totals(state) | metrics | _pool_metrics(state)
        if self._evaluator.is_due(self._steps, steps) or state.progress == 1:
            self._evaluation = self._evaluator.measure(agent())
            self._snapshots.keep(state, self._evaluation.get("eval/win_rate"))
            row |= self._evaluation
        self._steps = steps
        self._log.add(row)
        self._bar.update(state, self._evaluation.get("eval/win_rate"))
        if time.monotonic() - self._saved >= SECONDS_BETWEEN_SAVES:
            self.save(state)
        progress = Progress(steps, row | self._evaluation, agent)
        for callback in self._callbacks:
            callback(progress)
        return progress._is_stopped

    def save(self, state: RunState) -> None:
        """Writes all that resuming needs."""
        save_run(self._folder, state)
        self._saved = time.monotonic()


def _totals(state: RunState) -> Row:
    names = ("steps", "iterations", "seconds", "cpu_seconds")
    return {name: float(getattr(state.totals, name)) for name in names}


def _pool_metrics(state: RunState) -> Row:
    played = zip(
        state.config.opponent_names, state.pool.win_rates(), state.pool.results, strict=True
    )
    return {f"win_rate/{name}": float(rate) for name, rate, (_, games) in played if games}
