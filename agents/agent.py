"""The base class of agents, which choose a line for each game of a batch."""

import _thread
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds, generator
from dab_env.batch import Batch
from dab_env.errors import IllegalMoveError, SettingError
from dab_env.game import Game
from dab_env.geometry import Size

_GAME_OVER = "the game is over: there is no line to choose"
_FIRST_GAME = np.zeros(1, np.int64)


class Chooser(Protocol):
    """Anything that plays one game at a time."""

    def choose(self, game: Game, /) -> str | SupportsIndex:
        """The line to draw, by number or name."""


class BatchChooser(Protocol):
    """Anything that plays many games at once."""

    def choose_batch(self, batch: Batch, /) -> ArrayLike:
        """The line to draw in each game."""


class Lock(_thread.RLock):  # type: ignore[misc]
    """A re-entrant lock that can be copied and pickled: the copy is a new lock."""

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


class Agent:
    """A player. It takes any position, of any game and seat, in any order.

    A subclass defines `choose` or `choose_batch`, and gets the other. The project's own agents
    define `_choose` and get both, with a lock that lets threads share them.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._rng = generator(seed)

    def choose(self, game: Game) -> int:
        """The line to draw. The game is left unchanged."""
        batch, seeds = Batch.of(game), draw_seeds(self._rng, 1)
        is_overridden = getattr(self.choose_batch, "__func__", None) is not Agent.choose_batch
        if is_overridden:
            return game.line(batched_call(self.choose_batch)(batch, seeds)[0])
        if game.over:
            raise IllegalMoveError(_GAME_OVER)
        self.check(game.size, game.players)
        return game.line(choose_unchecked(self, batch, _FIRST_GAME, seeds).item())

    def choose_batch(
        self, batch: Batch, games: ArrayLike | None = None, seeds: ArrayLike | None = None
    ) -> Array:
        """The line to draw in each of `games`, by default all. The batch is left unchanged.

        With `seeds`, one unsigned 64-bit number a game, a choice depends only on its game and
        its seed, not on the rest of the batch or on earlier calls.
        """
        chosen = batch.select(games)
        return choose_unchecked(self, batch, chosen, self._checked_seeds(batch, chosen, seeds))

    def check(self, size: Size, players: int) -> None:
        """Raises a SettingError if the agent cannot play such a game."""

    def close(self) -> None:
        """Releases whatever the agent holds outside this process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _checked_seeds(self, batch: Batch, games: Array, seeds: ArrayLike | None) -> Array:
        """A seed for each of `games`, once it is known that the agent can play them."""
        if np.count_nonzero(batch.lines_left[games]) < len(games):
            raise IllegalMoveError(_GAME_OVER)
        self.check(batch.size, batch.players)
        seeds = draw_seeds(self._rng, len(games)) if seeds is None else _whole_seeds(seeds)
        if seeds.shape != games.shape:
            raise SettingError(f"give one seed for each of the {len(games)} games")
        return seeds

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        """Writes the line for unfinished game `games[i]`, using `seeds[i]`, into `lines[i]`."""
        if playing_method(self) != "choose":
            raise SettingError(f"{type(self).__name__} must define choose or choose_batch")
        for place, game in enumerate(map(batch.game, games.tolist())):
            lines[place] = game.line(self.choose(game))

    # These two are made when first needed, since a subclass may never call `__init__`.

    @functools.cached_property
    def _rng(self) -> np.random.Generator:
        return generator(None)

    @property
    def _lock(self) -> AbstractContextManager[object]:
        """To be held by whatever uses the agent's working memory."""
        lock: Lock = vars(self).get("_own_lock") or vars(self).setdefault("_own_lock", Lock())
        return lock


def choose_unchecked(agent: Agent, batch: Batch, games: Array, seeds: Array) -> Array:
    """The lines of an agent that plays by `_choose`, for unfinished games that it can play.

    `games` is int64 and `seeds` uint64, and both are contiguous.
    """
    lines = np.empty(len(games), np.int64)
    with agent._lock:
        agent._choose(batch, games, seeds, lines)
    return lines


def playing_method(player: object) -> str | None:
    """Which method `player` plays by. If it has both, the most derived definition wins."""
    methods = ("choose_batch", "choose")
    holders = [player, *(kind for kind in type(player).__mro__ if kind is not Agent)]
    for holder in holders:
        for method in methods:
            if method in getattr(holder, "__dict__", ()) and callable(getattr(player, method)):
                return method
    if isinstance(player, Agent):
        return None if type(player)._choose is Agent._choose else "_choose"
    return next((method for method in methods if callable(getattr(player, method, None))), None)


def batched_call(choose_batch: Callable[..., Any]) -> Callable[[Batch, Array], Any]:
    """Wraps a user's `choose_batch`, so that it gets `games` and `seeds` only if it takes them."""
    parameters = parameters_of(choose_batch)
    kinds = {each.kind for each in parameters.values()}
    takes_any = inspect.Parameter.VAR_KEYWORD in kinds

    def call(batch: Batch, seeds: Array) -> Any:
        offered = {"games": np.arange(len(batch)), "seeds": seeds}
        if inspect.Parameter.VAR_POSITIONAL in kinds:
            return choose_batch(batch, *offered.values())
        wanted = [name for name in offered if takes_any or name in list(parameters)[1:]]
        return choose_batch(batch, **{name: offered[name] for name in wanted})

    return call


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A function's parameters, even if its annotations name what only a type checker imports."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    return inspect.signature(function).parameters


def _whole_seeds(seeds: Any) -> Array:
    if isinstance(seeds, np.ndarray) and seeds.dtype.kind in "iu":
        return np.ascontiguousarray(seeds, np.uint64)
    try:
        # One by one, since NumPy makes floats of a list that holds both small and 64-bit numbers.
        return np.array([operator.index(seed) for seed in np.array(seeds, object).flat], np.uint64)
    except (TypeError, OverflowError):
        raise SettingError(
            "seeds must be whole numbers from 0 to 2**64 - 1, such as rng.integers(2**63, size=n)"
        ) from None
