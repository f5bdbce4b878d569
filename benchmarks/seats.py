"""What each seat can win against Mediums on 3×3, by an exact best response, beside `ppo`.

Medium's choices are random but known, so expectimax over every position gives the most that any
player can expect. The best response also plays real Mediums, which checks the model of them.
"""

import numba
import numpy as np
from measure import print_table
from strength import SEED

from dab_arena import evaluate
from dab_env.geometry import board_of, symmetries

LINES, GAMES = 24, 12_000
FULL = (1 << LINES) - 1
SIDES = (1 << board_of(3, 3).box_lines[:9].astype(np.int64)).sum(1)
BITS = np.arange(4096)[:, None] >> np.arange(12) & 1
IMAGES = np.array([(1 << each.reshape(2, 12).astype(np.int64)) @ BITS.T for each in symmetries(3)])
"""By symmetry, by half of the lines and by that half's bits: the bits of their images."""


@numba.njit
def closed(drawn):
    boxes = 0
    for sides in SIDES:
        boxes += drawn & sides == sides
    return boxes


@numba.njit
def capturing_lines(drawn):
    lines = 0
    for sides in SIDES:
        undrawn = sides & ~drawn
        lines |= 0 if undrawn & undrawn - 1 else undrawn
    return lines


@numba.njit
def mediums_lines(drawn):
    """Any capture, or else any line that gives the fewest boxes."""
    lines, fewest = capturing_lines(drawn), 10
    for line in range(0 if lines else LINES):
        if not drawn >> line & 1:
            after = drawn | 1 << line
            while capturing_lines(after):
                after |= capturing_lines(after)
            if closed(after) <= fewest:
                lines, fewest = lines * (closed(after) == fewest) | 1 << line, closed(after)
    return lines


@numba.njit
def value_of_line(known, players, drawn, scores, mover, line):
    """Seat 0's expected share of the win. `scores` has four bits a seat."""
    boxes = closed(drawn | 1 << line) - closed(drawn)
    drawn, scores = drawn | 1 << line, scores + (boxes << 4 * mover)
    mover, left = mover if boxes else (mover + 1) % players, 9 - closed(drawn)
    own, rivals = scores & 15, [scores >> 4 * seat & 15 for seat in range(1, players)]
    if own + left < max(rivals) or own > max(rivals) + left or not left:
        return (own >= max(rivals)) / (1 + rivals.count(own) * (not left))
    key = min([each[0, drawn & 4095] | each[1, drawn >> 12] for each in IMAGES])
    key = (key << 16 | scores) << 2 | mover
    if key not in known:
        lines = mediums_lines(drawn) if mover else FULL & ~drawn
        values = [
            value_of_line(known, players, drawn, scores, mover, each)
            for each in range(LINES)
            if lines >> each & 1
        ]
        known[key] = sum(values) / len(values) if mover else max(values)
    return known[key]


class BestResponse:
    def __init__(self, players):
        self.known, self.players = numba.typed.Dict.empty(numba.int64, numba.float64), players

    def value(self, seat):
        mover = -seat % self.players
        values = [value_of_line(self.known, self.players, 0, 0, mover, n) for n in range(LINES)]
        return np.mean(values) if seat else max(values)

    def choose(self, game):
        drawn = sum(1 << line for line in game.moves)
        scores = np.roll(game.scores, -game.to_move) @ 16 ** np.arange(self.players)
        return max(
            game.legal_moves(),
            key=lambda line: value_of_line(self.known, self.players, drawn, scores, 0, line),
        )


def rows():
    for players in (3, 4):
        best = BestResponse(players)
        by_seat = {"the best response, exactly": [best.value(seat) for seat in range(players)]}
        for name, agent in {
            "the same, in play": best,
            "`ppo`": "ppo",
            "`medium`": "medium",
        }.items():
            settings = {"size": 3, "players": players, "games": GAMES, "seed": SEED, "opening": 0}
            by_seat[name] = evaluate(agent, "medium", **settings).by_seat
        for name, wins in by_seat.items():
            yield players, name, f"{np.mean(wins):.1%}", " ".join(f"{each:.1%}" for each in wins)


if __name__ == "__main__":
    print_table(["Players", "Against Mediums", "Wins", "By seat"], rows())
