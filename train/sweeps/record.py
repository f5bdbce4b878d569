"""The record in a variant's folder of all that decided its runs."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import filelock

from dab_env._internal.files import write_atomically
from dab_env.errors import FormatError, check_version
from dab_train.sweeps.inputs import Inputs, is_library

RECORD_FILE = ".inputs.json"
FORMAT = "dots-and-boxes sweep inputs"
VERSION = 1
_MOST_NAMED = 25


@dataclasses.dataclass(frozen=True)
class Record:
    """A variant's runs are reused only while all of this is unchanged."""

    settings: dict[str, Any]
    """Every setting but the seed, as it was given or chosen."""
    objects: dict[str, str]
    """A digest of each setting that was given as a class, a function or another object."""
    inputs: Inputs

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The record in a variant's folder."""
        path = folder / RECORD_FILE
        try:
            content = json.loads(path.read_bytes())
            check_version(path, content["version"], VERSION)
            return cls(*(dict(content[field.name]) for field in dataclasses.fields(cls)))
        except (OSError, ValueError, TypeError, LookupError, RecursionError) as error:
            raise FormatError(f"{path} cannot be read ({error})") from None

    def write(self, folder: Path) -> None:
        """Writes the record into a variant's folder."""
        content = {"format": FORMAT, "version": VERSION} | vars(self)
        write_atomically(folder / RECORD_FILE, json.dumps(content, indent=1) + "\n")

    def namesakes(self, other: Self) -> list[str]:
        """The settings in which the two have different objects, under the same name."""
        changed = _unequal(self.objects, other.objects)
        return [name for name in changed if self.settings[name] == other.settings[name]]

    def why_outdated(self, now: Self, digest_now: Callable[[str], str]) -> str | None:
        """Why the runs cannot be reused, given what a check of the variant has just read."""
        if names := _unequal(self.settings, now.settings):
            return f"these settings have changed: {_listed(names)}"
        names = [name for name, was in self.inputs.items() if was not in (None, digest_now(name))]
        # A new file may hide one that is unchanged. What libraries read depends on their caches.
        names += [
            name
            for name, digest in now.inputs.items()
            if digest and name not in self.inputs and not is_library(name)
        ]
        if names:
            return f"{_listed(sorted(names, key=is_library))} changed"
        if names := _unequal(self.objects, now.objects):
            return f"an object with no file cannot be shown to be unchanged: see {_listed(names)}"
        return None


def add_inputs(folder: Path, inputs: Inputs) -> Inputs:
    """Adds to a variant's record, which its runs share, and returns all the recorded inputs."""
    with filelock.FileLock(folder / ".lock"):
        record = Record.read(folder)
        also_written = {name: None for name, digest in inputs.items() if digest is None}
        merged = inputs | record.inputs | also_written
        if merged != record.inputs:
            dataclasses.replace(record, inputs=merged).write(folder)
    return merged


def _unequal(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [name for name in old | new if old.get(name) != new.get(name)]


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
