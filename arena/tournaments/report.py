"""A tournament's results as tables, and as a picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.table import Table

from dab_arena.estimates import Estimate
from dab_arena.reports import (
    Section,
    game_caption,
    plain_text,
    plot_label,
    saved_figure,
    text_table,
)
from dab_env._internal.files import AnyPath

if TYPE_CHECKING:
    from dab_arena.tournaments.results import Performance, Results, Standing

_CROSS_TABLE_COLUMNS = 7
"""This many fit in 80 characters, beside the names."""
_MOST_LINEUPS_SHOWN = 30
_REASONS_SHOWN = 3


def sections(results: Results) -> Iterator[Section]:
    """The tables that apply to this tournament, with their titles."""
    players = results.settings["players"]
    none_played = results.forfeited_games == results.games
    if none_played:
        title = "Every game was forfeited, so the figures below say nothing of strength"
        yield title, plain_text(*forfeit_lines(results))
    ranked = dict(results.standings)
    panel = {name: ranked.pop(name) for name in _unranked(results)}
    yield _summary(results), standings_table(ranked, results.anchor)
    if panel:
        title = "The panel is not ranked with them: each member holds all the other seats"
        yield title, standings_table(panel, results.anchor)
    reward = results.settings["reward"]
    yield f"{_measure(reward)} by seat, mean margin in boxes, and time a move", _details(results)
    if len(results.standings) > 2:
        measure = "win rate against" if players == 2 else "how often it finished ahead of"
        if reward != "win":
            measure = "how often it got a larger share than"
        title = f"Cross table: for each row's agent, {measure} each column's"
        columns = _opponents(results)
        for first in range(0, len(columns), _CROSS_TABLE_COLUMNS):
            shown = columns[first : first + _CROSS_TABLE_COLUMNS]
            yield "Continued" if first else title, _cross_table(results, shown)
    if players > 2:
        yield "Each agent's worst table, with the rivals in order of play", _worst_tables(results)
    if results.payoffs:
        yield from results.payoffs.sections()
    elif 1 < len(results.lineups) <= _MOST_LINEUPS_SHOWN:
        yield "By line-up", _lineups(results)
    if results.settings["mistakes"]:
        yield "Mistakes, among the moves that could be solved", _mistakes(results)
    if results.forfeits and not none_played:
        yield "Forfeits", plain_text(*forfeit_lines(results))
    if verdict := results.verdict:
        outcome = "Neither agent was shown to be stronger"
        if verdict.stronger is not None:
            outcome = f"{verdict.stronger} is stronger"
        after = f"after {results.games:,} games (p = {verdict.p_value:.2g})"
        yield "Sequential test", plain_text(f"{outcome} {after}.")


def _summary(results: Results) -> str:
    settings = results.settings
    rows, cols = settings["size"]
    distinct = f"{'' if results.distinct_is_exact else 'about '}{results.distinct_games:,}"
    start = f"\nStart: {settings['start']}" if settings["start"] else ""
    return (
        f"{results.games:,} games ({distinct} distinct) on {rows}×{cols}, "
        f"{settings['players']} players, {settings['opening']} opening lines, "
        f"seed {settings['seed']}, reward {settings['reward']}{start}"
    )


def _measure(reward: str) -> str:
    """What a report calls `win_rate`."""
    return "Win rate" if reward == "win" else "Mean share"


def _opponents(results: Results) -> list[str]:
    """The cross table's columns: the panel if there is one, and otherwise every agent."""
    return [name for name in results.standings if name in (results.settings["panel"] or [name])]


def _unranked(results: Results) -> list[str]:
    """The panel, if its members hold several seats and so cannot be ranked with the rest."""
    is_apart = results.settings["panel"] and results.settings["players"] > 2
    return _opponents(results) if is_apart else []


def _ranks(results: Results) -> dict[str, str]:
    """Each agent's number in tables and pictures, such as `2.`, or `P2` if it is unranked."""
    ranks = {name: f"{rank}." for rank, name in enumerate(results.standings, 1)}
    return ranks | {name: f"P{number}" for number, name in enumerate(_unranked(results), 1)}


def _rate(rate: Estimate) -> list[str]:
    return [f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}"]


def _by_seat(performance: Performance) -> list[str]:
    return [f"{rate:.1%}" for rate in performance.by_seat]


def _seat_titles(results: Results) -> list[str]:
    return [f"Seat {seat + 1}" for seat in range(results.settings["players"])]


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


def _details(results: Results) -> Table:
    rows = [
        [
            name,
            *_by_seat(standing),
            "-" if standing.margin is None else f"{standing.margin:+.1f}",
            _duration(standing.seconds_per_move),
        ]
        for name, standing in results.standings.items()
    ]
    return text_table(["Agent", *_seat_titles(results), "Margin", "Time"], rows)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds >= 0.1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def _cross_table(results: Results, names: list[str]) -> Table:
    ranks = _ranks(results)
    rows = [
        [
            f"{ranks[name]} {name}",
            *(f"{row[other]:.1%}" if other in row else "-" for other in names),
        ]
        for name, row in results.cross_table.items()
    ]
    return text_table(["Agent", *(ranks[name] for name in names)], rows)


def _worst_tables(results: Results) -> Table:
    rows = [
        [name, ", ".join(worst.rivals), f"{worst.games:,}", *_rate(worst.win_rate)]
        for name, standing in results.standings.items()
        if (worst := standing.worst_table)
    ]
    header = ["Agent", "Against", "Games", _measure(results.settings["reward"]), "95% interval"]
    return text_table(header, rows, names=2)


def _lineups(results: Results) -> Table:
    rows = []
    has_challengers = results.settings["gauntlet"] or results.settings["panel"]
    for lineup in results.lineups:
        ranked = [name for name in results.standings if name in lineup.agents]
        # With two agents, one's win rate determines the other's, so only one is shown.
        shown = ranked if len(ranked) > 2 else [min(ranked, key=lineup.names.count)]
        for name in lineup.names[:1] if has_challengers else shown:
            seats = Counter(lineup.names) - Counter([name])
            others = (other if held == 1 else f"{held} × {other}" for other, held in seats.items())
            own = lineup.agents[name]
            rows.append([name, ", ".join(others), *_rate(own.win_rate), *_by_seat(own)])
    measure = _measure(results.settings["reward"])
    header = ["Agent", "Against", measure, "95% interval", *_seat_titles(results)]
    return text_table(header, rows, names=2)


def _mistakes(results: Results) -> Table:
    rows = [
        [
            name,
            phase,
            *(f"{count:,}" for count in (own.moves, own.solved)),
            "-" if own.mistake_rate is None else f"{own.mistake_rate:.1%}",
            *(f"{count:,}" for count in (own.boxes_lost, own.blunders)),
        ]
        for name, standing in results.standings.items()
        for phase, own in (standing.mistakes or {}).items()
    ]
    header = ["Agent", "Phase", "Moves", "Solved", "Mistakes", "Boxes lost", "Blunders"]
    return text_table(header, rows, names=2)


def forfeit_lines(results: Results) -> list[str]:
    """Who forfeited how often, and the commonest causes."""
    lines = []
    for name, standing in results.standings.items():
        if standing.forfeits:
            lines.append(f"{name} forfeited {standing.forfeits:,} of {standing.games:,} games:")
            reasons = Counter(game.reason for game in results.forfeits if game.agent == name)
            lines += [f"  {reason}" for reason, _ in reasons.most_common(_REASONS_SHOWN)]
    return lines


def save_plot(results: Results, path: AnyPath) -> None:
    """Draws the ratings with their intervals, beside the cross table."""
    width = 0.5 * len(_opponents(results))
    height = len(results.standings) * (0.2 if results.settings["panel"] else 0.5)
    with saved_figure(path, 8.5 + width, 1.8 + height) as figure:
        ratings, table = figure.subplots(1, 2, sharey=True, width_ratios=(5, 1 + width))
        _draw_ratings(ratings, results)
        _draw_cross_table(table, results)
        figure.suptitle(f"{results.games:,} games {game_caption(results.settings)}")


def _draw_ratings(axes: Any, results: Results) -> None:
    value, low, high = np.array([astuple(each.rating) for each in results.standings.values()]).T
    places = range(len(value))
    axes.axvline(0, color="0.8", zorder=0)
    axes.errorbar(value, places, xerr=[value - low, high - value], fmt="o", capsize=4)
    axes.set_yticks(
        places, [f"{rank} {plot_label(name)}" for name, rank in _ranks(results).items()]
    )
    axes.set_xlabel(f"Elo above {plot_label(results.anchor)}, with 95% intervals")


def _draw_cross_table(axes: Any, results: Results) -> None:
    names, columns = list(results.standings), _opponents(results)
    rates = np.array([[results.cross_table[a].get(b, np.nan) for b in columns] for a in names])
    axes.imshow(rates, cmap="RdBu", vmin=-0.4, vmax=1.4, aspect="auto")
    for row, col in np.argwhere(~np.isnan(rates)):
        axes.text(col, row, f"{rates[row, col]:.0%}", ha="center", va="center", fontsize=9)
    axes.set_xticks(range(len(columns)), [_ranks(results)[name] for name in columns])
    axes.set_xlabel("Finished ahead of")
