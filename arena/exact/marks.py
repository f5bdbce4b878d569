"""An exam's marks, and their tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from rich.text import Text

from dab_arena.estimates import Estimate
from dab_arena.reports import Report, Section, counted, plain_text, text_table
from dab_env.game import Game
from dab_env.render import board_text, status_text

FORMAT = "dots-and-boxes exam"
VERSION = 1
_REASONS_SHOWN = 3
_MARKS = ("Optimal", "Win kept", "Boxes lost")


@dataclass(frozen=True)
class Marks:
    """How an agent did in some positions. A forfeit is marked as the worst line would be."""

    positions: int
    optimal_rate: Estimate
    won_positions: int
    """The positions that are won, and where some line would give the win away."""
    win_kept_rate: Estimate | None
    """The share of those in which the game is still won, or None if there are none."""
    boxes_lost: Estimate
    """The mean for a position."""


@dataclass(frozen=True)
class WrongAnswer:
    """A line that cost boxes."""

    position: int
    """Its index in the suite, from 0."""
    moves: list[int]
    line: int
    best_lines: list[int]
    boxes_lost: int
    gave_away_win: bool
    phase: str
    skill: str | None


@dataclass(frozen=True)
class ExamResult(Marks, Report):
    """One agent's exam. Printing it gives the tables of `dab exam`."""

    agent: str
    size: tuple[int, int]
    suite_version: int
    suite_positions: int
    seed: int
    by_phase: dict[str, Marks]
    by_skill: dict[str, Marks]
    forfeits: dict[str, int]
    """How many positions got no legal line, by reason."""
    worst: list[WrongAnswer] = field(repr=False)
    """The costliest lines, those that gave away a win first."""

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        return asdict(self)

    def sections(self) -> Iterable[Section]:
        return exam_report([self])


def exam_report(
    results: Sequence[ExamResult], worst: int = 0, ascii_only: bool = False
) -> Iterator[Section]:
    """Each agent's marks and its `worst` positions, for exams on one board."""
    first = results[0]
    count = f"{first.suite_positions:,} positions"
    if first.positions < first.suite_positions:
        count = f"the first {first.positions:,} of {count}"
    board = "×".join(map(str, first.size))
    title = f"Exam suite {first.suite_version} on {board}, {count}, seed {first.seed}"
    yield title, Text("Brackets hold 95% intervals.")
    for result in results:
        groups = {"all": result, **result.by_phase, **result.by_skill}
        rows = [[_words(name), f"{of.positions:,}", *_cells(of)] for name, of in groups.items()]
        yield result.agent, text_table(["Positions", "", *_MARKS], rows)
        if result.forfeits:
            yield _forfeits(result)
        for wrong in result.worst[:worst]:
            yield _wrong_answer(Game(result.size, 2, wrong.moves), wrong, ascii_only)
    if len(results) > 1:
        rows = [[result.agent, *_cells(result)] for result in results]
        yield "Together", text_table(["Agent", *_MARKS], rows)


def _words(name: str) -> str:
    """A phase or skill as the tables spell it."""
    return name.replace("double_", "double-").replace("_", " ")


def _cells(marks: Marks) -> list[str]:
    lost = marks.boxes_lost
    boxes = f"{lost.value:.2f} ({lost.low:.2f}-{lost.high:.2f})"
    return [_percent(marks.optimal_rate), _percent(marks.win_kept_rate), boxes]


def _percent(rate: Estimate | None) -> str:
    if rate is None:
        return "-"
    return f"{rate.value:.1%} ({100 * rate.low:.1f}-{100 * rate.high:.1f})"


def _forfeits(result: ExamResult) -> Section:
    total = f"{sum(result.forfeits.values()):,} of {result.positions:,}"
    reasons = [f"  {count:,}: {reason}" for reason, count in result.forfeits.items()]
    title = f"It forfeited {total} positions, each marked as its worst line:"
    return title, plain_text(*reasons[:_REASONS_SHOWN])


def _wrong_answer(game: Game, wrong: WrongAnswer, ascii_only: bool) -> Section:
    kind = ", ".join(_words(name) for name in (wrong.phase, wrong.skill) if name)
    cost = counted(wrong.boxes_lost, "box") + " and the win" * wrong.gave_away_win
    best = ", ".join(map(game.line_name, wrong.best_lines))
    verdict = Text(f"{game.line_name(wrong.line)} lost {cost}. Best: {best}")
    parts = board_text(game, ascii_only), status_text(game, ascii_only), verdict
    return f"Position {wrong.position} ({kind})", Text("\n").join(parts)
