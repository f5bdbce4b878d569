"""A tournament's results, and their JSON and CSV files."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from dab_arena.estimates import Estimate
from dab_arena.reports import Report, Section, json_header, write_json
from dab_arena.tournaments.payoffs import Payoffs
from dab_arena.tournaments.report import Layout, standings_table
from dab_env._internal.file_kinds import STANDINGS
from dab_env._internal.files import AnyPath, check_writable, write_atomically

FORMAT = "dots-and-boxes tournament"
VERSION = 1


@dataclass(frozen=True)
class Performance:
    """One agent's games. An agent that holds two seats of a game counts it twice."""

    games: int
    wins: float
    """The sum of its shares. In the ordinary game, a shared first place is a share of a win."""
    shared: int
    """The games in which it got a part of the point, as with a shared first place."""
    win_rate: Estimate
    """Its mean share."""
    by_seat: list[float]
    """The win rate from each seat."""
    margin: float | None
    """Mean boxes ahead of the best other seat, in games without a forfeit."""
    forfeits: int


@dataclass(frozen=True)
class Mistakes:
    """One agent's moves in one phase, against perfect play."""

    moves: int
    solved: int
    """The moves whose exact cost is known. The figures below cover only these."""
    mistakes: int
    """Moves that cost boxes."""
    blunders: int
    """Moves that turned a win into a tie or a loss, or a tie into a loss."""
    boxes_lost: int
    mistake_rate: float | None


@dataclass(frozen=True)
class WorstTable:
    """The rivals against which an agent did worst, over all its seats."""

    rivals: list[str]
    """In their order of play, from the one that moves next after the agent."""
    games: int
    win_rate: Estimate


@dataclass(frozen=True)
class Standing(Performance, Report):
    """One agent's whole tournament."""

    rating: Estimate
    reward: str
    """The name of the reward that scored the games."""
    worst_table: WorstTable | None
    """With three or four players."""
    seconds_per_move: float | None
    mistakes: dict[str, Mistakes] | None
    """By phase, if they were asked for."""

    def sections(self) -> Iterable[Section]:
        return Standings({"": self}).sections()


class Standings(Report, dict[str, Standing]):
    """Standings by name."""

    def sections(self) -> Iterable[Section]:
        rewards = {standing.reward for standing in self.values()}
        yield f"Reward: {', '.join(rewards)}", standings_table(self)


@dataclass(frozen=True)
class LineupResult:
    """The games of one line-up."""

    names: list[str]
    games: int
    agents: dict[str, Performance]


@dataclass(frozen=True)
class ForfeitedGame:
    """A game that an agent lost by failing to move. All the numbers count from 0."""

    agent: str
    lineup: int
    game: int
    seat: int
    reason: str


@dataclass(frozen=True)
class Verdict:
    """The sequential test's outcome. `stronger` is None if the games ran out first."""

    stronger: str | None
    p_value: float


@dataclass(frozen=True)
class Results(Report):
    """A finished tournament. Printing it gives the tables of `dab tournament`."""

    settings: dict[str, Any]
    games: int
    distinct_games: int
    distinct_is_exact: bool
    anchor: str
    """The agent whose rating is 0."""
    standings: dict[str, Standing]
    """By name, the highest rating first. With three or more players, a panel comes last."""
    cross_table: dict[str, dict[str, float]]
    """How often the first agent finished ahead of the second. A tie counts half."""
    lineups: list[LineupResult]
    forfeits: list[ForfeitedGame]
    """The first few of each agent. The standings count them all."""
    verdict: Verdict | None
    forfeited_games: int
    """Games in which some seat forfeited."""
    fingerprints: dict[str, str | None]
    """By name, a digest of the agent's weights and files, or None if it has neither."""
    payoffs: Payoffs | None
    """The payoff table, if it was asked for."""

    def to_dict(self) -> dict[str, Any]:
        """What `save_json` writes: the attributes, under the same names.

        Later releases may add keys, and whatever does not apply is null. Rates go from 0 to 1.
        Seats, games and line-ups count from 0. An estimate has `value`, `low` and `high`. A
        performance has `games`, `wins`, `shared`, `win_rate`, `by_seat`, `margin` and `forfeits`.

        - `format` ("dots-and-boxes tournament"), `version` (1) and `release`.
        - `settings`: `names`, `size`, `players`, `games`, `seed`, `opening`, `gauntlet`,
          `sequential`, `mistakes`, `seconds`, `panel`, `start`, `reward` and `payoffs`.
        - `standings`: by name, a performance with the fields of `Standing`. Its `worst_table` has
          `rivals`, `games` and `win_rate`. Its `mistakes` have, for each phase, `moves`, `solved`,
          `mistakes`, `blunders`, `boxes_lost` and `mistake_rate`.
        - `lineups`: each has `names`, `games`, and in `agents` a performance for each name.
        - `forfeits`: each agent's first 20, with `agent`, `lineup`, `game`, `seat` and `reason`.
        - `verdict`: `stronger`, a name or null, and `p_value`.
        - `payoffs`: `names`, and `values`, `low` and `high` as nested lists.
        """
        content = asdict(self)
        content["standings"] = dict(content["standings"])
        content["payoffs"] = self.payoffs and self.payoffs.to_dict()
        return json_header(FORMAT, VERSION) | content

    def save_json(self, path: AnyPath) -> None:
        """Writes everything."""
        write_json(path, self.to_dict())

    def save_csv(self, path: AnyPath) -> None:
        """Writes the standings, a row an agent."""
        check_writable(path, STANDINGS)
        rows = [_csv_row(name, standing) for name, standing in self.standings.items()]
        text = io.StringIO()
        writer = csv.DictWriter(text, rows[0])
        writer.writeheader()
        writer.writerows(rows)
        # Without a byte order mark, Excel reads anything but ASCII in the local code page.
        write_atomically(path, ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue())

    def save_plot(self, path: AnyPath) -> None:
        """Draws the payoff table, or without one the ratings and the cross table.

        The file is PNG, SVG or PDF. It needs the `plot` extra.
        """
        (self.payoffs or Layout(self)).save_plot(path)

    def sections(self) -> Iterable[Section]:
        return Layout(self).sections()


def _csv_row(name: str, standing: Standing) -> dict[str, Any]:
    row: dict[str, Any] = {"agent": _csv_text(name)}
    for column, estimate in {"rating": standing.rating, "win_rate": standing.win_rate}.items():
        row |= {column: estimate.value, f"{column}_low": estimate.low}
        row |= {f"{column}_high": estimate.high}
    for column in ("games", "wins", "shared", "forfeits", "margin", "seconds_per_move"):
        row[column] = getattr(standing, column)
    row |= {f"win_rate_seat_{seat}": rate for seat, rate in enumerate(standing.by_seat, 1)}
    for phase, mistakes in (standing.mistakes or {}).items():
        row |= {f"{phase}_solved": mistakes.solved, f"{phase}_mistake_rate": mistakes.mistake_rate}
    return row | {"reward": _csv_text(standing.reward)}


def _csv_text(name: str) -> str:
    """The apostrophe stops a spreadsheet from reading a name as a formula, a number or a date."""
    return name if name[:1].isalpha() else f"'{name}"
