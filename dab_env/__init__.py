"""Dots and Boxes: the game, batches of games, and the PettingZoo environments."""

import importlib
from typing import TYPE_CHECKING

import pettingzoo

from dab_env.errors import DabError, FormatError, IllegalMoveError, NotationError, SettingError

__all__ = [
    "Batch",
    "Chain",
    "DabError",
    "FormatError",
    "Game",
    "IllegalMoveError",
    "NotationError",
    "SettingError",
    "env",
    "line_cells",
    "observation_symmetries",
    "parallel_env",
    "raw_env",
    "symmetries",
]

pettingzoo.register("aec", "dab/dots_and_boxes-v0", "dab_env:env")
pettingzoo.register("parallel", "dab/dots_and_boxes-v0", "dab_env:parallel_env")

if TYPE_CHECKING:
    from dab_env.aec import env, parallel_env, raw_env
    from dab_env.batch import Batch
    from dab_env.game import Chain, Game
    from dab_env.geometry import line_cells, symmetries
    from dab_env.observations.symmetry import observation_symmetries
else:
    # These need Numba, which is slow to import, so they load when they are first used.
    _MODULES = {
        "Batch": "batch",
        "Chain": "game",
        "Game": "game",
        "env": "aec",
        "line_cells": "geometry",
        "observation_symmetries": "observations.symmetry",
        "parallel_env": "aec",
        "raw_env": "aec",
        "symmetries": "geometry",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"dab_env.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
