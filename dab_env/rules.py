"""The rules, as kernels. `Game`, `Batch` and the environments all call these."""

import numpy as np
from numpy.typing import ArrayLike

from dab_env._internal.jit import Array, DirectKernel, inlined, kernel
from dab_env._internal.structs import Struct, field
from dab_env.geometry import GROUND, MAX_BOXES, MAX_LINES, MAX_PLAYERS, Board

NOBODY = -1


class State(Struct):
    """One game: its position and its moves so far."""

    set_up: int = field(np.int64)  # how many lines of `history` were there before the first move
    players: int = field(np.int16)
    to_move: int = field(np.int16)
    lines_left: int = field(np.int16)
    boxes_left: int = field(np.int16)
    scores: Array = field(np.int16, MAX_PLAYERS)
    open_sides: Array = field(np.int8, MAX_BOXES)
    drawn: Array = field(np.uint8, MAX_LINES)
    owner: Array = field(np.int8, MAX_BOXES)
    history: Array = field(np.int16, MAX_LINES)


@kernel
def reset(board: Board, state: State, players: int) -> None:
    """Empties the board."""
    state.set_up = 0
    state.players = players
    state.to_move = 0
    state.lines_left = board.lines
    state.boxes_left = board.boxes
    for seat in range(MAX_PLAYERS):
        state.scores[seat] = 0
    for box in range(board.boxes):
        state.open_sides[box] = 4
        state.owner[box] = NOBODY
    for line in range(board.lines):
        state.drawn[line] = 0


@inlined
def draw(board: Board, state: State, line: int) -> int:
    """Draws an undrawn line for the seat to move, and returns how many boxes it closes."""
    seat = state.to_move
    state.drawn[line] = 1
    state.history[board.lines - state.lines_left] = line
    state.lines_left -= 1
    closed = 0
    for side in range(2):
        box = board.line_boxes[line, side]
        if box != GROUND:
            state.open_sides[box] -= 1
            is_closed = state.open_sides[box] == 0
            state.owner[box] = seat if is_closed else NOBODY
            closed += is_closed
    state.scores[seat] += closed
    state.boxes_left -= closed
    following = seat + 1 if seat + 1 < state.players else 0
    state.to_move = seat if closed else following
    return closed


@inlined
def undraw(board: Board, state: State) -> int:
    """Takes back the last line, and returns it."""
    state.lines_left += 1
    line: int = state.history[board.lines - state.lines_left]
    state.drawn[line] = 0
    reopened = 0
    for side in range(2):
        box = board.line_boxes[line, side]
        if box != GROUND:
            reopened += state.open_sides[box] == 0
            state.open_sides[box] += 1
            state.owner[box] = NOBODY
    state.scores[state.to_move] -= reopened
    state.boxes_left += reopened
    if reopened == 0:
        state.to_move = (state.to_move + state.players - 1) % state.players
    return line


@inlined
def fewest_open_sides(board: Board, state: State, line: int) -> int:
    """The fewest open sides of a box beside `line`: 1 for a capture, 2 for a gift, more if safe."""
    first, second = board.line_boxes[line, 0], board.line_boxes[line, 1]
    return int(
        min(state.open_sides[first], state.open_sides[first if second == GROUND else second])
    )


@inlined
def win_share(scores: Array, players: int, seat: int) -> float:
    """A seat's share of the win: 1 for a sole winner, 1/n in an n-way tie, and otherwise 0."""
    level = 0
    for other in range(players):
        if scores[other] > scores[seat]:
            return 0.0
        level += scores[other] == scores[seat]
    return 1.0 / level


def win_shares(scores: ArrayLike) -> Array:
    """`win_share` for every seat, along the last axis."""
    scores = np.ascontiguousarray(scores, np.float64)
    shares = np.empty_like(scores)
    _share_each(scores.reshape(-1, scores.shape[-1]), shares.reshape(-1, scores.shape[-1]))
    return shares


@kernel
def _share_each(scores: Array, shares: Array) -> None:
    for game in range(len(scores)):
        for seat in range(scores.shape[1]):
            shares[game, seat] = win_share(scores[game], scores.shape[1], seat)


@DirectKernel
def draw_each(boards: Array, states: Array, games: Array, lines: Array, closed: Array) -> int:
    """Draws one line in each listed game and returns -1.

    If a line cannot be drawn it changes nothing, and returns that line's index in the list.
    """
    board = boards[0]
    for place in range(len(games)):
        game, line = np.uint64(games[place]), np.uint64(lines[place])
        if (
            game >= np.uint64(len(states))
            or line >= np.uint64(board.lines)
            or states[game].drawn[line]
        ):
            for earlier in range(place - 1, -1, -1):
                undraw(board, states[games[earlier]])
            return place
        closed[place] = draw(board, states[game], line)  # type: ignore[arg-type]
    return -1


@kernel
def reset_each(boards: Array, states: Array, games: Array, players: int) -> None:
    """Empties the listed games."""
    for game in games:
        reset(boards[0], states[game], players)
