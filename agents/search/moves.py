"""The moves that a search considers: free captures are made at once, and equal lines count once.

A capture is free if the mover can still make the same double-cross after it.
"""

import numpy as np

from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env._internal.structs import Struct, field
from dab_env.chain_graph import LEADS_OUT, TAKEN, Graph, is_free_capture, settle
from dab_env.chains import NO_CHAIN, Chains, is_inner_line
from dab_env.game import Game, records_of
from dab_env.geometry import MAX_BOXES, MAX_LINES, Board
from dab_env.rules import State, draw, fewest_open_sides

NO_MOVE = -1


class Scratch(Struct):
    """Working memory for this module's kernels."""

    chains: Chains = field(Chains.dtype)
    graph: Graph = field(Graph.dtype)
    move_of_group: Array = field(np.int16, 2 * MAX_BOXES)
    probs: Array = field(np.float64, MAX_LINES)


@inlined
def can_capture(board: Board, state: State) -> bool:
    """Whether some box has one open side."""
    found = False
    for box in range(board.boxes):
        found |= state.open_sides[box] == 1
    return found


@inlined
def _is_free(board: Board, state: State, scratch: Scratch, line: int, kept: int) -> bool:
    if state.drawn[line] or fewest_open_sides(board, state, line) > 1:
        return False
    return is_free_capture(board, state, scratch.chains, scratch.graph, line, kept)


@kernel
def first_free_capture(board: Board, state: State, scratch: Scratch) -> int:
    """The lowest line that is a free capture, or NO_MOVE."""
    if can_capture(board, state):
        _, kept = settle(board, state, scratch.chains, scratch.graph)
        for line in range(board.lines):
            if _is_free(board, state, scratch, line, kept):
                return line
    return NO_MOVE


@kernel
def take_free_captures(board: Board, state: State, scratch: Scratch) -> None:
    """Makes captures until none is left, or the mover must choose whether to double-cross."""
    while can_capture(board, state):
        offered, kept = settle(board, state, scratch.chains, scratch.graph)
        if offered == kept:
            return
        for line in range(board.lines):
            if _is_free(board, state, scratch, line, kept):
                draw(board, state, line)


def after_free_captures(game: Game) -> Game:
    """A copy of the game in which the mover has made them."""
    after = game.copy()
    take_free_captures(*records_of(after), Scratch.new())
    return after


@kernel
def list_lines(board: Board, state: State, move_of_line: Array) -> int:
    """As `group_lines`, but each undrawn line is a move of its own, which suits any reward."""
    moves = int64(0)
    for line in range(board.lines):
        move_of_line[line] = NO_MOVE if state.drawn[line] else moves
        moves += not state.drawn[line]
    return moves


@kernel
def group_lines(board: Board, state: State, scratch: Scratch, move_of_line: Array) -> int:
    """Numbers a position's moves, and returns how many there are.

    Writes each line's move into `move_of_line`, or NO_MOVE if it is drawn or never worth drawing.
    """
    chains, moves = scratch.chains, int64(0)
    offered, kept = settle(board, state, chains, scratch.graph)
    if offered > kept:  # The free captures are the only move.
        for line in range(board.lines):
            move_of_line[line] = 0 if _is_free(board, state, scratch, line, kept) else NO_MOVE
        return 1
    for group in range(2 * chains.total + 2):
        scratch.move_of_group[group] = NO_MOVE
    for line in range(board.lines):
        move_of_line[line], chain = NO_MOVE, chains.of_line[line]
        if state.drawn[line] or (offered and chain not in (TAKEN, LEADS_OUT)):
            continue
        if offered:  # There are two moves: take everything, or double-cross.
            group = int64(fewest_open_sides(board, state, line) > 1)
        elif chain == NO_CHAIN:
            move_of_line[line] = moves
            moves += 1
            continue
        else:
            is_pair_end = chains.length[chain] == 2 and not is_inner_line(board, chains, line)
            if is_pair_end and state.players == 2:
                continue  # The middle line gives the same boxes, and allows no double-cross.
            group = int64(2 * chain + is_pair_end)
        if scratch.move_of_group[group] == NO_MOVE:
            scratch.move_of_group[group] = moves
            moves += 1
        move_of_line[line] = scratch.move_of_group[group]
    return moves
