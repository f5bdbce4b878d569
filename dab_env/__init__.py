"""Dots and Boxes: the game, batches of games, and the PettingZoo environment."""

from dab_env.batch import Batch
from dab_env.errors import DabError, FormatError, IllegalMoveError, NotationError, SettingError
from dab_env.game import Chain, Game
from dab_env.geometry import symmetries

__all__ = [
    "Batch",
    "Chain",
    "DabError",
    "FormatError",
    "Game",
    "IllegalMoveError",
    "NotationError",
    "SettingError",
    "symmetries",
]
