"""A `py:` agent in a process of its own, where a hang can be stopped and a crash harms no other.

The first request has the agent made. Each later one holds some games and their seeds, and is
answered with their lines or a Forfeit.
"""

import functools
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from dab_agents.external.base import Forfeit
from dab_agents.external.child_process import LONGEST_REASON
from dab_agents.external.engine import STARTUP_SECONDS, ProgramAgent
from dab_agents.external.loading import source_files
from dab_agents.external.python import PythonAgent
from dab_agents.external.worker import Parent, Worker
from dab_agents.fingerprint import CHANGED, fingerprint
from dab_env._internal.jit import Array
from dab_env.batch import Batch, batch_records
from dab_env.errors import DabError, SettingError

_LEAST_LOADING_SECONDS = 60


class SubprocessAgent(ProgramAgent):
    """Plays one size of game. It loads at once, so that a bad name is an error, not a forfeit."""

    def __init__(
        self,
        size: tuple[int, int],
        players: int,
        target: str = "",
        seconds: float = 5,
        startup: float = STARTUP_SECONDS,
        seed: int = 0,
        options: Mapping[str, str] | None = None,
    ) -> None:
        start = functools.partial(Worker, serve_agent, target, options, seed, size, players)
        super().__init__(f"py:{target}", start, seconds, startup, seed)
        self._loading_seconds = max(self.startup, _LEAST_LOADING_SECONDS)
        try:
            self.fingerprint = self._load()
        except Forfeit as failure:
            raise SettingError(f"cannot load {self.name}: {failure.reason}") from None

    def close(self) -> None:
        if not self._stop(self._loading_seconds):
            warnings.warn(
                f"{self.name} was killed, as it had not closed after {self._loading_seconds:g} s: "
                "raise its option startup to allow longer",
                stacklevel=2,
            )

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        if not self._is_running and self._load() != self.fingerprint:
            warnings.warn(f"{self.name} {CHANGED}", stacklevel=1)
        states = batch_records(batch.take(games))[1].tobytes()
        lines[:] = _unless_forfeit(self._ask_in_time((states, seeds.tolist())))

    def _load(self) -> str:
        """Starts the process, and returns the agent's fingerprint."""
        try:
            answer = self._ask("load", self._loading_seconds)
            self.is_batched, self.needs_moves, found = _unless_forfeit(answer)
        except Forfeit:
            self._stop()
            raise
        return str(found)


def serve_agent(
    target: str, options: Mapping[str, str], seed: int, board: list[int], players: int
) -> None:
    """The child process: makes the agent, and answers requests until its input ends."""
    size = board[0], board[1]
    parent = Parent()
    parent.receive()
    try:
        agent = PythonAgent(target, seed=seed, options=options)
        agent.check(size, players)
    except DabError as error:
        parent.answer(Forfeit(f"py:{target}", str(error)))
        return
    agent.files = [*agent.files, *source_files(target, with_neighbours=True)]
    parent.answer((agent.is_batched, agent.needs_moves, fingerprint(agent, size, players)))
    with agent:
        for states, seeds in parent:
            batch = Batch(len(seeds), size, players)
            batch_records(batch)[1].view(np.uint8)[:] = memoryview(states)
            try:
                answer = agent.choose_batch(batch, seeds=seeds).tolist()
            except Forfeit as forfeit:
                answer, forfeit.reason = forfeit, forfeit.reason[:LONGEST_REASON]
            parent.answer(answer)


def _unless_forfeit(answer: Any) -> Any:
    if isinstance(answer, Forfeit):
        raise answer
    return answer
