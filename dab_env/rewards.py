"""Rewards: the ways to divide one point among the seats of a finished game."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dab_env._internal.jit import Array
from dab_env.errors import DabError, SettingError, did_you_mean
from dab_env.rules import win_shares

RewardLike: TypeAlias = str | Callable[[Array], Any]
"""A built-in reward's name, or a function from final scores to shares, both (games, players)."""

_TRIAL_GAMES = 64
_TOLERANCE = 1e-5


def boxes(scores: Array) -> Array:
    """Each seat's share of the boxes."""
    shares: Array = scores / scores.sum(1, keepdims=True)
    return shares


def rank(scores: Array) -> Array:
    """Each pair of seats plays for an equal part of the point, and splits it on a tie."""
    players = scores.shape[1]
    leads = np.sign(scores[:, :, None] - scores[:, None, :]).sum(2)
    shares: Array = (leads + players - 1) / (players * (players - 1))
    return shares


def teams(scores: Array) -> Array:
    """Seats 0 and 2 play against seats 1 and 3. The team with more boxes shares the point."""
    if scores.shape[1] != 4:
        raise SettingError(f"the reward teams needs four players, not {scores.shape[1]}")
    return win_shares(scores + np.roll(scores, 2, axis=1))


def misere(scores: Array) -> Array:
    """The fewest boxes win."""
    return win_shares(-scores)


BUILT_IN: dict[str, Callable[[Array], Array]] = {
    "win": win_shares,
    "boxes": boxes,
    "rank": rank,
    "teams": teams,
    "misere": misere,
}


class Reward:
    """A reward with a name. Called with final scores by seat, it returns checked shares."""

    name: str
    _function: Callable[[Array], Any]

    def __init__(self, reward: RewardLike = "win", name: str | None = None) -> None:
        if isinstance(reward, Reward):
            name = reward.name
            reward = reward._function
        elif isinstance(reward, str) and reward in BUILT_IN:
            name = reward
            reward = BUILT_IN[reward]
        if not callable(reward):
            raise SettingError(
                f"unknown reward {reward!r}{did_you_mean(str(reward), BUILT_IN)}: give "
                f"{', '.join(BUILT_IN)}, or a function of the final scores"
            )
        self._function = reward
        self.name = name or str(getattr(reward, "__name__", type(reward).__name__))

    @property
    def is_win(self) -> bool:
        """Whether this is the ordinary game, in which the most boxes win."""
        return self._function is win_shares

    def __call__(self, scores: ArrayLike) -> Array:
        scores = np.array(scores, np.int64)  # a copy, since a user's function may change it
        try:
            shares = np.asarray(self._function(scores.copy()), np.float64)
        except DabError:
            raise
        except Exception as error:
            raise SettingError(f"the reward {self.name} fails: {error!r}") from error
        if shares.shape != scores.shape:
            raise SettingError(
                f"the reward {self.name} must give a share for each game and seat: "
                f"shape {scores.shape} here, not {shares.shape}"
            )
        is_division = (shares >= 0).all(1) & (abs(shares.sum(1) - 1) <= _TOLERANCE)
        if not is_division.all():
            game = is_division.argmin()
            raise SettingError(
                f"the reward {self.name} gives {shares[game].round(6).tolist()} for the scores "
                f"{scores[game].tolist()}: the shares must not be negative, and must sum to 1"
            )
        return shares

    def check(self, size: tuple[int, int], players: int) -> None:
        """Tries it on scores that such games can end with, so that a fault shows before play."""
        rng = np.random.default_rng(0)
        chances = rng.dirichlet(np.ones(players), _TRIAL_GAMES)
        self(rng.multinomial(size[0] * size[1], chances))
