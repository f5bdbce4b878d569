"""A table under a header, from a spreadsheet or a log. It may hold many games."""

import csv
import functools
import itertools
import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

from dab_env.records.columns import MOVES, Column, Role, move_columns, names_lines, role_of
from dab_env.records.fields import Fields
from dab_env.records.move_list import check_numbering, counts
from dab_env.records.notations import COMMENT, INDEXED, Kind, Token, is_title, tokens_of
from dab_env.records.reading import MAX_GAME_CHARACTERS, TOO_LONG, Found, GameRecord, Given, blaming
from dab_env.records.text import Row, fault

MAX_CHARACTERS = 10_000_000
MAX_ROWS = 300_000
_MAX_COLUMNS = _MAX_GAME_ROWS = 1000
_DELIMITERS = " |,;\t"
_WHOLE = re.compile(r"(-?\d{1,9})(?:[.,]0+|\.)?")

_TOTAL = re.compile(r"\W*(?:totals?|sum|mean|average)\b", re.IGNORECASE)
_TITLE = re.compile(
    r"[,;]|(?:moves|lines)\W*$|^\W*(?:best|first|second|game) (?:move|line)\W*$", re.IGNORECASE
)


class _Header(NamedTuple):
    """A row cut into headings. The first three fields rank it among others."""

    has_moves: bool
    row: Row
    known: int
    delimiter: str
    headings: list[str]


class _Entry(NamedTuple):
    row: int
    cells: list[str]

    def cell(self, place: int) -> str:
        cell = self.cells[place] if place < len(self.cells) else ""
        return whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell


def games(rows: list[Row]) -> list[Found]:
    """The table's games, in the order in which they first appear."""
    fields = Fields(rows)
    header = max(
        _headers(fields.rows), key=lambda each: (*each[:3], len(each.headings)), default=None
    )
    if header is None:
        return []
    at = fields.rows.index(header.row)
    entries = list(_entries(header, fields.rows[at + 1 :]))
    while entries and _is_ending(tokens_of(" ".join(entries[-1].cells))):
        entries.pop()
    if not (headings := _headings(header, entries)):
        return []
    places = [place for place, heading in enumerate(headings) if role_of(heading) is Role.GAME]
    by_game: dict[tuple[str, ...], list[_Entry]] = {}
    game: tuple[str, ...] = ()
    for entry in entries:
        cells = tuple(map(entry.cell, places))
        game = cells if any(cells) else game  # Merged cells name their game once.
        by_game.setdefault(game, []).append(entry)
    read = functools.partial(_read, fields, fields.rows[:at], headings)
    return [Found("a table of moves", functools.partial(read, own)) for own in by_game.values()]


def _headers(rows: list[Row]) -> Iterator[_Header]:
    """Each way in which a row above the moves could be a header."""
    length = 0
    for row in rows:
        if (length := length + len(row.text)) > MAX_GAME_CHARACTERS:
            return
        is_above_moves = is_title(row.text)
        for delimiter in _DELIMITERS:
            headings = _cells(row.text, delimiter)[: _MAX_COLUMNS + 1]
            roles = [role_of(heading) for heading in headings]
            unknown = [heading for heading, role in zip(headings, roles, strict=True) if not role]
            has_figures = any(_WHOLE.fullmatch(each) or names_lines(each) for each in unknown)
            is_prose = delimiter == " " and _is_prose(row.text, roles)
            if len(headings) > 1 and not is_prose and not has_figures:
                is_above_moves, has_moves = True, any(role in MOVES for role in roles)
                yield _Header(has_moves, row, len(headings) - len(unknown), delimiter, headings)
        if not is_above_moves:
            return


def _is_prose(text: str, roles: list[Role | None]) -> bool:
    """Words with spaces between them are headings only if most are known, and some hold moves."""
    have_moves = roles.count(Role.SEAT) == len(roles) - roles.count(Role.COUNT) or any(
        role in (*MOVES, Role.DOT, Role.COORDINATE) for role in roles
    )
    return 2 * roles.count(None) >= len(roles) or not have_moves or bool(_TITLE.search(text))


def _entries(header: _Header, rows: list[Row]) -> Iterator[_Entry]:
    # A quoted cell may hold a line end, but not if some quote must be left open.
    quotes = [row.text.count('"') % 2 for row in rows]
    in_quotes = itertools.accumulate([0, *quotes] if sum(quotes) % 2 == 0 else [], operator.xor)
    starts = [at for at in range(len(rows)) if not next(in_quotes, 0)]
    # With move numbers to show where a game ends, a header may be repeated on each page.
    roles = [role_of(heading) for heading in header.headings]
    repeat = header.row.text if Role.COUNT in roles or roles[0] is Role.MOVE else None
    for start, end in itertools.pairwise([*starts, len(rows)]):
        text = " ".join(row.text for row in rows[start:end])
        if len(text) > MAX_GAME_CHARACTERS:
            raise fault(rows[start].number, TOO_LONG)
        if text == repeat or COMMENT.match(text.lstrip()) or _TOTAL.match(text):
            continue
        cells = _cells(text, header.delimiter)
        if len(cells) > len(header.headings):  # One move may be spread over several cells.
            text = re.sub(r"(?<=\d) *- *(?=[A-Za-z]\d)", "-", INDEXED.sub(r"\1:\2'\3", text))
            cells = _cells(COMMENT.sub("", text), header.delimiter)
        yield _Entry(rows[start].number, cells)


def _cells(text: str, delimiter: str) -> list[str]:
    rows = csv.reader([text.strip(" ")], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip() for cell in next(rows, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _headings(header: _Header, entries: list[_Entry]) -> list[str]:
    """One for each column, or none if the header was only a title."""
    has_moves, row, known, delimiter, headings = header
    is_indexed = len(entries) > 1 and counts(entry.cell(0) for entry in entries)
    if not entries or not (known or is_indexed):
        return []
    if len(headings) > _MAX_COLUMNS:
        raise fault(row.number, f"a table has at most {_MAX_COLUMNS:,} columns: remove some")
    widest = max(entries, key=lambda entry: len(entry.cells))
    extra = len(widest.cells) - len(headings)
    if delimiter == " ":
        if extra == -1 and headings[0] == "#":  # NumPy writes its header as a comment.
            return headings[1:]
        if extra == 1 and is_indexed and len(headings) > 2:  # pandas prints none over its index.
            return ["index", *headings]
    if extra > 0 and 2 * known > len(headings) > 2:
        raise fault(widest.row, "this row has more cells than the header: quote its text")
    is_one_column = len(widest.cells) < 2 and (delimiter == " " or not has_moves)
    return [] if extra > 0 or is_one_column else headings


def _read(
    fields: Fields, titles: list[Row], headings: list[str], entries: list[_Entry], given: Given
) -> GameRecord:
    top = entries[0].row
    if len(entries) > _MAX_GAME_ROWS:
        raise fault(top, "there are too many rows for one game: head a column `game`")
    if sum(len(cell) for entry in entries for cell in entry.cells) > MAX_GAME_CHARACTERS:
        raise fault(top, TOO_LONG)
    columns = [
        Column(heading, role_of(heading), [entry.cell(place) for entry in entries])
        for place, heading in enumerate(headings)
    ]
    with blaming(f"line {top}"):
        chosen = move_columns(columns)
    moves = [
        [token for column in chosen for token in tokens_of(column.cells[at], entry.row)]
        for at, entry in enumerate(entries)
    ]
    while len(moves) > 1 and _is_ending(moves[-1]):
        moves.pop()
    if [] in moves:
        raise fault(entries[moves.index([])].row, "this row has no move: fill it in, or remove it")
    for column in columns:
        if column not in chosen and _numbers_the_moves(column):
            rows = zip(entries, column.cells, moves, strict=False)
            check_numbering([(entry.row, int(cell), len(own)) for entry, cell, own in rows if cell])
        if column.role in (Role.GAME, Role.SIZE):
            titles = [*titles, Row(top, f"{column.heading} {column.cells[0]}")]
    return fields.replay(titles, list(itertools.chain.from_iterable(moves)), given)


def _is_ending(tokens: list[Token]) -> bool:
    return all(token.kind in (Kind.RESULT, Kind.SCORE) for token in tokens)


def _numbers_the_moves(column: Column) -> bool:
    is_seat = column.heading.lower() == "turn" and set(column.cells) <= set("01234")
    are_numbers = all(_WHOLE.fullmatch(cell) for cell in column.cells if cell)
    is_counter = column.role in (Role.COUNT, Role.MOVE) and are_numbers
    return is_counter and not (is_seat and len(set(column.cells)) < len(column.cells))
