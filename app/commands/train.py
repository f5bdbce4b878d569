"""`dab train`: an agent, by self-play."""

import ast
import contextlib
import dataclasses
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dab_agents.external import Forfeit
from dab_app.commands.exit_status import INTERRUPTED
from dab_app.commands.flags import File, parse_flags
from dab_env._internal.escaping import printable, shell_command
from dab_env._internal.spelling import as_flags
from dab_env.errors import SettingError
from dab_train.config import PARTS, TrainConfig
from dab_train.recipes import SETTINGS as OF_RECIPE
from dab_train.runs.settings_file import (
    code_names,
    is_stored_run,
    override,
    read_document,
    settings_in,
)

if TYPE_CHECKING:
    from dab_train import TrainResult

_FAILED = 1
_TABLES = ("network_options", "losses", "loss_weights")
_OF_NETWORK = ("network_options", "observation", "chain_features")
_CHOSEN = (*OF_RECIPE, "recipe", "opponent_weights", "actors", "learner_threads")
_CODE = ("network", "losses", "opponents", "eval_against", *PARTS)
_GIVEN_ON_RESUME = ("minutes", "steps", "device", *_CODE)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Places:
    out: Path | None = None
    """The new run's folder; by default the next free runs/run-N."""
    resume: Path | None = None
    """Continue this run. Name its code again; only its total and device may change."""
    config: File = None
    """Take settings from a TOML file, or a run's config.json. Flags override them."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(TrainConfig, _Places):
    """Train an agent by self-play. A run prints the settings that it chooses."""

    # These are the same settings, in the types that a command line can give.
    size: str = "5"
    reward: str = "win"
    network: str | None = None
    network_options: tuple[str, ...] = ()  # type: ignore[assignment]
    chain_features: bool = False
    augment: bool = True
    losses: tuple[str, ...] = ()  # type: ignore[assignment]
    loss_weights: tuple[str, ...] = ()  # type: ignore[assignment]
    algorithm: str | None = None
    guidance: bool = True
    opponents: tuple[str, ...] = ()
    opponent_weights: tuple[float, ...] = ()
    curriculum: bool = True
    stage_steps: tuple[int, ...] = ()
    other_sizes: tuple[str, ...] = ()
    optimizer: str | None = None
    schedule: str | None = None

    def __post_init__(self) -> None:
        """They are checked once they are joined with those of a file."""


def main(arguments: Sequence[str]) -> int:
    """Trains or resumes, and returns the exit status."""
    flags = parse_flags(Flags, "dab train", arguments)
    settings, stored = _with_file(flags.config, _given(flags, arguments))
    out = settings.pop("out", None)
    config = TrainConfig(**settings)
    from dab_train.learner import DivergedError  # torch is slow to import, so not before the checks
    from dab_train.trainer import train_like

    try:
        if flags.resume:
            result = _resume(flags.resume.expanduser(), settings, out)
        else:
            result = train_like(config, stored, out, raise_on_interrupt=False)
    except (DivergedError, Forfeit) as failure:  # no mistake in the command, so not status 2
        print(f"dab train: {printable(str(failure))}", file=sys.stderr)
        return _FAILED
    if os.environ.get("RANK", "0") == "0":
        done = f"{result.steps:,} steps in {result.seconds / 60:.1f} minutes"
        if result.finished:
            print(f"Trained for {done}. The agent's name is {result.agent}")
        else:
            words = ["dab", "train", "--resume", str(result.folder), *as_flags(code_names(config))]
            print(f"Saved after {done}. To go on: {shell_command(words)}")
    return 0 if result.finished else INTERRUPTED


def _given(flags: Flags, arguments: Sequence[str]) -> dict[str, Any]:
    """The settings that the command line has, even where they are at their defaults."""
    words = (word[2:].partition("=")[0] for word in arguments if word.startswith("--"))
    names = {word.replace("-", "_").removeprefix("no_") for word in words} - {"resume", "config"}
    given = {name: value for name, value in vars(flags).items() if name in names}
    return given | {name: _table(name, given[name]) for name in _TABLES if name in given}


def _table(flag: str, words: Sequence[str]) -> dict[str, Any]:
    table = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not (name and equals) or name in table:
            flag = flag.replace("_", "-")
            raise SettingError(f"--{flag} takes NAME=VALUE, once for each name, not {word!r}")
        table[name] = {"true": True, "false": False, "null": None}.get(text, text)
        with contextlib.suppress(SyntaxError, ValueError):
            table[name] = ast.literal_eval(text)
    return table


def _with_file(
    path: Path | None, given: dict[str, Any]
) -> tuple[dict[str, Any], TrainConfig | None]:
    """The file's settings with the flags, and all of the file's if it is a run's own.

    Such a file has a value for everything, so it takes the place of a recipe.
    """
    if not path:
        return given, None
    document = read_document(path.expanduser())
    in_file = settings_in(document, path, extra=("out",))
    if not is_stored_run(document):
        return override(in_file, given), None
    stored = TrainConfig(**in_file)
    code = code_names(stored)
    if code.keys() - given.keys() or code.get("losses", {}).keys() - given.get("losses", {}).keys():
        again = printable(shell_command(as_flags({name: in_file[name] for name in code})))
        raise SettingError(f"a run's file never imports code, so name that again: add {again}")
    is_other_network = "network" not in code and given.get("network") not in (None, stored.network)
    left_out = {*_CHOSEN, *(_OF_NETWORK if is_other_network else ())}
    if given.keys() & {"opponents", "opponent_weights"}:
        left_out -= {"opponents"}
    return override({name: in_file[name] for name in in_file.keys() - left_out}, given), stored


def _resume(folder: Path, settings: dict[str, Any], out: Path | None) -> "TrainResult":
    if out is not None and Path(out) != folder:
        raise SettingError("--resume continues in the run's own folder: leave out --out")
    from dab_train.runs.folder import load_run
    from dab_train.trainer import resume

    if fixed := {name: value for name, value in settings.items() if name not in _GIVEN_ON_RESUME}:
        saved = load_run(folder).config
        changed = TrainConfig(**override(saved.to_dict(), fixed)).differences(saved)
        if name := min(changed, default=None):
            raise SettingError(
                f"--{name.replace('_', '-')} cannot change when a run resumes: leave it out, "
                f"or start a new run with --init {folder}"
            )
    given = {name: settings[name] for name in _GIVEN_ON_RESUME if settings.get(name) is not None}
    return resume(folder, **given, raise_on_interrupt=False)
