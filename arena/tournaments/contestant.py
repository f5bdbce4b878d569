"""One loaded agent, and the one way to ask it for lines: with time limits, timing and forfeits."""

import contextlib
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from dab_agents.agent import Agent
from dab_agents.external.base import ExternalAgent, Forfeit, OutOfTime, SomeForfeited
from dab_agents.external.protocol import as_moves
from dab_agents.external.subprocess_agent import SubprocessAgent
from dab_agents.fingerprint import fingerprint
from dab_agents.names import Player, build_agent, make_agent, parse_name, with_seconds
from dab_agents.warm_up import warm_up
from dab_arena.tournaments.played import NO_MOVE, Forfeited
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.game import Game

_Answers: TypeAlias = tuple[Array, dict[int, str]]
"""Lines, and the reason for each forfeit by its index among them."""


@dataclass(frozen=True)
class Conditions:
    """What all the contestants of a tournament or an exam have in common."""

    first: Game
    """Where the games begin."""
    seed: int
    seconds: float | None
    stops_at_forfeit: bool = False
    """If true, the games after the first forfeit of a call are not asked about, and get no line."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    shared_objects_lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while one of the caller's own objects thinks, since all jobs share those."""


class Contestant:
    """An agent that is checked and ready to be timed. `cleanup` closes one made from a name."""

    def __init__(self, player: Player, conditions: Conditions, cleanup: contextlib.ExitStack):
        self._conditions, self.is_named = conditions, isinstance(player, str)
        self._turn = contextlib.nullcontext() if self.is_named else conditions.shared_objects_lock
        self.seconds, self.timed = 0.0, 0
        """The time that it has taken, and for how many lines."""
        if isinstance(player, str):
            agent = self.agent = cleanup.enter_context(_named_agent(player, conditions))
        else:
            agent = self.agent = make_agent(player)
        size, players = conditions.first.size, conditions.first.players
        agent.check(size, players)
        if isinstance(agent, ExternalAgent) and agent.needs_moves:
            as_moves(conditions.first)
        with self._turn:
            if isinstance(agent, SubprocessAgent):
                self.fingerprint: str | None = agent.fingerprint
            else:
                self.fingerprint = fingerprint(agent, size, players)
            if not isinstance(agent, ExternalAgent):
                with contextlib.suppress(Forfeit):  # It will forfeit a real game, with a reason.
                    warm_up(agent, size, players)

    def lines(self, batch: Batch, games: Array, seeds: Array, forfeits: list[Forfeited]) -> Array:
        """Its line in each game. A forfeit gives NO_MOVE, and is appended to `forfeits`."""
        with self._turn:
            lines, reasons = self._ask(batch, games, seeds)
        for place, reason in reasons.items():
            lines[place] = NO_MOVE
            forfeits.append(Forfeited(int(games[place]), int(batch.to_move[games[place]]), reason))
        return lines

    def _ask(self, batch: Batch, games: Array, seeds: Array) -> _Answers:
        """Asks about all the games at once if the agent can, and singly to locate a forfeit."""
        if len(games) > 1 and isinstance(self.agent, ExternalAgent) and not self.agent.is_batched:
            return self._ask_singly(batch, games, seeds)
        try:
            return self._timed_lines(batch, games, seeds), {}
        except SomeForfeited as some:
            return some.lines, dict(some.reasons)
        except Forfeit as forfeit:
            if len(games) == 1:
                return np.full(1, NO_MOVE), {0: forfeit.reason}
            lines, reasons = self._ask_singly(batch, games, seeds)
            if reasons or isinstance(forfeit, OutOfTime):
                return lines, reasons
            reason = f"{forfeit.reason}, in a batch of games but in none of them alone"
            return lines, dict.fromkeys(range(len(games)), reason)

    def _ask_singly(self, batch: Batch, games: Array, seeds: Array) -> _Answers:
        lines, reasons = np.full(len(games), NO_MOVE), {}
        for place in range(len(games)):
            one = slice(place, place + 1)
            lines[one], failed = self._ask(batch, games[one], seeds[one])
            if failed:
                reasons[place] = failed[0]
                if self._conditions.stops_at_forfeit:
                    break
        return lines, reasons

    def _timed_lines(self, batch: Batch, games: Array, seeds: Array) -> Array:
        if self._conditions.cancelled.is_set():
            raise CancelledError
        is_starting = isinstance(self.agent, ExternalAgent) and self.agent.is_starting
        start = time.perf_counter()
        lines = self.agent.choose_batch(batch, games, seeds)
        if not is_starting:
            self.seconds += time.perf_counter() - start
            self.timed += len(games)
        return lines


def _named_agent(player: str, conditions: Conditions) -> Agent:
    name, first = with_seconds(parse_name(player), conditions.seconds), conditions.first
    if name.kind == "py":
        return SubprocessAgent(first.size, first.players, seed=conditions.seed, **name.arguments)
    return build_agent(name, conditions.seed)
