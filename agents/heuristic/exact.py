"""Exact plays as Medium, and then exactly from a chosen number of lines before the end."""

import numpy as np

from dab_agents.agent import Agent
from dab_agents.heuristic.perfect import Picker, order_lines, perfect_line
from dab_agents.heuristic.simple import NO_LINE, Medium, medium_line
from dab_agents.solver.equilibria import MAX_EQUILIBRIUM_LINES, check_reach, equilibrium
from dab_agents.solver.search import MAX_LINES_LEFT
from dab_agents.solver.solver import Solver
from dab_agents.solver.table import new_table
from dab_env._internal.jit import Array, kernel
from dab_env._internal.seeds import derive_each
from dab_env.batch import Batch, batch_records
from dab_env.chains import find_chains
from dab_env.errors import whole_number
from dab_env.geometry import Board, Size, line_count, parse_size
from dab_env.rules import State

_DEFAULT_LINES = 32
_QUICK_NODES = 1_000_000
_QUICK_TABLE_MB = 4


@kernel
def _exact_line(
    board: Board, state: State, picker: Picker, table: Array, horizon: int, nodes: int, seed: int
) -> int:
    chains = picker.search.chains
    find_chains(board, state, chains)
    is_ending = chains.safe_lines == 0 or state.lines_left <= horizon
    if not is_ending or state.lines_left > MAX_LINES_LEFT:
        return medium_line(board, state, chains, seed)
    order_lines(board, state, picker, seed)
    return perfect_line(board, state, picker, table, nodes)


class Exact(Agent):
    """Plays as Medium until at most `lines` lines are left, and exactly from there.

    With two players that is perfect play, which also begins once no safe line is left, and
    `lines` is 32 by default. With more it is the equilibrium, and `lines` is at most 24.
    """

    def __init__(self, seed: int | None = None, lines: int | None = None) -> None:
        super().__init__(seed)
        if lines is not None:
            lines = whole_number("exact's lines", lines, 0, MAX_LINES_LEFT)
        self._horizon = _DEFAULT_LINES if lines is None else lines
        self._equilibrium_horizon = MAX_EQUILIBRIUM_LINES if lines is None else lines
        self._picker, self._table = Picker.new(), new_table(_QUICK_TABLE_MB)
        self._medium = Medium(0)
        self._solver: Solver | None = None

    def check(self, size: Size, players: int) -> None:
        if players > 2:
            check_reach(min(self._equilibrium_horizon, line_count(*parse_size(size))))

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        choose = self._choose_for_two if batch.players == 2 else self._choose_for_more
        choose(batch, games, seeds, lines)

    def _choose_for_more(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        lines[:] = self._medium.choose_batch(batch, games, seeds)
        is_ending = batch.lines_left[games] <= self._equilibrium_horizon
        best_so_far = equilibrium(batch, games[is_ending]).best_moves.cumsum(1, np.uint64)
        skipped = derive_each(seeds[is_ending], 0) % best_so_far[:, -1]
        lines[is_ending] = (best_so_far > skipped[:, None]).argmax(1)

    def _choose_for_two(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        board, states = batch_records(batch)
        for place, (game, seed) in enumerate(zip(games, seeds, strict=True)):
            line = _exact_line(
                board,
                states[game].copy(),
                self._picker,
                self._table,
                self._horizon,
                _QUICK_NODES,
                seed,
            )
            if line == NO_LINE:
                # The quick search ran out. This one has no budget, and Ctrl-C can stop it.
                self._solver = self._solver or Solver()
                best = self._solver.solve(batch.game(game)).best_moves
                line = next(line for line in self._picker.order if line in best)
            lines[place] = line
