"""A position laid out as a few kinds of shape, which are then written as SVG or painted."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from dab_env.geometry import line_count, line_dots
from dab_env.notation import dot_name
from dab_env.positions import Position
from dab_env.seats import SEATS, status

Point: TypeAlias = tuple[float, float]

PAPER = "#fffdf8"
_INK = "#2b2d42"
_FAINT = "#ece8df"
_COORDINATE = "#77798a"
_LAST_LINE = "#a21caf"
_LIKELY_LINE = "#22c3dd"
_LEAST_LABELLED = 0.01

_BOX = 56
_MARGIN = 48
_CHIP_WIDTH, _CHIP_HEIGHT, _CHIP_GAP = 66, 32, 8

_CORNERS = {
    "triangle": ((0, -1.1), (1.15, 0.9), (-1.15, 0.9)),
    "diamond": ((0, -1.25), (1.1, 0), (0, 1.25), (-1.1, 0)),
}


class Panel(NamedTuple):
    """A rectangle with rounded corners. With a large enough radius it is a disc or a thick line."""

    left: float
    top: float
    right: float
    bottom: float
    radius: float
    color: str


class Polygon(NamedTuple):
    corners: tuple[Point, ...]
    color: str


class Label(NamedTuple):
    centre: Point
    text: str
    size: int
    color: str


Shape: TypeAlias = Panel | Polygon | Label


def lay_out(
    position: Position, highlighted: list[int], probs: Mapping[int, float]
) -> tuple[int, int, list[Shape]]:
    """The width, the height and the shapes, from back to front, of a board above a scoreboard.

    `probs` has a probability for each line that is to be shaded.
    """
    rows, cols = position.size
    scoreboard_width = position.players * (_CHIP_WIDTH + _CHIP_GAP) - _CHIP_GAP
    width = max(cols * _BOX + 2 * _MARGIN, scoreboard_width + 4 * _CHIP_GAP)
    scoreboard_top = _MARGIN + rows * _BOX + 24
    shapes = [
        *_board(position, highlighted, probs, ((width - cols * _BOX) / 2, _MARGIN)),
        *_scoreboard(position, ((width - scoreboard_width) / 2, scoreboard_top)),
    ]
    return width, scoreboard_top + _CHIP_HEIGHT + 16, shapes


def position_svg(position: Position, highlighted: list[int], probs: Mapping[int, float]) -> str:
    """The board and the scoreboard, as a whole SVG document."""
    width, height, shapes = lay_out(position, highlighted, probs)
    rows, cols = position.size
    scores = ", ".join(f"{SEATS[seat].name} {score}" for seat, score in enumerate(position.scores))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" '
            'font-family="Helvetica, Arial, sans-serif" text-anchor="middle">',
            f"<title>Dots and Boxes, {rows}x{cols}: {scores}. {status(position)}.</title>",
            *map(_svg_element, [Panel(0, 0, width, height, 0, PAPER), *shapes]),
            "</svg>\n",
        ]
    )


def _svg_element(shape: Shape) -> str:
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


def _board(
    position: Position, highlighted: list[int], probs: Mapping[int, float], origin: Point
) -> Iterator[Shape]:
    rows, cols = position.size

    def at(row: float, col: float) -> Point:
        return origin[0] + col * _BOX, origin[1] + row * _BOX

    def stroke(line: int, radius: float, color: str) -> Panel:
        first, second = line_dots(rows, cols, line)
        return _around(at(*first), at(*second), radius, color)

    for box, owner in enumerate(position.owners):
        if owner is not None:
            row, col = divmod(box, cols)
            color = SEATS[owner].color
            yield Panel(*at(row, col), *at(row + 1, col + 1), 0, _tint(color, 0.25))
            yield _shape(owner, at(row + 0.5, col + 0.5), 12, color)
    for line in range(line_count(rows, cols)):
        if line not in position.lines:
            yield stroke(line, 1, _FAINT)
    for line in sorted(probs, key=probs.__getitem__):  # the likeliest goes on top
        strength = probs[line] / max(probs.values())
        yield stroke(line, 1 + 7 * strength**0.5, _tint(_LIKELY_LINE, 0.15 + 0.85 * strength))
    for line, prob in probs.items():
        if prob >= _LEAST_LABELLED:
            (row, col), (last_row, last_col) = line_dots(rows, cols, line)
            yield Label(at((row + last_row) / 2, (col + last_col) / 2), f"{prob:.0%}", 11, _INK)
    yield from (stroke(line, 2, _INK) for line in position.lines if line not in highlighted)
    for line in highlighted:
        yield stroke(line, 9, _tint(_LAST_LINE, 0.25))
        yield stroke(line, 4, _LAST_LINE)
    for row in range(rows + 1):
        yield Label(at(row, -0.45), str(row + 1), 15, _COORDINATE)
        for col in range(cols + 1):
            yield _around(at(row, col), at(row, col), 5, _INK)
    for col in range(cols + 1):
        yield Label(at(-0.45, col), dot_name((0, col))[0], 15, _COORDINATE)


def _scoreboard(position: Position, origin: Point) -> Iterator[Shape]:
    """A badge with each seat's score. It is filled in for whoever is to move or has won."""
    lit = position.winners or [position.to_move]
    for seat, score in enumerate(position.scores):
        left, top = origin[0] + seat * (_CHIP_WIDTH + _CHIP_GAP), origin[1]
        color, middle = SEATS[seat].color, top + _CHIP_HEIGHT / 2
        fill, shape, ink = (
            (color, PAPER, PAPER) if seat in lit else (_tint(color, 0.15), color, _INK)
        )
        yield Panel(left, top, left + _CHIP_WIDTH, top + _CHIP_HEIGHT, _CHIP_HEIGHT / 2, fill)
        yield _shape(seat, (left + 18, middle), 7, shape)
        yield Label((left + 44, middle), str(score), 18, ink)


def _shape(seat: int, centre: Point, radius: float, color: str) -> Shape:
    shape = SEATS[seat].shape
    if shape == "circle":
        return _around(centre, centre, radius, color)
    if shape == "square":
        return _around(centre, centre, radius * 0.9, color)._replace(radius=radius / 6)
    corners = ((centre[0] + x * radius, centre[1] + y * radius) for x, y in _CORNERS[shape])
    return Polygon(tuple(corners), color)


def _around(first: Point, last: Point, radius: float, color: str) -> Panel:
    """Everything within `radius` of a point, or of a horizontal or vertical segment."""
    return Panel(
        first[0] - radius, first[1] - radius, last[0] + radius, last[1] + radius, radius, color
    )


def _tint(color: str, strength: float) -> str:
    """`color` blended with the background."""
    channels = zip(bytes.fromhex(color[1:]), bytes.fromhex(PAPER[1:]), strict=True)
    return "#" + bytes(round(paper + (ink - paper) * strength) for ink, paper in channels).hex()
