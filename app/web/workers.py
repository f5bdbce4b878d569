"""Worker processes that choose lines and write hints and reviews, and the queue for them.

In a thread of the server, their Python code and Numba's compiler would hold up every room.
"""

import asyncio
import contextlib
import functools
import itertools
import json
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dab_agents.external.worker import Parent, Worker
from dab_agents.ppo import PPOAgent
from dab_app.hint import hint
from dab_app.review import review
from dab_app.varied_opening import opponent_for_people
from dab_app.web.refusal import Reason, Refusal
from dab_env.game import Game

_NICENESS = 5  # The server comes first, since it passes on people's moves.
_MOST_HALVINGS = 3
_GIVE_UP_SECONDS = 600  # Long enough to compile the expert on a slow machine.
_COMPILING_SECONDS = 20  # A warm-up that takes longer has run the compiler.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_log = logging.getLogger(__name__)


def serve_requests(niceness: int, agents_kept: int) -> None:
    """The main loop of a worker process. It ends when its input closes."""
    if hasattr(os, "nice"):
        os.nice(niceness)
    parent = Parent()
    opponent = functools.lru_cache(agents_kept)(opponent_for_people)
    network = functools.cache(PPOAgent)
    tasks: dict[str, Callable[..., object]] = {
        "choose": lambda game, agent: opponent(agent).choose(game),
        "hint": hint,
        "review": review,
        "policy": lambda game: {"policy": network().policy(game)},
    }
    for task, position, details in parent:
        try:
            reply = {"answer": tasks[task](Game(*position), **details)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        parent.answer(json.dumps(reply, default=vars))  # plain data, as a browser will get it


class Workers:
    """A few worker processes, started as they are needed, and the queue for them."""

    def __init__(
        self, count: int, queue_limit: int, niceness: int = _NICENESS, agents_kept: int = 2
    ) -> None:
        self._count, self._queue_limit = count, queue_limit
        self._arguments = niceness, agents_kept
        self._threads = ThreadPoolExecutor(count)
        self._idle: list[Worker] = []
        self._pending = 0
        self._closed = threading.Event()

    def require_capacity(self) -> None:
        """Refuses new work while the queue is full."""
        if max(self._pending - self._count, 0) >= self._queue_limit:
            raise Refusal(
                Reason.BUSY, "The computer is busy with other games. Try again in a moment."
            )

    def time_limit(self, seconds: float) -> float:
        """How long a search may take. Under load all are shorter, so that nobody waits long."""
        halvings = min((self._pending // self._count).bit_length(), _MOST_HALVINGS)
        return seconds / (1 << halvings)

    async def ask(self, task: str, game: Game, **details: Any) -> Any:
        """A worker's answer. A failure is logged in full, and refused with no details."""
        position = game.rows, game.players, game.moves, game.start
        self._pending += 1
        try:
            request = task, position, details
            reply = await asyncio.wrap_future(self._threads.submit(self._exchange, request))
        except (OSError, EOFError, ValueError, RuntimeError) as error:
            reply = {"error": f"its process stopped answering ({type(error).__name__})"}
        finally:
            self._pending -= 1
        if "error" in reply:
            if not self._closed.is_set():
                _log.error("%s failed: %s", details.get("agent", task), reply["error"])
            raise Refusal(Reason.FAILED, "The computer could not work that out. Try again.")
        return reply["answer"]

    async def warm_up(self, *requests: Callable[[Game], Awaitable[object]]) -> None:
        """Has a worker answer each request, for an opening and for a position that it can solve."""
        for _ in range(2):
            began = time.monotonic()
            for request, game in itertools.product(requests, (Game(5), Game(3, moves=range(6)))):
                with contextlib.suppress(Refusal):
                    await request(game)
            if time.monotonic() - began < _COMPILING_SECONDS:
                return
            # The compiler never frees its memory, so restart: a new worker only reads the cache.
            await asyncio.to_thread(self._stop_idle)

    async def close(self) -> None:
        """Stops the workers for good."""
        self._closed.set()
        await asyncio.to_thread(self._threads.shutdown)
        self._stop_idle()

    def _stop_idle(self) -> None:
        while worker := self._take_idle():
            worker.kill()

    def _take_idle(self) -> Worker | None:
        with contextlib.suppress(IndexError):
            while not (worker := self._idle.pop()).is_running:
                worker.kill()
            return worker
        return None

    def _exchange(self, request: Any) -> Any:
        if self._closed.is_set():
            raise EOFError
        worker = self._take_idle() or Worker(serve_requests, *self._arguments, env=_ONE_THREAD)
        try:
            reply = json.loads(worker.ask(request, _GIVE_UP_SECONDS, self._closed))
        except BaseException:
            worker.kill()
            raise
        self._idle.append(worker)
        return reply
