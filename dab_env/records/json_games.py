"""Games in JSON: Kaggle's replays, the Chinese championship's records, and any with `moves`."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from dab_env.errors import FormatError, NotationError
from dab_env.game import Game
from dab_env.geometry import MAX_LINES
from dab_env.records import openspiel
from dab_env.records.reading import Found, GameRecord, Given, blaming
from dab_env.records.text import fault

_START = re.compile(r'^[\ufeff \t]{0,99}((?:\[\s{0,99})?\{\s{0,99}")', re.MULTILINE)
_BETWEEN = re.compile(r"[\s`\x1a]*")
_TOP = 2000
_PIECE = re.compile(r"([rb])\(([a-f])([1-6]),([hv])\)")
_SIZE_KEY = re.compile(r"size|rows|cols|columns|width|height", re.IGNORECASE)


def is_json(text: str) -> bool:
    """Whether an object, or an array of them, begins near the top of the text."""
    return bool(_START.search(text, 0, _TOP))


def games(text: str) -> Iterator[Found]:
    """One game for each object, whether they stand in an array or follow one another."""
    at = next(_START.finditer(text, 0, _TOP)).start(1)
    while at < len(text):
        try:
            value, at = json.JSONDecoder().raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise fault(error.lineno, f"this JSON is damaged or cut short ({error.msg})") from None
        except (ValueError, RecursionError, MemoryError):
            raise FormatError("this JSON is too large or too deep to be a game") from None
        yield from map(_found, value if isinstance(value, list) else [value])
        at = next(_BETWEEN.finditer(text, at)).end()


def _found(value: Any) -> Found:
    keys = value if isinstance(value, dict) else {}
    if "configuration" in keys:
        return Found("a Kaggle replay", functools.partial(_read_kaggle, value))
    if isinstance(keys.get("game"), list):
        return Found("a championship record", functools.partial(_read_championship, value))
    if keys.keys() & {"moves", "history", "actions"}:
        return Found("moves in JSON", functools.partial(_read_moves, value))
    raise FormatError("this JSON is no Kaggle replay or championship record, and has no `moves`")


def _read_kaggle(replay: dict[str, Any], given: Given) -> GameRecord:
    settings, info = _part(replay, "configuration", dict), _part(replay, "info", dict)
    name = settings.get("openSpielGameString") or settings.get("openSpielGameName")
    rows, cols = openspiel.size_of(str(name or "dots_and_boxes"))
    sides = _part({"openSpielGameParameters": {}} | settings, "openSpielGameParameters", dict)
    with blaming("openSpielGameParameters"):
        game = given.new_game((sides.get("num_rows", rows), sides.get("num_cols", cols)), 2)
    _play(game, _part(info, "actionHistory", list))
    return GameRecord(game, _seats(game, info.get("TeamNames")))


def _read_championship(record: dict[str, Any], given: Given) -> GameRecord:
    game = given.new_game(5, 2)
    for count, move in enumerate(record["game"], 1):
        text = str(move.get("piece") if isinstance(move, dict) else move)
        with blaming(f"move {count}, {text[:30]!r}"):
            if not (piece := _PIECE.fullmatch("".join(text.lower().split()))):
                raise NotationError("that is not a move such as r(a1,h)")
            if "rb".index(piece[1]) != game.to_move:
                raise NotationError("it is the other player's turn: is a move missing?")
            # Rows count from the bottom, and an upright line goes up from its dot.
            row = game.rows + 1 - int(piece[3]) - (piece[4] == "v")
            game.play(f"{piece[4]} {row} {ord(piece[2]) - ord('a')}")
    return GameRecord(
        game, _seats(game, [record.get("R"), record.get("B")]), _text(record, "Event")
    )


def _read_moves(record: dict[str, Any], given: Given) -> GameRecord:
    """The form that `dab analyze --json` writes, and that data sets of positions often have."""
    size = record.get("size")
    for rows, cols in (("rows", "cols"), ("num_rows", "num_cols")):
        if rows in record or cols in record:
            size = record.get(rows), record.get(cols)
    if size is None and given.size is None and (key := next(filter(_SIZE_KEY.search, record), "")):
        raise FormatError(f"{key[:30]!r} may give the board: state it with --size")
    players = record.get("players")
    with blaming("the game's settings"):
        game = given.new_game(
            size,
            len(players) if isinstance(players, list) else players,
            record.get("start") or None,
        )
    _play(
        game,
        _part(record, next(key for key in ("moves", "history", "actions") if key in record), list),
    )
    return GameRecord(
        game, _seats(game, record.get("seats")), _text(record, "note") or _text(record, "name")
    )


def _play(game: Game, moves: list[Any]) -> None:
    for count, move in enumerate(moves[: MAX_LINES + 1], 1):
        with blaming(f"move {count}"):
            is_number = isinstance(move, str) and re.fullmatch(r"\d{1,9}", move)
            game.play(int(move) if is_number else move)


def _part(whole: dict[str, Any], key: str, kind: type) -> Any:
    if not isinstance(whole.get(key), kind):
        raise FormatError(f"this JSON has no {'list' if kind is list else 'object'} `{key}`")
    return whole[key]


def _seats(game: Game, names: Any) -> tuple[str, ...]:
    is_whole = isinstance(names, list) and [type(name) for name in names] == [str] * game.players
    return tuple(names) if is_whole else ()


def _text(record: dict[str, Any], key: str) -> str:
    return value if isinstance(value := record.get(key), str) else ""
