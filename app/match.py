"""A match in progress: who sits where, whose turn it is, and what happened. It does no I/O.

Whoever runs the match asks people and agents for their lines, and submits them here.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, SupportsIndex

from dab_app.explanations import DoubleCross, boxes, double_cross
from dab_arena.reports import counted
from dab_env.errors import IllegalMoveError
from dab_env.game import Game
from dab_env.geometry import Size
from dab_env.records import format_record
from dab_env.seats import SEATS

HUMAN = "human"


class Player(NamedTuple):
    """Who has a seat: the computer `agent` of that name, or else a person, who may have a name."""

    agent: str | None = None
    name: str = ""

    @classmethod
    def parse(cls, text: str) -> "Player":
        """`human` and `human:Ann` are people. Anything else is taken for an agent's name."""
        word, _, name = text.partition(":")
        return cls(name=name.strip()) if word.strip().lower() == HUMAN else cls(text.strip())

    @property
    def is_person(self) -> bool:
        """Whether a person chooses this seat's lines."""
        return self.agent is None

    def __str__(self) -> str:
        if self.agent is not None:
            return self.agent
        return f"{HUMAN}:{self.name}" if self.name else HUMAN


class Move(NamedTuple):
    """A line that a seat drew, and how many boxes it closed."""

    seat: int
    line: int
    closed: int
    double_cross: str | None = None
    """One sentence that explains the move, if it was a double-cross."""


class Match:
    """One game among two to four players, after `moves` from the empty board or from `start`."""

    def __init__(
        self,
        size: Size,
        players: Sequence[Player],
        moves: Iterable[str | SupportsIndex] = (),
        start: str | Game | None = None,
    ) -> None:
        self._game = Game(size, len(players), start=start)
        self.players = tuple(players)
        self._history: list[Move] = []
        for move in moves:
            self.submit(self._game.to_move, move)

    def submit(self, seat: int, move: str | SupportsIndex) -> Move:
        """Draws a line for `seat`. If that raises a DabError, nothing has changed."""
        game = self._game
        if not game.over and seat != game.to_move:
            raise IllegalMoveError(f"it is {self.name(game.to_move)}'s turn")
        line = game.line(move)
        cross = double_cross(game, line)
        closed = game.play(line)
        explanation = cross and self._explain(seat, cross)
        self._history.append(Move(seat, line, closed, explanation))
        return self._history[-1]

    def undo(self) -> list[Move]:
        """Takes back the last line that a person drew and all after it, and returns those moves."""
        if not self.can_undo:
            raise IllegalMoveError("there is no move to undo")
        undone: list[Move] = []
        while not undone or not self.players[undone[0].seat].is_person:
            self._game.undo()
            undone.insert(0, self._history.pop())
        return undone

    def name(self, seat: int) -> str:
        """What sentences call a seat: its player's own name, or else its colour."""
        return self.players[seat].name or SEATS[seat].name

    def record(self) -> str:
        """The text of the game's record."""
        return format_record(self._game, [str(player) for player in self.players])

    @property
    def game(self) -> Game:
        """A copy of the game, for an agent to think about or a screen to draw."""
        return self._game.copy()

    @property
    def history(self) -> tuple[Move, ...]:
        """The moves so far, in order."""
        return tuple(self._history)

    @property
    def over(self) -> bool:
        """Whether every line is drawn."""
        return self._game.over

    @property
    def to_move(self) -> int | None:
        """The seat that draws next, or None once the game is over."""
        return None if self._game.over else self._game.to_move

    @property
    def can_undo(self) -> bool:
        """Whether a person has drawn a line."""
        return any(self.players[move.seat].is_person for move in self._history)

    @property
    def result(self) -> str | None:
        """A sentence that says who won, or None until the game is over."""
        if not self._game.over:
            return None
        *others, last = map(self.name, self._game.winners)
        best, runner_up, *_ = sorted(self._game.scores, reverse=True)
        won = counted(best, "box")
        if others:
            return f"{', '.join(others)} and {last} share first place, with {won} each."
        if self._game.players == 2:
            return f"{last} wins, {won} to {runner_up}."
        return f"{last} wins with {won}."

    @property
    def recent_double_cross(self) -> str | None:
        """The explanation of the last double-cross, until its player moves again."""
        moved_since = set()
        for move in reversed(self._history):
            if move.double_cross and not self.over:
                return None if move.seat in moved_since else move.double_cross
            moved_since.add(move.seat)
        return None

    def _explain(self, seat: int, cross: DoubleCross) -> str:
        """Describes the double-cross that `seat` has just drawn."""
        game, duty = self._game, cross.must_then
        if game.players > 2:
            duty += f" before {self.name((game.to_move + 1) % game.players)} moves"
        return (
            f"{self.name(seat)} double-crosses, leaving {boxes(cross.boxes)} so that "
            f"{self.name(game.to_move)}, after taking them, must {duty}."
        )
