"""A position as SVG."""

from dab_env.game import Game
from dab_env.render.scene import PAPER, Panel, Polygon, Shape, lay_out
from dab_env.render.seats import SEATS, status


def board_svg(game: Game) -> str:
    """The board and the scoreboard, as a whole SVG document."""
    width, height, shapes = lay_out(game)
    scores = ", ".join(f"{SEATS[seat].name} {score}" for seat, score in enumerate(game.scores))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" '
            'font-family="Helvetica, Arial, sans-serif" text-anchor="middle">',
            f"<title>Dots and Boxes, {game.rows}x{game.cols}: {scores}. {status(game)}.</title>",
            *map(_element, [Panel(0, 0, width, height, 0, PAPER), *shapes]),
            "</svg>\n",
        ]
    )


def _element(shape: Shape) -> str:
    if isinstance(shape, Panel):
        left, top, right, bottom, radius, color = shape
        return (
            f'<rect x="{left:g}" y="{top:g}" width="{right - left:g}" height="{bottom - top:g}" '
            f'rx="{radius:g}" fill="{color}"/>'
        )
    if isinstance(shape, Polygon):
        corners = " ".join(f"{x:g},{y:g}" for x, y in shape.corners)
        return f'<polygon points="{corners}" fill="{shape.color}"/>'
    (x, y), text, size, color = shape
    baseline = y + 0.35 * size  # many viewers ignore dominant-baseline
    return f'<text x="{x:g}" y="{baseline:g}" font-size="{size}" fill="{color}">{text}</text>'
