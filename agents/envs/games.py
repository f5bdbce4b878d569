"""The games behind both environments, seen from the learner's seat."""

import multiprocessing
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium.error import ResetNeeded

from dab_agents.agent import choose_unchecked
from dab_agents.envs import turns
from dab_agents.envs.opponents import OpponentChoice, Opponents, players_for
from dab_agents.rewards import load_reward
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch, batch_arrays
from dab_env.episodes import Episodes, zero_sum
from dab_env.errors import IllegalMoveError, SettingError, whole_number
from dab_env.game import Game, states_of
from dab_env.geometry import Size
from dab_env.rewards import RewardLike

SeatChoice: TypeAlias = int | Literal["random"] | None

_MOST_FRESH_STARTS = 100


class LearnerGames:
    """`count` games. Between calls, each has ended or has its learner to move."""

    def __init__(
        self,
        count: int,
        size: Size = 5,
        players: int | None = None,
        *,
        opponents: OpponentChoice = "medium",
        seat: SeatChoice = None,
        opening: int | tuple[int, int] = 0,
        reward: RewardLike = "win",
        **settings: Any,
    ) -> None:
        _protect_torch_after_fork()
        players = players_for(opponents, players)
        reward = reward if reward == "boxes" else load_reward(reward)
        self.episodes = Episodes(size, players, reward=reward, **settings)
        self.batch = Batch(count, size, players)
        if seat not in (None, "random"):
            seat = whole_number('seat, unless it is "random",', seat, 0, players - 1)
        self._seat = seat
        self._opening = _opening_range(opening, self.batch.line_count)
        self._usual_start = self._start(None)
        self._boards, self._states = batch_arrays(self.batch)
        self._learners = turns.Learner.zeros(count)
        self._learners["ended"] = True
        self.opponents = Opponents(self._learners, self.batch.size, players)
        self.opponents.set(opponents, range(count))
        self._waiting, self._seeds = np.empty(count, np.int64), np.empty(count, np.uint64)
        self._is_seeded = False
        self._is_ready = False
        """False before the first reset, and after an opponent has failed in mid-turn."""

    def ended(self) -> Array:
        """Whether each game has ended."""
        return self._learners["ended"].copy()

    def end(self, chosen: Array) -> None:
        """Ends the games where `chosen` is true, wherever they stand."""
        self._learners["ended"] |= chosen

    def seed(self, seeds: Mapping[int, int], generator: np.random.Generator) -> None:
        """Seeds the later episodes of some games. If the others have no seed, they draw one."""
        if not self._is_seeded and len(seeds) < len(self.batch):
            self.seed_from([generator] * len(self.batch))
        for game, seed in seeds.items():
            self._learners["stream"][game] = seed % 2**64
        self._is_seeded = True

    def seed_from(self, generators: Sequence[np.random.Generator]) -> None:
        """Seeds the later episodes of each game from its generator."""
        self._learners["stream"] = np.concatenate([draw_seeds(each, 1) for each in generators])
        self._is_seeded = True

    def begin(self, chosen: Array, options: Mapping[str, Any] | None = None) -> None:
        """Starts the games where `chosen` is true, and plays up to each learner's first turn."""
        start = self._start(options) if options else self._usual_start
        records = self._boards, self._states, self._learners, self.opponents.entries
        # A game whose random opening leaves the learner no turn is started again.
        for _ in range(_MOST_FRESH_STARTS if self._opening[1] else 1):
            turns.begin(*records, chosen, *start, self._opening)
            self._play_opponents()
            if not (chosen := chosen & self.batch.over).any():
                return
        self._is_ready = False
        raise SettingError(
            "the opponents finished the game before the learner's first turn: "
            "start earlier, or leave seat unset so that the learner moves first"
        )

    def step(self, lines: Array) -> tuple[Array, Array]:
        """Draws the learner's lines, then the opponents'. Returns rewards and terminations."""
        self.check_ready()
        episodes, records = self.episodes, (self._boards, self._states, self._learners)
        refused = turns.learners_draw.call(*records, lines, episodes.forfeits)
        if refused != turns.ALL_DRAWN:
            name = self.batch.game(refused).line_name(lines[refused])
            raise IllegalMoveError(f"{name} (line {lines[refused]}) is already drawn")
        self._play_opponents()
        rewards, terminated = np.empty(len(lines)), np.empty(len(lines), np.bool_)
        turns.settle.call(*records, episodes.rewards_boxes, episodes.penalty, rewards, terminated)
        if not (episodes.reward.is_win or episodes.rewards_boxes):
            self._pay_shares(rewards, terminated)
        return rewards, terminated

    def observe(self) -> tuple[Array, dict[str, Array]]:
        """New arrays of the observations and of each entry of `info`."""
        count, observer = len(self._states), self.episodes.observer
        masks = np.empty((count, self.batch.line_count), np.int8)
        scores = np.empty((count, self.batch.players), np.int64)
        seats, forfeited = np.empty(count, np.int64), np.empty(count, np.bool_)
        places = np.empty((count, self.batch.players - 1), np.int64)
        turns.describe.call(self._states, self._learners, masks, seats, scores, forfeited, places)
        observations = observer.write(
            self._states, seats, np.empty((count, *observer.shape), np.int8)
        )
        return observations, {
            "action_mask": masks,
            "seat": seats,
            "scores": scores,
            "illegal_move": forfeited,
            "opponents": places,
        }

    def action_masks(self) -> Array:
        """By game and line, whether the learner may draw it."""
        masks: Array = self.batch.masks().view(np.bool_) & ~self._learners["ended"][:, None]
        return masks

    def check_ready(self) -> None:
        """Raises Gymnasium's error for a missing reset, if one is missing."""
        if not self._is_ready:
            raise ResetNeeded("no game is in progress: call reset first")

    def _start(self, options: Mapping[str, Any] | None) -> tuple[Array, int]:
        """The state to start from, as an array of one, and the learner's seat."""
        game: Game = self.episodes.start(options)
        if isinstance(self._seat, int):
            return states_of(game), self._seat
        is_random = self._seat == "random" or game.lines_left == game.line_count
        return states_of(game), turns.ANY_SEAT if is_random else turns.SEAT_TO_MOVE

    def _pay_shares(self, rewards: Array, terminated: Array) -> None:
        """Pays the games that have just ended by a reward that the kernel does not know."""
        if len(games := np.flatnonzero(terminated & ~self._learners["forfeited"])):
            shares = self.episodes.reward(self.batch.scores[games])
            own = shares[np.arange(len(games)), self._learners["seat"][games]]
            rewards[games] = zero_sum(own, 1, self.batch.players)

    def _play_opponents(self) -> None:
        self._is_ready = False
        while turns.opponents_draw.call(
            self._boards,
            self._states,
            self._learners,
            self.opponents.entries,
            self._waiting,
            self._seeds,
        ):
            _protect_torch_after_fork()
            for entry in set(self._waiting.tolist()) - {turns.NOBODY_WAITS}:
                games = (self._waiting == entry).nonzero()[0]
                agent = self.opponents.agent(entry)
                lines = choose_unchecked(agent, self.batch, games, self._seeds[games])
                self.batch.step(lines, games)
        self._is_ready = True


class LearnerEnv:
    """How both environments let their generator and their opponents be changed."""

    _games: LearnerGames

    @property
    def np_random(self) -> np.random.Generator:
        """Assigning a generator seeds the games that follow."""
        return super().np_random  # type: ignore[misc, no-any-return]

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random: np.random.Generator | None = generator
        self._np_random_seed: int | None = -1
        self._games.seed_from([generator] * len(self._games.batch))

    @property
    def opponents(self) -> OpponentChoice:
        """The first game's next opponents, as they were given. Assigning calls `set_opponents`."""
        return self._games.opponents.given[0]

    @opponents.setter
    def opponents(self, opponents: OpponentChoice) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: OpponentChoice) -> None:
        """Changes the opponents, from each game's next start. The number of players stays."""
        self._games.opponents.set(opponents, range(len(self._games.batch)))


def _protect_torch_after_fork() -> None:
    """A forked process lacks its parent's OpenMP threads, so torch would hang waiting for them."""
    is_forked = multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork"
    if is_forked and (torch := sys.modules.get("torch")) and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def _opening_range(opening: int | tuple[int, int], lines: int) -> tuple[int, int]:
    is_range = isinstance(opening, tuple | list) and len(opening) == 2
    fewest, most = opening if is_range else (opening, opening)  # type: ignore[misc]
    fewest = whole_number("opening, or each of its two bounds,", fewest, 0, lines // 2)
    return fewest, whole_number("opening's upper bound", most, fewest, lines // 2)
