"""The `graph` observation: rows of features for junctions, moves and whole positions.

A move is a set of lines that lead to the same graph, such as the lines of one chain. Every
undrawn line belongs to exactly one move.
"""

import dataclasses
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dab_env._internal.jit import Array, DirectKernel, inlined, kernel
from dab_env._internal.structs import Struct, field
from dab_env.chain_graph import (
    LEADS_OUT,
    LONG,
    TAKEN,
    Graph,
    cut,
    edge_of_line,
    far_end,
    is_free_capture,
    length,
    near_end,
    settle,
)
from dab_env.chains import LOOP, NO_CHAIN, Chains, is_inner_line
from dab_env.geometry import GROUND, MAX_BOXES, MAX_LINES, Board, board_of, line_count
from dab_env.observations.graph_features import (
    COSTLY_CAPTURE,
    DOUBLE_CROSS,
    FREE_CAPTURE,
    KINDS,
    LONG_CHAIN,
    MOVE_FEATURES,
    NODE_FEATURES,
    PAIR_END,
    PAIR_MIDDLE,
    POSITION_FEATURES,
    RING,
    SAFE,
    SINGLE,
    WASTE,
    count_edges,
    describe_cut,
    describe_edge_at_node,
    describe_position,
    finish_node,
)
from dab_env.rules import State, fewest_open_sides

NO_NODE = -1
NO_MOVE = -1
LINK_KINDS = 3
"""Messages come from a junction itself, and from neighbours across safe lines and chains."""
SPARE_ROWS = 8
"""Matrix products work on whole tiles, so they run a little past the last row."""

Rows = TypeVar("Rows")
Converted = TypeVar("Converted")


@dataclasses.dataclass(frozen=True)
class Graphs(Generic[Rows]):
    """A batch of positions as one graph, in PyTorch Geometric's conventions.

    Features are float32 and indices int64, in NumPy arrays or in tensors.
    """

    nodes: Rows
    """(N, node features). A node is a junction: a box with three or four undrawn sides."""
    node_batch: Rows
    """(N,): the position of each node."""
    edge_index: Rows
    """(2, E): senders and receivers. Each edge between two junctions is listed both ways round."""
    edge_kind: Rows
    """(E,): 0 for a safe line, and 1 for a chain."""
    moves: Rows
    """(M, move features)."""
    move_batch: Rows
    """(M,): the position of each move."""
    move_ends: Rows
    """(M, 2): the nodes at a move's two ends, or -1 where an end is no junction."""
    positions: Rows
    """(batch, position features)."""
    move_of_line: Rows
    """(batch, lines): each line's row in `moves`, or -1 if the line is drawn."""

    def __len__(self) -> int:
        return len(self.positions)  # type: ignore[arg-type]

    def map(self, convert: Callable[[Rows], Converted]) -> "Graphs[Converted]":
        """The same graphs with every field converted, as in `graphs.map(torch.as_tensor)`."""
        return Graphs(**{name: convert(rows) for name, rows in vars(self).items()})


class Encoder(Struct):
    """Working memory for `encode`."""

    chains: Chains = field(Chains.dtype)
    graph: Graph = field(Graph.dtype)
    after: Graph = field(Graph.dtype)
    other_chains: Chains = field(Chains.dtype)
    node_of_box: Array = field(np.int32, LOOP + 1)
    edges_at: Array = field(np.int32, MAX_BOXES, 4)
    edges_seen: Array = field(np.int32, LOOP + 1)
    move_of_slot: Array = field(np.int32, 2 * MAX_BOXES + KINDS)


class Inputs(NamedTuple):
    """Graphs as kernels take them. Position `p` has rows from `node_starts[p]` onwards."""

    positions: Array
    nodes: Array
    moves: Array
    node_starts: Array
    move_starts: Array
    links: Array
    """Node rows. Node `n`'s senders of kind `k` start at `link_starts[LINK_KINDS*n + k]`."""
    link_starts: Array
    move_ends: Array
    """The node rows at a move's two ends, or NO_NODE."""
    move_of_line: Array
    """By position and line: the move, counted from the position's first, or NO_MOVE."""


def new_inputs(count: int, boxes: int = MAX_BOXES, lines: int = MAX_LINES) -> Inputs:
    """Room for `count` positions with up to that many boxes and lines."""
    nodes, moves = count * boxes + SPARE_ROWS, count * lines + SPARE_ROWS
    return Inputs(
        positions=np.empty((count + SPARE_ROWS, POSITION_FEATURES), np.float32),
        nodes=np.empty((nodes, NODE_FEATURES), np.float32),
        moves=np.empty((moves, MOVE_FEATURES), np.float32),
        node_starts=np.zeros(count + 1, np.int64),
        move_starts=np.zeros(count + 1, np.int64),
        links=np.empty(5 * nodes, np.int64),
        link_starts=np.zeros(LINK_KINDS * nodes + 1, np.int64),
        move_ends=np.empty((moves, 2), np.int64),
        move_of_line=np.zeros((count, lines), np.int16),
    )


@inlined
def _clear(row: Array) -> None:
    for place in range(len(row)):
        row[place] = 0


@kernel
def _encode_nodes(board: Board, encoder: Encoder, inputs: Inputs, position: int) -> None:
    graph, node = encoder.graph, inputs.node_starts[position]
    for box in range(board.boxes):
        encoder.node_of_box[box] = node
        encoder.edges_seen[box] = 0
        node += graph.degree[box] > 0
    encoder.node_of_box[GROUND] = encoder.node_of_box[LOOP] = NO_NODE
    inputs.node_starts[position + 1] = node
    for index in range(graph.size):
        edge = int(graph.edges[index])
        for end in (near_end(edge), far_end(edge)):
            if end < GROUND:
                encoder.edges_at[end, encoder.edges_seen[end]] = edge
                encoder.edges_seen[end] += 1
    for box in range(board.boxes):
        if graph.degree[box]:
            _encode_node(encoder, inputs, box)


@inlined
def _encode_node(encoder: Encoder, inputs: Inputs, box: int) -> None:
    node, degree, edges = encoder.node_of_box[box], encoder.graph.degree[box], encoder.edges_at[box]
    row = inputs.nodes[node]
    _clear(row)
    for side in range(degree):
        alike = 0
        for other in range(degree):
            alike += (edges[other] ^ edges[side]) & 0xFFFF == 0
        describe_edge_at_node(row, edges[side], alike > 1 and far_end(edges[side]) < GROUND)
    finish_node(row, degree)
    link = inputs.link_starts[LINK_KINDS * node]
    inputs.links[link] = node
    link += 1
    for kind in range(1, LINK_KINDS):
        inputs.link_starts[LINK_KINDS * node + kind] = link
        for side in range(degree):
            edge = edges[side]
            if far_end(edge) < GROUND and (length(edge) == 0) == (kind == 1):
                inputs.links[link] = encoder.node_of_box[near_end(edge) + far_end(edge) - box]
                link += 1
    inputs.link_starts[LINK_KINDS * (node + 1)] = link


@inlined
def _kind_among_captures(
    board: Board, state: State, encoder: Encoder, line: int, offered: int, kept: int
) -> int:
    if fewest_open_sides(board, state, line) > 1:
        return DOUBLE_CROSS if offered == kept else WASTE
    is_free = is_free_capture(board, state, encoder.other_chains, encoder.after, line, kept)
    return FREE_CAPTURE if is_free else COSTLY_CAPTURE


@inlined
def _kind_of_cut(board: Board, chains: Chains, line: int, edge: int) -> int:
    if length(edge) >= LONG:
        return RING if near_end(edge) == LOOP else LONG_CHAIN
    if length(edge) == 2:
        return PAIR_MIDDLE if is_inner_line(board, chains, line) else PAIR_END
    return SINGLE if length(edge) else SAFE


@kernel
def encode(board: Board, state: State, encoder: Encoder, inputs: Inputs, position: int) -> None:
    """Writes a game as `position`, which is 0 or follows the last one written."""
    chains, graph = encoder.chains, encoder.graph
    offered, kept = settle(board, state, chains, graph)
    counts = count_edges(graph)
    _clear(inputs.positions[position])
    describe_position(inputs.positions[position], state, graph, counts, offered, kept)
    _encode_nodes(board, encoder, inputs, position)
    first, moves = inputs.move_starts[position], 0
    for slot in range(KINDS + 2 * chains.total):
        encoder.move_of_slot[slot] = NO_MOVE
    for line in range(board.lines):
        inputs.move_of_line[position, line] = NO_MOVE
        if state.drawn[line]:
            continue
        chain, index = chains.of_line[line], -1
        if chain in (TAKEN, LEADS_OUT):
            kind = slot = _kind_among_captures(board, state, encoder, line, offered, kept)
        else:
            index = edge_of_line(board, chains, graph, line)
            kind = _kind_of_cut(board, chains, line, graph.edges[index])
            slot = KINDS + 2 * chain + (kind == PAIR_END)
        if chain != NO_CHAIN:
            if encoder.move_of_slot[slot] != NO_MOVE:
                inputs.move_of_line[position, line] = encoder.move_of_slot[slot]
                continue
            encoder.move_of_slot[slot] = moves
        inputs.move_of_line[position, line] = moves
        row, ends = inputs.moves[first + moves], inputs.move_ends[first + moves]
        _clear(row)
        moves += 1
        row[kind] = 1
        ends[0] = ends[1] = NO_NODE
        if index >= 0:
            edge = int(graph.edges[index])
            cut(graph, index, encoder.after)
            describe_cut(row, graph, edge, counts, encoder.after, state.players, offered)
            ends[0], ends[1] = (
                encoder.node_of_box[near_end(edge)],
                encoder.node_of_box[far_end(edge)],
            )
    inputs.move_starts[position + 1] = first + moves


@DirectKernel
def _encode_each(boards: Array, states: Array, encoders: Array, inputs: Inputs) -> None:
    for position in range(len(states)):
        encode(boards[0], states[position], encoders[0], inputs, position)


def encode_states(size: tuple[int, int], states: Array) -> Inputs:
    """New Inputs that hold these states."""
    inputs = new_inputs(len(states), size[0] * size[1], line_count(*size))
    _encode_each.call(board_of(*size).base, np.ascontiguousarray(states), Encoder.zeros(1), inputs)
    return inputs


def move_rows(inputs: Inputs) -> Array:
    """`move_of_line`, counted from the first move of the whole batch."""
    rows = inputs.move_of_line + inputs.move_starts[:-1, None]
    return np.where(inputs.move_of_line == NO_MOVE, NO_MOVE, rows)


def _group_of_each_row(starts: Array) -> Array:
    """`starts` has the first row of each group, and then the number of rows."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def observe_graphs(size: tuple[int, int], states: Array) -> Graphs[Array]:
    """The public form of `encode_states`."""
    inputs = encode_states(size, states)
    nodes, moves = inputs.node_starts[-1], inputs.move_starts[-1]
    bags = _group_of_each_row(inputs.link_starts[: LINK_KINDS * nodes + 1])
    receivers, kinds = divmod(bags, LINK_KINDS)
    (edges,) = kinds.nonzero()  # the first kind links a node to itself
    return Graphs(
        nodes=inputs.nodes[:nodes],
        node_batch=_group_of_each_row(inputs.node_starts),
        edge_index=np.array([inputs.links[edges], receivers[edges]]),
        edge_kind=kinds[edges] - 1,
        moves=inputs.moves[:moves],
        move_batch=_group_of_each_row(inputs.move_starts),
        move_ends=inputs.move_ends[:moves],
        positions=inputs.positions[: len(states)],
        move_of_line=move_rows(inputs),
    )
