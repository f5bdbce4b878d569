"""The board for a terminal. A rich console shows it in colour, and `str()` gives it plain."""

from typing import NamedTuple

from rich.text import Text

from dab_env.game import Game
from dab_env.geometry import Dot, line_between
from dab_env.notation import dot_name
from dab_env.render.seats import SEATS, status


class _Glyphs(NamedTuple):
    dot: str
    across: str
    down: str
    last_across: str
    last_down: str


_UNICODE = _Glyphs("•", "───", "│", "═══", "║")
_ASCII = _Glyphs("+", "---", "|", "===", "#")
_MARGIN = 4


def board_text(game: Game, ascii_only: bool = False) -> Text:
    """The board with its coordinates. The last line drawn is doubled."""
    glyphs = _ASCII if ascii_only else _UNICODE
    last_move, owners, undrawn = game.moves[-1:], game.owners, game.mask()

    def line(first: Dot, second: Dot, glyph: str, last_glyph: str) -> Text:
        number = line_between(game.rows, game.cols, first, second)
        if undrawn[number]:
            return Text(" " * len(glyph))
        return Text(last_glyph, "bold magenta") if number in last_move else Text(glyph)

    def box(row: int, col: int) -> Text:
        owner = owners[row * game.cols + col]
        if owner is None:
            return Text("   ")
        return Text(f" {_symbol(owner, ascii_only)} ", f"bold #ffffff on {SEATS[owner].color}")

    def dots_row(row: int) -> Text:
        text = Text.assemble((f"{row + 1:>2}".ljust(_MARGIN), "dim"), glyphs.dot)
        for col in range(game.cols):
            text += line((row, col), (row, col + 1), glyphs.across, glyphs.last_across) + glyphs.dot
        return text

    def boxes_row(row: int) -> Text:
        text = Text(" " * _MARGIN)
        for col in range(game.cols + 1):
            text += line((row, col), (row + 1, col), glyphs.down, glyphs.last_down)
            if col < game.cols:
                text += box(row, col)
        text.rstrip()
        return text

    letters = "   ".join(dot_name((0, col))[0] for col in range(game.cols + 1))
    rows = [Text(" " * _MARGIN + letters, "dim"), dots_row(0)]
    for row in range(game.rows):
        rows += boxes_row(row), dots_row(row + 1)
    return Text("\n", no_wrap=True).join(rows)


def status_text(game: Game, ascii_only: bool = False) -> Text:
    """One line: each seat's boxes, and who is to move or who has won."""
    scores = [
        Text(f"{_symbol(seat, ascii_only)} {SEATS[seat].name} {score}", SEATS[seat].color)
        for seat, score in enumerate(game.scores)
    ]
    return Text("   ").join([*scores, Text(status(game), "bold")])


def _symbol(seat: int, ascii_only: bool) -> str:
    return SEATS[seat].ascii_symbol if ascii_only else SEATS[seat].symbol
