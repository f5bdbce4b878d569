"""The rows such as `size: 3x3` that a record has, and that a list or a table may have."""

import re
from collections.abc import Iterable, Sequence

from dab_env.errors import OffBoardError
from dab_env.game import Game
from dab_env.records.notations import Token, as_moves, line_of, notation_of
from dab_env.records.reading import DEFAULT_SIZE, GameRecord, Given, blaming
from dab_env.records.text import Row, fault, unpadded

_FIELD = re.compile(r"(size|players|start|seat *\d|result|note) *[:=](.*)", re.IGNORECASE)
# Outside a record, `Players: Ann and Bob` and `Start: 14:30` are only titles.
_SETTINGS = {"players": r"\d+", "start": r"(?i)swedish|icelandic|\d+x\d+:.*"}
_MENTIONED_SIZE = re.compile(
    r"\b(\d\d?) ?[x×] ?(\d\d?)\b(?! dots)|(?:size|rows|cols|columns|width|height)\W{1,3}(\d\d?)\b",
    re.IGNORECASE,
)


class Fields:
    """A game's fields by name, and its other rows, less those that only rule off or pad."""

    def __init__(self, rows: Iterable[Row], is_record: bool = False) -> None:
        self.is_record = is_record
        self.values: dict[str, Row] = {}
        self.rows: list[Row] = []
        for row in rows:
            if field := _FIELD.fullmatch(unpadded(row.text)):
                self._add("".join(field[1].lower().split()), field[2].strip(" \t,;"), row)
            elif any(map(str.isalnum, row.text)) or row.text.strip() == "[]":
                self.rows.append(row)

    def _add(self, key: str, value: str, row: Row) -> None:
        if not self.is_record and not re.fullmatch(_SETTINGS.get(key, ".*"), value):
            return
        if key == "note" or key.startswith("seat"):  # Free text keeps its own dashes and quotes.
            value = re.split("[:=：]", unpadded(row.original), maxsplit=1)[-1].strip(" \t,;")
        if key in self.values and key != "note":
            raise fault(row.number, f"{key} is given twice: remove one")
        self.values[key] = Row(row.number, value)

    def replay(self, titles: Sequence[Row], tokens: list[Token], given: Given) -> GameRecord:
        """The moves in `tokens`, played on the board that the fields and the caller describe."""
        is_guess = given.size is None and "size" not in self.values
        if is_guess:
            _check_no_other_size(titles)
        game = self._new_game(given)
        notation = notation_of(tokens)
        for count, move in enumerate(as_moves(tokens, notation), 1):
            with blaming(f"line {move.row}: move {count}, {move.text[:30]!r}"):
                try:
                    game.play(line_of(game, move, notation))
                except OffBoardError as error:
                    advice = "; if the board is not 5x5, give its size with --size" * is_guess
                    raise OffBoardError(f"{error}{advice}") from None
        seats = [self.values.get(f"seat{seat + 1}") for seat in range(game.players)]
        title = " ".join(unpadded(titles[0].text).lstrip("# ").split()) if titles else ""
        note = self.values["note"].text if "note" in self.values else title
        return GameRecord(game, tuple(row.text for row in seats if row) if all(seats) else (), note)

    def _new_game(self, given: Given) -> Game:
        size, players, start = map(self.values.get, ("size", "players", "start"))
        game = given.new_game()
        if size:
            with blaming(f"line {size.number}"):
                game = given.new_game(size.text)
        if players:
            if players.text not in ("2", "3", "4"):
                raise fault(
                    players.number, f"a game has 2, 3 or 4 players, not {players.text[:20]!r}"
                )
            with blaming(f"line {players.number}"):
                game = given.new_game(game.size, int(players.text))
        if start:
            with blaming(f"line {start.number}"):
                game = given.new_game(game.size, game.players, start.text)
        return game


def _check_no_other_size(titles: Sequence[Row]) -> None:
    """A title's size could count dots, or put the width first, so it is not simply believed."""
    for title in titles:
        for mention in _MENTIONED_SIZE.finditer(title.text):
            if any(int(side) != DEFAULT_SIZE for side in mention.groups() if side):
                remedy = "give the rows and columns of boxes with --size"
                raise fault(
                    title.number, f"{mention[0]!r} suggests a board other than 5x5: {remedy}"
                )
