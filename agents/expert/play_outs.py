"""Judging lines by playing the game out, against rivals drawn by how likely each is."""

import numpy as np

from dab_agents.expert.budget import Budget
from dab_agents.expert.rivals import NODES_PER_LINE, Rivals
from dab_agents.play import play_rounds
from dab_agents.search.tree import MARGIN_SHARE
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch
from dab_env.game import Game

MOST_SAFE_LINES = 16
"""With more safe lines than this, the results of play-outs are mostly luck."""
GAMES_AT_ONCE = 32
ENOUGH = 512
"""No line gets more play-outs than this."""
LEAST_TO_DROP = 12
"""After this many play-outs, a line is dropped once it is clearly behind the best."""


def can_play_out(game: Game, nodes: float) -> bool:
    """Whether play-outs can tell lines apart, and the budget has room for a round of them."""
    one_round = GAMES_AT_ONCE * NODES_PER_LINE * game.lines_left
    return len(game.safe_moves()) <= MOST_SAFE_LINES and one_round <= nodes * 2 / 3


def play_out(
    game: Game,
    lines: list[int],
    rivals: Rivals,
    line_ups: tuple[Array, Array],
    budget: Budget,
    rng: np.random.Generator,
) -> Array:
    """For each line, the sum of the mover's values and the number of play-outs."""
    totals, counts, open_lines = np.zeros(len(lines)), np.zeros(len(lines)), np.arange(len(lines))
    while budget and len(open_lines) > 1 and counts.max() < ENOUGH:
        each = max(GAMES_AT_ONCE // len(open_lines), 1)
        batch = Batch.of(game).take([0] * each * len(open_lines))
        batch.step(np.repeat(np.take(lines, open_lines), each))
        # Every line meets the same rivals with the same seeds, so luck partly cancels.
        seated = np.tile(rng.choice(line_ups[0], each, p=line_ups[1]), (len(open_lines), 1))
        seeds = np.zeros((game.line_count, each), np.uint64)
        left = game.lines_left - 1
        seeds[game.line_count - left :] = draw_seeds(rng, left * each).reshape(left, each)
        for games in play_rounds(batch, rivals.players, seated, np.tile(seeds, len(open_lines)).T):
            budget.spend(NODES_PER_LINE * len(games))
            if not budget and not batch.over.all():
                return np.column_stack([totals, counts])
        boxes = batch.scores / (game.rows * game.cols)
        values = ((1 - MARGIN_SHARE) * batch.win_shares() + MARGIN_SHARE * boxes)[:, game.to_move]
        totals[open_lines] += values.reshape(-1, each).sum(1)
        counts[open_lines] += each
        means, count = totals[open_lines] / counts[open_lines], counts[open_lines[0]]
        if count >= LEAST_TO_DROP:
            open_lines = open_lines[means >= means.max() - 1.2 / np.sqrt(count)]
    return np.column_stack([totals, counts])
