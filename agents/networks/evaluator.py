"""The Evaluator: positions in, policy and values out. Play, search and training all use it."""

from typing import NamedTuple

import numpy as np

from dab_agents.agent import Agent
from dab_agents.networks.sampling import line_probs, pick_lines
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import number_between
from dab_env.game import Game

BOX_UNIT = 8.0
"""The boxes that one unit of a network's `margins` output stands for."""


class Prediction(NamedTuple):
    """A network's outputs, with a row for each game. Seats are counted from the mover.

    A move is one output of the policy. It is a single line, or for a network on graphs a set of
    lines that lead to the same graph. Those lines share the move's probability equally.
    """

    logits: Array
    """By line, in float32: the logit of its move. It means nothing for a drawn line."""
    move_of_line: Array
    """By line, in int16: its move, numbered in the order of their first lines; -1 if drawn."""
    wins: Array
    """By seat: its probability of winning. They are NaN if the network gives no values."""
    margins: Array | None
    """By seat: its boxes still to come less the mean of the others', if the network has those."""

    def probs(self, temperature: float = 1) -> Array:
        """Each line's probability."""
        return line_probs(self.logits, self.move_of_line, temperature)

    def pick(self, temperature: float, seeds: Array) -> Array:
        """A line for each game: sampled, or at temperature 0 from the top move."""
        return pick_lines(self.logits, self.move_of_line, temperature, seeds)


class Evaluator(Agent):
    """A network as an agent. At `temperature` 0 it plays its top move, and at 1 it samples."""

    def __init__(self, temperature: float = 0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.temperature = float(number_between("the temperature", temperature, 0))

    def predict(self, batch: Batch) -> Prediction:
        """The outputs for a batch of unfinished games. Only one thread may call it at a time."""
        raise NotImplementedError

    def predict_in_turn(self, batch: Batch) -> Prediction:
        """As `predict`, once no other thread is using the network."""
        with self._lock:
            return self.predict(batch)

    def check_values(self, size: tuple[int, int], players: int) -> None:
        """Raises a SettingError unless it gives each seat's value, as search needs."""

    def evaluate(self, batch: Batch) -> tuple[Array, Array]:
        """By game: each line's probability, and each seat's of winning, counted from the mover.

        A finished game has no line, and its values are the shares of first place. A network that
        gives no values is refused; `policy` works without them.
        """
        self.check(batch.size, batch.players)
        self.check_values(batch.size, batch.players)
        seats = (batch.to_move[:, None] + np.arange(batch.players)) % batch.players
        probs = np.zeros((len(batch), batch.line_count))
        values = np.take_along_axis(batch.win_shares(), seats, 1)
        if len(games := np.flatnonzero(~batch.over)):
            prediction = self.predict_in_turn(batch.take(games))
            probs[games], values[games] = prediction.probs(), prediction.wins
        return probs, values

    def policy(self, game: Game) -> dict[int, float]:
        """The probability that the network gives each undrawn line."""
        self.check(game.size, game.players)
        if game.over:
            return {}
        probs = self.predict_in_turn(Batch.of(game)).probs()[0].tolist()
        return {line: probs[line] for line in game.legal_moves()}

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        if len(games):
            lines[:] = self.predict(batch.take(games)).pick(self.temperature, seeds)
