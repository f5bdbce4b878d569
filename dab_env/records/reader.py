"""Reading a game: each format's reader is asked in turn whether the text has its signature."""

import contextlib
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from dab_env._internal.files import AnyPath
from dab_env.errors import FormatError, SettingError, whole_number
from dab_env.geometry import Size
from dab_env.records import dabble, diagram, json_games, move_list, one_line, openspiel, own, table
from dab_env.records.reading import MAX_GAME_CHARACTERS, TOO_LONG, Found, GameRecord, Given
from dab_env.records.text import decode, rows_of, unify_line_ends
from dab_env.render.seats import SEATS

MAX_FILE_BYTES = 32 << 20
"""Only a file of our own records may be larger, since it is read a piece at a time."""
STANDARD_INPUT = "-"

_READERS = (
    openspiel.games,
    dabble.games,
    diagram.games,
    one_line.games,
    table.games,
    move_list.games,
)
_MOST_COUNTED = 1000


def read_record(
    path: AnyPath,
    size: Size | None = None,
    players: int | None = None,
    number: int | None = None,
    *,
    to_move: int | str | None = None,
    scores: Sequence[int] | str | None = None,
) -> GameRecord:
    """The game or position in a file of any format that the manual lists.

    Args:
        path: The file, or `-` for standard input.
        size: The board, where the file does not state it. The default is 5.
        players: How many played, where the file does not state it. The default is 2.
        number: Which game, from 1, if the file holds several.
        to_move: Whose turn it is in a diagram: a seat from 0, or its name, such as "blue".
        scores: Each seat's boxes in a diagram, such as (2, 1) or "2-1".
    """
    return read_with_format(path, Given.checked(size, players, to_move, scores), number)[0]


def read_with_format(path: AnyPath, given: Given, number: int | None) -> tuple[GameRecord, str]:
    """One game of a file, and the name of the format that it was read as."""
    with _naming(path):
        found = _choose(_games(_pieces(path)), number, "choose one by number, with --game")
        return _read(found, given), found.format


def read_records(
    path: AnyPath, size: Size | None = None, players: int | None = None
) -> Iterator[GameRecord]:
    """Every game in a file, in order."""
    given = Given.checked(size, players, None, None)
    with _naming(path):
        for found in _games(_pieces(path)):
            yield _read(found, given)


def parse_record(
    content: str | bytes,
    size: Size | None = None,
    players: int | None = None,
    number: int | None = None,
    *,
    to_move: int | str | None = None,
    scores: Sequence[int] | str | None = None,
) -> GameRecord:
    """As `read_record`, from a file's contents."""
    given = Given.checked(size, players, to_move, scores)
    if len(content) > MAX_FILE_BYTES:
        raise FormatError(f"the text is larger than {MAX_FILE_BYTES >> 20} MB: split it")
    text = decode(content) if isinstance(content, bytes) else content
    return _read(_choose(_games(iter([text])), number, "choose one by number"), given)


@contextlib.contextmanager
def _naming(path: AnyPath) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    except OSError as error:
        raise SettingError(
            f"cannot read {path} ({error.strerror}): give the path of a game record"
        ) from None


def _pieces(path: AnyPath) -> Iterator[str]:
    """The file's text: whole, or if it is larger than the limit, in pieces of whole rows."""
    is_piped = str(path) == STANDARD_INPUT
    with contextlib.nullcontext(sys.stdin.buffer) if is_piped else Path(path).open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
        if len(data) <= MAX_FILE_BYTES:
            yield decode(data)
            return
        if not own.is_record(data[:MAX_GAME_CHARACTERS].decode(errors="replace")):
            raise FormatError(f"it is larger than {MAX_FILE_BYTES >> 20} MB: split it")
        while data:
            yield (data + file.readline(MAX_GAME_CHARACTERS)).decode(errors="replace")
            data = file.read(MAX_FILE_BYTES)


def _games(pieces: Iterator[str]) -> Iterator[Found]:
    pieces = map(unify_line_ends, pieces)
    text = next(pieces)
    if own.is_record(text):
        return own.games(itertools.chain([text], pieces))
    if json_games.is_json(text):
        return json_games.games(text)
    if len(text) > table.MAX_CHARACTERS or text.count("\n") > table.MAX_ROWS:
        raise FormatError(
            f"a table is at most {table.MAX_ROWS:,} rows and {table.MAX_CHARACTERS:,} characters, "
            "and other formats are smaller: split it"
        )
    rows = rows_of(text)
    for reader in _READERS if len(text) <= MAX_GAME_CHARACTERS else [table.games]:
        if found := reader(rows):
            return iter(found)
    raise FormatError(TOO_LONG)


def _choose(games: Iterator[Found], number: int | None, remedy: str) -> Found:
    if number is None:
        first, count = next(games), 1 + sum(1 for _ in itertools.islice(games, _MOST_COUNTED))
        if count > 1:
            counted = f"over {_MOST_COUNTED:,}" if count > _MOST_COUNTED else count
            raise FormatError(f"it holds {counted} games: {remedy}")
        return first
    wanted = whole_number("the game's number", number, 1)
    for count, found in enumerate(games, 1):
        if count == wanted:
            return found
    raise SettingError(f"the game's number must be from 1 to {count}, not {number}")


def _read(found: Found, given: Given) -> GameRecord:
    record = found.read(given)
    game = record.game
    if given.to_move not in (None, game.to_move):
        raise FormatError(f"{SEATS[game.to_move].name} is to move: leave out --to-move")
    if given.scores not in (None, game.scores):
        raise FormatError(f"the score is {'-'.join(map(str, game.scores))}: leave out --scores")
    return record
