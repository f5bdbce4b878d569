"""Chains and loops: the runs of boxes with at most two open sides.

Every other unfinished box is a junction. An undrawn line is either safe, when it has only
junctions or the ground beside it, or belongs to exactly one chain.
"""

import numpy as np

from dab_env._internal.intrinsics import stack_allocator
from dab_env._internal.jit import Array, inlined, kernel
from dab_env._internal.structs import Struct, field
from dab_env.geometry import GROUND, MAX_BOXES, MAX_LINES, Board
from dab_env.rules import State

NO_CHAIN = -1
OPEN_END = GROUND + 1
"""Marks the end of a chain at which a box can be taken."""
LOOP = GROUND + 2
"""Marks both ends of a chain that is a closed ring."""


class Chains(Struct):
    """A position's chains and loops."""

    total: int = field(np.int64)
    safe_lines: int = field(np.int64)
    length: Array = field(np.int16, MAX_BOXES)
    ends: Array = field(np.uint8, MAX_BOXES, 2)  # a junction, GROUND, OPEN_END or LOOP, sorted
    of_box: Array = field(np.int16, MAX_BOXES)
    of_line: Array = field(np.int16, MAX_LINES)


local_chains = stack_allocator(Chains)
"""A Chains record for `find_chains` to fill, inside a kernel."""


@inlined
def across(board: Board, box: int, line: int) -> int:
    """The box, or GROUND, on the other side of one of `box`'s lines."""
    return int(board.line_boxes[line, 0]) + int(board.line_boxes[line, 1]) - box


@inlined
def _follow(board: Board, state: State, chains: Chains, box: int) -> int:
    """Adds boxes to the newest chain in one direction from `box`, and returns what ends it."""
    chain = chains.total
    while True:
        onward = -1
        for side in range(4):
            line = board.box_lines[box, side]
            if (state.drawn[line] == 0) & (chains.of_line[line] == NO_CHAIN):
                onward = line
        if onward < 0:
            return OPEN_END
        chains.of_line[onward] = chain
        box = across(board, box, onward)
        if box == GROUND or state.open_sides[box] > 2:
            return box
        if chains.of_box[box] == chain:
            return LOOP
        chains.of_box[box] = chain
        chains.length[chain] += 1


@kernel
def find_chains(board: Board, state: State, chains: Chains) -> None:
    """Fills a Chains record for the position."""
    for line in range(board.lines):
        chains.of_line[line] = NO_CHAIN
    for box in range(board.boxes):
        chains.of_box[box] = NO_CHAIN
    chains.total = 0
    chains.safe_lines = state.lines_left
    for box in range(board.boxes):
        if 0 < state.open_sides[box] <= 2 and chains.of_box[box] == NO_CHAIN:
            chain = chains.total
            chains.of_box[box] = chain
            chains.length[chain] = 1
            first = _follow(board, state, chains, box)
            second = LOOP if first == LOOP else _follow(board, state, chains, box)
            chains.ends[chain, 0] = min(first, second)
            chains.ends[chain, 1] = max(first, second)
            lines = chains.length[chain] + 1 - (first == LOOP) - open_ends(chains, chain)
            chains.safe_lines -= lines
            chains.total += 1


@inlined
def open_ends(chains: Chains, chain: int) -> int:
    """At how many ends of a chain a box can be taken."""
    return int(chains.ends[chain, 0] == OPEN_END) + int(chains.ends[chain, 1] == OPEN_END)


@inlined
def is_loop(chains: Chains, chain: int) -> bool:
    """Whether the chain is a closed ring."""
    return bool(chains.ends[chain, 0] == LOOP)


@inlined
def gift(state: State, chains: Chains, chain: int) -> int:
    """How many boxes the next player can take once an unopened chain is opened."""
    boxes = int(chains.length[chain])
    junction = chains.ends[chain, 0]
    if junction < GROUND and chains.ends[chain, 1] == junction and state.open_sides[junction] == 3:
        # Both ends meet at one junction, so that box and its third chain are taken too.
        boxes += 1
        for tail in range(chains.total):
            if tail != chain and (
                chains.ends[tail, 0] == junction or chains.ends[tail, 1] == junction
            ):
                boxes += chains.length[tail]
    return boxes


@inlined
def is_inner_line(board: Board, chains: Chains, line: int) -> bool:
    """Whether both boxes beside a chain's line are in that chain, as for the middle of a pair."""
    first, second = board.line_boxes[line, 0], board.line_boxes[line, 1]
    return bool(second != GROUND and chains.of_box[first] == chains.of_box[second])


@inlined
def handback(chains: Chains, chain: int) -> int:
    """The boxes that a double-cross in this chain would leave now: 2, 4, or 0 if there is none."""
    kept = 2 * open_ends(chains, chain)
    return kept if chains.length[chain] == kept else 0
