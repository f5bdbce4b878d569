"""The graph network's kernels as an Evaluator, which needs no torch."""

import numpy as np

from dab_agents.networks.evaluator import Evaluator, Prediction
from dab_agents.networks.graph.kernels.forward import GROUP, Workspace, Workspaces, forward
from dab_agents.networks.graph.weights import Weights
from dab_agents.networks.shipped import shipped_weights
from dab_env._internal.jit import Array, DirectKernel, int64
from dab_env.batch import Batch, batch_arrays
from dab_env.geometry import MAX_PLAYERS
from dab_env.observations.graph import encode


class KernelEvaluator(Evaluator):
    """Evaluates with `weights`, or without them with the shipped network for each game's board."""

    def __init__(self, weights: Weights | None, temperature: float = 0) -> None:
        super().__init__(temperature, seed=0)
        self._weights, self._workspaces = weights, Workspaces()

    def predict(self, batch: Batch) -> Prediction:
        weights = self._weights or shipped_weights(batch.size, batch.players)
        boards, states = batch_arrays(batch)
        by_line, by_seat = (len(states), batch.line_count), (len(states), batch.players)
        logits, move_of_line = np.empty(by_line, np.float32), np.empty(by_line, np.int16)
        wins, margins = np.empty(by_seat, np.float32), np.empty(by_seat, np.float32)
        memory = self._workspaces.of(weights)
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
    board, encoder = boards[0], encoders[0]
    for start in range(0, len(states), GROUP):
        count = min(GROUP, len(states) - start)
        for position in range(count):
            encode(board, states[start + position], encoder, inputs, position)
        forward(weights, inputs, work, count, int64(states[0].players))
        for position in range(count):
            game = start + position
            for line in range(board.lines):
                move = move_of_line[game, line] = inputs.move_of_line[position, line]
                logits[game, line] = work.logits[inputs.move_starts[position] + max(move, 0)]
            for seat in range(wins.shape[1]):
                margins[game, seat] = work.values[position, seat]
                wins[game, seat] = work.values[position, MAX_PLAYERS + seat]
