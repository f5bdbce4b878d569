"""What the pages are told about a room. It is the same for all of them, and holds no secret."""

from collections.abc import Sequence
from typing import Any

from dab_app.match import Move
from dab_app.web.room import Presence, Room, label_of


def room_view(room: Room, presence: Presence) -> dict[str, Any]:
    """The whole state, so that a page which missed messages needs only the latest."""
    match = room.match
    snapshot = match.snapshot()
    view = {
        "type": "room",
        "code": room.code,
        "online": room.online,
        "size": room.size,
        "phase": room.phase,
        "host": next(iter(room.seats_of(room.acting_host(presence))), None),
        "host_is_gone": presence.host_is_gone,
        "rematches": room.rematches,
        "first": room.first,
        "seats": [
            {
                "name": match.name(number),
                "person": seat.key is not None,
                "computer": seat.computer,
                "connected": seat.key in presence.keys,
                "stand_in": label_of(computer) if seat.key and computer else None,
            }
            for number, (seat, computer) in enumerate(zip(room.seats, room.computers, strict=True))
        ],
        "moves": snapshot.moves,
        "owners": snapshot.owners,
        "scores": snapshot.scores,
        "to_move": snapshot.to_move,
        "last_mover": snapshot.last_move.seat if snapshot.last_move else None,
        "winners": snapshot.winners,
        "note": None if match.over else _standing_double_cross(match.history),
        "record": match.record() if match.over else None,
    }
    if not room.online:
        view["can_undo"] = match.can_undo
        view["chains"] = [chain._asdict() for chain in match.game.chains()]
    return view


def _standing_double_cross(history: Sequence[Move]) -> str | None:
    """A double-cross stays explained until its player moves again, so there is time to read it."""
    moved_since = set()
    for move in reversed(history):
        if move.double_cross:
            return None if move.seat in moved_since else move.double_cross
        moved_since.add(move.seat)
    return None
