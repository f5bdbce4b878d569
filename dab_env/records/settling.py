"""The owners and the mover of a position, where they follow from what it shows."""

import collections
from collections.abc import Mapping

from dab_env.errors import FormatError
from dab_env.game import Game
from dab_env.positions import closed_boxes
from dab_env.records.reading import Given


def settle(empty: Game, lines: list[int], marks: Mapping[int, int | str], given: Given) -> Game:
    """The game on `empty`'s board. A closed box's mark is its seat, or else an initial."""
    closed = closed_boxes(empty.size, lines)
    owners = _owners({box: marks.get(box, "") for box in closed}, empty.players, given.scores)
    to_move = given.to_move
    if to_move is None:
        # Two boxes that fell to one line earned one move, so only lone boxes can be counted.
        neighbours = [(box, box + empty.cols) for box in closed]
        neighbours += [(box, box + 1) for box in closed if (box + 1) % empty.cols]
        are_lone = all(
            other not in owners
            or (marks.get(box, "") != marks.get(other, "") and {box, other} <= marks.keys())
            for box, other in neighbours
        )
        if len(lines) == empty.line_count:
            to_move = owners[closed[-1]]
        elif are_lone:
            to_move = (len(lines) - len(closed)) % empty.players
        else:
            raise FormatError(
                "whose turn it is does not follow once boxes are taken: "
                "give --to-move coral for the first player, or --to-move blue for the second"
            )
    if max(to_move, *owners.values(), 0) >= empty.players:
        raise FormatError(f"the position has more than {empty.players} players: give --players")
    seats = [owners.get(box) for box in range(empty.rows * empty.cols)]
    return Game.from_lines(empty.size, lines, players=empty.players, owners=seats, to_move=to_move)


def _owners(marks: dict[int, int | str], players: int, scores: list[int] | None) -> dict[int, int]:
    owners = {box: mark for box, mark in marks.items() if isinstance(mark, int)}
    if len(owners) == len(marks):
        return owners
    if scores is None or len(scores) != players or sum(scores) != len(marks):
        raise FormatError(
            f"who owns the closed boxes is not clear: give each of the {players} seats' boxes, "
            f"{len(marks)} in all, as in --scores {len(marks)}{'-0' * (players - 1)}"
        )
    owed = collections.Counter(dict(enumerate(scores)))
    owed.subtract(owners.values())
    # Boxes with one initial go to one seat. Unmarked boxes go one by one, as it matters not which.
    initials = collections.Counter(
        mark for mark in marks.values() if isinstance(mark, str) and mark
    )
    groups = [[box for box in marks if marks[box] == mark] for mark, _ in initials.most_common()]
    for group in groups + [[box] for box in marks if marks[box] == ""]:
        seat = owed.most_common(1)[0][0]
        owed[seat] -= len(group)
        owners.update(dict.fromkeys(group, seat))
    if any(owed.values()):
        raise FormatError("the marks in the boxes do not add up to --scores: correct one of them")
    return owners
