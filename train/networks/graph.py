"""The graph network in training. It acts in one kernel, with no torch and no GIL."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from dab_agents.agent import Agent
from dab_agents.ppo.graph.agent import GraphAgent, pick_line
from dab_agents.ppo.graph.encoding import NO_MOVE, Inputs, kind_of_move
from dab_agents.ppo.graph.features import FREE_CAPTURE
from dab_agents.ppo.graph.inference import GROUP, Activations, Workspace, forward, new_workspace
from dab_agents.ppo.graph.network import GraphModule, to_graphs
from dab_agents.ppo.graph.weights import Weights, as_weights, random_weights
from dab_agents.ppo.tensor_file import Tensors
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env._internal.seeds import derive
from dab_env.batch import Batch, batch_records
from dab_env.geometry import MAX_PLAYERS, Board
from dab_env.rules import State, draw
from dab_train.config import TrainConfig
from dab_train.networks.graph_inputs import SampleEncoder
from dab_train.networks.graph_shards import Shards
from dab_train.networks.interface import Act, Forward, Network
from dab_train.selfplay.samples import UNUSED, describe

_INPUTS_AND_OUTPUTS = ("node_in", "position_in", "move_in", "policy", "value")


class GraphNetwork(Network):
    """Lines that lead to the same graph are one move."""

    predicts_margins = True

    def __init__(self, config: TrainConfig) -> None:
        self._config, self._encoder = config, SampleEncoder(config)
        self._shards = Shards(config)

    def first_weights(self) -> Tensors:
        config = self._config
        rng = np.random.default_rng(config.seed)
        return random_weights(config.width, config.rounds, rng)._asdict()

    def agent(self, weights: Tensors, temperature: float) -> Agent:
        return GraphAgent(as_weights(weights), temperature)

    def actor(self, weights: Tensors) -> Act:
        aligned, memory = as_weights(weights), new_workspace(self._config.width)

        def act(batch: Batch, games: Array, seeds: Array, samples: Array) -> None:
            turns = games.copy(), seeds.copy()
            _act(*batch_records(batch), aligned, memory, *turns, samples, self._config.guidance)

        return act

    def module(self, weights: Tensors) -> nn.Module:
        return GraphModule(as_weights(weights))

    def hidden_matrices(self, module: nn.Module) -> dict[str, tuple[int, ...]]:
        named = module.named_parameters()
        return {name: each.shape for name, each in named if name not in _INPUTS_AND_OUTPUTS}

    def forward(
        self, module: nn.Module, samples: Array, dtype: torch.dtype, rng: np.random.Generator
    ) -> Forward:
        device = next(module.parameters()).device
        if device.type == "cpu" and dtype == torch.float32:
            return self._shards.forward(module, samples)
        inputs, moves, flags = self._encoder.encode(samples)
        graphs = to_graphs(inputs, len(samples), device, dtype)
        return Forward(module(graphs, self._config.players), moves, flags[:, : graphs.most_moves])


@kernel
def _act(
    board: Board,
    states: Array,
    weights: Weights,
    memory: Workspace,
    games: Array,
    seeds: Array,
    samples: Array,
    skips_routine: bool,
) -> None:
    """With `skips_routine`, captures that would not be learnt from are made without the network.

    The games that wait for a pass are gathered at the front of `games` and `seeds`.
    """
    encoder, inputs, work = memory
    first = count = 0
    for place in range(len(games)):
        game, seed = games[place], seeds[place]
        state = states[game]
        while state.lines_left:
            sample = samples[game, board.lines - state.lines_left]
            describe(board, state, encoder, inputs, count, seed, sample)
            if not (skips_routine and sample.is_routine):
                games[first + count], seeds[first + count] = game, seed
                count += 1
                break
            sample.status, seed = UNUSED, derive(seed, 0)
            draw(board, state, _free_capture(board, inputs, count))
        if count == GROUP or place == len(games) - 1:
            forward(weights, inputs, work, count, int64(state.players))
            for position in range(count):
                game, seed = games[first + position], seeds[first + position]
                _play(board, states[game], inputs, work, position, seed, samples[game])
            first, count = first + count, 0


@inlined
def _free_capture(board: Board, inputs: Inputs, position: int) -> int:
    for line in range(board.lines):
        move = inputs.move_of_line[position, line]
        if move != NO_MOVE and kind_of_move(inputs, position, move) == FREE_CAPTURE:
            return line
    return -1


@inlined
def _play(
    board: Board,
    state: State,
    inputs: Inputs,
    work: Activations,
    position: int,
    seed: Any,
    samples: Array,
) -> None:
    sample = samples[board.lines - state.lines_left]
    line = pick_line(board, inputs, work, position, np.float64(1), seed)
    move = inputs.move_of_line[position, line]
    sample.line, sample.kind = 0, kind_of_move(inputs, position, move)
    while inputs.move_of_line[position, sample.line] != move:
        sample.line += 1
    sample.log_prob = math.log(work.probs[inputs.move_starts[position] + move] + 1e-30)
    for seat in range(MAX_PLAYERS):
        sample.margins[seat] = work.values[position, seat]
        sample.wins[seat] = work.values[position, MAX_PLAYERS + seat]
    draw(board, state, line)
