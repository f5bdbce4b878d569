"""Reading a record: its fields and titles first, then its moves."""

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dab_env._internal.files import AnyPath
from dab_env.errors import DabError, FormatError, SettingError, whole_number
from dab_env.game import Game
from dab_env.geometry import Size, check_players, parse_size
from dab_env.records.decoding import Row, RowError, decode, plain, unify_line_ends
from dab_env.records.moves import replay
from dab_env.records.tables import is_header, move_cells
from dab_env.records.tokens import is_title, tokens_of
from dab_env.records.writer import SIGNATURE, VERSION

MAX_FILE_BYTES = 256 << 20
MAX_RECORD_CHARACTERS = 100_000
DEFAULT_SIZE = 5
STANDARD_INPUT = "-"

_SIGNATURE = re.compile(
    r"^[^\w\n]{0,20}"
    + SIGNATURE.replace("-", r"\S").replace(" ", r"[^\w\n]{1,9}")
    + r"[^\w\n]{1,9}(\d{1,9})",
    re.IGNORECASE | re.MULTILINE,
)
_FIELD = re.compile(r"(size|players|seat\s?\d|result|note)\s?[:=](.*)", re.IGNORECASE)
_MOVES = re.compile(r"""[\s"']*(?:moves|history|actions)["']?\s?[:=]""", re.IGNORECASE)
_PADDING = " \t,;"


class GameRecord(NamedTuple):
    """A recorded game. A bare list of moves has no `seats`; its title, if any, is the `note`."""

    game: Game
    seats: tuple[str, ...] = ()
    note: str = ""


class _Part(NamedTuple):
    """The text of one game, and where in the file it starts."""

    first_row: int
    text: str


def read_record(
    path: AnyPath, size: Size | None = None, players: int | None = None, number: int | None = None
) -> GameRecord:
    """The game in a file, or in standard input for `-`. `number` picks one of several, from 1.

    A bare list of moves is played on `size`, by default 5, among `players`, by default 2.
    """
    try:
        parts = _parts(_read(path))
        if number is None and len(parts) > 1:
            raise FormatError(f"it holds {len(parts)} games: choose one by number, with --game")
        place = whole_number("the game's number", 1 if number is None else number, 1, len(parts))
        return _parse(parts[place - 1], size, players)
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def read_records(
    path: AnyPath, size: Size | None = None, players: int | None = None
) -> Iterator[GameRecord]:
    """Every game in a file, in order."""
    try:
        for part in _parts(_read(path)):
            yield _parse(part, size, players)
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def parse_record(
    content: str | bytes, size: Size | None = None, players: int | None = None
) -> GameRecord:
    """The one game in a file's contents."""
    parts = _parts(decode(content) if isinstance(content, bytes) else content)
    if len(parts) > 1:
        raise FormatError(f"the text holds {len(parts)} games: give one at a time")
    return _parse(parts[0], size, players)


def _read(path: AnyPath) -> str:
    try:
        if str(path) == STANDARD_INPUT:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SettingError(
            f"cannot read {path} ({error.strerror}): give the path of a game record"
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise FormatError(f"it is larger than {MAX_FILE_BYTES >> 20} MB: split it")
    return decode(data)


def _parts(text: str) -> list[_Part]:
    text = unify_line_ends(text)
    starts = [match.start() for match in _SIGNATURE.finditer(text)]
    parts, row = [], 1
    for start, end in itertools.pairwise([0, *starts[1:], len(text)]):
        parts.append(_Part(row, text[start:end]))
        row += text.count("\n", start, end)
    return parts


def _parse(part: _Part, size: Size | None, players: int | None) -> GameRecord:
    if len(part.text) > MAX_RECORD_CHARACTERS:
        raise FormatError(
            f"one game is at most {MAX_RECORD_CHARACTERS:,} characters: is this a game record?"
        )
    try:
        layout = _Layout(part)
        game = layout.empty_game(size, players)
        is_guess = size is None and "size" not in layout.fields
        advice = "; if the board is not 5x5, give its size with --size" if is_guess else ""
        replay(game, layout.move_rows(), advice)
        layout.check_result(game)
    except RowError as error:
        raise FormatError(str(error)) from None
    return GameRecord(game, layout.seats(game.players), layout.note())


class _Layout:
    """One game's rows, sorted into fields, titles and moves."""

    def __init__(self, part: _Part) -> None:
        self.fields: dict[str, Row] = {}
        self._titles: list[Row] = []
        self._body: list[Row] = []
        self._is_versioned = self._announced_moves = False
        for number, text in enumerate(part.text.split("\n"), part.first_row):
            if any(map(str.isalnum, text)) or text.strip() == "[]":
                self._add(Row(number, text))

    def _add(self, original: Row) -> None:
        row = Row(original.number, plain(original.text))
        if signature := _SIGNATURE.match(row.text):
            if int(signature[1]) > VERSION:
                raise RowError(
                    row.number,
                    f"this record has format {signature[1]}, and this version reads up to "
                    f"{VERSION}: upgrade dots-and-boxes-rl",
                )
            self._is_versioned = True
        elif field := _FIELD.fullmatch(_unpadded(row.text)):
            self._add_field("".join(field[1].lower().split()), field[2], original)
        elif heading := _MOVES.match(row.text):
            self._announced_moves = True
            self._add_moves(Row(row.number, row.text[heading.end() :]))
        elif self._body or row.text.strip() == "[]":
            self._announced_moves = True
            self._add_moves(row)
        elif self._must_hold_moves(row):
            self._add_moves(row)
        elif is_title(row):
            self._titles.append(row)
        else:
            self._add_first_moves(row)

    def _must_hold_moves(self, row: Row) -> bool:
        """Whether what stands above the row shows that it is no title, however it looks."""
        if is_header(row):
            return False
        if self._announced_moves and self._is_versioned:
            return True
        return bool(self._titles) and is_header(self._titles[-1])

    def _add_field(self, key: str, value: str, original: Row) -> None:
        if key == "note" or key.startswith("seat"):  # Free text keeps its own dashes and quotes.
            value = re.split("[:=：]", _unpadded(original.text), maxsplit=1)[-1]
        if key in self.fields and key != "note":
            raise RowError(original.number, f"{key} is given twice: remove one")
        self.fields[key] = Row(original.number, value.strip(_PADDING))

    def _add_moves(self, row: Row) -> None:
        if tokens_of(row):
            self._body.append(row)

    def _add_first_moves(self, row: Row) -> None:
        """They may share their row with a title, as in `Game 1: A1-B1 B1-C1`."""
        title, colon, moves = row.text.rpartition(": ")
        if colon and tokens_of(Row(0, title)) and is_title(Row(0, title)):
            self._titles.append(Row(row.number, title))
            row = Row(row.number, moves)
        self._add_moves(row)

    def empty_game(self, size: Size | None, players: int | None) -> Game:
        """The board that the fields describe, which the caller's settings may not contradict."""
        board = None if size is None else parse_size(size)
        seats = None if players is None else check_players(players)
        if self._is_versioned and "size" not in self.fields:
            raise FormatError("the record has no `size:` line: it may have been cut short")
        if row := self.fields.get("size"):
            try:
                recorded = parse_size(row.text)
            except DabError as error:
                raise RowError(row.number, str(error)) from None
            if board not in (None, recorded):
                raise RowError(row.number, f"the game is {row.text}: leave out --size")
            board = recorded
        # Above a bare list, `Players: Ann and Bob` is only a title.
        if (row := self.fields.get("players")) and (self._is_versioned or row.text.isdigit()):
            if row.text not in ("2", "3", "4"):
                raise RowError(row.number, f"a game has 2, 3 or 4 players, not {row.text[:20]!r}")
            if seats not in (None, int(row.text)):
                raise RowError(row.number, f"the game has {row.text} players, not {seats}")
            seats = int(row.text)
        return Game(board or DEFAULT_SIZE, seats or 2)

    def move_rows(self) -> list[Row]:
        """The rows that hold moves, without a table's other columns."""
        if not self._body:
            if self._announced_moves and not (self._titles and not self._is_versioned):
                return []
            if self._titles and not self._is_versioned:
                last = self._titles[-1]
                fault = f"{last.text[:40]!r} is not a move, and none follows: write them like A1-B1"
                raise RowError(last.number, fault)
            raise FormatError("it holds no moves: write them like A1-B1 B1-C1")
        if self._titles and (cells := move_cells(self._titles[-1], self._body)) is not None:
            self._titles.pop()
            return cells
        return self._body

    def check_result(self, game: Game) -> None:
        """A result that the moves do not reach shows that some were lost or changed."""
        row = self.fields.get("result")
        if self._is_versioned and row and (scores := re.findall(r"\d{1,3}", row.text)):
            if game.over and list(map(int, scores)) == game.scores:
                return
            reached = "-".join(map(str, game.scores))
            ending = f"end {reached}" if game.over else f"stop at move {len(game.moves)}"
            raise RowError(
                row.number,
                f"the result is {row.text[:20]}, but the moves {ending}: "
                "restore the moves, or remove this line",
            )

    def seats(self, players: int) -> tuple[str, ...]:
        """Who had each seat, if the record names them all."""
        rows = [self.fields.get(f"seat{seat}") for seat in range(1, players + 1)]
        return tuple(row.text for row in rows if row) if all(rows) else ()

    def note(self) -> str:
        """The note, or else the first title."""
        if row := self.fields.get("note"):
            return row.text
        return _unpadded(self._titles[0].text).lstrip("# ") if self._titles else ""


def _unpadded(text: str) -> str:
    """A row without the empty cells and the quotes that a spreadsheet adds."""
    text = text.strip(_PADDING)
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"')
    return text
