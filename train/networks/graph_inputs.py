"""From stored samples back to the graph network's inputs."""

import numpy as np

from dab_agents.ppo.graph.encoding import Encoder, Inputs, encode, new_inputs
from dab_env._internal.jit import Array, kernel
from dab_env.geometry import board_of
from dab_env.rules import State
from dab_train.config import TrainConfig
from dab_train.selfplay.samples import FIRST_OF_MOVE, restore


class SampleEncoder:
    """Working memory for one thread."""

    def __init__(self, config: TrainConfig) -> None:
        self._boards = np.concatenate([board_of(*size).base for size in config.boards])
        self._players, self._state, self._encoder = config.players, State.new(), Encoder.new()
        boxes, self._lines = (self._boards[name].max() for name in ("boxes", "lines"))
        self._inputs = new_inputs(config.minibatch, boxes, self._lines)

    def encode(self, samples: Array) -> tuple[Inputs, Array, Array]:
        """The inputs, the move that each sample played, and the flags by sample and move."""
        inputs, flags = self._inputs, np.zeros((len(samples), self._lines), np.uint8)
        memory = self._state.base, self._encoder.base
        _encode_each(self._boards, samples, self._players, *memory, inputs, flags)
        return inputs, inputs.move_of_line[np.arange(len(samples)), samples["line"]], flags


@kernel
def _encode_each(
    boards: Array,
    samples: Array,
    players: int,
    states: Array,
    encoders: Array,
    inputs: Inputs,
    flags: Array,
) -> None:
    for position in range(len(samples)):
        sample = samples[position]
        board = boards[sample.board]
        restore(board, sample, players, states[0])
        encode(board, states[0], encoders[0], inputs, position)
        for line in range(board.lines):
            if sample.flags[line] & FIRST_OF_MOVE:
                flags[position, inputs.move_of_line[position, line]] = sample.flags[line]
