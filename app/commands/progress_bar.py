"""Progress on standard error: a bar in a terminal, and elsewhere a line now and then."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

from dab_env._internal.compiling import announcing_compilation
from dab_env._internal.escaping import printable

_SECONDS_BETWEEN_LINES = 15


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function that takes how much is done, and of how much, if that is known."""
    console, title = Console(stderr=True, markup=False, highlight=False), printable(title)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with (
        progress.Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as bar,
        announcing_compilation(console.print),
    ):
        task, last_line = bar.add_task(title, total=None), time.monotonic()

        def update(done: int, total: int | None) -> None:
            nonlocal last_line
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and time.monotonic() > last_line + _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                console.out(f"{title}: {done:,}" + (f" of {total:,}" if total else ""))

        yield update
