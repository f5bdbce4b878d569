"""A run folder: its files, and the lock that keeps a second trainer out."""

import contextlib
import itertools
from pathlib import Path

from dab_env._internal.locking import exclusive
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError
from dab_train.runs.state import RunState
from dab_train.runs.state_file import load_state

STATE_FILE = "state.safetensors"
_LOCK_FILE = ".lock"
_DRAFTS = ".dab-*.tmp"


def last_default_folder() -> Path:
    """The latest of runs/run-1, runs/run-2 and so on."""
    free = next(each for each in itertools.count(1) if not Path(f"runs/run-{each}").exists())
    return Path(f"runs/run-{max(free - 1, 1)}")


def claim_run(folder: Path, stack: contextlib.ExitStack) -> RunState | None:
    """Locks the run in `folder`, if there is one, and only then reads it."""
    if not (folder / STATE_FILE).exists():
        return None
    _lock(folder, stack)
    return load_run(folder)


def claim_new_folder(folder: Path | None, stack: contextlib.ExitStack) -> Path:
    """Makes and locks a folder for a new run, by default the next free runs/run-N."""
    folder = folder or _make_default_folder()
    if not (folder / _LOCK_FILE).exists():
        check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _lock(folder, stack)
    check_unused(folder)
    return folder


def _make_default_folder() -> Path:
    """Making the folder is what reserves it, so two runs that start together get one each."""
    Path("runs").mkdir(exist_ok=True)
    number = 1
    while True:
        with contextlib.suppress(FileExistsError):
            (folder := Path(f"runs/run-{number}")).mkdir()
            return folder
        number += 1


def _lock(folder: Path, stack: contextlib.ExitStack) -> None:
    refusal = f"another trainer is using {folder}: stop it, or choose another folder"
    stack.enter_context(exclusive(folder / _LOCK_FILE, refusal))
    for draft in folder.rglob(_DRAFTS):  # left by a trainer that was killed while saving
        draft.unlink()


def check_unused(folder: Path) -> None:
    """Refuses a folder that holds anything."""
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is a file: a run needs a folder")
    if (folder / STATE_FILE).exists():
        raise SettingError(
            f"{folder} already holds a run: resume it, or choose another {setting('out')}"
        )
    if any(path.name != _LOCK_FILE and not path.match(_DRAFTS) for path in folder.glob("*")):
        raise SettingError(
            f"{folder} already exists and is not empty: choose another {setting('out')}"
        )


def no_run_error(folder: Path) -> SettingError:
    """For a folder that was to be resumed."""
    return SettingError(f"there is no run to resume in {folder}: it has no {STATE_FILE}")


def load_run(folder: Path) -> RunState:
    """The run's last whole checkpoint."""
    if not (folder / STATE_FILE).exists():
        raise no_run_error(folder)
    return load_state(folder / STATE_FILE)
