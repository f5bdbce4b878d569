"""Self-play training for any network, and its parts for algorithms of your own."""

if __name__ != "dab_train":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_train, not as {__name__}")

import importlib
from typing import TYPE_CHECKING, Any

from dab_train.config import TrainConfig

if TYPE_CHECKING:
    from dab_train.algorithms.alphazero import AlphaZero
    from dab_train.algorithms.base import Algorithm
    from dab_train.algorithms.memory import TargetNetwork
    from dab_train.algorithms.ppo import PPO
    from dab_train.collect import Collector
    from dab_train.guidance.labels import Labels
    from dab_train.learner import Learner
    from dab_train.returns import estimate_advantages
    from dab_train.rollout import Rollout
    from dab_train.runs.monitor import Progress
    from dab_train.samples import ReplayBuffer, Samples
    from dab_train.sweeps import SweepProgress, SweepResult, sweep
    from dab_train.trainer import TrainResult, resume, train

__all__ = [
    "PPO",
    "Algorithm",
    "AlphaZero",
    "Collector",
    "Labels",
    "Learner",
    "Progress",
    "ReplayBuffer",
    "Rollout",
    "Samples",
    "SweepProgress",
    "SweepResult",
    "TargetNetwork",
    "TrainConfig",
    "TrainResult",
    "estimate_advantages",
    "resume",
    "sweep",
    "train",
]

_MODULES = {
    "Algorithm": "algorithms.base",
    "AlphaZero": "algorithms.alphazero",
    "Collector": "collect",
    "Labels": "guidance.labels",
    "Learner": "learner",
    "PPO": "algorithms.ppo",
    "Progress": "runs.monitor",
    "ReplayBuffer": "samples",
    "Rollout": "rollout",
    "Samples": "samples",
    "SweepProgress": "sweeps",
    "SweepResult": "sweeps",
    "TargetNetwork": "algorithms.memory",
    "estimate_advantages": "returns",
    "sweep": "sweeps",
}


def __getattr__(name: str) -> Any:
    """Imports torch only when training is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"dab_train.{_MODULES.get(name, 'trainer')}"), name)
