"""A position laid out as a few kinds of shape, so that the image and the SVG look the same."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from dab_env.game import Game
from dab_env.geometry import Dot, line_dots
from dab_env.notation import dot_name
from dab_env.render.seats import SEATS

Point: TypeAlias = tuple[float, float]

PAPER = "#fffdf8"
_INK = "#2b2d42"
_FAINT = "#ece8df"
_COORDINATE = "#77798a"
_LAST_LINE = "#a21caf"

_BOX = 56
_MARGIN = 48
_CHIP_WIDTH, _CHIP_HEIGHT, _CHIP_GAP = 66, 32, 8

_CORNERS = {
    "triangle": ((0, -1.1), (1.15, 0.9), (-1.15, 0.9)),
    "diamond": ((0, -1.25), (1.1, 0), (0, 1.25), (-1.1, 0)),
}


class Panel(NamedTuple):
    """A rectangle with rounded corners, which may be round enough to be a disc or a stroke."""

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


class Scene(NamedTuple):
    """Shapes on PAPER, the lowest first. The size depends only on the board and player count."""

    width: int
    height: int
    shapes: list[Shape]


def lay_out(game: Game) -> Scene:
    """The board with its coordinates, above the scoreboard."""
    scoreboard_width = game.players * (_CHIP_WIDTH + _CHIP_GAP) - _CHIP_GAP
    width = max(game.cols * _BOX + 2 * _MARGIN, scoreboard_width + 4 * _CHIP_GAP)
    scoreboard_top = _MARGIN + game.rows * _BOX + 24
    shapes = [
        *_board(game, ((width - game.cols * _BOX) / 2, _MARGIN)),
        *_scoreboard(game, ((width - scoreboard_width) / 2, scoreboard_top)),
    ]
    return Scene(width, scoreboard_top + _CHIP_HEIGHT + 16, shapes)


def _board(game: Game, origin: Point) -> Iterator[Shape]:
    def at(row: float, col: float) -> Point:
        return origin[0] + col * _BOX, origin[1] + row * _BOX

    def stroke(dots: tuple[Dot, Dot], radius: float, color: str) -> Panel:
        return _around(at(*dots[0]), at(*dots[1]), radius, color)

    for box, owner in enumerate(game.owners):
        if owner is not None:
            row, col = divmod(box, game.cols)
            color = SEATS[owner].color
            yield Panel(*at(row, col), *at(row + 1, col + 1), 0, _tint(color, 0.25))
            yield _shape(owner, at(row + 0.5, col + 0.5), 12, color)
    undrawn, moves = game.legal_moves(), game.moves
    set_up = sorted(set(range(game.line_count)).difference(undrawn, moves))
    for line in undrawn:
        yield stroke(line_dots(*game.size, line), 1, _FAINT)
    for line in set_up + moves[:-1]:
        yield stroke(line_dots(*game.size, line), 2, _INK)
    for line in moves[-1:]:
        yield stroke(line_dots(*game.size, line), 9, _tint(_LAST_LINE, 0.25))
        yield stroke(line_dots(*game.size, line), 4, _LAST_LINE)
    for row in range(game.rows + 1):
        yield Label(at(row, -0.45), str(row + 1), 15, _COORDINATE)
        for col in range(game.cols + 1):
            yield _around(at(row, col), at(row, col), 5, _INK)
    for col in range(game.cols + 1):
        yield Label(at(-0.45, col), dot_name((0, col))[0], 15, _COORDINATE)


def _scoreboard(game: Game, origin: Point) -> Iterator[Shape]:
    """A chip for each seat, filled for whoever is to move or has won."""
    lit = game.winners or [game.to_move]
    for seat, score in enumerate(game.scores):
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
    """Everything within `radius` of a point, or of a level or upright segment."""
    return Panel(
        first[0] - radius, first[1] - radius, last[0] + radius, last[1] + radius, radius, color
    )


def _tint(color: str, strength: float) -> str:
    """`color` thinned out on PAPER."""
    channels = zip(bytes.fromhex(color[1:]), bytes.fromhex(PAPER[1:]), strict=True)
    return "#" + bytes(round(paper + (ink - paper) * strength) for ink, paper in channels).hex()
