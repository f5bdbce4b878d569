"""Finds the faults that would let a network train in silence and learn less than it should."""

import difflib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from dab_agents.external.loading import as_setting_error
from dab_agents.external.seeding import seeded
from dab_agents.networks.network import Network
from dab_agents.networks.outputs import THIRD_OUTPUT, form_on, trial_positions
from dab_env.batch import Batch
from dab_env.errors import SettingError

_MISSPELLING_LIKENESS = 0.85


def check_trainable(network: Network, needs_values: bool = True) -> None:
    """Tries a new network on real positions, and raises a SettingError that names its fault.

    `needs_values` is false for an algorithm that learns from the logits alone.
    """
    if not any(each.requires_grad for each in network.module.parameters()):
        raise SettingError(f"{network.spec.name} has no parameters to train")
    batch = trial_positions(network.size, network.players)
    _check_output_names(network, needs_values)
    _check_gradients(network, batch)
    _check_copies(network, batch)
    _check_training_mode(network.copy(), batch)


def _check_output_names(network: Network, needs_values: bool) -> None:
    name, outputs = network.spec.name, network.output_names
    if THIRD_OUTPUT in outputs:
        raise SettingError(
            f"{name} returns more than two outputs, so name them: "
            'return {"logits": logits, "values": values, "margins": margins}'
        )
    if (needs_values or network.form.value_fault) and (fault := network.form.why_no_values()):
        raise SettingError(f"{name} {fault}")
    for output in () if "margins" in outputs else outputs:
        if difflib.get_close_matches(str(output).lower(), ["margins"], 1, _MISSPELLING_LIKENESS):
            raise SettingError(
                f'{name} has an output "{output}", which would not be trained as the margins: '
                'call it "margins", or for a head of your own choose a name unlike that'
            )


def _check_gradients(network: Network, batch: Batch) -> None:
    name, outputs = network.spec.name, network.forward(batch)
    heads = {"logits": outputs["log_probs"]}
    heads |= {head: outputs[head] for head in ("values", "margins") if head in outputs}
    for head, output in heads.items():
        if not output.isfinite().all():
            raise SettingError(f"{name}'s {head} are not finite on its first positions")
        is_constant = head != "logits" and bool((output == output[0]).all())
        if not (output.requires_grad or is_constant):
            raise SettingError(
                f"{name}'s {head} have no gradient, so they would not learn: is one detached?"
            )

    total: Any = sum(
        each.sum() for each in outputs.values() if getattr(each, "requires_grad", False)
    )
    leaves, registered = list(leaves_of(total)), set(network.module.parameters())
    for leaf in leaves:
        if isinstance(leaf, torch.nn.Parameter) and leaf not in registered:
            raise SettingError(
                f"{name} uses a parameter of shape {tuple(leaf.shape)} that is not registered, "
                "so it would not learn or be saved: hold layers in attributes or an "
                "nn.ModuleList, not in a plain list"
            )
    with as_setting_error(f"{name} has no gradient"):
        gradients = torch.autograd.grad(total, leaves, allow_unused=True)
    if any(each is not None and each.is_sparse for each in gradients):
        raise SettingError(f"{name} has sparse gradients: make its embeddings with sparse=False")


def _check_copies(network: Network, batch: Batch) -> None:
    name, twin = network.spec.name, network.copy()
    trained = {each for each in network.module.parameters() if each.requires_grad}
    if not trained.isdisjoint(twin.module.parameters()):
        raise SettingError(
            f"two copies of {name} share their layers: make those in its constructor"
        )
    with as_setting_error(f"{name} cannot be saved"):
        twin.load(network.weights())

    first, again = _first_row(network, batch), _first_row(network, batch)
    copied, alone = _first_row(twin, batch), _first_row(network, batch.take([0]))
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


@torch.no_grad()
def _check_training_mode(network: Network, batch: Batch) -> None:
    name = network.spec.name
    with as_setting_error(f"{name} fails in training mode"), seeded(0):
        network.module.train()
        form = form_on(network.module, network.observe(batch), batch)
    if form.probabilities != network.form.probabilities:
        raise SettingError(f"{name} ends in a softmax in only one of its modes: leave it out")


@torch.no_grad()
def _first_row(network: Network, batch: Batch) -> Any:
    return network.forward(batch)["log_probs"][0].cpu()


def _is_close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-4, atol=1e-4)


def leaves_of(tensor: Tensor) -> Iterator[Tensor]:
    """The tensors that autograd would give a gradient to, starting from this one."""
    if not tensor.requires_grad:
        return
    root: Any = torch.autograd.graph.get_gradient_edge(tensor).node
    waiting, seen = [root], {root, None}
    while waiting:
        node = waiting.pop()
        if hasattr(node, "variable"):
            yield node.variable
        new = {each for each, _ in node.next_functions} - seen
        waiting += new
        seen |= new
