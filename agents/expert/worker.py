"""One thread of the expert: a tree whose leaves the solver proves, and the solver by itself."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from dab_agents.expert.budget import Budget
from dab_agents.expert.rivals import Rivals
from dab_agents.networks.evaluator import Evaluator
from dab_agents.search.simulations import read_moves, simulate
from dab_agents.search.tree import BOXES, EMPTY, NO_EDGE, PROVEN, WIN, Tree, find_node, new_tree
from dab_agents.solver.position import ANY_LINE, exact_value, line_bound, need_to_win
from dab_agents.solver.search import MAX_LINES_LEFT, OUT_OF_BUDGET, Search, clear_search
from dab_env._internal.jit import Array, int64, kernel
from dab_env.batch import Batch
from dab_env.game import Game, records_of
from dab_env.geometry import MAX_LINES, Board

SLICE = 10_000
"""The solver's nodes between two looks at the clock: a few milliseconds."""
NODES_PER_ROUND, NODES_PER_LEAF = 200, 75
"""What a round of simulations costs in the solver's nodes, and what each evaluated leaf adds."""
LEAVES_AT_ONCE = 16
SHALLOW_TURNS, SHALLOW_NODES = 8, 200
"""A leaf with so few turns left gets that many solver nodes. Others are only looked up."""
_LONGEST_SLICE = 1_000_000
_MOST_POSITIONS, _EDGES_PER_POSITION = 1 << 17, 16


class Worker:
    """Has its own Rivals, and a tree for about `nodes` of work. It shares the solver's table."""

    def __init__(self, evaluator: Evaluator, table: Array, nodes: int) -> None:
        self._evaluator, self._table, self._solver = evaluator, table, Search.new()
        self.rivals = Rivals(evaluator)
        self._positions = min(1 << max(nodes // 64, 1024).bit_length(), _MOST_POSITIONS)
        self.clear()

    def clear(self) -> None:
        """Empties the tree and the table."""
        self._tree: Tree | None = None
        clear_search(self._solver, self._table)

    def search(self, game: Game, budget: Budget) -> Array:
        """Grows the tree, and returns the game's Moves. It visits some however small the budget."""
        tree, self._tree = self._tree, None  # An interrupted search must not leave its tree behind.
        if tree is None or _fullness(tree) > 0.5:
            tree = new_tree(self._positions, _EDGES_PER_POSITION * self._positions)
        roots, root = Batch.of(game), find_node(tree, *records_of(game), 0)
        if tree.nodes["edge_count"][root] == 0:
            tree.nodes["status"][root] = EMPTY  # It may have been proven as a leaf, without moves.
        games, first_moves = np.zeros(LEAVES_AT_ONCE, np.int64), np.full(LEAVES_AT_ONCE, NO_EDGE)
        prove = functools.partial(_prove_leaves, self._solver, self._table)
        for done in itertools.count():
            is_spent = done >= 2 and not budget
            if is_spent or tree.nodes["status"][root] == PROVEN or _fullness(tree) >= 1:
                break
            self._solver.nodes = 0
            simulations, _ = simulate(tree, self._evaluator, roots, games, first_moves, prove)
            evaluated = np.count_nonzero(simulations["needs_network"])
            budget.spend(int(NODES_PER_ROUND + NODES_PER_LEAF * evaluated + self._solver.nodes))
        self._tree = tree
        return np.ravel(read_moves(tree, np.array([root])))

    def reaches(self, game: Game, line: int, goal: int, budget: Budget) -> bool | None:
        """Whether `line` leaves the mover at least `goal` ahead in the end; None if unknown."""
        need = goal - game.scores[game.to_move] + game.scores[1 - game.to_move]
        found = self._solve(line_bound, game, line, need, budget)
        return None if found is None else found >= need

    def value(self, game: Game, budget: Budget) -> int | None:
        """The mover's net remaining boxes with perfect play; None if unknown."""
        return self._solve(exact_value, game, ANY_LINE, 0, budget)

    def _solve(
        self, question: Callable[..., int], game: Game, line: int, number: int, budget: Budget
    ) -> int | None:
        """Runs the solver in slices. Each starts again, and finds earlier work in the table."""
        (board, state), solver, size = records_of(game.copy()), self._solver, SLICE
        while budget:
            solver.nodes, solver.limit = 0, min(size, budget.nodes)
            answer = question(solver, self._table, board, state, int(line), int(number))
            budget.spend(int(solver.nodes) + 1)
            if answer != OUT_OF_BUDGET:
                return answer
            if budget.deadline == math.inf:
                size = min(2 * size, _LONGEST_SLICE)  # Then even a full table cannot stall it.
        return None


def _fullness(tree: Tree) -> float:
    """From 0 to 1, at which there is no room for another round."""
    nodes, edges = tree.header["nodes"][0], tree.header["edges"][0]
    nodes, edges = nodes + LEAVES_AT_ONCE, edges + LEAVES_AT_ONCE * MAX_LINES
    return float(max(2 * nodes / len(tree.nodes), edges / len(tree.edges)))


@kernel
def _prove_leaves(
    solver: Search, table: Array, tree: Tree, board: Board, states: Array, simulations: Array
) -> None:
    """Asks the solver who wins at each new leaf. The margin that it finds is only a bound."""
    for row, simulation in enumerate(simulations):
        state, is_root = states[row], simulation.length == 1
        is_solvable = state.players == 2 and state.lines_left <= MAX_LINES_LEFT
        if is_root or not (simulation.needs_network and is_solvable):
            continue
        is_shallow = state.lines_left - state.boxes_left <= SHALLOW_TURNS
        solver.limit, need = solver.nodes + (SHALLOW_NODES if is_shallow else 2), need_to_win(state)
        found = line_bound(solver, table, board, state, int64(ANY_LINE), need)
        if found == need - 1:  # It may be a tie.
            found = min(line_bound(solver, table, board, state, int64(ANY_LINE), need - 1), found)
        if found != OUT_OF_BUDGET:
            node = tree.nodes[simulation.path[simulation.length - 1]]
            for seat in range(2):
                lead = (found - need + 1) * (1 if seat == node.mover else -1)
                node.outcome[WIN, seat] = (1 + np.sign(lead)) / 2
                node.outcome[BOXES, seat] = (1 + lead / board.boxes) / 2
            node.status, node.edge_count, simulation.needs_network = PROVEN, 0, False
