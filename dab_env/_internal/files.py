"""Atomic writes: after a crash or a full disk, the old file is still intact."""

import contextlib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from dab_env._internal.file_kinds import describe_kind, is_of_kind
from dab_env.errors import SettingError

AnyPath: TypeAlias = str | os.PathLike[str]

_STANDARD_STREAMS = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}
_LONGEST_NAME = 255
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 2, 2) if os.name == "nt" else ()


def write_atomically(path: AnyPath, content: str | bytes) -> None:
    """Replaces the file at `path` in one step. Text is written as UTF-8."""
    with atomic_file(path) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


@contextlib.contextmanager
def atomic_file(path: AnyPath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends without an error.

    Missing folders are made. A pipe or a device, such as /dev/stdout, is written directly.
    """
    if _is_stream(Path(path)):
        # Reopening a redirected standard stream would overwrite what was printed to it.
        descriptor = _STANDARD_STREAMS.get(Path(path))
        sys.stdout.flush()
        with os.fdopen(os.dup(descriptor), "wb") if descriptor else Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = _draft_in(target.parent)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _new_file(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(target, draft)
        _replace(draft, target)
    except OSError as error:
        if error.strerror and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    _sync_folder(target.parent)


def check_writable(path: AnyPath, kind: str | None = None, *, overwrite: bool = True) -> None:
    """Raises a SettingError unless a file could be written there. Call it before long work.

    With a `kind` from `file_kinds`, only an empty file or one of that kind may be replaced.
    """
    target = Path(os.path.realpath(path))
    try:
        if _is_stream(Path(path)):
            return
        if max(map(len, target.parts)) > _LONGEST_NAME:  # Windows only says that it is missing.
            raise SettingError(f"cannot write {path} (too long a name): choose another path")
        with contextlib.suppress(FileNotFoundError):
            target.stat()  # From Python 3.14, `exists` hides errors.
        if target.is_dir():
            raise SettingError(f"{path} is a folder: give the name of a file")
        if target.exists() and not overwrite:
            raise SettingError(f"{path} already exists: choose another name, or remove it")
        if target.exists() and not os.access(target, os.W_OK):
            raise SettingError(f"{path} is read-only: choose another name")
        if kind and target.exists() and target.stat().st_size and not is_of_kind(target, kind):
            raise SettingError(
                f"{path} exists, and is not {describe_kind(kind)}: "
                "choose another name, or remove it"
            )
        draft = _draft_in(next(folder for folder in target.parents if folder.exists()))
        draft.touch(exist_ok=False)
        draft.unlink()
    except OSError as error:
        raise SettingError(f"cannot write {path} ({error.strerror}): choose another path") from None


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """On Linux the file gets its name only once it is written, so that a kill leaves nothing."""
    try:
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except (AttributeError, OSError):  # This system or file system has no unnamed files.
        with path.open("xb") as file:
            yield file
        return
    with os.fdopen(descriptor, "wb") as file:
        yield file
        # Only with a directory's descriptor does Python follow the link. This path ignores it.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _replace(draft: Path, target: Path) -> None:
    """Renames the draft. It retries on Windows, where a virus scanner may hold the file open."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause)
    draft.replace(target)


def _is_stream(path: Path) -> bool:
    return path in _STANDARD_STREAMS or path.is_fifo() or path.is_char_device()


def _draft_in(folder: Path) -> Path:
    return folder / f".dab-{secrets.token_hex(6)}.tmp"


def _sync_folder(folder: Path) -> None:
    """Makes a rename survive a power cut, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
