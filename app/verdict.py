"""The verdict on an analysed game: where it was decided, and who went wrong where."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from dab_app.explanations import simplest_line
from dab_arena.analysis import Analysis, MoveReview

CUT_SHORT = "The review was cut short, so it may have missed a mistake."


class Remark(NamedTuple):
    """A sentence of a verdict, and the move that it is about, if any."""

    text: str
    move: MoveReview | None = None


def verdict(analysis: Analysis, names: Sequence[str]) -> Iterator[Remark]:
    """Where the game was won or lost. A move that lost its player's own chance comes first."""
    decided, losers = decision(analysis, names), analysis.losers
    solved = [move for move in analysis.judged if move.exact]
    is_own_loss = decided and decided.move and decided.move.chance_thrown_away
    remarks = [decided] if is_own_loss or analysis.losing_move else []
    for move in sorted(analysis.suspect_moves, key=lambda move: -move.chance_thrown_away):
        if not (decided and decided.move is move):
            remarks.append(worst_mistake(analysis, names, [move.seat]))
    if solved and not remarks:
        since = "from the start" if solved[0].number == 1 else f"before move {solved[0].number}"
        lost = f"was lost {since} against perfect play."
        remarks.append(Remark(f"{names[losers[0]]} {lost}" if losers else "Nobody lost."))
        remarks.append(worst_mistake(analysis, names, losers or [0, 1]))
    if decided not in remarks:
        remarks.append(decided)
    if not any(remarks):  # An unfinished game of three or four has no losers yet.
        remarks.append(worst_mistake(analysis, names, range(analysis.game.players)))
    yield from filter(None, remarks)
    if analysis.judged and not any(remarks) and not analysis.cut_short:
        yield Remark("No move stands out, by estimate.")


def decision(analysis: Analysis, names: Sequence[str]) -> Remark | None:
    """The move that decided the game, if the analysis shows one."""
    if (move := analysis.losing_move) and move.exact:
        better = analysis.game.line_name(best_line(analysis, move))
        kept = f"{better} would have {'won' if move.exact.margin else 'drawn'}"
        return Remark(
            f"{names[move.seat]} lost the game at {_place(analysis, move)}: {kept}.", move
        )
    winners = [seat for seat in range(analysis.game.players) if seat not in analysis.losers]
    for move in reversed(analysis.judged):
        if not (found := move.play_outs):
            continue
        mover, place = names[move.seat], _place(analysis, move)
        if move is analysis.deciding_move:
            rival = names[found.seat]
            return Remark(f"By estimate, {mover} handed the game to {rival} at {place}.", move)
        before, after = found.after_best[winners[0]], found.after_played[winners[0]]
        if len(winners) == 1 and move.chance_thrown_away and after > max(0.5, before):
            return Remark(f"By estimate, {mover} lost the game at {place}.", move)
    return _lasting_lead(analysis, names, winners[0]) if len(winners) == 1 else None


def worst_mistake(
    analysis: Analysis, names: Sequence[str], seats: Collection[int]
) -> Remark | None:
    """These seats' costliest mistake: by the chance to win, and then by boxes."""

    def cost(move: MoveReview) -> tuple[float, int]:
        if exact := move.exact:
            drop = _exact_chance(exact.margin) - _exact_chance(exact.line_margins[move.line])
            return drop, move.boxes_thrown_away or 0
        return move.chance_thrown_away, 0

    mistakes = [move for move in analysis.judged if move.seat in seats and any(cost(move))]
    if not mistakes:
        return None
    move = max(mistakes, key=cost)
    text = f"{names[move.seat]} went most wrong at {_place(analysis, move)}."
    return Remark(text if move.exact else f"By estimate, {text}", move)


def best_line(analysis: Analysis, move: MoveReview) -> int:
    """The line to recommend in place of a move."""
    if move.exact:
        return simplest_line(analysis.before(move), list(move.exact.best_lines))
    assert move.estimate
    return move.estimate.best_line


def win_chance(move: MoveReview) -> float:
    """The mover's chance before the move. If it is solved: 1, 0.5 or 0 with perfect play."""
    if move.exact:
        return _exact_chance(move.exact.margin)
    return move.estimate.win_chance if move.estimate else 0.0


def _lasting_lead(analysis: Analysis, names: Sequence[str], winner: int) -> Remark | None:
    """The winner's first move of those, up to the end, at which it was the likely winner."""
    own = [move for move in analysis.judged if move.seat == winner]
    ahead = list(itertools.takewhile(lambda move: win_chance(move) > 0.5, reversed(own)))
    if not ahead or not any(move.estimate for move in own):
        return None
    first = ahead[-1]
    return Remark(f"By estimate, {names[winner]} was winning from move {first.number} on.", first)


def _place(analysis: Analysis, move: MoveReview) -> str:
    return f"move {move.number}, {analysis.game.line_name(move.line)}"


def _exact_chance(margin: int) -> float:
    return (margin > 0) + (margin == 0) / 2
