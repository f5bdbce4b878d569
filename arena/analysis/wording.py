"""An analysis's figures in words, and its table of moves. Every estimate is marked with a tilde."""

from collections.abc import Iterable, Mapping, Sequence

from rich.table import Column, Table

from dab_arena.analysis.findings import Analysis, Position
from dab_arena.analysis.opinions import Opinion
from dab_arena.reports import counted, text_table
from dab_env.game import Game
from dab_env.seats import SEATS

COLOURS = tuple(seat.name for seat in SEATS)


def moves_table(analysis: Analysis) -> Table:
    """A row for each move, and one for the last position of an unfinished game."""
    game, position, losing_move = analysis.game, analysis.position, analysis.losing_move
    headings = "Seat", "Line", "Result with best play", "Thrown away"
    table = Table(
        Column("Move", justify="right", no_wrap=True),
        *(Column(heading, no_wrap=True) for heading in headings),
        Column("Best lines", ratio=1),
        box=None,
        pad_edge=False,
    )
    for move in analysis.reviews:
        before, after, lost = _value(move), _value(move, move.line), move.boxes_thrown_away
        lines_left = game.lines_left + len(game.moves) - move.number + 1
        style = "yellow" if lost or move.play_outs else "" if move.exact else "dim"
        table.add_row(
            *(str(move.number), COLOURS[move.seat], game.line_name(move.line)),
            before if after == before else f"{before} -> {after}",
            counted(lost, "box") if lost else "",
            _best_lines(game, move, lines_left),
            style="bold red" if move is losing_move else style,
        )
    if position is not None:
        best = _best_lines(game, position, game.lines_left)
        table.add_row("next", COLOURS[position.seat], "", _value(position), "", best)
    return table


def opinions_table(analysis: Analysis, opinions: Sequence[Opinion]) -> Table:
    """An agent's line and value in each position, beside the exact ones where they are known."""
    rows, positions = [], [*analysis.reviews, *filter(None, [analysis.position])]
    for number, (position, opinion) in enumerate(zip(positions, opinions, strict=True), 1):
        row = {"Move": "next" if position is analysis.position else str(number)}
        row |= {"Seat": COLOURS[position.seat], "Its line": analysis.game.line_name(opinion.line)}
        solved = position.exact or position.equilibrium
        row["Is best"] = ("yes" if opinion.line in solved.best_lines else "no") if solved else ""
        if policy := opinion.policy:
            row["Its policy"] = f"{policy[opinion.line]:.0%}"
            on_best = sum(policy[line] for line in solved.best_lines) if solved else None
            row["On best"] = "" if on_best is None else f"{on_best:.0%}"
        if opinion.values:
            row["Its value"] = f"{opinion.values[position.seat]:.0%}"
        row["Exact value"] = exact_text(position)
        rows.append(row)
    return text_table(list(rows[0]), [list(row.values()) for row in rows], names=4)


def policy_table(game: Game, position: Position, policy: Mapping[int, float]) -> Table:
    """Each undrawn line's probability, the greatest first, beside its exact value."""
    rows = [
        [game.line_name(line), f"{policy[line]:.1%}", exact_text(position, line)]
        for line in sorted(policy, key=lambda line: -policy[line])
    ]
    return text_table(["Line", "Its policy", "Exact value"], rows)


def exact_text(position: Position, line: int | None = None) -> str:
    """The perfect result or the mover's share in the equilibrium, now or after `line`."""
    if exact := position.exact:
        margin = exact.margin if line is None else exact.line_margins.get(line)
        return "" if margin is None else margin_text(position.seat, margin)
    if found := position.equilibrium:
        return f"{found.shares[position.seat] if line is None else found.line_shares[line]:.0%}"
    return ""


def _value(position: Position, line: int | None = None) -> str:
    """What the position is worth, or what it is worth after `line`."""
    if position.exact:
        return exact_text(position, line)
    if estimate := position.estimate:
        if line is not None and estimate.play_outs:  # Any other change is too noisy to show.
            return chance_text(estimate.line_chances[line])
        return chance_text(estimate.win_chance)
    return "not solved"


def _best_lines(game: Game, position: Position, lines_left: int) -> str:
    if exact := position.exact:
        best = exact.best_lines
        return "any" if len(best) == lines_left > 1 else line_names(game, best)
    return f"~{game.line_name(position.estimate.best_line)}" if position.estimate else ""


def margin_text(seat: int, margin: int) -> str:
    """`seat`'s margin for a table, as in `Blue +3`."""
    return f"{COLOURS[seat if margin > 0 else 1 - seat]} +{abs(margin)}" if margin else "draw"


def outcome_text(seat: int, margin: int, names: Sequence[str]) -> str:
    """`seat`'s margin for a sentence, as in `Blue wins by 3`."""
    winner = names[seat if margin > 0 else 1 - seat]
    return f"{winner} wins by {abs(margin)}" if margin else "it is a draw"


def chance_text(chance: float) -> str:
    """An estimated chance as a percentage. It is never 0% or 100%, which would claim a proof."""
    return f"~{min(0.99, max(0.01, chance)):.0%}"


def line_names(game: Game, lines: Iterable[int]) -> str:
    """The lines' names in one row."""
    return " ".join(map(game.line_name, lines))
