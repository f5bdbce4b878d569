"""The terminal: what it can show, and the lines that are typed into it."""

import contextlib
import os
import signal
import sys
import textwrap
import threading
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dab_env._internal.escaping import printable
from dab_env.game import Game
from dab_env.render import board_text
from dab_env.seats import SEATS

_LONGEST_ECHO = 200
_WAKE_SECONDS = 0.25
_WIDTH = 80


class Screen:
    """Standard output and input. Plain strings are shown as they are, never as markup."""

    def __init__(self, ascii_only: bool = False) -> None:
        self._console = Console(
            color_system=None if os.environ.get("NO_COLOR") else "auto", soft_wrap=True
        )
        self.ascii_only = ascii_only or self._console.options.ascii_only
        self.is_terminal = sys.stdout.isatty()
        self._is_interactive = self.is_terminal and sys.stdin is not None and sys.stdin.isatty()
        if self._is_interactive:
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401  (it gives `input` editing keys and history)

    def say(self, *parts: str | Text, style: str = "") -> None:
        """Shows one line."""
        safe = (printable(part) if isinstance(part, str) else part for part in parts)
        self._console.print(Text.assemble(*safe, style=style))

    def paragraph(self, text: str, label: str = "", style: str = "") -> None:
        """Shows text wrapped to 80 columns, in a column to the right of `label`."""
        for row in textwrap.wrap(text, _WIDTH - len(label), break_on_hyphens=False):
            self.say(label, row, style=style)
            label = " " * len(label)

    def table(self, table: Table) -> None:
        """Shows a table, after a blank line."""
        # Without a width of its own, Rich would cut the cells short in a narrow terminal.
        page = self._console.options.update_width(_WIDTH)
        table.width = self._console.measure(table, options=page).maximum
        self._console.print("", table, soft_wrap=False, crop=False)

    def ask(self, prompt: str) -> str | None:
        """The next line of input, or None at its end."""
        try:
            with _waking_for_signals():
                answer = None if sys.stdin is None else input(printable(prompt))
        except EOFError:
            answer = None
        if answer is None or not self._is_interactive:
            self.say((answer or "").strip()[:_LONGEST_ECHO])
        return answer and answer.strip("\ufeff \t\r")

    def board(self, game: Game) -> None:
        """Shows the board, with a blank line either side."""
        self.say(Text("\n"), board_text(game, self.ascii_only), Text("\n"))

    def seat(self, seat: int, label: str | None = None) -> Text:
        """A seat's shape and its name, or `label`, in its colour."""
        colour = SEATS[seat]
        symbol = colour.ascii_symbol if self.ascii_only else colour.symbol
        return Text(f"{symbol} {printable(label or colour.name)}", colour.color)


@contextlib.contextmanager
def _waking_for_signals() -> Iterator[None]:
    """Wakes `input` now and then: it misses a Ctrl-C that comes between its prompt and its read."""
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return
    usual_handler = signal.signal(signal.SIGALRM, lambda *_: None)
    usual_timer = signal.setitimer(signal.ITIMER_REAL, _WAKE_SECONDS, _WAKE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *usual_timer)
        signal.signal(signal.SIGALRM, usual_handler)
