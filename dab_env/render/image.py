"""A position as a Pillow image, and a game as an animated GIF."""

import functools
import io

from PIL import Image, ImageDraw, ImageFont

from dab_env.errors import whole_number
from dab_env.game import Game
from dab_env.render.scene import PAPER, Panel, Polygon, lay_out

_OVERSAMPLING = 3
"""Pillow draws hard edges, so shapes are drawn larger and then shrunk."""
_LAST_FRAME_MILLISECONDS = 3000
_PALETTE_SAMPLES = 8


def board_image(game: Game) -> Image.Image:
    """The board and the scoreboard, in RGB."""
    width, height, shapes = lay_out(game)
    image = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), PAPER)
    pen = ImageDraw.Draw(image)
    for shape in shapes:
        if isinstance(shape, Panel):
            left, top, right, bottom, radius = _enlarged(*shape[:5])
            pen.rounded_rectangle((left, top, right - 1, bottom - 1), radius, shape.color)
        elif isinstance(shape, Polygon):
            pen.polygon([_enlarged(*corner) for corner in shape.corners], shape.color)
        else:
            x, y = _enlarged(*shape.centre)
            pen.text((x, y), shape.text, shape.color, _font(shape.size), anchor="mm")
    return image.reduce(_OVERSAMPLING)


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


def _enlarged(*lengths: float) -> tuple[int, ...]:
    return tuple(round(length * _OVERSAMPLING) for length in lengths)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size * _OVERSAMPLING)
