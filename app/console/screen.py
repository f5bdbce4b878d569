"""The terminal: what it can show, and the lines that are typed into it."""

import contextlib
import os
import signal
import sys
import textwrap
import threading
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from dab_env._internal.escaping import printable
from dab_env.game import Game
from dab_env.render.seats import SEATS
from dab_env.render.text import board_text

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
        self.is_watched = sys.stdout.isatty()
        self._is_typed_at = self.is_watched and sys.stdin is not None and sys.stdin.isatty()
        if self._is_typed_at:
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401  (it gives `input` editing keys and history)

    def say(self, *parts: str | Text, style: str = "") -> None:
        """Shows one line."""
        safe = (printable(part) if isinstance(part, str) else part for part in parts)
        self._console.print(Text.assemble(*safe, style=style))

    def paragraph(self, text: str, style: str = "") -> None:
        """Shows sentences, wrapped to 80 columns."""
        for row in textwrap.wrap(text, _WIDTH, break_on_hyphens=False):
            self.say(row, style=style)

    def ask(self, prompt: str) -> str | None:
        """The next line of input, or None at its end."""
        try:
            with _waking_for_signals():
                answer = None if sys.stdin is None else input(printable(prompt))
        except EOFError:
            answer = None
        if answer is None or not self._is_typed_at:
            self.say((answer or "").strip()[:_LONGEST_ECHO])
        return answer and answer.strip("\ufeff \t\r")

    def board(self, game: Game) -> None:
        """Shows the board, with a blank line either side."""
        self.say(Text("\n"), board_text(game, self.ascii_only), Text("\n"))

    def seat(self, seat: int, label: str | None = None) -> Text:
        """A seat's shape and its name, or `label`, in its colour."""
        looks = SEATS[seat]
        symbol = looks.ascii_symbol if self.ascii_only else looks.symbol
        return Text(f"{symbol} {printable(label or looks.name)}", looks.color)


@contextlib.contextmanager
def _waking_for_signals() -> Iterator[None]:
    """`input` sleeps through a Ctrl-C that lands between its prompt and its read, unless woken."""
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
