"""The equilibrium of a game with three or four players."""

import functools
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dab_agents.solver.max_n import END_CODES, TIE, WAYS, MaxN, share_lines
from dab_agents.solver.search import NO_LIMIT
from dab_agents.solver.solver import OutOfBudget
from dab_agents.solver.table import table_entries
from dab_env._internal.jit import Array
from dab_env.batch import Batch, batch_records
from dab_env.errors import IllegalMoveError, SettingError, whole_number
from dab_env.geometry import MAX_PLAYERS, board_of, line_count
from dab_env.observations.symmetry import box_symmetries

MAX_EQUILIBRIUM_LINES = 24
"""The most lines left in a position whose equilibrium is searched with no budget."""
_ENTRY_BYTES = 8 + 8 * MAX_PLAYERS
_NODES_A_SLICE = 1_000_000  # Ctrl-C is noticed between slices


class Equilibrium(NamedTuple):
    """Shares of first place, one row a game. Seats are counted from the mover."""

    shares: Array
    """By game and seat."""
    best_moves: Array
    """A Boolean mask of the lines that give the mover the most. It chooses evenly among them."""
    line_shares: Array
    """By game, line and seat: the shares once that line is drawn, or zeros for a drawn line."""


class EquilibriumSolver:
    """Finds equilibria, keeping one table of `table_mb`. Threads that share it take turns."""

    def __init__(self, table_mb: float = 160) -> None:
        self._keys = np.zeros(table_entries(table_mb, _ENTRY_BYTES, WAYS), np.uint64)
        self._values = np.zeros((len(self._keys), MAX_PLAYERS))
        self._search, self._lock = MaxN.new(), threading.Lock()

    @property
    def nodes(self) -> int:
        """How many positions it has looked at since it was made."""
        return int(self._search.nodes)

    def solve_batch(
        self, batch: Batch, games: ArrayLike | None = None, nodes: int | None = None
    ) -> Equilibrium:
        """The equilibrium of each of `games`, by default all. None may be over.

        With no budget of `nodes`, none may have more than 24 lines left. A budget is for all the
        games together, and OutOfBudget is raised past it.
        """
        states = batch_records(batch)[1][batch.select(games)]
        is_undrawn = states["drawn"][:, : batch.line_count] == 0
        if not is_undrawn.any(1).all():
            raise IllegalMoveError("the game is over: there is no line to choose")
        if nodes is None:
            check_reach(states["lines_left"].max(initial=0))
        budget = NO_LIMIT if nodes is None else min(whole_number("nodes", nodes, 0), NO_LIMIT)
        line_shares = np.zeros((len(states), batch.line_count, batch.players))
        with self._lock:
            self._share_lines(batch.size, states, budget, line_shares)
        own = line_shares[..., 0]
        best = is_undrawn & (own >= TIE * own.max(1, keepdims=True))
        shares = np.einsum("gl,gls->gs", best, line_shares) / best.sum(1, keepdims=True)
        return Equilibrium(shares, best, line_shares)

    def _share_lines(self, size: tuple[int, int], states: Array, nodes: int, out: Array) -> None:
        """Searches in slices. Each starts its game again, and finds earlier work in the table."""
        search, codes, board = self._search, _end_codes(size), board_of(*size)
        search.symmetries = codes.shape[1]
        search.end_codes[:, : search.symmetries] = codes
        done, next_slice, limit = 0, _NODES_A_SLICE, self.nodes + nodes
        while done < len(states):
            if self.nodes > limit:
                raise OutOfBudget(f"the budget of {nodes:,} nodes ran out")
            search.limit = min(self.nodes + next_slice, limit)
            done += share_lines(search, self._keys, self._values, board, states[done:], out[done:])
            next_slice += next_slice // 8  # Then even a full table cannot stall it.


_shared_solver = functools.cache(EquilibriumSolver)


def equilibrium(batch: Batch, games: ArrayLike | None = None) -> Equilibrium:
    """The equilibrium of each of `games`, which may have up to 24 lines left.

    It is max-n on the share of first place, with each mover choosing evenly among its best lines.
    All the threads of a process share one table.
    """
    return _shared_solver().solve_batch(batch, games)


def check_reach(lines_left: int) -> None:
    """Raises a SettingError if an equilibrium with so many lines left is too large to find."""
    if lines_left > MAX_EQUILIBRIUM_LINES:
        raise SettingError(
            f"the equilibrium of three or four players takes at most {MAX_EQUILIBRIUM_LINES} "
            f"lines left, not {lines_left}"
        )


@functools.cache
def _end_codes(size: tuple[int, int]) -> Array:
    """By end and symmetry. The endings of larger boards meet too few mirror images to look."""
    images = box_symmetries(size)
    if line_count(*size) > MAX_EQUILIBRIUM_LINES:
        images = images[:1]
    codes = np.tile(END_CODES[:, None], len(images))
    codes[: images.shape[1]] = END_CODES[images.T]
    return codes
