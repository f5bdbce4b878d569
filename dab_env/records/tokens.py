"""The pieces that a row of moves is made of."""

import enum
import re
from typing import NamedTuple

from dab_env.records.decoding import Row
from dab_env.render.seats import SEATS


class Kind(enum.StrEnum):
    """What a piece of text looks like. What it means can depend on the rest of the file."""

    INDEXED = "indexed"  # h 0 2, P1(h,0,2)
    JOINED = "joined"  # A1-B1
    POINTS = "points"  # a1, or a run such as g6h7: dots, or Little Golem's midpoints
    LABEL = "label"  # 12. 12) #12
    NUMBER = "number"
    ENDING = "ending"  # resign, 13-12
    OTHER = "other"


class Token(NamedTuple):
    """One piece, and the number of its row."""

    kind: Kind
    text: str
    row: int


NAMED = (Kind.INDEXED, Kind.JOINED, Kind.POINTS)

POINT = re.compile(r"([a-z])([0-9]{1,3})", re.IGNORECASE)
INDEXED = re.compile(
    r"""(?:p[0-9] ?\( ?|(?<!\w))([hv])[\s,;|:("']{1,6}(-?\d{1,6})[\s,;|"']{1,6}(-?\d{1,6})\b\)?""",
    re.IGNORECASE,
)
# #12 is a move number, and #REF! or #N/A a spreadsheet's broken cell.
COMMENT = re.compile(r"(?:^|(?<=\s))(?:#(?!\d|[A-Z/0]{3,5}[!?]|N/A)|//).*")

_POINT = r"[a-z][0-9]{1,3}"
_GAP = r"""\s,;|/"'`()\[\]{}*•>"""
_SEAT = "|".join(seat.name for seat in SEATS)
_TOKEN = re.compile(
    rf"""
      (?P<indexed>{INDEXED.pattern})
    | (?:p[0-4]:|player[ ]?[0-4]\b|(?:{_SEAT}|move|turn)\b):?  # who moved, or a word for it
    | p[0-4](?=[\s,;]{{1,3}}(?:{_POINT}\s?-|[hv]\W))  # the same, where it cannot be a midpoint
    | (?:np\.)?(?:u?int\d\d?|array|tensor)\( | dtype=[\w.]+  # what Python prints around numbers
    | (?P<joined>{_POINT}\s?(?:->?|→|to\b)\s?{_POINT})(?!\w)
    | (?P<points>(?:{_POINT})+)(?!\w)
    | (?P<ending>resign(?:s|ed)?\b|\d{{1,3}}(?:-\d{{1,3}}){{1,3}}(?![\w-]))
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


def tokens_of(row: Row) -> list[Token]:
    """The row's pieces, without separators, comments, or the names of seats."""
    text = _WRAPPED_NUMBER.sub(r"(\1 ", COMMENT.sub("", row.text))
    return [
        Token(Kind(match.lastgroup), match[0], row.number)
        for match in _TOKEN.finditer(text)
        if match.lastgroup
    ]


def is_title(row: Row) -> bool:
    """Whether a row above the moves is prose. A row of moves with a slip in it is not."""
    text = _OF_A_TITLE.sub("word", row.text).strip(' \t,;"')
    kinds = [token.kind for token in tokens_of(Row(row.number, text))]
    if not kinds:
        return True
    if Kind.JOINED in kinds or Kind.INDEXED in kinds or _NEARLY_A_LINE.fullmatch(text):
        return False
    words = kinds.count(Kind.OTHER)
    figures = len(kinds) - words
    return figures <= 3 * words if kinds[0] is Kind.OTHER else figures < words
