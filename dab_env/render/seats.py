"""What each seat is called and how it looks. A shape tells them apart where colour cannot."""

from typing import NamedTuple

from dab_env.game import Game


class Seat(NamedTuple):
    """One seat's looks. `color` is `#rrggbb`, and shows on light and dark backgrounds."""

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


def status(game: Game) -> str:
    """Who is to move, or who has won."""
    if not game.over:
        return f"{SEATS[game.to_move].name} to move"
    *others, last = (SEATS[seat].name for seat in game.winners)
    return f"{', '.join(others)} and {last} share first place" if others else f"{last} wins"
