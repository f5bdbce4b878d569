"""Solves a game's positions from last to first, so that each reuses the table of the next."""

from collections.abc import Iterator

from dab_agents.solver.search import MAX_LINES_LEFT, NO_LIMIT
from dab_agents.solver.solver import OutOfBudget, Solution, Solver
from dab_env.game import Game


def lead(game: Game) -> int:
    """How many boxes the seat to move is ahead, in a game of two."""
    return game.scores[game.to_move] - game.scores[1 - game.to_move]


def solve_backwards(
    solver: Solver, game: Game, *, moves: bool, nodes: int = NO_LIMIT, total_nodes: int = NO_LIMIT
) -> Iterator[tuple[Game, Solution]]:
    """Yields `game` and each earlier position, solved, until one takes more than `nodes`.

    It also stops once they have taken `total_nodes` in all.
    """
    game = game.copy()
    while game.lines_left <= MAX_LINES_LEFT and total_nodes > 0:
        try:
            solution = solver.solve(game, moves, min(nodes, total_nodes))
        except OutOfBudget:
            return
        total_nodes -= solution.nodes
        yield game.copy(), solution
        if not game.moves:
            return
        game.undo()
