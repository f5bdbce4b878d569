"""`dab train` and `python -m dab_train`."""

import dataclasses
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from dab_app.commands.exit_status import INTERRUPTED
from dab_app.commands.flags import parse_flags
from dab_env.errors import SettingError
from dab_train.config import TrainConfig

__all__ = ["main"]

_CHANGEABLE_ON_RESUME = ("minutes", "steps", "device")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Places:
    out: Path | None = None
    """The new run's folder; by default the next free runs/run-N."""
    resume: Path | None = None
    """Continue the run in this folder. Only --minutes, --steps and --device may change."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(TrainConfig, _Places):
    """Train an agent by PPO self-play."""

    size: str = "5"
    """Boxes a side, such as 5, or rows and columns, such as 3x5."""


def main(arguments: Sequence[str]) -> int:
    """Trains or resumes, and returns the exit status."""
    flags = parse_flags(Flags, "dab train", arguments)
    given = {word[2:].partition("=")[0].replace("-", "_") for word in arguments if word[:2] == "--"}
    settings = flags.differences(TrainConfig(), always=tuple(given))

    # torch is slow to import, so not before the flags are known to be good.
    from dab_train.runs.folder import load_run
    from dab_train.trainer import resume, train

    if flags.resume is None:
        result = train(TrainConfig(**settings), flags.out)
    else:
        if flags.out not in (None, flags.resume):
            raise SettingError("--resume continues in the run's own folder: leave out --out")
        saved = load_run(flags.resume.expanduser()).config
        changes = {name: settings.pop(name, None) for name in _CHANGEABLE_ON_RESUME}
        for name, value in settings.items():
            if value != getattr(saved, name):
                raise SettingError(
                    f"--{name.replace('_', '-')} cannot change when a run resumes: leave it out, "
                    f"or start a new run with --init {flags.resume}"
                )
        result = resume(flags.resume, **changes)
    if os.environ.get("RANK", "0") == "0":
        done = f"{result.steps:,} steps in {result.seconds / 60:.1f} minutes"
        if result.finished:
            print(f"Trained for {done}. The agent's name is {result.agent}")
        else:
            command = shlex.join(["dab", "train", "--resume", str(result.folder)])
            print(f"Saved after {done}. To go on: {command}")
    return 0 if result.finished else INTERRUPTED
