"""A position as text, as an image or as SVG, and a game as an animation."""

import functools
import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from rich.text import Text

from dab_env.errors import SettingError, number_between, whole_number
from dab_env.game import Game, position_of
from dab_env.geometry import line_between
from dab_env.notation import dot_name
from dab_env.scene import PAPER, Panel, Point, Polygon, Shape, lay_out, position_svg
from dab_env.seats import SEATS, Seat, status

__all__ = ["SEATS", "Seat", "board_image", "board_svg", "board_text", "game_gif", "status_text"]

LineProbs: TypeAlias = ArrayLike | Mapping[Any, float]
"""A probability for each line of the board, or a dict of them by line number or name."""


_TO_ASCII = str.maketrans(
    {"•": "+", "─": "-", "│": "|", "═": "=", "║": "#"}
    | {seat.symbol: seat.ascii_symbol for seat in SEATS}
)
_MARGIN = 4
_OVERSAMPLING = 3
"""Pillow draws hard edges, so shapes are drawn larger and then shrunk."""
_KEPT_MASKS = 4096
"""The pictures of one board share their shapes. The largest board has about 3,000."""
_LAST_FRAME_MILLISECONDS = 3000
_PALETTE_SAMPLES = 8


def board_text(game: Game, ascii_only: bool = False) -> Text:
    """The board and its coordinates, with the last line doubled. `str()` gives it uncoloured."""
    glyphs = _TO_ASCII if ascii_only else {}
    last_move, owners, undrawn = game.moves[-1:], game.owners, game.mask()

    def cell(y: int, x: int) -> tuple[str, str]:
        """The text and style of a dot, a line or a box. Dots are at even `y` and `x`."""
        row, col = y // 2, x // 2
        if y % 2 == x % 2 == 0:
            return "•", ""
        if y % 2 == x % 2 == 1:
            if (owner := owners[row * game.cols + col]) is None:
                return "   ", ""
            return f" {SEATS[owner].symbol} ", f"bold #ffffff on {SEATS[owner].color}"
        line = line_between(game.rows, game.cols, (row, col), (row + y % 2, col + x % 2))
        single, double = ("│", "║") if y % 2 else ("───", "═══")
        if undrawn[line]:
            return " " * len(single), ""
        return (double, "bold magenta") if line in last_move else (single, "")

    letters = "   ".join(dot_name((0, col))[0] for col in range(game.cols + 1))
    rows = [Text(" " * _MARGIN + letters, "dim")]
    for y in range(2 * game.rows + 1):
        number = (" " * _MARGIN, "") if y % 2 else (f"{y // 2 + 1:>2}".ljust(_MARGIN), "dim")
        cells = [number, *(cell(y, x) for x in range(2 * game.cols + 1))]
        rows.append(Text.assemble(*((text.translate(glyphs), style) for text, style in cells)))
        rows[-1].rstrip()
    return Text("\n", no_wrap=True).join(rows)


def status_text(game: Game, ascii_only: bool = False) -> Text:
    """One line: each seat's boxes, and who is to move or who has won."""
    scores = [
        Text(f"{seat.ascii_symbol if ascii_only else seat.symbol} {seat.name} {score}", seat.color)
        for seat, score in zip(SEATS, game.scores, strict=False)
    ]
    return Text("   ").join([*scores, Text(status(position_of(game)), "bold")])


class _Svg(str):
    """Text that a notebook shows as a picture."""

    def _repr_svg_(self) -> str:
        return str(self)


def board_svg(game: Game, lines: LineProbs | None = None) -> str:
    """The board and the scoreboard, as a whole SVG document that a notebook displays.

    `lines` is an array of probabilities by line, or a dict such as an agent's `policy` gives. Each
    undrawn line is then shaded, the likeliest darkest, and labelled if it has 1% or more.
    """
    return _Svg(position_svg(position_of(game), game.moves[-1:], _shading(game, lines)))


def board_image(game: Game, lines: LineProbs | None = None) -> Image.Image:
    """The same picture as `board_svg` gives, in RGB."""
    width, height, shapes = lay_out(position_of(game), game.moves[-1:], _shading(game, lines))
    image = Image.new("RGB", (width, height), PAPER)
    pen = ImageDraw.Draw(image)
    for shape in shapes:
        corner, mask = _mask_of(shape)
        pen.bitmap(corner, mask, shape.color)
    return image


@functools.lru_cache(_KEPT_MASKS)
def _mask_of(shape: Shape) -> tuple[tuple[int, int], Image.Image]:
    """The top left corner of the pixels that a shape touches, and how much of each it covers."""
    outline = _outline(shape)
    xs, ys = zip(*outline, strict=True)
    left, top = math.floor(min(xs)), math.floor(min(ys))

    def in_mask(x: float, y: float) -> tuple[int, int]:
        return round((x - left) * _OVERSAMPLING), round((y - top) * _OVERSAMPLING)

    mask = Image.new("L", in_mask(math.ceil(max(xs)), math.ceil(max(ys))))
    pen, points = ImageDraw.Draw(mask), [in_mask(*point) for point in outline]
    if isinstance(shape, Panel):
        corner, (right, bottom) = points
        radius = round(shape.radius * _OVERSAMPLING)
        pen.rounded_rectangle((corner, (right - 1, bottom - 1)), radius, fill=255)
    elif isinstance(shape, Polygon):
        pen.polygon(points, fill=255)
    else:
        font_size = shape.size * _OVERSAMPLING
        pen.text(in_mask(*shape.centre), shape.text, 255, anchor="mm", font_size=font_size)
    return (left, top), mask.reduce(_OVERSAMPLING)


def _outline(shape: Shape) -> Sequence[Point]:
    """A polygon's corners, or two opposite corners of a rectangle that holds the shape."""
    if isinstance(shape, Panel):
        return (shape.left, shape.top), (shape.right, shape.bottom)
    if isinstance(shape, Polygon):
        return shape.corners
    (x, y), half_width, half_height = shape.centre, len(shape.text) * shape.size / 2, shape.size / 2
    return (x - half_width, y - half_height), (x + half_width, y + half_height)


def _shading(game: Game, lines: LineProbs | None) -> dict[int, float]:
    """The undrawn lines whose probability is above 0, each with that probability."""
    if lines is None:
        return {}
    if isinstance(lines, Mapping):
        given = {game.line(line): prob for line, prob in lines.items()}
    elif (array := np.asarray(lines)).shape == (game.line_count,):
        given = dict(enumerate(array.tolist()))
    else:
        raise SettingError(
            f"lines must hold a probability for each of the {game.line_count} lines, or be a dict "
            f"of them by line, but its shape is {array.shape}"
        )
    probs = {
        line: number_between(f"the probability of {game.line_name(line)}", given.get(line, 0), 0, 1)
        for line in game.legal_moves()
    }
    return {line: prob for line, prob in probs.items() if prob > 0}


def game_gif(game: Game, milliseconds: int = 400) -> bytes:
    """The contents of a GIF file that replays the game, one line every `milliseconds`."""
    milliseconds = whole_number("milliseconds", milliseconds, 20, 60_000)
    moves, start = game.moves, game.start

    def frame(played: int) -> Image.Image:
        return board_image(Game(game.size, game.players, moves[:played], start))

    samples = range(len(moves), -1, -(len(moves) // _PALETTE_SAMPLES + 1))
    palette = _shared_palette([frame(played) for played in samples])
    frames = (
        frame(played).quantize(palette=palette, dither=Image.Dither.NONE)
        for played in range(len(moves) + 1)
    )
    file = io.BytesIO()
    durations = [milliseconds] * len(moves) + [_LAST_FRAME_MILLISECONDS]
    next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
    return file.getvalue()


def _shared_palette(samples: list[Image.Image]) -> Image.Image:
    """With one palette for all frames, colours do not flicker and only the changes are stored."""
    width, height = samples[0].size
    sheet = Image.new("RGB", (width * len(samples), height))
    for place, sample in enumerate(samples):
        sheet.paste(sample, (place * width, 0))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE)
