"""A spreadsheet's columns under a header: which of them hold the moves."""

import csv
import re
from collections.abc import Sequence

from dab_env.records.decoding import Row, RowError
from dab_env.records.tokens import INDEXED, NAMED, Kind, tokens_of

_DELIMITERS = "\t;,| "
_MOVE_HEADINGS = ("action", "edge", "line", "move")  # the least ambiguous first
_COUNT_HEADINGS = ("#", "n", "no", "nr", "num", "number", "index", "ply", "step", "turn")
_OTHER_HEADINGS = ("player", "seat", "mover", "who", "by", "score", "boxes", "closed", "time")
_PART_HEADINGS = ("from", "to", "row", "col", "column")
_SIDE = "side"  # a column for each seat's moves
_NEVER_ACTIONS = {*_COUNT_HEADINGS, *_OTHER_HEADINGS, *_PART_HEADINGS}
_HEADINGS = {*_MOVE_HEADINGS, *_NEVER_ACTIONS, _SIDE}
_WHOLE = re.compile(r"(-?\d{1,9})(?:[.,]0+|\.)?")

Column = list[str]


def move_cells(header: Row, rows: Sequence[Row]) -> list[Row] | None:
    """`rows` cut down to the columns that hold moves, or None if they are not a table."""
    rows = _whole_rows(rows)
    for delimiter in _DELIMITERS:
        headings = [_heading(cell) for cell in _cells(header.text, delimiter)]
        if len(headings) < 2:
            continue
        table = [_cells(_closed_up(row.text), delimiter) for row in rows]
        if max(map(len, table)) < 2 or any(any(cells[len(headings) :]) for cells in table):
            continue
        columns = [
            [cells[place] if place < len(cells) else "" for cells in table]
            for place in range(len(headings))
        ]
        known = sum(heading in _HEADINGS for heading in headings)
        if delimiter == " " and 2 * known <= len(headings):
            continue
        if not known and (len(rows) < 2 or not counts(columns[0])):
            continue
        if chosen := _named_columns(headings, columns) or _number_columns(headings, columns):
            _check_order(headings, columns, chosen, rows)
            return _cut(rows, [columns[place] for place in chosen])
    return None


def is_header(row: Row) -> bool:
    """Whether most of the row's cells are words that head a table of moves."""
    for delimiter in _DELIMITERS:
        headings = [_heading(cell) for cell in _cells(row.text, delimiter) if cell]
        if 2 * sum(heading in _HEADINGS for heading in headings) > len(headings) > 1:
            return True
    return False


def counts(column: Sequence[str]) -> bool:
    """Whether the cells are 1, 2, 3 and so on, or the same from 0."""
    numbers = [int(match[1]) for cell in column if (match := _WHOLE.fullmatch(cell))]
    return len(numbers) == len(column) and any(
        numbers == list(range(first, first + len(numbers))) for first in (0, 1)
    )


def _whole_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Joins up the rows that a line end inside a quoted cell has split."""
    whole: list[Row] = []
    in_quotes = False
    for row in rows:
        if in_quotes:
            whole[-1] = Row(whole[-1].number, f"{whole[-1].text} {row.text}")
        else:
            whole.append(row)
        in_quotes ^= row.text.count('"') % 2 == 1
    return rows if in_quotes else whole


def _cells(text: str, delimiter: str) -> list[str]:
    text = text.strip() if delimiter == " " else text
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter), [])]


def _closed_up(text: str) -> str:
    """Keeps each move in one cell, whatever the delimiter."""
    return re.sub(r"(?<=\d) ?- ?(?=[A-Za-z]\d)", "-", INDEXED.sub(r"\1:\2'\3", text))


def _heading(cell: str) -> str:
    """The word that says what a column holds: `Move no.` is `no`, and `Lines` is `line`."""
    if re.fullmatch(r"(?:player|seat) ?\d", cell.lower()):
        return _SIDE
    words: list[str] = re.findall(r"[a-z]+|#", cell.lower())
    words = [word[:-1] if word[:-1] in _MOVE_HEADINGS else word for word in words]
    if len(words) != 2:
        return " ".join(words)
    if words[0] == "move" and words[1] in _COUNT_HEADINGS:
        return words[1]
    return words[0] if words[0] in _HEADINGS else " ".join(words)


def _named_columns(headings: list[str], columns: list[Column]) -> list[int]:
    def names_lines(cell: str) -> bool:
        kinds = {token.kind for token in tokens_of(Row(0, cell))}
        is_player = re.fullmatch(r"p[0-4]", cell, re.IGNORECASE)
        return not is_player and Kind.OTHER not in kinds and not kinds.isdisjoint(NAMED)

    named = [
        place
        for place, column in enumerate(columns)
        if 2 * sum(map(names_lines, column)) >= max(1, sum(map(bool, column)))
    ]
    return [place for place in named if headings[place] in _MOVE_HEADINGS] or named


def _number_columns(headings: list[str], columns: list[Column]) -> list[int]:
    places = [
        place
        for place, column in enumerate(columns)
        if headings[place] not in _NEVER_ACTIONS
        and 2 * sum(bool(_WHOLE.fullmatch(cell)) for cell in column)
        >= max(1, sum(map(bool, column)))
    ]
    counting = [place for place in places if counts(columns[place])]
    if len(places) > 1 and counting:
        likeliest = [place for place in counting if headings[place] in ("move", "")]
        if likeliest or counting[0] == 0:
            places.remove((likeliest or counting)[0])
    elif counting == [0] and headings[0] == "move":
        # Those are move numbers, and the moves beside them are misspelt.
        return [place for place in range(1, len(columns)) if headings[place] in _MOVE_HEADINGS]
    for wanted in _MOVE_HEADINGS:
        if headed := [place for place in places if headings[place] == wanted]:
            return headed
    return places


def _check_order(
    headings: list[str], columns: list[Column], chosen: list[int], rows: Sequence[Row]
) -> None:
    """Refuses a sheet that has been sorted by another column."""
    for place, column in enumerate(columns):
        if place in chosen or headings[place] not in (*_COUNT_HEADINGS, "move"):
            continue
        numbers = [int(match[1]) if (match := _WHOLE.fullmatch(cell)) else -1 for cell in column]
        if -1 in numbers or len(set(numbers)) < len(numbers):
            continue
        for row, earlier, number in zip(rows[1:], numbers, numbers[1:], strict=False):
            if number < earlier:
                raise RowError(row.number, f"move {number} follows move {earlier}: sort the rows")


def _cut(rows: Sequence[Row], columns: list[Column]) -> list[Row]:
    def text(cell: str) -> str:
        match = _WHOLE.fullmatch(cell)
        return match[1] if match else INDEXED.sub(r"\1 \2 \3", cell)

    cut = [
        Row(row.number, " ".join(text(column[place]) for column in columns).strip())
        for place, row in enumerate(rows)
    ]
    while len(cut) > 1 and not cut[-1].text:
        cut.pop()
    for row in cut:
        if not row.text:
            raise RowError(row.number, "this row has no move: fill it in, or remove the row")
    return cut
