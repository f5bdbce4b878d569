"""Plays blocks of games as one batch, and rules on forfeits."""

import functools
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np

from dab_agents.heuristic.simple import Medium
from dab_agents.play import NOBODY, ChooseLines, play_rounds
from dab_arena.tournaments.entrants import Roster
from dab_arena.tournaments.mistakes import COUNTS, PHASES, MistakeCounter
from dab_arena.tournaments.played import NO_MOVE, Forfeited, Played


class Referee:
    """Plays with one job's agents. A game depends on its place in the plan, not on its batch."""

    def __init__(self, roster: Roster) -> None:
        self._plan, self._cancelled = roster.plan, roster.conditions.cancelled
        self._team = roster.new_team()
        self._counter = MistakeCounter() if self._plan.mistakes else None

    def prepare(self, lineup: int) -> None:
        """Loads the agents of a line-up."""
        self._check_cancelled()
        self._team.load(self._plan.lineups[lineup])

    def play(self, lineup: int, first_block: int, blocks: int) -> Played:
        """Plays some blocks to the end. Call `prepare` for the line-up first."""
        played = self._play(lineup, first_block, blocks)
        if self._counter is None:
            return played
        mistakes = np.zeros((*played.seating.shape, len(PHASES), len(COUNTS)), np.int64)
        for index, game in enumerate(played.games(self._plan.first_position())):
            self._check_cancelled()
            if game.over:
                mistakes[index] = self._counter.count(game, self._plan.opening)
        return replace(played, mistakes=mistakes)

    def _play(self, lineup: int, first_block: int, blocks: int) -> Played:
        batch, seeds = self._plan.open_blocks(lineup, first_block, blocks)
        seating = self._plan.seating(lineup, first_block, blocks)
        forfeits: list[Forfeited] = []
        stand_in = len(self._plan.agents)
        players: list[ChooseLines] = [Medium(0).choose_batch] * (stand_in + 1)
        for index, agent in self._team.agents.items():
            agent.seconds, agent.timed = 0, 0
            players[index] = functools.partial(agent.lines, forfeits=forfeits)
        seated, handled = seating.copy(), 0
        for _round in play_rounds(batch, players, seated, seeds):
            # Medium takes a forfeited seat for as long as two others still play for first place.
            for game, seat, _ in forfeits[handled:]:
                seated[game, seat] = stand_in
                if np.count_nonzero(seated[game] != stand_in) < 2:
                    seated[game] = NOBODY
            handled = len(forfeits)

        seconds, timed = np.zeros(stand_in), np.zeros(stand_in, np.int64)
        for index, agent in self._team.agents.items():
            seconds[index], timed[index] = agent.seconds, agent.timed
        is_drawn = np.arange(batch.line_count) < (batch.line_count - batch.lines_left)[:, None]
        set_up = batch.line_count - self._plan.first_position().lines_left
        return Played(
            lineup=lineup,
            first_block=first_block,
            seating=seating,
            moves=np.where(is_drawn, batch.moves, np.int16(NO_MOVE))[:, set_up:],
            scores=batch.scores.copy(),
            forfeits=sorted(forfeits),
            seconds=seconds,
            timed=timed,
        )

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError
