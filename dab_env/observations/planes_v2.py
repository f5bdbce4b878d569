"""`planes-v2`: the planes of `planes-v1`, and then the counts as they would stand at the end.

Chains join as the game goes on, and a convolution cannot follow them to see how many there will be.
So each line also carries the counts of a playout, in which it is drawn and then the shortest piece
is always opened. There is a playout for each symmetry of the board, which decides between equal
pieces, and the planes hold their mean. They are 0 while more than 16 safe lines are left.

The added planes, in order. Boxes are in eighths, and counted as if the rivals were one player.

- 1 of the game: the mover's lead at the end, after the line that does best in its playout.
- 2 by line: the mover's lead at the end, and its sign.
- 1 by line: what control is worth when the first long piece is opened.
- `players` by line: 1 for the seat that opens that piece, counted from the mover.
"""

import functools

import numpy as np

from dab_env._internal.jit import Array, DirectKernel, inlined, int64, kernel
from dab_env._internal.structs import Struct, field
from dab_env.chain_graph import (
    LEADS_OUT,
    NODES,
    TAKEN,
    Graph,
    cut,
    edge_of_line,
    far_end,
    handback,
    length,
    make_edge,
    near_end,
    settle,
)
from dab_env.chains import Chains
from dab_env.geometry import MAX_LINES, Board, board_of
from dab_env.observations import planes_v1
from dab_env.observations.symmetry import box_symmetries
from dab_env.rules import State, fewest_open_sides

_MOST_SAFE_LINES = 16
"""With more, a playout takes long and says little."""
_BEST_LEAD, _LEAD, _SIGN, _CONTROL, _OPENER = range(5)
_NO_LONG_PIECE = -1


class _Memory(Struct):
    chains: Chains = field(Chains.dtype)
    graph: Graph = field(Graph.dtype)
    earlier: Graph = field(Graph.dtype)
    later: Graph = field(Graph.dtype)
    # By move of a playout.
    taken: Array = field(np.int32, MAX_LINES)
    handbacks: Array = field(np.int32, MAX_LINES)
    # By the edge that a playout starts with.
    gains: Array = field(np.int32, MAX_LINES)
    control: Array = field(np.int32, MAX_LINES)
    first_long: Array = field(np.int32, MAX_LINES)


def shape(size: tuple[int, int], players: int) -> tuple[int, ...]:
    """The shape of one observation."""
    planes, *grid = planes_v1.shape(size, players)
    return planes + _OPENER + players, *grid


def observe(size: tuple[int, int], states: Array) -> Array:
    """One float32 observation for each state, seen by its mover."""
    added = _OPENER + int(states["players"][0])
    out = planes_v1.observe(size, states, spare_planes=added)
    planes, cells = out.reshape(*out.shape[:2], -1), planes_v1.cells_of_lines(size)
    _add_planes.call(board_of(*size).base, states, _Memory.zeros(1), _orders(size), cells, planes)
    out[:, -added:] /= len(_orders(size))
    return out


@functools.cache
def _orders(size: tuple[int, int]) -> Array:
    """For each symmetry of the board, every node's place in the order that breaks ties."""
    boxes = box_symmetries(size)
    orders = np.tile(np.arange(NODES), (len(boxes), 1))
    orders[:, : boxes.shape[1]] = boxes
    return orders


@DirectKernel
def _add_planes(
    boards: Array, states: Array, memories: Array, orders: Array, cells: Array, out: Array
) -> None:
    board, memory = boards[0], memories[0]
    for game in range(len(out)):
        state = states[game]
        offered, kept = settle(board, state, memory.chains, memory.graph)
        if memory.graph.size - memory.chains.total <= _MOST_SAFE_LINES:
            planes = out[game, out.shape[1] - _OPENER - state.players :]
            for order in orders:
                for edge in range(memory.graph.size):
                    _play_out(memory, int64(edge), order)
                _add_counts(board, state, memory, _lead(state) + offered, kept, cells, planes)


@inlined
def _add_counts(
    board: Board, state: State, memory: _Memory, lead: int, kept: int, cells: Array, planes: Array
) -> None:
    """Adds those of the latest playouts. `lead` includes the boxes on offer."""
    best_gain = -memory.graph.boxes
    for edge in range(memory.graph.size):
        best_gain = max(best_gain, memory.gains[edge])
    for cell in range(planes.shape[1]):
        planes[_BEST_LEAD, cell] += (lead + best_gain) / 8
    for line in range(board.lines):
        if state.drawn[line]:
            continue
        if memory.chains.of_line[line] in (TAKEN, LEADS_OUT):
            is_capture = fewest_open_sides(board, state, line) == 1
            gain = best_gain if is_capture else -2 * kept - best_gain
        else:
            edge = edge_of_line(board, memory.chains, memory.graph, line)
            gain = memory.gains[edge]
            planes[_CONTROL, cells[line]] += memory.control[edge] / 8
            if memory.first_long[edge] != _NO_LONG_PIECE:
                planes[_OPENER + memory.first_long[edge] % state.players, cells[line]] += 1
        planes[_LEAD, cells[line]] += (lead + gain) / 8
        planes[_SIGN, cells[line]] += np.sign(lead + gain)


@inlined
def _lead(state: State) -> int:
    """The mover's, over the rival with the most boxes."""
    rival = 0
    for later in range(1, state.players):
        rival = max(rival, state.scores[(state.to_move + later) % state.players])
    return int(state.scores[state.to_move] - rival)


@inlined
def _shortest(graph: Graph, order: Array) -> int:
    """The index of the shortest edge, and among equals of the one whose ends come first."""
    least = 1 << 62
    for index in range(graph.size):
        edge = int(graph.edges[index])
        renamed = make_edge(order[near_end(edge)], order[far_end(edge)], length(edge))
        least = min(least, renamed << 16 | index)
    return least & 0xFFFF


@kernel
def _play_out(memory: _Memory, first: int, order: Array) -> None:
    """Cuts the edge `first`, and then always the shortest. Records the counts under `first`."""
    graph, after, spare, edge, moves = memory.graph, memory.earlier, memory.later, first, 0
    while graph.size:
        memory.handbacks[moves] = handback(int(graph.edges[edge]))
        memory.taken[moves] = cut(graph, edge, after)
        graph, after, spare, moves = after, spare, after, moves + 1
        edge = _shortest(graph, order)

    gain, memory.control[first], memory.first_long[first] = 0, 0, _NO_LONG_PIECE
    for move in range(moves - 1, -1, -1):  # `gain` is the net of the player who makes that move
        taken, given_back = memory.taken[move], memory.handbacks[move]
        if given_back:
            gain = -max(taken + gain, taken - 2 * given_back - gain)
            memory.control[first], memory.first_long[first] = -gain, move
        else:
            gain = -(taken + gain)
    memory.gains[first] = gain
