"""Exact answers about real positions, which may be in the middle of a capture."""

import numpy as np

from dab_agents.solver.graph import CHAIN_HANDBACK, LOOP_HANDBACK, contract
from dab_agents.solver.search import OUT_OF_BUDGET, bound
from dab_env.chains import across, find_chains
from dab_env.geometry import GROUND
from dab_env.jit import Array, Record, inlined, kernel
from dab_env.rules import draw, fewest_open_sides, undraw

ANY_LINE = -1
_LEADS_OUT = -2
"""Marks, in the scratch chains, a line between a taken box and the ground or a box that stays."""


@inlined
def _take_from(board: Record, state: Record, box: int) -> None:
    while box != GROUND and state.open_sides[box] == 1:
        line = 0
        for side in range(4):
            if not state.drawn[board.box_lines[box, side]]:
                line = board.box_lines[box, side]
        draw(board, state, line)
        box = across(board, box, line)


@kernel
def settle(board: Record, state: Record, chains: Record, graph: Record) -> tuple[int, int]:
    """Builds the graph that is left once the mover takes all there is. `state` is put back.

    Returns how many boxes that is, and the fewest that a double-cross would leave, or 0.
    """
    lines_before, boxes_before = state.lines_left, state.boxes_left
    for box in range(board.boxes):
        _take_from(board, state, box)
    find_chains(board, state, chains)
    contract(board, state, chains, graph)
    first, last = board.lines - lines_before, board.lines - state.lines_left
    for place in range(first, last):
        line = state.history[place]
        beyond = board.line_boxes[line, 1]
        if (
            beyond == GROUND
            or state.open_sides[beyond]
            or state.open_sides[board.line_boxes[line, 0]]
        ):
            chains.of_line[line] = _LEADS_OUT
    while state.lines_left < lines_before:
        undraw(board, state)
    kept = 0
    for place in range(first, last):
        line = state.history[place]
        # A line that would close nothing now can be the last of the turn.
        if fewest_open_sides(board, state, line) > 1 and kept != CHAIN_HANDBACK:
            kept = CHAIN_HANDBACK if chains.of_line[line] == _LEADS_OUT else LOOP_HANDBACK
    return boxes_before - graph.boxes, kept


@inlined
def _graph_bound(search: Record, table: Array, need: int) -> int:
    need += (need + search.graphs[0].boxes) & 1
    return bound(search, table, np.int64(0), need)  # type: ignore[arg-type]


@kernel
def position_bound(search: Record, table: Array, board: Record, state: Record, need: int) -> int:
    """A bound on the mover's net remaining boxes: lower if it is `need` or more, else upper."""
    taken, kept = settle(board, state, search.chains, search.graphs[0])
    if kept and taken - kept >= need:
        return taken - kept
    rest = _graph_bound(search, table, need - taken)
    if rest == OUT_OF_BUDGET:
        return OUT_OF_BUDGET
    if not kept or taken + rest >= need:
        return taken + rest
    declined = _graph_bound(search, table, taken - 2 * kept - need + 1)
    if declined == OUT_OF_BUDGET:
        return OUT_OF_BUDGET
    return max(taken + rest, taken - 2 * kept - declined)


@kernel
def line_bound(
    search: Record, table: Array, board: Record, state: Record, line: int, need: int
) -> int:
    """As `position_bound`, for a mover who starts with `line`, or is free to choose if it is ANY_LINE."""
    closed = 0 if line < 0 else draw(board, state, line)
    keeps_turn = line < 0 or closed > 0
    found = position_bound(search, table, board, state, need - closed if keeps_turn else 1 - need)
    if line >= 0:
        undraw(board, state)
    if found == OUT_OF_BUDGET:
        return OUT_OF_BUDGET
    return closed + found if keeps_turn else -found


@kernel
def exact_value(
    search: Record, table: Array, board: Record, state: Record, line: int, guess: int
) -> int:
    """The value of starting with `line`, or of the position if it is ANY_LINE, or OUT_OF_BUDGET."""
    lower, upper = -int(state.boxes_left), int(state.boxes_left)
    while lower < upper:
        need = min(max(guess, lower + 1), upper)
        guess = line_bound(search, table, board, state, line, need)
        if guess == OUT_OF_BUDGET:
            return OUT_OF_BUDGET
        if guess >= need:
            lower = guess
        else:
            upper = guess
    return lower


@kernel
def lines_reaching(
    search: Record, table: Array, board: Record, state: Record, need: int, reaching: Array
) -> bool:
    """Marks the lines that are worth `need` or more. False if the budget ran out."""
    for line in range(board.lines):
        reaching[line] = False
        if not state.drawn[line]:
            found = line_bound(search, table, board, state, line, need)
            if found == OUT_OF_BUDGET:
                return False
            reaching[line] = found >= need
    return True


@inlined
def need_to_win(state: Record) -> int:
    """The net remaining boxes with which the mover of a two-player game ends ahead."""
    return int(state.scores[1 - state.to_move] - state.scores[state.to_move] + 1)
