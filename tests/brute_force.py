"""Exact values by trying every line, and seeded positions to compare them on."""

import functools
import random
from fractions import Fraction

from plain_game import PlainGame, careful_order

from dab_env import Game


@functools.cache
def _valuer(size):
    plain = PlainGame(size, 2)
    masks = [sum(1 << line for line in sides) for sides in plain.sides]
    beside = [[masks[box] for box in plain.boxes_beside(line)] for line in range(len(plain.dots))]

    def line_value(undrawn, line):
        rest = undrawn & ~(1 << line)
        closed = sum(not rest & mask for mask in beside[line])
        return closed + value(rest) if closed else -value(rest)

    @functools.cache
    def value(undrawn):
        lines = [line for line in range(len(beside)) if undrawn >> line & 1]
        return max((line_value(undrawn, line) for line in lines), default=0)

    return line_value


def line_values(game):
    undrawn = sum(1 << line for line in game.legal_moves())
    return {line: _valuer(game.size)(undrawn, line) for line in game.legal_moves()}


@functools.cache
def _sharer(size):
    plain = PlainGame(size, 2)
    masks = [sum(1 << line for line in sides) for sides in plain.sides]
    beside = [[masks[box] for box in plain.boxes_beside(line)] for line in range(len(plain.dots))]

    def after(undrawn, scores, line):
        rest = undrawn & ~(1 << line)
        if closed := sum(not rest & mask for mask in beside[line]):
            return shares(rest, (scores[0] + closed, *scores[1:]))
        *others, own = shares(rest, (*scores[1:], scores[0]))
        return own, *others

    @functools.cache
    def shares(undrawn, scores):
        if not undrawn:
            return [Fraction(score == max(scores), scores.count(max(scores))) for score in scores]
        lines = [line for line in range(len(beside)) if undrawn >> line & 1]
        options = [after(undrawn, scores, line) for line in lines]
        most = max(option[0] for option in options)
        best = [option for option in options if option[0] == most]
        return [sum(seat) / len(best) for seat in zip(*best, strict=True)]

    return after


def line_shares(game):
    """By line, the equilibrium's shares after it, as fractions, with seats from the mover."""
    undrawn = sum(1 << line for line in game.legal_moves())
    scores = (*game.scores[game.to_move :], *game.scores[: game.to_move])
    return {line: _sharer(game.size)(undrawn, scores, line) for line in game.legal_moves()}


def position(size, lines_left, seed, players=2, careful=True):
    """A game after random lines, the safe ones first if `careful`."""
    rng = random.Random(seed)
    order = careful_order(size, rng)
    if not careful:
        rng.shuffle(order)
    return Game(size, players, order[: max(len(order) - lines_left, 0)])


def play_out(agents, game):
    """Plays the game to its end, with one agent a seat."""
    while not game.over:
        game.play(agents[game.to_move].choose(game))
    return game
