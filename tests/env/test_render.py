import io
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from PIL import Image, ImageColor, ImageSequence
from plain_game import PlainGame, positions
from rich.console import Console

from dab_env import Game, SettingError
from dab_env.render import SEATS, board_image, board_svg, board_text, game_gif, status_text

SHARED = Game((1, 2), 3, [0, 2, 4, 5, 1, 3, 6])


def pixels_of(image, color):
    return np.all(np.array(image) == ImageColor.getrgb(color), axis=-1).sum()


def test_no_two_seats_look_alike():
    assert [seat.name for seat in SEATS] == ["Coral", "Blue", "Green", "Gold"]
    assert all(len(set(looks)) == len(SEATS) for looks in zip(*SEATS, strict=True))


def test_the_text_board():
    assert str(board_text(SHARED)).splitlines() == [
        "    A   B   C",
        " 1  •───•───•",
        "    │ ● │ ▲ ║",
        " 2  •───•───•",
    ]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(positions(longest_side=12))
def test_the_position_can_be_read_back_from_the_ascii_board(position):
    plain, text = PlainGame(*position), str(board_text(Game(*position), ascii_only=True))
    cells = [row.ljust(60)[4::2] for row in text.splitlines()[1:]]
    assert text.isascii()
    for line, (first, second) in enumerate(plain.dots):
        marks = "=#" if [line] == plain.moves[-1:] else "-|" if line in plain.moves else " "
        assert cells[first[0] + second[0]][first[1] + second[1]] in marks
    symbols = [" " if seat is None else SEATS[seat].ascii_symbol for seat in plain.owners]
    assert [mark for row in cells[1::2] for mark in row[1 : 2 * plain.cols : 2]] == symbols


def test_a_terminal_shows_boxes_in_their_seats_colours():
    console = Console(
        file=io.StringIO(), force_terminal=True, color_system="truecolor", no_color=False
    )
    console.print(board_text(SHARED))
    codes = [";".join(map(str, ImageColor.getrgb(seat.color))) for seat in SEATS]
    assert [code in console.file.getvalue() for code in codes] == [True, False, True, False]


@pytest.mark.parametrize(
    ("game", "status"),
    [
        (Game(1), "O Coral 0   X Blue 0   Coral to move"),
        (Game(1, moves=range(4)), "O Coral 0   X Blue 1   Blue wins"),
        (SHARED, "O Coral 1   X Blue 0   ^ Green 1   Coral and Green share first place"),
    ],
)
def test_the_status_line(game, status):
    assert str(status_text(game, ascii_only=True)) == status


@pytest.mark.parametrize("players", [2, 3, 4])
def test_a_box_is_pictured_in_its_owners_colour(players):
    before, after = Game(2, players, [0, 2, 6]), Game(2, players, [0, 2, 6, 7])
    color = SEATS[after.owners[0]].color
    assert board_image(after).size == board_image(before).size
    assert pixels_of(board_image(after), color) > pixels_of(board_image(before), color) + 200
    assert board_svg(after).count(color) == board_svg(before).count(color) + 1


def test_the_svg_is_a_document_with_coordinates_and_a_title():
    svg = ElementTree.fromstring(board_svg(SHARED))
    assert (int(svg.get("width")), int(svg.get("height"))) == board_image(SHARED).size
    assert "Coral and Green share first place" in svg.find("{*}title").text
    assert {"A", "B", "C", "1", "2"} <= {label.text for label in svg.findall("{*}text")}


def test_undrawn_lines_are_shaded_by_their_probabilities():
    game = Game(1, moves=[0])
    svg = board_svg(game, lines=[np.nan, 0.75, 0.245, 0.005])
    assert svg == board_svg(game, lines={1: 0.75, "A1-A2": np.float64(0.245), 3: 0.005})
    labels = [label.text for label in ElementTree.fromstring(svg).findall("{*}text")]
    assert [label for label in labels if "%" in label] == ["75%", "24%"]
    assert svg._repr_svg_() == svg
    assert board_svg(game, lines=np.zeros(4)) == board_svg(game)

    def ink(prob):
        """How dark the left line is, between its dot and its label."""
        image = board_image(game, {1: 0.5, 2: prob})
        return 255 - image.convert("L").getpixel(((image.width - 56) // 2, 60))

    assert ink(0) < ink(0.1) < ink(0.3) < ink(0.5)


@pytest.mark.parametrize(
    "lines", [[0.5, 0.5], np.zeros((1, 4)), [0, -2, 1, 0], [0, 3, 0, 0], {1: np.nan}, {1: "all"}]
)
def test_only_probabilities_by_line_can_shade_a_board(lines):
    with pytest.raises(SettingError, match="probability"):
        board_svg(Game(1), lines=lines)


@pytest.mark.parametrize("game", [Game(1), SHARED])
def test_the_gif_has_a_frame_for_each_position(game):
    gif = Image.open(io.BytesIO(game_gif(game)))
    assert gif.n_frames == len(game.moves) + 1
    for played, frame in enumerate(ImageSequence.Iterator(gif)):
        expected = board_image(Game(game.size, game.players, game.moves[:played]))
        assert np.abs(np.array(frame.convert("RGB"), int) - np.array(expected)).max() < 48


def test_a_gif_needs_a_pace_that_viewers_can_keep():
    with pytest.raises(SettingError, match="milliseconds"):
        game_gif(SHARED, 0)
