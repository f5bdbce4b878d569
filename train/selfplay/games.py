"""A batch of training games: where they start, who has each seat, and whose turn it is."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dab_agents.agent import Agent
from dab_agents.heuristic.simple import NO_LINE, any_safe_line
from dab_env._internal.jit import Array, kernel
from dab_env._internal.seeds import derive, draw_seeds
from dab_env.batch import Batch, batch_records
from dab_env.geometry import Board
from dab_env.rules import draw

SELF = -1


class Seating(NamedTuple):
    """By game: an opponent's place in the pool and the policy's one seat, or SELF for all."""

    opponent: Array
    seat: Array


def draw_safe_lines(batch: Batch, lengths: Array, seeds: Array) -> None:
    """Draws that many random safe lines in each game, or as many as there are."""
    _draw_safe_lines(*batch_records(batch), lengths, seeds)


@kernel
def _draw_safe_lines(board: Board, states: Array, lengths: Array, seeds: Array) -> None:
    for game in range(len(states)):
        for ply in range(lengths[game]):
            line = any_safe_line(board, states[game], derive(seeds[game], ply))
            if line != NO_LINE:
                draw(board, states[game], line)


def draw_seating(
    batch: Batch, self_play: float, shares: Array, rng: np.random.Generator
) -> Seating:
    """`self_play` is the share of games without an opponent; `shares` divides up the rest."""
    opponent, seat = np.full(len(batch), SELF), rng.integers(batch.players, size=len(batch))
    if (in_pool := rng.random(len(batch)) >= self_play).any():
        opponent[in_pool] = rng.choice(len(shares), in_pool.sum(), p=shares)
    return Seating(opponent, seat)


def policy_turns(
    batch: Batch,
    seating: Seating,
    opponents: Sequence[Agent],
    rng: np.random.Generator,
    abandon: Callable[[], Array] | None = None,
) -> Iterator[Array]:
    """Plays the opponents' lines, and yields the games in which the caller must draw the policy's.

    After each round, `abandon` marks the games to leave unfinished.
    """
    playing = ~batch.over
    while playing.any():
        is_policy = (seating.opponent == SELF) | (batch.to_move == seating.seat)
        if len(games := np.flatnonzero(playing & is_policy)):
            yield games
        for index, opponent in enumerate(opponents):
            waiting = (seating.opponent == index) & (batch.to_move != seating.seat) & ~batch.over
            if len(games := np.flatnonzero(waiting)):
                batch.step(opponent.choose_batch(batch, games, draw_seeds(rng, len(games))), games)
        playing &= ~batch.over
        if abandon:
            playing &= ~abandon()
