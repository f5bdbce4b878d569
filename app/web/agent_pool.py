"""The agents behind the computers' seats, the hints and the reviews.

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
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from dab_agents import make_agent
from dab_agents.external.child_process import ChildProcess, python_command
from dab_app.web.agent_worker import serve_requests
from dab_app.web.computers import ExtraAgent
from dab_app.web.limits import Limits
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import LEVELS
from dab_env.game import Game

SEARCH_SECONDS = 1.0
_REVIEW_SECONDS = 0.5
_DEEP_REVIEW_SECONDS = 10.0
_QUEUED_DEEP_REVIEWS = 8
# Passing people's moves on comes first, and last comes the work that nobody waits for.
_NICENESS, _BACKGROUND_NICENESS = 5, 19
_MOST_HALVINGS = 3
_LONGEST_REPLY = 2**22
_GIVE_UP_SECONDS = 600  # long enough to compile the expert on a slow machine
_MUST_HAVE_COMPILED_SECONDS = 20
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_log = logging.getLogger(__name__)


class _WorkerGroup:
    """A few worker processes, started as they are needed, and the queue for them."""

    def __init__(
        self, workers: int, queue: int, niceness: int = _NICENESS, agents_kept: int = 2
    ) -> None:
        self._width, self._queue = workers, queue
        self._command = python_command(serve_requests, niceness, agents_kept)
        self._threads = ThreadPoolExecutor(workers)
        self._idle: list[ChildProcess] = []
        self._pending = 0
        self._closed = threading.Event()

    def require_capacity(self) -> None:
        """Refuses new work while the queue is full."""
        if max(self._pending - self._width, 0) >= self._queue:
            raise Refusal(
                Reason.BUSY, "The computer is busy with other games. Try again in a moment."
            )

    def time_limit(self, seconds: float) -> float:
        """How long a search may take. Under load all are shorter, so that nobody waits long."""
        halvings = min((self._pending // self._width).bit_length(), _MOST_HALVINGS)
        return seconds / (1 << halvings)

    async def ask(self, task: str, game: Game, **details: Any) -> Any:
        """A worker's answer, or a Refusal."""
        position = {
            "size": game.rows,
            "players": game.players,
            "moves": game.moves,
            "start": game.start,
        }
        self._pending += 1
        try:
            request = json.dumps({"task": task, "game": position, **details})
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
            if time.monotonic() - began < _MUST_HAVE_COMPILED_SECONDS:
                return
            # The compiler never gives its memory back, but a new process just reads the cache.
            await asyncio.to_thread(self._stop_idle)

    async def close(self) -> None:
        """Stops the workers for good."""
        self._closed.set()
        await asyncio.to_thread(self._threads.shutdown)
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
        if self._closed.is_set():
            raise EOFError
        worker = self._take_idle() or ChildProcess(
            self._command, False, _ONE_THREAD, longest_answer=_LONGEST_REPLY
        )
        try:
            reply = json.loads(worker.ask(request, _GIVE_UP_SECONDS, self._closed))
        except BaseException:
            worker.kill()
            raise
        self._idle.append(worker)
        return reply


class AgentPool:
    """Every computer of one server. Each kind of work has its own workers and queue."""

    def __init__(self, limits: Limits, extra: Mapping[str, ExtraAgent]) -> None:
        self._extra = extra
        self._instant = {name: make_agent(name) for name in ("easy", "medium")}
        size = limits.workers, limits.queued_requests
        self._quick, self._search = _WorkerGroup(*size), _WorkerGroup(*size)
        self._operators = _WorkerGroup(*size, agents_kept=len(extra))
        self._reviews = _WorkerGroup(*size)
        self._deep_reviews = _WorkerGroup(1, _QUEUED_DEEP_REVIEWS, _BACKGROUND_NICENESS)

    @property
    def labels(self) -> dict[str, str]:
        """The seat menu: what a browser may send, and what it shows."""
        return LEVELS | {label: label for label in self._extra}

    async def choose(self, computer: str, game: Game) -> int:
        """A computer's line. A game under way waits its turn, however long the queue."""
        if computer in self._instant:
            return self._instant[computer].choose(game)
        workers, name = self._workers_for(computer), computer
        if computer in self._extra:
            name = self._extra[computer].name
        elif computer == "expert":
            name = f"expert:seconds={workers.time_limit(SEARCH_SECONDS)}"
        return int(await workers.ask("choose", game, agent=name))

    async def hint(self, game: Game) -> Any:
        """The `line`, `exact` and `text` of a hint."""
        self._search.require_capacity()
        return await self._search.ask("hint", game, seconds=self._search.time_limit(SEARCH_SECONDS))

    async def policy(self, game: Game) -> Any:
        """How likely the network is to draw each free line."""
        self._quick.require_capacity()
        return await self._quick.ask("policy", game)

    async def review(self, game: Game, names: Sequence[str] = "AB", deep: bool = False) -> Any:
        """The `steps`, `key_step` and `verdict` of a review."""
        workers = self._deep_reviews if deep else self._reviews
        workers.require_capacity()
        seconds = workers.time_limit(_DEEP_REVIEW_SECONDS if deep else _REVIEW_SECONDS)
        return await workers.ask("review", game, names=names, seconds=seconds)

    def require_capacity(self, computer: str | None) -> None:
        """Refuses a computer that is not on the menu, or whose queue is full."""
        if computer is not None and computer not in self._instant:
            self._workers_for(computer).require_capacity()

    def require_playable(self, computer: str | None, size: int, players: int) -> None:
        """Refuses one of the operator's agents a game that it was not made for."""
        agent = self._extra.get(computer or "")
        if agent and (size, players) not in agent.games:
            raise Refusal(
                Reason.INVALID, f"{computer} cannot play {size}×{size} with {players} players."
            )

    async def warm_up(self) -> None:
        """Starts workers and has them compile, before anybody is waiting for one."""
        async with asyncio.TaskGroup() as groups:
            groups.create_task(self._quick.warm_up(partial(self.choose, "hard"), self.policy))
            groups.create_task(self._search.warm_up(partial(self.choose, "expert"), self.hint))
        await self._reviews.warm_up(self.review)  # last, as it finds the same kernels compiled

    async def close_reviews(self) -> None:
        """Ends the reviews under way, with a Refusal."""
        await asyncio.gather(self._reviews.close(), self._deep_reviews.close())

    async def close(self) -> None:
        """Stops every worker."""
        groups = self._quick, self._search, self._operators
        await asyncio.gather(self.close_reviews(), *(group.close() for group in groups))

    def _workers_for(self, computer: str) -> _WorkerGroup:
        if computer in self._extra:
            return self._operators
        if computer not in LEVELS:
            raise Refusal(Reason.INVALID, "This server does not offer that computer.")
        return self._search if computer == "expert" else self._quick
