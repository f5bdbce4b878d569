"""`planes` and `flat`, which the environments show: binary features of a position, from one seat.

The features and their order are frozen for the `-v0` environments. A feature has a value for each
line, for each box, or for the whole game. The two forms differ only in where those values go.
"""

import functools
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium.spaces import Box

from dab_env._internal.jit import Array, DirectKernel, inlined
from dab_env._internal.structs import Struct, field
from dab_env.chains import (
    NO_CHAIN,
    Chains,
    find_chains,
    handback,
    is_loop,
    local_chains,
    open_ends,
)
from dab_env.errors import one_of
from dab_env.geometry import GROUND, MAX_BOXES, MAX_LINES, MAX_PLAYERS, Board, board_of, line_cells
from dab_env.rules import NOBODY, State

Form: TypeAlias = Literal["planes", "flat"]

_MOVER = -1
FROM_MOVER = np.array([_MOVER], np.int64)
"""As `seats`, this shows each game from its seat to move."""

# Features of a line.
DRAWN, UNDRAWN, CAPTURES, GIVES_AWAY, SAFE, DOUBLE_CROSS, PAIR_MIDDLE = range(7)
# Features of a box. OWNER, SIDES_DRAWN and CHAIN_LENGTH each start a one-hot run.
UNCLAIMED = PAIR_MIDDLE + 1
OWNER = UNCLAIMED + 1
SIDES_DRAWN = OWNER + MAX_PLAYERS
CHAIN_LENGTH = SIDES_DRAWN + 3
LENGTHS_TOLD_APART = 4
IN_LOOP = CHAIN_LENGTH + LENGTHS_TOLD_APART
IN_OPEN_CHAIN = IN_LOOP + 1
# Features of the game. TO_MOVE starts a one-hot run.
TO_MOVE = IN_OPEN_CHAIN + 1
NO_SAFE_LINE = TO_MOVE + MAX_PLAYERS
ODD_SAFE_LINES, ODD_SHORT_CHAINS, ODD_LONG_CHAINS, ODD_LOOPS, ODD_TURNS_LEFT, FEATURES = range(
    NO_SAFE_LINE + 1, NO_SAFE_LINE + 7
)

# Tables in place of comparisons: mispredicted branches would double the time.
_OPEN_SIDES = np.arange(5)
_LINE_KIND = np.array([CAPTURES, CAPTURES, GIVES_AWAY, SAFE, SAFE], np.uint8)[
    np.minimum.outer(_OPEN_SIDES, _OPEN_SIDES)
]
_SIDES_FEATURE = (SIDES_DRAWN + (4 - _OPEN_SIDES).clip(1, 3) - 1).astype(np.uint8)
_LENGTH_FEATURE = (CHAIN_LENGTH + np.arange(MAX_BOXES + 1).clip(1, LENGTHS_TOLD_APART) - 1).astype(
    np.uint8
)


class Layout(Struct):
    """Where each feature goes in an observation."""

    length: int = field(np.int64)  # of one observation
    chain_features: bool = field(np.bool_)
    spread: int = field(np.int64)  # how many times a feature of the game is repeated
    start: Array = field(np.uint16, FEATURES)
    line_place: Array = field(np.uint16, MAX_LINES)  # counted from a feature's start
    box_place: Array = field(np.uint16, MAX_BOXES)
    boxes_beside: Array = field(np.uint8, MAX_LINES, 2)  # the same box twice for a border line


class Observer:
    """Writes observations of one form, for games of one size and player count."""

    def __init__(
        self, size: tuple[int, int], players: int, form: Form, chain_features: bool
    ) -> None:
        form = one_of("observation", form, ("planes", "flat"))
        chain_features = one_of("chain_features", chain_features, (False, True))
        board, features = board_of(*size), _features(players, chain_features)
        self._boards, self._layouts = board.base, Layout.zeros(1)
        layout = self._layouts[0]
        line_place, box_place = layout.line_place[: board.lines], layout.box_place[: board.boxes]
        self.shape: tuple[int, ...]
        if form == "planes":
            cells = np.arange((2 * size[0] + 1) * (2 * size[1] + 1)).reshape(2 * size[0] + 1, -1)
            line_place[:], box_place[:] = cells[line_cells(size)], cells[1::2, 1::2].ravel()
            widths = [cells.size] * len(features)
            self.shape, layout.spread = (len(features), *cells.shape), cells.size
        else:
            line_place[:], box_place[:] = range(board.lines), range(board.boxes)
            widths = [by_kind(feature, board.lines, board.boxes, 1) for feature in features]
            self.shape, layout.spread = (int(sum(widths)),), 1
        starts = np.cumsum(widths) - widths
        self.starts = dict(zip(features, starts, strict=True))
        """Where each feature starts in a raveled observation."""
        layout.start[features] = starts
        layout.length, layout.chain_features = sum(widths), chain_features
        beside = board.line_boxes
        layout.boxes_beside[:] = np.where(beside == GROUND, beside[:, :1], beside)

    def space(self) -> Box:
        """The space of one observation."""
        return Box(0, 1, self.shape, np.int8)

    def write(self, states: Array, seats: Array, out: Array) -> Array:
        """Fills and returns `out`, which holds an observation for each state. Checks nothing.

        `seats` is int64: the observer of each game, or one for them all. `out` is int8 or float32.
        """
        observe = _observe_as_int8 if out.itemsize == 1 else _observe_as_float32
        observe.call(self._boards, self._layouts, states, seats, out.ravel())
        return out


def observer_for(size: tuple[int, int], players: int, form: Form, chain_features: bool) -> Observer:
    """An Observer that is made once, and then shared."""
    one_of("chain_features", chain_features, (False, True))  # The cache needs a hashable value.
    return _cached_observer(size, players, form, chain_features)


_cached_observer = functools.cache(Observer)


def _features(players: int, chain_features: bool) -> list[int]:
    """The features in the order they appear."""
    basic = [DRAWN, UNDRAWN, *range(UNCLAIMED, OWNER + players), *range(TO_MOVE, TO_MOVE + players)]
    of_chains = [
        *range(CAPTURES, UNCLAIMED),
        *range(SIDES_DRAWN, TO_MOVE),
        *range(NO_SAFE_LINE, FEATURES),
    ]
    return basic + of_chains if chain_features else basic


def by_kind(feature: int, of_line: Any, of_box: Any, of_game: Any) -> Any:
    """One of three values, as the feature is of a line, of a box or of the whole game."""
    return of_line if feature < UNCLAIMED else of_box if feature < TO_MOVE else of_game


@inlined
def _set_line(layout: Layout, out: Array, feature: int, line: int, value: Any) -> None:
    out[layout.start[feature] + layout.line_place[line]] = value


@inlined
def _set_box(layout: Layout, out: Array, feature: int, box: int, value: Any) -> None:
    out[layout.start[feature] + layout.box_place[box]] = value


@inlined
def _set_game(layout: Layout, out: Array, feature: int, value: Any) -> None:
    start = np.uint64(layout.start[feature])
    for place in range(layout.spread):
        out[start + np.uint64(place)] = value


@inlined
def _seats_after(state: State, observer: int, seat: int) -> int:
    return seat - observer if seat >= observer else seat - observer + int(state.players)


@inlined
def _basic_features(board: Board, layout: Layout, state: State, seat: int, out: Array) -> None:
    for line in range(board.lines):
        _set_line(layout, out, UNDRAWN - state.drawn[line], line, 1)
    for box in range(board.boxes):
        owner = state.owner[box]
        feature = UNCLAIMED if owner == NOBODY else OWNER + _seats_after(state, seat, owner)
        _set_box(layout, out, feature, box, 1)
    if state.lines_left:
        _set_game(layout, out, TO_MOVE + _seats_after(state, seat, state.to_move), 1)


@inlined
def _line_features(board: Board, layout: Layout, state: State, out: Array) -> None:
    for line in range(board.lines):
        first, second = layout.boxes_beside[line, 0], layout.boxes_beside[line, 1]
        feature = _LINE_KIND[np.uint8(state.open_sides[first]), np.uint8(state.open_sides[second])]
        _set_line(layout, out, feature, line, 1 - state.drawn[line])


@inlined
def _box_features(board: Board, layout: Layout, state: State, chains: Chains, out: Array) -> None:
    for box in range(board.boxes):
        open_sides = np.uint8(state.open_sides[box])
        _set_box(layout, out, _SIDES_FEATURE[open_sides], box, (open_sides & 3) != 0)
        if chains.of_box[box] == NO_CHAIN:
            continue
        chain: Any = np.uint8(chains.of_box[box])  # unsigned, it indexes more quickly
        length, in_loop = np.uint8(chains.length[chain]), is_loop(chains, chain)
        is_open, can_hand_back = open_ends(chains, chain) > 0, handback(chains, chain) > 0
        _set_box(layout, out, _LENGTH_FEATURE[length], box, 1)
        _set_box(layout, out, IN_LOOP, box, in_loop)
        _set_box(layout, out, IN_OPEN_CHAIN, box, is_open)
        if (open_sides == 2) & ((length == 2) | can_hand_back):
            _sacrifice_features(board, layout, chains, box, length == 2, can_hand_back, out)


@inlined
def _sacrifice_features(
    board: Board,
    layout: Layout,
    chains: Chains,
    box: int,
    is_pair: bool,
    can_hand_back: bool,
    out: Array,
) -> None:
    """Marks those of a box's sides that give away a pair by its middle, or double-cross."""
    for side in range(4):
        line = board.box_lines[box, side]
        first, second = layout.boxes_beside[line, 0], layout.boxes_beside[line, 1]
        is_inner = (first != second) & (chains.of_box[first] == chains.of_box[second])
        gives_away = out[layout.start[GIVES_AWAY] + layout.line_place[line]] != 0
        _set_line(layout, out, DOUBLE_CROSS, line, gives_away & can_hand_back)
        _set_line(layout, out, PAIR_MIDDLE, line, gives_away & is_pair & is_inner)


@inlined
def _game_features(layout: Layout, state: State, chains: Chains, out: Array) -> None:
    short_chains = loops = 0
    for chain in range(chains.total):
        short_chains += chains.length[chain] <= 2
        loops += is_loop(chains, chain)
    _set_game(layout, out, NO_SAFE_LINE, chains.safe_lines == 0)
    _set_game(layout, out, ODD_SAFE_LINES, chains.safe_lines & 1)
    _set_game(layout, out, ODD_SHORT_CHAINS, short_chains & 1)
    _set_game(layout, out, ODD_LONG_CHAINS, (chains.total - short_chains - loops) & 1)
    _set_game(layout, out, ODD_LOOPS, loops & 1)
    _set_game(layout, out, ODD_TURNS_LEFT, (state.lines_left - state.boxes_left) & 1)


def _observe_each(boards: Array, layouts: Array, states: Array, seats: Array, out: Array) -> None:
    """Writes each game's observation from its entry in `seats`, one after another, into `out`.

    The records come as arrays of one, which Python passes ten times as quickly.
    """
    board, layout, chains = boards[0], layouts[0], local_chains()
    for game in range(len(states)):
        state, seat = states[game], seats[min(game, len(seats) - 1)]
        observation = out[game * layout.length : (game + 1) * layout.length]
        for place in range(len(observation)):
            observation[place] = 0
        _basic_features(
            board, layout, state, state.to_move if seat == _MOVER else seat, observation
        )
        if layout.chain_features:
            find_chains(board, state, chains)
            _line_features(board, layout, state, observation)
            _box_features(board, layout, state, chains, observation)
            _game_features(layout, state, chains, observation)


_observe_as_int8, _observe_as_float32 = DirectKernel(_observe_each), DirectKernel(_observe_each)
