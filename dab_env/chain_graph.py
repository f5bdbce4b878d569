"""A position with nothing to take, as a graph whose edges are the moves.

The nodes are the junctions and the ground. An edge is a whole chain, or a safe line, which is a
chain of no boxes. So a move and the captures that answer it are one step: cutting an edge.
"""

import numpy as np

from dab_env._internal.jit import Array, inlined, kernel
from dab_env._internal.structs import Struct, field
from dab_env.chains import LOOP, NO_CHAIN, Chains, across, find_chains
from dab_env.geometry import GROUND, MAX_LINES, Board
from dab_env.rules import State, draw, fewest_open_sides, undraw

NODES = LOOP + 1
_PADDED_NODES = 160  # whole vectors, for a quick copy
LONG = 3
"""Opening a chain of this many boxes offers a double-cross. A pair's middle line does not."""
CHAIN_HANDBACK = 2
LOOP_HANDBACK = 4
TAKEN = -2
LEADS_OUT = -3
"""A line between a taken box and the ground, or a box that stays."""


class Graph(Struct):
    """A position's junctions, and the chains and safe lines between them."""

    size: int = field(np.int64)
    boxes: int = field(np.int64)
    cuts: int = field(np.int64)  # edges less junctions: the moves left, but for loops yet to form
    degree: Array = field(np.int8, _PADDED_NODES)  # 0 for all but junctions
    edges: Array = field(np.int32, MAX_LINES)  # at first, the safe lines and then the chains


@inlined
def make_edge(first: int, second: int, length: int) -> int:
    """Packs two nodes, the lesser first, and the number of boxes between them."""
    return min(first, second) | max(first, second) << 8 | length << 16


@inlined
def near_end(edge: int) -> int:
    """The lesser node: GROUND or LOOP only if the edge touches no junction."""
    return edge & 255


@inlined
def far_end(edge: int) -> int:
    """The greater node."""
    return edge >> 8 & 255


@inlined
def length(edge: int) -> int:
    """The boxes in the edge's chain."""
    return edge >> 16


@inlined
def handback(edge: int) -> int:
    """The boxes that the taker may leave, to make the opener's side open again."""
    if length(edge) < LONG:
        return 0
    return LOOP_HANDBACK if near_end(edge) == LOOP else CHAIN_HANDBACK


@inlined
def add_edge(graph: Graph, edge: int) -> None:
    """Appends an edge whose ends already count it in their degrees."""
    graph.edges[graph.size] = edge
    graph.size += 1


@kernel
def _contract(board: Board, state: State, chains: Chains, graph: Graph) -> None:
    """Builds the graph of a position in which no box can be taken."""
    graph.size = graph.cuts = 0
    graph.boxes = state.boxes_left
    for node in range(NODES):
        graph.degree[node] = 0
    for box in range(board.boxes):
        if state.open_sides[box] > 2:
            graph.degree[box] = state.open_sides[box]
            graph.cuts -= 1
            for side in range(4):
                line = board.box_lines[box, side]
                other = across(board, box, line)
                if not state.drawn[line] and chains.of_line[line] == NO_CHAIN and other > box:
                    add_edge(graph, make_edge(box, other, 0))
    for chain in range(chains.total):
        first, second = int(chains.ends[chain, 0]), int(chains.ends[chain, 1])
        add_edge(graph, make_edge(first, second, int(chains.length[chain])))
    graph.cuts += graph.size


@inlined
def _take_from(board: Board, state: State, box: int) -> None:
    while box != GROUND and state.open_sides[box] == 1:
        line = 0
        for side in range(4):
            if not state.drawn[board.box_lines[box, side]]:
                line = board.box_lines[box, side]
        draw(board, state, line)
        box = across(board, box, line)


@kernel
def settle(board: Board, state: State, chains: Chains, graph: Graph) -> tuple[int, int]:
    """Builds the graph that is left once the mover takes all there is. `state` is put back.

    Returns how many boxes that is, and the fewest that a double-cross would leave, or 0.
    `chains` describes what is left, and marks the captures' lines TAKEN or LEADS_OUT.
    """
    lines_before, boxes_before = state.lines_left, state.boxes_left
    for box in range(board.boxes):
        _take_from(board, state, box)
    find_chains(board, state, chains)
    _contract(board, state, chains, graph)
    first, last = board.lines - lines_before, board.lines - state.lines_left
    for place in range(first, last):
        line = state.history[place]
        chains.of_line[line] = TAKEN
        beyond = board.line_boxes[line, 1]
        if (
            beyond == GROUND
            or state.open_sides[beyond]
            or state.open_sides[board.line_boxes[line, 0]]
        ):
            chains.of_line[line] = LEADS_OUT
    while state.lines_left < lines_before:
        undraw(board, state)
    kept = 0
    for place in range(first, last):
        line = state.history[place]
        # A line that would close nothing now can be the last of the turn.
        if fewest_open_sides(board, state, line) > 1 and kept != CHAIN_HANDBACK:
            kept = CHAIN_HANDBACK if chains.of_line[line] == LEADS_OUT else LOOP_HANDBACK
    return boxes_before - graph.boxes, kept


@inlined
def edge_of_line(board: Board, chains: Chains, graph: Graph, line: int) -> int:
    """The index of the edge that an undrawn line cuts, unless `settle` found it among captures."""
    if chains.of_line[line] != NO_CHAIN:
        return int(graph.size - chains.total + chains.of_line[line])
    edge, index = board.line_boxes[line, 0] | board.line_boxes[line, 1] << 8, 0
    while graph.edges[index] != edge:
        index += 1
    return index


@kernel
def is_free_capture(
    board: Board, state: State, chains: Chains, graph: Graph, line: int, kept: int
) -> bool:
    """Whether a capture leaves the double-cross that `settle` found. Overwrites the records."""
    if kept == 0:
        return True
    draw(board, state, line)
    _, still_kept = settle(board, state, chains, graph)
    undraw(board, state)
    return still_kept == kept


@inlined
def _remove_edges_at(graph: Graph, junction: int) -> tuple[int, int]:
    """Removes a junction with its one or two edges, and returns them; -1 for a missing second."""
    kept, last, earlier = 0, -1, -1
    for index in range(graph.size):
        edge = int(graph.edges[index])
        touches = (near_end(edge) == junction) | (far_end(edge) == junction)
        graph.edges[np.uint64(kept)] = edge
        kept += 1 - touches
        earlier = last if touches else earlier
        last = edge if touches else last
    graph.size = kept
    graph.degree[junction] = 0
    return last, earlier


@inlined
def _other_end(edge: int, node: int) -> int:
    return near_end(edge) + far_end(edge) - node


@inlined
def _join_if_two_left(graph: Graph, node: int) -> None:
    """A junction with two open sides left becomes a box in the chain that runs through it."""
    if graph.degree[node] == 2:
        first, second = _remove_edges_at(graph, node)
        if second < 0:
            add_edge(graph, make_edge(LOOP, LOOP, length(first) + 1))
            graph.cuts += 1
        else:
            boxes = length(first) + length(second) + 1
            add_edge(graph, make_edge(_other_end(first, node), _other_end(second, node), boxes))


@kernel
def cut(graph: Graph, index: int, after: Graph) -> int:
    """Writes into `after` what is left once an edge is opened and taken; returns its boxes."""
    for node in range(_PADDED_NODES):
        after.degree[node] = graph.degree[node]
    for other in range(graph.size):
        after.edges[other] = graph.edges[other]
    edge = int(graph.edges[index])
    after.size, after.cuts = graph.size - 1, graph.cuts - 1
    after.edges[np.uint64(index)] = graph.edges[np.uint64(after.size)]
    taken, near, far = length(edge), near_end(edge), far_end(edge)
    after.degree[near] -= near < GROUND
    after.degree[far] -= far < GROUND
    if after.degree[near] == 1:
        # The chain ran from a junction back to it, so the junction and its tail fall too.
        tail, _ = _remove_edges_at(after, near)
        taken += 1 + length(tail)
        far = _other_end(tail, near)
        after.degree[far] -= far < GROUND
    _join_if_two_left(after, near)
    _join_if_two_left(after, far)
    after.boxes = graph.boxes - taken
    return taken
