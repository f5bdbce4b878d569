"""What a table's columns hold, going by their headings, and which of them hold the moves."""

import enum
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from dab_env.errors import FormatError
from dab_env.records.move_list import counts
from dab_env.records.notations import NAMED, Kind, notation_of, tokens_of
from dab_env.records.reading import SEAT_NAMES

_SEATS = (*SEAT_NAMES, "red", "white", "black")
_NUMBER = r"(?: (?:#|n|no|nr|num|number|index|idx|id|count))?"
_PLAYED = rf"(?:(?:played|chosen|actual) )?%ss?(?:{_NUMBER}| name| str\w*| taken| played| drawn)"


class Role(enum.Enum):
    """The headings for each kind of column. The first that fits applies."""

    GAME = rf"(?:game|episode|ep|match|env){_NUMBER}"
    COUNT = rf"#|n|no|nr|num|number|(?:ply|step|timestep|turn){_NUMBER}|move (?:#|no|nr|num\w*)"
    INDEX = r"index|idx|t|move (?:n|index|idx|count)"
    ACTION = "played|" + _PLAYED % "(?:action|edge)"
    LINE = _PLAYED % "line"
    MOVE = _PLAYED % "move"
    SEAT = r"(?:player|p|seat|move) [1-4a-d]|player 0|" + "|".join(_SEATS)
    DOT = r"(?:from|to)(?: \w+)?"
    COORDINATE = r"(?:[xy]|row|col|column)(?: \d)?"
    SIZE = r"(?:board )?size|(?:num )?(?:rows|cols|columns)"
    OTHER = (
        r"(?:player|seat|mover|who|by|score|boxes|closed|time|reward|value|comment|note)s?(?: .*)?"
        r"|(?:.* )?(?:best|better|optimal|suggested|hint|legal)(?: .*)?"
    )


MOVES = (Role.ACTION, Role.LINE, Role.MOVE)
_BY_PREFERENCE = (*MOVES, Role.SEAT, Role.DOT, None)


class Column(NamedTuple):
    """One game's part of a column. An unknown heading has no role."""

    heading: str
    role: Role | None
    cells: list[str]

    def mostly(self, test: Callable[[str], object]) -> bool:
        """Whether half of the filled cells pass, so that a slip does not disown the column."""
        filled = [cell for cell in self.cells if cell]
        return 2 * sum(bool(test(cell)) for cell in filled) >= max(1, len(filled))


def role_of(heading: str) -> Role | None:
    """`Move no.` is a COUNT, and `action_id` an ACTION."""
    words = " ".join(re.findall(r"[a-z]+|\d+|#", heading.lower().removeprefix("# ")))
    return next((role for role in Role if re.fullmatch(role.value, words)), None)


def names_lines(cell: str) -> bool:
    """Whether the cell has a line's name or a point, and no words."""
    kinds = {token.kind for token in tokens_of(cell)}
    is_player = re.fullmatch(r"p[0-4]", cell, re.IGNORECASE)
    return not is_player and Kind.OTHER not in kinds and not kinds.isdisjoint(NAMED)


def move_columns(columns: list[Column]) -> list[Column]:
    """One column, or one for each seat, or two for a line's dots. Never a guess among several."""
    usable = [column for column in _joined(columns) if column.role in _BY_PREFERENCE]
    if _begins_with_move_numbers(columns):
        usable = usable[1:]
    likely = [column for column in usable if column.mostly(names_lines)]
    if not any(column.role in MOVES for column in likely):
        # A column of names under an unknown heading gives way to numbers that are headed as moves.
        likely = likely + [column for column in usable if _holds_actions(column, bool(likely))]
    for role in _BY_PREFERENCE:
        if chosen := [column for column in likely if column.role is role]:
            if len(chosen) == 1 or role is Role.SEAT or _are_two_dots(chosen):
                return chosen
            break
    headings = ", ".join(repr(column.heading[:20]) for column in columns[:8] if column.heading)
    raise FormatError(
        f"which of {headings} holds the moves is unclear: put moves such as A1-B1 or 17 "
        "under the heading `line`, or each seat's under `Coral` and `Blue`"
    )


def _joined(columns: list[Column]) -> list[Column]:
    """The columns, where one of `h` and `v` has taken in the `row` and `col` that follow it."""
    joined = list(columns)
    for at, column in enumerate(columns):
        parts = columns[at : at + 3]
        is_placed = [part.heading.lower()[:3] for part in parts[1:]] == ["row", "col"]
        if is_placed and set("".join(column.cells).lower()) <= set("hv"):
            cells = zip(*(part.cells for part in parts), strict=True)
            joined[at] = Column(column.heading, Role.LINE, [" ".join(three) for three in cells])
    return joined


def _begins_with_move_numbers(columns: list[Column]) -> bool:
    """Whether the first column mostly counts up, with no other that is likelier to."""
    first, *others = columns
    rivals = (Role.COUNT, Role.MOVE) if first.role is Role.LINE else (Role.COUNT,)
    has_rival = any(other.role in rivals and counts(other.cells) for other in others)
    numbers = [int(cell) for cell in first.cells if re.fullmatch("[0-9]{1,9}", cell)]
    steps = sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    is_counting = counts(first.cells) or 2 * steps >= len(first.cells)
    return first.role in (Role.MOVE, Role.LINE, None) and is_counting and not has_rival


def _holds_actions(column: Column, beside_names: bool) -> bool:
    are_numbers = column.mostly(str.isdecimal)
    if not beside_names:
        return column.role in MOVES or (are_numbers and column.role is not Role.DOT)
    could_count = column.role is not Role.ACTION and column.cells[0] in ("0", "1")
    return column.role in MOVES and are_numbers and not could_count


def _are_two_dots(columns: list[Column]) -> bool:
    cells = [tokens_of(cell) for column in columns for cell in column.cells if cell]
    are_points = all([token.kind for token in cell] == [Kind.POINT] for cell in cells)
    are_dots = are_points and notation_of([cell[0] for cell in cells]) is Kind.JOINED
    return len(columns) == 2 and (are_dots or columns[0].role is Role.DOT)
