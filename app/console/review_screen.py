"""A review in the terminal: a chart of who was winning, and one move at a time on the board."""

from dab_app.console.screen import Screen
from dab_app.match import Match
from dab_app.review import Step, review
from dab_env.errors import SettingError

_SECONDS = 5.0
_MOVES_A_ROW = 60
_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "0123456789"
_LABEL_WIDTH = 16


class ReviewScreen:
    """The review of a match as it stands now. `shown` is the index of the move on the screen."""

    def __init__(self, match: Match, screen: Screen, first_step: int) -> None:
        """`first_step` is the index of the move at which a second try began."""
        if len(match.history) <= first_step:
            raise SettingError("there is no move to review yet")
        self._match, self._screen = match, screen
        self._names = [match.name(seat) for seat in range(len(match.players))]
        screen.say("Reviewing the game...")
        people = [seat for seat, player in enumerate(match.players) if player.is_person]
        self._review = review(match.game, self._names, _SECONDS, people, first_step)
        self.shown = 0

    def show_summary(self) -> None:
        """Shows the chart, the verdict and the key move."""
        self._screen.say("Each player's chance to win before each move:", style="bold")
        for first in range(0, len(self._review.steps), _MOVES_A_ROW):
            self._show_chart(first)
        self._screen.say("= exact   ~ an estimate   ^ the key move   ! the deciding move")
        self._screen.paragraph(self._review.verdict, style="bold")
        self.show_move(self._review.key_step or 0)

    def show_move(self, index: int) -> None:
        """Shows the board before a move, and what that move was worth."""
        steps = self._review.steps
        if not 0 <= index < len(steps):
            raise SettingError(f"the moves go from 1 to {len(steps)}")
        self.shown, step = index, steps[index]
        game = self.before_shown_move().game
        self._screen.board(game)
        self._screen.paragraph(step.outlook)
        drew = f"Move {index + 1}: {self._names[step.seat]} drew {game.line_name(step.line)}."
        self._screen.paragraph(f"{drew} {step.comment}")
        self._screen.say("Type next, back, review NUMBER, or retry to play from here.", style="dim")

    def before_shown_move(self) -> Match:
        """A new match, in the position on the screen."""
        game = self._match.game
        return Match(game.size, self._match.players, game.moves[: self.shown], game.start)

    def _show_chart(self, first: int) -> None:
        steps = self._review.steps[first : first + _MOVES_A_ROW]
        for seat, name in enumerate(self._names):
            label = self._screen.seat(seat, f"{name[: _LABEL_WIDTH - 3]:<{_LABEL_WIDTH - 2}}")
            self._screen.say(label, "".join(self._bar(step, seat) for step in steps).rstrip())
        special = {self._review.deciding_step: "!", self._review.key_step: "^"}
        marks = (
            special.get(index, "=" if step.exact else "~")
            for index, step in enumerate(steps, first)
        )
        numbers = (f"{index + 1:<10}" for index in range(first, first + len(steps), 10))
        for row in (marks, numbers):
            self._screen.say(" " * _LABEL_WIDTH, "".join(row).rstrip())

    def _bar(self, step: Step, seat: int) -> str:
        """With three or four players, only the mover's chance is known."""
        if seat != step.seat and len(self._names) > 2:
            return " "
        chance = step.win_probability if seat == step.seat else 1 - step.win_probability
        bars = _ASCII_BARS if self._screen.ascii_only else _BARS
        return bars[min(int(chance * len(bars)), len(bars) - 1)]
