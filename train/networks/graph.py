"""The graph network in training. It acts in one kernel, with no torch and no GIL."""

import math

import numpy as np
import torch
from torch import nn

from dab_agents.agent import Agent
from dab_agents.ppo.graph.agent import GraphAgent, pick_line
from dab_agents.ppo.graph.encoding import Encoder, Inputs, encode, kind_of_move, new_inputs
from dab_agents.ppo.graph.inference import GROUP, Workspace, forward, new_workspace
from dab_agents.ppo.graph.network import GraphModule, to_graphs
from dab_agents.ppo.graph.weights import Weights, as_weights, random_weights
from dab_agents.ppo.tensor_file import Tensors
from dab_env._internal.jit import Array, int64, kernel
from dab_env.batch import Batch, batch_records
from dab_env.game import Game, records_of
from dab_env.geometry import MAX_PLAYERS, Board
from dab_env.rules import State, draw
from dab_train.config import TrainConfig
from dab_train.networks.interface import Act, Forward, Network
from dab_train.selfplay.samples import FIRST_OF_MOVE, describe, restore

_INPUTS_AND_OUTPUTS = ("node_in", "position_in", "move_in", "policy", "value")


class GraphNetwork(Network):
    """Lines that lead to the same graph are one move."""

    predicts_margins = True

    def __init__(self, config: TrainConfig) -> None:
        self._config = config
        self._board, self._state = records_of(Game(config.size, config.players))
        self._encoder = Encoder.new()
        self._inputs = new_inputs(config.minibatch, self._board.boxes, self._board.lines)

    def first_weights(self) -> Tensors:
        config = self._config
        rng = np.random.default_rng(config.seed)
        return random_weights(config.width, config.rounds, rng)._asdict()

    def agent(self, weights: Tensors, temperature: float) -> Agent:
        return GraphAgent(as_weights(weights), temperature)

    def actor(self, weights: Tensors) -> Act:
        aligned, memory = as_weights(weights), new_workspace(self._config.width)

        def act(batch: Batch, games: Array, seeds: Array, samples: Array) -> None:
            _act(*batch_records(batch), aligned, memory, games, seeds, samples)

        return act

    def module(self, weights: Tensors) -> nn.Module:
        return GraphModule(as_weights(weights))

    def hidden_matrices(self, module: nn.Module) -> dict[str, tuple[int, ...]]:
        named = module.named_parameters()
        return {name: each.shape for name, each in named if name not in _INPUTS_AND_OUTPUTS}

    def forward(
        self, module: nn.Module, samples: Array, dtype: torch.dtype, rng: np.random.Generator
    ) -> Forward:
        count, inputs = len(samples), self._inputs
        move_flags = np.zeros((count, self._board.lines), np.uint8)
        _encode_samples(self._board, samples, self._state, self._encoder, inputs, move_flags)
        graphs = to_graphs(inputs, count, next(module.parameters()).device, dtype)
        moves = inputs.move_of_line[np.arange(count), samples["line"]]
        prediction = module(graphs, self._config.players)
        return Forward(prediction, moves, move_flags[:, : graphs.most_moves])


@kernel
def _act(
    board: Board,
    states: Array,
    weights: Weights,
    memory: Workspace,
    games: Array,
    seeds: Array,
    samples: Array,
) -> None:
    encoder, inputs, work = memory
    for start in range(0, len(games), GROUP):
        count = min(GROUP, len(games) - start)
        for position in range(count):
            game, seed = games[start + position], seeds[start + position]
            sample = samples[game, board.lines - states[game].lines_left]
            describe(board, states[game], encoder, inputs, position, seed, sample)
        forward(weights, inputs, work, count, int64(states[0].players))
        for position in range(count):
            game, seed = games[start + position], seeds[start + position]
            sample = samples[game, board.lines - states[game].lines_left]
            line = pick_line(board, inputs, work, position, np.float64(1), seed)
            move = inputs.move_of_line[position, line]
            sample.line, sample.kind = line, kind_of_move(inputs, position, move)
            sample.log_prob = math.log(work.probs[inputs.move_starts[position] + move] + 1e-30)
            for seat in range(MAX_PLAYERS):
                sample.margins[seat] = work.values[position, seat]
                sample.wins[seat] = work.values[position, MAX_PLAYERS + seat]
            draw(board, states[game], line)


@kernel
def _encode_samples(
    board: Board, samples: Array, state: State, encoder: Encoder, inputs: Inputs, move_flags: Array
) -> None:
    """Fills `inputs`, and the zeroed `move_flags` by sample and move. `state` gives the players."""
    for position in range(len(samples)):
        sample = samples[position]
        restore(board, sample, int64(state.players), state)
        encode(board, state, encoder, inputs, position)
        for line in range(board.lines):
            if sample.flags[line] & FIRST_OF_MOVE:
                move_flags[position, inputs.move_of_line[position, line]] = sample.flags[line]
