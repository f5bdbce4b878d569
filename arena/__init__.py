"""Who is stronger, and why: tournaments, ratings, game analysis, and perfect play."""

if __name__ != "dab_arena":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_arena, not as {__name__}")

from dab_arena.compare import compare
from dab_arena.comparison import Comparison
from dab_arena.estimates import Estimate
from dab_arena.exact.dataset import write_dataset
from dab_arena.exact.exam import exam
from dab_arena.exact.exploit import SeatExploitability, exploitability
from dab_arena.exact.marks import ExamResult
from dab_arena.tournaments.payoffs import Payoffs
from dab_arena.tournaments.ratings import fit_ratings
from dab_arena.tournaments.results import Results, Standing
from dab_arena.tournaments.run import evaluate, payoffs, run_tournament

__all__ = [
    "Comparison",
    "Estimate",
    "ExamResult",
    "Payoffs",
    "Results",
    "SeatExploitability",
    "Standing",
    "compare",
    "evaluate",
    "exam",
    "exploitability",
    "fit_ratings",
    "payoffs",
    "run_tournament",
    "write_dataset",
]
