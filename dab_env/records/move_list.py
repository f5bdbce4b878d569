"""A list of moves: the last reader, so it refuses whatever it cannot account for."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence

from dab_env.errors import FormatError
from dab_env.geometry import MAX_PLAYERS
from dab_env.records.fields import Fields
from dab_env.records.notations import NAMED, Kind, Token, is_title, notation_of, tokens_of
from dab_env.records.reading import Found, GameRecord, Given
from dab_env.records.text import Row, fault

_HEADING = re.compile(r"""[\s"']*(?:moves|history|actions)["']? *[:=]""", re.IGNORECASE)
_BRACKETED_NUMBERS = re.compile(r"[(\[{]\s*\d[\d\s]*[,\s][\d,\s]*\d,?\s*[)\]}]")
_TWO_CELLS = re.compile(r'"?\d+"? *[,;\t|] *"?\d+"?(?:[,;\t]{2,})?')
_PIECE_OF_A_BOARD = re.compile(r" *[|│][|│ ]*| *([^\w\s|:-])(?=.* \1)(?: +\1)*[-─]+\1[^\w,]*")
_ADD_A_HEADER = "add a header that names the columns, such as `game,move,line`"


def games(rows: list[Row]) -> list[Found]:
    """Any text is taken for one list, unless it has a piece of a diagram."""
    for row in rows:
        if _PIECE_OF_A_BOARD.fullmatch(row.text):
            raise fault(row.number, "this looks like a diagram, but its rows of dots do not match")
    return [Found("a list of moves", functools.partial(read, Fields(rows)))]


def read(fields: Fields, given: Given) -> GameRecord:
    """The game in the rows that are not fields: titles, and then moves."""
    titles, body = _titles_and_body(fields)
    tokens = [token for row in _without_decimals(body) for token in tokens_of(row.text, row.number)]
    notation = notation_of(tokens)
    endings = (Kind.RESULT, Kind.SCORE, Kind.LABEL) if notation in NAMED else (Kind.RESULT,)
    while len(tokens) > 1 and tokens[-1].kind in endings:
        tokens.pop()
    tokens = _among_names(tokens) if notation in NAMED else _among_numbers(tokens, body)
    check_numbering(_labelled(tokens))
    return fields.replay(titles, tokens, given)


def check_numbering(entries: Sequence[tuple[int, int, int]]) -> None:
    """Refuses lost and misplaced moves. An entry is a row, a number, and how many moves follow."""
    for (_, earlier, _), (row, number, _) in itertools.pairwise(entries):
        if number < earlier:
            remedy = "put them in order, and keep two games apart"
            raise fault(row, f"move {number} follows move {earlier}: {remedy}")
    following = None
    for number, same in itertools.groupby(entries, lambda entry: entry[1]):
        rows, _, moves = zip(*same, strict=True)
        if following is not None and number > following:
            raise fault(rows[0], f"move {following} is missing: fill it in, or remove the numbers")
        following = number + sum(moves)


def counts(column: Iterable[str]) -> bool:
    """Whether the cells are 1, 2, 3 and so on, or the same from 0."""
    cells = list(column)
    return any(cells == [str(first + at) for at in range(len(cells))] for first in (0, 1))


def _titles_and_body(fields: Fields) -> tuple[list[Row], list[Row]]:
    titles: list[Row] = []
    body: list[Row] = []
    is_announced = False
    for row in fields.rows:
        if heading := _HEADING.match(row.text):
            if any(tokens_of(earlier.text) for earlier in body):
                raise fault(row.number, "a second list of moves begins: give one game a file")
            is_announced = fields.is_record or not titles
            row = row._replace(text=row.text[heading.end() :])
        elif row.text.strip() == "[]":
            is_announced = fields.is_record or not titles
        elif not body and not (is_announced and fields.is_record):
            # The first moves may share their row with a title, as in `Game 1: A1-B1 B1-C1`.
            title, _, moves = row.text.rpartition(": ")
            if is_title(row.text):
                titles.append(row)
                continue
            if tokens_of(title) and is_title(title):
                titles.append(Row(row.number, title))
                row = Row(row.number, moves)
        if tokens_of(row.text):
            body.append(row)
    if body or (is_announced and (fields.is_record or not titles)):
        return titles, body
    if titles and not fields.is_record:
        last = titles[-1]
        remedy = "write them like A1-B1"
        raise fault(last.number, f"{last.text[:40]!r} is not a move, and none follows: {remedy}")
    raise FormatError("it holds no moves: write them like A1-B1 B1-C1")


def _without_decimals(rows: list[Row]) -> list[Row]:
    """`17.0` is a spreadsheet's 17, unless the file numbers its moves as in `1.0 2.31`."""
    decimals = [number for row in rows for number in re.findall(r"\b\d+\.\d+", row.text)]
    if decimals == ["1.0"] or not all(re.fullmatch(r"\d+\.0+", number) for number in decimals):
        return rows
    return [row._replace(text=re.sub(r"(?<=\d)\.0+\b", "", row.text)) for row in rows]


def _among_names(tokens: list[Token]) -> list[Token]:
    """Leaves out the integers that number the moves or the players. One in a move's place stays."""
    named_rows = {token.row for token in tokens if token.kind in NAMED}
    aside: set[int] = set()
    for at, (before, token, after) in enumerate(
        zip([None, *tokens], tokens, [*tokens[1:], None], strict=False)
    ):
        ends_entry = after is None or after.kind is Kind.LABEL or after.row != token.row
        follows_its_number = before is not None and (
            before.kind is Kind.LABEL or (before.row == token.row and token.row not in named_rows)
        )
        if token.kind is Kind.NUMBER and not (follows_its_number and ends_entry):
            aside.add(at)
    numbers = [tokens[at] for at in sorted(aside)]
    if tokens[0].kind not in (Kind.NUMBER, Kind.LABEL) and all(n.text != "1" for n in numbers):
        return tokens
    if numbers and tokens[0].kind is not Kind.LABEL and not _are_of_one_game(_by_row(numbers)):
        raise fault(numbers[0].row, f"these numbers do not count one game's moves: {_ADD_A_HEADER}")
    return [token for at, token in enumerate(tokens) if at not in aside]


def _are_of_one_game(rows: list[list[Token]]) -> bool:
    """Whether the numbers, or a column of them, count moves or rounds, or name the seats."""
    table = [[int(token.text) for token in row] for row in rows]
    numbers = [number for row in table for number in row]
    columns = [list(column) for column in zip(*table, strict=False) if len(column) > 1]
    are_seats = len(columns) < 2 and max(numbers) <= MAX_PLAYERS and numbers[:2] in ([0, 1], [1, 2])
    return (
        are_seats
        or len(numbers) <= 2
        or any(
            column == sorted(column)
            and len(column) <= len(set(column)) * (2 if len(column) > 4 else 1)
            for column in [numbers, *columns]
        )
    )


def _among_numbers(tokens: list[Token], body: list[Row]) -> list[Token]:
    """Refuses numbers that come in pairs or columns, unless the first column numbers the moves."""
    labels = [token for token in tokens if token.kind is Kind.LABEL]
    if labels and (tokens[0].kind is not Kind.LABEL or len(labels) == len(tokens)):
        if labels[0] is tokens[-1]:  # The list is not numbered, but ends with a full stop.
            return [*tokens[:-1], Token(Kind.NUMBER, labels[0].text.strip("#.):"), labels[0].row)]
        return [t._replace(kind=Kind.OTHER) if t.kind is Kind.LABEL else t for t in tokens]
    if len(_BRACKETED_NUMBERS.findall(" ".join(row.text for row in body))) > 1:
        remedy = "give one list, with one number for each move"
        raise fault(body[0].number, f"these could be coordinates or several games: {remedy}")
    rows = _by_row(tokens)
    is_a_count = len(tokens) > 1 and [token.text for token in rows[0]] == [str(len(tokens) - 1)]
    if is_a_count and _HEADING.match(body[0].original):
        raise fault(
            tokens[0].row, "this could be a move or the number of moves: put it below, or remove it"
        )
    width = len(rows[0]) if len(rows) > 1 and len(set(map(len, rows))) == 1 else 1
    if labels or width == 1:
        return tokens
    if counts(row[0].text for row in rows):
        if width == 2 and len({token.text for token in tokens}) < len(tokens):
            return [move for _, move in rows]
        doubt = "the first column could be move numbers or moves"
    elif all(_TWO_CELLS.fullmatch(row.text.strip(" |")) for row in body) or (
        width <= 4 and all(len(token.text) == 1 for token in tokens)
    ):
        doubt = "these columns could be moves, coordinates or something else"
    else:
        return tokens
    raise fault(tokens[0].row, f"{doubt}: put one move on each row, or {_ADD_A_HEADER}")


def _labelled(tokens: list[Token]) -> list[tuple[int, int, int]]:
    places = [at for at, token in enumerate(tokens) if token.kind is Kind.LABEL]
    entries = [
        (tokens[at].row, int(tokens[at].text.strip("#.):")), following - at - 1)
        for at, following in itertools.pairwise([*places, len(tokens)])
    ]
    # A list whose numbers begin late has lost its first moves.
    return [(tokens[0].row, 0, 1 + places[0]), *entries] if places else []


def _by_row(tokens: list[Token]) -> list[list[Token]]:
    return [list(row) for _, row in itertools.groupby(tokens, lambda token: token.row)]
