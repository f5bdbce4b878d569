"""Trains named variants of one configuration over several seeds, each run in its own process."""

from dab_train.sweeps.run import SweepProgress, SweepResult, sweep

__all__ = ["SweepProgress", "SweepResult", "sweep"]
