"""Lines drawn a second on one core, 5×5: a batch of games, beside OpenSpiel."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import pyspiel
from measure import print_table, rate

from dab_env import Batch

SIZE, LINES, GAMES = 5, 60, 1024
ORDERS = np.random.default_rng(0).permuted(np.tile(np.arange(LINES), (GAMES, 1)), axis=1)
"""A random order of the lines for each game, drawn beforehand so that only the engine is timed."""


def batch_games(form: str | None = None, chain_features: bool = False) -> Callable[[], int]:
    """Whole games, resets included. With a form, each step also writes observations and masks."""
    batch, steps = Batch(GAMES, SIZE), ORDERS.T.copy()
    closed, masks = np.empty(GAMES, np.int8), batch.masks()
    observations = form and batch.observe(form, chain_features)

    def play() -> int:
        batch.reset()
        for lines in steps:
            batch.step(lines, out=closed)
            if form:
                batch.observe(form, chain_features, out=observations)
                batch.masks(out=masks)
        return steps.size

    return play


@functools.cache
def open_spiel_rate(observes: bool) -> float:
    game = pyspiel.load_game("dots_and_boxes", {"num_rows": SIZE, "num_cols": SIZE})
    orders = ORDERS[:20].tolist()

    def play() -> int:
        for order in orders:
            state = game.new_initial_state()
            for line in order:
                if observes:
                    state.observation_tensor()
                    state.legal_actions_mask()
                state.apply_action(line)
        return len(orders) * LINES

    return rate(play)


def rows() -> Iterator[list[str]]:
    for name, form, chain_features in [
        ("rules alone", None, False),
        ("planes", "planes", False),
        ("flat", "flat", False),
        ("planes with chain features", "planes", True),
        ("flat with chain features", "flat", True),
    ]:
        ours, theirs = rate(batch_games(form, chain_features)), open_spiel_rate(form is not None)
        yield [name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.0f}×"]


if __name__ == "__main__":
    print_table(["Steps a second", f"`Batch` of {GAMES:,}", "OpenSpiel", "Ratio"], rows())
