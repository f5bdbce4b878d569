"""Progress: a bar in a terminal or a notebook, and elsewhere a line now and then on stderr."""

import contextlib
import importlib
import time
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from rich import get_console, progress
from rich.console import Console
from rich.table import Column

from dab_env._internal.compiling import announcing_compilation
from dab_env._internal.escaping import printable

_SECONDS_BETWEEN_LINES = 15
_SECONDS_BETWEEN_DRAWINGS = 0.5

_open_bars: list["ProgressBar"] = []


class _NotebookBar:
    """A bar in a cell's output, which needs no widgets. Work that ends at once shows none."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._html, self._last_drawn = "", time.monotonic()

    def update(self, fraction: float | None, text: str) -> None:
        value = "" if fraction is None else f' value="{fraction:.3f}"'
        self._html = f"<progress{value}></progress> <code>{escape(printable(text))}</code>"
        if time.monotonic() > self._last_drawn + _SECONDS_BETWEEN_DRAWINGS:
            self._last_drawn = time.monotonic()
            ipython = importlib.import_module("IPython.display")
            self._handle = self._handle or ipython.display(ipython.HTML(""), display_id=True)
            self.draw()

    def draw(self) -> None:
        if self._handle:
            self._handle.update({"text/html": self._html}, raw=True)


class ProgressBar:
    """A fraction done, the time left and a text. `progress_bar` makes one. Threads may share it."""

    def __init__(self, display: progress.Progress, title: str, cell: _NotebookBar | None) -> None:
        self._display, self._title, self._cell = display, title, cell
        self._task = display.add_task(printable(title), total=None)
        self._last_line = time.monotonic()

    def update(self, fraction: float | None, text: str) -> None:
        """Shows how much is done, from 0 to 1, or None if that is unknown, beside `text`."""
        line = text if fraction is None else f"{fraction:4.0%} {text}"
        if self._cell:
            self._cell.update(fraction, line)
        elif not self._display.disable:
            total = None if fraction is None else 1
            self._display.update(
                self._task, completed=fraction, total=total, description=printable(text)
            )
        elif time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.say(line)

    def count(self, done: int, total: int | None) -> None:
        """Shows the title with a count. It fits the `progress` argument in `dab_arena`."""
        text = f"{self._title}: {done:,}" + (f" of {total:,}" if total else "")
        self.update(done / total if total else None, text)

    def say(self, line: str) -> None:
        """Prints a line that stays, above the bar."""
        self._display.console.out(printable(line))


@contextlib.contextmanager
def progress_bar(title: str, quiet: bool = False) -> Iterator[ProgressBar]:
    """Shows a bar for as long as the block runs, and says so if kernels have to be compiled."""
    console = Console(stderr=True, quiet=quiet, highlight=False)
    display = progress.Progress(
        progress.BarColumn(bar_width=16),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn(
            "{task.description}", markup=False, table_column=Column(overflow="fold")
        ),
        console=console,
        refresh_per_second=4,
        transient=True,
        disable=quiet or not console.is_terminal,
    )
    cell = _NotebookBar() if console.is_jupyter and not quiet else None
    bar = ProgressBar(display, title, cell)
    with contextlib.ExitStack() as stack:
        # Older releases of Rich print a blank line when they stop a display, even a disabled one.
        if not display.disable:
            stack.enter_context(display)
        if cell:
            stack.callback(cell.draw)
        stack.enter_context(announcing_compilation(bar.say))
        _open_bars.append(bar)
        stack.callback(_open_bars.remove, bar)
        yield bar


@contextlib.contextmanager
def notebook_progress(
    title: str, report: Callable[[int, Any], object] | None
) -> Iterator[Callable[[int, Any], object]]:
    """The caller's own `report`, or else a bar that shows only in a notebook.

    Work that is part of something with a bar, such as a run's evaluation, gets no second one.
    """
    if report or _open_bars or not get_console().is_jupyter:
        yield report or (lambda done, total: None)
        return
    with progress_bar(title) as bar:
        yield bar.count
