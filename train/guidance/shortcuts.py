"""Free captures, safe lines and double-crosses, for batches of positions."""

import numpy as np

from dab_agents.search.moves import NO_MOVE, Scratch, first_free_capture
from dab_env._internal.jit import Array, kernel
from dab_env._internal.seeds import uniform
from dab_env.batch import Batch, batch_arrays
from dab_env.chain_graph import LEADS_OUT, TAKEN, settle
from dab_env.rules import draw, fewest_open_sides

TRIVIAL_KEPT = 0.15
"""A position is trivial if it has a free capture, or is already learnt. This share is kept."""


def take_free_boxes(batch: Batch, games: Array, seeds: Array) -> None:
    """Makes captures that give up no double-cross. A few are left for the policy to learn from."""
    _take_free_boxes(*batch_arrays(batch), Scratch.zeros(1), games, seeds)


def has_free_box(positions: Batch) -> Array:
    """For each position, whether it has a capture that gives up no double-cross."""
    found = np.zeros(len(positions), bool)
    _find_free_boxes(*batch_arrays(positions), Scratch.zeros(1), found)
    return found


def has_safe_line(positions: Batch) -> Array:
    """For each position, whether a line is left that draws no third side."""
    found = np.zeros(len(positions), bool)
    _find_safe_lines(*batch_arrays(positions), found)
    return found


def count_double_crosses(positions: Batch, lines: Array) -> tuple[int, int]:
    """How often `lines` double-cross, and in how many of the positions they could have."""
    return _count_double_crosses(*batch_arrays(positions), Scratch.zeros(1), lines)


@kernel
def _take_free_boxes(
    boards: Array, states: Array, memory: Array, games: Array, seeds: Array
) -> None:
    board = boards[0]
    for place in range(len(games)):
        state = states[games[place]]
        while uniform(seeds[place], -1000 - state.lines_left) >= TRIVIAL_KEPT:
            line = first_free_capture(board, state, memory[0])
            if line == NO_MOVE:
                break
            draw(board, state, line)


@kernel
def _find_free_boxes(boards: Array, states: Array, memory: Array, found: Array) -> None:
    board = boards[0]
    for game in range(len(states)):
        found[game] = first_free_capture(board, states[game], memory[0]) != NO_MOVE


@kernel
def _find_safe_lines(boards: Array, states: Array, found: Array) -> None:
    board = boards[0]
    for game in range(len(states)):
        for line in range(board.lines):
            is_undrawn = not states[game].drawn[line]
            found[game] |= is_undrawn and fewest_open_sides(board, states[game], line) > 2


@kernel
def _count_double_crosses(
    boards: Array, states: Array, memory: Array, lines: Array
) -> tuple[int, int]:
    board = boards[0]
    chains, made, possible = memory[0].chains, 0, 0
    for row in range(len(states)):
        offered, kept = settle(board, states[row], chains, memory[0].graph)
        if offered == kept > 0:
            is_among_offered = chains.of_line[lines[row]] in (TAKEN, LEADS_OUT)
            made += is_among_offered and fewest_open_sides(board, states[row], lines[row]) > 1
            possible += 1
    return made, possible
