"""Plays blocks of games as one batch, and rules on forfeits."""

import threading
import time
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np

from dab_agents.external.base import ExternalAgent, Forfeit
from dab_agents.heuristic.simple import Medium
from dab_arena.tournaments.play.mistakes import COUNTS, PHASES, MistakeCounter
from dab_arena.tournaments.play.played import NO_MOVE, Forfeited, Played
from dab_arena.tournaments.schedule.entrants import Roster
from dab_arena.tournaments.schedule.openings import open_blocks
from dab_arena.tournaments.schedule.plan import Plan
from dab_env._internal.jit import Array
from dab_env.batch import Batch

_STAND_IN = -1
"""Takes a forfeited seat while two or more others still play for first place."""


class Referee:
    """One job's agents. A game depends only on its place in the plan, not on its batch."""

    def __init__(self, plan: Plan, roster: Roster, cancelled: threading.Event) -> None:
        self._plan, self._roster, self._cancelled = plan, roster, cancelled
        self._agents = roster.new_agents()
        self._counter = MistakeCounter() if plan.mistakes else None
        self._seconds = np.zeros(len(self._agents))
        self._timed = np.zeros(len(self._agents), np.int64)

    def play(self, lineup: int, first_block: int, blocks: int) -> Played:
        """Plays some blocks of a line-up to the end."""
        played = self._play(lineup, first_block, blocks)
        if self._counter is None:
            return played
        mistakes = np.zeros((*played.seating.shape, len(PHASES), len(COUNTS)), np.int64)
        for index, game in enumerate(played.games(self._plan.size)):
            self._check_cancelled()
            if game.over:
                mistakes[index] = self._counter.count(game, self._plan.opening)
        return replace(played, mistakes=mistakes)

    def _play(self, lineup: int, first_block: int, blocks: int) -> Played:
        batch, seeds = open_blocks(self._plan, lineup, first_block, blocks)
        seating = self._plan.seating(lineup, first_block, blocks)
        self._seconds[:] = self._timed[:] = 0
        seated = seating.copy()
        forfeits: list[Forfeited] = []
        live = np.arange(len(batch))
        while len(live := live[batch.lines_left[live] > 0]):
            movers = seated[live, batch.to_move[live]]
            move_seeds = seeds[live, batch.line_count - batch.lines_left[live]]
            lines, failed = np.empty(len(live), np.int64), len(forfeits)
            for agent in (*set(self._plan.lineups[lineup]), _STAND_IN):
                if len(own := np.flatnonzero(movers == agent)):
                    lines[own] = self._lines(agent, batch, live[own], move_seeds[own], forfeits)
            if len(forfeits) == failed:
                batch.step(lines, live)
                continue
            batch.step(lines[lines != NO_MOVE], live[lines != NO_MOVE])
            for game, seat, _ in forfeits[failed:]:
                seated[game, seat] = _STAND_IN
            live = live[(seated[live] != _STAND_IN).sum(axis=1) > 1]

        is_drawn = np.arange(batch.line_count) < (batch.line_count - batch.lines_left)[:, None]
        return Played(
            lineup=lineup,
            first_block=first_block,
            seating=seating,
            moves=np.where(is_drawn, batch.moves, np.int16(NO_MOVE)),
            scores=batch.scores.copy(),
            forfeits=sorted(forfeits),
            seconds=self._seconds.copy(),
            timed=self._timed.copy(),
        )

    def _lines(
        self, index: int, batch: Batch, games: Array, seeds: Array, forfeits: list[Forfeited]
    ) -> Array:
        """An agent's line in each game, or NO_MOVE where it forfeits."""
        if index == _STAND_IN:
            return Medium(0).choose_batch(batch, games, seeds)
        agent = self._agents[index]
        with self._roster.turn(index):
            if not isinstance(agent, ExternalAgent):
                start = self._start_clock()
                lines = agent.choose_batch(batch, games, seeds)
                self._stop_clock(index, start, len(games))
                return lines
            lines = np.full(len(games), NO_MOVE)
            for place, number in enumerate(games.tolist()):
                game, is_timed = batch.game(number), not agent.is_starting
                start = self._start_clock()
                try:
                    lines[place] = agent.answer(game, int(seeds[place]))
                except Forfeit as forfeit:
                    forfeits.append(Forfeited(number, game.to_move, forfeit.reason))
                else:
                    if is_timed:
                        self._stop_clock(index, start, 1)
            return lines

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def _start_clock(self) -> float:
        self._check_cancelled()
        return time.perf_counter()

    def _stop_clock(self, agent: int, start: float, moves: int) -> None:
        self._seconds[agent] += time.perf_counter() - start
        self._timed[agent] += moves
