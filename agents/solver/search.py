"""Null-window alpha-beta on the graph. A value is the mover's net remaining boxes.

docs/solver.md explains each reduction.
"""

from typing import Any

import numpy as np

from dab_agents.chain_graph import (
    CHAIN_HANDBACK,
    LONG,
    LOOP_HANDBACK,
    NODES,
    Graph,
    cut,
    far_end,
    handback,
    length,
    make_edge,
    near_end,
)
from dab_agents.solver.keys import Sums, graph_key, key_after
from dab_agents.solver.ordering import HISTORY_SLOTS, bring_best_forward, move_score, update_history
from dab_agents.solver.table import look_up, prefetch, store
from dab_env._internal.jit import Array, inlined, kernel, leading_zeros
from dab_env._internal.structs import Struct, field
from dab_env.chains import LOOP, Chains
from dab_env.geometry import GROUND

MAX_LINES_LEFT = 128
OUT_OF_BUDGET = -1000
NO_LIMIT = 1 << 62

_INDEX_BITS = 8
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_NO_PIECE = 1 << 30


class _Moves(Struct):
    """The moves still to try at one depth."""

    keys: Array = field(np.uint64, MAX_LINES_LEFT)
    ranks: Array = field(np.int64, MAX_LINES_LEFT)  # a move's score, above its edge's index


class Search(Struct):
    """One thread's working memory."""

    nodes: int = field(np.int64)
    limit: int = field(np.int64)  # another thread may lower it to stop the search
    history: Array = field(np.int32, 2, HISTORY_SLOTS)
    sums: Array = field(Sums.dtype, NODES)
    graphs: Array = field(Graph.dtype, MAX_LINES_LEFT + 2)
    moves: Array = field(_Moves.dtype, MAX_LINES_LEFT + 2)
    chains: Chains = field(Chains.dtype)


@kernel
def clear_search(search: Search, table: Array) -> None:
    """Empties the table and the move history, so that what follows depends on nothing before."""
    for entry in range(len(table)):
        table[entry] = 0
    for slot in range(HISTORY_SLOTS):
        search.history[0, slot] = search.history[1, slot] = 0


@inlined
def _cancel_twins(graph: Graph, short: int) -> None:
    """Two equal short chains on their own change nothing: one answers the other."""
    twin, kept = make_edge(GROUND, GROUND, short), 0
    for index in range(graph.size):
        edge = graph.edges[index]
        graph.edges[kept] = edge
        kept += edge != twin
    copies = graph.size - kept
    if copies:
        graph.edges[kept] = twin
    graph.size = kept + copies % 2
    graph.cuts -= copies // 2 * 2
    graph.boxes -= copies // 2 * 2 * short


@inlined
def _simplify(graph: Graph) -> int:
    """Cancels twins, and returns an upper bound on the value."""
    ones = pairs = short = loops = inner = 0
    for index in range(graph.size):
        edge = int(graph.edges[index])
        ones += edge == make_edge(GROUND, GROUND, 1)
        pairs += edge == make_edge(GROUND, GROUND, 2)
        short += length(edge) < LONG
        loops += near_end(edge) == LOOP
        inner += far_end(edge) < GROUND
    if (ones > 1) | (pairs > 1):
        _cancel_twins(graph, 1)
        _cancel_twins(graph, 2)
        short -= ones // 2 * 2 + pairs // 2 * 2
    if short or graph.size == 0:
        return int(graph.boxes)
    # With only long chains left, the opponent can pay to keep control until the last one.
    loops_to_come = min(inner, graph.size - graph.cuts)
    price = CHAIN_HANDBACK * (graph.cuts - loops - 1) + LOOP_HANDBACK * (loops + loops_to_come)
    return int(min(2 * price - graph.boxes, graph.boxes))


@kernel
def record_result(search: Search, table: Array, need: int, reached: bool, nodes: int) -> None:
    """Stores what a search elsewhere found out about `search.graphs[0]`."""
    graph = search.graphs[0]
    _simplify(graph)
    need += (need + graph.boxes) & 1
    key = graph_key(graph, search.sums)
    lower, upper = look_up(table, key)
    lower, upper = (max(lower, need), upper) if reached else (lower, min(upper, need - 2))
    store(table, key, lower, upper, 64 - leading_zeros(nodes))


@inlined
def _worth(edge: int, lower: int, upper: int) -> tuple[int, int]:
    """Bounds on cutting an edge, from bounds on the graph that it leaves."""
    taken, kept = length(edge), handback(edge)
    declined = 2 * kept - taken if kept else _NO_PIECE
    return min(-taken - upper, declined + lower), min(-taken - lower, declined + upper)


@inlined
def _list_moves(search: Search, table: Array, depth: int, key: Any, need: int) -> tuple[int, int]:
    """Lists the moves that may reach `need`: how many, and a bound on the rest.

    If the table already shows that one reaches it, there are none, and the bound is that move's.
    """
    graph, moves = search.graphs[np.uint64(depth)], search.moves[np.uint64(depth)]
    # Of the pieces that stand alone, the smallest of each kind is the best to open.
    short = chain = loop = _NO_PIECE
    for index in range(graph.size):
        edge = int(graph.edges[index])
        piece, alone = length(edge) << _INDEX_BITS | index, near_end(edge) == GROUND
        loop = min(loop, piece if near_end(edge) == LOOP else _NO_PIECE)
        chain = min(chain, piece if alone & (length(edge) >= LONG) else _NO_PIECE)
        short = min(short, piece if alone & (length(edge) < LONG) else _NO_PIECE)
    count, best = 0, -graph.boxes
    for index in range(graph.size):
        edge = int(graph.edges[index])
        piece, ceiling = length(edge) << _INDEX_BITS | index, handback(edge) - length(edge)
        hopeless = (length(edge) >= LONG) & (ceiling < need)
        best = max(best, ceiling if hopeless else best)
        useful = (near_end(edge) < GROUND) | (piece == short) | (piece == chain) | (piece == loop)
        moves.ranks[np.uint64(count)] = index
        count += useful & (not hopeless)
    for move in range(count):
        edge = int(graph.edges[moves.ranks[move] & _INDEX_MASK])
        moves.keys[move] = key_after(graph, search.sums, key, edge)
        prefetch(table, moves.keys[move])
    undecided = 0
    for move in range(count):
        index = moves.ranks[move] & _INDEX_MASK
        edge = int(graph.edges[index])
        lower, upper = look_up(table, moves.keys[move])
        least, most = _worth(edge, lower, upper)
        if least >= need:
            return 0, least
        best = max(best, most if most < need else best)
        rank = move_score(graph, search.history[graph.cuts & 1], edge)
        moves.ranks[np.uint64(undecided)] = rank << _INDEX_BITS | index
        undecided += most >= need
    return undecided, best


@kernel
def bound(search: Search, table: Array, depth: int, need: int) -> int:
    """A bound on the value of `search.graphs[depth]`: lower if it is `need` or more, else upper.

    `need` has the parity of the boxes left, as every value and bound does. Arguments must not be
    literals: a second specialisation of a recursive function does not survive Numba's cache.
    """
    graph, moves = search.graphs[np.uint64(depth)], search.moves[np.uint64(depth)]
    ceiling = _simplify(graph)
    if need <= -graph.boxes:
        return int(-graph.boxes)
    if need > ceiling:
        return ceiling
    if search.nodes >= search.limit:
        return OUT_OF_BUDGET
    first_node = search.nodes
    search.nodes += 1
    key = graph_key(graph, search.sums)
    lower, upper = look_up(table, key)
    if lower >= need:
        return lower
    if upper < need:
        return upper
    count, best = _list_moves(search, table, depth, key, need)
    for tried in range(count):
        bring_best_forward(moves.ranks, tried, count)
        index = moves.ranks[tried] & _INDEX_MASK
        edge = int(graph.edges[index])
        taken, kept = cut(graph, index, search.graphs[np.uint64(depth + 1)]), handback(edge)
        worth = kept - taken
        if not kept or worth >= need:
            # Taking everything must not be enough for the opponent...
            reply = bound(search, table, depth + 1, 2 - need - taken)
            if reply == OUT_OF_BUDGET:
                return OUT_OF_BUDGET
            worth = -taken - reply
        if kept and worth >= need:
            # ...and nor must the double-cross.
            reply = bound(search, table, depth + 1, need + taken - 2 * kept)
            if reply == OUT_OF_BUDGET:
                return OUT_OF_BUDGET
            worth = min(worth, 2 * kept - taken + reply)
        best = max(best, worth)
        if best >= need:
            effort = 64 - leading_zeros(search.nodes - first_node)
            for earlier in range(tried + 1):
                edge = int(graph.edges[moves.ranks[earlier] & _INDEX_MASK])
                update_history(search.history[graph.cuts & 1], edge, effort, earlier == tried)
            break
    if best >= need:
        lower = best
    else:
        upper = best = best - ((best + graph.boxes) & 1)
    store(table, key, lower, upper, 64 - leading_zeros(search.nodes - first_node))
    return best
