"""A `py:` agent in a process of its own, where it can be stopped and takes nothing down with it.

The two ends exchange lines of JSON. The first request has the agent made. Each later one holds
some games' State records and seeds, and is answered with their lines, or with what went wrong.
"""

import base64
import json
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from dab_agents.external.base import Forfeit, SomeForfeited
from dab_agents.external.child_process import LONGEST_REASON, parent_pipes, python_command
from dab_agents.external.engine import STARTUP_SECONDS, ProgramAgent
from dab_agents.external.loading import source_files
from dab_agents.external.python import PythonAgent
from dab_agents.fingerprint import CHANGED, fingerprint
from dab_env._internal.jit import Array
from dab_env.batch import Batch, batch_records
from dab_env.errors import DabError, SettingError
from dab_env.game import Game

_LEAST_LOADING_SECONDS = 60


class SubprocessAgent(ProgramAgent):
    """Plays on one board. It starts at once, so that a wrong name is an error, not a forfeit."""

    _is_quiet = False
    _longest_answer = 2**24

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
        command = python_command(host, target, options, seed, size, players)
        super().__init__(f"py:{target}", command, seconds, startup, seed)
        self._loading_seconds = max(self.startup, _LEAST_LOADING_SECONDS)
        try:
            self.fingerprint = self._load()
        except Forfeit as failure:
            raise SettingError(f"cannot load {self.name}: {failure.reason}") from None

    def answer(self, game: Game, seed: int) -> int:
        return int(self._lines(Batch.of(game), np.arange(1), [seed])[0])

    def close(self) -> None:
        if not self._close(self._loading_seconds):
            warnings.warn(
                f"{self.name} was killed, as it had not closed after {self._loading_seconds:g} s: "
                "raise its option startup to allow longer",
                stacklevel=2,
            )

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        lines[:] = self._lines(batch, games, seeds.tolist())

    def _lines(self, batch: Batch, games: Array, seeds: list[int]) -> Array:
        if self._child is None and self._load() != self.fingerprint:
            warnings.warn(f"{self.name} {CHANGED}", stacklevel=1)
        states = base64.b64encode(batch_records(batch.take(games))[1].view(np.uint8).data).decode()
        answer = json.loads(self._ask_in_time(json.dumps([states, seeds])))
        if "reason" in answer:
            raise Forfeit(self.name, answer["reason"])
        lines = np.array(answer["lines"], np.int64)
        if "reasons" in answer:
            raise SomeForfeited(self.name, lines, dict(answer["reasons"]))
        return lines

    def _load(self) -> str:
        """Starts the process, and returns the agent's fingerprint."""
        answer = json.loads(self._ask("load", self._loading_seconds))
        if "reason" in answer:
            self._kill()
            raise Forfeit(self.name, answer["reason"])
        self.is_batched = answer["is_batched"]
        return str(answer["fingerprint"])


def host(
    target: str, options: Mapping[str, str], seed: int, board: list[int], players: int
) -> None:
    """The other end."""
    size = board[0], board[1]
    requests, answers = parent_pipes()
    requests.readline()
    try:
        agent = PythonAgent(target, seed=seed, options=options)
        agent.check(size, players)
    except DabError as error:
        print(json.dumps({"reason": str(error)}), file=answers)
        return
    # This process has imported nothing else, so what came from that folder is the agent's.
    agent.files = [*agent.files, *source_files(target, with_neighbours=True)]
    ready = {"is_batched": agent.is_batched, "fingerprint": fingerprint(agent, size, players)}
    print(json.dumps(ready), file=answers)
    with agent:
        for states, seeds in map(json.loads, requests):
            batch = Batch(len(seeds), size, players)
            batch_records(batch)[1].view(np.uint8)[:] = memoryview(base64.b64decode(states))
            print(json.dumps(_answer(agent, batch, seeds)), file=answers)


def _answer(agent: PythonAgent, batch: Batch, seeds: list[int]) -> dict[str, Any]:
    try:
        return {"lines": agent.choose_batch(batch, seeds=seeds).tolist()}
    except SomeForfeited as some:
        return {"lines": some.lines.tolist(), "reasons": list(some.reasons.items())}
    except Forfeit as forfeit:
        return {"reason": forfeit.reason[:LONGEST_REASON]}
