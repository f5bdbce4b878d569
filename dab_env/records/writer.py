"""The record format, and how a game is written in it."""

from collections.abc import Sequence

from dab_env._internal.escaping import printable
from dab_env._internal.files import AnyPath, write_atomically
from dab_env.errors import SettingError
from dab_env.game import Game

SIGNATURE = "dots-and-boxes record"
VERSION = 1
SET_UP_VERSION = 2
"""It adds `start:`. Other games keep the first version, which older releases can read."""
UNFINISHED = "unfinished"

_MOVES_A_ROW = 10


def format_record(game: Game, seats: Sequence[str] = (), note: str = "") -> str:
    """The game's record. `seats` names who had each seat; `note` is free text, such as a forfeit.

    Records may follow one another in one file.
    """
    if seats and len(seats) != game.players:
        raise SettingError(f"give a name for each of the {game.players} seats, or none")
    names = [game.line_name(line) for line in game.moves]
    start = game.start
    rows = [
        f"{SIGNATURE} {SET_UP_VERSION if start else VERSION}",
        f"size: {game.rows}x{game.cols}",
        f"players: {game.players}",
        *([f"start: {start}"] if start else []),
        *(f"seat {seat}: {printable(name)}" for seat, name in enumerate(seats, 1)),
        f"result: {'-'.join(map(str, game.scores)) if game.over else UNFINISHED}",
        *([f"note: {printable(note)}"] if note else []),
        "moves:",
        *(" ".join(names[at : at + _MOVES_A_ROW]) for at in range(0, len(names), _MOVES_A_ROW)),
    ]
    return "\n".join(rows) + "\n"


def write_record(path: AnyPath, game: Game, seats: Sequence[str] = (), note: str = "") -> None:
    """Saves the game's record atomically, in place of any file at `path`."""
    write_atomically(path, format_record(game, seats, note))
