"""From rows of text to the lines of a game. A file uses one notation throughout."""

import itertools
import re
import reprlib
from collections.abc import Iterator, Sequence

from dab_env.errors import DabError, NotationError, OffBoardError
from dab_env.game import Game
from dab_env.geometry import line_between
from dab_env.notation import dot_name
from dab_env.records.decoding import Row, RowError
from dab_env.records.tables import counts
from dab_env.records.tokens import INDEXED, NAMED, POINT, Kind, Token, tokens_of

_EXAMPLES = {Kind.INDEXED: "h 0 2", Kind.JOINED: "A1-B1", Kind.POINTS: "g6", Kind.NUMBER: "17"}


def replay(game: Game, rows: Sequence[Row], size_advice: str = "") -> None:
    """Draws the rows' moves in `game`. `size_advice` follows a move that is off the board."""
    tokens = [token for row in _without_decimals(rows) for token in tokens_of(row)]
    notation = _notation(tokens)
    for count, move in enumerate(_moves(tokens, notation), 1):
        try:
            game.play(_line(game, move, notation))
        except DabError as error:
            advice = size_advice if isinstance(error, OffBoardError) else ""
            fault = f"move {count}, {reprlib.repr(move.text)}: {error}{advice}"
            raise RowError(move.row, fault) from None


def _without_decimals(rows: Sequence[Row]) -> Sequence[Row]:
    """`17.0` is a spreadsheet's 17, unless the file numbers its moves as in `1.0 2.31`."""
    decimals = [number for row in rows for number in re.findall(r"\b\d+\.\d+", row.text)]
    if decimals == ["1.0"] or not all(re.fullmatch(r"\d+\.0+", number) for number in decimals):
        return rows
    return [Row(row.number, re.sub(r"(?<=\d)\.0+\b", "", row.text)) for row in rows]


def _notation(tokens: list[Token]) -> Kind:
    """JOINED stands for two dots however they are written, and POINTS for midpoints."""
    named = [token for token in tokens if token.kind in NAMED]
    if not named:
        return Kind.NUMBER
    if named[0].kind is not Kind.POINTS:
        return named[0].kind
    kinds = [token.kind for token in named]
    if kinds.count(Kind.JOINED) >= kinds.count(Kind.POINTS):
        return Kind.JOINED
    loose = [token for token in named if token.kind is Kind.POINTS]
    points = [point for token in loose for point in _points(token)]
    # Of two neighbouring dots, exactly one lies where the doubled grid has a midpoint.
    are_midpoints = sum((row + col) % 2 for row, col in points) > 0.75 * len(points)
    following = [token.kind for token in tokens[tokens.index(loose[0]) + 1 :][:1]]
    is_numbered_singly = len(_points(loose[0])) == 1 and following == [Kind.LABEL]
    return Kind.POINTS if are_midpoints or is_numbered_singly else Kind.JOINED


def _points(token: Token) -> list[tuple[int, int]]:
    return [(int(row) - 1, ord(col.lower()) - ord("a")) for col, row in POINT.findall(token.text)]


def _moves(tokens: list[Token], notation: Kind) -> Iterator[Token]:
    """One token a move. Whatever should be a move and is not comes through too, to be refused."""
    if notation is Kind.NUMBER:
        return _numbers(tokens)
    while tokens[-1].kind in (Kind.ENDING, Kind.LABEL):
        tokens.pop()
    pieces = [piece for token in _without_move_numbers(tokens) for piece in _one_by_one(token)]
    return _paired(pieces) if notation is Kind.JOINED else iter(pieces)


def _without_move_numbers(tokens: list[Token]) -> Iterator[Token]:
    """Integers beside named lines are move numbers, but one in a move's place is kept."""
    numbers = [token.text for token in tokens if token.kind is Kind.NUMBER]
    is_numbered = tokens[0].kind in (Kind.NUMBER, Kind.LABEL) or "1" in numbers
    named_rows = {token.row for token in tokens if token.kind in NAMED}
    is_move: list[bool] = []
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        follows_label = before is not None and before.kind is Kind.LABEL
        ends_entry = after is None or after.kind is Kind.LABEL or after.row != token.row
        has_own_number = before is not None and before.row == token.row
        is_alone = follows_label or (has_own_number and token.row not in named_rows)
        is_move.append(
            token.kind is not Kind.NUMBER or not is_numbered or (is_alone and ends_entry)
        )
    return _without_labels(list(itertools.compress(tokens, is_move)))


def _without_labels(tokens: list[Token]) -> Iterator[Token]:
    latest, has_move = 0, True
    for token in tokens:
        if token.kind is not Kind.LABEL:
            has_move = True
            yield token
            continue
        number = _label_number(token)
        if number < latest:
            raise RowError(token.row, f"move {number} follows move {latest}: put them in order")
        if not has_move and number > latest:
            raise RowError(token.row, f"move {latest} is missing: fill it in, or remove its number")
        latest, has_move = number, False


def _label_number(label: Token) -> int:
    return int(label.text.strip("#.):"))


def _one_by_one(token: Token) -> list[Token]:
    if token.kind is not Kind.POINTS:
        return [token]
    return [token._replace(text=point[0]) for point in POINT.finditer(token.text)]


def _paired(pieces: list[Token]) -> Iterator[Token]:
    # A line's dots may lie either side of a line end, but not if some dot must be left over.
    may_wrap = sum(piece.kind is Kind.POINTS for piece in pieces) % 2 == 0
    waiting: Token | None = None
    for piece in pieces:
        if waiting and piece.kind is Kind.POINTS and (may_wrap or piece.row == waiting.row):
            yield Token(Kind.JOINED, f"{waiting.text} {piece.text}", waiting.row)
            waiting = None
            continue
        if waiting and piece.kind is Kind.OTHER and piece.row == waiting.row:
            piece = piece._replace(text=f"{waiting.text} {piece.text}")
        elif waiting:
            yield waiting
        waiting = piece if piece.kind is Kind.POINTS else None
        if waiting is None:
            yield piece
    if waiting:
        yield waiting


def _numbers(tokens: list[Token]) -> Iterator[Token]:
    labels = [token for token in tokens if token.kind is Kind.LABEL]
    if labels and (tokens[0].kind is not Kind.LABEL or len(labels) == len(tokens)):
        # The list is not numbered, but it may end with a full stop.
        if labels[0] is tokens[-1]:
            tokens[-1] = Token(Kind.NUMBER, str(_label_number(labels[0])), labels[0].row)
        return iter(tokens)
    rows = [list(row) for _, row in itertools.groupby(tokens, lambda token: token.row)]
    if len(rows) > 1 and all(len(row) == 2 for row in rows) and counts([a.text for a, _ in rows]):
        if labels or len({token.text for token in tokens}) < len(tokens):
            return (move for _, move in rows)
        raise RowError(
            tokens[0].row,
            "the first column could be move numbers or moves: "
            "add the header `move line` above it, or put one move on each row",
        )
    return _without_labels(tokens)


def _line(game: Game, move: Token, notation: Kind) -> int:
    if move.kind is Kind.POINTS and notation is Kind.JOINED:
        raise NotationError("that is one dot: a line joins two, such as A1-B1")
    if move.kind not in _EXAMPLES:
        raise NotationError(f"that is not a move: write it like {_EXAMPLES[notation]}")
    if move.kind is not notation:
        raise NotationError(
            f"this file writes its moves like {_EXAMPLES[notation]}: use one notation throughout"
        )
    if notation is Kind.NUMBER:
        return game.line(int(move.text))
    if notation is Kind.INDEXED:
        return game.line(INDEXED.sub(r"\1 \2 \3", move.text))
    if notation is Kind.JOINED:
        return game.line("-".join(point[0] for point in POINT.finditer(move.text)))
    return _line_at_midpoint(game, *_points(move)[0])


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
