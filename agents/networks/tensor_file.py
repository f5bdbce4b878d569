"""Arrays and a JSON header in a safetensors file, with a checksum. Nothing is ever unpickled."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy

from dab_env._internal.files import AnyPath, write_atomically
from dab_env._internal.jit import Array
from dab_env._internal.spelling import setting
from dab_env.errors import FormatError, SettingError, check_version

MAX_FILE_BYTES = 4 * 2**30

Tensors: TypeAlias = dict[str, Array]

_HEADER_ROOM = 2**27  # safetensors allows a header of 100 MB
_HEADER_KEY = "dots-and-boxes"  # one key, because safetensors writes several in no fixed order
_TORCH_SIGNATURE = re.compile(rb"PK.*/data\.pkl|\x80.{0,12}\x8a\nl\xfc\x9cF", re.DOTALL)


def write_tensors(path: AnyPath, tensors: Tensors, header: Mapping[str, Any]) -> None:
    """Writes arrays and a JSON header, atomically."""
    # safetensors writes an array's memory as it lies, whatever its strides.
    tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    if sum(array.nbytes for array in tensors.values()) > MAX_FILE_BYTES - _HEADER_ROOM:
        raise SettingError(f"cannot write {path}: it would be over {MAX_FILE_BYTES >> 30} GB")
    metadata = {_HEADER_KEY: json.dumps({**header, "sha256": _checksum(tensors, header)})}
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def read_tensors(path: Path, kind: str, version: int) -> tuple[Tensors, dict[str, Any]]:
    """The arrays and header of a file of format `kind`, at `version` or earlier."""
    if not path.is_file():
        raise SettingError(f"there is no file {path}: check the path")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FormatError(f"{path} is not a {kind}: it is larger than {MAX_FILE_BYTES >> 30} GB")
    if is_torch_file(path):
        raise FormatError(
            f"{path} is a torch file, not a {kind}: start a run from it with "
            f"{setting('init', str(path))}, or load it into your module and use TorchAgent.save"
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER_KEY, "{}"))
            if not isinstance(header, dict) or header.get("format") != kind:
                raise FormatError(f"{path} is a safetensors file, but not a {kind}")
            check_version(path, header.get("version"), version)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError, TypeError) as error:
        raise FormatError(
            f"{path} is truncated, damaged or not a {kind} ({error}): use one that dab train wrote"
        ) from None
    stored = header.pop("sha256", None)  # optional in version 1
    if (stored or header["version"] > 1) and stored != _checksum(tensors, header):
        raise FormatError(f"{path} is damaged: its contents do not match its checksum")
    return tensors, header


def is_torch_file(path: Path) -> bool:
    """Whether `torch.save` wrote it, as an archive or in its older format."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _TORCH_SIGNATURE.match(file.read(512)) is not None


def _checksum(tensors: Tensors, header: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
