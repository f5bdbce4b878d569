"""`planes-v2`: the planes of `planes-v1`, and then the counts as they would stand at the end.

Chains join as the game goes on, and a convolution cannot follow them to see how many there will be.
So each line also carries the counts of one playout, in which it is drawn and then the shortest
piece is always opened. Of equal pieces the playout opens the first, so these planes, unlike the
others, may change when the board is turned. They are 0 while more than 16 safe lines are left.

The added planes, in order. Boxes are in eighths, and counted as if the rivals were one player.

- 1 of the game: the mover's lead at the end, after the line that does best in its playout.
- 2 by line: the mover's lead at the end, and its sign.
- 1 by line: what control is worth when the first long piece is opened.
- `players` by line: 1 for the seat that opens that piece, counted from the mover.
"""

import numpy as np

from dab_env._internal.jit import Array, DirectKernel, inlined, int64, kernel
from dab_env._internal.structs import Struct, field
from dab_env.chain_graph import (
    LEADS_OUT,
    TAKEN,
    Graph,
    cut,
    edge_of_line,
    handback,
    length,
    settle,
)
from dab_env.chains import Chains
from dab_env.geometry import MAX_LINES, board_of
from dab_env.observations import planes_v1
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
    _add_planes.call(board_of(*size).base, states, _Memory.zeros(1), cells, planes)
    return out


@DirectKernel
def _add_planes(boards: Array, states: Array, memories: Array, cells: Array, out: Array) -> None:
    board, memory = boards[0], memories[0]
    chains, graph = memory.chains, memory.graph
    for game in range(len(out)):
        state = states[game]
        offered, kept = settle(board, state, chains, graph)
        if graph.size - chains.total > _MOST_SAFE_LINES:
            continue
        lead, best_gain = _lead(state) + offered, -graph.boxes
        for edge in range(graph.size):
            _play_out(memory, int64(edge))
            best_gain = max(best_gain, memory.gains[edge])
        planes = out[game, out.shape[1] - _OPENER - state.players :]
        for cell in range(out.shape[2]):
            planes[_BEST_LEAD, cell] = (lead + best_gain) / 8
        for line in range(board.lines):
            if state.drawn[line]:
                continue
            if chains.of_line[line] in (TAKEN, LEADS_OUT):
                is_capture = fewest_open_sides(board, state, line) == 1
                gain = best_gain if is_capture else -2 * kept - best_gain
            else:
                edge = edge_of_line(board, chains, graph, line)
                gain = memory.gains[edge]
                planes[_CONTROL, cells[line]] = memory.control[edge] / 8
                if memory.first_long[edge] != _NO_LONG_PIECE:
                    planes[_OPENER + memory.first_long[edge] % state.players, cells[line]] = 1
            planes[_LEAD, cells[line]] = (lead + gain) / 8
            planes[_SIGN, cells[line]] = np.sign(lead + gain)


@inlined
def _lead(state: State) -> int:
    """The mover's, over the rival with the most boxes."""
    rival = 0
    for later in range(1, state.players):
        rival = max(rival, state.scores[(state.to_move + later) % state.players])
    return int(state.scores[state.to_move] - rival)


@kernel
def _play_out(memory: _Memory, first: int) -> None:
    """Cuts the edge `first`, and then always the shortest. Records the counts under `first`."""
    graph, after, spare, edge, moves = memory.graph, memory.earlier, memory.later, first, 0
    while graph.size:
        memory.handbacks[moves] = handback(int(graph.edges[edge]))
        memory.taken[moves] = cut(graph, edge, after)
        graph, after, spare, edge, moves = after, spare, after, 0, moves + 1
        for other in range(graph.size):
            if length(int(graph.edges[other])) < length(int(graph.edges[edge])):
                edge = other

    gain, memory.control[first], memory.first_long[first] = 0, 0, _NO_LONG_PIECE
    for move in range(moves - 1, -1, -1):  # `gain` is the net of the player who makes that move
        taken, given_back = memory.taken[move], memory.handbacks[move]
        if given_back:
            gain = -max(taken + gain, taken - 2 * given_back - gain)
            memory.control[first], memory.first_long[first] = -gain, move
        else:
            gain = -(taken + gain)
    memory.gains[first] = gain
