"""Keeps a second process away from a run folder or a journal."""

import contextlib
from pathlib import Path

import filelock

from dab_env.errors import SettingError


def exclusive(lock_file: Path, refusal: str) -> contextlib.AbstractContextManager[object]:
    """Takes the lock, or raises a SettingError. The system frees it if the process is killed."""
    try:
        return filelock.FileLock(lock_file, thread_local=False).acquire(blocking=False)
    except filelock.Timeout:
        raise SettingError(refusal) from None
