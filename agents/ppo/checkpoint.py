"""Checkpoints: a network's arrays, with a header that says what they are and how they were made."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dab_agents.ppo.graph.features import FEATURE_SET
from dab_agents.ppo.graph.weights import ARCHITECTURE, Weights, as_weights, dimensions, shapes
from dab_agents.ppo.tensor_file import Tensors, check_version, read_tensors, write_tensors
from dab_env._internal.files import AnyPath
from dab_env.errors import FormatError, SettingError
from dab_env.geometry import check_players, parse_size
from dab_env.observations import Form, Observer

FORMAT = "dots-and-boxes checkpoint"
FORMAT_VERSION = 2
"""Version 1 holds the graph network, and version 2 any other."""
POLICY_FILE = "policy.safetensors"
"""The checkpoint inside a run folder."""


class NetworkSpec(NamedTuple):
    """A network other than the graph network, and what it observes."""

    name: str
    observation: Form
    chain_features: bool


class Checkpoint(NamedTuple):
    """A network, what it was trained for, and how."""

    tensors: Tensors
    size: tuple[int, int]
    players: int
    history: list[dict[str, Any]]
    """One entry for each run that shaped it, the earliest first."""
    network: NetworkSpec | None = None

    @property
    def first_seed(self) -> int:
        """What the network was made with. A module may hold random values that are not saved."""
        seed = self.history[0].get("seed") if self.history else None
        return seed if isinstance(seed, int) else 0

    @property
    def weights(self) -> Weights:
        """The tensors as the graph network's kernels take them."""
        if self.network:
            raise SettingError(
                f"this needs a graph network's checkpoint, not {self.network.name}'s"
            )
        return as_weights(self.tensors)


def save_checkpoint(path: AnyPath, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint, atomically."""
    header: dict[str, Any]
    if checkpoint.network:
        header = {"version": 2, "network": checkpoint.network._asdict()}
    else:
        header = {"version": 1, "architecture": ARCHITECTURE, "feature_set": FEATURE_SET}
        header["width"], header["rounds"] = dimensions(checkpoint.weights)
    game = {"size": checkpoint.size, "players": checkpoint.players, "history": checkpoint.history}
    write_tensors(path, checkpoint.tensors, {"format": FORMAT} | header | game)


def load_checkpoint(path: AnyPath) -> Checkpoint:
    """Reads a checkpoint file, or the one in a run folder."""
    path = Path(path).expanduser()
    if path.is_dir():
        if not (path / POLICY_FILE).exists():
            raise SettingError(f"{path} is not a run folder: it has no {POLICY_FILE}")
        path /= POLICY_FILE
    tensors, header = read_tensors(path, FORMAT, FORMAT_VERSION)
    if header["version"] == 1:
        check_version(path, "architecture", header.get("architecture"), ARCHITECTURE)
        check_version(path, "feature set", header.get("feature_set"), FEATURE_SET)
    try:
        size, players = parse_size(header["size"]), check_players(header["players"])
        network = NetworkSpec(**header["network"]) if header["version"] > 1 else None
        if network:
            Observer(size, players, network.observation, network.chain_features)
        else:
            check_graph_tensors(tensors, header["width"], header["rounds"])
        return Checkpoint(tensors, size, players, [dict(run) for run in header["history"]], network)
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None


def check_graph_tensors(tensors: Tensors, width: int, rounds: int) -> None:
    """Kernels check no bounds, so every shape is checked here. Raises a ValueError."""
    for name, shape in shapes(width, rounds).items():
        if name not in tensors or tensors[name].shape != shape:
            raise ValueError(f"the matrix {name} is missing or has the wrong shape")
        if not np.isfinite(tensors[name]).all():
            raise ValueError(f"the matrix {name} is not finite")
        if not tensors[name].any():  # the usual damage, in a file that may have no checksum
            raise ValueError(f"the matrix {name} is all zeros")
