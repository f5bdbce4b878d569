"""The graph network's kernels as an Evaluator, which needs no torch."""

from typing import TypeAlias

import numpy as np

from dab_agents.networks.evaluator import BOX_UNIT, Evaluator, Prediction
from dab_agents.networks.graph.kernels.forward import Activations, forward, new_activations
from dab_agents.networks.graph.weights import Weights
from dab_agents.networks.sampling import softmax
from dab_agents.networks.shipped import shipped_weights
from dab_env._internal.jit import Array, DirectKernel
from dab_env.batch import Batch, batch_arrays
from dab_env.geometry import MAX_BOXES, MAX_LINES, MAX_PLAYERS
from dab_env.observations.graph import Encoder, Inputs, encode, new_inputs

GROUP = 16
"""Positions in one pass: enough to share each matrix, few enough to stay in the cache."""

Workspace: TypeAlias = tuple[Array, Inputs, Activations]
"""An array of one Encoder record, and what one pass reads and writes."""


class _Workspaces(dict[int, Workspace]):
    """By width, memory for passes over up to GROUP positions of any size."""

    def __missing__(self, width: int) -> Workspace:
        work = new_activations(width, GROUP, GROUP * MAX_BOXES, GROUP * MAX_LINES, layers=1)
        return self.setdefault(width, (Encoder.zeros(1), new_inputs(GROUP), work))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Workspaces, ()  # working memory is not worth copying


class KernelEvaluator(Evaluator):
    """Evaluates with `weights`, or without them with the shipped network for each game's board."""

    def __init__(self, weights: Weights | None, temperature: float = 0) -> None:
        super().__init__(temperature, seed=0)
        self._weights, self._workspaces = weights, _Workspaces()

    def predict(self, batch: Batch) -> Prediction:
        weights = self._weights or shipped_weights(batch.size, batch.players)
        boards, states = batch_arrays(batch)
        by_line, by_seat = (len(states), batch.line_count), (len(states), batch.players)
        logits, move_of_line = np.empty(by_line, np.float32), np.empty(by_line, np.int16)
        wins, margins = np.empty(by_seat, np.float32), np.empty(by_seat, np.float32)
        memory = self._workspaces[weights.node_in.shape[1]]
        _predict.call(boards, states, weights, memory, logits, move_of_line, wins, margins)
        return Prediction(logits, move_of_line, wins, margins)


@DirectKernel
def _predict(
    boards: Array,
    states: Array,
    weights: Weights,
    memory: Workspace,
    logits: Array,
    move_of_line: Array,
    wins: Array,
    margins: Array,
) -> None:
    encoders, inputs, work = memory
    board, encoder, players = boards[0], encoders[0], wins.shape[1]
    for start in range(0, len(states), GROUP):
        count = min(GROUP, len(states) - start)
        for position in range(count):
            encode(board, states[start + position], encoder, inputs, position)
        forward(weights, inputs, work, count, players)
        for position in range(count):
            game = start + position
            for line in range(board.lines):
                move = move_of_line[game, line] = inputs.move_of_line[position, line]
                logits[game, line] = work.logits[inputs.move_starts[position] + max(move, 0)]
            for seat in range(players):
                margins[game, seat] = BOX_UNIT * work.outputs[position, seat]
            softmax(work.outputs[position][MAX_PLAYERS : MAX_PLAYERS + players], wins[game], 1.0)
