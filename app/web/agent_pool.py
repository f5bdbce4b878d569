"""Where computers think.

Easy and Medium take microseconds and answer on the spot. The rest think in other processes, since
in a thread their Python code, and Numba's compiler, would hold up every room.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import sys
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from dab_agents import make_agent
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
        self._turns = asyncio.Semaphore(workers)
        self._workers: set[Process] = set()
        self._idle: list[Process] = []
        self._asking = 0
        self._closed = False

    @property
    def waiting(self) -> int:
        """How many questions have no worker yet."""
        return max(self._asking - self._width, 0)

    @property
    def seconds(self) -> float:
        """How long a thought may take. Under load all think less, so that nobody waits long."""
        halvings = min((self._asking // self._width).bit_length(), _MOST_HALVINGS)
        return SEARCH_SECONDS / (1 << halvings)

    async def ask(self, task: str, game: Game, **details: Any) -> Any:
        """A worker's answer, or a Refusal."""
        position = {"size": game.rows, "players": game.players, "moves": game.moves}
        self._asking += 1
        try:
            async with self._turns:
                reply = await self._exchange(json.dumps({"task": task, **position, **details}))
        except (OSError, ValueError) as error:
            reply = {"error": f"its process stopped answering ({type(error).__name__})"}
        finally:
            self._asking -= 1
        if "error" in reply:
            if not self._closed:
                _log.error("%s failed: %s", details.get("agent", task), reply["error"])
            raise Refusal(Reason.FAILED, "The computer could not think about that. Try again.")
        return reply["answer"]

    async def warm_up(self, *thoughts: Callable[[Game], Awaitable[object]]) -> None:
        """Has a worker think each thought, about an opening and about a position it can solve."""

        async def think_all() -> None:
            for thought, game in itertools.product(thoughts, (Game(5), Game(3, moves=range(6)))):
                with contextlib.suppress(Refusal):
                    await thought(game)

        began = time.monotonic()
        await think_all()
        if time.monotonic() - began > _MUST_HAVE_COMPILED_SECONDS:
            # The compiler never gives its memory back, but a new process just reads the cache.
            while self._idle:
                await self._stop(self._idle.pop())
            await think_all()

    async def close(self) -> None:
        """Stops the workers for good."""
        self._closed = True
        for worker in list(self._workers):
            await self._stop(worker)

    async def _exchange(self, question: str) -> Any:
        worker = await self._worker()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(f"{question}\n".encode())
            async with asyncio.timeout(_GIVE_UP_SECONDS):
                reply = json.loads(await worker.stdout.readline())
        except BaseException:
            await self._stop(worker)
            raise
        self._idle.append(worker)
        return reply

    async def _worker(self) -> Process:
        if self._closed:
            raise BrokenPipeError
        while self._idle:
            if (worker := self._idle.pop()).returncode is None:
                return worker
            await self._stop(worker)
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "dab_app.web.agent_worker"),
            stdin=PIPE,
            stdout=PIPE,
            env=_ONE_THREAD | os.environ,
            process_group=0,  # Ctrl-C is for the server, which then stops its workers
        )
        self._workers.add(worker)
        return worker

    async def _stop(self, worker: Process) -> None:
        with contextlib.suppress(ProcessLookupError):
            worker.kill()
        await worker.wait()
        self._workers.discard(worker)


class AgentPool:
    """Every computer of one server. Long thoughts have their own lane, so quick ones pass them."""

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
        """Starts a worker in each lane and has it compile, before anybody is waiting for it."""

        async with asyncio.TaskGroup() as lanes:
            lanes.create_task(self._quick.warm_up(partial(self.choose, "hard"), self.policy))
            lanes.create_task(self._slow.warm_up(partial(self.choose, "expert"), self.hint))

    async def close(self) -> None:
        """Stops every worker."""
        await self._quick.close()
        await self._slow.close()

    def _workers_for(self, computer: Computer) -> _WorkerGroup:
        return self._slow if computer == "expert" else self._quick
