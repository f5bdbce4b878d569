"""Each seat's name and appearance. Shapes tell the seats apart for those who cannot see colour."""

from typing import NamedTuple

from dab_env.positions import Position


class Seat(NamedTuple):
    """One seat. `color` is `#rrggbb`, and is legible on light and dark backgrounds."""

    name: str
    color: str
    shape: str
    symbol: str
    ascii_symbol: str


SEATS = (
    Seat("Coral", "#ee5d50", "circle", "●", "O"),
    Seat("Blue", "#3584e4", "square", "■", "X"),
    Seat("Green", "#26a269", "triangle", "▲", "^"),
    Seat("Gold", "#d99a06", "diamond", "◆", "*"),
)
"""How each seat is named and drawn, in the order of play."""


def status(position: Position) -> str:
    """Who is to move, or who has won."""
    if not position.winners:
        return f"{SEATS[position.to_move].name} to move"
    *others, last = (SEATS[seat].name for seat in position.winners)
    return f"{', '.join(others)} and {last} share first place" if others else f"{last} wins"
