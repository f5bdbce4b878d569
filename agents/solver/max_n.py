"""Max-n search on the share of first place, in which each mover chooses evenly among best lines.

A player who cannot win has only best lines, and so may draw any. That rules out the two-player
solver's shortcuts, such as taking boxes without search: every line is tried here. Positions share
an entry of the table if they have the same chains between the same junctions, and the same leads.
"""

from typing import Any

import numpy as np

from dab_env._internal.jit import Array, inlined, kernel
from dab_env._internal.seeds import derive, mix
from dab_env._internal.structs import Struct, field
from dab_env.chains import LOOP, NO_CHAIN, Chains, find_chains
from dab_env.geometry import MAX_LINES, MAX_PLAYERS, Board
from dab_env.rules import State, draw, fewest_open_sides, undraw, win_share

TIE = 1 - 1e-12
"""A line is as good as the best if it gives this fraction of its share. The rest is rounding."""
WAYS = 8
"""The entries of a bucket. Their keys fill one cache line."""
END_CODES = np.random.PCG64(3).random_raw(LOOP + 1)
"""A random number for each thing that a chain can end at."""
_LINE_BITS = np.uint64(511)  # A key's lowest bits hold the number of lines left.
_SYMMETRIES = 8


class MaxN(Struct):
    """The search's working memory."""

    nodes: int = field(np.int64)
    limit: int = field(np.int64)
    chains: Chains = field(Chains.dtype)
    symmetries: int = field(np.int64)
    end_codes: Array = field(np.uint64, LOOP + 1, _SYMMETRIES)  # END_CODES in each mirror image
    hashes: Array = field(np.uint64, _SYMMETRIES)
    shares: Array = field(np.float64, MAX_LINES + 1, MAX_PLAYERS)  # by lines left, and by seat


@inlined
def _hash_chain(search: MaxN, ends: Array, length: int) -> None:
    for image in range(search.symmetries):
        both_ends = search.end_codes[ends[0], image] + search.end_codes[ends[1], image]
        search.hashes[image] += derive(both_ends, length)


@inlined
def _key(search: MaxN, board: Board, state: State, top_score: int) -> Any:
    chains = search.chains
    find_chains(board, state, chains)
    for image in range(search.symmetries):
        search.hashes[image] = 0
    for chain in range(chains.total):
        _hash_chain(search, chains.ends[chain], chains.length[chain])
    for line in range(board.lines if chains.safe_lines else 0):
        if not state.drawn[line] and chains.of_line[line] == NO_CHAIN:
            _hash_chain(search, board.line_boxes[line], 0)
    key = search.hashes[0]
    for image in range(search.symmetries):
        key = min(key, search.hashes[image])
    for turn in range(state.players):
        deficit = top_score - state.scores[_seat_after(state, turn)]
        key = mix(key + np.uint64(min(deficit, state.boxes_left + 1)))  # Any more is as hopeless.
    return key & ~_LINE_BITS | np.uint64(state.lines_left)


@inlined
def _seat_after(state: State, turns: int) -> int:
    seat = state.to_move + turns
    return seat if seat < state.players else seat - state.players


@inlined
def _entry(keys: Array, key: Any) -> int:
    """The key's own entry, or else the one in its bucket that is the cheapest to find again."""
    bucket = int(key >> np.uint64(32)) * WAYS & len(keys) - 1
    cheapest = bucket
    for entry in range(bucket, bucket + WAYS):
        if keys[entry] == key:
            return entry
        if keys[entry] & _LINE_BITS < keys[cheapest] & _LINE_BITS:
            cheapest = entry
    return cheapest


@kernel
def _search(search: MaxN, keys: Array, values: Array, board: Board, state: State) -> bool:
    """Writes each seat's share to `search.shares[state.lines_left]`. False if out of budget."""
    players, mover, shares = state.players, state.to_move, search.shares[state.lines_left]
    top_score = contenders = 0
    for seat in range(players):
        top_score = max(top_score, state.scores[seat])
    for seat in range(players):
        contenders += state.scores[seat] + state.boxes_left >= top_score
    if contenders == 1 or state.lines_left == 0:
        for seat in range(players):
            shares[seat] = win_share(state.scores, players, seat)
        return True

    search.nodes += 1
    key = _key(search, board, state, top_score)
    entry = _entry(keys, key)
    if keys[entry] == key:
        for turn in range(players):
            shares[_seat_after(state, turn)] = values[entry, turn]
        return True
    if search.nodes > search.limit:
        return False

    best, ties, after = -1.0, 0, search.shares[state.lines_left - 1]
    for captures in (True, False):  # A sure win ends the search, and a capture is the likeliest.
        for line in range(board.lines):
            if state.drawn[line] or (fewest_open_sides(board, state, line) == 1) != captures:
                continue
            draw(board, state, line)
            is_solved = _search(search, keys, values, board, state)
            undraw(board, state)
            if not is_solved:
                return False
            if after[mover] * TIE > best:
                best, ties = after[mover], 0
            if after[mover] >= best * TIE:
                ties += 1
                for seat in range(players):
                    shares[seat] = after[seat] + (shares[seat] if ties > 1 else 0)
            if best == 1:
                break
        if best == 1:
            break

    entry = _entry(keys, key)
    keys[entry] = key
    for turn in range(players):
        shares[_seat_after(state, turn)] /= ties
        values[entry, turn] = shares[_seat_after(state, turn)]
    return True


@kernel
def share_lines(
    search: MaxN, keys: Array, values: Array, board: Board, states: Array, line_shares: Array
) -> int:
    """Writes the shares after each undrawn line, by game, line and seat counted from the mover.

    Returns how many games were done before the budget ran out.
    """
    for game in range(len(states)):
        state = states[game]
        for line in range(board.lines):
            if state.drawn[line]:
                continue
            draw(board, state, line)
            is_solved = _search(search, keys, values, board, state)
            undraw(board, state)
            if not is_solved:
                return game
            after = search.shares[state.lines_left - 1]
            for turn in range(state.players):
                line_shares[game, line, turn] = after[_seat_after(state, turn)]
    return len(states)
