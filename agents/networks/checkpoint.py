"""Checkpoints: a network's arrays, with a header that says what they are and how they were made."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from dab_agents.networks.graph.weights import ARCHITECTURE, Weights, as_weights, dimensions, shapes
from dab_agents.networks.spec import BUILT_IN, GRAPH, Code, NetworkSpec
from dab_agents.networks.tensor_file import Tensors, read_tensors, write_tensors
from dab_env._internal.files import AnyPath
from dab_env._internal.spelling import setting
from dab_env.errors import FormatError, SettingError, check_version
from dab_env.geometry import check_players, parse_size
from dab_env.observations import observation_shape
from dab_env.observations.graph_features import FEATURE_SET

FORMAT = "dots-and-boxes checkpoint"
FORMAT_VERSION = 3
"""The unedited graph network is still written as version 1, which the kernels play."""
POLICY_FILE = "policy.safetensors"
"""The checkpoint inside a run folder."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A network, what it was trained for, and how."""

    tensors: Tensors
    size: tuple[int, int]
    players: int
    history: list[dict[str, Any]]
    """One entry for each run that shaped it, the earliest first."""
    network: NetworkSpec
    probe: list[float] | None = None
    """Some of its outputs when it was saved. See `Network.probe`."""

    @property
    def first_seed(self) -> int:
        """What the network was made with. A module may hold random values that are not saved."""
        return first_seed(self.history)

    def code_to_use(self, given: Code | None) -> Code:
        """The network that the user gave, or else the stored name if that is a built-in one."""
        if not given and self.network.name not in BUILT_IN:
            remedy = setting("network", self.network.name)
            raise SettingError(f"a checkpoint never imports code: add {remedy}")
        return given or self.network.name

    @property
    def fits_kernels(self) -> bool:
        """Whether it holds the unedited graph network, which plays without torch."""
        return self.network.name == GRAPH and self.probe is None

    @property
    def weights(self) -> Weights:
        """The tensors of one that `fits_kernels`, as those take them."""
        return as_weights(self.tensors)


def first_seed(history: list[dict[str, Any]]) -> int:
    """The seed of the run in which the network was made."""
    seed = history[0].get("seed") if history else None
    return seed if isinstance(seed, int) else 0


def save_checkpoint(path: AnyPath, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint, atomically."""
    header: dict[str, Any]
    if checkpoint.fits_kernels:
        header = {"version": 1, "architecture": ARCHITECTURE, "feature_set": FEATURE_SET}
        header["width"], header["rounds"] = dimensions(checkpoint.weights)
    else:
        network = dataclasses.asdict(checkpoint.network)
        header = {"version": FORMAT_VERSION, "network": network, "probe": checkpoint.probe}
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
        check_version(path, header.get("architecture"), ARCHITECTURE, "architecture")
        check_version(path, header.get("feature_set"), FEATURE_SET, "feature set")
    try:
        size, players = parse_size(header["size"]), check_players(header["players"])
        history, spec = [dict(run) for run in header["history"]], _spec_in(header)
        observation_shape(size, players, spec.observation, spec.chain_features)
        checkpoint = Checkpoint(tensors, size, players, history, spec, header.get("probe"))
        if checkpoint.fits_kernels:
            check_graph_tensors(tensors, **spec.options)
        return checkpoint
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None


def _spec_in(header: dict[str, Any]) -> NetworkSpec:
    if header["version"] == 1:
        options = {"width": header["width"], "rounds": header["rounds"]}
        return NetworkSpec(GRAPH, "graph", False, options)
    if header["version"] == 2:
        name = current_name(header["network"]["name"])
        return NetworkSpec(**header["network"] | {"name": name}, options={})
    return NetworkSpec(**header["network"])


def current_name(name: str) -> str:
    """For a network named in a checkpoint of version 2, or in a run before version 4."""
    return "resnet-v0" if name == "resnet" else name


def check_graph_tensors(tensors: Tensors, width: int, rounds: int) -> None:
    """Kernels check no bounds, so every shape is checked here. Raises a ValueError."""
    for name, shape in shapes(width, rounds).items():
        if name not in tensors or tensors[name].shape != shape:
            raise ValueError(f"the matrix {name} is missing or has the wrong shape")
        if not np.isfinite(tensors[name]).all():
            raise ValueError(f"the matrix {name} is not finite")
        if not tensors[name].any():  # the usual damage, in a file that may have no checksum
            raise ValueError(f"the matrix {name} is all zeros")
