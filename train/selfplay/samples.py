"""A sample: one position where the policy moved, with what there is to learn from it."""

import numpy as np

from dab_agents.ppo.graph.encoding import Encoder, Inputs, encode
from dab_env._internal.jit import Array, int64, kernel
from dab_env._internal.structs import Struct, field
from dab_env.geometry import MAX_LINES, MAX_PLAYERS, Board
from dab_env.rules import State, draw, reset

# A line's flags. Of the lines of one move, only the first carries labels.
DRAWN, FIRST_OF_MOVE, BEST, KEEPS_RESULT = 1, 2, 4, 8

# How much is known about a sample.
UNUSED, PLAYED, VALUED, LABELLED = range(4)


class Sample(Struct):
    """One position where the policy moved."""

    status: int = field(np.uint8)
    kind: int = field(np.uint8)  # of the move played
    is_routine: int = field(np.uint8)  # a free capture was there; most such samples are dropped
    can_double_cross: int = field(np.uint8)
    to_move: int = field(np.int16)
    line: int = field(np.int16)
    scores: Array = field(np.int16, MAX_PLAYERS)
    log_prob: float = field(np.float32)
    advantage: float = field(np.float32)
    nodes: float = field(np.float32)  # what its labels cost
    # By seat from the mover, first as predicted and then as the target. A margin is the
    # seat's boxes still to come, less the mean of the others'.
    margins: Array = field(np.float32, MAX_PLAYERS)
    wins: Array = field(np.float32, MAX_PLAYERS)
    flags: Array = field(np.uint8, MAX_LINES)


@kernel
def encode_samples(
    board: Board,
    samples: Array,
    state: State,
    encoder: Encoder,
    inputs: Inputs,
    move_flags: Array,
) -> None:
    """Fills `inputs`, and the zeroed `move_flags` by sample and move. `state` gives the players."""
    for position in range(len(samples)):
        sample = samples[position]
        reset(board, state, int64(state.players))
        for line in range(board.lines):
            if sample.flags[line] & DRAWN:
                draw(board, state, line)
        state.to_move = sample.to_move
        for seat in range(MAX_PLAYERS):
            state.scores[seat] = sample.scores[seat]
        encode(board, state, encoder, inputs, position)
        for line in range(board.lines):
            if sample.flags[line] & FIRST_OF_MOVE:
                move_flags[position, inputs.move_of_line[position, line]] = sample.flags[line]


def join_samples(parts: list[Array]) -> Array:
    """Concatenates them as bytes, which is many times quicker than field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(Sample.dtype)
