"""The .dbl files of Dabble and KSquares: `width,height`, then a row `(x, y) - (x, y)` a move."""

import functools
import re

from dab_env.notation import dot_name
from dab_env.records.notations import COMMENT, is_title
from dab_env.records.reading import Found, GameRecord, Given, blaming
from dab_env.records.text import Row, fault, unpadded

_PAIR = r"\s*(\d\d?)\s*,\s*(\d\d?)\s*"
_MOVE = re.compile(rf"\({_PAIR}\)\s*-+\s*\({_PAIR}\)")


def games(rows: list[Row]) -> list[Found]:
    """One game, if any row has such a move."""
    rows = [Row(row.number, text) for row in rows if (text := unpadded(COMMENT.sub("", row.text)))]
    if not any(_MOVE.search(row.text) for row in rows):
        return []
    return [Found("a Dabble file", functools.partial(_read, rows))]


def _read(rows: list[Row], given: Given) -> GameRecord:
    titles = 0
    while is_title(rows[titles].text) and not _MOVE.search(rows[titles].text):
        titles += 1
    first, *moves = rows[titles:]
    if not (size := re.fullmatch(_PAIR, first.text)):
        raise fault(first.number, "a Dabble file begins with its width and height, such as 5,5")
    with blaming(f"line {first.number}"):
        game = given.new_game((int(size[2]), int(size[1])))
    for count, row in enumerate(moves, 1):
        if not (move := _MOVE.fullmatch(row.text)):
            raise fault(row.number, f"{row.text[:30]!r} is not a move such as (0, 0) - (1, 0)")
        x, y, other_x, other_y = map(int, move.groups())
        with blaming(f"line {row.number}: move {count}, {row.text!r}"):
            game.play(f"{dot_name((y, min(x, 25)))}-{dot_name((other_y, min(other_x, 25)))}")
    return GameRecord(game, note=rows[0].text if titles else "")
