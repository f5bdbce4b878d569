"""The ways in which lists and tables write a move, and the tokens that a row is cut into."""

import enum
import re
from typing import NamedTuple

from dab_env.errors import NotationError, OffBoardError
from dab_env.game import Game
from dab_env.geometry import line_between
from dab_env.notation import dot_name
from dab_env.render.seats import SEATS


class Kind(enum.StrEnum):
    """What a piece of text looks like. What it means can depend on the rest of the file."""

    INDEXED = "indexed"  # h 0 2, P1(h,0,2)
    JOINED = "joined"  # A1-B1
    POINT = "point"  # a1: a dot, or Little Golem's midpoint
    NUMBER = "number"
    LABEL = "label"  # 12. 12) #12
    RESULT = "result"  # resign, 1-0, 1/2-1/2
    SCORE = "score"  # 13-12
    OTHER = "other"


class Token(NamedTuple):
    """One piece, and the number of its row."""

    kind: Kind
    text: str
    row: int


NAMED = (Kind.INDEXED, Kind.JOINED, Kind.POINT)
INDEXED = re.compile(
    r"""(?:p[0-9] ?\( ?|(?<!\w))([hv])[\s,;|:("']{1,6}(-?\d{1,6})[\s,;|"']{1,6}(-?\d{1,6})\b\)?""",
    re.IGNORECASE,
)
# #12 is a move number, and #REF! or #N/A a spreadsheet's broken cell.
COMMENT = re.compile(r"(?:^|(?<=\s))(?:#(?!\d|[A-Z/0]{3,5}[!?]|N/A)|//).*")

_EXAMPLES = {Kind.INDEXED: "h 0 2", Kind.JOINED: "A1-B1", Kind.POINT: "g6", Kind.NUMBER: "17"}
_POINT = r"[a-z][0-9]{1,3}"
_HALF = r"(?:1[/⁄]2|0[.,]5)"
_GAP = r"""\s,;|/"'`()\[\]{}*•>"""
_SEAT = "|".join(seat.name for seat in SEATS)
_TOKEN = re.compile(
    rf"""
      (?P<indexed>{INDEXED.pattern})
    | (?:p[0-4]:|player[ ]?[0-4]\b|(?:{_SEAT}|move|turn)\b):?  # who moved, or a word for it
    | p[0-4](?=[\s,;]{{1,3}}(?:{_POINT}\s?-|[hv]\W))  # the same, where it cannot be a midpoint
    | (?:np\.)?(?:u?int\d\d?|array|tensor)\( | dtype=[\w.]+  # what Python prints around numbers
    | (?P<joined>{_POINT}\s?(?:->?|→|to\b)\s?{_POINT})(?!\w)
    | (?P<point>(?:{_POINT})+)(?!\w)
    | (?P<result>(?:resign(?:s|ed)?|{_HALF}[ ]?-[ ]?{_HALF}|1-0|0-1)(?![\w-]))
    | (?P<score>\d{{1,3}}(?:-\d{{1,3}}){{1,3}}(?![\w-]))
    | (?P<label>\#\d{{1,6}}\b[.):]?|\d{{1,6}}(?:\.{{1,3}}|:|\)(?=\s?\w)))
    | (?P<number>(?:(?<!\w)-)?\d{{1,9}})(?!\w)
    | [{_GAP}.:!?=-]
    | (?P<other>[^{_GAP}]+)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_WRAPPED_NUMBER = re.compile(r"\((-?\d{1,9})\)(?=\s*(?:[,\]]|$))")
# Dates, times, years, sizes and pairings hold digits, but no moves.
_OF_A_TITLE = re.compile(
    r"\b(?:\d{1,4}([-/.])\d\d?\1\d{2,4}|\d\d?:\d\d:\d\d|(?:19|20)\d\d|\d\d? ?[x×] ?\d\d?"
    r"|\w{1,30} (?:vs|versus)\.? \w{1,30})\b",
    re.IGNORECASE,
)
_NEARLY_A_LINE = re.compile(
    r"[a-z]\d\d?\W{0,3}[a-z]{1,2}\d?|[a-z]{0,2}\d{0,2}\W{0,3}[a-z]\d\d?", re.IGNORECASE
)


def tokens_of(text: str, row: int = 0) -> list[Token]:
    """A row's pieces, without separators, comments, or the names of seats."""
    text = _WRAPPED_NUMBER.sub(r"(\1 ", COMMENT.sub("", re.sub(r"([ -])\1+", r"\1", text)))
    return [
        Token(Kind(match.lastgroup), piece, row)
        for match in _TOKEN.finditer(text)
        if match.lastgroup
        for piece in (_points(match[0]) if match.lastgroup == Kind.POINT else [match[0]])
    ]


def is_title(text: str) -> bool:
    """Whether a row above the moves is prose. A row of moves with a slip in it is not."""
    text = _OF_A_TITLE.sub("word", text).strip(' \t,;"')
    kinds = [token.kind for token in tokens_of(text)]
    if not kinds:
        return True
    if Kind.JOINED in kinds or Kind.INDEXED in kinds or _NEARLY_A_LINE.fullmatch(text):
        return False
    if kinds[-2:] in ([Kind.NUMBER] * 2, [Kind.POINT] * 2):
        return False
    words = kinds.count(Kind.OTHER)
    figures = len(kinds) - words
    return figures <= 3 * words if kinds[0] is Kind.OTHER else figures < words


def notation_of(tokens: list[Token]) -> Kind:
    """JOINED stands for two dots however they are written, and POINT for midpoints."""
    named = [token.kind for token in tokens if token.kind in NAMED]
    if not named:
        return Kind.NUMBER
    if named[0] is not Kind.POINT:
        return named[0]
    if named.count(Kind.JOINED) >= named.count(Kind.POINT):
        return Kind.JOINED
    points = [_place(token.text) for token in tokens if token.kind is Kind.POINT]
    # Of two neighbouring dots, exactly one lies where the doubled grid has a midpoint.
    are_midpoints = sum((row + col) % 2 for row, col in points) > 0.75 * len(points)
    kinds = [token.kind for token in tokens]
    is_numbered_singly = kinds[kinds.index(Kind.POINT) + 1 :][:1] == [Kind.LABEL]
    return Kind.POINT if are_midpoints or is_numbered_singly else Kind.JOINED


def as_moves(tokens: list[Token], notation: Kind) -> list[Token]:
    """One token a move. Whatever should be a move and is not stays in, to be refused."""
    moves: list[Token] = []
    # A line's dots may lie either side of a line end, but not if some dot must be left over.
    may_wrap = sum(token.kind is Kind.POINT for token in tokens) % 2 == 0
    for token in tokens:
        if notation is Kind.JOINED and moves and (dot := moves[-1]).kind is Kind.POINT:
            is_second_dot = token.kind is Kind.POINT and (may_wrap or token.row == dot.row)
            if is_second_dot or (token.kind is Kind.OTHER and token.row == dot.row):
                kind = Kind.JOINED if is_second_dot else Kind.OTHER
                moves[-1] = Token(kind, f"{dot.text} {token.text}", dot.row)
                continue
        if token.kind is not Kind.LABEL:
            moves.append(token)
    return moves


def line_of(game: Game, move: Token, notation: Kind) -> int:
    """The line that a move names, if it is written in its file's notation."""
    example = _EXAMPLES[notation]
    if move.kind is Kind.POINT and notation is Kind.JOINED:
        raise NotationError("that is one dot: a line joins two, such as A1-B1")
    if move.kind not in _EXAMPLES:
        raise NotationError(f"that is not a move: write it like {example}")
    if move.kind is not notation:
        raise NotationError(
            f"this file writes its moves like {example}: use one notation throughout"
        )
    if move.kind is Kind.NUMBER:
        return game.line(int(move.text))
    if move.kind is Kind.INDEXED:
        return game.line(INDEXED.sub(r"\1 \2 \3", move.text))
    if move.kind is Kind.JOINED:
        return game.line("-".join(_points(move.text)))
    return _line_at_midpoint(game, *_place(move.text))


def _points(text: str) -> list[str]:
    return re.findall(_POINT, text, re.IGNORECASE)


def _place(point: str) -> tuple[int, int]:
    return int(point[1:]) - 1, ord(point.lower()[0]) - ord("a")


def _line_at_midpoint(game: Game, row: int, col: int) -> int:
    """Little Golem doubles the grid, so that dots, lines and boxes all have whole coordinates."""
    if not (0 <= row <= 2 * game.rows and col <= 2 * game.cols):
        corner = dot_name((2 * game.rows, 2 * game.cols)).lower()
        raise OffBoardError(f"that is off the board: midpoints go from a1 to {corner}")
    if row % 2 == col % 2:
        thing = "the middle of a box" if row % 2 else "a dot"
        raise NotationError(f"on the doubled grid that is {thing}, not the midpoint of a line")
    first, second = (row // 2, col // 2), ((row + 1) // 2, (col + 1) // 2)
    return line_between(game.rows, game.cols, first, second)
