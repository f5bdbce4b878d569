"""A digest of the weights and the code behind an agent, to tell later whether it has changed."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dab_agents.agent import Agent
from dab_agents.expert import Expert
from dab_agents.external.base import ExternalAgent
from dab_agents.external.seeding import reachable_values
from dab_agents.networks.graph.weights import Weights
from dab_agents.networks.shipped import shipped_weights
from dab_agents.ppo import PPOAgent

CHANGED = "had other weights or code when it was loaded again, so its figures mix two agents"
_DIGITS = 16


def fingerprint(agent: Agent, size: tuple[int, int], players: int) -> str | None:
    """None for an agent that has neither weights nor files, such as a heuristic."""
    values = list(reachable_values(getattr(agent, "chooser", agent)))
    digests = {digest for value in values for digest in _digests(value, size, players)}
    if isinstance(agent, ExternalAgent):
        digests |= {_file_digest(path) for path in agent.files}
    return _digest(map(str.encode, sorted(digests)))[:_DIGITS] if digests else None


def _digests(value: Any, size: tuple[int, int], players: int) -> Iterator[str]:
    if _is_network(value):
        yield from _network_digests(value)
    elif isinstance(value, PPOAgent | Expert) and not any(
        map(_is_network, reachable_values(value))
    ):
        yield from _network_digests(shipped_weights(size, players))


def _is_network(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, Weights) or (torch is not None and isinstance(value, torch.nn.Module))


def _network_digests(network: Any) -> Iterator[str]:
    if isinstance(network, Weights):
        yield _digest(matrix.tobytes() for matrix in network)
        return
    torch = sys.modules["torch"]
    tensors = filter(torch.is_tensor, network.state_dict().values())
    # A lazy layer has no values yet, and NumPy lacks some of torch's types.
    filled = (each for each in tensors if not torch.nn.parameter.is_lazy(each))
    plain = (each.dequantize() if each.is_quantized else each.to_dense() for each in filled)
    yield _digest(each.cpu().reshape(-1).view(torch.uint8).numpy().tobytes() for each in plain)
    spec = getattr(sys.modules.get(type(network).__module__), "__spec__", None)
    is_users = spec and spec.has_location and not spec.name.startswith(("torch.", "dab_"))
    if spec and is_users and type(network).__module__ != "__main__":
        yield _file_digest(Path(spec.origin))


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # A program may be run and yet not read, and a module may be in an archive.
        return path.name


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
