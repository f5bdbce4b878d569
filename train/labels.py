"""Labels: the best lines and true values of positions, from the solver and from tree search."""

from typing import NamedTuple

import numpy as np

from dab_agents.heuristic.hard import Hard
from dab_agents.heuristic.simple import Medium
from dab_agents.networks.evaluator import Evaluator
from dab_agents.search import MCTS
from dab_agents.solver.position import ANY_LINE, exact_value, line_bound, need_to_win
from dab_agents.solver.search import MAX_LINES_LEFT, OUT_OF_BUDGET, Search, clear_search
from dab_agents.solver.table import new_table
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch, batch_records
from dab_env.geometry import Board
from dab_env.observations.graph import NO_MOVE, Encoder, Inputs, encode, new_inputs
from dab_env.rules import State
from dab_train.config import TrainConfig
from dab_train.samples import BEST, KEEPS_RESULT, UNTRIED, Experience
from dab_train.selfplay import SELF, Collector, PlayedGames

SEARCH_SIMS = 6
NODES_PER_SEARCH = 900
"""Searching one position takes about as long as this many of the solver's nodes."""
NEARLY_BEST, GOOD_ENOUGH = 0.02, 0.2
"""How far a line's value may be behind the best, and still be flagged BEST or KEEPS_RESULT."""
_GROWTH = 1.5
"""Labelling a position costs about this many times as much as labelling the one after it."""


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

    def label(self, played: PlayedGames, rows: Experience, rng: np.random.Generator) -> Array:
        """Sets the labels and values of `rows`, and returns which of the values are now exact."""
        # Uneven budgets, so that hard positions are labelled too.
        budgets = (self._nodes * 2 ** rng.uniform(-2, 1.5, len(played.ends))).astype(np.int64)
        order = np.argsort(played.games, kind="stable")[::-1].copy()
        leads = played.ends.scores @ np.array([1, -1])
        exact, values = np.zeros(len(rows), bool), np.zeros(len(rows), np.int64)
        solved = _Solved(exact, values, rows.labelled, rows.flags, rows.label_cost)
        clear_search(self._search, self._table)  # what a budget buys depends on the table
        memory = self._search, self._table, self._encoder, self._inputs
        _solve(
            *memory, *batch_records(played.positions), played.games, order, budgets, leads, solved
        )

        final_lead = values + (rows.scores @ np.array([1, -1])) * (1 - 2 * rows.mover)
        rows.margins[exact] = np.outer(values[exact], [1, -1])
        rows.wins[exact] = (1 + np.outer(np.sign(final_lead[exact]), [1, -1])) / 2
        rows.flags[~rows.labelled] = 0
        return exact


def label_one_game() -> None:
    """Uses the kernels that a run needs beside those of its network."""
    for agent in (Hard(), Medium()):
        agent.choose_batch(Batch(1))
    rng, collector = np.random.default_rng(0), Collector(2, games=1, observation="graph")
    played = collector.play(lambda batch, _: [agent.choose_batch(batch)], np.zeros(1, int), rng)
    SolverLabels(1).label(played, Experience.zeros(len(played.games), TrainConfig(size=2)), rng)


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


def label_by_search(
    policy: Evaluator,
    nodes: int,
    played: PlayedGames,
    rows: Experience,
    exact: Array,
    rng: np.random.Generator,
) -> None:
    """Labels each game's last positions that have no label yet, for about `nodes` a game."""
    # Self-play games only: an opponent's mistakes would inflate the values.
    candidates = np.flatnonzero(~rows.labelled & (played.opponent[played.games] == SELF))
    candidates = candidates[np.argsort(played.games[candidates], kind="stable")]
    games = played.games[candidates]
    from_end = np.searchsorted(games, games, "right") - 1 - np.arange(len(games))
    if not len(chosen := candidates[from_end * NODES_PER_SEARCH < nodes]):
        return
    positions = played.positions.take(chosen)
    result = MCTS(policy, SEARCH_SIMS).search(positions, draw_seeds(rng, len(chosen)))
    behind = np.nanmax(result.line_values, 1, keepdims=True) - result.line_values
    flags = BEST * (behind <= NEARLY_BEST) | KEEPS_RESULT * (behind <= GOOD_ENOUGH)
    rows.flags[chosen, : positions.line_count] = np.where(np.isnan(behind), UNTRIED, flags)
    rows.labelled[chosen], rows.label_cost[chosen] = True, nodes
    is_new = ~exact[chosen]
    rows.wins[chosen[is_new]] = result.values[is_new]
    if result.margins is not None:
        rows.margins[chosen[is_new]] = result.margins[is_new]
