"""A game's analysis for a player: the verdict as they need it, and a comment on each move."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dab_agents.solver import Solver
from dab_app.explanations import boxes, proven_reason, reason
from dab_app.verdict import (
    CUT_SHORT,
    Remark,
    best_line,
    decision,
    verdict,
    win_chance,
    worst_mistake,
)
from dab_arena.analysis import Analysis, MoveReview, analyze
from dab_arena.analysis.review import NODES_A_SECOND
from dab_arena.analysis.wording import chance_text, outcome_text
from dab_env.game import Game

_TABLE_MB = 32
_BEFORE_PRACTICE = "This move was played before the practice game began."


@dataclass
class Step:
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


@dataclass
class Review:
    """Every move of a game, and the verdict on it."""

    steps: list[Step]
    key_step: int | None
    """The index of the move to show first: the player's own worst, if they made a mistake."""
    deciding_step: int | None
    """The index of the move that decided the game."""
    verdict: str
    cut_short: bool
    """Whether the work ran out before every doubtful move was tested."""


def review(
    game: Game,
    names: Sequence[str],
    seconds: float,
    own_seats: Collection[int] = (),
    first_step: int = 0,
) -> Review:
    """Judges the moves from index `first_step` on, for the players of `own_seats`.

    `seconds` stands for a fixed amount of work, so one game always gets one review.
    """
    solving, estimating, proving = (0.45, 0.4, 0.15) if game.players == 2 else (0.1, 0.9, 0)
    analysis = analyze(
        game, solving * seconds, estimating * seconds, _TABLE_MB, first_judged=first_step + 1
    )
    remarks, decided = list(verdict(analysis, names)), decision(analysis, names)
    own = _own_remark(analysis, names, own_seats, remarks)
    key = own or next((remark for remark in remarks if remark.move), None)

    outcome = [remark for remark in remarks if remark == decided or not remark.move]
    sentences = [remark.text for remark in outcome]
    has_won = any(seat in own_seats for seat in game.winners)
    if key and key not in outcome:
        sentences.insert(len(sentences) if has_won else 0, key.text)
    if has_won:
        sentences.insert(0, _result(game, names))
    if analysis.cut_short:
        sentences.append(CUT_SHORT)
    elif own_seats and not own:
        sentences.append(f"No mistake by {' or '.join(names[at] for at in own_seats)} was found.")

    key_step, proof_nodes = _index(key), int(proving * seconds * NODES_A_SECOND)
    steps = [
        _step(analysis, move, names, proof_nodes if index == key_step else 0)
        for index, move in enumerate(analysis.reviews)
    ]
    return Review(steps, key_step, _index(decided), " ".join(sentences), analysis.cut_short)


def _own_remark(
    analysis: Analysis, names: Sequence[str], seats: Collection[int], remarks: list[Remark]
) -> Remark | None:
    """What the verdict holds against these seats, or else their costliest mistake."""
    for remark in remarks:
        move = remark.move
        if move and move.seat in seats and (move.boxes_thrown_away or move.play_outs):
            return remark
    return worst_mistake(analysis, names, seats)


def _index(remark: Remark | None) -> int | None:
    return remark.move.number - 1 if remark and remark.move else None


def _result(game: Game, names: Sequence[str]) -> str:
    winners = " and ".join(names[seat] for seat in game.winners)
    scores = "-".join(map(str, sorted(game.scores, reverse=True)))
    return f"{winners} {'won' if len(game.winners) == 1 else 'shared first place,'} {scores}."


def _step(analysis: Analysis, move: MoveReview, names: Sequence[str], proof_nodes: int) -> Step:
    """`proof_nodes` is the solver's budget for showing why a better line is better."""
    game, better = analysis.before(move), None
    if move.number < analysis.first_judged:
        outlook, comment = "", _BEFORE_PRACTICE
    elif exact := move.exact:
        outlook = f"Exact: with perfect play, {outcome_text(move.seat, exact.margin, names)}."
        comment = "No line was better."
        if lost := move.boxes_thrown_away:
            better = best_line(analysis, move)
            then = outcome_text(move.seat, exact.line_margins[move.line], names)
            why = reason(game, better)
            if proof_nodes:
                why = proven_reason(game, better, Solver(_TABLE_MB), proof_nodes)
            comment = f"That throws away {boxes(lost)}: with perfect play after it, {then}. "
            comment += f"{game.line_name(better)} was better. {why}"
    else:
        chance = chance_text(win_chance(move))
        outlook = f"Estimate: {names[move.seat]} has a {chance} chance to win."
        comment = "No clearly better line was found."
        if move.is_untested:
            comment = "The review was cut short before it had tested this move."
        if found := move.play_outs:
            best = best_line(analysis, move)
            comment = (
                f"{names[found.seat]} won {found.after_played[found.seat]:.0%} of {found.games} "
                f"trial games after it, and {found.after_best[found.seat]:.0%} after "
                f"{game.line_name(best)}."
            )
            if move.chance_thrown_away:
                better = best
                comment += f" {game.line_name(best)} was better. {reason(game, best)}"
    return Step(move.seat, move.line, bool(move.exact), win_chance(move), better, outlook, comment)
