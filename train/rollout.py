"""The Rollout: whole games, and the policy's decisions in them. Nothing ever changes one."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from dab_env._internal.jit import Array
from dab_env.batch import Batch, batch_records
from dab_env.rules import NOBODY
from dab_train.positions import Turn, rewound

SELF = -1
"""In place of a game's opponent: the policy has every seat."""


@dataclasses.dataclass(frozen=True, eq=False)
class Rollout:
    """One row for each of the policy's decisions, in order of time.

    Seats are counted from that row's mover, and lines are as the policy saw them.
    """

    games: Array
    """The game that each decision is in."""
    plies: Array
    """How many lines were drawn already."""
    movers: Array
    """The seat that made the decision."""
    answers: Mapping[str, Array]
    """All that the policy answered with, by name."""
    scores: Array
    """Each seat's boxes so far."""
    turn: Turn
    """The symmetry by which each position was shown."""
    observe: Callable[[Batch], Any]
    """Gives what the policy was shown, as in `observe(positions.take(rows))`."""
    ends: Batch
    """By game: where it stopped."""
    opponents: Array
    """By game: the opponent's place in the pool, or -1 for self-play."""
    seats: Array
    """By game: the policy's seat, if it had an opponent."""
    steps: int
    """The lines that any seat drew, the random starts aside."""

    def __len__(self) -> int:
        return len(self.games)

    @property
    def actions(self) -> Array:
        """The line that the policy drew."""
        return self.answers["actions"]

    @property
    def log_probs(self) -> Array:
        """Of that line."""
        return self.answers["log_probs"]

    @property
    def values(self) -> Array:
        """By seat, as the policy gave them."""
        return self.answers["values"]

    @cached_property
    def played_positions(self) -> Batch:
        """The positions as they lay in their games."""
        return rewound(self.ends, self.games, self.plies)

    @cached_property
    def positions(self) -> Batch:
        """The positions as the policy saw them."""
        return self.turn.positions(self.played_positions)

    @cached_property
    def observations(self) -> Any:
        """What the policy was shown."""
        return self.observe(self.positions)

    @cached_property
    def masks(self) -> Array:
        """True for each undrawn line."""
        return self.positions.masks().view(bool)

    @cached_property
    def next_rows(self) -> Array:
        """The row of the policy's next decision in the same game, or -1."""
        by_game = np.argsort(self.games, kind="stable")
        earlier, later = by_game[:-1], by_game[1:]
        following = np.full(len(self), -1)
        following[earlier] = np.where(self.games[earlier] == self.games[later], later, -1)
        return following

    @cached_property
    def done(self) -> Array:
        """Whether this is the policy's last decision in its game."""
        return self.next_rows < 0

    @cached_property
    def boxes(self) -> Array:
        """By seat: the boxes taken from this decision until the policy's next in that game."""
        scores = from_mover(self.scores, -self.movers)
        later = np.where(self.done[:, None], self.ends.scores[self.games], scores[self.next_rows])
        return from_mover(later - scores, self.movers).astype(np.float32)

    @cached_property
    def win_shares(self) -> Array:
        """By seat: its part of first place where `done`, and 0 before."""
        return self.paid_at_end(self.ends.win_shares())

    @cached_property
    def final_owners(self) -> Array:
        """By row and column: the seat that ends up with each box, or -1 if the game was cut."""
        board, states = batch_records(self.ends)
        owners = self.turn.by_box(states["owner"][:, : board.boxes][self.games])
        seats = np.where(owners == NOBODY, -1, (owners - self.movers[:, None]) % self.ends.players)
        return seats.astype(np.int8).reshape(-1, *self.ends.size)

    def paid_at_end(self, payments: Array) -> Array:
        """Turns an array by game and seat into rewards by row, which are 0 until `done`."""
        rewards = from_mover(payments[self.games], self.movers) * self.done[:, None]
        return rewards.astype(np.float32)


def from_mover(by_seat: Array, movers: Array) -> Array:
    """Rotates each row so that it starts with its mover. `-movers` rotates it back."""
    players = by_seat.shape[1]
    return np.take_along_axis(by_seat, (movers[:, None] + np.arange(players)) % players, 1)
