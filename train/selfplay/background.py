"""The actors' threads, which use whatever time the learner leaves."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")

NICENESS = 5
"""Otherwise actors finish early, and a core then idles whenever the learner needs only one."""


def in_background(work: Callable[[Argument], Result], argument: Argument) -> Future[Result]:
    """Runs `work` in a daemon thread. Python would wait for an executor's, even if it hung."""
    future = Future[Result]()

    def run() -> None:
        try:
            if sys.platform == "linux":  # elsewhere it would slow the whole process
                os.nice(NICENESS)
            future.set_result(work(argument))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
