"""The trained network as a player: one forward pass, with no search and no filter on its moves."""

from typing import Any

import numpy as np

from dab_agents.agent import Agent
from dab_agents.ppo.checkpoint import load_checkpoint
from dab_agents.ppo.graph.encoding import Inputs, encode
from dab_agents.ppo.graph.inference import (
    GROUP,
    Activations,
    Workspace,
    Workspaces,
    forward,
    softmax,
)
from dab_agents.ppo.graph.weights import Weights
from dab_agents.ppo.shipped import shipped_weights
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array, int64, kernel
from dab_env._internal.seeds import below, uniform
from dab_env.batch import Batch, batch_records
from dab_env.errors import SettingError
from dab_env.game import Game
from dab_env.geometry import Board

_TIE = 1e-5  # logits this close differ only by rounding, as those of symmetric moves do


@kernel
def pick_line(
    board: Board, inputs: Inputs, work: Activations, position: int, temperature: float, seed: Any
) -> int:
    """Samples a move, or at temperature 0 takes a top one, and then one of that move's lines."""
    first, last = inputs.move_starts[position], inputs.move_starts[position + 1]
    logits, probs = work.logits[first:last], work.probs[first:last]
    move = 0
    if temperature > 0:
        softmax(logits, probs, temperature)
        chance = uniform(seed, 0) - probs[0]
        for later in range(1, len(probs)):
            move = later if chance >= 0 and probs[later] > 0 else move
            chance -= probs[later]
    else:
        top, ties = logits[0], 0
        for logit in logits:
            top = max(top, logit)
        for other in range(len(logits)):
            if logits[other] >= top - _TIE:
                ties += 1
                move = other if below(seed, -1 - ties, ties) == 0 else move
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


class PPOAgent(Agent):
    """Plays the checkpoint or run folder at `path`, or the shipped agent for each game's board.

    At `temperature` 0 it plays its top move, with ties broken by its seed; at 1 it samples.
    """

    def __init__(
        self, seed: int | None = None, path: AnyPath | None = None, temperature: float = 0
    ) -> None:
        super().__init__(seed)
        if not 0 <= temperature < np.inf:
            raise SettingError(f"ppo's temperature must be 0 or more, not {temperature}")
        self._temperature = float(temperature)
        self._weights = None if path is None else load_checkpoint(path).weights
        self._memories = Workspaces()

    def policy(self, game: Game) -> dict[int, float]:
        """The probability that the network gives each undrawn line."""
        if game.over:
            return {}
        _, inputs, work = self._play(Batch.of(game), np.arange(1), np.zeros(1, np.uint64), 1.0)[1]
        moves = inputs.move_of_line[0, game.legal_moves()]
        probs = work.probs[moves] / np.bincount(moves)[moves]
        return dict(zip(game.legal_moves(), probs.tolist(), strict=True))

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        lines[:] = self._play(batch, games, seeds, self._temperature)[0]

    def _play(
        self, batch: Batch, games: Array, seeds: Array, temperature: float
    ) -> tuple[Array, Workspace]:
        weights = self._weights or shipped_weights(batch.size, batch.players)
        memory, lines = self._memories.of(weights), np.empty(len(games), np.int64)
        board, states = batch_records(batch)
        network_lines(board, states[games], weights, memory, temperature, seeds, lines)
        return lines, memory


def agent_of(weights: Weights, temperature: float) -> PPOAgent:
    """An agent for weights that are in no file."""
    agent = PPOAgent(temperature=temperature)
    agent._weights = weights
    return agent
