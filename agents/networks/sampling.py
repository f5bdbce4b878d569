"""From a network's logits to its choice, which depends only on those logits and a seed."""

import math
from typing import Any

import numpy as np

from dab_env._internal.jit import Array, DirectKernel, inlined, kernel
from dab_env._internal.seeds import below, uniform

_TIE = 1e-5  # logits this close differ only by rounding, as those of symmetric moves do


@kernel
def softmax(values: Array, out: Array, temperature: float) -> None:
    """Probabilities in proportion to `exp(values / temperature)`; even if they are not finite."""
    top, total = values[0], 0.0
    for value in values:
        top = max(top, value)
    for place in range(len(values)):
        out[place] = math.exp((values[place] - top) / temperature)
        total += out[place]
    for place in range(len(values)):
        out[place] = out[place] / total if total >= 1 else 1 / len(values)


@kernel
def pick(logits: Array, probs: Array, temperature: float, seed: Any) -> int:
    """Samples an index and fills `probs`, or at temperature 0 takes a top one."""
    chosen = 0
    if temperature > 0:
        softmax(logits, probs, temperature)
        left = uniform(seed, 0) - probs[0]
        for later in range(1, len(probs)):
            chosen = later if left >= 0 and probs[later] > 0 else chosen
            left -= probs[later]
        return chosen
    top, ties = logits[0], 0
    for logit in logits:
        top = max(top, logit)
    for other in range(len(logits)):
        if logits[other] >= top - _TIE:
            ties += 1
            chosen = other if below(seed, -1 - ties, ties) == 0 else chosen
    return chosen


@inlined
def _gather_moves(logits: Array, move_of_line: Array, by_move: Array) -> int:
    """Writes one logit a move into `by_move`, and returns the number of moves."""
    moves = 0
    for line in range(len(logits)):
        if move_of_line[line] == moves:
            by_move[moves] = logits[line]
            moves += 1
    return moves


@DirectKernel
def _pick_each(
    logits: Array, move_of_line: Array, temperature: float, seeds: Array, room: Array, lines: Array
) -> None:
    for game in range(len(logits)):
        moves = _gather_moves(logits[game], move_of_line[game], room[0])
        move, seen = pick(room[0, :moves], room[1, :moves], temperature, seeds[game]), 0
        for line in range(logits.shape[1]):
            if move_of_line[game, line] == move:
                seen += 1
                if below(seeds[game], seen, seen) == 0:
                    lines[game] = line


@kernel
def _share_each(
    logits: Array, move_of_line: Array, temperature: float, room: Array, probs: Array
) -> None:
    by_move, sizes = room[0], room[1]
    for game in range(len(logits)):
        moves = _gather_moves(logits[game], move_of_line[game], by_move)
        softmax(by_move[:moves], by_move[:moves], temperature)
        for move in range(moves):
            sizes[move] = 0
        for move in move_of_line[game]:
            if move >= 0:
                sizes[move] += 1
        for line in range(logits.shape[1]):
            move = move_of_line[game, line]
            probs[game, line] = by_move[move] / sizes[move] if move >= 0 else 0


def pick_lines(logits: Array, move_of_line: Array, temperature: float, seeds: Array) -> Array:
    """Picks a move in each row, and then one of that move's lines at random."""
    lines, room = np.empty(len(logits), np.int64), np.empty((2, logits.shape[1]), np.float32)
    logits = np.ascontiguousarray(logits, np.float32)
    move_of_line = np.ascontiguousarray(move_of_line, np.int16)
    seeds = np.ascontiguousarray(seeds, np.uint64)
    _pick_each.call(logits, move_of_line, float(temperature), seeds, room, lines)
    return lines


def line_probs(logits: Array, move_of_line: Array, temperature: float) -> Array:
    """The probability that `pick_lines` gives each line, at a temperature above 0."""
    probs, room = np.empty_like(logits), np.empty((2, logits.shape[1]), np.float32)
    _share_each(logits, move_of_line, float(temperature), room, probs)
    return probs
