"""PPO self-play."""

if __name__ != "dab_train":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_train, not as {__name__}")

from typing import TYPE_CHECKING, Any

from dab_train.config import TrainConfig

if TYPE_CHECKING:
    from dab_train.trainer import TrainResult, resume, train

__all__ = ["TrainConfig", "TrainResult", "resume", "train"]


def __getattr__(name: str) -> Any:
    """Imports torch only when training is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dab_train import trainer

    return getattr(trainer, name)
