import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_game import PlainGame

from dab_env import Game, NotationError


@pytest.mark.parametrize("size", [(1, 1), (5, 5), (2, 7), (12, 1), (12, 12)])
def test_every_line_is_named_by_its_dots_and_read_back(size):
    game, plain = Game(size), PlainGame(size, 2)
    for line in plain.legal_moves():
        first, second = plain.name(line).split("-")
        assert game.line_name(line) == plain.name(line)
        assert game.line(plain.name(line)) == game.line(f"{second}{first}".lower()) == line


@pytest.mark.parametrize(
    "text",
    ["A1-B1", "a1 b1", "a1, b1", "b1a1", "A1–B1", " a1 — B1\r\n", "Ａ１－Ｂ１", "h 0 0", "H,0,0"],
)
def test_the_ways_to_type_a_line(text):
    assert Game().line(text) == 0


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("A1-C1", "not neighbours"),
        ("A1-B3", "not neighbours"),
        ("A1-B2", "diagonal"),
        ("A1-A1", "same dot"),
        ("D1-E1", "E1 is off the board"),
        ("A4-A5", "A5 is off the board"),
        ("A0-A1", "A0 is off the board"),
        ("h -1 0", "off the board"),
        ("h 0 3", "off the board"),
        ("v 3 0", "off the board"),
        ("v 0 -1", "off the board"),
        ("", "not a line"),
        ("A1", "not a line"),
        ("A1-B1-C1", "not a line"),
        pytest.param("a1" + " " * 10**6 + "x", "not a line", id="endless"),
    ],
)
def test_a_bad_line_says_what_is_wrong(text, fault):
    with pytest.raises(NotationError, match=fault) as raised:
        Game(3).line(text)
    assert len(str(raised.value)) < 120


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.text(max_size=12) | st.from_regex(r"[a-ehv] ?-?[0-5][ ,-]?[a-e]?-?[0-5]", fullmatch=True))
def test_any_text_is_a_line_of_the_board_or_a_notation_error(text):
    game = Game((2, 3))
    with contextlib.suppress(NotationError):
        assert game.line(text) in game.legal_moves()
