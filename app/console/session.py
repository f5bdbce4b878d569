"""A match at the terminal: asks people and agents for their lines, and tells what happens."""

import difflib
import time
from collections.abc import Mapping
from pathlib import Path

from rich.text import Text

from dab_agents.agent import Agent
from dab_app.console.saving import Saver
from dab_app.console.screen import Screen
from dab_app.hint import hint
from dab_app.match import Match, Move
from dab_env._internal.compiling import announcing_compilation
from dab_env.errors import DabError

HELP = """\
Take turns to join two neighbouring dots, across or down. Whoever draws the
fourth side of a box owns it and draws again. Most boxes wins. The last line
drawn is shown doubled.

  A1-B1        draw a line; also a1 b1, or h 0 0 (h or v, row, column, from 0)
  hint         suggest a line
  undo         take back your last line, and the computer's replies
  board        show the board again
  save [FILE]  save the game, for `dab play --load FILE` or `dab analyze FILE`
  help         show this
  quit         leave"""

_COMMANDS = ("help", "hint", "undo", "board", "save", "quit")
_ALIASES = {"?": "help", "q": "quit", "exit": "quit"}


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
        answer = self._screen.ask(f"{self._match.name(seat)}> ")
        return answer is not None and self._run_command(answer)

    def _after_the_game(self) -> bool:
        answer = self._screen.ask("Type save or undo, or press Enter to leave> ")
        return answer is not None and _command(answer)[0] in _COMMANDS and self._run_command(answer)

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
        close = difflib.get_close_matches(answer.lower()[:20], _COMMANDS, 1, cutoff=0.7)
        if close and answer.isalpha():
            self._screen.say(f"{answer!r} is not a line: did you mean {close[0]}?", style="yellow")
            return
        move = self._match.submit(self._match.game.to_move, answer)
        self._tell(move)
        self._show_change()

    def _undo(self) -> None:
        game = self._match.game
        names = [game.line_name(move.line) for move in self._match.undo()]
        self._screen.say(f"Took back {', '.join(names)}.")
        self._show_change()

    def _tell(self, move: Move) -> None:
        taken = ("", " and takes a box", " and takes two boxes")[move.closed]
        mover = self._screen.seat(move.seat, self._match.name(move.seat))
        self._screen.say(mover, f" draws {self._match.game.line_name(move.line)}{taken}.")
        if move.double_cross and move.seat in self._agents:
            self._screen.say(move.double_cross, style="italic")

    def _show_change(self) -> None:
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
    """The first word, in lower case, and the rest. Only `save` takes anything more."""
    word, _, rest = answer.replace("\t", " ").partition(" ")
    word = word.lower()
    if word in ("save", "save!"):
        return "save", word.removeprefix("save") + rest.strip()
    return ("" if rest else _ALIASES.get(word, word)), ""
