"""An analysis as a page of text. Every estimate is marked with a tilde."""

import itertools
import textwrap
from collections.abc import Iterable, Sequence

from dab_app.console.screen import Screen
from dab_arena.analysis import Analysis, MoveReview, Position
from dab_arena.analysis.wording import (
    HEADINGS,
    chance_text,
    counted,
    line_names,
    result_text,
    review_cells,
)
from dab_env.game import Chain, Game
from dab_env.notation import dot_name
from dab_env.records import GameRecord
from dab_env.render.seats import SEATS
from dab_env.render.text import status_text

_WIDTH = 80
_COLUMNS = "{:>4}  {:<5}  {:<7}  {:<24}  {:>11}  "


def show_analysis(screen: Screen, record: GameRecord, read_as: str, analysis: Analysis) -> None:
    """Shows the moves, the board, the position if the game is unfinished, and the verdict."""
    game = analysis.game
    length = counted(len(analysis.reviews), "move") + ("" if game.over else ", unfinished")
    if start := game.start:
        drawn = game.line_count - Game.from_position(start).lines_left
        length = f"{counted(drawn, 'line')} set up, {length}"
    summary = f"Read {read_as}: {game.rows}x{game.cols}, {game.players} players, {length}."
    _hang(screen, "", summary, "bold")
    if record.seats:
        screen.say("; ".join(f"{SEATS[at].name}: {name}" for at, name in enumerate(record.seats)))
    if record.note:
        screen.say(record.note)
    if analysis.reviews:
        _show_moves(screen, analysis)
    screen.board(game)
    screen.say(status_text(game, screen.ascii_only))
    if analysis.position is not None:
        _show_chains(screen, game)
        _show_lines(screen, game, analysis.position)
    screen.say()
    for sentence in _verdict(analysis):
        _hang(screen, "", sentence, "bold")
    if any(view and view.estimate for view in (*analysis.reviews, analysis.position)):
        screen.say("~ marks the expert's estimate of the mover's chance to win. It is not exact.")


def _show_moves(screen: Screen, analysis: Analysis) -> None:
    screen.say()
    header = _COLUMNS.format(*HEADINGS[:-1])
    screen.say(header, HEADINGS[-1], style="underline")
    losing_move = analysis.losing_move
    for review in analysis.reviews:
        *cells, best = review_cells(analysis.game, review)
        style = "yellow" if review.boxes_thrown_away else "" if review.exact else "dim"
        lead = _COLUMNS.format(*cells)
        _hang(screen, lead, best, "bold red" if review is losing_move else style)


def _show_chains(screen: Screen, game: Game) -> None:
    screen.say()
    chains = sorted(game.chains(), key=lambda chain: (not chain.is_open, -len(chain.boxes)))
    safe = counted(len(game.safe_moves()), "safe line")
    if not chains:
        screen.say(f"No chains or loops; {safe}.")
        return
    screen.say(f"Chains and loops, each box named by its top left dot; {safe}:")
    for chain in chains:
        boxes = " ".join(dot_name(divmod(box, game.cols)) for box in chain.boxes)
        _hang(screen, f"  {_kind(chain):<20}", boxes)


def _kind(chain: Chain) -> str:
    kind = "loop" if chain.is_loop else "open chain" if chain.is_open else "chain"
    return f"{kind} of {len(chain.boxes)}"


def _show_lines(screen: Screen, game: Game, position: Position) -> None:
    mover, exact, estimate = SEATS[position.seat].name, position.exact, position.estimate
    screen.say()
    if exact and exact.line_margins:
        screen.say(f"The result of each line that {mover} can draw, with best play after it:")
        ranked = sorted(exact.line_margins.items(), key=lambda item: -item[1])
        _show_groups(
            screen, game, [(line, result_text(position.seat, gap)) for line, gap in ranked]
        )
        return
    if exact:
        screen.say(f"{mover}'s best lines are exact; the others were not solved in the time:")
        _hang(
            screen,
            f"  {result_text(position.seat, exact.margin):<12}",
            line_names(game, exact.best_lines),
        )
    if estimate:
        screen.say(f"{mover}'s estimated chance to win after each line:")
        likeliest = sorted(estimate.line_chances.items(), key=lambda item: -item[1])
        _show_groups(screen, game, [(line, chance_text(chance)) for line, chance in likeliest])
    if not exact and not estimate:
        screen.say("The values of the lines are not known.")


def _show_groups(screen: Screen, game: Game, ranked: Sequence[tuple[int, str]]) -> None:
    for value, group in itertools.groupby(ranked, lambda item: item[1]):
        _hang(screen, f"  {value:<12}", line_names(game, sorted(line for line, _ in group)))


def _verdict(analysis: Analysis) -> Iterable[str]:
    game, margin = analysis.game, analysis.margin
    if margin is not None and not game.over:
        winner = SEATS[int(margin < 0)].name
        outcome = f"{winner} wins by {abs(margin)}" if margin else "it is a draw"
        yield f"With best play from here, {outcome}."
    solved = [review for review in analysis.reviews if review.exact]
    if (review := analysis.losing_move) and review.exact:
        kept = "won" if review.exact.margin else "drawn"
        yield (
            f"{SEATS[review.seat].name} lost the game at move {review.number}, "
            f"{game.line_name(review.line)}: {game.line_name(review.exact.best_lines[0])} "
            f"would have {kept}."
        )
    elif margin and solved:
        loser = SEATS[analysis.losers[0]].name
        if solved[0].number == 1:
            yield f"{loser} was lost from the start against best play, and never had a chance."
        else:
            yield f"{loser} was already lost before move {solved[0].number}, the earliest solved."
    elif margin == 0 and solved:
        yield _verdict_on_a_draw(game, solved)
    for review in analysis.suspect_moves:
        assert review.estimate is not None
        yield (
            f"By estimate, {SEATS[review.seat].name}'s worst move was {review.number}, "
            f"{game.line_name(review.line)}: {chance_text(review.estimate.win_chance)} to win "
            f"before it, {chance_text(review.chance_after)} after."
        )
    if game.players > 2:
        yield "The solver is for two players, so nothing here is exact."
    elif len(solved) < len(analysis.reviews) or margin is None:
        reached = f"the last {counted(len(solved), 'move')}" if solved else "no move"
        yield f"The solver reached {reached}; more --seconds may take it further."


def _verdict_on_a_draw(game: Game, solved: Sequence[MoveReview]) -> str:
    for review in reversed(solved):
        if review.boxes_thrown_away:
            return (
                f"Nobody lost, but {SEATS[review.seat].name} let the win go at move "
                f"{review.number}, {game.line_name(review.line)}."
            )
    return "Nobody lost, and no solved move threw a box away."


def _hang(screen: Screen, lead: str, text: str, style: str = "") -> None:
    """`lead`, then `text` wrapped in a column of its own."""
    rows = textwrap.wrap(text, _WIDTH - len(lead), break_on_hyphens=False) or [""]
    for place, row in enumerate(rows):
        screen.say(((" " * len(lead) if place else lead) + row).rstrip(), style=style)
