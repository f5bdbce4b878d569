"""Lines as people write them: `A1-B1`, or `h 0 0` as OpenSpiel counts."""

import operator
import re
import reprlib
import unicodedata
from typing import SupportsIndex

from dab_env.errors import NotationError, OffBoardError
from dab_env.geometry import Dot, line_between, line_count, line_dots

DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2015\u2212"

_GAP = rf"[\s,{re.escape(DASHES)}]*"
_DOTS = re.compile(rf"([a-z])\s*([0-9]{{1,6}}){_GAP}([a-z])\s*([0-9]{{1,6}})")
_INDEXED = re.compile(r"([hv])[\s,]*(-?[0-9]{1,6})[\s,]+(-?[0-9]{1,6})")
_LONGEST_MOVE = 100


def dot_name(dot: Dot) -> str:
    """`A1` for the top left dot: letters are columns and numbers are rows."""
    return f"{chr(ord('A') + dot[1])}{dot[0] + 1}"


def line_name(rows: int, cols: int, line: int) -> str:
    """A line's two dots, such as `A1-B1`."""
    return "-".join(map(dot_name, line_dots(rows, cols, line)))


def parse_line(rows: int, cols: int, move: str | SupportsIndex) -> int:
    """The number of the line that `move` names, or a NotationError that says what is wrong."""
    if not isinstance(move, str):
        return _numbered_line(rows, cols, move)
    text = unicodedata.normalize("NFKC", move).strip().lower()
    if len(text) <= _LONGEST_MOVE:
        if match := _DOTS.fullmatch(text):
            first = int(match[2]) - 1, ord(match[1]) - ord("a")
            second = int(match[4]) - 1, ord(match[3]) - ord("a")
            return _line_of_dots(rows, cols, first, second)
        if match := _INDEXED.fullmatch(text):
            return _indexed_line(rows, cols, match[1], int(match[2]), int(match[3]))
    raise NotationError(
        f"{reprlib.repr(move.strip())} is not a line: name two neighbouring dots, such as A1-B1"
    )


def _numbered_line(rows: int, cols: int, move: SupportsIndex) -> int:
    try:
        line = None if isinstance(move, bool) else operator.index(move)
    except TypeError:
        line = None
    if line is None:
        raise NotationError(f"{reprlib.repr(move)} is not a line: give its name or its number")
    if not 0 <= line < line_count(rows, cols):
        raise OffBoardError(
            f"line {line} is off the board: lines go from 0 to {line_count(rows, cols) - 1}"
        )
    return line


def _line_of_dots(rows: int, cols: int, first: Dot, second: Dot) -> int:
    for dot in (first, second):
        if not (0 <= dot[0] <= rows and 0 <= dot[1] <= cols):
            raise OffBoardError(
                f"{dot_name(dot)} is off the board: dots go from A1 to {dot_name((rows, cols))}"
            )
    down, across = abs(first[0] - second[0]), abs(first[1] - second[1])
    names = f"{dot_name(first)} and {dot_name(second)}"
    if down + across == 0:
        raise NotationError(f"{names} are the same dot: a line joins two neighbours")
    if down == across:
        raise NotationError(f"{names} are diagonal: lines go across or down")
    if down + across > 1:
        raise NotationError(f"{names} are not neighbours: a line is one step long")
    return line_between(rows, cols, first, second)


def _indexed_line(rows: int, cols: int, direction: str, row: int, col: int) -> int:
    down, across = (0, 1) if direction == "h" else (1, 0)
    if not (0 <= row <= rows - down and 0 <= col <= cols - across):
        raise OffBoardError(
            f"{direction} {row} {col} is off the board: its row goes from 0 to {rows - down} "
            f"and its column from 0 to {cols - across}"
        )
    return line_between(rows, cols, (row, col), (row + down, col + across))
