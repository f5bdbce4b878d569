"""Ctrl-C: the first ends a run after its iteration, and a second at once."""

import signal
from collections.abc import Callable


class Interrupts:
    """A signal handler that remembers."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self.heard, self._say = False, say

    def __call__(self, number: int, _: object) -> None:
        if self.heard and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.heard = True
        self._say("Stopping after this iteration. Ctrl-C again stops at once.")
