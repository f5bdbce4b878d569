"""Dots and Boxes written plainly and slowly, with none of the engine's code, to test it against."""

import random

from hypothesis import strategies as st


class PlainGame:
    """Keeps only the moves and the owners, and works out everything else when it is asked."""

    def __init__(self, size, players, moves=()):
        self.rows, self.cols = rows, cols = size
        self.players = players
        across = [((row, col), (row, col + 1)) for row in range(rows + 1) for col in range(cols)]
        down = [((row, col), (row + 1, col)) for row in range(rows) for col in range(cols + 1)]
        self.dots = across + down
        number = {dots: line for line, dots in enumerate(self.dots)}
        self.sides = []
        for row in range(rows):
            for col in range(cols):
                a, b, c, d = (row, col), (row, col + 1), (row + 1, col), (row + 1, col + 1)
                self.sides.append({number[a, b], number[c, d], number[a, c], number[b, d]})
        self.moves, self.owners, self.to_move = [], [None] * (rows * cols), 0
        for line in moves:
            self.play(line)

    def play(self, line):
        self.moves.append(line)
        closed = [box for box in self.boxes_beside(line) if not self.open_sides(box)]
        for box in closed:
            self.owners[box] = self.to_move
        if not closed:
            self.to_move = (self.to_move + 1) % self.players
        return len(closed)

    def name(self, line):
        return "-".join(f"{'ABCDEFGHIJKLM'[col]}{row + 1}" for row, col in self.dots[line])

    def boxes_beside(self, line):
        return [box for box, sides in enumerate(self.sides) if line in sides]

    def open_sides(self, box):
        return self.sides[box].difference(self.moves)

    def fewest_open_sides(self, line):
        return min(len(self.open_sides(box)) for box in self.boxes_beside(line))

    def legal_moves(self):
        return sorted(set(range(len(self.dots))).difference(self.moves))

    def safe_moves(self):
        return [line for line in self.legal_moves() if self.fewest_open_sides(line) > 2]

    def scores(self):
        return [self.owners.count(seat) for seat in range(self.players)]

    def winners(self):
        if self.legal_moves():
            return []
        return [seat for seat, score in enumerate(self.scores()) if score == max(self.scores())]

    def chains(self):
        """A set of (boxes, lines, is_loop, is_open), found by merging boxes that share a line."""
        groups = []
        for box in range(len(self.sides)):
            boxes, lines = {box}, self.open_sides(box)
            if len(lines) in (1, 2):
                for other in [group for group in groups if group[1] & lines]:
                    groups.remove(other)
                    boxes, lines = boxes | other[0], lines | other[1]
                groups.append((boxes, lines))
        chains = set()
        for boxes, lines in groups:
            is_open = any(len(self.open_sides(box)) == 1 for box in boxes)
            is_loop = not is_open and len(lines) == len(boxes)
            chains.add((tuple(sorted(boxes)), tuple(sorted(lines)), is_loop, is_open))
        return chains


def careful_order(size, rng):
    """Every line, the safe ones first. Unlike a plain shuffle, this makes long chains and loops."""
    game = PlainGame(size, 2)
    lines = rng.sample(range(len(game.dots)), len(game.dots))
    for line in lines:
        if game.fewest_open_sides(line) > 2:
            game.moves.append(line)
    return game.moves + [line for line in lines if line not in game.moves]


@st.composite
def whole_games(draw, longest_side=5):
    """A size, a player count and an order of all the lines."""
    size = draw(st.tuples(st.integers(1, longest_side), st.integers(1, longest_side)))
    rng = random.Random(draw(st.integers(0, 2**32)))
    order = careful_order(size, rng)
    if draw(st.booleans()):
        rng.shuffle(order)
    return size, draw(st.integers(2, 4)), order


@st.composite
def positions(draw, longest_side=5):
    """A size, a player count and the moves so far."""
    size, players, order = draw(whole_games(longest_side))
    # Counted from the middle, where the chains are, since Hypothesis favours small numbers.
    played = (len(order) // 2 + draw(st.integers(0, len(order)))) % (len(order) + 1)
    return size, players, order[:played]
