"""A tournament's games as records, a file each."""

from pathlib import Path

from dab_arena.tournaments.play.played import Played
from dab_arena.tournaments.schedule.plan import Plan
from dab_env._internal.files import AnyPath, check_writable
from dab_env.errors import SettingError
from dab_env.records import format_record


class RecordFolder:
    """Files are named for their line-up and game, so a resumed tournament adds none twice."""

    def __init__(self, folder: AnyPath, plan: Plan) -> None:
        self._folder, self._plan = Path(folder), plan
        if self._folder.exists() and not self._folder.is_dir():
            raise SettingError(f"{folder} is a file: give a folder for the records")
        check_writable(self._path(0, 0))

    def check_unused(self, games: list[int]) -> None:
        """Refuses to replace records, beyond so many `games` of each line-up."""
        for lineup, first in enumerate(games):
            if (path := self._path(lineup, first)).exists():
                raise SettingError(f"{path} is from another tournament: choose another folder")

    def write(self, played: Played) -> None:
        """Writes the games. The journal has them already, so they need not be synced."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for index, game in enumerate(played.games(self._plan.first_position())):
            seats = [self._plan.agents[agent] for agent in played.seating[index]]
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
        lineups, games = len(str(len(self._plan.lineups) - 1)), len(str(self._plan.games - 1))
        return self._folder / f"lineup{lineup:0{lineups}}-game{game:0{games}}.txt"
