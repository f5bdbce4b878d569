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
    rf"\b{_WHO}(?: is)?(?: to (?:move|play)|'s turn)\b|\bto (?:move|play): *{_WHO}\b",
    re.IGNORECASE | re.ASCII,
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
    left, right = board[0].columns[0], board[0].columns[-1]
    cells = (row.text[left:right] for row in rows[board[0].at : board[-1].at])
    return is_ruled and any(re.search(r"[|│].*[^\W_][\w-]{2}", text) for text in cells)


def _read(
    rows: list[Row], board: list[_Dots], caption: str, title: str, given: Given
) -> GameRecord:
    top, bottom = board[0].at, board[-1].at
    size = len(board) - 1, len(board[-1].columns) - 1
    beside = (row.text[board[-1].columns[-1] + 1 :] for row in rows[top : bottom + 1])
    scores, movers = _scores_and_movers("\n".join([caption, *beside]))
    glyphs = _lines_across(rows, board, size)
    marks = _fill_in_uprights(rows, board, size, glyphs)
    with blaming(f"line {rows[top].number}"):
        empty = given.new_game(size, len(scores) or None)
    closed = closed_boxes(size, glyphs)
    for box, mark in marks.items():
        if box not in closed:
            raise fault(mark.number, f"{mark.text!r} stands in a box that is not closed: remove it")
    # Elsewhere X may well go first, so O and X are seats only on our own board.
    is_ours = scores or re.fullmatch(r"\s*A(   [B-M])+", rows[max(0, top - 1)].text)
    seats = _SYMBOLS if is_ours else _MARKS
    are_seats = all(mark.text in seats for mark in marks.values())
    owners = {box: seats[mark.text] if are_seats else mark.text for box, mark in marks.items()}
    if is_ours and are_seats and not movers:  # Whoever took a box with the last line moves again.
        earlier = closed_boxes(size, (line for line in glyphs if glyphs[line] not in _LAST))
        movers = {seats[mark.text] for box, mark in marks.items() if box not in earlier}
    if given.to_move is None and len(movers) > 1:
        raise FormatError("the text names more than one player to move: give --to-move")
    to_move = min(movers, default=None) if given.to_move is None else given.to_move
    stated = given._replace(to_move=to_move, scores=given.scores or scores or None)
    game = settle(empty, sorted(glyphs), owners, stated)
    if scores not in ([], game.scores):
        raise fault(rows[bottom].number + 1, "the scores do not match the boxes: correct them")
    return GameRecord(game, note=title)


def _lines_across(rows: list[Row], board: list[_Dots], size: tuple[int, int]) -> dict[int, str]:
    """The glyph of each drawn line in the rows of dots."""
    columns, glyphs = board[-1].columns, {}
    pitch = columns[1] - columns[0]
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
    return glyphs


def _fill_in_uprights(
    rows: list[Row], board: list[_Dots], size: tuple[int, int], glyphs: dict[int, str]
) -> dict[int, Row]:
    """Adds the lines between the rows of dots to `glyphs`, and returns what stands in each box."""
    left, second, *_ = columns = board[-1].columns
    pitch, marks = second - left, {}
    for row in rows[: board[0].at][-1:] + rows[board[-1].at + 1 :][:1]:
        if any(row.text[column:][:1] in ("|", "│") for column in columns):
            raise fault(row.number, "these lines lead to no dots: is the diagram cut short?")
    for y, (above, below) in enumerate(itertools.pairwise(board)):
        dots = rows[below.at]
        for number, text, original in rows[above.at + 1 : below.at]:
            if original.rstrip().count("\t") > dots.original.count("\t"):
                raise fault(number, "a tab hides where the lines are: use spaces")
            for column, glyph in enumerate(text):
                x, offset = divmod(column - left, pitch)
                is_inside, is_line = left <= column <= columns[-1], glyph in _DOWN
                if glyph == " " or (
                    not is_inside and (not is_line or glyph == dots.text[column:][:1])
                ):
                    continue
                if not is_inside or is_line != (offset == 0):
                    raise fault(number, f"{glyph!r} is out of place: put each | under a dot")
                if is_line:
                    glyphs[line_between(*size, (y, x), (y + 1, x))] = glyph
                else:
                    mark = text[column - offset + 1 :][: pitch - 1].strip()
                    marks[y * size[1] + x] = Row(number, mark)
    return marks


def _scores_and_movers(caption: str) -> tuple[list[int], set[int]]:
    """The scores on our scoreboard, if it is there, and each seat that is said to be next."""
    entries = _SCORE.findall(caption)
    if [_SYMBOLS[symbol] for symbol, _, _ in entries] != list(range(max(2, len(entries)))):
        entries = []
    marked = {seat for seat, (_, _, to_move) in enumerate(entries) if to_move}
    named = {(SEAT_NAMES | _MARKS)["".join(names).lower()] for names in _MOVER.findall(caption)}
    return [int(score) for _, score, _ in entries], marked or named
