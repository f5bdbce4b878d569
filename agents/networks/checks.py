"""Finds the faults that would let a network train in silence and learn less than it should."""

import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.network import Network, trial_positions
from dab_env.batch import Batch
from dab_env.errors import SettingError


def check_trainable(network: Network) -> None:
    """Tries a new network on real positions, and raises a SettingError that names its fault."""
    name, module = network.spec.name, network.module
    batch = trial_positions(network.size, network.players)
    if "values" not in network.output_names:
        raise SettingError(
            f"{name} gives no values: return the two tensors (logits, values), or a dict with both"
        )
    if not (trained := {id(each) for each in module.parameters() if each.requires_grad}):
        raise SettingError(f"{name} has no parameters to train")
    twin = network.copy()
    if any(id(each) in trained for each in twin.module.parameters()):
        raise SettingError(
            f"two copies of {name} share their layers: make those in its constructor"
        )
    with as_setting_error(f"{name} cannot be saved"):
        twin.load(network.weights())

    first, again = _first_row(network, batch), _first_row(network, batch)
    copied, alone = _first_row(twin, batch), _first_row(network, batch.take([0]))
    outputs = network.forward(batch)
    parts = {"logits": outputs["log_probs"]} | {
        part: outputs[part] for part in ("values", "margins") if part in outputs
    }
    for part, output in parts.items():
        if not output.isfinite().all():
            raise SettingError(f"{name}'s {part} are not finite on its first positions")
        is_constant = part != "logits" and bool((output == output[0]).all())
        if not (output.requires_grad or is_constant):
            raise SettingError(
                f"{name}'s {part} have no gradient, so they would not learn: is one detached?"
            )
    if not (_is_close(first, again) and _is_close(first, alone)):
        warnings.warn(
            f"{name}'s logits are random, or depend on the rest of the batch, even in "
            "evaluation mode: PPO's ratio will be off, and runs may not repeat",
            stacklevel=1,
        )
    elif not _is_close(first, copied):
        raise SettingError(
            f"two copies of {name} with the same weights give different logits: keep its random "
            "values in buffers, or draw them from the generator of torch, np.random or random"
        )

    total: Any = sum(
        each.sum() for each in outputs.values() if getattr(each, "requires_grad", False)
    )
    leaves = list(_leaves(total.grad_fn))
    if stray := [
        each for each in leaves if isinstance(each, torch.nn.Parameter) and id(each) not in trained
    ]:
        raise SettingError(
            f"{name} uses a parameter of shape {tuple(stray[0].shape)} that is not registered, "
            "so it would not learn or be saved: hold layers in attributes or an nn.ModuleList, "
            "not in a plain list"
        )
    with as_setting_error(f"{name} has no gradient"):
        gradients = torch.autograd.grad(total, leaves, allow_unused=True)
    if any(each is not None and each.is_sparse for each in gradients):
        raise SettingError(f"{name} has sparse gradients: make its embeddings with sparse=False")


@torch.no_grad()
def _first_row(network: Network, batch: Batch) -> Any:
    return network.forward(batch)["log_probs"][0]


def _is_close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-4, atol=1e-4)


def _leaves(root: Any) -> Iterator[Tensor]:
    """The tensors that autograd would give a gradient to."""
    waiting, seen = [root], {root, None}
    while waiting:
        node = waiting.pop()
        if hasattr(node, "variable"):
            yield node.variable
        new = {each for each, _ in node.next_functions} - seen
        waiting += new
        seen |= new
