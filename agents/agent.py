"""What every agent is: a choice of line for each game of a batch."""

from abc import ABC, abstractmethod
from typing import Protocol, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds, generator
from dab_env.batch import Batch
from dab_env.errors import IllegalMoveError, SettingError
from dab_env.game import Game
from dab_env.geometry import Size


class Chooser(Protocol):
    """Anything that can play."""

    def choose(self, game: Game, /) -> str | SupportsIndex:
        """The line to draw, by number or name."""


class Agent(ABC):
    """A player. It takes any position, of any game and seat, in any order.

    One agent serves one thread at a time.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._rng = generator(seed)

    def choose(self, game: Game) -> int:
        """The line to draw. The game is left unchanged."""
        return int(self.choose_batch(Batch.of(game))[0])

    def choose_batch(
        self, batch: Batch, games: ArrayLike | None = None, seeds: ArrayLike | None = None
    ) -> Array:
        """The line to draw in each of `games`, by default all. The batch is left unchanged.

        With `seeds`, one unsigned 64-bit number a game, a choice depends only on its position and
        its seed, not on the rest of the batch or on earlier calls.
        """
        chosen = batch.select(games)
        if not batch.lines_left[chosen].all():
            raise IllegalMoveError("the game is over: there is no line to choose")
        self.check(batch.size, batch.players)
        if seeds is None:
            seeds = draw_seeds(self._rng, len(chosen))
        seeds = np.ascontiguousarray(seeds, np.uint64)
        if seeds.shape != chosen.shape:
            raise SettingError(f"give one seed for each of the {len(chosen)} games")
        lines = np.empty(len(chosen), np.int64)
        self._choose(batch, chosen, seeds, lines)
        return lines

    def check(self, size: Size, players: int) -> None:  # noqa: B027
        """Raises a SettingError if the agent cannot play such a game."""

    def close(self) -> None:  # noqa: B027
        """Releases whatever the agent holds outside this process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        """Writes the line for unfinished game `games[i]`, using `seeds[i]`, into `lines[i]`."""
