"""Exact play: the solver for two players, and the equilibrium for three or four."""

from dab_agents.solver.equilibria import (
    MAX_EQUILIBRIUM_LINES,
    Equilibrium,
    EquilibriumSolver,
    equilibrium,
)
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
    "MAX_EQUILIBRIUM_LINES",
    "MAX_LINES_LEFT",
    "BatchLineValues",
    "BatchSolution",
    "Equilibrium",
    "EquilibriumSolver",
    "OutOfBudget",
    "Solution",
    "Solver",
    "equilibrium",
    "solve",
]
