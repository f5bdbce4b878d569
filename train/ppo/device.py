"""Where the network learns, and in what precision."""

import torch

from dab_env.errors import SettingError
from dab_train.config import GRAPH, TrainConfig


def choose_device(name: str, local_rank: int) -> torch.device:
    """The torch device with this name. Under torchrun, a machine's ranks count up from that GPU."""
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise SettingError(f"device must be cpu, cuda or cuda:N, not {name!r}")
    if device.type == "cpu":
        return device
    index, count = (device.index or 0) + local_rank, torch.cuda.device_count()
    if index >= count:
        raise SettingError(
            f"this process needs cuda:{index}, and torch finds {count} CUDA devices: "
            "use --device cpu, or one process for each GPU"
        )
    return torch.device("cuda", index)


def choose_dtype(config: TrainConfig) -> torch.dtype:
    """The type of the learner's matrix products."""
    return torch.bfloat16 if config.precision == "bfloat16" else torch.float32


def torch_threads(config: TrainConfig) -> int:
    """The graph network's kernels have their own threads, and torch's would get in their way."""
    uses_kernels = config.network == GRAPH and choose_dtype(config) == torch.float32
    return 1 if uses_kernels else config.layout.learner_threads
