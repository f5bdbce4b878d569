"""Finished blocks of one line-up: what is journaled, counted and written out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dab_arena.tournaments.results.ratings import first_place
from dab_env._internal.jit import Array
from dab_env.game import Game

NO_MOVE = -1


class Forfeited(NamedTuple):
    """A seat that lost a game by failing to move."""

    game: int
    seat: int
    reason: str


@dataclass(frozen=True)
class Played:
    """Consecutive blocks. Arrays have a row a game, unless they say otherwise."""

    lineup: int
    first_block: int
    seating: Array
    moves: Array
    """Those after the set-up, padded with NO_MOVE where forfeits ended a game early."""
    scores: Array
    forfeits: list[Forfeited]
    seconds: Array
    """By agent: time spent on the moves that `timed` counts."""
    timed: Array
    mistakes: Array | None = None
    """By game, seat, phase and count."""

    @property
    def players(self) -> int:
        """Seats in a game, and so games in a block."""
        return int(self.seating.shape[1])

    @property
    def blocks(self) -> int:
        """How many blocks there are."""
        return len(self.seating) // self.players

    def has_forfeited(self) -> Array:
        """By game and seat."""
        forfeited = np.zeros(self.seating.shape, bool)
        for game, seat, _ in self.forfeits:
            forfeited[game, seat] = True
        return forfeited

    def standing(self) -> Array:
        """By game and seat: the boxes, or for a seat that forfeited less than any score."""
        return np.where(self.has_forfeited(), -1, self.scores)

    def wins(self) -> Array:
        """By game and seat: its part of first place, in twelfths."""
        return first_place(self.standing())

    def head(self, blocks: int) -> Self:
        """The first few blocks. The times still cover them all."""
        games = blocks * self.players
        return replace(
            self,
            seating=self.seating[:games],
            moves=self.moves[:games],
            scores=self.scores[:games],
            forfeits=[forfeit for forfeit in self.forfeits if forfeit.game < games],
            mistakes=None if self.mistakes is None else self.mistakes[:games],
        )

    def games(self, first: Game) -> Iterator[Game]:
        """Each game as it ended, given the position that they all began in."""
        start = first.start
        for moves in self.moves:
            yield Game(first.size, first.players, moves[moves != NO_MOVE].tolist(), start)
