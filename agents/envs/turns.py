"""The kernels of a Gymnasium step: the learner draws, the opponents answer, the reward is settled.

`boards` and `starts` are arrays of one record, which Python passes most quickly.
"""

import numpy as np

from dab_agents.heuristic.simple import simple_line
from dab_agents.play import draw_opening
from dab_env._internal.jit import Array, DirectKernel, inlined, kernel
from dab_env._internal.seeds import below, derive, mix, uniform
from dab_env._internal.structs import Struct, field
from dab_env.episodes import zero_sum
from dab_env.geometry import MAX_PLAYERS
from dab_env.rules import draw, win_share

ANY_SEAT = -1
SEAT_TO_MOVE = -2
NOT_COMPILED = -1
"""In place of a simple agent's level: this opponent is asked from Python."""
NOBODY_WAITS = -1
ALL_DRAWN = -1


class Entry(Struct):
    """An opponent in a pool. A pool's entries are consecutive."""

    level: int = field(np.int64)
    threshold: float = field(np.float64)  # the share of the pool up to here, so 1 at its end


class Learner(Struct):
    """The learner's seat in one game, its opponents, and the rewards paid to it so far."""

    stream: np.uint64 = field(np.uint64)  # the seed of the next game's seed
    seed: np.uint64 = field(np.uint64)
    seat: int = field(np.int64)
    # These three go by seat, counted from the one after the learner's.
    pools: Array = field(np.int64, MAX_PLAYERS - 1)  # the first entry of the next game's pool
    seated: Array = field(np.int64, MAX_PLAYERS - 1)  # the entry that is playing
    places: Array = field(np.int64, MAX_PLAYERS - 1)  # its place in its pool
    own_boxes_paid: int = field(np.int64)
    all_boxes_paid: int = field(np.int64)
    forfeited: bool = field(np.bool_)
    ended: bool = field(np.bool_)


_zero_sum = inlined(zero_sum)


@kernel
def begin(
    boards: Array,
    states: Array,
    learners: Array,
    entries: Array,
    chosen: Array,
    starts: Array,
    seat: int,
    opening: tuple[int, int],
) -> None:
    """Starts the games where `chosen` is true: draws their openings, seats and opponents."""
    board, (fewest, most) = boards[0], opening
    for game in range(len(states)):
        if chosen[game]:
            states[game] = starts[0]
            state, learner = states[game], learners[game]
            learner.seed = mix(learner.stream)
            learner.stream = derive(learner.stream, 0)
            seed = derive(learner.seed, 0)
            length = fewest + below(seed, MAX_PLAYERS, most - fewest + 1)
            draw_opening(board, state, length, seed, MAX_PLAYERS + 1)
            for other in range(state.players - 1):
                entry = learner.pools[other]
                while uniform(seed, other) >= entries[entry].threshold:
                    entry += 1
                learner.seated[other], learner.places[other] = entry, entry - learner.pools[other]
            learner.seat = state.to_move if seat == SEAT_TO_MOVE else seat
            if seat == ANY_SEAT:
                learner.seat = below(learner.seed, 0, state.players)
            learner.own_boxes_paid = state.scores[learner.seat]
            learner.all_boxes_paid = board.boxes - state.boxes_left
            learner.forfeited = learner.ended = False


@DirectKernel
def learners_draw(
    boards: Array, states: Array, learners: Array, lines: Array, forfeits: bool
) -> int:
    """Draws each line whose game has not ended, and returns ALL_DRAWN.

    If one is off the board, or is drawn and may not forfeit, nothing changes: it returns that game.
    """
    board = boards[0]
    for game in range(len(states)):
        if not learners[game].ended:
            line = lines[game]
            if line < 0 or line >= board.lines or (states[game].drawn[line] and not forfeits):
                return game
    for game in range(len(states)):
        if not learners[game].ended:
            if states[game].drawn[lines[game]]:
                learners[game].forfeited = True
            else:
                draw(board, states[game], lines[game])
    return ALL_DRAWN


@DirectKernel
def opponents_draw(
    boards: Array,
    states: Array,
    learners: Array,
    entries: Array,
    waiting: Array,
    seeds: Array,
) -> int:
    """Plays the simple opponents, and returns how many games then wait for another kind.

    For those, `waiting` gets the opponent's entry, and `seeds` its seed.
    """
    board, count = boards[0], 0
    for game in range(len(states)):
        state, learner = states[game], learners[game]
        waiting[game] = NOBODY_WAITS
        while state.lines_left and state.to_move != learner.seat:
            entry = learner.seated[(state.to_move - learner.seat - 1) % state.players]
            level = entries[entry].level
            seeds[game] = derive(learner.seed, state.lines_left)
            if level == NOT_COMPILED:
                waiting[game] = entry
                count += 1
                break
            draw(board, state, simple_line(level, board, state, seeds[game]))
    return count


@DirectKernel
def settle(
    boards: Array,
    states: Array,
    learners: Array,
    rewards_boxes: bool,
    penalty: float,
    rewards: Array,
    terminated: Array,
) -> None:
    """Writes what each learner has earned since its last step, and whether its game just ended."""
    for game in range(len(states)):
        state, learner = states[game], learners[game]
        rewards[game] = 0
        terminated[game] = not learner.ended and (learner.forfeited or state.lines_left == 0)
        if learner.ended:
            continue
        learner.ended = terminated[game]
        if learner.forfeited:
            rewards[game] = -penalty
        elif rewards_boxes:
            own, taken = state.scores[learner.seat], boards[0].boxes - state.boxes_left
            rewards[game] = _zero_sum(
                own - learner.own_boxes_paid, taken - learner.all_boxes_paid, state.players
            )
            learner.own_boxes_paid, learner.all_boxes_paid = own, taken
        elif learner.ended:
            share = win_share(state.scores, state.players, learner.seat)
            rewards[game] = _zero_sum(share, 1.0, state.players)


@DirectKernel
def describe(
    states: Array,
    learners: Array,
    masks: Array,
    seats: Array,
    scores: Array,
    forfeited: Array,
    places: Array,
) -> None:
    """Writes the arrays of `info`."""
    for game in range(len(states)):
        state, learner = states[game], learners[game]
        mask, is_on = masks[game], np.uint8(not learner.ended)
        for line in range(len(mask)):
            mask[line] = is_on & ~state.drawn[line]
        for seat in range(state.players):
            scores[game, seat] = state.scores[seat]
        for other in range(state.players - 1):
            places[game, other] = learner.places[other]
        seats[game], forfeited[game] = learner.seat, learner.forfeited
