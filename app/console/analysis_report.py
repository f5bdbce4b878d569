"""An analysis as a page of text. Every estimate is marked with a tilde."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from dab_app.console.screen import Screen
from dab_app.verdict import CUT_SHORT, verdict
from dab_arena.analysis import Analysis, Opinion, Position
from dab_arena.analysis.wording import (
    COLOURS,
    chance_text,
    line_names,
    margin_text,
    moves_table,
    opinions_table,
    outcome_text,
    policy_table,
)
from dab_arena.reports import counted
from dab_env.game import Game
from dab_env.notation import dot_name
from dab_env.records import GameRecord
from dab_env.render import status_text


def show_analysis(screen: Screen, record: GameRecord, read_as: str, analysis: Analysis) -> None:
    """Shows the moves, the board, the position if the game is unfinished, and the verdict."""
    game = analysis.game
    length = counted(len(analysis.reviews), "move") + ("" if game.over else ", unfinished")
    if start := game.start:
        drawn = game.line_count - Game.from_position(start).lines_left
        length = f"{counted(drawn, 'line')} set up, {length}"
    summary = f"Read {read_as}: {game.rows}x{game.cols}, {game.players} players, {length}."
    screen.paragraph(summary, style="bold")
    if record.seats:
        screen.say("; ".join(f"{COLOURS[at]}: {name}" for at, name in enumerate(record.seats)))
    if record.note:
        screen.say(record.note)
    if analysis.reviews:
        screen.table(moves_table(analysis))
    screen.board(game)
    screen.say(status_text(game, screen.ascii_only))
    if analysis.position is not None:
        _show_chains(screen, game)
        _show_lines(screen, game, analysis.position)
    screen.say()
    for sentence in _conclusions(analysis):
        screen.paragraph(sentence, style="bold")
    if any(view and view.estimate for view in (*analysis.reviews, analysis.position)):
        screen.say("~ marks an estimate of the mover's chance to win. It is not exact.")


def show_opinions(screen: Screen, name: str, analysis: Analysis, found: Sequence[Opinion]) -> None:
    """Shows an agent's view of every position, and its whole policy in an unfinished last one."""
    screen.say()
    screen.say(f"What {name} thinks. Values are the mover's.", style="bold")
    screen.table(opinions_table(analysis, found))
    if analysis.position and (policy := found[-1].policy):
        screen.table(policy_table(analysis.game, analysis.position, policy))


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
        kind = "loop" if chain.is_loop else "open chain" if chain.is_open else "chain"
        screen.paragraph(boxes, label=f"  {kind} of {len(chain.boxes)}".ljust(22))


def _show_lines(screen: Screen, game: Game, position: Position) -> None:
    mover, exact, estimate = COLOURS[position.seat], position.exact, position.estimate
    screen.say()
    if exact and exact.line_margins:
        screen.say(f"The result of each line that {mover} can draw, with best play after it:")
        _show_groups(screen, game, exact.line_margins, partial(margin_text, position.seat))
        return
    if exact:
        screen.say(f"{mover}'s best lines are exact; the others were not solved in the time:")
        best = dict.fromkeys(exact.best_lines, exact.margin)
        _show_groups(screen, game, best, partial(margin_text, position.seat))
    if position.equilibrium:
        screen.say(f"{mover}'s share of first place in the equilibrium after each line:")
        _show_groups(screen, game, position.equilibrium.line_shares, "{:.0%}".format)
    if estimate:
        screen.say(f"{mover}'s estimated chance to win after each line:")
        _show_groups(screen, game, estimate.line_chances, chance_text)
    if not (exact or estimate or position.equilibrium):
        screen.say("The values of the lines are not known.")


def _show_groups(
    screen: Screen, game: Game, values: dict[int, Any], describe: Callable[[Any], str]
) -> None:
    """Lists the lines, the best first, with one row for those whose values read the same."""
    ranked = sorted(values, key=lambda line: -values[line])
    for text, lines in itertools.groupby(ranked, lambda line: describe(values[line])):
        screen.paragraph(line_names(game, sorted(lines)), label=f"  {text:<12}")


def _conclusions(analysis: Analysis) -> Iterator[str]:
    game, margin = analysis.game, analysis.margin
    if margin is not None and not game.over:
        yield f"With best play from here, {outcome_text(0, margin, COLOURS)}."
    yield from (remark.text for remark in verdict(analysis, COLOURS))
    if analysis.cut_short:
        yield f"{CUT_SHORT} More --estimate-seconds takes it further."
    solved = sum(bool(move.exact or move.equilibrium) for move in analysis.reviews)
    reached = f"the last {counted(solved, 'move')}" if solved else "no move"
    if game.players > 2:
        yield f"Only two players have perfect play. The equilibrium reached {reached}."
    elif solved < len(analysis.reviews) or margin is None:
        yield f"The solver reached {reached}; more --seconds may take it further."
