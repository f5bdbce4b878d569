"""Positions that take one row each: our position text, and OpenSpiel's `dbn_string`."""

import functools
import itertools
import re

from dab_env import positions
from dab_env.errors import FormatError
from dab_env.geometry import MAX_SIDE, line_count
from dab_env.records.notations import is_title
from dab_env.records.reading import Found, GameRecord, Given, blaming
from dab_env.records.settling import settle
from dab_env.records.text import Row, fault, unpadded

_POSITION = re.compile(r"\d+x\d+:\d:\S*|[01]{4,}", re.IGNORECASE)
_LABEL = re.compile(r"^(?!start)[a-z_ ]+[:=] +(?=\S{7,}$)", re.IGNORECASE)


def games(rows: list[Row]) -> list[Found]:
    """One game for each such row. Any other row must be a title."""
    rows = [Row(row.number, _LABEL.sub("", unpadded(row.text)).strip("'`")) for row in rows]
    found = [row for row in rows if _POSITION.fullmatch(row.text)]
    others = [row for row in rows if not _POSITION.fullmatch(row.text) and not is_title(row.text)]
    if found and others:
        raise fault(others[0].number, "this is no position, though other rows are: remove it")
    return [
        Found("a position's text", functools.partial(_read_text, row))
        if ":" in row.text
        else Found("an OpenSpiel dbn_string", functools.partial(_read_lines, row))
        for row in found
    ]


def _read_text(row: Row, given: Given) -> GameRecord:
    with blaming(f"line {row.number}"):
        position = positions.parse_position(row.text)
        return GameRecord(given.new_game(position.size, position.players, row.text))


def _read_lines(row: Row, given: Given) -> GameRecord:
    every_size = itertools.product(range(1, MAX_SIDE + 1), repeat=2)
    sizes = [size for size in every_size if line_count(*size) == len(row.text)]
    size = given.size or (sizes[0] if len(sizes) == 1 else None)
    if size is None or size not in sizes:
        fitting = " or ".join(f"{rows}x{cols}" for rows, cols in sizes)
        remedy = f"give --size {fitting}" if sizes else "no board has that many"
        raise FormatError(f"this dbn_string has {len(row.text)} lines: {remedy}")
    lines = [line for line, mark in enumerate(row.text) if mark == "1"]
    return GameRecord(settle(given.new_game(size), lines, {}, given))
