"""What `pyspiel.serialize_game_and_state` writes: the game's parameters, then its actions."""

import functools
import itertools
import re

from dab_env.errors import FormatError
from dab_env.records.reading import Found, GameRecord, Given, blaming
from dab_env.records.text import Row, fault, unpadded

DEFAULT_SIDE = 2


def games(rows: list[Row]) -> list[Found]:
    """One game for each `[Game]` section."""
    rows = [Row(row.number, text) for row in rows if (text := unpadded(row.text))]
    starts = [at for at, row in enumerate(rows) if row.text.lower() == "[game]"]
    if not any(row.text.lower() in ("[state]", "[meta]") for row in rows):
        return []
    return [
        Found("an OpenSpiel state", functools.partial(_read, rows[start + 1 : end]))
        for start, end in itertools.pairwise([*starts, len(rows)])
    ]


def size_of(game_string: str) -> tuple[int, int]:
    """The board of a game such as `dots_and_boxes(num_cols=4,num_rows=3)`."""
    if not re.fullmatch(r"dots_and_boxes\w*(\(.*\))?", game_string):
        raise FormatError(f"the game is {game_string[:40]!r}, not OpenSpiel's dots_and_boxes")
    sides = dict(re.findall(r"num_(rows|cols) *= *(-?\d{1,9})", game_string))
    return int(sides.get("rows", DEFAULT_SIDE)), int(sides.get("cols", DEFAULT_SIDE))


def _read(rows: list[Row], given: Given) -> GameRecord:
    rows = [row for row in rows if not row.text.startswith("#")]
    if len(rows) < 2 or rows[1].text.lower() != "[state]":
        raise FormatError(
            "[Game] is not followed by a game and [State]: it may have been cut short"
        )
    with blaming(f"line {rows[0].number}"):
        game = given.new_game(size_of(rows[0].text), 2)
    for row in itertools.takewhile(lambda row: row.text.lower() != "[meta]", rows[2:]):
        if not re.fullmatch(r"\d{1,9}", row.text):
            raise fault(row.number, f"{row.text[:30]!r} is not an action's number")
        with blaming(f"line {row.number}: move {len(game.moves) + 1}"):
            game.play(int(row.text))
    return GameRecord(game)
