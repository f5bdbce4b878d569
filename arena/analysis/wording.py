"""An analysis in words, for the terminal and for Jupyter. Every estimate is marked with a tilde."""

from collections.abc import Iterable

from rich.table import Column, Table

from dab_arena.analysis.findings import Analysis, MoveReview
from dab_env.game import Game
from dab_env.render.seats import SEATS

HEADINGS = ("Move", "Seat", "Line", "Result with best play", "Thrown away", "Best lines")


def moves_table(analysis: Analysis) -> Table:
    """A row for each move, and one for the last position of an unfinished game."""
    game, position = analysis.game, analysis.position
    table = Table(Column(HEADINGS[0], justify="right"), *HEADINGS[1:])
    for review in analysis.reviews:
        table.add_row(*review_cells(game, review))
    if position is not None:
        result, best = "not solved", ""
        if exact := position.exact:
            result, best = (
                result_text(position.seat, exact.margin),
                line_names(game, exact.best_lines),
            )
        elif estimate := position.estimate:
            result, best = (
                chance_text(estimate.win_chance),
                f"~{game.line_name(estimate.best_line)}",
            )
        table.add_row("next", SEATS[position.seat].name, "", result, "", best)
    return table


def review_cells(game: Game, review: MoveReview) -> tuple[str, ...]:
    """A move's row under HEADINGS."""
    played = str(review.number), SEATS[review.seat].name, game.line_name(review.line)
    return *played, *_judgement(game, review)


def _judgement(game: Game, review: MoveReview) -> tuple[str, str, str]:
    if (exact := review.exact) is not None:
        result = result_text(review.seat, exact.line_margins[review.line])
        lines_left = game.lines_left + len(game.moves) - review.number + 1
        is_any = len(exact.best_lines) == lines_left > 1
        best = "any" if is_any else line_names(game, exact.best_lines)
        if not review.boxes_thrown_away:
            return result, "", best
        change = f"{result_text(review.seat, exact.margin)} -> {result}"
        return change, counted(review.boxes_thrown_away, "box"), best
    if (estimate := review.estimate) is not None:
        before, after = chance_text(estimate.win_chance), chance_text(review.chance_after)
        chances = before if after == before else f"{before} -> {after}"
        return chances, "", f"~{game.line_name(estimate.best_line)}"
    return "not solved", "", ""


def result_text(seat: int, margin: int) -> str:
    """Who leads by how much, from `seat`'s margin."""
    return f"{SEATS[seat if margin > 0 else 1 - seat].name} +{abs(margin)}" if margin else "draw"


def chance_text(chance: float | None) -> str:
    """An estimated chance, as a percentage."""
    return "" if chance is None else f"~{chance:.0%}"


def line_names(game: Game, lines: Iterable[int]) -> str:
    """The lines' names in one row."""
    return " ".join(map(game.line_name, lines))


def counted(count: int, noun: str) -> str:
    """`1 box`, or `2 boxes`."""
    plural = "es" if noun.endswith("x") else "s"
    return f"{count} {noun}{'' if count == 1 else plural}"
