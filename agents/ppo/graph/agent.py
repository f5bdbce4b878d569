"""The graph network as a player: one forward pass, with no search and no filter on its moves."""

from typing import Any

import numpy as np

from dab_agents.agent import Agent
from dab_agents.ppo.graph.encoding import NO_MOVE, Inputs, encode
from dab_agents.ppo.graph.inference import GROUP, Activations, Workspace, Workspaces, forward
from dab_agents.ppo.graph.weights import Weights
from dab_agents.ppo.sampling import pick
from dab_agents.ppo.shipped import shipped_weights
from dab_env._internal.jit import Array, int64, kernel
from dab_env._internal.seeds import below
from dab_env.batch import Batch, batch_records
from dab_env.geometry import MAX_PLAYERS, Board


@kernel
def pick_line(
    board: Board, inputs: Inputs, work: Activations, position: int, temperature: float, seed: Any
) -> int:
    """Picks a move, and then one of that move's lines."""
    first, last = inputs.move_starts[position], inputs.move_starts[position + 1]
    move = pick(work.logits[first:last], work.probs[first:last], temperature, seed)
    chosen, lines = 0, 0
    for line in range(board.lines):
        if inputs.move_of_line[position, line] == move:
            lines += 1
            chosen = line if below(seed, lines, lines) == 0 else chosen
    return chosen


@kernel
def network_lines(
    board: Board,
    states: Array,
    weights: Weights,
    memory: Workspace,
    temperature: float,
    seeds: Array,
    lines: Array,
) -> None:
    """The network's line for each state."""
    encoder, inputs, work = memory
    for start in range(0, len(states), GROUP):
        count = min(GROUP, len(states) - start)
        for position in range(count):
            encode(board, states[start + position], encoder, inputs, position)
        forward(weights, inputs, work, count, int64(states[0].players))
        for position in range(count):
            seed = seeds[start + position]
            lines[start + position] = pick_line(board, inputs, work, position, temperature, seed)


class GraphAgent(Agent):
    """Plays `weights`, or without them the shipped network for each game's board."""

    def __init__(self, weights: Weights | None, temperature: float = 0) -> None:
        super().__init__(0)
        self._weights, self._temperature = weights, float(temperature)
        self._memories = Workspaces()

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        self._play(batch, games, seeds, lines, self._temperature)

    def _predict(self, batch: Batch, games: Array) -> tuple[Array, Array]:
        probs, wins = (
            np.empty((len(games), batch.line_count)),
            np.empty((len(games), batch.players)),
        )
        for start in range(0, len(games), GROUP):
            part = slice(start, start + GROUP)
            count = len(games[part])
            seeds, lines = np.zeros(count, np.uint64), np.empty(count, np.int64)
            _, inputs, work = self._play(batch, games[part], seeds, lines, 1.0)
            moves = inputs.move_of_line[:count, : batch.line_count]
            rows = np.where(moves == NO_MOVE, 0, moves + inputs.move_starts[:count, None])
            lines_of_move = np.bincount(rows[moves != NO_MOVE])
            probs[part] = np.where(moves == NO_MOVE, 0, work.probs[rows] / lines_of_move[rows])
            wins[part] = work.values[:count, MAX_PLAYERS:][:, : batch.players]
        return probs, wins

    def _play(
        self, batch: Batch, games: Array, seeds: Array, lines: Array, temperature: float
    ) -> Workspace:
        weights = self._weights or shipped_weights(batch.size, batch.players)
        memory, (board, states) = self._memories.of(weights), batch_records(batch)
        network_lines(board, states[games], weights, memory, temperature, seeds, lines)
        return memory
