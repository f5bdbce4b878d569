"""State dicts that torch saved, and the names that its wrappers add to their keys."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch

from dab_agents.networks.tensor_file import Tensors, is_torch_file
from dab_env._internal.files import AnyPath
from dab_env.errors import FormatError

_COMPILED = "_orig_mod"
_PARALLEL = "module."
_USUAL_KEYS = ("state_dict", "model_state_dict", "model")
_REMEDY = "save the weights alone, with torch.save(model.state_dict(), FILE)"


def read_state_dict(path: AnyPath) -> Tensors | None:
    """The weights in a file from `torch.save`, or None if it is no such file. It runs no code.

    The state dict may be one entry of a dict, beside an optimiser's state and the like.
    """
    path = Path(path).expanduser()
    if not is_torch_file(path):
        return None
    try:
        with path.open("rb") as file:  # given a path, torch would go by its suffix
            saved = torch.load(file, map_location="cpu", weights_only=True)
    except Exception:  # torch raises many kinds, and advises running the file's code
        raise FormatError(f"{path} is damaged, or holds more than weights: {_REMEDY}") from None
    if isinstance(saved, Mapping) and not _is_state_dict(saved):
        keys = [key for key in saved if _is_state_dict(saved[key])]
        keys = [key for key in keys if key in _USUAL_KEYS] or keys
        saved = saved[keys[0]] if len(keys) == 1 else None
    if not _is_state_dict(saved):
        raise FormatError(f"{path} does not hold exactly one state dict: {_REMEDY}")
    return {name: _array(saved[key]) for name, key in plain_names(saved).items()}


def uncompiled(module: torch.nn.Module) -> torch.nn.Module:
    """The module that `torch.compile` wrapped, or else the module itself."""
    return getattr(module, _COMPILED, module)


def uncompiled_name(name: str) -> str:
    """A parameter's or buffer's name, as it would be without `torch.compile`."""
    return name.replace(f"{_COMPILED}.", "")


def plain_names(keys: Collection[str]) -> dict[str, str]:
    """A state dict's keys, each under the name that it has without compiling or `DataParallel`."""
    named = {uncompiled_name(key): key for key in keys}
    if all(name.startswith(_PARALLEL) for name in named):
        return {name.removeprefix(_PARALLEL): key for name, key in named.items()}
    return named


def _is_state_dict(saved: Any) -> bool:
    if not (isinstance(saved, Mapping) and saved):
        return False
    return all(isinstance(key, str) and torch.is_tensor(saved[key]) for key in saved)


def _array(tensor: torch.Tensor) -> Any:
    """NumPy has no bfloat16."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
