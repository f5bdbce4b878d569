"""A torch module as an Evaluator."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.external.base import Forfeit
from dab_agents.external.loading import as_setting_error, describe_error
from dab_agents.networks.evaluator import BOX_UNIT, Evaluator, Prediction
from dab_agents.networks.outputs import OutputError, OutputForm, find_form, has_convolutions
from dab_agents.networks.state_dicts import uncompiled
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.geometry import Size
from dab_env.observations import Graphs, Observation, observation_shape

BATCH_STEP = 8
"""Torch compiles a convolution for each batch size that it meets, so sizes go up in these steps."""
CPU = torch.device("cpu")
_GAMES_AT_ONCE_ON_CPU, _GAMES_AT_ONCE_ON_DEVICE = 1024, 16_384


class TorchAgent(Evaluator):
    """Plays `module`, which returns logits, the pair of logits and values, or a dict with those.

    `observation` is by default the module's attribute of that name, or else `planes`. Drawn lines
    are masked here. At `temperature` 0 it plays its top move, and at 1 it samples. The module runs
    on the device that it is on, and in one of torch's threads.
    """

    def __init__(
        self,
        module: nn.Module,
        observation: Observation | None = None,
        chain_features: bool = False,
        temperature: float = 0,
        seed: int | None = None,
    ) -> None:
        super().__init__(temperature, seed)
        if not isinstance(module, nn.Module):
            raise SettingError(f"TorchAgent takes a torch.nn.Module, not {module!r}")
        self.module, self.name = module, type(uncompiled(module)).__name__
        self.observation = observation or default_observation(module)
        self.chain_features = chain_features
        observation_shape((1, 1), 2, self.observation, chain_features)  # checks both
        self._layers = list(module.modules())
        self._has_convolutions = self.observation != "graph" and has_convolutions(module)
        self.forms: dict[tuple[tuple[int, int], int], OutputForm] = {}
        """How the outputs are read, by board and players, for the games that it has met."""

    def predict(self, batch: Batch) -> Prediction:
        device, count = device_of(self.module), len(batch)
        at_once = _GAMES_AT_ONCE_ON_CPU if device == CPU else _GAMES_AT_ONCE_ON_DEVICE
        if count <= at_once:
            return self._predict(batch, device)
        parts = np.split(np.arange(count), range(at_once, count, at_once))
        predictions = [self._predict(batch.take(games), device) for games in parts]
        fields: list[Any] = [
            None if rows[0] is None else np.concatenate(rows)
            for rows in zip(*predictions, strict=True)
        ]
        return Prediction(*fields)

    def check_values(self, size: tuple[int, int], players: int) -> None:
        refusal = f"cannot search with {self.name}, or evaluate positions"
        with self._lock, as_setting_error(refusal):
            fault = self.output_form(size, players).why_no_values()
        if fault:
            raise SettingError(f"{refusal}: it {fault}")

    def output_form(self, size: tuple[int, int], players: int) -> OutputForm:
        """How the module's outputs are read in such a game. The first call tries the module."""
        if (size, players) not in self.forms:
            with self._playing():
                self.forms[size, players] = find_form(self.module, self._observe, size, players)
        return self.forms[size, players]

    def save(
        self,
        path: AnyPath,
        size: Size,
        players: int = 2,
        network_options: Mapping[str, Any] | None = None,
    ) -> str:
        """Writes the module as a checkpoint, and returns the agent's name that plays it.

        The module's class is made again with `network_options`, and must then play the same.
        """
        from dab_agents.networks.network import save_module  # which imports this module

        return save_module(self, path, size, players, network_options or {})

    def _observe(self, batch: Batch) -> Any:
        seen = batch.observe(self.observation, self.chain_features)
        return as_tensors(seen, device_of(self.module))

    def _predict(self, batch: Batch, device: torch.device) -> Prediction:
        count, is_graph = len(batch), self.observation == "graph"
        padding = -count % BATCH_STEP if self._has_convolutions and count > BATCH_STEP else 0
        padded = batch.take(np.arange(count + padding) % count) if padding else batch
        seen = padded.observe(self.observation, self.chain_features)
        by_seat = len(padded), batch.players
        by_move = (len(seen.moves),) if is_graph else (len(padded), batch.line_count)
        try:
            form = self.output_form(batch.size, batch.players)
            with self._playing():
                heads = form.read(self.module(as_tensors(seen, device, form.takes_channels_last)))
                wanted = {"logits": (heads["logits"], by_move)}
                if "values" in heads:
                    wanted["wins"] = heads["values"].softmax(1), by_seat
                if "margins" in heads:
                    wanted["margins"] = heads["margins"], by_seat
                arrays = _fetch(wanted)
        except OutputError as error:
            raise Forfeit(self.name, str(error)) from None
        except Exception as error:
            raise Forfeit(self.name, f"crashed: {describe_error(error)}") from error

        masks = batch.masks()
        if is_graph:
            rows = seen.move_of_line
            logits = arrays["logits"][rows]
            first_rows = rows[np.arange(count), masks.argmax(1), None]
            moves = (rows - first_rows).clip(min=-1).astype(np.int16)
        else:
            logits = arrays["logits"][:count]
            moves = masks.cumsum(1, np.int16) * masks - 1
        # A line may be ruled out with -inf, as long as one that can be drawn is left.
        if not (np.isfinite(logits).all() or np.isfinite(_top_logits(logits, masks)).all()):
            raise Forfeit(self.name, "gave logits that are not finite")
        wins = arrays["wins"] if "wins" in arrays else np.full(by_seat, np.nan, np.float32)
        margins = BOX_UNIT * arrays["margins"][:count] if "margins" in arrays else None
        return Prediction(logits, moves, wins[:count], margins)

    @contextlib.contextmanager
    def _playing(self) -> Iterator[None]:
        """Evaluation mode, no gradients and one thread. Everything is put back afterwards.

        Torch's threads spin while they wait for each other, so on a busy machine several of them
        are many times slower than one.
        """
        training, threads = [], torch.get_num_threads()
        if any(layer.training for layer in self._layers):
            training = [layer for layer in self.module.modules() if layer.training]
        try:
            if training:
                self.module.eval()
            if threads > 1:
                torch.set_num_threads(1)
            with torch.no_grad():
                yield
        finally:
            if threads > 1:
                torch.set_num_threads(threads)
            for layer in training:
                layer.training = True


def as_tensors(seen: Any, device: torch.device, channels_last: bool = False) -> Any:
    """Observations as a module's `forward` takes them: a float32 tensor, or `Graphs` of tensors."""
    if isinstance(seen, Graphs):
        return seen.map(lambda rows: to_device(rows, device))
    planes = to_device(seen, device)
    if channels_last and device == CPU:
        return planes.to(torch.float32, memory_format=torch.channels_last)
    return planes.float()


def to_device(array: Array, device: torch.device) -> Tensor:
    """The array as a tensor there, without waiting for the device. On the CPU they share memory."""
    tensor = torch.from_numpy(array)
    return tensor if device == CPU else tensor.to(device, non_blocking=True)


def device_of(module: nn.Module) -> torch.device:
    """Where the module's tensors are."""
    tensors = itertools.chain(module.parameters(), module.buffers())
    return next((each.device for each in tensors), CPU)


def default_observation(network: object) -> Any:
    """A module or its class may name what it observes."""
    named = getattr(network, "observation", None)
    return named if isinstance(named, str) else "planes"


def _fetch(wanted: Mapping[str, tuple[Tensor, tuple[int, ...]]]) -> dict[str, Array]:
    """Each tensor as an array of its shape. They come in one piece, so a device waits once."""
    flat = torch.cat([tensor.reshape(-1) for tensor, _ in wanted.values()]).cpu().numpy()
    arrays, start = {}, 0
    for name, (tensor, shape) in wanted.items():
        if tensor.shape != shape:  # the kernels that read them check no bounds
            raise OutputError(f"gave {name} of shape {tuple(tensor.shape)}, and not {shape}")
        end = start + math.prod(shape)
        arrays[name], start = flat[start:end].reshape(shape), end
    return arrays


def _top_logits(logits: Array, masks: Array) -> Array:
    top: Array = np.where(masks, logits, -np.inf).max(1)
    return top
