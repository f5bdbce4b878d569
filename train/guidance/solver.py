"""Exact labels for two players, from the solver."""

from typing import NamedTuple

import numpy as np

from dab_agents.solver.position import ANY_LINE, exact_value, line_bound, need_to_win
from dab_agents.solver.search import MAX_LINES_LEFT, OUT_OF_BUDGET, Search, clear_search
from dab_agents.solver.table import new_table
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env.batch import batch_records
from dab_env.geometry import Board
from dab_env.observations.graph import NO_MOVE, Encoder, Inputs, encode, new_inputs
from dab_env.rules import State
from dab_train.guidance.labels import Labels
from dab_train.rollout import Rollout

BEST, KEEPS_RESULT = 4, 8
"""The flags that the kernels give each line."""
_GROWTH = 1.5
"""Labelling a position costs about this many times as much as labelling the one after it."""
_LEAD = np.array([1, -1])


class _Solved(NamedTuple):
    """By decision: what the solver found."""

    has_value: Array
    values: Array
    labelled: Array
    flags: Array
    costs: Array


class SolverLabels:
    """Solves each game backwards, so that a position finds its successors in the table."""

    def __init__(self, nodes: int) -> None:
        self._nodes, self._search = nodes, Search.new()
        self._table = new_table(min(max(nodes / 1000, 1), 256))
        self._encoder, self._inputs = Encoder.new(), new_inputs(1)

    def label(self, rollout: Rollout, rng: np.random.Generator) -> Labels:
        """Labels as many of each game's last positions as its budget of nodes allows."""
        # Uneven budgets, so that hard positions are labelled too.
        budgets = (self._nodes * 2 ** rng.uniform(-2, 1.5, len(rollout.ends))).astype(np.int64)
        order = np.argsort(rollout.games, kind="stable")[::-1].copy()
        labels, values = Labels.blank(rollout), np.zeros(len(rollout), np.int64)
        flags = np.zeros(labels.best.shape, np.uint8)
        solved = _Solved(labels.exact, values, labels.labelled, flags, labels.costs)
        clear_search(self._search, self._table)  # what a budget buys depends on the table
        memory = self._search, self._table, self._encoder, self._inputs
        positions, leads = batch_records(rollout.played_positions), rollout.ends.scores @ _LEAD
        _solve(*memory, *positions, rollout.games, order, budgets, leads, solved)

        flags = rollout.turn.by_line(flags * labels.labelled[:, None])
        result = np.sign(rollout.scores @ _LEAD + values)
        return labels._replace(
            best=flags & BEST > 0,
            keeps_result=flags & KEEPS_RESULT > 0,
            wins=labels.exact[:, None] * (1 + np.outer(result, _LEAD)) / 2,
            margins=np.outer(values, _LEAD),
        )


@kernel
def _solve(
    search: Search,
    table: Array,
    encoder: Encoder,
    inputs: Inputs,
    board: Board,
    states: Array,
    games: Array,
    order: Array,
    budgets: Array,
    leads: Array,
    solved: _Solved,
) -> None:
    """`leads` has a guess at seat 0's final lead in each game, which speeds the solver up."""
    game, has_budget, last_cost = -1, False, 0
    for row in order:
        if games[row] != game:
            game, has_budget, last_cost = games[row], True, 0
            search.nodes, search.limit = 0, budgets[game]
        state = states[row]
        if not has_budget or state.lines_left > MAX_LINES_LEFT:
            continue
        before, side, ahead = search.nodes, 1 - 2 * state.to_move, 1 - need_to_win(state)
        value = exact_value(
            search, table, board, state, int64(ANY_LINE), side * leads[game] - ahead
        )
        has_budget = solved.has_value[row] = value != OUT_OF_BUDGET
        if has_budget:
            solved.values[row], leads[game] = value, side * (ahead + value)
        if has_budget and _GROWTH * last_cost < search.limit - before:
            encode(board, state, encoder, inputs, int64(0))
            moves, flags = inputs.move_of_line[0], solved.flags[row]
            has_budget = _flag_lines(search, table, board, state, moves, value, flags)
            solved.labelled[row], last_cost = has_budget, search.nodes - before
            solved.costs[row] = last_cost


@inlined
def _flag_lines(
    search: Search, table: Array, board: Board, state: State, moves: Array, value: int, flags: Array
) -> bool:
    """Flags the optimal lines, and those that keep a win or a tie. False if out of budget."""
    need, moves_solved = need_to_win(state), 0
    is_lost = value < need - 1
    enough = value if is_lost else min(need, value)
    for line in range(board.lines):
        if moves[line] == moves_solved:
            moves_solved += 1
            found = line_bound(search, table, board, state, line, enough)
            keeps_result = found >= enough and not is_lost
            if enough <= found < value:
                found = line_bound(search, table, board, state, line, value)
            if found == OUT_OF_BUDGET:
                return False
            flags[line] = BEST * (found >= value) | KEEPS_RESULT * keeps_result
        elif moves[line] != NO_MOVE:
            first = 0
            while moves[first] != moves[line]:
                first += 1
            flags[line] = flags[first]
    return True
