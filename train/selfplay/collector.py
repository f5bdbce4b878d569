"""Self-play for your own algorithm: whole games, as flat arrays of the policy's decisions."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from dab_agents.names import make_agent
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds, generator
from dab_env.batch import Batch, batch_records
from dab_env.errors import SettingError, whole_number
from dab_env.geometry import Size
from dab_env.observations import Form, Observer
from dab_train.config import Opponents, number_between, split_opponents
from dab_train.selfplay.games import draw_safe_lines, draw_seating, policy_turns

Policy: TypeAlias = Callable[[Array, Array], tuple[Any, Any, Any]]
"""From observations and masks to lines, their log probabilities, and values by seat."""

MAX_BYTES = 8 * 2**30


@dataclasses.dataclass(frozen=True)
class Rollout:
    """One row for each of the policy's decisions. Seats are counted from that row's mover."""

    observations: Array
    """int8, as the environments give them."""
    masks: Array
    """True for each undrawn line."""
    actions: Array
    log_probs: Array
    values: Array
    """By seat, as the policy gave them."""
    boxes: Array
    """By seat: the boxes taken from this decision until the policy's next in that game."""
    win_shares: Array
    """By seat: its part of first place where `done`, and 0 before."""
    done: Array
    """Whether this is the policy's last decision in its game."""
    games: Array
    plies: Array
    """How many lines were drawn already."""
    movers: Array

    def __len__(self) -> int:
        return len(self.actions)


class Collector:
    """Plays `games` whole games at each `collect`, with the policy in every seat.

    Args:
        size, players, observation, chain_features: As in the environments.
        opponents: Names or objects, or a mapping from them to weights. In a game against one, the
            policy has one random seat and the opponent all the others.
        self_play: The share of games without an opponent, if there are any.
        random_start: Each game starts after up to this many random safe lines.
    """

    def __init__(
        self,
        size: Size = 5,
        players: int = 2,
        *,
        games: int = 256,
        observation: Form = "planes",
        chain_features: bool = False,
        opponents: Opponents = (),
        self_play: float = 0.5,
        random_start: int = 0,
        seed: int | None = None,
    ) -> None:
        self._batch = batch = Batch(games, size, players)
        self._observer = Observer(batch.size, batch.players, observation, chain_features)
        self.observation_shape, self.lines = self._observer.shape, batch.line_count
        if len(batch) * self.lines * np.prod(self.observation_shape) > MAX_BYTES:
            raise SettingError(f"a rollout may take {MAX_BYTES >> 30} GB at most: use fewer games")
        self._random_start = whole_number("random_start", random_start, 0, self.lines)
        self._rng = generator(seed)
        pool, weights = split_opponents(opponents)
        self._self_play = number_between("self_play", self_play, 0, 1) if pool else 1
        self._shares = np.array(weights or [1] * len(pool)) / (sum(weights) or len(pool) or 1)
        self._opponents = [make_agent(each, seed=0) for each in pool]
        self._made = [
            agent
            for agent, each in zip(self._opponents, pool, strict=True)
            if isinstance(each, str)
        ]
        for agent in self._opponents:
            agent.check(batch.size, batch.players)

    def collect(self, policy: Policy) -> Rollout:
        """Asks `policy(observations, masks)` about all the games that wait for it, round by round.

        It returns three arrays or CPU tensors, a row a game: lines, log probabilities, and values.
        """
        batch, rng, rounds, used = self._batch, self._rng, [], 0
        batch.reset()
        lengths = rng.integers(self._random_start + 1, size=len(batch))
        draw_safe_lines(batch, lengths, draw_seeds(rng, len(batch)))
        seating = draw_seating(batch, self._self_play, self._shares, rng)
        observations = np.empty((batch.lines_left.sum(), *self.observation_shape), np.int8)
        for games in policy_turns(batch, seating, self._opponents, rng):
            waiting, seen = batch.take(games), observations[used : used + len(games)]
            movers, masks = waiting.to_move.astype(np.int64), waiting.masks().view(bool)
            self._observer.write(batch_records(waiting)[1], movers, seen)
            answer = _checked(policy(seen, masks), len(games), batch.players)
            batch.step(answer[0], games)
            plies = self.lines - waiting.lines_left
            rounds.append((masks, *answer, games, plies, movers, waiting.scores.copy()))
            used += len(games)
        if not rounds:  # On a tiny board, opponents can finish before the policy's first turn.
            return self.collect(policy)
        masks, actions, log_probs, values, games, plies, movers, scores = map(
            np.concatenate, zip(*rounds, strict=True)
        )
        boxes, win_shares, done = self._outcomes(games, scores)
        seats = (movers[:, None] + np.arange(batch.players)) % batch.players
        boxes, win_shares = (
            np.take_along_axis(each, seats, 1).astype(np.float32) for each in (boxes, win_shares)
        )
        decisions = observations[:used], masks, actions, log_probs, values
        return Rollout(*decisions, boxes, win_shares, done, games, plies, movers)

    def close(self) -> None:
        """Closes the opponents that were given by name."""
        while self._made:
            self._made.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _outcomes(self, games: Array, scores: Array) -> tuple[Array, Array, Array]:
        order = np.argsort(games, kind="stable")
        following, done = np.empty_like(order), np.empty(len(games), bool)
        following[order], done[order] = np.roll(order, -1), np.diff(games[order], append=-1) != 0
        later = np.where(done[:, None], self._batch.scores[games], scores[following])
        return later - scores, self._batch.win_shares()[games] * done[:, None], done


def _checked(answer: Any, count: int, players: int) -> tuple[Array, Array, Array]:
    arrays = [np.asarray(each) for each in answer] if isinstance(answer, tuple | list) else []
    wanted, found = [(count,), (count,), (count, players)], [each.shape for each in arrays]
    if found != wanted:
        raise SettingError(
            f"a policy returns lines, log probabilities and values by seat: "
            f"shapes {wanted} here, not {found}"
        )
    return arrays[0].copy(), arrays[1].astype(np.float32), arrays[2].astype(np.float32)
