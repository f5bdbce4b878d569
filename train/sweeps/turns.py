"""Talks to several workers from one thread, so that callbacks run on the caller's own."""

import contextlib
import time
from collections import deque
from collections.abc import Generator, Iterable
from typing import Any, TypeAlias

from dab_agents.external.worker import Worker

Task: TypeAlias = Generator[None, None, Any]
"""It yields whenever it has to wait."""

_PAUSE_SECONDS = 0.005


def ask(worker: Worker, request: Any) -> Task:
    """Returns the worker's answer, or a text that says how the worker crashed."""
    worker.send(request)
    while not worker.has_answered:
        yield
    try:
        return worker.receive()
    except EOFError as cause:
        return f"its process ended with {cause}"


def take_turns(tasks: Iterable[Task], jobs: int) -> None:
    """Runs the tasks in order, `jobs` at a time. After an error, those under way are closed."""
    waiting, running = deque(tasks), deque[Task]()
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                running.append(waiting.popleft())
            for task in list(running):
                if next(task, "ended") == "ended":
                    running.remove(task)
            time.sleep(_PAUSE_SECONDS)
    finally:
        with contextlib.ExitStack() as stack:
            for task in running:
                stack.callback(task.close)
