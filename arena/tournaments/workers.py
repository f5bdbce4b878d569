"""Plays blocks of games on several threads, and yields each line-up's blocks in order.

Threads are enough: kernels release the GIL, and outside agents are processes already.
"""

import contextlib
import math
import queue
import time
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

from dab_agents.external.engine import ProgramAgent
from dab_agents.fingerprint import CHANGED
from dab_agents.names import Player
from dab_arena.tournaments.contestant import Conditions, Contestant
from dab_arena.tournaments.plan import Plan
from dab_arena.tournaments.played import Played
from dab_arena.tournaments.referee import Referee
from dab_env._internal.waiting import submit_ahead, wait_for

_SECONDS_A_BATCH = 0.5
"""Short enough that an interruption wastes little, and long enough to fill a batch."""
_MOST_SECONDS_A_BATCH = 20
_MOST_GAMES_A_TASK = 2048
_MOST_GROWTH = 8

_Task: TypeAlias = tuple[int, int, int]
"""A line-up, a first block and a number of blocks."""


class BatchSizer:
    """Learns how much work to hand out at once, from how long earlier batches took."""

    def __init__(self, most: int) -> None:
        self.size, self._most, self._quickest = 1, most, math.inf

    @contextlib.contextmanager
    def timing(self, size: int) -> Iterator[None]:
        """Times a batch of `size`, and sets the size of the next."""
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        # An agent that is slow even on one game, as a large network is, still gains from batches.
        self._quickest = min(self._quickest, seconds)
        aim = min(max(_SECONDS_A_BATCH, 2 * self._quickest), _MOST_SECONDS_A_BATCH)
        growth = aim / max(seconds, aim / _MOST_GROWTH)
        self.size = max(1, min(int(size * growth), self._most))


class WorkerPool:
    """Loads and checks every agent. Closing `stack` stops the threads, and then the agents."""

    def __init__(
        self, plan: Plan, players: Mapping[str, Player], count: int, stack: contextlib.ExitStack
    ) -> None:
        self._plan, self._players = plan, players
        self._conditions = Conditions(plan.first, plan.seed, plan.seconds)
        self._count = min(count, plan.blocks * len(plan.lineups))
        self._sizers = [BatchSizer(_MOST_GAMES_A_TASK // plan.players) for _ in plan.lineups]
        self.fingerprints: dict[str, str | None] = {}
        cancelled = self._conditions.cancelled
        self._referees = [Referee(plan, self._make, cancelled) for _ in range(self._count)]
        for referee in self._referees:
            stack.callback(referee.close)
        for agent in range(len(plan.agents)):  # Loading checks it, before any game is played.
            self._referees[0].load((agent,))
        self._idle: queue.SimpleQueue[Referee] = queue.SimpleQueue()
        for referee in self._referees:
            referee.load()
            self._idle.put(referee)
        self._threads = ThreadPoolExecutor(self._count)
        stack.callback(self._threads.shutdown, cancel_futures=True)
        # After a normal end, a move that is under way may finish, so that its agent can close.
        stack.push(lambda failure, *_: self._cancel_programs() if failure else None)
        stack.callback(cancelled.set)

    def play(self, done: Sequence[int]) -> Iterator[Played]:
        """Plays what is left, given how many blocks each line-up has done."""
        if self._count == 1:
            yield from map(self._run, self._tasks(done))
            return
        for future in submit_ahead(self._threads, self._run, self._tasks(done), 2 * self._count):
            yield wait_for(future).result()

    def _tasks(self, done: Sequence[int]) -> Iterator[_Task]:
        """Line-ups alternate, so that progress is even. With a panel they go one after another."""
        waiting = deque(enumerate(done))
        requeue = waiting.appendleft if self._plan.panel else waiting.append
        while waiting:
            lineup, first = waiting.popleft()
            if blocks := min(self._sizers[lineup].size, self._plan.blocks - first):
                yield lineup, first, blocks
                requeue((lineup, first + blocks))

    def _run(self, task: _Task) -> Played:
        lineup, _, blocks = task
        referee = self._idle.get()
        try:
            referee.load(self._plan.lineups[lineup])
            with self._sizers[lineup].timing(blocks):
                return referee.play(*task)
        finally:
            self._idle.put(referee)

    def _make(self, index: int, cleanup: contextlib.ExitStack) -> Contestant:
        """Loads an agent, and warns if it has changed since it was last loaded."""
        name = self._plan.agents[index]
        contestant = Contestant(self._players[name], self._conditions, cleanup)
        if self.fingerprints.setdefault(name, contestant.fingerprint) != contestant.fingerprint:
            warnings.warn(f"{name} {CHANGED}", stacklevel=1)
        return contestant

    def _cancel_programs(self) -> None:
        """Stops every thread's wait for a program that was started here."""
        for referee in self._referees:
            for each in referee.agents.copy().values():
                if isinstance(each.agent, ProgramAgent) and each.is_named:
                    each.agent.cancel()
