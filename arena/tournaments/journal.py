"""A tournament's games on disk as they finish, so that it can be resumed.

The file is JSON Lines: the settings and the agents' fingerprints, and then a line for each run of
blocks. A line counts only once it is whole, so a crash loses at most the games being played.
"""

import base64
import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dab_arena.tournaments.mistakes import COUNTS, PHASES
from dab_arena.tournaments.plan import Plan
from dab_arena.tournaments.played import NO_MOVE, Forfeited, Played
from dab_env._internal.files import AnyPath
from dab_env._internal.locking import exclusive
from dab_env.errors import FormatError, SettingError, check_version

FORMAT = "dots-and-boxes tournament journal"
VERSION = 3

_LONGEST_LINE = 2**25
_MOVE = np.dtype("<i2")
_DAMAGE = (ValueError, TypeError, LookupError, OverflowError, RecursionError)

Fingerprints: TypeAlias = Mapping[str, str | None]


class Header(NamedTuple):
    """A journal's first line."""

    settings: dict[str, Any]
    shares_openings: bool
    fingerprints: Fingerprints


def read_header(path: AnyPath) -> Header:
    """What a journal says of its tournament. Reading it runs no code."""
    try:
        with Path(path).open("rb") as file:
            header = json.loads(file.readline(_LONGEST_LINE))
        if header["format"] != FORMAT:
            raise ValueError(header["format"])
        check_version(path, header["version"], VERSION)
        stored = dict(header["settings"])
        reward = str(stored.pop("reward", "win"))  # Only its name is read, since it may be code.
        settings = Plan(**stored).settings | {"reward": reward}
        if header["version"] == 1:
            return Header(settings, shares_openings=False, fingerprints={})
        return Header(settings, shares_openings=True, fingerprints=dict(header["fingerprints"]))
    except OSError as error:
        remedy = "name the journal of an earlier tournament"
        raise SettingError(f"cannot resume from {path} ({error.strerror}): {remedy}") from None
    except FormatError:
        raise
    except _DAMAGE:
        raise FormatError(
            f"{path} is not a tournament's journal, or is damaged: name another file"
        ) from None


def has_games(path: Path) -> bool:
    """Whether the journal holds anything after its header."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return bool(file.readline(_LONGEST_LINE) and file.read(1))
    return False


class Journal:
    """Starts a journal, or continues one with the same plan and agents, until `stack` closes."""

    def __init__(
        self, path: AnyPath, plan: Plan, fingerprints: Fingerprints, stack: contextlib.ExitStack
    ) -> None:
        self._path, self._plan = path, plan
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        lock_file = target.with_name(f".{target.name}.lock")
        refusal = f"another tournament is writing {path}: stop it, or let it finish"
        stack.enter_context(exclusive(lock_file, refusal))
        if os.name == "posix":  # Elsewhere filelock removes it.
            stack.callback(lock_file.unlink, missing_ok=True)
        self._file = target.open("a+b")
        stack.callback(self._close)
        if self._file.tell():
            self._resume(fingerprints)
        else:
            header = {"settings": plan.settings, "fingerprints": fingerprints}
            self._write({"format": FORMAT, "version": VERSION, **header})

    def replay(self) -> Iterator[Played]:
        """Yields the games that it already holds. Read them all before appending."""
        done = [0] * len(self._plan.lineups)
        number = 1
        while line := self._file.readline(_LONGEST_LINE):
            number += 1
            if not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
                self._file.truncate(self._file.tell() - len(line))
                return
            if line.isspace():
                continue
            try:
                played = self._decode(json.loads(line), done)
            except _DAMAGE:
                raise FormatError(
                    f"{self._path} is damaged at line {number}: "
                    "delete that line and those after it, and their games will be played again"
                ) from None
            done[played.lineup] += played.blocks
            yield played

    def append(self, played: Played) -> None:
        """Stores a line-up's next blocks."""
        self._write(
            {
                "lineup": played.lineup,
                "first_block": played.first_block,
                "moves": base64.b64encode(played.moves.astype(_MOVE).tobytes()).decode(),
                "forfeits": played.forfeits,
                "seconds": played.seconds.tolist(),
                "timed": played.timed.tolist(),
                "mistakes": None if played.mistakes is None else played.mistakes.ravel().tolist(),
            }
        )

    def _close(self) -> None:
        with contextlib.suppress(OSError):  # Closing retries a write that has already failed.
            self._file.close()

    def _resume(self, fingerprints: Fingerprints) -> None:
        """Checks the header, and leaves the file at the line after it."""
        header, settings = read_header(self._path), self._plan.settings
        for key, stored in header.settings.items():
            if stored != settings[key]:
                raise SettingError(
                    f"{self._path} holds a tournament with {key} {stored!r}, not "
                    f"{settings[key]!r}: keep its settings, or choose another journal"
                )
        then = header.fingerprints
        if changed := [name for name in then if fingerprints.get(name) != then[name]]:
            raise SettingError(
                f"{', '.join(changed)} had other weights or code when {self._path} was begun: "
                "put them back, or choose another journal"
            )
        self._plan.shares_openings = header.shares_openings
        self._file.seek(0)
        if not self._file.readline(_LONGEST_LINE).endswith(b"\n"):
            self._file.write(b"\n")

    def _write(self, entry: dict[str, Any]) -> None:
        try:
            self._file.write(json.dumps(entry).encode() + b"\n")
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def _decode(self, entry: dict[str, Any], done: list[int]) -> Played:
        """Plays the moves again, which both scores and checks them."""
        plan, lineup, first = self._plan, entry["lineup"], entry["first_block"]
        moves = np.frombuffer(base64.b64decode(entry["moves"]), _MOVE).astype(np.int16)
        most_moves = plan.first.lines_left
        blocks = len(moves.reshape(-1, plan.players, most_moves))
        moves = moves.reshape(-1, most_moves)
        batch = plan.new_batch(len(moves))
        for lines in moves.T:
            batch.step(lines[lines != NO_MOVE], lines != NO_MOVE)
        forfeits = [Forfeited(game, seat, str(reason)) for game, seat, reason in entry["forfeits"]]
        shape = len(moves), plan.players, len(PHASES), len(COUNTS)
        played = Played(
            lineup=lineup,
            first_block=first,
            seating=plan.seating(lineup, first, blocks),
            moves=moves,
            scores=batch.scores.copy(),
            forfeits=forfeits,
            seconds=np.array(entry["seconds"], float).reshape(len(plan.agents)),
            timed=np.array(entry["timed"], int).reshape(len(plan.agents)),
            mistakes=np.array(entry["mistakes"], int).reshape(shape) if plan.mistakes else None,
        )
        is_next = lineup >= 0 and first == done[lineup] and first + blocks <= plan.blocks
        if not (is_next and (batch.over | played.has_forfeited().any(axis=1)).all()):
            raise ValueError("these are not the line-up's next games")
        return played
