"""A tournament's running totals. Their memory does not grow with the number of games."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from dab_arena.estimates import Estimate, estimate_grouped_rate
from dab_arena.tournaments.mistakes import COUNTS, PHASES
from dab_arena.tournaments.payoffs import payoff_table
from dab_arena.tournaments.plan import Plan
from dab_arena.tournaments.played import Played
from dab_arena.tournaments.ratings import ANCHOR, ELO, WHOLE, ratings_from_wins
from dab_arena.tournaments.results import (
    ForfeitedGame,
    LineupResult,
    Mistakes,
    Performance,
    Results,
    Standing,
    Standings,
    Verdict,
    WorstTable,
)
from dab_arena.tournaments.sequential import SequentialTest
from dab_env._internal.jit import Array

FORFEITS_KEPT = 20
_MOST_GROUPS = 1020
"""Blocks are dealt into this many groups, which are independent since they share no opening.

It is a multiple of every number of orders of play, so all the blocks of a group have one order.
"""
_SUMS = ("games", "wins", "shared", "forfeits", "unforfeited", "margin")


class DistinctGames:
    """Counts different games by their hashes, of which it keeps the `limit` smallest.

    Past the limit, the largest hash kept gives an estimate: the k-minimum-values method.
    """

    def __init__(self, limit: int = 250_000) -> None:
        self._limit, self._hashes = limit, np.empty(0, np.uint64)
        self.count, self.is_exact = 0, True

    def add(self, moves: Array) -> None:
        """Counts games, given as rows of moves."""
        hashes = moves.astype(np.uint64) @ np.random.PCG64(0).random_raw(moves.shape[1])
        merged = np.concatenate([self._hashes, np.sort(hashes)])
        merged.sort(kind="stable")  # This merges the two sorted runs in one pass.
        self._hashes = merged[np.append(True, merged[1:] != merged[:-1])][: self._limit + 1]
        self.count, self.is_exact = len(self._hashes), len(self._hashes) <= self._limit
        if not self.is_exact:
            self.count = max(self.count, round(self._limit * 2**64 / int(self._hashes[-1])))


class Tally:
    """The results so far."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        agents, lineups = len(plan.agents), len(plan.lineups)
        self.blocks = [0] * lineups
        """How many blocks each line-up has played."""
        self._sums = np.zeros((lineups, agents, plan.players, len(_SUMS)), np.int64)
        groups = min(plan.blocks, _MOST_GROUPS)
        self._group_wins = np.zeros((groups, lineups, plan.players), np.int64)
        """By group of openings, line-up and member, in units of 1 / WHOLE."""
        self._seat_wins = np.zeros((lineups, plan.players, plan.players), np.int64)
        """By line-up, rotation and seat, in the same units."""
        self._half_points = np.zeros((agents, agents), np.int64)
        self._seconds, self._timed = np.zeros(agents), np.zeros(agents, np.int64)
        self._mistakes = np.zeros((agents, len(PHASES), len(COUNTS)), np.int64)
        self._forfeits: list[list[ForfeitedGame]] = [[] for _ in range(agents)]
        self._forfeited_games = 0
        self._distinct = DistinctGames()
        chance = plan.lineups[0].count(0) / plan.players
        self._test = SequentialTest(chance) if plan.sequential else None

    @property
    def games(self) -> int:
        """How many games have been counted."""
        return sum(self.blocks) * self._plan.players

    @property
    def is_decided(self) -> bool:
        """Whether the sequential test has ended the tournament."""
        return self._test is not None and self._test.stronger is not None

    def add(self, played: Played) -> Played:
        """Counts a line-up's next blocks, and returns them without any that follow a verdict."""
        wins = played.wins(self._plan.reward)
        if self._test:
            own_wins = (wins * (played.seating == 0)).reshape(played.blocks, -1).sum(axis=1)
            played = played.head(self._test.add(own_wins / (WHOLE * played.players)))
            wins = wins[: len(played.seating)]
        self.blocks[played.lineup] += played.blocks
        blocks = played.first_block + np.arange(len(wins)) // played.players
        members = self._plan.members(played.lineup, played.first_block, played.blocks)
        groups = blocks[:, None] % _MOST_GROUPS
        np.add.at(self._group_wins[:, played.lineup], (groups, members), wins)
        self._seat_wins[played.lineup] += wins.reshape(played.blocks, played.players, -1).sum(0)
        seats = np.arange(played.players)
        np.add.at(self._sums[played.lineup], (played.seating, seats), _sums(played, wins))
        scores = played.ranking_scores(self._plan.reward)
        for seat, other in itertools.permutations(range(played.players), 2):
            pairs = played.seating[:, seat], played.seating[:, other]
            np.add.at(self._half_points, pairs, 1 + np.sign(scores[:, seat] - scores[:, other]))
        self._seconds += played.seconds
        self._timed += played.timed
        if played.mistakes is not None:
            np.add.at(self._mistakes, played.seating, played.mistakes)
        self._distinct.add(played.moves)
        self._forfeited_games += len({forfeit.game for forfeit in played.forfeits})
        self._keep_forfeits(played)
        return played

    def _keep_forfeits(self, played: Played) -> None:
        """Keeps each agent's earliest forfeits in the plan's order, whichever job ends first."""
        for game, seat, reason in played.forfeits:
            agent, number = played.seating[game, seat], played.first_block * played.players + game
            name, kept = self._plan.agents[agent], self._forfeits[agent]
            kept.append(ForfeitedGame(name, played.lineup, number, seat, reason))
            kept.sort(key=lambda forfeit: (forfeit.game, forfeit.lineup, forfeit.seat))
            del kept[FORFEITS_KEPT:]

    def results(self, fingerprints: dict[str, str | None]) -> Results:
        """The statistics of a finished tournament."""
        plan, names = self._plan, self._plan.agents
        named = [tuple(names[agent] for agent in lineup) for lineup in plan.lineups]
        anchor = ANCHOR if ANCHOR in names else names[-1]
        ratings = self._ratings(named, anchor)
        # With three or more players, a panel's members hold more seats than those that they face.
        unranked = plan.panel if plan.players > 2 else ()
        ranked = sorted(
            range(len(names)),
            key=lambda agent: (names[agent] in unranked, -ratings[names[agent]].value),
        )
        standings = Standings()
        for agent in ranked:
            own = [index for index, lineup in enumerate(plan.lineups) if agent in lineup]
            standings[names[agent]] = Standing(
                **vars(self._performance(agent, own)),
                rating=ratings[names[agent]],
                reward=plan.reward.name,
                worst_table=self._worst_table(agent, own) if plan.players > 2 else None,
                seconds_per_move=_ratio(self._seconds[agent], self._timed[agent]),
                mistakes=_by_phase(self._mistakes[agent]) if plan.mistakes else None,
            )
        seat_shares = self._seat_wins / (WHOLE * plan.blocks)
        return Results(
            settings=plan.settings,
            games=self.games,
            distinct_games=min(self._distinct.count, self.games),
            distinct_is_exact=self._distinct.is_exact,
            anchor=anchor,
            standings=standings,
            cross_table={names[agent]: self._cross_row(agent, ranked) for agent in ranked},
            lineups=[
                LineupResult(
                    names=list(named[index]),
                    games=self.blocks[index] * plan.players,
                    agents={names[agent]: self._performance(agent, [index]) for agent in lineup},
                )
                for index, lineup in enumerate(plan.lineups)
            ],
            forfeits=[forfeit for kept in self._forfeits for forfeit in kept],
            verdict=self._verdict(),
            forfeited_games=self._forfeited_games,
            fingerprints=fingerprints,
            payoffs=payoff_table(plan, seat_shares) if plan.payoffs else None,
        )

    def _performance(self, agent: int, lineups: Sequence[int]) -> Performance:
        by_seat = dict(zip(_SUMS, self._sums[lineups, agent].sum(axis=0).T, strict=True))
        total = {name: int(sums.sum()) for name, sums in by_seat.items()}
        return Performance(
            games=total["games"],
            wins=total["wins"] / WHOLE,
            shared=total["shared"],
            win_rate=self._win_rate(agent, lineups),
            by_seat=(by_seat["wins"] / (WHOLE * by_seat["games"])).tolist(),
            margin=_ratio(total["margin"], total["unforfeited"]),
            forfeits=total["forfeits"],
        )

    def _win_rate(self, agent: int, lineups: Sequence[int]) -> Estimate:
        is_own = np.array([self._plan.lineups[lineup] for lineup in lineups]) == agent
        if self._test:
            value, low, high = astuple(self._test.share())
            share = (1 - value, 1 - high, 1 - low) if agent else (value, low, high)
            return Estimate(*(figure / int(is_own.sum()) for figure in share))
        wins = self._group_wins[:, lineups] / WHOLE
        games = wins.sum(axis=2) @ is_own.sum(axis=1)
        return estimate_grouped_rate(wins[:, is_own].sum(axis=1), games, len(lineups))

    def _worst_table(self, agent: int, lineups: Sequence[int]) -> WorstTable:
        """The rivals, in their order of play after the agent, that leave it the least."""
        plan, groups = self._plan, np.arange(min(max(self.blocks), _MOST_GROUPS))
        blocks = (max(self.blocks) - groups - 1) // _MOST_GROUPS + 1
        wins = defaultdict[tuple[str, ...], Array](lambda: np.zeros(len(groups)))
        games = defaultdict[tuple[str, ...], Array](lambda: np.zeros(len(groups)))
        for lineup in lineups:
            orders, entries = plan.orders(lineup), plan.lineups[lineup]
            for number, order in enumerate(orders[: len(groups)]):
                has_order = groups % len(orders) == number
                for member, *others in order[np.take(entries, order[:, 0]) == agent]:
                    rivals = tuple(plan.agents[entries[other]] for other in others)
                    wins[rivals] += has_order * self._group_wins[groups, lineup, member] / WHOLE
                    games[rivals] += has_order * blocks * plan.players
        # Against copies of itself, any agent gets exactly an equal share.
        tables = [rivals for rivals in wins if set(rivals) != {plan.agents[agent]}] or list(wins)
        worst = min(tables, key=lambda rivals: wins[rivals].sum() / games[rivals].sum())
        played = games[worst] > 0
        win_rate = estimate_grouped_rate(wins[worst][played], games[worst][played], 1)
        return WorstTable(list(worst), int(games[worst].sum()), win_rate)

    def _ratings(self, lineups: Sequence[tuple[str, ...]], anchor: str) -> dict[str, Estimate]:
        rows = self._group_wins[: max(self.blocks)]
        distinct, repeats = np.unique(rows.reshape(len(rows), -1), axis=0, return_counts=True)
        ratings = ratings_from_wins(lineups, distinct, repeats, anchor)
        if self._test:
            # The bootstrap does not allow for the early stop, and the win rates' intervals do.
            other = 1 - self._plan.agents.index(anchor)
            own, anchors = self._win_rate(other, [0]), self._win_rate(1 - other, [0])
            value, low, high = astuple(ratings[self._plan.agents[other]])
            if own.low > 0:
                low = min(low, ELO * math.log(own.low / anchors.high))
            if anchors.low > 0:
                high = max(high, ELO * math.log(own.high / anchors.low))
            ratings[self._plan.agents[other]] = Estimate(value, low, high)
        return ratings

    def _cross_row(self, agent: int, others: Sequence[int]) -> dict[str, float]:
        points, against = self._half_points[agent].tolist(), self._half_points[:, agent].tolist()
        return {
            self._plan.agents[other]: points[other] / (points[other] + against[other])
            for other in others
            if other != agent and points[other] + against[other]
        }

    def _verdict(self) -> Verdict | None:
        if self._test is None:
            return None
        stronger = None if self._test.stronger is None else self._plan.agents[self._test.stronger]
        return Verdict(stronger, self._test.p_value)


def _sums(played: Played, wins: Array) -> Array:
    """By game and seat, what it adds to each of _SUMS."""
    forfeited, scores = played.has_forfeited(), played.scores
    ordered = np.sort(scores, axis=1)
    best_other = np.where(scores == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
    unforfeited = ~forfeited.any(axis=1, keepdims=True)
    shared, margin = (wins > 0) & (wins < WHOLE), (scores - best_other) * unforfeited
    return np.stack(np.broadcast_arrays(1, wins, shared, forfeited, unforfeited, margin), axis=-1)


def _by_phase(counts: Array) -> dict[str, Mistakes]:
    rows = (dict(zip(COUNTS, row, strict=True)) for row in counts.tolist())
    return {
        phase: Mistakes(**row, mistake_rate=_ratio(row["mistakes"], row["solved"]))
        for phase, row in zip(PHASES, rows, strict=True)
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
