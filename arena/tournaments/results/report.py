"""A tournament's results as tables."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dab_arena.estimates import Estimate
from dab_arena.tournaments.results.summary import (
    Performance,
    Results,
    Standing,
    cross_table_columns,
)
from dab_env._internal.escaping import printable

UNLIMITED_WIDTH = 10_000
_WIDTH, _NAME_WIDTH, _CELL_WIDTH = 80, 24, 8
_MOST_LINEUPS = 30
_REASONS_SHOWN = 3
_NOTHING = "-"


def as_text(results: Results) -> str:
    """The report, with no colour and no line folded."""
    text = io.StringIO()
    print_report(results, Console(file=text, width=UNLIMITED_WIDTH, color_system=None))
    return text.getvalue().rstrip()


def print_report(results: Results, console: Console) -> None:
    """Prints every table that has something to say."""
    for place, (title, content) in enumerate(sections(results)):
        console.print(Text("\n" * bool(place) + title, "bold"))
        console.print(content)


def sections(results: Results) -> Iterator[tuple[str, Table | Text]]:
    """Each title, and what stands under it."""
    players = results.settings["players"]
    none_played = results.forfeited_games == results.games
    if none_played:
        title = "Every game was forfeited, so the figures below say nothing of strength"
        yield title, Text(forfeits_text(results))
    yield _summary(results), standings_table(results.standings, results.anchor)
    yield "Win rate by seat, mean margin in boxes, and time a move", _details(results)
    if len(results.standings) > 2:
        measure = "win rate against" if players == 2 else "how often it finished ahead of"
        title = f"Cross table: for each row's agent, {measure} each column's"
        columns = (_WIDTH - _NAME_WIDTH) // _CELL_WIDTH
        for first in range(0, len(cross_table_columns(results)), columns):
            yield "Continued" if first else title, _cross_table(results, first, columns)
    if 1 < len(results.lineups) <= _MOST_LINEUPS:
        yield "By line-up", _lineups(results)
    if results.settings["mistakes"]:
        yield "Mistakes, among the moves that could be solved", _mistakes(results)
    if results.forfeits and not none_played:
        yield "Forfeits", Text(forfeits_text(results))
    if verdict := results.verdict:
        outcome = "Neither agent was shown to be stronger"
        if verdict.stronger is not None:
            outcome = f"{printable(verdict.stronger)} is stronger"
        after = f"after {results.games:,} games (p = {verdict.p_value:.2g})"
        yield "Sequential test", Text(f"{outcome} {after}.")


def _summary(results: Results) -> str:
    settings = results.settings
    rows, cols = settings["size"]
    distinct = f"{'' if results.distinct_is_exact else 'about '}{results.distinct_games:,}"
    start = f"\nStart: {settings['start']}" if settings.get("start") else ""
    return (
        f"{results.games:,} games ({distinct} distinct) on {rows}×{cols}, "
        f"{settings['players']} players, {settings['opening']} opening lines, "
        f"seed {settings['seed']}{start}"
    )


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> Table:
    """The first few columns hold names, which fold if they must and are never read as markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(header):
        is_name = place < names
        table.add_column(
            Text(title),
            justify="left" if is_name else "right",
            overflow="fold",
            no_wrap=not is_name,
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _rate(rate: Estimate) -> list[str]:
    return [f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}"]


def _by_seat(performance: Performance) -> list[str]:
    return [f"{rate:.1%}" for rate in performance.by_seat]


def _seat_titles(results: Results) -> list[str]:
    return [f"Seat {seat + 1}" for seat in range(results.settings["players"])]


def standings_table(standings: Mapping[str, Standing], anchor: str | None = None) -> Table:
    """Win rates and ratings, with the forfeits between them if there were any."""
    forfeits = ["Forfeits"] * any(standing.forfeits for standing in standings.values())
    rows = []
    for name, standing in standings.items():
        value, low, high = (f"{round(figure):+}" for figure in vars(standing.rating).values())
        rating = ["0", "anchor"] if name == anchor else [value, f"{low} to {high}"]
        forfeited = [f"{standing.forfeits:,}"] * len(forfeits)
        rows.append([name, f"{standing.games:,}", *_rate(standing.win_rate), *forfeited, *rating])
    header = ["Agent", "Games", "Win rate", "95% interval", *forfeits, "Elo", "95% interval"]
    return text_table(header, rows)


def _details(results: Results) -> Table:
    rows = [
        [
            name,
            *_by_seat(standing),
            _NOTHING if standing.margin is None else f"{standing.margin:+.1f}",
            _duration(standing.seconds_per_move),
        ]
        for name, standing in results.standings.items()
    ]
    return text_table(["Agent", *_seat_titles(results), "Margin", "Time"], rows)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return _NOTHING
    if seconds >= 0.1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def _cross_table(results: Results, first: int, columns: int) -> Table:
    names = cross_table_columns(results)[first : first + columns]
    rows = [
        [f"{rank}. {name}", *(f"{row[other]:.1%}" if other in row else _NOTHING for other in names)]
        for rank, (name, row) in enumerate(results.cross_table.items(), 1)
    ]
    ranked = list(results.standings)
    return text_table(["Agent", *(f"{ranked.index(name) + 1}." for name in names)], rows)


def _lineups(results: Results) -> Table:
    rows = []
    has_challengers = results.settings["gauntlet"] or results.settings.get("panel")
    for lineup in results.lineups:
        ranked = [name for name in results.standings if name in lineup.agents]
        # With two agents, one's estimates imply the other's.
        shown = ranked if len(ranked) > 2 else [min(ranked, key=lineup.names.count)]
        for name in lineup.names[:1] if has_challengers else shown:
            seats = Counter(lineup.names) - Counter([name])
            others = (other if held == 1 else f"{held} × {other}" for other, held in seats.items())
            own = lineup.agents[name]
            rows.append([name, ", ".join(others), *_rate(own.win_rate), *_by_seat(own)])
    header = ["Agent", "Against", "Win rate", "95% interval", *_seat_titles(results)]
    return text_table(header, rows, names=2)


def _mistakes(results: Results) -> Table:
    rows = [
        [
            name,
            phase,
            *(f"{count:,}" for count in (own.moves, own.solved)),
            _NOTHING if own.mistake_rate is None else f"{own.mistake_rate:.1%}",
            *(f"{count:,}" for count in (own.boxes_lost, own.blunders)),
        ]
        for name, standing in results.standings.items()
        for phase, own in (standing.mistakes or {}).items()
    ]
    header = ["Agent", "Phase", "Moves", "Solved", "Mistakes", "Boxes lost", "Blunders"]
    return text_table(header, rows, names=2)


def forfeits_text(results: Results) -> str:
    """Who forfeited how often, and the commonest causes."""
    lines = []
    for name, standing in results.standings.items():
        if standing.forfeits:
            lines.append(f"{name} forfeited {standing.forfeits:,} of {standing.games:,} games:")
            reasons = Counter(game.reason for game in results.forfeits if game.agent == name)
            lines += [f"  {reason}" for reason, _ in reasons.most_common(_REASONS_SHOWN)]
    return "\n".join(map(printable, lines))
