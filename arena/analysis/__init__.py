"""What each move of a game was worth: exactly where the solver reaches, else by estimate."""

from dab_arena.analysis.findings import (
    Analysis,
    EquilibriumShares,
    Estimated,
    Exact,
    MoveReview,
    PlayOuts,
    Position,
)
from dab_arena.analysis.opinions import Opinion, opinions
from dab_arena.analysis.review import analyze

__all__ = [
    "Analysis",
    "EquilibriumShares",
    "Estimated",
    "Exact",
    "MoveReview",
    "Opinion",
    "PlayOuts",
    "Position",
    "analyze",
    "opinions",
]
