"""Finished games: the arrays that are tallied and journaled, and their record files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from dab_arena.tournaments.plan import Plan
from dab_arena.tournaments.ratings import in_units
from dab_env._internal.files import AnyPath, check_writable
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.game import Game
from dab_env.records import format_record
from dab_env.rewards import Reward

NO_MOVE = -1


class Forfeited(NamedTuple):
    """A seat that lost a game by failing to move."""

    game: int
    seat: int
    reason: str


@dataclass(frozen=True)
class Played:
    """Consecutive blocks of one line-up. Arrays have a row a game, unless they say otherwise."""

    lineup: int
    first_block: int
    seating: Array
    moves: Array
    """The moves after the set-up, padded with NO_MOVE where forfeits ended a game early."""
    scores: Array
    forfeits: list[Forfeited]
    seconds: Array
    """By agent: time spent on the moves that `timed` counts."""
    timed: Array
    """By agent: how many of its moves were timed."""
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
        """By game and seat, whether that seat forfeited."""
        forfeited = np.zeros(self.seating.shape, bool)
        for game, seat, _ in self.forfeits:
            forfeited[game, seat] = True
        return forfeited

    def ranking_scores(self, reward: Reward) -> Array:
        """By game and seat, what decides who finished ahead. A seat that forfeited is last."""
        scores = self.scores if reward.is_win else self.wins(reward)
        return np.where(self.has_forfeited(), -1, scores)

    def wins(self, reward: Reward) -> Array:
        """By game and seat: its share of the point, in units of 1 / WHOLE.

        A seat that forfeited gets nothing. In the ordinary game the best of the others wins.
        Otherwise they divide the point in proportion to their shares, or evenly if they have none.
        """
        if reward.is_win:
            return in_units(reward(self.ranking_scores(reward)))
        is_finished, stayed = self.moves[:, -1] != NO_MOVE, ~self.has_forfeited()
        shares = np.zeros(self.scores.shape)
        if is_finished.any():
            shares[is_finished] = reward(self.scores[is_finished]) * stayed[is_finished]
        shares = np.where(shares.any(axis=1, keepdims=True), shares, stayed)
        return in_units(shares / shares.sum(axis=1, keepdims=True))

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


def padded_moves(batch: Batch) -> Array:
    """Each game's lines in the order drawn, those of its set-up too, and then NO_MOVE."""
    is_drawn = np.arange(batch.line_count) < (batch.line_count - batch.lines_left)[:, None]
    return np.where(is_drawn, batch.moves, np.int16(NO_MOVE))


class RecordFolder:
    """A record file for each game, named by line-up and game so that resuming repeats none."""

    def __init__(self, folder: AnyPath, plan: Plan) -> None:
        self._folder, self._plan = Path(folder), plan
        if self._folder.exists() and not self._folder.is_dir():
            raise SettingError(f"{folder} is a file: give a folder for the records")
        check_writable(self._path(0, 0))

    def check_unused(self, games: list[int]) -> None:
        """Refuses a folder with more records than the `games` already played in each line-up."""
        for lineup, first in enumerate(games):
            if (path := self._path(lineup, first)).exists():
                raise SettingError(f"{path} is from another tournament: choose another folder")

    def write(self, played: Played) -> None:
        """Writes the games. The journal has them already, so they need not be synced."""
        self._folder.mkdir(parents=True, exist_ok=True)
        plan, start = self._plan, self._plan.first.start
        for index, moves in enumerate(played.moves):
            game = Game(plan.size, plan.players, moves[moves != NO_MOVE].tolist(), start)
            seats = [plan.agents[agent] for agent in played.seating[index]]
            note = "; ".join(
                f"seat {seat + 1} forfeited: {reason}"
                for forfeited, seat, reason in played.forfeits
                if forfeited == index
            )
            record = format_record(game, seats, note).encode()
            path = self._path(played.lineup, played.first_block * played.players + index)
            # A resumed tournament may find the record whole, or cut short by the interruption.
            if path.exists() and not record.startswith(path.read_bytes()):
                raise SettingError(f"{path} is from another tournament: choose another folder")
            path.write_bytes(record)

    def _path(self, lineup: int, game: int) -> Path:
        lineup_digits = len(str(len(self._plan.lineups) - 1))
        game_digits = len(str(self._plan.blocks * self._plan.players - 1))
        return self._folder / f"lineup{lineup:0{lineup_digits}}-game{game:0{game_digits}}.txt"
