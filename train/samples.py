"""A sample: one position where the policy moved, with what there is to learn from it."""

import numpy as np

from dab_agents.ppo.encoding import Inputs, encode
from dab_env.geometry import MAX_LINES, MAX_PLAYERS
from dab_env.jit import Array, Record, int64, kernel
from dab_env.rules import draw, reset

# A line's flags. Of the lines of one move, only the first carries labels.
DRAWN, FIRST_OF_MOVE, BEST, KEEPS_RESULT = 1, 2, 4, 8

# How much is known about a sample.
UNUSED, PLAYED, VALUED, LABELLED = range(4)

SAMPLE = np.dtype(
    [
        ("status", np.uint8),
        ("kind", np.uint8),  # of the move played
        ("is_routine", np.uint8),  # a free capture was there; most such samples are dropped
        ("can_double_cross", np.uint8),
        ("to_move", np.int16),
        ("line", np.int16),
        ("scores", np.int16, (MAX_PLAYERS,)),
        ("log_chance", np.float32),
        ("advantage", np.float32),
        ("nodes", np.float32),  # what its labels cost
        # By seat from the mover, first as predicted and then as the target. A margin is the
        # seat's boxes still to come, less the mean of the others'.
        ("margins", np.float32, (MAX_PLAYERS,)),
        ("wins", np.float32, (MAX_PLAYERS,)),
        ("flags", np.uint8, (MAX_LINES,)),
    ],
    align=True,
)


@kernel
def encode_samples(
    board: Record,
    samples: Array,
    state: Record,
    encoder: Record,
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
    return np.concatenate([part.view(np.uint8) for part in parts]).view(SAMPLE)
