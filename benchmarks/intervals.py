"""Whether verdicts and 95% intervals hold, for simulated agents, and how `compare` scales."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import peak_megabytes_of, print_table, seconds

from dab_agents.networks.checkpoint import load_checkpoint, save_checkpoint
from dab_agents.networks.shipped import shipped_path
from dab_arena import Comparison, compare
from dab_arena.comparison import RunScore
from dab_arena.estimates import estimate_rate
from dab_arena.tournaments.plan import Plan
from dab_arena.tournaments.played import Played
from dab_arena.tournaments.tally import Tally

COMPARISONS, TRIALS = 4000, 500
"""How many comparisons, and how many tournaments, are simulated for each row."""
OPENINGS = 200
SPREADS = {
    "normal, 1.5 points": lambda rng, runs: rng.normal(0.85, 0.015, runs),
    "normal, 3 points": lambda rng, runs: rng.normal(0.85, 0.03, runs),
    "skewed, 3 points": lambda rng, runs: 0.88 - rng.exponential(0.03, runs),
    "2 points, and one run in ten fails at 40%": lambda rng, runs: np.where(
        rng.random(runs) < 0.1, 0.4, rng.normal(0.85, 0.02, runs)
    ),
}
"""The true win rates of a variant's runs."""


def simulated_runs(rates, rng):
    """Each run's 400 games. In 30% of them, the opening decides for all of a variant's runs."""
    luck = rng.random((len(rates), OPENINGS, 2))
    luck = np.where(rng.random((OPENINGS, 2)) < 0.3, rng.random((OPENINGS, 2)), luck)
    wins = (luck < rates[:, None, None]).mean(axis=2)
    return [RunScore("", row.mean(), {}, row) for row in wins]


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def verdict_row(spread, runs, trials):
    """`same` is another sample of `old`. `new` is 5 points better, with a normal spread."""
    rng, draw = np.random.default_rng(1), SPREADS[spread]
    many = draw(rng, 10**6)
    better = rng.normal(many.mean() + 0.05, 0.02, len(many))
    outcomes = []
    for _ in range(trials):
        old, same, new = (
            simulated_runs(rng.choice(pool, runs), rng) for pool in (many, many, better)
        )
        null, real = (Comparison({}, {"old": old, "new": other}, []) for other in (same, new))
        outcomes.append(
            [
                null.is_better("new", "old") or null.is_better("old", "new"),
                real.is_better("new", "old"),
                covers(real.scores["old"], many.mean()),
                covers(real.difference("new", "old"), 0.05),
                covers(real.probability_of_improvement("new", "old"), (better > many).mean()),
            ]
        )
    return [spread, runs, *(f"{share:.1%}" for share in np.mean(outcomes, axis=0))]


def simulated_tournament(plan, ratings, families, shared, rng):
    """Agents of one family have the same luck in the `shared` part of the openings."""
    strengths, tally = np.array(ratings) * np.log(10) / 400, Tally(plan)
    luck = rng.gumbel(size=(plan.games, max(families) + 1, plan.players))
    is_shared = np.repeat(rng.random(plan.blocks) < shared, plan.players)[:, None]
    games, seats = np.arange(plan.games)[:, None], np.arange(plan.players)
    for lineup in range(len(plan.lineups)):
        seating = plan.seating(lineup, 0, plan.blocks)
        common = luck[games, np.array(families)[seating], seats]
        scores = strengths[seating] + np.where(is_shared, common, rng.gumbel(size=seating.shape))
        none = np.zeros(len(ratings), int)
        ranks = scores.argsort(axis=1).argsort(axis=1)
        tally.add(Played(lineup, 0, seating, seating, ranks, [], none, none))
    return tally.results({})


def tournament_row(title, ratings, families, shared, trials, panel=0, **settings):
    """The worst-covered agent's coverage. The last `panel` agents are the panel, down to 0 Elo."""
    names = [str(index) for index in range(len(ratings))]
    entrants = len(names) - panel
    plan = Plan(names[:entrants], 3, panel=names[entrants:], **settings)
    strengths, rng, outcomes = 10 ** (np.array(ratings) / 400), np.random.default_rng(1), []
    rates = [
        np.mean(
            [
                strengths[agent] / strengths[list(each)].sum()
                for each in plan.lineups
                if agent in each
            ]
        )
        for agent in range(len(names))
    ]
    for _ in range(trials):
        standings = simulated_tournament(plan, ratings, families, shared, rng).standings
        own = [standings[name] for name in names]
        outcomes.append(
            [
                [
                    covers(each.win_rate, rate),
                    covers(each.rating, rating),
                    covers(estimate_rate(each.wins, each.games), rate),
                ]
                for each, rate, rating in zip(own, rates, ratings, strict=True)
            ]
        )
    return [title, *(f"{share:.1%}" for share in np.mean(outcomes, axis=0).min(axis=0))]


TOURNAMENTS = [
    ("round robin of 4", [300, 150, 50, 0], range(4), 0.5, {}),
    ("round robin of 4, 20 games", [300, 150, 50, 0], range(4), 0.5, {"games": 20}),
    ("10 alike against a panel of 2", [200] * 10 + [100, 0], [0] * 10 + [1, 2], 0.7, {"panel": 2}),
    ("the same, winning 97%", [650] * 10 + [100, 0], [0] * 10 + [1, 2], 0.7, {"panel": 2}),
    (
        "the same, three players",
        [200] * 10 + [100, 0],
        [0] * 10 + [1, 2],
        0.7,
        {"panel": 2, "players": 3},
    ),
    *(
        (f"sequential, a gap of {gap} Elo", [gap, 0], [0, 1], 0, {"sequential": True})
        for gap in (0, 30, 100, 400)
    ),
]


def scaling_row(runs):
    """Each run is the shipped 3×3 network, with slightly different weights."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = load_checkpoint(shipped_path((3, 3), 2))
        paths = [str(Path(folder, f"{run}.safetensors")) for run in range(runs)]
        for seed, path in enumerate(paths):
            checkpoint.history[-1]["config"]["seed"] = seed
            checkpoint.tensors.update(
                {name: each * 1.001 for name, each in checkpoint.tensors.items()}
            )
            save_checkpoint(path, checkpoint)
        compare({"warm-up": paths[0]}, "hard")
        spent = seconds(lambda: compare({"old": paths[::2], "new": paths[1::2]}, "hard"))
        words = ["old=", *paths[::2], "new=", *paths[1::2], "--against", "hard"]
        peak = peak_megabytes_of([sys.executable, "-m", "dab_app", "compare", *words])
    return [runs, f"{spent:.1f}", f"{peak:.0f}"]


if __name__ == "__main__":
    header = ["Spread of runs", "Seeds", "False verdicts", "5 points found"]
    header += ["Score covered", "Difference covered", "P(improvement) covered"]
    print_table(
        header, (verdict_row(each, runs, COMPARISONS) for each in SPREADS for runs in (3, 5, 10))
    )
    print_table(
        [
            "Tournament",
            "Win rate covered",
            "Rating covered",
            "Win rate, by a plain Wilson interval",
        ],
        (tournament_row(*each[:4], TRIALS, **each[4]) for each in TOURNAMENTS),
    )
    print_table(["Runs", "CPU seconds", "Peak MB"], map(scaling_row, (10, 100)))
