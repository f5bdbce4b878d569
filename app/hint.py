"""A suggestion for the player to move: exact where the solver reaches, otherwise an estimate."""

import contextlib
from dataclasses import dataclass

from dab_agents.expert import Expert
from dab_agents.solver import MAX_LINES_LEFT, OutOfBudget, Solver
from dab_agents.solver.backwards import lead
from dab_app.explanations import proven_reason, reason, simplest_line
from dab_arena.analysis.review import NODES_A_SECOND
from dab_arena.analysis.wording import chance_text
from dab_env.errors import IllegalMoveError
from dab_env.game import Game

_TABLE_MB = 16


@dataclass
class Hint:
    """A line to draw, and a text that says why, and what it leads to."""

    line: int
    exact: bool
    """Whether the result is proven. If not, it is the expert's estimate, and `text` says so."""
    text: str


def hint(game: Game, seconds: float = 1.0) -> Hint:
    """Thinks for up to about `seconds`, on the calling thread."""
    if game.over:
        raise IllegalMoveError("the game is over: there is no line to suggest")
    return _exact_hint(game, seconds / 2) or _experts_hint(game, seconds / 2)


def _exact_hint(game: Game, seconds: float) -> Hint | None:
    if game.players == 2 and game.lines_left <= MAX_LINES_LEFT:
        with contextlib.suppress(OutOfBudget):
            solver = Solver(table_mb=_TABLE_MB)
            solution = solver.solve(game, seconds=seconds)
            line, margin = simplest_line(game, solution.best_moves), lead(game) + solution.value
            why = proven_reason(game, line, solver, int(seconds / 2 * NODES_A_SECOND))
            outcome = f"{'win' if margin > 0 else 'lose'} by {abs(margin)}" if margin else "draw"
            text = f"Try {game.line_name(line)}. {why} With perfect play you {outcome}."
            return Hint(line, True, text)
    return None


def _experts_hint(game: Game, seconds: float) -> Hint:
    view = Expert(seconds=seconds).assess(game)
    advice = f"Try {game.line_name(view.line)}. {reason(game, view.line)}"
    if view.proven and game.players == 2:
        outcome = {1.0: "win", 0.5: "draw", 0.0: "lose"}[view.win_chance]
        return Hint(view.line, True, f"{advice} With perfect play you {outcome}.")
    outlook = f"The expert's estimate of your chance to win is {chance_text(view.win_chance)}."
    return Hint(view.line, False, f"{advice} {outlook}")
