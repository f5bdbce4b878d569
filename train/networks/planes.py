"""Any torch module in training: `mlp`, `resnet`, or a user's own. Each line is one move.

The module stays in evaluation mode, so that the policy that learns is the one that acted, as PPO's
ratio assumes. Dropout is therefore off, and batch normalisation uses its running statistics.
"""

import math
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.agent import Agent
from dab_agents.external.loading import as_setting_error
from dab_agents.ppo.checkpoint import NetworkSpec
from dab_agents.ppo.graph.encoding import Encoder, Inputs, kind_of_move, new_inputs
from dab_agents.ppo.planes.agent import TorchAgent
from dab_agents.ppo.planes.modules import build_module, tensors_of, with_tensors
from dab_agents.ppo.prediction import ILLEGAL, Prediction
from dab_agents.ppo.sampling import pick_lines
from dab_agents.ppo.tensor_file import Tensors
from dab_env._internal.jit import Array, int64, kernel
from dab_env._internal.seeds import below, draw_seeds
from dab_env.batch import Batch, batch_records
from dab_env.errors import SettingError
from dab_env.geometry import Board, board_of, symmetries
from dab_env.observations import Observer
from dab_env.rules import State
from dab_env.symmetry import observation_symmetries
from dab_train.config import TrainConfig
from dab_train.networks.interface import Act, Forward, Network
from dab_train.selfplay.games import draw_safe_lines
from dab_train.selfplay.samples import DRAWN, FIRST_OF_MOVE, LABELLED, describe, restore

_LEAST_MUON_SIDE = 8
_TRIAL_POSITIONS = 7  # no board has this many lines, nor any game as many seats


class PlanesNetwork(Network):
    """Its values are logits of each seat's winning."""

    predicts_margins = False

    def __init__(self, config: TrainConfig, spec: NetworkSpec, seed: int) -> None:
        self._config, self._spec, self._board = config, spec, board_of(*config.board)
        form = config.players, spec.observation, spec.chain_features
        self._observer = Observer(config.board, *form)
        count = None if config.augment else 1
        self._line_images = symmetries(config.size)[:count]
        entries = observation_symmetries(config.size, *form)[:count]
        self._turned_entries = entries.reshape(len(entries), -1)
        self._template = build_module(spec, config.board, config.players, seed)
        self._check()

    def first_weights(self) -> Tensors:
        return tensors_of(self._template)

    def agent(self, weights: Tensors, temperature: float) -> Agent:
        _, observation, chain_features = self._spec
        return TorchAgent(self.module(weights), observation, chain_features, temperature, seed=0)

    def actor(self, weights: Tensors) -> Act:
        module, players = self.module(weights), self._config.players
        encoder, inputs = Encoder.new(), new_inputs(1)

        def act(batch: Batch, games: Array, seeds: Array, samples: Array) -> None:
            places = games, batch.line_count - batch.lines_left[games]
            new, kinds = samples[places], np.zeros((len(games), batch.line_count), np.uint8)
            (board, states), turns = batch_records(batch), len(self._line_images)
            _describe_each(board, states, encoder, inputs, turns, games, seeds, new, kinds)
            with torch.no_grad():
                log_policy, _, win_logits = self._predict(module, new, new["symmetry"])
            # A network that has diverged must still draw a free line: the learner reports it.
            log_probs = np.where(batch.masks()[games], np.nan_to_num(log_policy.numpy()), -np.inf)
            lines, rows = pick_lines(log_probs, 1, seeds), np.arange(len(games))
            new["line"], new["kind"] = lines, kinds[rows, lines]
            new["log_prob"] = log_probs[rows, lines]
            new["wins"][:, :players] = win_logits.detach().softmax(1).numpy()
            samples[places] = new
            batch.step(lines, games)

        return act

    def module(self, weights: Tensors) -> nn.Module:
        module = with_tensors(self._template, weights)
        for layer in module.modules():
            if isinstance(layer, nn.RNNBase):  # cuDNN has no backward pass for evaluation mode
                layer.dropout, layer.training = 0, True
        return module

    def hidden_matrices(self, module: nn.Module) -> dict[str, tuple[int, ...]]:
        embeddings = {
            id(each.weight) for each in module.modules() if isinstance(each, nn.Embedding)
        }
        shapes = {
            name: (len(each), math.prod(each.shape[1:]))
            for name, each in module.named_parameters()
            if each.ndim > 1 and id(each) not in embeddings
        }
        return {name: shape for name, shape in shapes.items() if min(shape) >= _LEAST_MUON_SIDE}

    def forward(
        self, module: nn.Module, samples: Array, dtype: torch.dtype, rng: np.random.Generator
    ) -> Forward:
        # A label holds under any symmetry. PPO's ratio needs the one that the policy acted on.
        any_symmetry = rng.integers(len(self._line_images), size=len(samples))
        symmetry = np.where(samples["status"] == LABELLED, any_symmetry, samples["symmetry"])
        device = next(module.parameters()).device
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            prediction = self._predict(module, samples, symmetry)
        flags = samples["flags"][:, : self._board.lines]
        return Forward(prediction, samples["line"], np.where(flags & DRAWN, 0, flags))

    def update_buffers(self, module: nn.Module, samples: Array) -> None:
        norms = [each for each in module.modules() if hasattr(each, "running_mean")]
        if norms and len(samples) > 1:
            for norm in norms:
                norm.train()
            with torch.no_grad():
                self._predict(module, samples, samples["symmetry"])
            module.eval()

    def _predict(self, module: nn.Module, samples: Array, symmetry: Array) -> Prediction:
        """Only the observations are turned, and the logits turned back, so nothing else need be."""
        states = State.zeros(len(samples))
        _restore_each(self._board, samples, self._config.players, states)
        plain = np.empty((len(samples), *self._observer.shape), np.int8)
        self._observer.write(states, states["to_move"].astype(np.int64), plain)
        observations = np.empty(plain.shape, np.float32)
        _turn_each(
            plain.ravel(), self._turned_entries, symmetry.astype(np.int64), observations.ravel()
        )
        device = next(module.parameters()).device
        logits, values = module(torch.from_numpy(observations).to(device))
        logits = logits.float().gather(1, torch.from_numpy(self._line_images[symmetry]).to(device))
        drawn = torch.from_numpy(states["drawn"][:, : self._board.lines] > 0).to(device)
        return Prediction(logits.masked_fill(drawn, ILLEGAL).log_softmax(1), None, values.float())

    def _check(self) -> None:
        """Tries the module on real positions, so that its faults are named before training."""
        name, count = self._spec.name, _TRIAL_POSITIONS
        with as_setting_error(f"{name} cannot be saved and copied"):
            module = self.module(self.first_weights())
        batch = Batch(count, self._config.size, self._config.players)
        lengths = np.linspace(0, batch.line_count // 2, count).astype(np.int64)
        draw_safe_lines(batch, lengths, draw_seeds(np.random.default_rng(0), count))
        seen = torch.from_numpy(batch.observe(*self._spec[1:])).float()
        if not any(each.requires_grad for each in module.parameters()):
            raise SettingError(f"{name} has no parameters to train")
        with as_setting_error(f"{name} fails on observations of shape {tuple(seen.shape)}"):
            outputs, alone = module(seen.clone()), module(seen[:1].clone())
        for found, rows in ((outputs, count), (alone, 1)):
            _check_outputs(name, found, (rows, batch.line_count), (rows, batch.players))
        with as_setting_error(f"{name} has no gradient"):
            (outputs[0].sum() + outputs[1].sum()).backward()
        if any(each.grad is not None for each in self._template.parameters()):
            raise SettingError(
                f"copy.deepcopy leaves {name} sharing layers with the original, so they would not "
                "learn: call them from methods, with no lambda, closure or scripted layer"
            )
        if any(each.grad is not None and each.grad.is_sparse for each in module.parameters()):
            raise SettingError(
                f"{name} has sparse gradients: make its embeddings with sparse=False"
            )
        if not torch.allclose(outputs[0][:1], alone[0], rtol=1e-3, atol=1e-3):
            warnings.warn(
                f"{name}'s logits are random, or depend on the rest of the batch, even in "
                "evaluation mode: PPO's ratio will be off, and runs may not repeat",
                stacklevel=1,
            )


def _check_outputs(name: str, outputs: object, *shapes: tuple[int, int]) -> None:
    is_pair = isinstance(outputs, tuple | list) and len(outputs) == 2
    if not (is_pair and all(isinstance(each, Tensor) for each in outputs)):  # type: ignore[attr-defined]
        raise SettingError(f"{name}'s forward must return two tensors: logits, values")
    parts = zip(("logits", "values"), ("lines", "players"), shapes, outputs, strict=True)  # type: ignore[call-overload]
    for part, axis, shape, output in parts:
        if output.shape != shape:
            raise SettingError(
                f"{name}'s {part} have shape {tuple(output.shape)}: "
                f"they must be (batch, {axis}), here {shape}"
            )
        if not output.isfinite().all():
            raise SettingError(f"{name}'s {part} are not finite: leave any masking to the trainer")


@kernel
def _describe_each(
    board: Board,
    states: Array,
    encoder: Encoder,
    inputs: Inputs,
    symmetries: int,
    games: Array,
    seeds: Array,
    samples: Array,
    kinds: Array,
) -> None:
    """Starts a sample for each listed game, and writes what kind of move each line is."""
    for place in range(len(games)):
        state, sample = states[games[place]], samples[place]
        describe(board, state, encoder, inputs, int64(0), seeds[place], sample)
        sample.symmetry = below(seeds[place], -1001, symmetries)
        for line in range(board.lines):
            if not state.drawn[line]:
                sample.flags[line] = FIRST_OF_MOVE
                kinds[place, line] = kind_of_move(inputs, 0, inputs.move_of_line[0, line])


@kernel
def _restore_each(board: Board, samples: Array, players: int, states: Array) -> None:
    for place in range(len(samples)):
        restore(board, samples[place], players, states[place])


@kernel
def _turn_each(observations: Array, turned_entries: Array, symmetry: Array, out: Array) -> None:
    length = turned_entries.shape[1]
    for place in range(len(symmetry)):
        own, entries = observations[place * length :], turned_entries[symmetry[place]]
        for entry in range(length):
            out[np.uint64(place * length + entry)] = own[np.uint64(entries[entry])]
