"""The collector: whole games of self-play, for the trainer and for a loop of your own."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from dab_agents.heuristic.simple import NO_LINE
from dab_agents.play import NOBODY, draw_openings, play_to_end
from dab_agents.pool import PoolLike, load_opponent, read_pool
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds, generator
from dab_env.batch import Batch, batch_records
from dab_env.errors import SettingError, number_between, whole_number
from dab_env.geometry import Size
from dab_env.observations import Observation, observation_shape
from dab_train.positions import Turn, random_symmetries
from dab_train.rollout import SELF, Rollout, from_mover

Policy: TypeAlias = Callable[[Any, Array], tuple[Any, Any, Any]]
"""From observations and masks to lines, their log probabilities, and values by seat."""
Act: TypeAlias = Callable[[Batch, Array], Mapping[str, Array]]
"""From positions and a seed for each, to `actions` and any other arrays to record, by name."""

MAX_BYTES = 8 * 2**30


class Shortcuts(Protocol):
    """What spares the policy some of its decisions."""

    def move_for_policy(self, batch: Batch, games: Array, seeds: Array) -> None:
        """Draws any lines that need no thought, in games where the policy is to move."""

    def should_cut(self, positions: Batch, rng: np.random.Generator) -> Array:
        """For each position, whether a self-play game may end after this decision."""


class Collector:
    """Plays `games` whole games at each `collect`, with the policy in every seat.

    Args:
        observation: As in `Batch.observe`, and so is `chain_features`.
        augment: Whether each position is shown turned by a random symmetry of the board.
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
        observation: Observation = "planes",
        chain_features: bool = False,
        augment: bool = False,
        opponents: PoolLike = (),
        self_play: float = 0.5,
        random_start: int = 0,
        seed: int | None = None,
    ) -> None:
        batch = Batch(games, size, players)
        self.size, self.players, self.lines = batch.size, batch.players, batch.line_count
        self.observation_shape = observation_shape(self.size, players, observation, chain_features)
        self._observe = functools.partial(
            Batch.observe, observation=observation, chain_features=chain_features
        )
        self._games, self._augment, self._rng = len(batch), augment, generator(seed)
        self._random_start = whole_number("random_start", random_start, 0, self.lines)
        self._pool = read_pool(opponents)
        self._self_play = number_between("self_play", self_play, 0, 1) if self._pool.members else 1
        with contextlib.ExitStack() as stack:
            self._opponents = [
                load_opponent(each, size, players, stack) for each in self._pool.members
            ]
            self._stack = stack.pop_all()

    def collect(self, policy: Policy) -> Rollout:
        """Asks `policy(observations, masks)` about all the games that wait for it, round by round.

        It returns three arrays or tensors, a row a game: lines, log probabilities, and values.
        """

        def act(positions: Batch, _: Array) -> Mapping[str, Array]:
            answer = policy(self._observe(positions), positions.masks().view(bool))
            return _named(answer, len(positions), self.players)

        self._check_memory()
        starts = self._rng.integers(self._random_start + 1, size=self._games)
        return self.play(act, starts, self._rng)

    def play(
        self,
        act: Act,
        starts: Array,
        rng: np.random.Generator,
        priorities: Array | None = None,
        shortcuts: Shortcuts | None = None,
        lone: int | None = None,
    ) -> Rollout:
        """`collect` in full: `act` gets the positions themselves, and may record any arrays.

        Args:
            starts: For each game, how many random safe lines it starts with.
            priorities: How often to draw each opponent, unless the pool has weights.
            lone: The place in the pool of an opponent that takes one seat, and leaves the policy
                all the others.
        """
        batch = Batch(len(starts), self.size, self.players)
        draw_openings(batch, starts, draw_seeds(rng, len(batch)))
        lines_at_start = int(batch.lines_left.sum())
        opponents, seats = np.full(len(batch), SELF), rng.integers(self.players, size=len(batch))
        if (has_opponent := rng.random(len(batch)) >= self._self_play).any():
            opponents[has_opponent] = self._pool.draw(has_opponent.sum(), rng, priorities)
        # Player 0 is the policy, and the opponents follow it.
        seating = np.where(np.arange(self.players) == seats[:, None], 0, 1 + opponents[:, None])
        if lone is not None:
            lone_seats = (seats + rng.integers(1, self.players, size=len(batch))) % self.players
            is_other_seat = np.arange(self.players) != lone_seats[:, None]
            seating[is_other_seat & (opponents == lone)[:, None]] = 0
        facts: list[tuple[Array, ...]] = []
        answers: list[Mapping[str, Array]] = []

        def move_for_policy(batch: Batch, games: Array, seeds: Array) -> Array:
            already_drawn = np.full(len(games), NO_LINE)
            if shortcuts:
                shortcuts.move_for_policy(batch, games, seeds)
                goes_on = batch.lines_left[games] > 0
                games, seeds = games[goes_on], seeds[goes_on]
            if len(games):
                positions = batch.take(games)
                lines, symmetries, answer = self._ask(act, positions, seeds, rng)
                plies, movers = self.lines - positions.lines_left, positions.to_move.copy()
                facts.append((games, plies, movers, positions.scores.copy(), symmetries))
                answers.append(answer)
                batch.step(lines, games)
                if shortcuts:
                    is_cut = shortcuts.should_cut(positions, rng) & (opponents[games] == SELF)
                    seating[games[is_cut]] = NOBODY
            return already_drawn

        choosers = [move_for_policy, *(each.choose_batch for each in self._opponents)]
        seeds = draw_seeds(rng, len(batch) * self.lines).reshape(len(batch), self.lines)
        play_to_end(batch, choosers, seating, seeds)
        if not answers:  # On a tiny board, a game can end before the policy's first turn.
            return self.play(act, starts, rng, priorities, shortcuts, lone)
        games, plies, movers, scores, symmetries = map(np.concatenate, zip(*facts, strict=True))
        return Rollout(
            games=games,
            plies=plies,
            movers=movers.astype(np.int64),
            answers={name: np.concatenate([each[name] for each in answers]) for name in answers[0]},
            scores=from_mover(scores, movers),
            turn=Turn(self.size, symmetries),
            observe=self._observe,
            ends=batch,
            opponents=opponents,
            seats=seats,
            steps=lines_at_start - int(batch.lines_left.sum()),
        )

    def close(self) -> None:
        """Closes the opponents that were given by name."""
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ask(
        self, act: Act, positions: Batch, seeds: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Mapping[str, Array]]:
        """Returns the lines to draw, the symmetries that the policy saw, and its own answer."""
        if not self._augment:
            answer = act(positions, seeds)
            return answer["actions"], np.zeros(len(positions), np.int64), answer
        symmetries = random_symmetries(self.size, len(positions), rng)
        turn = Turn(self.size, symmetries)
        answer = act(turn.positions(positions), seeds)
        return turn.line_back(answer["actions"]), symmetries, answer

    def _check_memory(self) -> None:
        empty = Batch(1, self.size, self.players)
        observation = self._observe(empty)
        row_bytes = getattr(observation, "moves", observation).nbytes
        row_bytes += batch_records(empty)[1].itemsize
        if self._games * self.lines * row_bytes > MAX_BYTES:
            raise SettingError(f"a rollout may take {MAX_BYTES >> 30} GB at most: use fewer games")


def _named(answer: Any, count: int, players: int) -> dict[str, Array]:
    """A policy's answer, checked and copied, since the policy may reuse its arrays."""
    parts = answer if isinstance(answer, tuple | list) else []
    arrays = [np.asarray(each.detach().cpu() if hasattr(each, "cpu") else each) for each in parts]
    wanted, found = [(count,), (count,), (count, players)], [each.shape for each in arrays]
    if found != wanted:
        raise SettingError(
            f"a policy returns lines, log probabilities and values by seat: "
            f"shapes {wanted} here, not {found}"
        )
    lines, log_probs, values = arrays
    return {
        "actions": lines.copy(),
        "log_probs": log_probs.astype(np.float32),
        "values": values.astype(np.float32),
    }
