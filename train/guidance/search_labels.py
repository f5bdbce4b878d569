"""Labels from looking one move ahead, for the positions that the solver does not reach.

The critic judges a move by its result far better than the policy does at a glance. A game is
searched backwards, so the move that was played is judged by what came of it, too.
"""

import math

import numpy as np

from dab_agents.expert.moves import advance, list_moves, rewind
from dab_agents.expert.proof import NODES_PER_PASS
from dab_agents.ppo.graph.encoding import encode
from dab_agents.ppo.graph.inference import Workspace, forward
from dab_agents.ppo.graph.weights import Weights
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env._internal.structs import Struct, field
from dab_env.geometry import MAX_LINES, MAX_PLAYERS, Board
from dab_env.rules import State, undraw, win_share
from dab_train.selfplay.samples import (
    BEST,
    FIRST_OF_MOVE,
    KEEPS_RESULT,
    LABELLED,
    PLAYED,
    UNTRIED,
    UNUSED,
    Sample,
)

MOVES = 5
"""The likeliest this many are tried, with the one that was played. More find little."""
BOX_WORTH = 1 / 64
"""A move's score is the mover's win probability, plus this for each box of its margin."""
NEARLY_BEST, GOOD_ENOUGH = 0.05, 0.2
"""How far behind the best score a move may be, and still be flagged BEST or KEEPS_RESULT."""
TEMPERATURE = 0.1
"""A position is worth the mean of its moves, weighted by `prior * exp(score / TEMPERATURE)`."""
HINDSIGHT = 0.8
"""For the move that was played: the weight of what followed, against the critic's estimate."""
_MARGIN, _WIN = range(2)


class Lookahead(Struct):
    """Working memory. An outcome is each seat's final margin and its share of the win."""

    lines: Array = field(np.int16, MAX_LINES)
    priors: Array = field(np.float32, MAX_LINES)
    scores: Array = field(np.float32, MOVES)
    movers: Array = field(np.int64, MOVES)  # after each move, or -1 if it ends the game
    outcomes: Array = field(np.float32, MOVES, 2, MAX_PLAYERS)
    latest: Array = field(np.float32, 2, MAX_PLAYERS)  # of the position that was last visited


@inlined
def _margin_so_far(board: Board, state: State, seat: int) -> float:
    others = board.boxes - state.boxes_left - state.scores[seat]
    return float(state.scores[seat] - others / (state.players - 1))


@kernel
def _start_outcome(board: Board, state: State, outcome: Array) -> None:
    """As if the game ended here."""
    for seat in range(state.players):
        outcome[_MARGIN, seat] = _margin_so_far(board, state, seat)
        outcome[_WIN, seat] = win_share(state.scores, state.players, seat)


@kernel
def _add_prediction(outcome: Array, margins: Array, wins: Array, mover: int, players: int) -> None:
    for later in range(players):
        outcome[_MARGIN, (mover + later) % players] += margins[later]
        outcome[_WIN, (mover + later) % players] = wins[later]


@inlined
def _try_moves(
    board: Board, state: State, weights: Weights, memory: Workspace, ahead: Lookahead, played: int
) -> int:
    """Lists the likeliest moves with the outcomes that the critic expects, and returns how many."""
    encoder, inputs, work = memory
    players, lines_left, waiting = int64(state.players), state.lines_left, int64(0)
    encode(board, state, encoder, inputs, int64(0))
    forward(weights, inputs, work, int64(1), players)
    listed = list_moves(board, inputs, work.probs, int64(0), ahead.lines, ahead.priors)
    count = min(listed, MOVES)
    for move in range(MOVES, listed):
        if ahead.lines[move] == played:
            ahead.lines[MOVES - 1], ahead.priors[MOVES - 1] = played, ahead.priors[move]
    for move in range(count):
        advance(board, state, encoder, int64(ahead.lines[move]))
        _start_outcome(board, state, ahead.outcomes[move])
        ahead.movers[move] = state.to_move if state.lines_left else -1
        if state.lines_left:
            encode(board, state, encoder, inputs, waiting)
            waiting += 1
        rewind(board, state, lines_left)
    forward(weights, inputs, work, waiting, players)
    for move in range(count - 1, -1, -1):
        if ahead.movers[move] >= 0:
            waiting -= 1
            values, mover = work.values[waiting], ahead.movers[move]
            _add_prediction(ahead.outcomes[move], values, values[MAX_PLAYERS:], mover, players)
    return count


@inlined
def _flag_moves(board: Board, state: State, sample: Sample, ahead: Lookahead, count: int) -> None:
    """Also leaves each move's score as how far it is behind the best."""
    top = -math.inf
    for move in range(count):
        outcome = ahead.outcomes[move]
        if ahead.lines[move] == sample.line:
            for part in (_MARGIN, _WIN):
                for seat in range(state.players):
                    outcome[part, seat] += HINDSIGHT * (
                        ahead.latest[part, seat] - outcome[part, seat]
                    )
        score = outcome[_WIN, state.to_move] + BOX_WORTH * outcome[_MARGIN, state.to_move]
        ahead.scores[move], top = score, max(top, score)
    for line in range(board.lines):
        if sample.flags[line] & FIRST_OF_MOVE:  # and without what the solver began to flag
            sample.flags[line] = FIRST_OF_MOVE | UNTRIED
    for move in range(count):
        ahead.scores[move] = behind = top - ahead.scores[move]
        flags = BEST * (behind <= NEARLY_BEST) | KEEPS_RESULT * (behind <= GOOD_ENOUGH)
        sample.flags[ahead.lines[move]] = FIRST_OF_MOVE | flags


@inlined
def _set_values(board: Board, state: State, sample: Sample, ahead: Lookahead, count: int) -> None:
    total = 0.0
    for move in range(count):
        ahead.priors[move] = (ahead.priors[move] + 1e-6) * math.exp(
            -ahead.scores[move] / TEMPERATURE
        )
        total += ahead.priors[move]
    for later in range(state.players):
        seat = (state.to_move + later) % state.players
        margin, win = -_margin_so_far(board, state, seat), 0.0
        for move in range(count):
            margin += ahead.priors[move] / total * ahead.outcomes[move, _MARGIN, seat]
            win += ahead.priors[move] / total * ahead.outcomes[move, _WIN, seat]
        sample.margins[later], sample.wins[later] = margin, win


@inlined
def _search_game(
    board: Board,
    state: State,
    weights: Weights,
    memory: Workspace,
    ahead: Lookahead,
    samples: Array,
    nodes: int,
) -> None:
    is_known, spent = state.lines_left == 0, 0  # nothing follows the last sample of a cut game
    _start_outcome(board, state, ahead.latest)
    while state.lines_left < board.lines and spent < nodes:
        undraw(board, state)
        sample = samples[board.lines - state.lines_left]
        if sample.status == UNUSED:
            continue
        if is_known and sample.status != LABELLED and not sample.is_routine:
            count = _try_moves(board, state, weights, memory, ahead, int64(sample.line))
            _flag_moves(board, state, sample, ahead, count)
            if sample.status == PLAYED:  # else the solver's value stays
                _set_values(board, state, sample, ahead, count)
            sample.status, sample.nodes = LABELLED, nodes
            spent += (1 + count) * NODES_PER_PASS
        _start_outcome(board, state, ahead.latest)
        mover, players = int64(state.to_move), int64(state.players)
        _add_prediction(ahead.latest, sample.margins, sample.wins, mover, players)
        is_known = True


@kernel
def search_games(
    board: Board,
    states: Array,
    weights: Weights,
    memory: Workspace,
    ahead: Lookahead,
    samples: Array,
    games: Array,
    nodes: int,
) -> None:
    """Labels the listed games' samples, for about `nodes` a game. It unwinds their states."""
    for game in games:
        _search_game(board, states[game], weights, memory, ahead, samples[game], nodes)
