"""Elo-scale ratings from who took first place.

The model is Plackett–Luce's for first place, which for two players is Bradley–Terry: a seat wins
in proportion to 10^(rating / 400), and a shared first place is a share of a win. Under another
reward, a seat's share of the point stands for its share of a win.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from dab_arena.estimates import CONFIDENCE, Estimate
from dab_env._internal.jit import Array
from dab_env.errors import SettingError
from dab_env.rules import win_shares

ANCHOR = "medium"
WHOLE = 12 << 20
"""One game's point, in whole units, so that totals do not depend on the order of the games.

Two, three or four seats can split it exactly, and any other share is kept to seven digits.
"""

ELO = 400 / math.log(10)
_PRIOR_WINS = 0.5
_RESAMPLES = 2000
_CELLS_AT_ONCE = 500_000
_RIDGE = 1e-9
_MOST_STEPS = 200

Outcome: TypeAlias = tuple[Sequence[str], Sequence[float]]
"""One game: who had each seat, and each seat's score."""


def fit_ratings(blocks: Iterable[Iterable[Outcome]], anchor: str = ANCHOR) -> dict[str, Estimate]:
    """Ratings with 95% intervals, from games played anywhere. The rating of `anchor` is 0.

    A block is the games of one line-up that may depend on each other, such as those of one opening.
    """
    from scipy import sparse  # SciPy is slow to import.

    counts: dict[tuple[str, ...], Counter[tuple[int, ...]]] = {}
    for block in blocks:
        lineup: tuple[str, ...] = ()
        wins: list[int] = []
        for names, scores in block:
            if not (2 <= len(names) == len(scores) <= 4 and all(map(math.isfinite, scores))):
                raise SettingError("a game needs two to four names, and a score for each")
            if not lineup:
                lineup, wins = tuple(sorted(names)), [0] * len(names)
            if tuple(sorted(names)) != lineup:
                raise SettingError("the games of a block must be among the same agents")
            for name, part in zip(names, in_units(win_shares(scores)).tolist(), strict=True):
                wins[lineup.index(name)] += part
        if lineup:
            counts.setdefault(lineup, Counter())[tuple(wins)] += 1
    lineups = sorted(counts)
    _check_connected(lineups, anchor)
    outcomes = [sorted(counts[lineup]) for lineup in lineups]
    repeats = [count for lineup in lineups for _, count in sorted(counts[lineup].items())]
    return ratings_from_wins(lineups, sparse.block_diag(outcomes), np.array(repeats), anchor)


def in_units(shares: Array) -> Array:
    """Shares of a game's point, in units of 1 / WHOLE."""
    units: Array = np.rint(WHOLE * shares).astype(np.int64)
    return units


def ratings_from_wins(
    lineups: Sequence[tuple[str, ...]], group_wins: Any, repeats: Array, anchor: str
) -> dict[str, Estimate]:
    """Fits the model, and takes intervals from refits to random weightings of groups of games.

    Args:
        group_wins: A matrix of wins, in units of 1 / WHOLE. It has a row for each independent group
            of games, and a column for each member of each line-up.
        repeats: How many groups had the results in each row.
    """
    from scipy import sparse  # SciPy is slow to import.

    names = sorted({name for lineup in lineups for name in lineup})
    seats = np.array([[lineup.count(name) for name in names] for lineup in lineups], float)
    lineup_of = np.repeat(np.arange(len(lineups)), [len(lineup) for lineup in lineups])
    agent_of = [names.index(name) for lineup in lineups for name in lineup]
    lineup_matrix = sparse.eye_array(len(lineups), format="csr")[lineup_of]
    agent_matrix = sparse.eye_array(len(names), format="csr")[agent_of]
    # A line-up's leverage is roughly how much of some agent's rating rests on it alone.
    leverage = ((seats > 0) / (seats > 0).sum(axis=0)).max(axis=1)
    played = sparse.csr_array(group_wins) / WHOLE
    spans = (played @ lineup_matrix).sign()
    is_shared = spans.sum(axis=1) > 1
    # The prior gives each member part of one more win. It is reweighted like the games, so that a
    # clean sweep has a finite interval. With shared openings, an agent's parts share a weight.
    prior_wins = leverage[lineup_of]
    if is_shared.any():
        prior, prior_counts = agent_matrix.T * prior_wins, np.ones(len(names))
    else:
        prior, prior_counts = sparse.eye_array(len(prior_wins)), prior_wins
    rows = sparse.vstack([prior, played]).tocsr()
    games, wins = rows @ lineup_matrix, rows @ agent_matrix
    counts = np.append(_PRIOR_WINS * prior_counts, repeats)
    # The bootstrap is too narrow with few groups, so their weights get more variance. Groups that
    # span several line-ups need the most, which makes the interval about as wide as Student's.
    groups_alike = spans @ (repeats @ spans) / spans.sum(axis=1)
    widening = np.where(is_shared, 8, 2 * spans @ leverage) / groups_alike
    variance = 1 + np.append(np.zeros(len(prior_counts)), widening)

    def fit(weights: Array, guess: Array) -> Array:
        strengths = _fit(seats, weights @ games, weights @ wins, guess)
        return np.asarray(strengths - strengths[:, [names.index(anchor)]])

    def reweighted(times: int) -> Array:
        """The Bayesian bootstrap. Groups with equal results get their total weight in one draw."""
        return rng.gamma(counts / variance, variance, (times, len(counts)))

    rng = np.random.default_rng(0)
    best = fit(counts[None], np.zeros(len(names)))[0]
    at_once = max(1, _CELLS_AT_ONCE // max(len(counts), len(names) ** 2))
    chunks = (min(at_once, _RESAMPLES - done) for done in range(0, _RESAMPLES, at_once))
    refits = np.vstack([fit(reweighted(times), best) for times in chunks])
    low, high = np.quantile(refits, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    estimates = ELO * np.stack([best, np.minimum(low, best), np.maximum(high, best)], axis=1)
    return {name: Estimate(*row) for name, row in zip(names, estimates.tolist(), strict=True)}


def _fit(seats: Array, games: Array, wins: Array, guess: Array) -> Array:
    """Newton's method for many sets of results at once. Returns a row of log strengths for each.

    `seats` is by line-up and agent, `games` by set and line-up, and `wins` by set and agent.
    """
    agents = seats.shape[1]
    one, other = np.nonzero(seats.T @ seats)  # With a panel, few pairs of agents ever meet.
    pairs = seats[:, one] * seats[:, other]
    # Adding a constant to every strength changes nothing, so pin their sum.
    pinned = np.ones((agents, agents)) + _RIDGE * np.eye(agents)
    logs = np.tile(guess, (len(wins), 1))
    for _ in range(_MOST_STEPS):
        strengths = np.exp(logs - logs.mean(axis=1, keepdims=True))
        totals = strengths @ seats.T
        expected = strengths * ((games / totals) @ seats)
        overlap = (games / totals**2) @ pairs
        curvature = np.tile(pinned, (len(wins), 1, 1))
        curvature[:, one, other] -= overlap * strengths[:, one] * strengths[:, other]
        curvature[:, range(agents), range(agents)] += expected
        step = np.linalg.solve(curvature, (wins - expected)[..., None])[..., 0]
        length = np.ptp(step, axis=1, keepdims=True) + 1e-300
        logs += step * np.log1p(length) / length  # Damped so that it cannot overshoot.
        if length.max() < 1e-6:
            break
    return logs


def _check_connected(lineups: Sequence[tuple[str, ...]], anchor: str) -> None:
    names = sorted({name for lineup in lineups for name in lineup})
    if anchor not in names:
        raise SettingError(f"the anchor {anchor!r} played no game: name an agent that did")
    reached = {anchor}
    for _ in names:
        reached.update(*[lineup for lineup in lineups if not reached.isdisjoint(lineup)])
    if apart := [name for name in names if name not in reached]:
        raise SettingError(f"no chain of games links {apart[0]!r} to {anchor!r}: let them meet")
