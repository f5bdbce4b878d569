"""`dab analyze`: the best lines and the mistakes in a recorded game."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import tyro

from dab_app.commands.flags import BoardSize, File, Name, Number, Scores, Seat, parse_flags
from dab_app.commands.outputs import check_files
from dab_app.console.analysis_report import show_analysis, show_opinions
from dab_app.console.screen import Screen
from dab_arena.analysis import analyze, opinions
from dab_arena.analysis.findings import FORMAT
from dab_env._internal.file_kinds import ANIMATION, BOARD_PICTURE
from dab_env._internal.files import write_atomically
from dab_env._internal.progress import progress_bar
from dab_env.errors import whole_number
from dab_env.game import Game
from dab_env.records.reader import given_settings, read_with_format
from dab_env.render import board_svg, game_gif


@dataclass(frozen=True)
class Flags:
    """Replay a game, and show each move's result, the best lines and the boxes lost."""

    file: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="FILE")]
    """A record, a list, a diagram or another program's file; - reads standard input."""
    size: BoardSize = None
    """The board of a bare list of moves, such as 3 or 3x5. It is 5 if not given."""
    players: Number = None
    """How many played a bare list of moves. It is 2 if not given."""
    to_move: Seat = None
    """Whose turn it is in a diagram that does not show it: coral (first) or blue."""
    scores: Scores = None
    """Each seat's boxes in a diagram that does not show their owners, such as 2-1."""
    game: Number = None
    """Which game, from 1, if the file holds several."""
    at: Number = None
    """Stop after this many moves, and look at that position."""
    agent: Name = None
    """Show this agent's policy and values beside the exact ones, and shade --svg by its policy."""
    seconds: float = 10.0
    """The solver's work for the whole game, which takes about this long; 0 leaves it out."""
    estimate_seconds: float = 5.0
    """The work for estimating the moves that are not solved; 0 leaves it out."""
    table_mb: int = 128
    """The size of the solver's table."""
    json: File = None
    """Write the analysis to this file."""
    svg: File = None
    """Save a picture of the last position."""
    gif: File = None
    """Save an animation of the game."""


def main(arguments: Sequence[str]) -> None:
    """Analyses the record that the command line names."""
    flags = parse_flags(Flags, "dab analyze", arguments)
    check_files(flags, json=FORMAT, svg=BOARD_PICTURE, gif=ANIMATION)
    with progress_bar("Analysing") as bar:
        given = given_settings(flags.size, flags.players, flags.to_move, flags.scores)
        record, read_as = read_with_format(flags.file, given, flags.game)
        game = record.game
        if flags.at is not None:
            played = whole_number("--at", flags.at, 0, len(game.moves))
            game = Game(game.size, game.players, game.moves[:played], game.start)
        views = opinions(flags.agent, game) if flags.agent is not None else []
        progress = partial(bar.update, None)
        analysis = analyze(game, flags.seconds, flags.estimate_seconds, flags.table_mb, progress)
    # The files come first, so that a reader who closes the pipe early does not lose them.
    if flags.json:
        header: dict[str, object] = {"seats": record.seats, "note": record.note, "read_as": read_as}
        header |= {"agent": flags.agent, "opinions": list(map(asdict, views))}
        write_atomically(flags.json, json.dumps(analysis.to_json() | header, indent=1) + "\n")
    if flags.svg:
        policy = views[-1].policy if views and not game.over else None
        write_atomically(flags.svg, board_svg(game, lines=policy))
    if flags.gif:
        write_atomically(flags.gif, game_gif(game))
    if not any(_is_standard_output(path) for path in (flags.json, flags.svg, flags.gif) if path):
        screen = Screen()
        show_analysis(screen, record, read_as, analysis)
        if flags.agent and views:
            show_opinions(screen, flags.agent, analysis, views)


def _is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False
