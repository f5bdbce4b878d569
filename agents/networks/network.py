"""A Network: a torch module that is made from its spec, so that it can be copied and saved."""

import contextlib
import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.external.base import Forfeit
from dab_agents.external.loading import as_setting_error
from dab_agents.external.seeding import seeded
from dab_agents.networks.checkpoint import Checkpoint, save_checkpoint
from dab_agents.networks.evaluator import Evaluator
from dab_agents.networks.graph.kernels.accelerator import Accelerator, can_accelerate, weights_of
from dab_agents.networks.graph.kernels.evaluator import KernelEvaluator
from dab_agents.networks.outputs import OutputError, OutputForm, trial_positions
from dab_agents.networks.spec import (
    GRAPH,
    Code,
    NetworkSpec,
    agent_name,
    find_code,
    name_and_options,
    name_of,
)
from dab_agents.networks.state_dicts import plain_names, uncompiled, uncompiled_name
from dab_agents.networks.tensor_file import Tensors
from dab_agents.networks.torch_agent import CPU, TorchAgent, as_tensors, device_of, to_device
from dab_env._internal.file_kinds import CHECKPOINT
from dab_env._internal.files import AnyPath, check_writable
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.geometry import Size, check_players, line_count, parse_size
from dab_env.observations import observation_shape

ILLEGAL = -1e9
"""The logit of a drawn line. It is finite, so that no product with it is NaN."""
_PROBE_TOLERANCE = 2e-3


class Network:
    """A module in evaluation mode, for one thread.

    `seed` seeds its constructor, so that random values outside its state dict are the same in
    every copy. `factory` is the class that the spec names. It starts on whichever device the
    constructor puts it.
    """

    def __init__(
        self, spec: NetworkSpec, size: tuple[int, int], players: int, seed: int, factory: Any
    ) -> None:
        self.spec, self.size, self.players, self.seed = spec, size, players, seed
        self.factory = factory
        shape = observation_shape(size, players, spec.observation, spec.chain_features)
        arguments = ", ".join(["observation_shape, lines, players", *spec.options])
        with seeded(seed % 2**64):
            with as_setting_error(f"cannot make {spec.name} from ({arguments})"):
                module = self.factory(shape, line_count(*size), players, **spec.options)
                if not isinstance(module, nn.Module):
                    raise TypeError(f"it makes a {type(module).__name__}, not a torch.nn.Module")
                module.eval()
            self.module = module
            self._agent = TorchAgent(module, spec.observation, spec.chain_features, seed=0)
            self.form = _form_of(self._agent, spec.name, size, players)  # fills lazy layers
        self.output_names = set(self.form.names)
        self.device = self._first_device = device_of(module)
        self.dtype = torch.float32
        # A constant-filled buffer is taken to be a running statistic, such as a batch norm's.
        # Any other is a fixed look-up table.
        buffers = {name: each.cpu() for name, each in module.named_buffers()}
        self._tables = {
            name: each.tolist() for name, each in buffers.items() if len(torch.unique(each)) > 1
        }
        self._accelerator = Accelerator() if can_accelerate(module) else None

    @classmethod
    def of(cls, checkpoint: Checkpoint, code: Code) -> Self:
        """The checkpoint's weights in the network that the user named, if they play as they did."""
        saved, (name, options) = checkpoint.network, name_and_options(code)
        spec = dataclasses.replace(saved, name=name, options=saved.options | options)
        game = checkpoint.size, checkpoint.players
        network = cls(spec, *game, checkpoint.first_seed, find_code(code))
        network.load(checkpoint.tensors)
        network.check_probe(checkpoint.probe)
        return network

    def weights(self) -> Tensors:
        """A copy of the parameters and buffers. Tied ones are stored under each name."""
        return _weights_of(self.module)

    def load(self, weights: Mapping[str, Array]) -> None:
        """Overwrites the parameters and buffers in place, and so those of every replica."""
        state = self.module.state_dict()
        own_keys, saved_keys = plain_names(state), plain_names(weights)
        own = {name: tuple(state[key].shape) for name, key in own_keys.items()}
        saved = {name: weights[key].shape for name, key in saved_keys.items()}
        if odd := sorted(name for name in own | saved if own.get(name) != saved.get(name)):
            raise SettingError(
                f"the saved weights do not fit {self.spec.name}: {odd[0]} is "
                f"{saved.get(odd[0], 'missing')} in the file and {own.get(odd[0], 'missing')} in "
                "the network; use the network, options, board and observation that were trained"
            )
        self.module.load_state_dict(
            {own_keys[name]: torch.tensor(weights[key]) for name, key in saved_keys.items()}
        )

    def copy(self) -> Self:
        """A new network from the same constructor, with its first weights, on the same device."""
        twin = self._made_for(self.size, self.players)
        twin.move_to(self.device, self.dtype)
        return twin

    def replica(self, size: tuple[int, int], players: int) -> Self:
        """A network for such games that shares these weights, or a SettingError.

        A module may read the board's size from its input, or from its constructor's arguments.
        """
        own, wanted = (self.size, self.players), (size, players)
        if size != self.size and line_count(*size) == line_count(*self.size):
            # A flattened 3x5 has the shapes of a 5x3, so it must take a very different board too.
            self.replica((1, 1) if min(size) > 2 else (3, 3), players)
        for made_for in dict.fromkeys([wanted, own]):
            with contextlib.suppress(SettingError):
                replica = self._made_for(*made_for)
                replica.move_to(self.device, self.dtype)
                replica.share_weights(self)
                replica._agent.forms.clear()  # the shared weights may not fit its tables
                replica.form = _form_of(replica._agent, self.spec.name, *wanted)
                if replica.form.names == self.form.names:
                    return replica
        raise SettingError(
            "{} takes only the game that it was made for, {}x{} with {} players, ".format(
                self.spec.name, *self.size, self.players
            )
            + "and not {}x{} with {}".format(*size, players)
        )

    def share_weights(self, source: "Network") -> None:
        """Uses the very tensors of `source`, apart from tables that depend on the board."""
        own, shared = (each.module.state_dict(keep_vars=True) for each in (self, source))
        for name in self._tables.keys() & own.keys():
            if self._tables[name] != source._tables.get(name):
                shared[name] = own[name]
        with as_setting_error(f"{self.spec.name} has other weights on another board"):
            self.module.load_state_dict(shared, assign=True)

    def move_to(self, device: torch.device, dtype: torch.dtype) -> None:
        """Sets where it runs, and the precision of `forward`'s products.

        Raises a SettingError if the module leaves a tensor behind. Make replicas afterwards.
        """
        self.dtype = dtype
        if device == self.device:
            return
        origin, self.device = self.device, torch.empty(0, device=device).device  # with its index
        self.module.to(device)
        fault = (
            f"{self.spec.name} leaves a tensor on {origin} when it is moved to {device}. Hold "
            "tensors in buffers, with register_buffer, and make new ones with device=x.device"
        )
        with as_setting_error(fault), seeded(0), torch.no_grad():
            self.forward(trial_positions(self.size, self.players))

    @property
    def is_accelerated(self) -> bool:
        """Whether kernels stand in for the module in `forward`."""
        return self._accelerator is not None and (self.device, self.dtype) == (CPU, torch.float32)

    def evaluator(self, temperature: float = 0) -> Evaluator:
        """An Evaluator that follows changes to the weights. It computes in float32."""
        if self._accelerator and self.device == CPU:
            return KernelEvaluator(weights_of(self.module), temperature)
        spec = self.spec
        agent = TorchAgent(self.module, spec.observation, spec.chain_features, temperature, seed=0)
        agent.forms |= self._agent.forms
        return agent

    def observe(self, batch: Batch) -> Any:
        """What the module is given for these positions."""
        seen = batch.observe(self.spec.observation, self.spec.chain_features)
        return as_tensors(seen, self.device)

    def forward(self, batch: Batch) -> dict[str, Any]:
        """The module's outputs, with gradients, and two more that are (batch, lines) and masked.

        `log_probs` are those of drawing each line, and `move_log_probs` those of each line's move.
        They differ only for a network on graphs, where the lines of one move share it equally.
        """
        if self._accelerator and self.is_accelerated:
            outputs, move_of_line = self._accelerator(self.module, batch)
            return outputs | _log_probs_on_graphs(outputs["logits"], move_of_line)
        seen = batch.observe(self.spec.observation, self.spec.chain_features)
        precision: Any = contextlib.nullcontext()
        if self.dtype != torch.float32:
            precision = torch.autocast(self.device.type, self.dtype)
        with precision:
            given = self.module(as_tensors(seen, self.device, self.form.takes_channels_last))
        outputs = self.form.read(given)
        if self.spec.observation == "graph":
            return outputs | _log_probs_on_graphs(outputs["logits"], seen.move_of_line)
        drawn = to_device(batch.masks() == 0, self.device)
        log_probs = outputs["logits"].masked_fill(drawn, ILLEGAL).log_softmax(1)
        return outputs | {"log_probs": log_probs, "move_log_probs": log_probs}

    def probe(self) -> list[float] | None:
        """A few outputs, by which a checkpoint notices later that the code has changed."""
        if self._accelerator and self.spec.name == GRAPH:
            return None  # such a checkpoint is played by the kernels, which never change
        return self._probe()

    def check_probe(self, expected: list[float] | None) -> None:
        """Raises a SettingError unless the outputs are what `probe` once gave."""
        if expected is None:
            return
        found = self._probe()
        if not np.allclose(found, expected, _PROBE_TOLERANCE, _PROBE_TOLERANCE, equal_nan=True):
            raise SettingError(
                f"{self.spec.name} does not give the outputs that it gave when these weights were "
                "saved: use the code and options that were trained, or start a new run from them "
                "with init"
            )

    def _probe(self) -> list[float]:
        """Devices round differently, so it runs where the network will be when it is loaded."""
        network = self
        if self.device != self._first_device:
            network = self._made_for(self.size, self.players)
            network.load(self.weights())
        return _probe(network._agent, self.size, self.players)

    def _made_for(self, size: tuple[int, int], players: int) -> Self:
        return type(self)(self.spec, size, players, self.seed, self.factory)


def network_that_plays(checkpoint: Checkpoint, names: Sequence[str]) -> str:
    """Which of these networks the checkpoint was trained with. Classes may share a name.

    It is the first that takes the weights and gives the stored outputs, with the stored name tried
    first. If there is none, it raises the SettingError of the first that was tried.
    """
    refusals = []
    for name in sorted(names, key=lambda name: name != checkpoint.network.name):
        try:
            Network.of(checkpoint, name)
            return name
        except SettingError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def save_module(
    agent: TorchAgent, path: AnyPath, size: Size, players: int, options: Mapping[str, Any]
) -> str:
    """`TorchAgent.save`."""
    check_writable(path, CHECKPOINT)
    board, players, kind = parse_size(size), check_players(players), type(uncompiled(agent.module))
    spec = NetworkSpec(name_of(kind), agent.observation, agent.chain_features, dict(options))
    probe = _probe(agent, board, players)
    with as_setting_error(f"{spec.name} cannot be saved"):
        checkpoint = Checkpoint(
            _weights_of(agent.module), board, players, [{"seed": 0}], spec, probe
        )
    made_again = Network.of(checkpoint, kind)
    save_checkpoint(path, dataclasses.replace(checkpoint, probe=made_again.probe()))
    return agent_name(path, spec.name)


def _form_of(agent: TorchAgent, name: str, size: tuple[int, int], players: int) -> OutputForm:
    """Tries the module on real positions, and reports a failure as a SettingError."""
    with as_setting_error(f"{name} fails on {agent.observation} observations"):
        try:
            return agent.output_form(size, players)
        except OutputError as error:
            raise SettingError(f"{name} {error}") from None


def _weights_of(module: nn.Module) -> Tensors:
    state = module.state_dict()
    return {uncompiled_name(name): each.cpu().numpy().copy() for name, each in state.items()}


def _log_probs_on_graphs(logits: Tensor, move_of_line: Array) -> dict[str, Tensor]:
    """The indices are worked out on the CPU, since counting on a device would wait for it."""
    rows = move_of_line.clip(min=0)
    lines_in_move = np.bincount(move_of_line.ravel() + 1)[1:]
    log_sizes = to_device(np.log(lines_in_move, dtype=np.float32)[rows], logits.device)
    by_line = logits.gather(0, to_device(rows.ravel(), logits.device)).view(rows.shape)
    drawn = to_device(move_of_line < 0, logits.device)
    log_probs = (by_line - log_sizes).masked_fill(drawn, ILLEGAL).log_softmax(1)
    return {"log_probs": log_probs, "move_log_probs": log_probs + log_sizes}


def _probe(agent: TorchAgent, size: tuple[int, int], players: int) -> list[float]:
    """For each trial position: the mover's value, and the logits' spread and order.

    Checkpoints store these figures, so they must never change. A softmax's outputs are taken as
    they are, and a module without values counts as giving each seat an equal share.
    """
    batch, form = trial_positions(size, players), _form_of(agent, agent.name, size, players)
    unconverted = copy.copy(agent)
    unconverted.forms = {(size, players): dataclasses.replace(form, probabilities=frozenset())}
    try:
        with seeded(0):
            logits, moves, wins, _ = unconverted.predict(batch)
    except Forfeit as forfeit:
        raise SettingError(str(forfeit)) from None
    values = wins[:, 0] if "values" in form.names else np.full(len(batch), 1 / players)
    legal = np.ma.array(logits.clip(-1e3, 1e3), mask=moves < 0)
    legal -= legal.mean(1, keepdims=True)
    pattern = np.cos(np.arange(batch.line_count))
    figures = np.stack([values, legal.std(1), (legal * pattern).mean(1)])
    return [float(each) for each in figures.ravel()]
