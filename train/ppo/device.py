"""Where the network learns, and in what precision. No other module uses torch's private names."""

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


def choose_dtype(config: TrainConfig, device: torch.device) -> torch.dtype:
    """The type of the learner's matrix products."""
    if config.precision != "auto":
        return torch.bfloat16 if config.precision == "bfloat16" else torch.float32
    # Without such instructions bfloat16 is emulated, and slower. A GPU is quick enough in float32.
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    is_quicker = is_native and device.type == "cpu" and config.network == GRAPH
    return torch.bfloat16 if is_quicker else torch.float32
