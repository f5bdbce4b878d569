"""A board drawn in text, by a person, by OpenSpiel or by us, and the captions around it."""

import functools
import itertools
import re
from typing import NamedTuple

from dab_env.errors import FormatError
from dab_env.geometry import line_between
from dab_env.positions import closed_boxes
from dab_env.records.reading import SEAT_NAMES, Found, GameRecord, Given, blaming
from dab_env.records.settling import settle
from dab_env.records.text import Row, fault, unpadded
from dab_env.render.seats import SEATS

_ACROSS, _DOWN, _LAST = "-_=─═━", "|│║┃¦#", "=═║#"
_CORNERS = str.maketrans("┌┬┐├┼┤└┴┘╴╶", "+++++++++  ")
# Any one symbol may stand for the dots, so that no board is left to be taken for a list.
_DOTS = re.compile(
    rf"""(?<![^\W\d])([^\w\s{_ACROSS[1:]}{_DOWN},;:"'()\[\]-]|[oOxX])"""
    rf"(?:[{_ACROSS} ]{{1,15}}\1)+(?![^\W\d])"
)
_GAP = re.compile(rf" *[{_ACROSS}]* *")
_WORDS = re.compile(r"[^\W\d]\w|\d\W+\d")
_SYMBOLS = {mark: seat for seat, s in enumerate(SEATS) for mark in (s.symbol, s.ascii_symbol)}
_MARKS = {
    mark: seat
    for seat, looks in enumerate(SEATS)
    for mark in (looks.symbol, str(seat + 1), "ABCD"[seat], "abcd"[seat])
}
_SYMBOL, _SEAT = f"[{re.escape(''.join(_SYMBOLS))}]", "|".join(SEAT_NAMES)
_SCORE = re.compile(
    rf"(?<!\S)({_SYMBOL}) \S.{{0,200}}? (\d{{1,3}})"
    rf"(?:( +to move)|(?= *$| +{_SYMBOL} | +(?i:{_SEAT})))",
    re.MULTILINE,
)
_WHO = rf"(?:(?:player )?({_SEAT}|(?<=player )[1-4]|(?-i:[A-D]))(?: player)?)"
_MOVER = re.compile(
    rf"\b{_WHO}(?: is)?(?: to (?:move|play)|'s (?:move|turn))\b|\bto (?:move|play): *{_WHO}\b",
    re.IGNORECASE,
)


class _Dots(NamedTuple):
    """A row of dots: its place among the rows, and the column of each dot."""

    at: int
    columns: list[int]


def games(rows: list[Row]) -> list[Found]:
    """One game for each board. Captions stand below their boards, unless the first is above."""
    rows = [
        row._replace(text=row.text.expandtabs().translate(_CORNERS).rstrip(" ,;")) for row in rows
    ]
    boards = _boards(rows)
    edges = [-1, *(at for board in boards for at in (board[0].at, board[-1].at)), len(rows)]
    around = [
        "\n".join(row.text for row in rows[last + 1 : first])
        for last, first in zip(edges[::2], edges[1::2], strict=True)
    ]
    are_above = len(boards) > 1 and _MOVER.search(around[0]) and not _SCORE.search(around[-1])
    captions = ["\n".join(around)] if len(boards) == 1 else around[:-1] if are_above else around[1:]
    titles = [unpadded(text) for text in around[0].split("\n") if _WORDS.search(text)]
    title = titles[0] if titles and len(boards) == 1 else ""
    return [
        Found("a diagram", functools.partial(_read, rows, board, caption, title))
        for board, caption in zip(boards, captions, strict=False)
    ]


def _boards(rows: list[Row]) -> list[list[_Dots]]:
    dotted = []
    for at, row in enumerate(rows):
        if run := max(_DOTS.finditer(row.text), key=lambda run: len(run[0]), default=None):
            columns = [column for column in range(*run.span()) if row.text[column] == run[1]]
            dotted.append(_Dots(at, columns))
    gaps = [rows[above.at + 1 : below.at] for above, below in itertools.pairwise(dotted)]
    height = max((len(gap) for gap in gaps if _has_uprights(gap)), default=1)
    boards = [dotted[:1]]
    for gap, dots in zip(gaps, dotted[1:], strict=True):
        is_apart = len(gap) > height or any(_WORDS.search(row.text) for row in gap)
        if is_apart and not _has_uprights(gap):
            boards.append([])
        boards[-1].append(dots)
    return [board for board in boards if len(board) > 1 and not _frames_a_table(rows, board)]


def _has_uprights(rows: list[Row]) -> bool:
    return any(re.search(rf"[{_DOWN[:-1]}]|(?<!\S)#(?! ?\w\w|\d)", row.text) for row in rows)


def _frames_a_table(rows: list[Row], board: list[_Dots]) -> bool:
    is_ruled = all(" " not in rows[at].text[columns[0] : columns[-1]] for at, columns in board)
    inside = (
        row.text[board[0].columns[0] : board[0].columns[-1]]
        for row in rows[board[0].at : board[-1].at]
    )
    return is_ruled and any(re.search(r"[^\W_][\w-]{2}", text) for text in inside)


def _read(
    rows: list[Row], board: list[_Dots], caption: str, title: str, given: Given
) -> GameRecord:
    size = len(board) - 1, len(board[-1].columns) - 1
    scoreboard = _SCORE.findall(caption)
    if [_SYMBOLS[symbol] for symbol, _, _ in scoreboard] != list(range(max(2, len(scoreboard)))):
        scoreboard = []
    glyphs, marks = _lines_and_marks(rows, board)
    with blaming(f"line {rows[board[0].at].number}"):
        empty = given.new_game(size, len(scoreboard) or None)
    closed = closed_boxes(size, glyphs)
    for box, (row, mark) in marks.items():
        if box not in closed:
            raise fault(row, f"{mark!r} stands in a box that is not closed: remove it")
    # Elsewhere X may well go first, so O and X are seats only on our own board.
    is_ours = scoreboard or re.fullmatch(r"\s*A(   [B-M])+", rows[max(0, board[0].at - 1)].text)
    seats = _SYMBOLS if is_ours else _MARKS
    shown = {mark for _, mark in marks.values()}
    owners = {
        box: seats[mark] if shown <= seats.keys() else mark for box, (_, mark) in marks.items()
    }
    to_move = given.to_move
    if to_move is None:
        to_move = _stated_mover(caption, scoreboard)
    last = [line for line, glyph in glyphs.items() if glyph in _LAST]
    if to_move is None and is_ours and len(last) == 1:
        taken = set(closed) - set(closed_boxes(size, glyphs.keys() - last))
        to_move = next((seat for box in taken if isinstance(seat := owners.get(box), int)), None)
    scores = [int(score) for _, score, _ in scoreboard]
    game = settle(
        empty,
        sorted(glyphs),
        owners,
        given._replace(to_move=to_move, scores=given.scores or scores or None),
    )
    if scores not in ([], game.scores):
        raise fault(
            rows[board[-1].at].number + 1, "the scores do not match the boxes: correct them"
        )
    return GameRecord(game, note=title)


def _lines_and_marks(
    rows: list[Row], board: list[_Dots]
) -> tuple[dict[int, str], dict[int, tuple[int, str]]]:
    """Each drawn line's glyph, and each marked box's row and mark."""
    columns = board[-1].columns
    size, pitch = (len(board) - 1, len(columns) - 1), columns[1] - columns[0]
    glyphs: dict[int, str] = {}
    marks: dict[int, tuple[int, str]] = {}
    for y, (at, own) in enumerate(board):
        number, text, _ = rows[at]
        # Pasting often loses the first row's indent.
        left = own[0] if y == 0 else columns[0]
        stray = text[: own[0]][-1:] + text[own[-1] + 1 :][:1]
        if own != [left + x * pitch for x in range(len(columns))] or set(stray) & set(_ACROSS):
            raise fault(number, "the diagram's dots do not line up: space them evenly")
        for x, (first, second) in enumerate(itertools.pairwise(own)):
            if not _GAP.fullmatch(gap := text[first + 1 : second]):
                raise fault(number, f"{gap!r} is neither a line nor a space between two dots")
            if gap.strip():
                glyphs[line_between(*size, (y, x), (y, x + 1))] = gap.strip()[0]
    for y, (above, below) in enumerate(itertools.pairwise(board)):
        for number, text, original in rows[above.at + 1 : below.at]:
            if text and original.rstrip().count("\t") > rows[below.at].original.count("\t"):
                raise fault(number, "a tab hides where the lines are: use spaces")
            for column, glyph in enumerate(text):
                x, offset = divmod(column - columns[0], pitch)
                is_inside = columns[0] <= column <= columns[-1]
                if is_inside and glyph in _DOWN and offset == 0:
                    glyphs[line_between(*size, (y, x), (y + 1, x))] = glyph
                elif is_inside and glyph != " " and glyph not in _DOWN and offset:
                    marks[y * size[1] + x] = (
                        number,
                        text[column - offset + 1 :][: pitch - 1].strip(),
                    )
                elif glyph != " " and (
                    is_inside or (glyph in _DOWN and glyph != rows[below.at].text[column:][:1])
                ):
                    raise fault(number, f"{glyph!r} is out of place: put each | under a dot")
    return glyphs, marks


def _stated_mover(caption: str, scoreboard: list[tuple[str, str, str]]) -> int | None:
    movers = {seat for seat, (_, _, to_move) in enumerate(scoreboard) if to_move}
    seats = SEAT_NAMES | _MARKS
    movers = movers or {seats["".join(names).lower()] for names in _MOVER.findall(caption)}
    if len(movers) > 1:
        raise FormatError("the text names more than one player to move: give --to-move")
    return movers.pop() if movers else None
