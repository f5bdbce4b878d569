"""Plays blocks of games as one batch, and rules on forfeits."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError
from threading import Event

import numpy as np

from dab_agents.heuristic.simple import Medium
from dab_agents.play import NOBODY, ChooseLines, play_rounds
from dab_agents.solver import Solver
from dab_arena.tournaments.contestant import Contestant
from dab_arena.tournaments.mistakes import COUNTS, PHASES, count_mistakes
from dab_arena.tournaments.plan import Lineup, Plan
from dab_arena.tournaments.played import Forfeited, Played, padded_moves
from dab_env._internal.jit import Array
from dab_env.batch import Batch

_TABLE_MB = 4


class Referee:
    """Plays with one job's agents. A game depends on its place in the plan, not on its batch.

    To spare memory, it holds only one at a time of the agents that face a panel.
    """

    def __init__(
        self, plan: Plan, make: Callable[[int, contextlib.ExitStack], Contestant], cancelled: Event
    ) -> None:
        self._plan, self._make, self._cancelled = plan, make, cancelled
        self._always_loaded = [plan.agents.index(name) for name in plan.panel or plan.agents]
        self._cleanups: dict[int, contextlib.ExitStack] = defaultdict(contextlib.ExitStack)
        self._solver = Solver(_TABLE_MB) if plan.mistakes else None
        self.agents: dict[int, Contestant] = {}

    def load(self, lineup: Lineup = ()) -> None:
        """Loads the agents of `lineup`, and closes those that are no longer needed."""
        self._check_cancelled()
        wanted = [*self._always_loaded, *lineup]
        for index in self.agents.keys() - wanted:
            del self.agents[index]
            self._cleanups.pop(index).close()
        for index in wanted:
            if index not in self.agents:
                self.agents[index] = self._make(index, self._cleanups[index])

    def close(self) -> None:
        """Closes every agent, even if closing one raises an error."""
        with contextlib.ExitStack() as stack:
            for cleanup in self._cleanups.values():
                stack.push(cleanup)

    def play(self, lineup: int, first_block: int, blocks: int) -> Played:
        """Plays some blocks to the end. Load the line-up first."""
        batch, seeds = self._plan.open_blocks(lineup, first_block, blocks)
        seating = self._plan.seating(lineup, first_block, blocks)
        forfeits: list[Forfeited] = []
        stand_in = len(self._plan.agents)
        players: list[ChooseLines] = [Medium(0).choose_batch] * (stand_in + 1)
        for index, agent in self.agents.items():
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
        for index, agent in self.agents.items():
            seconds[index], timed[index] = agent.seconds, agent.timed
        return Played(
            lineup=lineup,
            first_block=first_block,
            seating=seating,
            moves=padded_moves(batch)[:, -self._plan.first.lines_left :],
            scores=batch.scores.copy(),
            forfeits=sorted(forfeits),
            seconds=seconds,
            timed=timed,
            mistakes=self._mistakes(batch, self._solver) if self._solver else None,
        )

    def _mistakes(self, batch: Batch, solver: Solver) -> Array:
        mistakes = np.zeros((len(batch), batch.players, len(PHASES), len(COUNTS)), np.int64)
        for index in np.flatnonzero(batch.over).tolist():
            self._check_cancelled()
            mistakes[index] = count_mistakes(batch.game(index), self._plan.opening, solver)
        return mistakes

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError
