"""Our own records, any number of them one after another."""

import functools
import re
from collections.abc import Iterable, Iterator

from dab_env.errors import FormatError
from dab_env.game import Game
from dab_env.records import move_list
from dab_env.records.fields import Fields
from dab_env.records.reading import MAX_GAME_CHARACTERS, TOO_LONG, Found, GameRecord, Given
from dab_env.records.text import Row, fault, rows_of
from dab_env.records.writer import SET_UP_VERSION, SIGNATURE

# It begins with a newline, as searching for that is many times quicker than for `^`.
_SIGNATURE = re.compile(
    r"\n[^\w\n]{0,20}+"
    + SIGNATURE.replace("-", r"\S").replace(" ", r"[^\w\n]{1,9}")
    + r"[^\w\n]{1,9}(\d{1,9})",
    re.IGNORECASE,
)


def is_record(text: str) -> bool:
    """Whether a record begins near the top of the text."""
    return bool(_SIGNATURE.search("\n" + text[:MAX_GAME_CHARACTERS]))


def games(pieces: Iterable[str]) -> Iterator[Found]:
    """The records in a text that comes in pieces. Each runs up to the next one's signature."""
    text, row = "\n", 0
    for piece in pieces:
        text, start = text + piece, 0
        signatures = _SIGNATURE.finditer(text)
        next(signatures)
        for following in signatures:
            yield _found(text[start : following.start()], row)
            row += text.count("\n", start, following.start())
            start = following.start()
        text = text[start:]
        if len(text) > MAX_GAME_CHARACTERS:
            break
    yield _found(text, row)


def _found(text: str, first_row: int) -> Found:
    if len(text) > MAX_GAME_CHARACTERS:
        raise fault(first_row + 1, TOO_LONG)
    return Found("a game record", functools.partial(_read, text, first_row))


def _read(text: str, first_row: int, given: Given) -> GameRecord:
    rows, version = [], 0
    for row in rows_of(text, first_row):
        if not (signature := _SIGNATURE.match("\n" + row.text)):
            rows.append(row)
        elif (version := int(signature[1])) > SET_UP_VERSION:
            raise fault(
                row.number,
                f"this record has format {version}, and this version reads up to "
                f"{SET_UP_VERSION}: upgrade dots-and-boxes-rl",
            )
    fields = Fields(rows, is_record=True)
    for key in ("size", "start") if version == SET_UP_VERSION else ("size",):
        if key not in fields.values:
            raise FormatError(f"the record has no `{key}:` line: it may have been cut short")
    record = move_list.read(fields, given)
    if result := fields.values.get("result"):
        _check_result(record.game, result)
    return record


def _check_result(game: Game, result: Row) -> None:
    """A result that the moves do not reach shows that some were lost or changed."""
    scores = [int(score) for score in re.findall(r"\d{1,3}", result.text)]
    if scores and not (game.over and scores == game.scores):
        reached = "-".join(map(str, game.scores))
        ending = f"end {reached}" if game.over else f"stop at move {len(game.moves)}"
        raise fault(
            result.number,
            f"the result is {result.text[:20]}, but the moves {ending}: "
            "restore the moves, or remove this line",
        )
