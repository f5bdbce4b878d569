"""A run folder: its files, and the lock that keeps a second trainer out."""

import contextlib
import itertools
from pathlib import Path

from dab_agents.ppo.checkpoint import POLICY_FILE, save_checkpoint
from dab_env._internal.locking import exclusive
from dab_env.errors import SettingError
from dab_train.runs.config_file import write_config
from dab_train.runs.state import RunState, load_state, save_state

STATE_FILE = "state.safetensors"
_LOCK_FILE = ".lock"
_DRAFTS = ".dab-*.tmp"


def default_folder(is_restart: bool) -> Path:
    """The first of runs/run-1, runs/run-2 and so on that is not there, or the one before it."""
    number = next(each for each in itertools.count(1) if not Path(f"runs/run-{each}").exists())
    return Path(f"runs/run-{max(number - is_restart, 1)}")


def claim_run(folder: Path, stack: contextlib.ExitStack) -> RunState | None:
    """Locks the run in `folder`, if there is one, and only then reads it."""
    if not (folder / STATE_FILE).exists():
        return None
    _lock(folder, stack)
    return load_run(folder)


def claim_new_folder(folder: Path, stack: contextlib.ExitStack) -> None:
    """Makes and locks a folder for a new run."""
    if not (folder / _LOCK_FILE).exists():
        check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _lock(folder, stack)
    check_unused(folder)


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
            f"{folder} already holds a run: continue it with --resume, or choose another --out"
        )
    if any(path.name != _LOCK_FILE and not path.match(_DRAFTS) for path in folder.glob("*")):
        raise SettingError(f"{folder} already exists and is not empty: choose another --out")


def no_run_error(folder: Path) -> SettingError:
    """For a folder that was to be resumed."""
    return SettingError(f"there is no run to resume in {folder}: it has no {STATE_FILE}")


def load_run(folder: Path) -> RunState:
    """The run's last whole checkpoint."""
    if not (folder / STATE_FILE).exists():
        raise no_run_error(folder)
    return load_state(folder / STATE_FILE)


def save_run(folder: Path, state: RunState) -> None:
    """Writes the state first: it alone is needed to resume, and the other files follow from it."""
    save_state(folder / STATE_FILE, state)
    save_checkpoint(folder / POLICY_FILE, state.checkpoint())
    write_config(folder, state.config)
