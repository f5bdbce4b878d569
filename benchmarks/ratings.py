"""How often the ratings' 95% intervals cover the truth, for simulated players.

The schedules are unbalanced. Beside the bootstrap over blocks stands one over single games.
"""

import sys
from typing import NamedTuple

import numpy as np
from measure import print_table

from dab_arena import fit_ratings

TRUTH = {"a": -450, "b": -150, "medium": 0, "c": 100, "d": 300, "e": 700}
PAIRS = {"a b": 10, "a medium": 60, "b medium": 15, "medium c": 200, "c d": 25, "b d": 5, "d e": 40}
TABLES = {"a b medium": 40, "medium c c": 100, "b c d e": 25, "d e e": 10, "a c d": 5}


class Scenario(NamedTuple):
    title: str
    blocks: dict[str, int]
    repeats: float = 0
    """How often a block's opening settles it, so that all its games have one winner."""


SCENARIOS = [
    Scenario("two players", PAIRS),
    Scenario("two players, a fifth of the games", {k: v // 5 for k, v in PAIRS.items()}),
    Scenario("two players, openings decide 70% of blocks", PAIRS, repeats=0.7),
    Scenario("three and four players", TABLES),
]


def simulate(scenario: Scenario, rng: np.random.Generator) -> list[list[tuple]]:
    blocks = []
    for lineup, count in scenario.blocks.items():
        names = lineup.split()
        strengths = np.array([TRUTH[name] for name in names]) * np.log(10) / 400
        scores = strengths + rng.gumbel(size=(count, len(names), len(names)))
        settled = rng.random(count) < scenario.repeats
        scores[settled] = scores[settled, :1]
        blocks += [[(names, game) for game in block] for block in scores.tolist()]
    return blocks


def coverage(blocks: list[list[tuple]]) -> float:
    ratings = fit_ratings(blocks)
    del ratings["medium"]
    return np.mean([rating.low <= TRUTH[name] <= rating.high for name, rating in ratings.items()])


def row(scenario: Scenario, trials: int) -> list[str]:
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(trials):
        blocks = simulate(scenario, rng)
        covered.append([coverage(blocks), coverage([[game] for block in blocks for game in block])])
    means, errors = np.mean(covered, axis=0), 1.96 * np.std(covered, axis=0) / trials**0.5
    figures = (f"{mean:.1%} ± {error:.1%}" for mean, error in zip(means, errors, strict=True))
    return [scenario.title, f"{sum(map(len, blocks)):,}", str(trials), *figures]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 150
    header = ["Schedule", "Games", "Tournaments", "Coverage", "If games were independent"]
    print_table(header, (row(scenario, trials) for scenario in SCENARIOS))
