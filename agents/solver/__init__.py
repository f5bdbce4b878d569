"""The exact solver, for two players."""

from dab_agents.solver.search import MAX_LINES_LEFT
from dab_agents.solver.solver import BatchSolution, OutOfBudget, Solution, Solver, solve

__all__ = ["MAX_LINES_LEFT", "BatchSolution", "OutOfBudget", "Solution", "Solver", "solve"]
