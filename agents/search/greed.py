"""How the search expects rivals to play, with three or four players.

A rival is taken to draw a greedy line some of the time, and otherwise one of the network's. Its
greed, the share of greedy lines, is estimated from its latest moves.
"""

import numpy as np

from dab_agents.networks.evaluator import Evaluator
from dab_agents.search.moves import can_capture
from dab_env._internal.jit import Array, inlined, kernel
from dab_env.batch import Batch, batch_records
from dab_env.chains import NO_CHAIN, Chains, find_chains, gift
from dab_env.geometry import MAX_BOXES, Board
from dab_env.rules import State, fewest_open_sides, undraw

PLAYS_ITS_BEST = -1.0
"""In place of a greed: the seat plays whatever the search finds best for it."""
TEMPERATURE = 0.5
"""Sharpens the network's policy as a model, since a rival mostly plays its top move."""
_GREEDS = np.array([0.05, 0.5, 0.95])
"""The kinds of rival, which are equally likely before any move."""
_CHOICES_READ = 12
"""How many of the rivals' latest choices count. Captures say little, and are left out."""
_WEIGHT_OF_OTHERS = 0.5
"""Rivals are often alike, so each one's moves count this much as evidence about the others."""
_GREEDY_ANCHOR, _LEAST_ANCHOR = 0.05, 0.007


def estimate_greed(batch: Batch, evaluator: Evaluator) -> Array:
    """By game and seat, the greed that its moves suggest. The mover's is PLAYS_ITS_BEST."""
    games = np.repeat(np.arange(len(batch)), _CHOICES_READ)
    past, lines, greedy = batch.take(games), np.empty(len(games), np.int64), np.empty(len(games))
    _rewind(*batch_records(past), Chains.new(), np.empty(batch.line_count), lines, greedy)
    evidence = np.zeros((len(batch), batch.players, len(_GREEDS)))
    if len(found := np.flatnonzero(lines >= 0)):
        probs = evaluator.predict_in_turn(past.take(found)).probs(TEMPERATURE)
        by_network = probs[np.arange(len(found)), lines[found]]
        likelihoods = np.outer(greedy[found], _GREEDS) + np.outer(by_network, 1 - _GREEDS)
        np.add.at(evidence, (games[found], past.to_move[found]), np.log(likelihoods + 1e-30))
    evidence += _WEIGHT_OF_OTHERS * (evidence.sum(1, keepdims=True) - evidence)
    weights = np.exp(evidence - evidence.max(2, keepdims=True))
    greed: Array = weights @ _GREEDS / weights.sum(2)
    greed[np.arange(len(batch)), batch.to_move] = PLAYS_ITS_BEST
    return greed


def root_anchors(greed: Array) -> Array:
    """By game, the gain in value that outweighs one logit of the prior at the root.

    A search can follow the few likely lines of rivals who play like the network. A greedy rival
    has too many, so the values are noisier and the prior counts for more.
    """
    rivals_greed = greed.mean(1, where=greed != PLAYS_ITS_BEST)
    anchors: Array = np.maximum(_GREEDY_ANCHOR * rivals_greed, _LEAST_ANCHOR)
    return anchors


@kernel
def greedy_probs(board: Board, state: State, chains: Chains, probs: Array) -> None:
    """Writes each line's probability for a player who captures, or else gives away the least."""
    find_chains(board, state, chains)
    least, ties = MAX_BOXES + 1, 0
    for line in range(board.lines):
        cost = probs[line] = _boxes_given(board, state, chains, line)
        if cost < least:
            least, ties = cost, 0
        ties += cost == least
    for line in range(board.lines):
        probs[line] = (probs[line] == least) / ties


@inlined
def _boxes_given(board: Board, state: State, chains: Chains, line: int) -> int:
    if state.drawn[line]:
        return MAX_BOXES + 1
    if fewest_open_sides(board, state, line) == 1:
        return -1
    return 0 if chains.of_line[line] == NO_CHAIN else gift(state, chains, chains.of_line[line])


@kernel
def _rewind(
    board: Board, states: Array, chains: Chains, probs: Array, lines: Array, greedy: Array
) -> None:
    """Takes each game's copies back to its rivals' latest choice, to the one before, and so on.

    Writes the line that was chosen, or -1 if the moves ran out, and its greedy probability.
    """
    for row, state in enumerate(states):
        searcher, choices_to_undo = state.to_move, 1 + row % _CHOICES_READ
        lines[row] = -1
        while choices_to_undo and board.lines - state.lines_left > state.set_up:
            line = undraw(board, state)
            choices_to_undo -= state.to_move != searcher and not can_capture(board, state)
            if not choices_to_undo:
                greedy_probs(board, state, chains, probs)
                lines[row], greedy[row] = line, probs[line]
