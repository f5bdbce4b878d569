"""A game's analysis as a lesson, for both the console and the browser. Estimates carry a tilde."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dab_agents.solver import Solver
from dab_app.explanations import boxes, plainest, proven_reason, reason
from dab_arena.analysis import Analysis, MoveReview, analyze
from dab_env.game import Game

_TABLE_MB = 32
_NOTABLE_DROP = 0.1


class Step(NamedTuple):
    """A move, and the position in which it was made."""

    seat: int
    line: int
    exact: bool
    win_probability: float
    """The mover's, before the move. If it is `exact`: 1, 0.5 or 0 with perfect play."""
    better_line: int | None
    outlook: str
    """Who was winning before the move."""
    comment: str


class Review(NamedTuple):
    """Every move of a game, and the one to look at first."""

    steps: list[Step]
    key_step: int | None
    """The index of the move that lost the game, or else of the loser's worst."""
    verdict: str


def review(game: Game, names: Sequence[str], seconds: float) -> Review:
    """Analyses for about `seconds`, and calls the seats by `names`."""
    analysis = analyze(game, 0.5 * seconds, 0.35 * seconds, _TABLE_MB)
    key_move, verdict = _verdict(analysis, names)

    def key_reason(position: Game, line: int) -> str:
        return proven_reason(position, line, Solver(_TABLE_MB), time.monotonic() + 0.15 * seconds)

    position, steps = Game(game.size, game.players, start=game.start), []
    for move in analysis.reviews:
        if move.exact:
            why = key_reason if move is key_move else reason
            steps.append(_exact_step(position, move, names, why))
        else:
            steps.append(_estimated_step(position, move, names))
        position.play(move.line)
    return Review(steps, key_move.number - 1 if key_move else None, verdict)


def _exact_step(
    game: Game, move: MoveReview, names: Sequence[str], why: Callable[[Game, int], str]
) -> Step:
    assert move.exact
    before, after = move.exact.margin, move.exact.line_margins[move.line]

    def result(margin: int) -> str:
        winner = names[move.seat if margin > 0 else 1 - move.seat]
        return f"{winner} wins by {abs(margin)}" if margin else "it is a draw"

    better, comment = None, "No line was better."
    if lost := move.boxes_thrown_away:
        better = plainest(game, list(move.exact.best_lines))
        comment = (
            f"That throws away {boxes(lost)}: now {result(after)}. "
            f"{game.line_name(better)} was better. {why(game, better)}"
        )
    outlook = f"Exact: with perfect play, {result(before)}."
    return Step(
        move.seat, move.line, True, (before > 0) + (before == 0) / 2, better, outlook, comment
    )


def _estimated_step(game: Game, move: MoveReview, names: Sequence[str]) -> Step:
    assert move.estimate
    chance, best = move.estimate.win_chance, move.estimate.best_line
    better, comment = None, "The expert sees nothing much better."
    if move.chance_thrown_away >= _NOTABLE_DROP and best != move.line:
        better = best
        comment = (
            f"That lowers it to {_percent(chance - move.chance_thrown_away)}. "
            f"The expert prefers {game.line_name(best)}. {reason(game, best)}"
        )
    outlook = f"Estimate: {names[move.seat]} has a {_percent(chance)} chance to win."
    return Step(move.seat, move.line, False, chance, better, outlook, comment)


def _verdict(analysis: Analysis, names: Sequence[str]) -> tuple[MoveReview | None, str]:
    def where(move: MoveReview) -> str:
        return f"move {move.number}, {analysis.game.line_name(move.line)}"

    if move := analysis.losing_move:
        return move, f"{names[move.seat]} lost the game at {where(move)}."
    if suspects := analysis.suspect_moves:
        move = max(suspects, key=lambda move: move.chance_thrown_away)
        return move, f"By estimate, {names[move.seat]} went most wrong at {where(move)}."
    solved = [move for move in analysis.reviews if move.exact]
    if not solved:
        return None, "No move stands out, by estimate."
    verdict, seats = "Nobody lost.", analysis.losers or [0, 1]
    if analysis.losers:
        since = "from the start" if solved[0].number == 1 else f"before move {solved[0].number}"
        verdict = f"Against perfect play, {names[seats[0]]} was lost {since}."
    mistakes = [move for move in solved if move.seat in seats and move.boxes_thrown_away]
    if not mistakes:
        return None, verdict
    move = max(mistakes, key=lambda move: move.boxes_thrown_away or 0)
    return move, f"{verdict} The costliest solved mistake of {names[move.seat]} was {where(move)}."


def _percent(probability: float) -> str:
    return f"~{min(0.99, max(0.01, probability)):.0%}"
