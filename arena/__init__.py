"""Who is stronger, and why: tournaments, ratings and game analysis."""

if __name__ != "dab_arena":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_arena, not as {__name__}")

from dab_arena.estimates import Estimate
from dab_arena.tournaments.results.ratings import fit_ratings
from dab_arena.tournaments.results.summary import Results, Standing
from dab_arena.tournaments.run import evaluate, run_tournament

__all__ = ["Estimate", "Results", "Standing", "evaluate", "fit_ratings", "run_tournament"]
