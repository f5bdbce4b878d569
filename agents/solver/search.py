"""Null-window alpha-beta on the graph. A value is the mover's net remaining boxes.

A position with nothing to take is a graph. Its nodes are the ground and the junctions, and each
edge is a whole chain or a safe line. A move cuts an edge, and a junction left with two edges joins
them into one. So captures are never searched. If the graph that is left has the value v, then:

- Cutting an edge of g <= 2 boxes is worth -g - v. A pair is opened by its middle line.
- Cutting a longer chain (h = 2) or a loop (h = 4) is worth -max(g + v, g - 2h - v), since the
  opponent either takes all or double-crosses.

MTD(f) drives the search, on a table of lower and upper bounds. Keys describe the graph, so chains
of equal length between the same junctions are one position. These make the search smaller:

- A child's key is found without making the move, and its stored bound may settle the position.
- Small gifts are tried first, and then edges that refuted large searches.
- Opening a long piece is worth at most h - g, so it is skipped when more is needed.
- With only long pieces left, the opponent can pay to keep control, which bounds the value.
- Two equal short chains cancel, and only the smallest lone piece of each kind is opened.
- From a symmetric or nearly empty board mirror images share a key, which saves two nodes in three.
- Threads all search the whole question on one table, and put off a move that another is searching.

Keys for all isomorphic graphs, or a learnt move order, would save only 2% and 6% of the nodes.
"""

import numpy as np

from dab_agents.solver.keys import Sums
from dab_agents.solver.mirrors import Mirrors, make_canonical
from dab_agents.solver.moves import (
    MAX_MOVES,
    PLACE_MASK,
    Moves,
    list_moves,
    move_bounds,
    rank_moves,
)
from dab_agents.solver.ordering import HISTORY_SLOTS, bring_best_forward, update_history
from dab_agents.solver.table import is_busy, look_up, mark_busy, store
from dab_env._internal.jit import Array, inlined, int64, kernel, leading_zeros
from dab_env._internal.structs import Struct, field
from dab_env.chain_graph import (
    CHAIN_HANDBACK,
    LONG,
    LOOP_HANDBACK,
    Graph,
    cut,
    far_end,
    handback,
    make_edge,
    near_end,
)
from dab_env.chains import LOOP, Chains
from dab_env.geometry import GROUND

MAX_LINES_LEFT = MAX_MOVES
"""The most undrawn lines in a position that the solver takes."""
OUT_OF_BUDGET = -1000
NO_LIMIT = 1 << 62

_FEWEST_SHARED_CUTS = 9
"""With fewer cuts left than this, a subtree is too small for threads to coordinate on."""
_PUT_OFF = -1 << 40


class Search(Struct):
    """One thread's working memory."""

    nodes: int = field(np.int64)
    limit: int = field(np.int64)  # another thread may lower it to stop the search
    partners: int = field(np.int64)  # other threads, on the same question and table
    history: Array = field(np.int32, 2, HISTORY_SLOTS)
    sums: Sums = field(Sums.dtype)
    mirrors: Mirrors = field(Mirrors.dtype)
    graphs: Array = field(Graph.dtype, MAX_LINES_LEFT + 2)
    moves: Array = field(Moves.dtype, MAX_LINES_LEFT + 2)
    chains: Chains = field(Chains.dtype)


@kernel
def clear_search(search: Search, table: Array) -> None:
    """Empties the table and the history, so that the next search is reproducible."""
    for entry in range(len(table)):
        table[entry] = 0
    for slot in range(HISTORY_SLOTS):
        search.history[0, slot] = search.history[1, slot] = 0


@kernel
def _cancel_twins(graph: Graph) -> None:
    """Removes pairs of equal short chains that stand alone, which do not change the value."""
    for short in range(1, LONG):
        twin, kept = make_edge(GROUND, GROUND, short), 0
        for index in range(graph.size):
            edge = graph.edges[index]
            graph.edges[np.uint64(kept)] = edge
            kept += edge != twin
        copies = graph.size - kept
        if copies:
            graph.edges[kept] = twin
        graph.size = kept + copies % 2
        graph.cuts -= copies // 2 * 2
        graph.boxes -= copies // 2 * 2 * short


@inlined
def _control_ceiling(graph: Graph) -> int:
    """An upper bound when all chains are long: the opponent can keep control until the last."""
    loops = inner = 0
    for index in range(graph.size):
        edge = int(graph.edges[index])
        loops += near_end(edge) == LOOP
        inner += far_end(edge) < GROUND
    loops_to_come = min(inner, graph.size - graph.cuts)
    price = CHAIN_HANDBACK * (graph.cuts - loops - 1) + LOOP_HANDBACK * (loops + loops_to_come)
    return int(2 * price - graph.boxes)


@kernel
def bound(search: Search, table: Array, depth: int, need: int) -> int:
    """A bound on the value of `search.graphs[depth]`: a lower one if at least `need`, else upper.

    `need` has the parity of the boxes left, as every value and bound does. Arguments must not be
    literals: a second specialisation of a recursive function does not survive Numba's cache.
    """
    graph, moves = search.graphs[np.uint64(depth)], search.moves[np.uint64(depth)]
    original_key = make_canonical(search.mirrors, graph) if search.mirrors.in_use else np.uint64(0)
    while True:
        if not -graph.boxes < need <= graph.boxes:
            return int(-graph.boxes if need <= 0 else graph.boxes)
        key, best, has_twins, is_all_long = list_moves(graph, search.sums, moves, need)
        if not has_twins:
            break
        _cancel_twins(graph)
    ceiling = _control_ceiling(graph) if is_all_long else need
    if ceiling < need:
        return ceiling
    if search.nodes >= search.limit:
        return OUT_OF_BUDGET
    first_node = search.nodes
    search.nodes += 1
    lower, upper = look_up(table, key)
    if lower < need <= upper:
        history = search.history[graph.cuts & 1]
        count, known = rank_moves(graph, search.sums, moves, table, history, key, need)
        best = max(best, known)
        is_shared = search.partners > 0 and graph.cuts >= _FEWEST_SHARED_CUTS
        tried = 0
        while tried < count:
            bring_best_forward(moves.ranks, tried, count)
            rank = moves.ranks[np.uint64(tried)]
            move = moves.listed[rank & PLACE_MASK]
            if is_shared and tried and rank > _PUT_OFF // 2 and is_busy(table, move.key):
                moves.ranks[np.uint64(tried)] += _PUT_OFF
                continue
            # The table may have learnt more since the moves were ranked.
            least, worth = move_bounds(table, move)
            if least >= need:
                worth = least
            elif worth >= need:
                if is_shared:
                    mark_busy(table, move.key, True)
                child = search.graphs[np.uint64(depth + 1)]
                taken, kept = cut(graph, int64(move.index), child), handback(move.edge)
                worth, reply = kept - taken, 0
                if not kept or worth >= need:
                    # Taking everything must not be enough for the opponent...
                    reply = bound(search, table, depth + 1, 2 - need - taken)
                    worth = -taken - reply
                if kept and worth >= need and reply != OUT_OF_BUDGET:
                    # ...and nor must the double-cross.
                    reply = bound(search, table, depth + 1, need + taken - 2 * kept)
                    worth = min(worth, 2 * kept - taken + reply)
                if is_shared:
                    mark_busy(table, move.key, False)
                if reply == OUT_OF_BUDGET:
                    return OUT_OF_BUDGET
            best = max(best, worth)
            if best >= need:
                effort = 64 - leading_zeros(search.nodes - first_node)
                for earlier in range(tried + 1):
                    edge = int(moves.listed[moves.ranks[earlier] & PLACE_MASK].edge)
                    update_history(history, edge, effort, earlier == tried)
                break
            tried += 1
        if best >= need:
            lower = best
        else:
            upper = best - ((best + graph.boxes) & 1)
        store(table, key, lower, upper, 64 - leading_zeros(search.nodes - first_node))
    if original_key:  # The parent looks up the key from before the reflection.
        store(table, original_key, lower, upper, 64 - leading_zeros(search.nodes - first_node))
    return lower if lower >= need else upper
