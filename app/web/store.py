"""Rooms in SQLite. A save returns once it is on the disk."""

import asyncio
import dataclasses
import logging
import sqlite3
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dab_app.web.computers import public_label
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import Room
from dab_env.errors import DabError, FormatError, SettingError

SCHEMA_VERSION = 3
"""Each version gave rooms more fields, whose defaults describe a room of the one before."""
_APPLICATION_ID = int.from_bytes(b"DABr")
_PREPARE = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS rooms (code TEXT PRIMARY KEY, room TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {SCHEMA_VERSION};
    COMMIT;
"""
_ROOM = TypeAdapter(Room)
_log = logging.getLogger(__name__)


def _upgraded(room: Room) -> Room:
    """Versions 1 and 2 stored an agent's whole name, paths included, where its label belongs."""
    room.seats = [
        dataclasses.replace(seat, computer=seat.computer and public_label(seat.computer))
        for seat in room.seats
    ]
    if room.finished_by:
        room.finished_by = [computer and public_label(computer) for computer in room.finished_by]
    return room


class Store:
    """One server's database. Saves that arrive while the disk is busy share the next commit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._queued: dict[str, str | None] = {}
        self._last_commit: asyncio.Task[bool] | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # After a kill, the lock of the last server may take a moment to go.
            self._database = sqlite3.connect(path, timeout=1, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from None
        try:
            self._prepare()
        except (DabError, sqlite3.Error) as error:
            self._database.close()
            raise (error if isinstance(error, DabError) else self._unusable(error)) from None

    def load(self) -> list[Room]:
        """Every room. A damaged one is reported and left out, so that the others go on."""
        try:
            rows = self._database.execute("SELECT code, room FROM rooms").fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from None
        rooms = []
        for code, text in rows:
            try:
                rooms.append(_upgraded(_ROOM.validate_json(text)))
            except ValidationError:
                _log.warning("room %r in %s is damaged, and is left out", code, self._path)
        return rooms

    async def save(self, room: Room) -> None:
        """Stores a room as it is now, or raises a Refusal."""
        await self._write(room.code, _ROOM.dump_json(room).decode())

    async def delete(self, code: str) -> None:
        """Forgets a room, or raises a Refusal."""
        await self._write(code, None)

    async def finish(self) -> None:
        """Waits for the saves under way."""
        if self._last_commit:
            await self._last_commit

    def close(self) -> None:
        """Lets another server use the file."""
        self._database.close()

    def _prepare(self) -> None:
        run = self._database.execute
        # Two servers would overwrite each other's moves, so the first keeps the file locked.
        run("PRAGMA locking_mode = EXCLUSIVE")
        (version,) = run("PRAGMA user_version").fetchone()
        (application,) = run("PRAGMA application_id").fetchone()
        is_new = application == 0 and run("SELECT * FROM sqlite_master").fetchone() is None
        if not is_new and application != _APPLICATION_ID:
            raise FormatError(f"{self._path} is another program's database: choose a new --db")
        if version > SCHEMA_VERSION:
            raise FormatError(
                f"{self._path} has schema version {version}, and this release reads up to "
                f"{SCHEMA_VERSION}: upgrade, or choose a new --db"
            )
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = FULL")
        run("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves the data in the drive's cache
        self._database.executescript(_PREPARE)

    def _unusable(self, error: Exception) -> DabError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            return SettingError(f"another server is using {self._path}: stop it, or choose a --db")
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            return FormatError(f"{self._path} is damaged or is not a database: choose a new --db")
        cause = getattr(error, "strerror", None) or error
        return SettingError(f"cannot keep rooms in {self._path} ({cause}): give --db a file's path")

    async def _write(self, code: str, text: str | None) -> None:
        if not (self._last_commit and self._queued):
            self._last_commit = asyncio.create_task(self._commit_after(self._last_commit))
        self._queued[code] = text
        if not await asyncio.shield(self._last_commit):
            raise Refusal(Reason.FAILED, "The server could not save that. Please try again.")

    async def _commit_after(self, earlier: asyncio.Task[bool] | None) -> bool:
        if earlier:
            await asyncio.wait([earlier])
        changes, self._queued = self._queued, {}
        return await asyncio.to_thread(self._commit, changes)

    def _commit(self, changes: dict[str, str | None]) -> bool:
        try:
            with self._database as database:
                for code, text in changes.items():
                    if text is None:
                        database.execute("DELETE FROM rooms WHERE code = ?", (code,))
                    else:
                        database.execute("REPLACE INTO rooms VALUES (?, ?)", (code, text))
        except sqlite3.Error as error:
            _log.error("cannot write to %s: %s", self._path, error)
            return False
        return True
