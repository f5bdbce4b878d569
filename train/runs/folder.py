"""A run folder: its files, and the lock that keeps a second trainer out."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Iterator
from pathlib import Path


from dab_agents.ppo.checkpoint import POLICY_FILE, save_checkpoint
from dab_env._internal.locking import exclusive
from dab_env.errors import SettingError
from dab_env._internal.files import write_atomically
from dab_train.runs.state import FORMAT, FORMAT_VERSION, RunState, load_state, save_state

STATE_FILE = "state.safetensors"
CONFIG_FILE = "config.json"
_LOCK_FILE = ".lock"
_DRAFTS = ".dab-*.tmp"


def unused_folder(parent: Path = Path("runs")) -> Path:
    """The first of runs/run-1, runs/run-2 and so on that is not there."""
    folders = (parent / f"run-{number}" for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


@contextlib.contextmanager
def lock_folder(folder: Path, is_new: bool) -> Iterator[None]:
    """Makes the folder this process's own."""
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is a file: a run needs a folder")
    if is_new and not (folder / _LOCK_FILE).exists():
        _check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    refusal = f"another trainer is using {folder}: stop it, or choose another folder"
    with exclusive(folder / _LOCK_FILE, refusal):
        if is_new:
            _check_unused(folder)
        for draft in folder.glob(_DRAFTS):  # left by a trainer that was killed while saving
            draft.unlink()
        yield


def _check_unused(folder: Path) -> None:
    if (folder / STATE_FILE).exists():
        raise SettingError(
            f"{folder} already holds a run: continue it with --resume, or choose another --out"
        )
    if any(path.name != _LOCK_FILE and not path.match(_DRAFTS) for path in folder.glob("*")):
        raise SettingError(f"{folder} already exists and is not empty: choose another --out")


def load_run(folder: Path) -> RunState:
    """The run's last whole checkpoint."""
    if not (folder / STATE_FILE).exists():
        raise SettingError(f"there is no run to resume in {folder}: it has no {STATE_FILE}")
    return load_state(folder / STATE_FILE)


def save_run(folder: Path, state: RunState) -> None:
    """Writes the state first: it alone is needed to resume, and the other files follow from it."""
    save_state(folder / STATE_FILE, state)
    save_checkpoint(folder / POLICY_FILE, state.checkpoint())
    config = {"format": FORMAT, "version": FORMAT_VERSION} | dataclasses.asdict(state.config)
    write_atomically(folder / CONFIG_FILE, json.dumps(config, indent=2) + "\n")
