"""The exact solver, for two players."""

from dab_agents.solver.search import MAX_LINES_LEFT
from dab_agents.solver.solver import (
    DRAWN,
    BatchLineValues,
    BatchSolution,
    OutOfBudget,
    Solution,
    Solver,
    solve,
)

__all__ = [
    "DRAWN",
    "MAX_LINES_LEFT",
    "BatchLineValues",
    "BatchSolution",
    "OutOfBudget",
    "Solution",
    "Solver",
    "solve",
]
