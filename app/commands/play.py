"""`dab play`: a game in the terminal."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from dab_agents.agent import Agent
from dab_agents.names import KINDS, runs_code
from dab_app.commands.flags import (
    BoardSize,
    File,
    Number,
    Scores,
    Seat,
    Start,
    Switch,
    Words,
    parse_flags,
)
from dab_app.console.saving import Saver
from dab_app.console.screen import Screen
from dab_app.console.session import ConsoleSession
from dab_app.match import HUMAN, Match, Player
from dab_app.varied_opening import opponent_for_people
from dab_env._internal.compiling import announcing_compilation
from dab_env._internal.files import check_writable
from dab_env._internal.seeds import draw_seeds, generator
from dab_env.errors import SettingError, UnknownAgentError, number_between
from dab_env.geometry import MAX_PLAYERS, MAX_SIDE, Size, check_players
from dab_env.positions import parse_position
from dab_env.records import GameRecord, format_record, read_record

_FIRST_GAME_SIZE = 3
_DEFAULT_SIZE = 5
_DEFAULT_OPPONENT = "medium"
_LONGEST_PACE = 60


@dataclass(frozen=True)
class Flags:
    """Play Dots and Boxes in the terminal. With no names, you play Medium on 3x3."""

    names: Annotated[Words, tyro.conf.arg(metavar="NAME ...")] = ()
    """One for each of 2 to 4 seats: human, human:NAME, easy, medium, hard, ppo, expert..."""
    size: BoardSize = None
    """Boxes a side, or rows and columns such as 3x5. With names it is 5, or a network's own."""
    players: Number = None
    """How many seats, when no names are given. You take the first and Medium the rest."""
    start: Start = None
    """Begin with lines drawn: swedish, icelandic, or a position's text."""
    load: File = None
    """Carry on from a saved game, a list of moves or a position."""
    to_move: Seat = None
    """Whose turn it is in a loaded diagram that does not show it: coral (first) or blue."""
    scores: Scores = None
    """Each seat's boxes in a loaded diagram that does not show their owners, such as 2-1."""
    game: Number = None
    """Which game to load, from 1, if the file holds several."""
    save: File = None
    """Keep the game's record in this file as it is played."""
    seed: Number = None
    """Makes the computers' choices repeatable."""
    pace: float = 0.4
    """The least seconds that a computer takes over a move, in a terminal."""
    ascii: Switch = False
    """Draw with plain ASCII, even if the terminal claims more."""


def main(arguments: Sequence[str]) -> None:
    """Sets up the match that the command line describes, and plays it."""
    flags = parse_flags(Flags, "dab play", arguments)
    _check(flags)
    screen, saver = Screen(flags.ascii), Saver()
    with contextlib.ExitStack() as cleanup:
        with announcing_compilation(screen.say):
            match = _loaded_match(flags, flags.load, saver) if flags.load else _new_match(flags)
            if flags.save:
                check_writable(flags.save, overwrite=saver.owns(flags.save))
            agents = _agents(match, flags.seed, cleanup)
            if flags.size is None and not (flags.load or ":" in (flags.start or "")):
                match = _on_the_agents_board(match, agents, flags.start)
            for agent in agents.values():
                agent.check(match.game.size, len(match.players))
            Match(1, [Player(), Player()], [0]).undo()  # Compiles the rules before the prompt.
        pace = flags.pace if screen.is_terminal else 0.0
        try:
            ConsoleSession(match, agents, screen, saver, pace, flags.save).run()
        except KeyboardInterrupt:
            screen.say()
            raise


def _check(flags: Flags) -> None:
    count = len(flags.names)
    if count == 1 or count > MAX_PLAYERS:
        raise SettingError(
            f"a game has 2 to {MAX_PLAYERS} players, not {count}: "
            "give one name for each seat, as in `dab play human hard`"
        )
    if flags.players is not None and count not in (0, check_players(flags.players)):
        raise SettingError(f"--players is {flags.players}, but {count} names are given: drop it")
    number_between("--pace", flags.pace, 0, _LONGEST_PACE)
    about_a_file = {"--game": flags.game, "--to-move": flags.to_move, "--scores": flags.scores}
    for flag, value in about_a_file.items():
        if value is not None and flags.load is None:
            raise SettingError(f"{flag} is about a file's game: name the file with --load")
    if flags.start is not None and flags.load is not None:
        raise SettingError("--start and --load both say where to begin: give one of them")


def _new_match(flags: Flags) -> Match:
    size: Size = _DEFAULT_SIZE if flags.names else _FIRST_GAME_SIZE
    players, person = 2, 0
    if flags.start is not None and ":" in flags.start:
        size, players, _, _, person = parse_position(flags.start)
    names = flags.names or _one_against_the_computer(flags.players or players, person)
    seats = list(map(Player.parse, names))
    return Match(size if flags.size is None else flags.size, seats, start=flags.start)


def _loaded_match(flags: Flags, path: Path, saver: Saver) -> Match:
    record = read_record(
        path,
        flags.size,
        len(flags.names) or flags.players,
        flags.game,
        to_move=flags.to_move,
        scores=flags.scores,
    )
    # Saving over a spreadsheet, or over a file of many games, would lose what else it holds.
    if not record.note and path.is_file() and path.read_bytes() == format_record(*record).encode():
        saver.adopt(path)
    players = list(map(Player.parse, flags.names)) or _recorded_players(record)
    return Match(record.game.size, players, record.game.moves, record.game.start)


def _recorded_players(record: GameRecord) -> list[Player]:
    if not record.seats:
        names = _one_against_the_computer(record.game.players, record.game.to_move)
        return list(map(Player.parse, names))
    players = []
    for name in record.seats:
        kind = name.partition(":")[0].strip().lower()
        if kind != HUMAN and runs_code(name):
            raise SettingError(
                f"the record names {name!r}, and a file may not start a program: "
                "give a name for each seat, as in `dab play human hard --load FILE`"
            )
        players.append(Player.parse(name) if kind in (HUMAN, *KINDS) else Player(name=name))
    return players


def _one_against_the_computer(players: int, person: int = 0) -> list[str]:
    return [HUMAN if seat == person else _DEFAULT_OPPONENT for seat in range(players)]


def _agents(match: Match, seed: int | None, cleanup: contextlib.ExitStack) -> dict[int, Agent]:
    seeds = draw_seeds(generator(seed), len(match.players)).tolist()
    agents = {}
    for seat, player in enumerate(match.players):
        if player.agent is not None:
            try:
                agents[seat] = cleanup.enter_context(opponent_for_people(player.agent, seeds[seat]))
            except UnknownAgentError as error:
                raise SettingError(f"{error}, or {HUMAN} for a person") from None
    return agents


def _on_the_agents_board(match: Match, agents: dict[int, Agent], start: str | None) -> Match:
    """The match, moved to another size if the agents play only that one, as a network may."""

    def can_play(size: Size) -> bool:
        try:
            for agent in agents.values():
                agent.check(size, len(match.players))
        except SettingError:
            return False
        return True

    if can_play(match.game.size):
        return match
    sizes = list(filter(can_play, itertools.product(range(1, MAX_SIDE + 1), repeat=2)))
    return Match(sizes[0], match.players, start=start) if len(sizes) == 1 else match
