"""Ctrl-C: the first ends a run after its iteration, and a second at once."""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")


class Interrupts:
    """A signal handler that remembers."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self.heard, self._say = False, say

    def __call__(self, number: int, _: object) -> None:
        if self.heard and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.heard = True
        self._say("Stopping after this iteration. Ctrl-C again stops at once.")


def in_background(work: Callable[[Argument], Result], argument: Argument) -> Future[Result]:
    """Runs `work` in a daemon thread. Python would wait for an executor's, even if it hung."""
    future = Future[Result]()

    def run() -> None:
        try:
            future.set_result(work(argument))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
