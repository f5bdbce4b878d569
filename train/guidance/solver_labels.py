"""Solver guidance: exact values and optimal lines for as much of each game as its budget buys.

A game is solved backwards from its end, so each position finds its successors in the table.
"""

import numpy as np

from dab_agents.solver.position import ANY_LINE, exact_value, line_bound, need_to_win
from dab_agents.solver.search import MAX_LINES_LEFT, OUT_OF_BUDGET, Search
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env.geometry import Board
from dab_env.rules import State, undraw
from dab_train.selfplay.samples import (
    BEST,
    FIRST_OF_MOVE,
    KEEPS_RESULT,
    LABELLED,
    UNUSED,
    VALUED,
    Sample,
)

_GROWTH = 1.5
"""An earlier position costs about this much more, so with less left its lines are not tried."""


@inlined
def _label_lines(
    search: Search, table: Array, board: Board, state: State, sample: Sample, value: int
) -> bool:
    """Flags the optimal moves, and those that keep a win or a tie. False if out of budget."""
    need = need_to_win(state)
    is_lost = value < need - 1
    enough = value if is_lost else min(need, value)
    for line in range(board.lines):
        if sample.flags[line] & FIRST_OF_MOVE:
            found = line_bound(search, table, board, state, line, enough)
            if found >= enough and not is_lost:
                sample.flags[line] |= KEEPS_RESULT
            if enough <= found < value:
                found = line_bound(search, table, board, state, line, value)
            if found == OUT_OF_BUDGET:
                return False
            if found >= value:
                sample.flags[line] |= BEST
    return True


@kernel
def label_game(
    search: Search, table: Array, board: Board, state: State, samples: Array, nodes: int
) -> None:
    """Labels one two-player game's samples, which are indexed by ply. It unwinds `state`."""
    search.nodes, search.limit = 0, nodes
    lead, last_cost = int(state.scores[0] - state.scores[1]), 0  # for seat 0, as last solved
    while state.lines_left < min(board.lines, MAX_LINES_LEFT):
        undraw(board, state)
        sample = samples[board.lines - state.lines_left]
        if sample.status == UNUSED:
            continue
        before, side, ahead = search.nodes, 1 - 2 * state.to_move, 1 - need_to_win(state)
        value = exact_value(search, table, board, state, int64(ANY_LINE), side * lead - ahead)
        if value == OUT_OF_BUDGET:
            return
        lead = side * (ahead + value)
        sample.status = VALUED
        sample.margins[0], sample.margins[1] = value, -value
        sample.wins[0] = (1 + np.sign(ahead + value)) / 2
        sample.wins[1] = 1 - sample.wins[0]
        if not sample.is_routine and _GROWTH * last_cost < search.limit - before:
            if not _label_lines(search, table, board, state, sample, value):
                return
            sample.status = LABELLED
            last_cost = search.nodes - before
        sample.nodes = search.nodes - before


@kernel
def label_games(
    search: Search, table: Array, board: Board, states: Array, samples: Array, budgets: Array
) -> None:
    """Labels every game."""
    for game in range(len(states)):
        label_game(search, table, board, states[game], samples[game], budgets[game])
