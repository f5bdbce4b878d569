"""A tournament's results as tables, and as a picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.table import Table

from dab_arena import reports
from dab_arena.estimates import Estimate
from dab_arena.reports import Section, plain_text, plot_label, text_table
from dab_env._internal.files import AnyPath

if TYPE_CHECKING:
    from dab_arena.tournaments.results import Results, Standing

_CROSS_TABLE_COLUMNS = 7
"""This many fit in 80 characters, beside the names."""
_MOST_LINEUPS_SHOWN = 30
_REASONS_SHOWN = 3


class Layout:
    """Lays out one tournament's results."""

    def __init__(self, results: Results) -> None:
        self._results, self._standings = results, results.standings
        self._settings = settings = results.settings
        self._measure = _measure(settings["reward"])
        self._seats = [f"Seat {seat + 1}" for seat in range(settings["players"])]
        panel = settings["panel"]
        self._opponents = [name for name in self._standings if name in panel or not panel]
        """The cross table's columns: the panel if there is one, and otherwise every agent."""
        self._unranked = self._opponents if panel and settings["players"] > 2 else []
        """The panel, if its members hold several seats and so cannot be ranked with the rest."""
        self._ranks = {name: f"{rank}." for rank, name in enumerate(self._standings, 1)}
        self._ranks |= {name: f"P{number}" for number, name in enumerate(self._unranked, 1)}

    def sections(self) -> Iterator[Section]:
        """The tables that apply to this tournament, with their titles."""
        results = self._results
        none_played = results.forfeited_games == results.games
        if none_played:
            title = "Every game was forfeited, so the figures below say nothing of strength"
            yield title, plain_text(*forfeit_lines(results))
        ranked = dict(self._standings)
        panel = {name: ranked.pop(name) for name in self._unranked}
        yield self._summary(), standings_table(ranked, results.anchor)
        if panel:
            title = "The panel is not ranked with them: each member holds all the other seats"
            yield title, standings_table(panel, results.anchor)
        yield f"{self._measure} by seat, mean margin in boxes, and time a move", self._details()
        if len(self._standings) > 2:
            yield from self._cross_table()
        if len(self._seats) > 2:
            yield "Each agent's worst table, with the rivals in order of play", self._worst_tables()
        if results.payoffs:
            yield from results.payoffs.sections()
        elif 1 < len(results.lineups) <= _MOST_LINEUPS_SHOWN:
            yield "By line-up", self._lineups()
        if self._settings["mistakes"]:
            yield "Mistakes, among the moves that could be solved", self._mistakes()
        if results.forfeits and not none_played:
            yield "Forfeits", plain_text(*forfeit_lines(results))
        if verdict := results.verdict:
            outcome = "Neither agent was shown to be stronger"
            if verdict.stronger is not None:
                outcome = f"{verdict.stronger} is stronger"
            after = f"after {results.games:,} games (p = {verdict.p_value:.2g})"
            yield "Sequential test", plain_text(f"{outcome} {after}.")

    def _summary(self) -> str:
        results, settings = self._results, self._settings
        rows, cols = settings["size"]
        distinct = f"{'' if results.distinct_is_exact else 'about '}{results.distinct_games:,}"
        start = f"\nStart: {settings['start']}" if settings["start"] else ""
        return (
            f"{results.games:,} games ({distinct} distinct) on {rows}×{cols}, "
            f"{settings['players']} players, {settings['opening']} opening lines, "
            f"seed {settings['seed']}, reward {settings['reward']}{start}"
        )

    def _details(self) -> Table:
        rows = []
        for name, own in self._standings.items():
            margin = "-" if own.margin is None else f"{own.margin:+.1f}"
            rows.append([name, *map(_percent, own.by_seat), margin, _time(own.seconds_per_move)])
        return text_table(["Agent", *self._seats, "Margin", "Time"], rows)

    def _cross_table(self) -> Iterator[Section]:
        measure = "win rate against" if len(self._seats) == 2 else "how often it finished ahead of"
        if self._settings["reward"] != "win":
            measure = "how often it got a larger share than"
        title = f"Cross table: for each row's agent, {measure} each column's"
        for first in range(0, len(self._opponents), _CROSS_TABLE_COLUMNS):
            shown = self._opponents[first : first + _CROSS_TABLE_COLUMNS]
            rows = [
                [f"{self._ranks[name]} {name}", *(_percent(row.get(other)) for other in shown)]
                for name, row in self._results.cross_table.items()
            ]
            header = ["Agent", *(self._ranks[name] for name in shown)]
            yield "Continued" if first else title, text_table(header, rows)

    def _worst_tables(self) -> Table:
        rows = [
            [name, ", ".join(worst.rivals), f"{worst.games:,}", *_rate(worst.win_rate)]
            for name, standing in self._standings.items()
            if (worst := standing.worst_table)
        ]
        header = ["Agent", "Against", "Games", self._measure, "95% interval"]
        return text_table(header, rows, names=2)

    def _lineups(self) -> Table:
        rows = []
        has_challengers = self._settings["gauntlet"] or self._settings["panel"]
        for lineup in self._results.lineups:
            ranked = [name for name in self._standings if name in lineup.agents]
            # With two agents, one's win rate determines the other's, so only one is shown.
            shown = ranked if len(ranked) > 2 else [min(ranked, key=lineup.names.count)]
            for name in lineup.names[:1] if has_challengers else shown:
                seats, own = Counter(lineup.names) - Counter([name]), lineup.agents[name]
                others = (one if held == 1 else f"{held} × {one}" for one, held in seats.items())
                figures = *_rate(own.win_rate), *map(_percent, own.by_seat)
                rows.append([name, ", ".join(others), *figures])
        header = ["Agent", "Against", self._measure, "95% interval", *self._seats]
        return text_table(header, rows, names=2)

    def _mistakes(self) -> Table:
        rows = []
        for name, standing in self._standings.items():
            for phase, own in (standing.mistakes or {}).items():
                counts = f"{own.moves:,}", f"{own.solved:,}"
                costs = _percent(own.mistake_rate), f"{own.boxes_lost:,}", f"{own.blunders:,}"
                rows.append([name, phase, *counts, *costs])
        header = ["Agent", "Phase", "Moves", "Solved", "Mistakes", "Boxes lost", "Blunders"]
        return text_table(header, rows, names=2)

    def save_plot(self, path: AnyPath) -> None:
        """Draws the ratings with their intervals, beside the cross table."""
        width = 0.5 * len(self._opponents)
        height = len(self._standings) * (0.2 if self._settings["panel"] else 0.5)
        with reports.saved_figure(path, 8.5 + width, 1.8 + height) as figure:
            ratings, table = figure.subplots(1, 2, sharey=True, width_ratios=(5, 1 + width))
            self._draw_ratings(ratings)
            self._draw_cross_table(table)
            figure.suptitle(f"{self._results.games:,} games {reports.game_caption(self._settings)}")

    def _draw_ratings(self, axes: Any) -> None:
        value, low, high = np.array([astuple(each.rating) for each in self._standings.values()]).T
        places = range(len(value))
        axes.axvline(0, color="0.8", zorder=0)
        axes.errorbar(value, places, xerr=[value - low, high - value], fmt="o", capsize=4)
        labels = [f"{rank} {plot_label(name)}" for name, rank in self._ranks.items()]
        axes.set_yticks(places, labels)
        axes.set_xlabel(f"Elo above {plot_label(self._results.anchor)}, with 95% intervals")

    def _draw_cross_table(self, axes: Any) -> None:
        rows = self._results.cross_table.values()
        rates = np.array([[row.get(name, np.nan) for name in self._opponents] for row in rows])
        axes.imshow(rates, cmap="RdBu", vmin=-0.4, vmax=1.4, aspect="auto")
        for row, col in np.argwhere(~np.isnan(rates)):
            axes.text(col, row, f"{rates[row, col]:.0%}", ha="center", va="center", fontsize=9)
        axes.set_xticks(range(rates.shape[1]), [self._ranks[name] for name in self._opponents])
        axes.set_xlabel("Finished ahead of")


def standings_table(standings: Mapping[str, Standing], anchor: str | None = None) -> Table:
    """Win rates and ratings, and a column of forfeits if there were any."""
    forfeits = ["Forfeits"] * any(standing.forfeits for standing in standings.values())
    rows = []
    for name, standing in standings.items():
        value, low, high = (f"{round(figure):+}" for figure in astuple(standing.rating))
        rating = ["0", "anchor"] if name == anchor else [value, f"{low} to {high}"]
        forfeited = [f"{standing.forfeits:,}"] * len(forfeits)
        rows.append([name, f"{standing.games:,}", *_rate(standing.win_rate), *forfeited, *rating])
    measure = _measure(next((standing.reward for standing in standings.values()), "win"))
    header = ["Agent", "Games", measure, "95% interval", *forfeits, "Elo", "95% interval"]
    return text_table(header, rows)


def forfeit_lines(results: Results) -> list[str]:
    """Who forfeited how often, and the commonest causes."""
    lines = []
    for name, standing in results.standings.items():
        if standing.forfeits:
            lines.append(f"{name} forfeited {standing.forfeits:,} of {standing.games:,} games:")
            reasons = Counter(game.reason for game in results.forfeits if game.agent == name)
            lines += [f"  {reason}" for reason, _ in reasons.most_common(_REASONS_SHOWN)]
    return lines


def _measure(reward: str) -> str:
    """What a report calls `win_rate`."""
    return "Win rate" if reward == "win" else "Mean share"


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"


def _rate(rate: Estimate) -> list[str]:
    return [f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}"]


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds >= 0.1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"
