"""How a module's outputs are read: as logits by move, and as values and margins by seat.

Modules written elsewhere often end in a softmax, or give one value from -1 to 1. This is found out
once, on trial positions, and `OutputForm.read` converts them for the trainer, search and export.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dab_env.batch import Batch
from dab_env.observations import Graphs

HEADS = ("logits", "values", "margins")
THIRD_OUTPUT = "output 3"
"""The name that the third item of a tuple gets."""

_TRIAL_POSITIONS = 11  # no board has this many lines, so swapped axes are noticed
_LEAST_PROBABILITY = 1e-30
# The first letters of the names of autograd's steps.
_RESHAPING = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice")
_ARITHMETIC = ("AddBackward", "Sub", "Mul", "Div", "Neg", "Mean")
_UNBOUNDED = ("Addmm", "Mm", "Convolution", "Relu")


class OutputError(ValueError):
    """An output is missing or has the wrong shape. The message follows the module's name."""


@dataclasses.dataclass(frozen=True)
class OutputForm:
    """What a module gives for one board and number of players."""

    names: frozenset[str]
    probabilities: frozenset[str]
    """The heads that end in a softmax."""
    has_single_value: bool
    """Whether its value is one number from -1 to 1, for the mover of a two-player game."""
    value_fault: str | None
    """Why its values cannot be used, if it gives such values. It can still play."""
    takes_channels_last: bool = False
    """Whether it has convolutions and works on planes in that layout, which a CPU runs faster."""

    def read(self, outputs: Any) -> dict[str, Any]:
        """The outputs by name, with the heads in float32, and logits in place of probabilities."""
        named = _by_name(outputs)
        if self.value_fault:
            del named["values"]
        for head in named.keys() & HEADS:
            named[head] = named[head].float()
        if self.has_single_value:
            value = named["values"].reshape(-1, 1)
            named["values"] = _log(torch.cat([1 + value, 1 - value], 1) / 2)
        for head in self.probabilities:
            named[head] = _log(named[head])
        return named

    def why_no_values(self) -> str | None:
        """Words that follow the module's name in a message, or None if `read` gives values."""
        if "values" in self.names:
            return None
        return self.value_fault or (
            'gives no values: return the two tensors (logits, values), or a dict with "values"'
        )


def trial_positions(size: tuple[int, int], players: int) -> Batch:
    """Positions from one random game. Checkpoints depend on them, so they must never change."""
    batch = Batch(_TRIAL_POSITIONS, size, players)
    lengths = np.arange(len(batch)) * batch.line_count // len(batch)
    for ply, line in enumerate(np.random.RandomState(0).permutation(batch.line_count)):
        batch.step(np.full((lengths > ply).sum(), line), lengths > ply)
    return batch


def find_form(
    module: nn.Module,
    observe: Callable[[Batch], Any],
    size: tuple[int, int],
    players: int,
) -> OutputForm:
    """Tries the module on many positions and on one. Raises an OutputError, or the module's own."""
    many = trial_positions(size, players)
    forms = [form_on(module, observe(batch), batch) for batch in (many, many.take([0]))]
    fault = forms[0].value_fault or forms[1].value_fault
    return OutputForm(
        names=forms[0].names - ({"values"} if fault else set()),
        probabilities=forms[0].probabilities & forms[1].probabilities,
        has_single_value=forms[0].has_single_value and not fault,
        value_fault=fault,
        takes_channels_last=_takes_channels_last(module, observe(many)),
    )


def has_convolutions(module: nn.Module) -> bool:
    """Whether any of its layers is a convolution over planes."""
    return any(isinstance(layer, nn.Conv2d) for layer in module.modules())


def form_on(module: nn.Module, observations: Any, batch: Batch) -> OutputForm:
    """The form of the module's outputs for these observations of the batch."""
    named = _by_name(module(observations))
    if "logits" not in named:
        raise OutputError(f'gave no "logits" among its outputs {list(named)}')
    by_seat = "(batch, players)", (len(batch), batch.players)
    by_move: tuple[str, tuple[int, ...]] = "(batch, lines)", (len(batch), batch.line_count)
    if isinstance(observations, Graphs):
        by_move = "(moves,)", (len(observations.moves),)
    for head, wanted in {"logits": by_move, "margins": by_seat}.items():
        if head in named and (fault := _shape_fault(head, named[head], *wanted)):
            raise OutputError(fault)

    values = named.get("values")
    fault = _shape_fault("values", values, *by_seat) if "values" in named else None
    is_single = isinstance(values, Tensor) and values.numel() == len(batch)
    if is_single and batch.players == 2 and _is_from_minus_one_to_one(module, observations):
        fault = None
    elif is_single:
        fault = f"{fault}, or with two players one value from -1 to 1, as torch.tanh(value) is"
    heads = ["logits"] if fault or is_single or values is None else ["logits", "values"]
    probabilities = (head for head in heads if _holds_probabilities(named[head], len(batch)))
    return OutputForm(frozenset(named), frozenset(probabilities), is_single, fault)


def _by_name(outputs: Any) -> dict[str, Any]:
    """A module's outputs by name, whether it gave a dict, a tuple, or the logits alone."""
    if isinstance(outputs, tuple | list):
        return dict(zip(("logits", "values", THIRD_OUTPUT), outputs, strict=False))
    return dict(outputs) if isinstance(outputs, Mapping) else {"logits": outputs}


def _shape_fault(head: str, output: Any, axes: str, shape: tuple[int, ...]) -> str | None:
    if not isinstance(output, Tensor):
        return f"gave {head} that are a {type(output).__name__}, not a tensor"
    if output.shape != shape:
        return f"gave {head} of shape {tuple(output.shape)}: they must be {axes}, here {shape}"
    return None


def _holds_probabilities(output: Tensor, positions: int) -> bool:
    """On graphs, a softmax may also run over the moves of the whole batch, which then sum to 1."""
    total = output.float().sum().item()
    return bool(output.min() >= 0) and np.isclose(total, [positions, 1], rtol=5e-3).any().item()


def _is_from_minus_one_to_one(module: nn.Module, observations: Any) -> bool:
    """A new network's values are all small, so this also looks at the steps that made them."""
    with contextlib.suppress(RuntimeError), torch.enable_grad():  # some modules take no gradient
        last = _by_name(module(observations))["values"].grad_fn
        is_never_negative = _step_before(last, _RESHAPING).startswith("Sigmoid")
        if is_never_negative or _step_before(last, _RESHAPING + _ARITHMETIC).startswith(_UNBOUNDED):
            return False
    return not (_by_name(module(observations))["values"].abs() > 1).any()


def _step_before(step: Any, skipped: tuple[str, ...]) -> str:
    """The name of the last of autograd's steps that is not of those kinds."""
    while step and step.name().startswith(skipped):
        step = step.next_functions[0][0]
    return str(step.name()) if step else ""


def _takes_channels_last(module: nn.Module, observations: Any) -> bool:
    """`view` fails on that layout, so it must neither upset the module nor reach a user's loss."""
    if not has_convolutions(module):
        return False
    try:
        outputs = module(observations.clone(memory_format=torch.channels_last))
    except (AttributeError, RuntimeError):
        return False
    tensors = filter(torch.is_tensor, _by_name(outputs).values())
    return all(each.ndim < 3 or each.is_contiguous() for each in tensors)


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=_LEAST_PROBABILITY).log()
