"""Sentences that say what a line does.

A hint's reason claims only what was checked:

- That a line takes a box, gives nothing away, sacrifices two or gives away the least: by counting
  the boxes that can be taken after each line.
- That it keeps control: it leaves just two boxes, or four of a loop, and then no safe line remains.
- That it beats other safe lines, smaller gifts or a double-cross: the solver scores each worse.
- That it sacrifices to change who opens the first long piece: every safe line is worse. With both
  sides drawing only best lines, the opponent can be made to open first after it, and the mover can
  after each of the best safe lines.
"""

import contextlib
from typing import NamedTuple

from dab_agents.solver import OutOfBudget, Solver
from dab_env.game import Game

LONG_CHAIN = 3
_NODES_A_QUESTION = 300  # The Python around one call of the solver takes as long as these.
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class DoubleCross(NamedTuple):
    """The boxes that a line hands back, and what their taker must do next."""

    boxes: int
    must_then: str
    keeps_control: bool
    """Whether no safe line is left, so that the taker's next line gives boxes away."""


def boxes(count: int) -> str:
    """`one box`, `two boxes`, `12 boxes`."""
    number = _NUMBERS[count] if count < len(_NUMBERS) else count
    return f"{number} box" if count == 1 else f"{number} boxes"


def double_cross(game: Game, line: int) -> DoubleCross | None:
    """None unless `line` hands back the end of a chain or loop, with no other box to be had."""
    chain = next((chain for chain in game.chains() if chain.is_open and line in chain.lines), None)
    if chain is None or (len(chain.boxes), len(chain.lines)) not in ((2, 2), (4, 3)):
        return None
    later = game.copy()
    if later.play(line) or _take_all(later) != len(chain.boxes) or later.over:
        return None
    if later.safe_moves():
        return DoubleCross(len(chain.boxes), "draw another line", False)
    kinds = "chain or loop" if any(each.is_loop for each in later.chains()) else "chain"
    return DoubleCross(len(chain.boxes), f"open the next {kinds}", True)


def simplest_line(game: Game, lines: list[int]) -> int:
    """The easiest of equally good lines to explain: a capture, or else the smallest gift."""
    return min(lines, key=lambda line: (not game.copy().play(line), _boxes_given(game, line), line))


def reason(game: Game, line: int) -> str:
    """What `line` does for the player to move, as far as the board alone shows it."""
    later = game.copy()
    if closed := later.play(line):
        return (
            f"It takes {boxes(closed)}, and {'ends the game' if later.over else 'keeps the turn'}."
        )
    if cross := double_cross(game, line):
        consequence = f"after taking the {boxes(cross.boxes)} that it leaves"
        if cross.keeps_control and game.players == 2:
            return f"It keeps control: {consequence}, the opponent must {cross.must_then}."
        return f"It double-crosses: {consequence}, the next player must {cross.must_then}."
    gift = _take_all(later)
    if not gift:
        return "It gives nothing away."
    if _can_take(game):
        return f"It leaves {boxes(gift)} for the next player to take."
    if game.safe_moves():
        return f"It sacrifices {boxes(gift)}."
    if gift == min(_boxes_given(game, chain.lines[0]) for chain in game.chains()):
        return f"No safe line is left, and it gives away the least: {boxes(gift)}."
    return f"No safe line is left, and it gives away {boxes(gift)}."


def proven_reason(game: Game, line: int, solver: Solver, nodes: int) -> str:
    """`reason` for a best line, with why it is best if the solver can show that in `nodes`."""
    sentence, gift = reason(game, line), _boxes_given(game, line)
    with contextlib.suppress(OutOfBudget):
        values = solver.line_values(game, nodes)
        worse = {other for other, value in values.items() if value < values[line]}
        if _can_take(game):
            crosses = {other for other in values if double_cross(game, other)}
            if crosses and crosses <= worse and game.copy().play(line):
                return "It takes the boxes, as a double-cross here would cost more than it gains."
        elif safe := game.safe_moves():
            if gift and worse.issuperset(safe):
                sacrifice = f"It sacrifices {boxes(gift)}"
                sentence = f"{sacrifice}, as every safe line ends worse."
                best = max(values[other] for other in safe)
                alternatives = [other for other in safe if values[other] == best]
                if _changes_who_opens(game, line, alternatives, solver, nodes):
                    which = "first" if sum(game.scores) < LONG_CHAIN else "next"
                    return f"{sacrifice} to change who opens the {which} long chain or loop."
            elif not gift and (losers := len(worse.intersection(safe))):
                return f"It gives nothing away, and beats {losers} of the {len(safe)} safe lines."
        else:
            smaller = {other for other in values if _boxes_given(game, other) < gift}
            if smaller and smaller <= worse:
                return f"It gives away {boxes(gift)}, as every smaller gift ends worse."
    return sentence


def _changes_who_opens(
    game: Game, line: int, alternatives: list[int], solver: Solver, nodes: int
) -> bool:
    """Whether the opponent opens the first long chain after `line`, and not after the others."""
    game, known = game.copy(), dict[tuple[bytes, int, int], bool]()

    def must_open(seat: int, move: int) -> bool:
        """Whether `seat` can be made to open first, when both draw only best lines after `move`."""
        nonlocal nodes
        if not _can_take(game) and any(
            move in chain.lines and len(chain.boxes) >= LONG_CHAIN for chain in game.chains()
        ):
            return game.to_move == seat
        game.play(move)
        key = game.mask().tobytes(), game.to_move, seat
        if key not in known:
            if nodes <= 0:
                raise OutOfBudget
            _, best, spent = solver.solve(game, nodes=nodes)
            nodes -= spent + _NODES_A_QUESTION
            forced = all if game.to_move == seat else any
            known[key] = bool(best) and forced(must_open(seat, reply) for reply in best)
        game.undo()
        return known[key]

    mover = game.to_move
    return must_open(1 - mover, line) and all(must_open(mover, other) for other in alternatives)


def _can_take(game: Game) -> bool:
    return any(chain.is_open for chain in game.chains())


def _boxes_given(game: Game, line: int) -> int:
    """How many boxes can be taken in one turn, once `line` is drawn."""
    later = game.copy()
    later.play(line)
    return _take_all(later)


def _take_all(game: Game) -> int:
    """Draws every opened chain, and returns how many boxes fell. Their owners mean nothing."""
    taken = 0
    while lines := {line for chain in game.chains() if chain.is_open for line in chain.lines}:
        taken += sum(map(game.play, lines))
    return taken
