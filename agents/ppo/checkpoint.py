"""Checkpoints: safetensors files whose header says what they hold. Nothing is ever unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from dab_agents.ppo.graph.features import FEATURE_SET
from dab_agents.ppo.graph.weights import ARCHITECTURE, Weights, as_weights, dimensions, shapes
from dab_env._internal.files import AnyPath, write_atomically
from dab_env._internal.jit import Array
from dab_env.errors import FormatError, SettingError
from dab_env.geometry import check_players, parse_size

FORMAT = "dots-and-boxes checkpoint"
FORMAT_VERSION = 1
POLICY_FILE = "policy.safetensors"
"""The checkpoint inside a run folder."""
MAX_FILE_BYTES = 4 * 2**30

_HEADER_KEY = "dots-and-boxes"  # one key, because safetensors writes several in no fixed order


class Checkpoint(NamedTuple):
    """A network, what it was trained for, and how."""

    weights: Weights
    size: tuple[int, int]
    players: int
    history: list[dict[str, Any]]
    """One entry for each run that shaped it, the earliest first."""


def write_tensors(path: AnyPath, tensors: Mapping[str, Array], header: Mapping[str, Any]) -> None:
    """Writes arrays and a JSON header, atomically."""
    metadata = {_HEADER_KEY: json.dumps(header)}
    write_atomically(path, safetensors.numpy.save(dict(tensors), metadata))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and header of a file of format `kind`, at `version` or earlier."""
    if not path.is_file():
        raise SettingError(f"there is no file {path}: check the path")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FormatError(f"{path} is not a {kind}: it is larger than {MAX_FILE_BYTES >> 30} GB")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER_KEY, "{}"))
            if not isinstance(header, dict) or header.get("format") != kind:
                raise FormatError(f"{path} is a safetensors file, but not a {kind}")
            _check_version(path, "format version", header.get("version"), version)
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError, TypeError) as error:
        raise FormatError(
            f"{path} is truncated, damaged or not a {kind} ({error}): use one that dab train wrote"
        ) from None


def _check_version(path: Path, what: str, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise FormatError(f"{path} is damaged: it has no {what}")
    if found > newest:
        raise FormatError(
            f"{path} has {what} {found}, newer than this program's {newest}: upgrade to open it"
        )


def save_checkpoint(path: AnyPath, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint, atomically."""
    width, rounds = dimensions(checkpoint.weights)
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "architecture": ARCHITECTURE,
        "feature_set": FEATURE_SET,
        "width": width,
        "rounds": rounds,
        "size": checkpoint.size,
        "players": checkpoint.players,
        "history": checkpoint.history,
    }
    write_tensors(path, checkpoint.weights._asdict(), header)


def load_checkpoint(path: AnyPath) -> Checkpoint:
    """Reads a checkpoint file, or the one in a run folder."""
    path = Path(path).expanduser()
    if path.is_dir():
        if not (path / POLICY_FILE).exists():
            raise SettingError(f"{path} is not a run folder: it has no {POLICY_FILE}")
        path /= POLICY_FILE
    tensors, header = read_tensors(path, FORMAT, FORMAT_VERSION)
    _check_version(path, "architecture", header.get("architecture"), ARCHITECTURE)
    _check_version(path, "feature set", header.get("feature_set"), FEATURE_SET)
    try:
        weights = checked_weights(tensors, header["width"], header["rounds"])
        size, players = parse_size(header["size"]), check_players(header["players"])
        return Checkpoint(weights, size, players, [dict(run) for run in header["history"]])
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None


def checked_weights(tensors: Mapping[str, Array], width: int, rounds: int) -> Weights:
    """Weights from a file's arrays. Kernels check no bounds, so every shape is checked here."""
    for name, shape in shapes(width, rounds).items():
        if name not in tensors or tensors[name].shape != shape:
            raise ValueError(f"the matrix {name} is missing or has the wrong shape")
        if not np.isfinite(tensors[name]).all():
            raise ValueError(f"the matrix {name} is not finite")
    return as_weights(dict(tensors))
