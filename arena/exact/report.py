"""Exams and exploitability as tables for a terminal, and as JSON."""

import io
import json
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.text import Text

from dab_arena.estimates import Estimate
from dab_arena.exact.exam import ExamResult, Marks, WrongAnswer
from dab_arena.exact.exploit import SeatExploitability
from dab_arena.tournaments.results.report import text_table
from dab_env._internal.escaping import printable
from dab_env.game import Game
from dab_env.render.seats import SEATS
from dab_env.render.text import board_text, status_text

WIDTH = 80
_REASONS_SHOWN = 3
_SKILL_NAMES = {
    "double_cross": "double-cross",
    "take_all": "take all",
    "sacrifice": "sacrifice",
    "which_piece": "which piece",
}


def as_text(report: RenderableType) -> str:
    """A report with no colour."""
    text = io.StringIO()
    Console(file=text, width=WIDTH, color_system=None).print(report)
    return text.getvalue().rstrip()


def as_json(kind: str, format_version: int, **content: Any) -> str:
    """The text of a results file, which says what it is and which release wrote it."""
    about = {"format": kind, "version": format_version, "release": version("dots-and-boxes-rl")}
    return json.dumps(about | content, indent=2, allow_nan=False) + "\n"


def exam_report(results: Sequence[ExamResult], worst: int = 0, ascii_only: bool = False) -> Group:
    """Each agent's marks and its `worst` positions, for exams on one board."""
    first = results[0]
    count = f"{first.suite_positions:,} positions"
    if first.positions < first.suite_positions:
        count = f"the first {first.positions:,} of {count}"
    board = "×".join(map(str, first.size))
    title = f"Exam suite {first.suite_version} on {board}, {count}, seed {first.seed}"
    parts: list[RenderableType] = [Text(title, "bold"), Text("Brackets hold 95% intervals.")]
    for result in results:
        parts += _heading(result.agent), _marks_table(result), *_forfeits(result)
        for wrong in result.worst[:worst]:
            parts += _wrong_answer(result, wrong, ascii_only)
    if len(results) > 1:
        rows = [[result.agent, *_cells(result)[1:]] for result in results]
        parts += (
            _heading("Together"),
            text_table(["Agent", "Optimal", "Win kept", "Boxes lost"], rows),
        )
    return Group(*parts)


def exploit_report(name: str, seed: int, seats: Sequence[SeatExploitability]) -> Group:
    """What each seat is sure of, and the game that shows it."""
    board = "×".join(map(str, seats[0].game.size))
    title = f"{printable(name)} against its best response on {board}, seed {seed}"
    rows = [
        [
            f"{seat.seat + 1}. {SEATS[seat.seat].name}",
            _signed(seat.guaranteed_margin) + " or less" * (not seat.is_exact),
            _signed(seat.perfect_margin),
            str(seat.gap),
            f"{seat.positions:,}",
        ]
        for seat in seats
    ]
    header = ["Seat", "Sure margin", "Perfect margin", "Gap", "Positions asked"]
    parts: list[RenderableType] = [Text(title, "bold"), text_table(header, rows)]
    if not all(seat.is_exact for seat in seats):
        parts.append(Text("\nIt answered some position in two ways, so a worse game may exist."))
    elif not any(seat.gap or seat.forfeit for seat in seats):
        parts.append(Text("\nThere is nothing to exploit."))
    for seat in seats:
        if seat.gap or seat.forfeit:
            parts += _heading(f"Its worst game as {SEATS[seat.seat].name}"), *_worst_game(seat)
    return Group(*parts)


def _worst_game(seat: SeatExploitability) -> Iterator[Text]:
    if seat.game.moves:
        yield Text(" ".join(map(seat.game.line_name, seat.game.moves)))
    if seat.forfeit:
        yield Text(f"It then {printable(seat.forfeit)}, and so takes no more boxes.")


def _heading(title: str) -> Text:
    return Text(f"\n{printable(title)}", "bold")


def _marks_table(result: ExamResult) -> RenderableType:
    groups = {"all": result, **result.by_phase}
    groups |= {_SKILL_NAMES[skill]: marks for skill, marks in result.by_skill.items()}
    rows = [[name, *_cells(marks)] for name, marks in groups.items()]
    return text_table(["Positions", "", "Optimal", "Win kept", "Boxes lost"], rows)


def _cells(marks: Marks) -> list[str]:
    lost = marks.boxes_lost
    return [
        f"{marks.positions:,}",
        _percent(marks.optimal_rate),
        _percent(marks.win_kept_rate),
        f"{lost.value:.2f} ({lost.low:.2f}-{lost.high:.2f})",
    ]


def _percent(rate: Estimate | None) -> str:
    if rate is None:
        return "-"
    return f"{rate.value:.1%} ({100 * rate.low:.1f}-{100 * rate.high:.1f})"


def _forfeits(result: ExamResult) -> Iterator[Text]:
    if result.forfeits:
        total = f"{sum(result.forfeits.values()):,} of {result.positions:,}"
        yield Text(f"It forfeited {total} positions, each marked as its worst line:")
        for reason, count in list(result.forfeits.items())[:_REASONS_SHOWN]:
            yield Text(f"  {count:,}: {printable(reason)}")


def _wrong_answer(result: ExamResult, wrong: WrongAnswer, ascii_only: bool) -> Iterator[Text]:
    game = Game(result.size, 2, wrong.moves)
    kind = ", ".join(filter(None, (wrong.phase, _SKILL_NAMES.get(wrong.skill or ""))))
    cost = _boxes(wrong.boxes_lost) + " and the win" * wrong.gave_away_win
    best = ", ".join(map(game.line_name, wrong.best_lines))
    yield Text(f"\nPosition {wrong.position} ({kind})")
    yield board_text(game, ascii_only)
    yield status_text(game, ascii_only)
    yield Text(f"{game.line_name(wrong.line)} lost {cost}. Best: {best}")


def _signed(margin: int) -> str:
    return f"{margin:+}" if margin else "0"


def _boxes(count: int) -> str:
    return f"{count} box" if count == 1 else f"{count} boxes"
