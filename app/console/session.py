"""A match at the terminal: asks people and agents for their lines, and tells what happens."""

import time
from collections.abc import Mapping
from pathlib import Path

from rich.text import Text

from dab_agents.agent import Agent
from dab_app.console.review_screen import ReviewScreen
from dab_app.console.saving import Saver
from dab_app.console.screen import Screen
from dab_app.hint import hint
from dab_app.match import Match, Move
from dab_env._internal.compiling import announcing_compilation
from dab_env.errors import DabError, SettingError, did_you_mean

HELP = """\
Take turns to join two neighbouring dots, across or down. Whoever draws the
fourth side of a box owns it and draws again. Most boxes wins. The last line
drawn is shown doubled.

  A1-B1        draw a line; also a1 b1, or h 0 0 (h or v, row, column, from 0)
  hint         suggest a line, and say why
  undo         take back your last line, and the computer's replies
  review [N]   see who was winning, and the move that lost the game, or move N
  next, back   step through the review
  retry        play again from the position that the review shows
  board        show the board again
  save [FILE]  save the game, for `dab play --load FILE` or `dab analyze FILE`
  help         show this
  quit         leave"""

_COMMANDS = ("help", "hint", "undo", "review", "board", "save", "quit")
_REVIEW_COMMANDS = ("next", "back", "retry")


class ConsoleSession:
    """Runs one match. `agents` holds the agent of each seat that a computer has."""

    def __init__(
        self,
        match: Match,
        agents: Mapping[int, Agent],
        screen: Screen,
        saver: Saver,
        pace: float = 0.0,
        autosave: Path | None = None,
    ) -> None:
        self._match = match
        self._agents = agents
        self._screen = screen
        self._saver = saver
        self._pace = pace
        self._autosave = autosave
        self._has_people = any(player.is_person for player in match.players)
        self._review: ReviewScreen | None = None
        self._retried_from = 0
        self._first_prompt = "Type a line, or help. "

    def run(self) -> None:
        """Plays until the game is over, someone quits or the input ends."""
        rows, cols = self._match.game.size
        self._screen.say(f"Dots and Boxes, {rows}x{cols}.", style="bold")
        if self._has_people:
            self._screen.say("Type a line such as A1-B1, or: ", ", ".join(_COMMANDS), ".")
        self._show_change()
        staying = True
        while staying:
            with announcing_compilation(self._screen.say):
                staying = self._take_turn()

    def _take_turn(self) -> bool:
        seat = self._match.to_move
        if seat is None:
            return self._has_people and self._after_the_game()
        if seat in self._agents:
            self._computer_move(seat)
            return True
        answer = self._screen.ask(f"{self._first_prompt}{self._match.name(seat)}> ")
        self._first_prompt = ""
        return answer is not None and self._run_command(answer)

    def _after_the_game(self) -> bool:
        answer = self._screen.ask("Type review, save or undo, or press Enter to leave> ")
        if answer is None:
            return False
        if _command(answer)[0] in (*_COMMANDS, *_REVIEW_COMMANDS):
            return self._run_command(answer)
        return bool(answer and self._review)  # A typing mistake does not end a review.

    def _computer_move(self, seat: int) -> None:
        started = time.monotonic()
        line = self._agents[seat].choose(self._match.game)
        time.sleep(max(0.0, started + self._pace - time.monotonic()))
        move = self._match.submit(seat, line)
        self._tell(move)
        if self._match.to_move != seat:
            self._show_change()

    def _run_command(self, answer: str) -> bool:
        """Carries out what a person typed, and returns whether they stay."""
        command, argument = _command(answer)
        try:
            match command:
                case "quit":
                    return False
                case "help":
                    self._screen.say(Text(HELP))
                case "board":
                    self._show()
                case "hint":
                    self._screen.say(hint(self._match.game).text)
                case "review":
                    self._show_review(argument)
                case "next" | "back":
                    review = self._open_review()
                    review.show_move(review.shown + (1 if command == "next" else -1))
                case "retry":
                    self._retry()
                case "undo":
                    self._undo()
                case "save":
                    name = argument.removeprefix("!").strip().strip("\"'")
                    path = self._saver.save(self._match, name, replace=argument.startswith("!"))
                    self._screen.say(f"Saved to {path}.")
                case _ if answer:
                    self._draw(answer)
        except DabError as error:
            self._screen.say(f"{error}.", style="yellow")
        return True

    def _draw(self, answer: str) -> None:
        if answer.isalpha() and (guess := did_you_mean(answer.lower()[:20], _COMMANDS, 0.7)):
            raise SettingError(f"{answer!r} is not a line{guess}")
        move = self._match.submit(self._match.game.to_move, answer)
        self._tell(move)
        self._show_change()

    def _undo(self) -> None:
        game = self._match.game
        names = [game.line_name(move.line) for move in self._match.undo()]
        self._retried_from = min(self._retried_from, len(self._match.history))
        self._screen.say(f"Took back {', '.join(names)}.")
        self._show_change()

    def _show_review(self, number: str) -> None:
        if number and not (number.isdecimal() and len(number) <= 3):
            raise SettingError("review takes the number of a move, as in `review 12`")
        review = self._review or ReviewScreen(self._match, self._screen, self._retried_from)
        self._review = review
        if number:
            review.show_move(int(number) - 1)
        else:
            review.show_summary()

    def _open_review(self) -> ReviewScreen:
        if self._review is None:
            raise SettingError("type review first")
        return self._review

    def _retry(self) -> None:
        """The second try is a game of its own, so it is not saved over the first."""
        self._match = self._open_review().before_shown_move()
        self._retried_from = len(self._match.history)
        self._screen.say(f"Playing again from move {self._retried_from + 1}.")
        if self._autosave:
            self._screen.say(f"{self._autosave} keeps the first game. Type save to keep this one.")
        self._saver, self._autosave = Saver(), None
        self._show_change()

    def _tell(self, move: Move) -> None:
        taken = ("", " and takes a box", " and takes two boxes")[move.closed]
        mover = self._screen.seat(move.seat, self._match.name(move.seat))
        self._screen.say(mover, f" draws {self._match.game.line_name(move.line)}{taken}.")
        if move.double_cross and move.seat in self._agents:
            self._screen.say(move.double_cross, style="italic")

    def _show_change(self) -> None:
        self._review = None
        if self._autosave:
            try:
                self._saver.save(self._match, str(self._autosave), replace=True)
            except DabError as error:
                self._screen.say(f"{error}.", style="yellow")
        self._show()

    def _show(self) -> None:
        game = self._match.game
        self._screen.board(game)
        labels = [
            self._match.name(seat) + ("" if player.is_person else f" ({player})")
            for seat, player in enumerate(self._match.players)
        ]
        for seat, score in enumerate(game.scores):
            entry = self._screen.seat(seat, f"{labels[seat]:<{max(map(len, labels))}} {score:>3} ")
            if seat == self._match.to_move:
                entry.stylize("bold reverse")
                self._screen.say("> ", entry, " to move")
            else:
                self._screen.say("  ", entry)
        if result := self._match.result:
            self._screen.say(Text("\n"), f"Game over. {result}", style="bold")


def _command(answer: str) -> tuple[str, str]:
    """The first word, in lower case, and the rest. Only `save` and `review` take more."""
    word, _, rest = answer.replace("\t", " ").partition(" ")
    word = word.lower()
    if word in ("save", "save!"):
        return "save", word.removeprefix("save") + rest.strip()
    if word == "review":
        return word, rest.strip()
    return ("" if rest else word), ""
