"""Waiting for another thread without going deaf to Ctrl-C."""

import math
import time
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")

_WAKE_SECONDS = 0.1


def wait_for(future: Future[Result], seconds: float = math.inf) -> Future[Result]:
    """Returns `future` once it is done, or after `seconds`.

    One long wait sleeps through a signal that lands just before it, or on another thread.
    """
    deadline = time.monotonic() + seconds
    while not future.done() and (left := deadline - time.monotonic()) > 0:
        wait([future], min(left, _WAKE_SECONDS))
    return future
