"""`dab tournament`: rank agents by playing them against each other."""

import contextlib
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

from dab_agents.names import parse_name, runs_code
from dab_app.commands.flags import (
    Agents,
    BoardSize,
    File,
    Folder,
    Name,
    Number,
    Seconds,
    Start,
    Switch,
    parse_flags,
)
from dab_app.commands.outputs import check_files, publish
from dab_arena import Results, run_tournament
from dab_arena.tournaments.journal import has_games, read_header
from dab_arena.tournaments.plan import SETTINGS
from dab_arena.tournaments.results import FORMAT
from dab_env._internal.escaping import printable, shell_command
from dab_env._internal.file_kinds import PLOT, STANDINGS
from dab_env._internal.progress import progress_bar
from dab_env._internal.waiting import handling
from dab_env.errors import DabError, SettingError
from dab_env.positions import parse_position
from dab_env.rewards import BUILT_IN as BUILT_IN_REWARDS

_SECONDS_WORTH_RESUMING = 30


@dataclass
class Flags:
    """Ranks agents by playing every line-up of them, with the seats rotated.

    A name may repeat, as in `dab tournament hard medium medium --players 3`.
    """

    names: tyro.conf.Positional[Agents] = ()
    """random, easy, medium, hard, exact:lines=N, ppo[:PATH], ppo-only, mcts[:PATH], expert,
    py:MOD:FACTORY, engine:CMD"""
    size: BoardSize = None
    """Boxes a side, or rows and columns such as 3x5. (default: 5)"""
    players: Number = None
    """Seats in each game, from 2 to 4. (default: 2)"""
    games: Number = None
    """Games for each line-up, rounded up to whole seat rotations. (default: 200)"""
    seed: Number = None
    """One seed gives one set of games. (default: 0)"""
    opening: Number = None
    """Random safe lines that start each game; 0 for none. (default: a twelfth of the lines)"""
    gauntlet: Switch = False
    """Only the first agent meets each of the others, which fill the other seats."""
    panel: Agents = ()
    """Each agent meets each of these and no other, so up to 500 can be rated. Give it last."""
    payoffs: Switch = False
    """Play every seating of the agents --games times, and give each seat's share in each."""
    start: Start = None
    """Begin every game from swedish, icelandic, or a position's text."""
    reward: Name = None
    """Score by win, boxes, rank, teams, misere or py:FILE.py:FUNCTION. (default: win)"""
    sequential: Switch = False
    """Stop once one of two agents is shown stronger, or after --games (by default 10,000)."""
    mistakes: Switch = False
    """Count each agent's mistakes by phase, with the exact solver. Two players only."""
    seconds: Seconds = None
    """Time a move for expert, engine: and py: agents. (default: 1, and 5 for py:)"""
    jobs: int = 1
    """Cores to use. The results are the same for any number."""
    json: File = None
    """Write all the results as JSON."""
    csv: File = None
    """Write the standings as CSV."""
    plot: File = None
    """Draw the ratings and the cross table, or the payoffs, as .png, .svg or .pdf."""
    records: Folder = None
    """Write every game as a record that `dab analyze` reads."""
    journal: File = None
    """Keep the games here as they finish. (default: a temporary file, kept unless all goes well)"""
    resume: File = None
    """Continue the tournament in this journal."""


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(Flags, "dab tournament", arguments)
    if flags.journal and flags.resume:
        raise SettingError("--resume goes on with the journal that it names: leave out --journal")
    check_files(flags, json=FORMAT, csv=STANDINGS, plot=PLOT)
    settings = _settings(flags)
    with handling(signal.default_int_handler, signal.SIGTERM), _journal(flags, settings) as journal:
        results = _play(settings | {"jobs": flags.jobs, "records": flags.records}, journal)
        publish(results, flags)
    if results.forfeited_games == results.games:
        raise DabError("every game was forfeited: the report gives the causes")


def _settings(flags: Flags) -> dict[str, Any]:
    """What the flags say, over what the journal says if one is resumed."""
    given = {name: getattr(flags, name) for name in SETTINGS}
    settings = {name: value for name, value in given.items() if value is not getattr(Flags, name)}
    if flags.start and ":" in flags.start:
        position = parse_position(flags.start)
        settings = {"size": position.size, "players": position.players} | settings
    if not flags.resume:
        return settings
    stored = read_header(flags.resume).settings
    from_file = {key: value for key, value in stored.items() if key not in settings}
    if _code_arguments(from_file) != ([], []):
        command = _resume_command(flags, flags.resume, stored)
        raise SettingError(
            f"{flags.resume} names agents or a reward that run code, and a file may not start a "
            f"program. If you trust them, name them yourself:\n  {command}"
        )
    return stored | settings


def _play(settings: dict[str, Any], journal: Path) -> Results:
    """A long tournament prints its journal's path while it runs, in case it is killed."""
    names = settings.pop("names", ())
    with progress_bar("Games") as bar:
        notice = f"The games so far are in {journal}"
        reminder = threading.Timer(_SECONDS_WORTH_RESUMING, bar.say, [notice])
        try:
            reminder.start()
            return run_tournament(names, **settings, journal=journal, progress=bar.count)
        finally:
            reminder.cancel()


@contextlib.contextmanager
def _journal(flags: Flags, settings: dict[str, Any]) -> Iterator[Path]:
    """Every tournament has a journal, so that even an unplanned stop loses no finished game."""
    path = named = flags.resume or flags.journal
    if path is None:
        descriptor, name = tempfile.mkstemp(prefix="dab-tournament-", suffix=".jsonl")
        os.close(descriptor)
        path = Path(name)
    is_kept = named is not None
    try:
        yield path
    except BaseException as error:
        # With a named journal, a DabError may mean that it is the wrong file.
        if not (named and isinstance(error, DabError | BrokenPipeError)) and has_games(path):
            is_kept, command = True, _resume_command(flags, path, settings)
            print(f"Stopped. The finished games are kept. To go on:\n  {command}", file=sys.stderr)
        raise
    finally:
        if not is_kept:
            path.unlink(missing_ok=True)


def _resume_command(flags: Flags, journal: Path, settings: dict[str, Any]) -> str:
    for name in (*settings["names"], *settings.get("panel", ())):
        parse_name(name)  # A name from a journal must not pass for a flag.
    options = ["--resume", str(journal)]
    for flag in ("jobs", "json", "csv", "plot", "records"):
        if (value := getattr(flags, flag)) != getattr(Flags, flag):
            options += [f"--{flag}", str(value)]
    names, code_options = _code_arguments(settings)
    return printable(shell_command(["dab", "tournament", *names, *options, *code_options]))


def _code_arguments(settings: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The names and the options that a resume must give again, because they run code."""
    names, panel = settings.get("names", ()), settings.get("panel", ())
    reward = settings.get("reward", "win")
    options = [] if reward in BUILT_IN_REWARDS else [f"--reward={reward}"]
    if not any(map(runs_code, (*names, *panel))):
        return [], options
    return list(names), options + (["--panel", *panel] if panel else [])
