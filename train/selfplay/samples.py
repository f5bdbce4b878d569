"""A sample: one position where the policy moved, with what there is to learn from it."""

from typing import Any

import numpy as np

from dab_agents.ppo.graph.encoding import Encoder, Inputs, encode, kind_of_move
from dab_agents.ppo.graph.features import DOUBLE_CROSS, FREE_CAPTURE
from dab_env._internal.jit import Array, kernel
from dab_env._internal.seeds import uniform
from dab_env._internal.structs import Struct, field
from dab_env.geometry import MAX_BOXES, MAX_LINES, MAX_PLAYERS, Board
from dab_env.rules import State, draw, reset

# A line's flags. Of the lines of one move, only the first carries labels.
DRAWN, FIRST_OF_MOVE, BEST, KEEPS_RESULT, UNTRIED = 1, 2, 4, 8, 16

# How much is known about a sample.
UNUSED, PLAYED, VALUED, LABELLED = range(4)

ROUTINE_KEPT = 0.15
"""The share of the positions that are learnt from, of those with a free capture or no surprise."""


class Sample(Struct):
    """One position where the policy moved."""

    status: int = field(np.uint8)
    kind: int = field(np.uint8)  # of the move played
    is_routine: int = field(np.uint8)  # not worth learning from
    can_double_cross: int = field(np.uint8)
    in_ending: int = field(np.uint8)  # no safe line is left once the boxes on offer are taken
    symmetry: int = field(np.uint8)  # by which the policy saw the board turned
    board: int = field(np.uint8)  # its place in the run's `boards`
    to_move: int = field(np.int16)
    line: int = field(np.int16)  # the first line of the move played
    scores: Array = field(np.int16, MAX_PLAYERS)
    log_prob: float = field(np.float32)
    advantage: float = field(np.float32)
    nodes: float = field(np.float32)  # what its labels cost
    # By seat from the mover, first as predicted and then as the target. A margin is the
    # seat's boxes still to come, less the mean of the others'.
    margins: Array = field(np.float32, MAX_PLAYERS)
    wins: Array = field(np.float32, MAX_PLAYERS)
    flags: Array = field(np.uint8, MAX_LINES)
    owners: Array = field(np.int8, MAX_BOXES)


@kernel
def describe(
    board: Board,
    state: State,
    encoder: Encoder,
    inputs: Inputs,
    position: int,
    seed: Any,
    sample: Sample,
) -> None:
    """Encodes a game as `position` of `inputs`, and starts its sample."""
    encode(board, state, encoder, inputs, position)
    sample.status, sample.to_move = PLAYED, state.to_move
    sample.in_ending = encoder.chains.safe_lines == 0
    for seat in range(MAX_PLAYERS):
        sample.scores[seat] = state.scores[seat]
    for box in range(board.boxes):
        sample.owners[box] = state.owner[box]
    moves = 0
    for line in range(board.lines):
        sample.flags[line] = DRAWN if state.drawn[line] else 0
        if inputs.move_of_line[position, line] == moves:
            sample.flags[line] = FIRST_OF_MOVE
            sample.is_routine |= kind_of_move(inputs, position, moves) == FREE_CAPTURE
            sample.can_double_cross |= kind_of_move(inputs, position, moves) == DOUBLE_CROSS
            moves += 1
    sample.is_routine &= uniform(seed, -1000) >= ROUTINE_KEPT


@kernel
def restore(board: Board, sample: Sample, players: int, state: State) -> None:
    """Sets `state` to the sample's position."""
    reset(board, state, players)
    for line in range(board.lines):
        if sample.flags[line] & DRAWN:
            draw(board, state, line)
    state.to_move = sample.to_move
    for seat in range(MAX_PLAYERS):
        state.scores[seat] = sample.scores[seat]
    for box in range(board.boxes):
        state.owner[box] = sample.owners[box]


def join_samples(parts: list[Array]) -> Array:
    """Concatenates them as bytes, which is many times quicker than field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(Sample.dtype)
