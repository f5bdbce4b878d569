"""A run on the screen: a bar on a terminal, and lines anywhere else."""

import math

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

from dab_env._internal.escaping import printable
from dab_train.runs.state import RunState

_SECONDS_BETWEEN_LINES = 20


class ProgressBar:
    """Shows nothing if it is `quiet`."""

    def __init__(self, quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._bar = Progress(
            BarColumn(bar_width=12),
            TaskProgressColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
            console=self._console,
            refresh_per_second=2,
            disable=quiet or not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=1)
        self._last_line = -math.inf

    def say(self, message: str) -> None:
        """Prints a line."""
        self._console.print(printable(message), soft_wrap=True)

    def introduce(self, state: RunState) -> None:
        """Says where the run starts, and who its games are against."""
        config = state.config
        if state.totals.steps:
            self.say(f"Going on from step {state.totals.steps:,}.")
        elif stages := " and ".join(f"{rows}x{cols}" for rows, cols in config.stages):
            self.say(f"The first games are mostly on {stages}; --no-curriculum skips that.")
        if (share := config.self_play_share) < 1:
            pool = ", ".join(config.opponent_names)
            games = "games" if len(config.boards) == 1 else "games on {}x{}".format(*config.board)
            self.say(f"{1 - share:.0%} of {games} are against {pool}; --self-play sets the rest.")

    def update(self, state: RunState, win_rate: float | None) -> None:
        """Shows an iteration, with the latest evaluation."""
        totals, text = state.totals, f"{state.totals.steps / 1e6:.2f}M steps"
        if win_rate is not None:
            text += f", wins {win_rate:.0%} against {state.config.eval_against}"
        self._bar.start()
        self._bar.update(self._task, completed=state.progress, description=printable(text))
        is_due = totals.seconds >= self._last_line + _SECONDS_BETWEEN_LINES or state.progress == 1
        if self._bar.disable and is_due:
            self._last_line = totals.seconds
            self.say(f"{state.progress:4.0%} {totals.seconds:4.0f} s, {text}")

    def close(self) -> None:
        """Ends the bar."""
        if not self._bar.disable:
            self._bar.stop()
