"""How a run was trained, from its checkpoint, and how two groups of runs differ."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dab_agents.networks.checkpoint import Checkpoint, load_checkpoint
from dab_arena.reports import counted
from dab_env.errors import DabError

WATCHING = ("eval_against", "eval_games", "eval_every", "exam", "keep_snapshots")
"""The settings that say how a run is watched. They never change its weights."""
_EARLIER = {"reward": "win", "algorithm": "ppo", "losses": {}, "response_steps": 0}
"""What a setting was in the releases that did not have it."""
_BUDGET = ("steps", "minutes")


class Training:
    """What a checkpoint tells of its run. One that the trainer did not write tells little."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.size, self.players = checkpoint.size, checkpoint.players
        self._runs = [run for run in checkpoint.history if isinstance(run.get("config"), dict)]
        self._last = self._runs[-1] if self._runs else {}
        self.steps: int = self._last.get("steps", 0)
        self.is_finished: bool = self._last.get("finished", True)
        self.budget = " and then ".join(map(_budget_of, self._runs))
        """How long it trained, in words, with the runs that it was fine-tuned from."""
        self.stored: dict[str, Any] = self._last.get("config", {})
        """The settings as the run's release stored them."""
        self.settings = (_EARLIER | self.stored) if self.stored else {}
        """The settings in today's form, without the seed."""
        self.settings["network"] = checkpoint.network.name
        self.settings["network_options"] = checkpoint.network.options
        self.settings["observation"] = checkpoint.network.observation
        for name in ("seed", "width", "rounds"):  # The last two are among the network's options.
            self.settings.pop(name, None)
        if self.settings.get("steps") is not None:
            self.settings["clock"] = None  # Earlier releases stored one beside a budget of steps.
        self.is_early = "finished" not in self._last
        """Early releases stored None for a setting that they chose, and values that went unused."""
        digest = hashlib.sha256()
        for _, tensor in sorted(checkpoint.tensors.items()):
            digest.update(tensor.tobytes())
        self.weights = digest.hexdigest()
        """A digest of the weights."""

    @property
    def origin(self) -> str:
        """Equal for all checkpoints of one run, even if it was extended, and for its repeats."""
        if not self._runs:
            return self.weights
        ignored = (*_BUDGET, *WATCHING, "device")
        settings = {name: each for name, each in self.stored.items() if name not in ignored}
        return json.dumps([settings, self._runs[:-1]], sort_keys=True)

    @property
    def opponents(self) -> set[str]:
        """The agents that it trained against or started from, in this run or in an earlier one."""
        names: set[str] = set()
        for config in (run["config"] for run in self._runs):
            if config.get("self_play") != 1:
                names.update(config.get("opponents") or ())
            if config.get("init") == "ppo":
                names.add("ppo")
        # An object is stored as object:PLACE:NAME.
        return {name.split(":", 2)[-1] if name.startswith("object:") else name for name in names}

    def follows(self, plan: Mapping[str, Any]) -> bool:
        """Whether the run has these settings. One that was extended by hand has not."""
        return all(self.stored.get(name) == plan[name] for name in plan if name != "device")


def read_training(run: Path) -> Training | None:
    """None if the folder has no checkpoint that can be read."""
    try:
        return Training(load_checkpoint(run))
    except DabError:
        return None


def _budget_of(run: dict[str, Any]) -> str:
    config = run["config"]
    if (steps := config.get("steps")) is not None:
        budget, done = f"{steps:,} steps", run.get("steps", 0) / steps
    else:
        minutes, is_cpu = config.get("minutes") or 10, config.get("clock") == "cpu"
        cores = (config.get("cores") or 0) * run.get("ranks", 1)
        on_cores = f" on {counted(cores, 'core')}" if cores else ""
        budget = f"{minutes:g} CPU minutes" if is_cpu else f"{minutes:g} minutes{on_cores}"
        done = run.get("cpu_seconds" if is_cpu else "seconds", 0) / 60 / minutes
    return budget if run.get("finished", done >= 1) else f"{int(100 * done)}% of {budget}"


def differences(old: Sequence[Training], new: Sequence[Training]) -> dict[str, tuple[Any, Any]]:
    """Each setting that the two groups both record and do not share, with each group's value.

    Of a table, only the entries that differ are given. Where a group's runs disagree, its value is
    a tuple of theirs.
    """
    found = {}
    for name in dict.fromkeys(name for run in new for name in run.settings):
        olds, news = values_of(name, old), values_of(name, new)
        if olds and olds != news and not _is_only_stored_differently(name, [*old, *new]):
            first, second = (each[0] if len(each) == 1 else each for each in (olds, news))
            if isinstance(first, dict) and isinstance(second, dict):
                first, second = _unshared(first, second), _unshared(second, first)
            found[name] = first, second
    return found


def _is_only_stored_differently(name: str, runs: Sequence[Training]) -> bool:
    """None means that a setting is not in use, which an earlier release may have put otherwise."""
    values = values_of(name, runs)
    if None not in values or name in (*_BUDGET, "init"):
        return False
    is_unrecorded = any(run.is_early or name not in run.stored for run in runs)
    spans_releases = len({frozenset(run.stored) for run in runs}) > 1
    return is_unrecorded or (spans_releases and not any(values))


def values_of(name: str, runs: Sequence[Training]) -> tuple[Any, ...]:
    """The different values that these runs have for a setting."""
    values: list[Any] = []
    for run in runs:
        if name in run.settings and run.settings[name] not in values:
            values.append(run.settings[name])
    return tuple(sorted(values, key=repr))


def _unshared(table: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if (key, value) not in other.items()}


def notes_on_same_weights(variants: Mapping[str, Sequence[Training]]) -> Iterator[str]:
    """A sentence for each pair of variants whose runs came out the same."""
    weights = {name: {run.weights for run in runs} for name, runs in variants.items()}
    for first, second in itertools.combinations(weights, 2):
        if count := len(weights[first] & weights[second]):
            yield f"{first} and {second} have the same weights in {counted(count, 'run')}."
