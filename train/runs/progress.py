"""Showing a run's progress: a bar on a terminal, lines anywhere else, and TensorBoard."""

import contextlib
import math
import os
import time
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from dab_train.runs.state import RunState

_SECONDS_BETWEEN_LINES = 20


class ProgressReport:
    """Reports one sitting of a run."""

    def __init__(self, folder: Path, state: RunState, quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._bar = Progress(
            BarColumn(bar_width=12),
            TaskProgressColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
            console=self._console,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=1)
        self._last_line = -math.inf
        # TensorBoard's own writer works in a thread, where a full disk would hang the trainer.
        self._log = (folder / f"events.out.tfevents.{int(time.time())}.{os.getpid()}").open("ab", 0)
        self._write(Event(file_version="brain.Event:2"))
        # Tells TensorBoard to drop what an earlier sitting logged after its last checkpoint.
        self._write(
            Event(step=state.totals.steps + 1, session_log=SessionLog(status=SessionLog.START))
        )

    def say(self, message: str) -> None:
        """Prints a line."""
        self._console.print(message, soft_wrap=True)

    def update(self, state: RunState, metrics: dict[str, float]) -> None:
        """Reports an iteration."""
        totals = state.totals
        played = zip(
            state.config.opponents, state.pool.win_rates(), state.pool.results, strict=True
        )
        rates = {name: rate for name, rate, (_, games) in played if games}
        metrics = metrics | {f"win_rate/{name}": rate for name, rate in rates.items()}
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in metrics.items()]
        self._write(Event(step=totals.steps, summary=Summary(value=values)))

        text = f"{totals.steps / 1e6:.2f}M steps"
        if rates:
            text += ", wins: " + " ".join(f"{name} {rate:.0%}" for name, rate in rates.items())
        self._bar.start()
        self._bar.update(self._task, completed=state.progress, description=text)
        is_due = totals.seconds >= self._last_line + _SECONDS_BETWEEN_LINES or state.progress == 1
        if self._bar.disable and is_due:
            self._last_line = totals.seconds
            self.say(f"{state.progress:4.0%} {totals.seconds:4.0f} s, {text}")

    def close(self) -> None:
        """Ends the bar and the log."""
        if not self._bar.disable:
            self._bar.stop()
        with contextlib.suppress(OSError):
            self._log.close()

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        RecordWriter(self._log).write(event.SerializeToString())
