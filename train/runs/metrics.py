"""A run's metrics on disk: metrics.csv, a row an iteration, and TensorBoard's log."""

import csv
import io
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from dab_env._internal.files import write_atomically
from dab_env.errors import FormatError

METRICS_FILE = "metrics.csv"

Row = dict[str, float]


def read_metrics(folder: Path) -> list[Row]:
    """The rows of a run's metrics.csv, if it has one. Empty cells are left out."""
    path = folder / METRICS_FILE
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    # A run that was killed, or is writing now, may have half a row at the end.
    reader = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))
    try:
        rows = [{name: float(cell) for name, cell in row.items() if cell} for row in reader]
        return sorted(filter(None, rows), key=lambda row: row["steps"])
    except (csv.Error, KeyError, TypeError, ValueError):
        raise FormatError(
            f"{path} is not as dab train wrote it, at line {reader.line_num}: restore or remove it"
        ) from None


class MetricsLog:
    """Appends to both. What was logged after `steps`, before a crash, is dropped."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._folder, self._columns = folder, list[str]()
        self._rewrite([row for row in read_metrics(folder) if steps and row["steps"] <= steps])
        self._events = folder / f"events.out.tfevents.{int(time.time())}.{os.getpid()}"
        self._log_event(Event(file_version="brain.Event:2"))
        self._log_event(Event(step=steps + 1, session_log=SessionLog(status=SessionLog.START)))

    def add(self, row: Row) -> None:
        """Logs a row, which has `steps`. A new metric gets a new column."""
        if row.keys() <= set(self._columns):
            with (self._folder / METRICS_FILE).open("a", encoding="utf-8", newline="") as file:
                file.write(self._text([row]))
        else:
            self._rewrite([*read_metrics(self._folder), row])
        values = [Summary.Value(tag=tag, simple_value=row[tag]) for tag in row if "/" in tag]
        self._log_event(Event(step=int(row["steps"]), summary=Summary(value=values)))

    def _rewrite(self, rows: list[Row]) -> None:
        self._columns = list(dict.fromkeys(["steps", *(name for row in rows for name in row)]))
        header = {name: name for name in self._columns}
        write_atomically(self._folder / METRICS_FILE, self._text([header, *rows]))

    def _text(self, rows: Iterable[Mapping[str, float | str]]) -> str:
        text = io.StringIO()
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(
            {name: each if isinstance(each, str) else f"{each:.12g}" for name, each in row.items()}
            for row in rows
        )
        return text.getvalue()

    def _log_event(self, event: Event) -> None:
        # TensorBoard's own writer works in a thread, where a full disk would hang the trainer.
        event.wall_time = time.time()
        with self._events.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
