"""`planes-v1`: the planes with chain features, and then some of the graph's features as planes.

A convolution counts badly, and the game is decided by counts and their remainders. So each line
also carries what its move would change, each junction the chains that end at it, and the position's
counts each fill a plane. A remainder is modulo the players, with a plane for each value but 0.

The added planes, in order:

- 5 by line: 1 if it opens a long chain; opens a loop; is a free capture; is a capture that gives up
  a double-cross; is a double-cross.
- 6 by line: the boxes that it gives away; its change to the number of single boxes, pairs, long
  chains and loops; and to what control is worth.
- 2 by line: 1 if it leaves no safe line; if it leaves no safe line or short chain.
- 4 remainders by line, after it: of the safe lines; of those with the short chains; of the moves
  before a long piece must be opened; of the long chains.
- 11 of the game: the boxes on offer; 1 at a choice of double-cross; the lead as a share of the
  boxes left; the numbers of boxes, junctions, safe lines, singles, pairs, long chains and loops;
  what control is worth.
- 4 remainders of the game: the same four, before the move.
- `players - 1` of the game: the mover's lead over each other seat.
- 15 by box, for a junction: 1; the boxes in its chains; its chains that come back to it; its
  parallel edges; its edges to the border, and to junctions, of 0, 1, 2, 3 and more boxes; its
  longest chain.
"""

import functools

import numpy as np

from dab_env._internal.jit import Array, DirectKernel, int64
from dab_env.geometry import board_of, line_cells
from dab_env.observations.graph import NO_MOVE, Encoder, Inputs, encode, new_inputs
from dab_env.observations.planes import FROM_MOVER, observer_for

# Columns of the graph's features. The docstring names them in order.
_MOVE_COLUMNS = (4, 5, 6, 7, 8, 11, 25, 26, 27, 28, 29, 30, 31)
_MOVE_REMAINDERS = (32, 36, 40, 44)
_POSITION_COLUMNS = (4, 6, 24, 26, 46, 47, 48, 49, 50, 51, 52)
_POSITION_REMAINDERS = (80, 88, 96, 108)
_LEADS = 10
_NODE_COLUMNS = (0, 2, 3, 4, *range(10, 21))


@functools.cache
def cells_of_lines(size: tuple[int, int]) -> Array:
    """Each line's place in a raveled plane."""
    rows, cols = line_cells(size)
    cells: Array = rows * (2 * size[1] + 1) + cols
    return cells


@functools.cache
def _columns(players: int) -> tuple[Array, Array]:
    """Those of a move, and those of the position."""
    # A remainder is one-hot, and the column for 0 is left out because the others imply it.
    others = np.arange(1, players)
    of_moves = _MOVE_COLUMNS, np.add.outer(_MOVE_REMAINDERS, others)
    of_position = _POSITION_COLUMNS, np.add.outer(_POSITION_REMAINDERS, others), _LEADS - 1 + others
    return np.concatenate(of_moves, axis=None), np.concatenate(of_position, axis=None)


@functools.cache
def shape(size: tuple[int, int], players: int) -> tuple[int, ...]:
    """The shape of one observation."""
    planes, *grid = observer_for(size, players, "planes", True).shape
    of_moves, of_position = _columns(players)
    return planes + len(of_moves) + len(of_position) + len(_NODE_COLUMNS), *grid


def observe(size: tuple[int, int], states: Array, spare_planes: int = 0) -> Array:
    """One float32 observation for each state, seen by its mover, and then planes of zeros."""
    count, players = len(states), int(states["players"][0])
    observer = observer_for(size, players, "planes", True)
    binary = np.empty((count, *observer.shape), np.int8)
    observer.write(states, FROM_MOVER, binary)
    own_planes, *grid = shape(size, players)
    out = np.zeros((count, own_planes + spare_planes, *grid), np.float32)
    out[:, : binary.shape[1]] = binary
    planes = out.reshape(count, out.shape[1], -1)
    memory, layout = (Encoder.zeros(1), new_inputs(1)), (cells_of_lines(size), *_columns(players))
    _add_planes.call(board_of(*size).base, states, *memory, *layout, binary.shape[1], planes)
    return out


@DirectKernel
def _add_planes(
    boards: Array,
    states: Array,
    encoders: Array,
    inputs: Inputs,
    cells: Array,
    move_columns: Array,
    position_columns: Array,
    first_of_move: int,
    out: Array,
) -> None:
    """Fills planes of `out`: those of moves, then of the position, then of nodes."""
    board, encoder = boards[0], encoders[0]
    first_of_position = first_of_move + len(move_columns)
    first_of_node = first_of_position + len(position_columns)
    for game in range(len(out)):
        encode(board, states[game], encoder, inputs, int64(0))
        for line in range(board.lines):
            move = inputs.move_of_line[0, line]
            if move != NO_MOVE:
                for plane, column in enumerate(move_columns):
                    out[game, first_of_move + plane, cells[line]] = inputs.moves[move, column]
        for plane, column in enumerate(position_columns):
            value = inputs.positions[0, column]
            for cell in range(out.shape[2]):
                out[game, first_of_position + plane, cell] = value
        for box in range(board.boxes):
            if encoder.graph.degree[box]:
                cell = cells[board.box_lines[box, 2]] + 1  # right of the box's left side
                features = inputs.nodes[encoder.node_of_box[box]]
                for plane, column in enumerate(_NODE_COLUMNS):
                    out[game, first_of_node + plane, cell] = features[column]
