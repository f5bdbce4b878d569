"""A table under a header, from a spreadsheet or a log. It may hold many games."""

import csv
import enum
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dab_env.geometry import MAX_PLAYERS
from dab_env.records.facts import SEAT_NAMES, Facts, Found, GameRecord, Given
from dab_env.records.move_list import counts, replay_tokens, split_fields
from dab_env.records.notations import COMMENT, INDEXED, NAMED, Kind, Token, is_title, tokens_of
from dab_env.records.text import MAX_GAME_CHARACTERS, TOO_LONG, Row, error_at

MAX_CHARACTERS = 10_000_000
MAX_ROWS = 300_000
_MAX_COLUMNS = _MAX_GAME_ROWS = 1000
_WHOLE_NUMBER = re.compile(r"(-?\d{1,9})(?:[.,]0+|\.)?")
_TOTAL = re.compile(r"\W*(?:totals?|sum|mean|average)\b", re.IGNORECASE)
_TITLE = re.compile(
    r"(?i)(?:moves|lines)\W*$|to move|^\W*(?:best|first|second|game) (?:move|line)\W*$"
)
_NUMBER = r"(?: (?:#|n|no|nr|num|number|index|idx|id|count))?"
_PLAYED = rf"(?:(?:played|chosen|actual) )?%ss?(?:{_NUMBER}| name| str\w*| taken| played| drawn)"


class _Role(enum.Enum):
    """The headings for each kind of column. The first that fits applies."""

    GAME = rf"(?:game|episode|ep|match|env){_NUMBER}"
    COUNT = rf"#|n|no|nr|num|number|(?:ply|step|timestep|turn){_NUMBER}|move (?:#|no|nr|num\w*)"
    ACTION = "played|" + _PLAYED % "(?:action|edge)"
    LINE = _PLAYED % "line"
    MOVE = _PLAYED % "move"
    SEAT = r"(?:player|p|seat) [0-4a-d]|red|white|black|" + "|".join(SEAT_NAMES)
    DOT = r"(?:from|to)(?: \w+)?"
    PLAYER = rf"(?:player|seat|mover|who|by)(?:{_NUMBER}| name)"
    OVER = r"(?:is |game )?(?:done|terminal|terminated|over)"
    FACT = r"scores?|result|winner|(?:board )?size|(?:num )?(?:rows|cols|columns)"
    OTHER = (
        r"index|idx|t|(?:[xy]|row|col|column)(?: \d)?"
        r"|(?:player|seat|score|boxes|closed|time|reward|value|comment|note)s?(?: .*)?"
        r"|(?:.* )?(?:best|better|optimal|suggested|hint|legal)(?: .*)?"
    )


_MOVES = (_Role.ACTION, _Role.LINE, _Role.MOVE)
_SPLIT_MOVES = (_Role.SEAT, _Role.DOT)


class _Column(NamedTuple):
    """One game's part of a column. An unknown heading has no role."""

    heading: str
    role: _Role | None
    cells: list[str]

    def mostly(self, test: Callable[[str], object]) -> bool:
        """Whether half of the filled cells pass, so that a typing error does not hide a column."""
        filled = [cell for cell in self.cells if cell]
        return 2 * sum(bool(test(cell)) for cell in filled) >= max(1, len(filled))


def games(rows: list[Row]) -> list[Found]:
    """The table's games, in the order in which they first appear."""
    facts, rows = split_fields(rows)
    if not (header := max(_headers(rows), default=None)):
        return []
    _, at, headings = header
    if len(headings) > _MAX_COLUMNS:
        raise error_at(rows[at].number, f"a table has at most {_MAX_COLUMNS:,} columns")
    places = [place for place, heading in enumerate(headings) if _role(heading) is _Role.GAME]
    by_game: dict[tuple[str, ...], dict[int, list[str]]] = {}
    game: tuple[str, ...] = ()
    for number, cells in _entries(rows[at + 1 :], _separator(rows[at]), len(headings)):
        names = tuple(cells[place] for place in places if place < len(cells))
        game = names if any(names) else game  # Merged cells name their game only once.
        by_game.setdefault(game, {})[number] = cells
    read = functools.partial(_read, facts, rows[:at], headings)
    return [Found("a table of moves", functools.partial(read, own)) for own in by_game.values()]


def _role(heading: str) -> _Role | None:
    """`Move no.` is a COUNT, and `action_id` an ACTION."""
    words = " ".join(re.findall(r"[a-z]+|\d+|#", heading.lower().removeprefix("# ")))
    return next((role for role in _Role if re.fullmatch(role.value, words)), None)


def _headers(rows: list[Row]) -> Iterator[tuple[bool, int, list[str]]]:
    """Each row above the moves that could be the header. The last that heads moves sorts last."""
    for at, length in enumerate(itertools.accumulate(len(row.text) for row in rows[:-1])):
        if length > MAX_GAME_CHARACTERS:
            return
        if headings := _headings(rows[at : at + 3]):
            yield any(_role(heading) in _MOVES for heading in headings), at, headings
        elif not is_title(rows[at].text):
            return


def _separator(header: Row) -> str:
    commonest = max("\t;,|", key=header.text.count)
    return commonest if commonest in header.text else " "


def _headings(rows: list[Row]) -> list[str]:
    """The first row's headings, if it and the rows below it look like a table."""
    separator = _separator(rows[0])
    headings, *below = (_cells(row.text[:MAX_GAME_CHARACTERS], separator) for row in rows)
    if len(headings) < 2 or any(_is_move(each) and not _role(each) for each in headings):
        return []
    known = [role for heading in headings[:_MAX_COLUMNS] if (role := _role(heading))]
    has_moves = any(role in _MOVES for role in known)
    is_mostly_known = 2 * len(known) > len(headings)
    is_split, extra = len(below[0]) > 1, len(below[0]) - len(headings)
    is_numbered = len(below) > 1 and counts("".join(cells[:1]) for cells in below)
    if separator != " ":
        fits = is_mostly_known or (extra <= 0 and (known or is_numbered))
        return headings if fits and (is_split or has_moves) else []
    # Titles have spaces too, so most words must be headings, and some must head moves.
    has_moves |= len(known) == len(headings) and any(role in _SPLIT_MOVES for role in known)
    if not (is_mostly_known and has_moves and is_split) or _TITLE.search(rows[0].text):
        return []
    if extra == -1 and headings[0] == "#":  # NumPy writes its header as a comment.
        return headings[1:]
    return ["index"] * (extra == 1 and is_numbered) + headings  # pandas has none over its index.


def _entries(rows: list[Row], separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each row below the header."""
    # A quoted cell may span rows, unless an odd number of quotes shows that one is never closed.
    quotes = list(itertools.accumulate((row.text.count('"') for row in rows), initial=0))
    starts = [at for at in range(len(rows)) if quotes[-1] % 2 or not quotes[at] % 2]
    for start, end in itertools.pairwise([*starts, len(rows)]):
        number, text = rows[start].number, " ".join(row.text for row in rows[start:end])
        if len(text) > MAX_GAME_CHARACTERS:
            raise error_at(number, TOO_LONG)
        if COMMENT.match(text.lstrip()) or _TOTAL.match(text):
            continue
        if len(cells := _cells(text, separator)) > width:  # A move may be `A1 - B1` or `h,0,2`.
            text = re.sub(r"(?<=\d) *- *(?=[A-Za-z]\d)", "-", INDEXED.sub(r"\1:\2'\3", text))
            cells = _cells(COMMENT.sub("", text), separator)
        if len(cells) > width:
            raise error_at(number, "this row has more cells than the header: name every column")
        yield number, cells


def _cells(text: str, separator: str) -> list[str]:
    rows = csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True)
    cells = [cell.strip() for cell in next(rows, [])]
    while cells and not cells[-1]:
        cells.pop()
    return [whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else cell for cell in cells]


def _read(
    facts: Facts,
    titles: list[Row],
    headings: list[str],
    entries: dict[int, list[str]],
    given: Given,
) -> GameRecord:
    rows = list(entries)
    if len(rows) > _MAX_GAME_ROWS:
        raise error_at(rows[0], "there are too many rows for one game: head a column `game`")
    if sum(len(cell) for cells in entries.values() for cell in cells) > MAX_GAME_CHARACTERS:
        raise error_at(rows[0], TOO_LONG)
    columns = [
        _Column(heading, _role(heading), cells)
        for heading, *cells in itertools.zip_longest(headings, *entries.values(), fillvalue="")
    ]
    chosen = _move_columns(columns, rows[0])
    others = [column for column in columns if column not in chosen]
    numbers, players = (
        next((column.cells for column in others if fits(column)), [""] * len(rows))
        for fits in (_numbers_the_moves, _names_the_movers)
    )
    tokens = []
    for at, row in enumerate(rows):
        moves = [
            token._replace(player=heading if role is _Role.SEAT else players[at] or token.player)
            for heading, role, cells in chosen
            for token in tokens_of(cells[at], row)
        ]
        if not moves and (at == 0 or row != rows[-1]):
            raise error_at(row, "this row has no move: fill it in, or remove it")
        tokens += [Token(Kind.LABEL, numbers[at], row), *moves] if numbers[at] else moves
    facts = Facts(facts)
    for heading, role, cells in others:  # The last row tells how the game stands at its end.
        if role in (_Role.FACT, _Role.GAME):
            cell = cells[-1] or ("" if "score" in heading.lower() else cells[0])
            facts.add_prose([Row(rows[-1], f"{heading} {cell}")])
        elif role is _Role.OVER and cells[-1].lower() in ("1", "true", "yes"):
            facts.add(rows[-1], over=True)
    # A log may go on counting its steps from one game to the next.
    is_log = numbers[0].isdecimal() and any(column.role is _Role.GAME for column in columns)
    return replay_tokens(facts, titles, tokens, given, int(numbers[0]) if is_log else 1)


def _move_columns(columns: list[_Column], row: int) -> list[_Column]:
    """One column, or one for each seat, or two for a line's dots. Never a guess among several."""
    for first, *place in zip(columns, columns[1:], columns[2:], strict=False):
        are_placed = [column.heading.lower()[:3] for column in place] == ["row", "col"]
        if are_placed and set("".join(first.cells).lower()) <= set("hv"):
            parts = zip(first.cells, *(column.cells for column in place), strict=True)
            return [_Column(first.heading, _Role.LINE, [" ".join(each) for each in parts])]
    usable = _without_move_numbers(columns)
    # Where a column of moves has lines' names, the columns of bare numbers hold something else.
    headed = (column for column in usable if column.role in (*_MOVES, _Role.DOT))
    usable = [column for column in headed if column.mostly(_names_lines)] or usable
    for role in (*_MOVES, *_SPLIT_MOVES, None):
        chosen = [column for column in usable if column.role is role]
        if role not in _MOVES:
            chosen = [column for column in chosen if column.mostly(_is_move)]
        if chosen and (role is _Role.SEAT or len(chosen) == (2 if role is _Role.DOT else 1)):
            return chosen
        if chosen:
            break
    headings = ", ".join(repr(column.heading[:20]) for column in columns[:8] if column.heading)
    raise error_at(
        row,
        f"which of {headings} holds the moves is unclear: put moves such as A1-B1 or 17 "
        "under the heading `line`, or each seat's under `Coral` and `Blue`",
    )


def _without_move_numbers(columns: list[_Column]) -> list[_Column]:
    """Leaves out the columns that count up under a heading that could also head moves."""
    counting = [column.role for column in columns if counts(column.cells)]
    if _Role.COUNT in counting and not any(column.role is _Role.SEAT for column in columns):
        return columns  # The moves are numbered already, so these are lines.
    first = columns[0]
    numbers = [int(cell) for cell in first.cells if re.fullmatch("[0-9]{1,9}", cell)]
    steps = sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    may_count = first.role in (_Role.MOVE, None) or (
        first.role is _Role.LINE and _Role.MOVE not in counting
    )
    if may_count and (counts(first.cells) or 2 * steps >= len(first.cells)):
        columns = columns[1:]
    return [each for each in columns if not (each.role is _Role.MOVE and counts(each.cells))]


def _is_move(cell: str) -> bool:
    return cell.isdecimal() or _names_lines(cell)


def _names_lines(cell: str) -> bool:
    """Whether the cell has a line's name or a point, and no words."""
    kinds = {token.kind for token in tokens_of(cell)}
    is_player = re.fullmatch(r"p[0-4]", cell, re.IGNORECASE)
    return not is_player and Kind.OTHER not in kinds and not kinds.isdisjoint(NAMED)


def _names_the_movers(column: _Column) -> bool:
    """A column `turn` holds either the players, who come round again, or move numbers."""
    is_turn = column.heading.lower() == "turn" and len(set(column.cells)) <= MAX_PLAYERS
    return column.role is _Role.PLAYER or (is_turn and column.cells != sorted(column.cells))


def _numbers_the_moves(column: _Column) -> bool:
    are_numbers = all(re.fullmatch("[0-9]{0,9}", cell) for cell in column.cells)
    return (
        column.role in (_Role.COUNT, _Role.MOVE) and are_numbers and not _names_the_movers(column)
    )
