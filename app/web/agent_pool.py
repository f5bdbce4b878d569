"""The agents behind the computers' seats and the hints.

Easy and Medium take microseconds and answer on the spot. The rest run in other processes, since
in a thread their Python code, and Numba's compiler, would hold up every room.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from dab_agents import make_agent
from dab_agents.external.child_process import ChildProcess, python_command
from dab_app.web.agent_worker import serve_requests
from dab_app.web.limits import Limits
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import Computer
from dab_env.game import Game

SEARCH_SECONDS = 1.0
_MOST_HALVINGS = 3
_GIVE_UP_SECONDS = 600  # long enough to compile the expert on a slow machine
_MUST_HAVE_COMPILED_SECONDS = 20
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_log = logging.getLogger(__name__)


class _WorkerGroup:
    """A few worker processes, started as they are needed, and the queue for them."""

    def __init__(self, workers: int) -> None:
        self._width = workers
        self._threads = ThreadPoolExecutor(workers)
        self._idle: list[ChildProcess] = []
        self._asking = 0
        self._closed = threading.Event()

    @property
    def waiting(self) -> int:
        """How many requests have no worker yet."""
        return max(self._asking - self._width, 0)

    @property
    def seconds(self) -> float:
        """How long a search may take. Under load all are shorter, so that nobody waits long."""
        halvings = min((self._asking // self._width).bit_length(), _MOST_HALVINGS)
        return SEARCH_SECONDS / (1 << halvings)

    async def ask(self, task: str, game: Game, **details: Any) -> Any:
        """A worker's answer, or a Refusal."""
        position = {"size": game.rows, "players": game.players, "moves": game.moves}
        self._asking += 1
        try:
            request = json.dumps({"task": task, **position, **details})
            reply = await asyncio.wrap_future(self._threads.submit(self._exchange, request))
        except (OSError, EOFError, ValueError, RuntimeError) as error:
            reply = {"error": f"its process stopped answering ({type(error).__name__})"}
        finally:
            self._asking -= 1
        if "error" in reply:
            if not self._closed.is_set():
                _log.error("%s failed: %s", details.get("agent", task), reply["error"])
            raise Refusal(Reason.FAILED, "The computer could not think about that. Try again.")
        return reply["answer"]

    async def warm_up(self, *requests: Callable[[Game], Awaitable[object]]) -> None:
        """Has a worker answer each request, for an opening and for a position that it can solve."""
        for _ in range(2):
            began = time.monotonic()
            for request, game in itertools.product(requests, (Game(5), Game(3, moves=range(6)))):
                with contextlib.suppress(Refusal):
                    await request(game)
            if time.monotonic() - began < _MUST_HAVE_COMPILED_SECONDS:
                return
            # The compiler never gives its memory back, but a new process just reads the cache.
            await asyncio.to_thread(self._stop_idle)

    async def close(self) -> None:
        """Stops the workers for good."""
        self._closed.set()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        self._stop_idle()

    def _stop_idle(self) -> None:
        while worker := self._take_idle():
            worker.kill()

    def _take_idle(self) -> ChildProcess | None:
        with contextlib.suppress(IndexError):
            while not (worker := self._idle.pop()).is_running:
                worker.kill()
            return worker
        return None

    def _exchange(self, request: str) -> Any:
        worker = self._take_idle() or ChildProcess(
            python_command(serve_requests), False, _ONE_THREAD
        )
        try:
            reply = json.loads(worker.ask(request, _GIVE_UP_SECONDS, self._closed))
        except BaseException:
            worker.kill()
            raise
        self._idle.append(worker)
        return reply


class AgentPool:
    """Every computer of one server. Searches have their own workers, so quick moves pass them."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._instant = {name: make_agent(name) for name in ("easy", "medium")}
        self._quick, self._slow = _WorkerGroup(limits.thinkers), _WorkerGroup(limits.thinkers)

    async def choose(self, computer: Computer, game: Game) -> int:
        """A computer's line. A game under way waits its turn, however long the queue."""
        if computer in self._instant:
            return self._instant[computer].choose(game)
        name = f"expert:seconds={self._slow.seconds}" if computer == "expert" else computer
        return int(await self._workers_for(computer).ask("choose", game, agent=name))

    async def hint(self, game: Game) -> Any:
        """The `line`, `exact` and `text` of a hint."""
        self.require_capacity("expert")
        return await self._slow.ask("hint", game, seconds=self._slow.seconds)

    async def policy(self, game: Game) -> Any:
        """How likely the network is to draw each free line."""
        self.require_capacity("ppo")
        return await self._quick.ask("policy", game, agent="ppo")

    def require_capacity(self, computer: Computer | None) -> None:
        """Refuses new work for a computer whose queue is full."""
        if computer is None or computer in self._instant:
            return
        if self._workers_for(computer).waiting >= self._limits.queued_requests:
            raise Refusal(
                Reason.BUSY, "The computer is busy with other games. Try again in a moment."
            )

    async def warm_up(self) -> None:
        """Starts a worker in each group and has it compile, before anybody is waiting for it."""
        async with asyncio.TaskGroup() as groups:
            groups.create_task(self._quick.warm_up(partial(self.choose, "hard"), self.policy))
            groups.create_task(self._slow.warm_up(partial(self.choose, "expert"), self.hint))

    async def close(self) -> None:
        """Stops every worker."""
        await self._quick.close()
        await self._slow.close()

    def _workers_for(self, computer: Computer) -> _WorkerGroup:
        return self._slow if computer == "expert" else self._quick
