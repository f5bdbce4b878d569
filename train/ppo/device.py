"""Where the network learns, and in what precision. No other module uses torch's private names."""

import torch

from dab_env.errors import SettingError


def choose_device(name: str) -> torch.device:
    """The torch device with this name, if it is there."""
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise SettingError(f"device must be cpu, cuda or cuda:N, not {name!r}")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SettingError(f"torch finds no CUDA device {name!r}: use --device cpu")
    return device


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The type of the learner's matrix products."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    # Without such instructions bfloat16 is emulated, and slower. A GPU is quick enough in float32.
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if device.type == "cpu" and is_native else torch.float32
