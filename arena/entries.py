"""Turns what `compare` is given into runs that can be loaded, and that each count once."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from dab_agents.names import KINDS, Player, display_name, parse_name
from dab_agents.networks.checkpoint import POLICY_FILE, Checkpoint, load_checkpoint
from dab_agents.networks.scripts import DEFINITION_ONLY
from dab_agents.networks.spec import BUILT_IN
from dab_agents.pool import is_collection
from dab_arena.tournaments.entrants import name_entrants
from dab_arena.training import Training, read_training
from dab_env._internal.files import AnyPath
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError, did_you_mean

Run: TypeAlias = Player | AnyPath
"""A run's folder, a checkpoint, an agent's name, or an object that can play."""


class Entry(NamedTuple):
    """A run that is ready to load. Only a checkpoint has more than a `player`."""

    player: Player
    training: Training | None = None
    manner: str = ""
    """How the checkpoint is played: the kind of agent, and its options."""
    is_unfinished: bool = False


def read_variants(
    variants: Any, networks: Sequence[str]
) -> tuple[dict[str, list[Entry]], dict[str, int], list[str]]:
    """Each variant's finished runs, how many others it has, and a note on all that is left out."""
    if not (isinstance(variants, Mapping) and variants):
        raise SettingError(
            'give a sweep\'s folder, or runs by variant: {"old": [...], "new": [...]}'
        )
    entries, unfinished, notes = {}, {}, []
    for key, given in variants.items():
        name, runs = str(key), [read_entry(run, networks) for run in as_list(given)]
        finished = [run for run in runs if not run.is_unfinished]
        unfinished[name] = len(runs) - len(finished)
        notes += [
            f"{run.player} stopped at {run.training.budget}, and is left out: resume it."
            for run in runs
            if run.training and run.is_unfinished
        ]
        distinct = _one_of_each(finished, "weights")
        if len(distinct) < len(finished):
            notes.append(f"Some runs of {name} have the same weights, and count as one.")
        independent = _one_of_each(distinct, "origin")
        if len(independent) < len(distinct):
            notes.append(
                f"Some checkpoints of {name} have the same settings and seed, as snapshots of one "
                "run do. They are one run, and only the latest is scored."
            )
        if independent:
            entries[name] = independent
        elif entries:
            notes.append(f"{name} has no finished run, and is left out.")
        else:
            raise SettingError(f"the baseline, {name}, has no finished run to compare with")
    return entries, unfinished, notes


def _one_of_each(runs: list[Entry], attribute: str) -> list[Entry]:
    """Of the runs whose trainings agree in that attribute, the one that has come furthest."""
    groups: dict[object, list[Entry]] = {}
    for place, run in enumerate(runs):
        key = (run.manner, getattr(run.training, attribute)) if run.training else place
        groups.setdefault(key, []).append(run)
    return [
        max(group, key=lambda run: run.training.steps if run.training else 0)
        for group in groups.values()
    ]


def read_entry(run: Any, networks: Sequence[str]) -> Entry:
    """A folder or file plays as `ppo`. A checkpoint gets the user's network that it names."""
    if isinstance(run, os.PathLike) or (isinstance(run, str) and kind_of(run) not in KINDS):
        if not Path(run).expanduser().exists():
            guess = did_you_mean(kind_of(os.fspath(run)), KINDS)
            raise SettingError(f"{run} is neither a run's folder nor an agent's name{guess}")
        folder, run = os.fspath(run), f"ppo:{os.fspath(run)}"
        if parse_name(run).arguments != {"path": folder}:  # A file's name must not pass options.
            raise SettingError(f"{folder!r} cannot be part of an agent's name: rename it")
    options = parse_name(run).arguments if isinstance(run, str) else {}
    if "path" not in options:
        return Entry(name_entrants([run])[1].popitem()[1])
    path = Path(options.pop("path")).expanduser()
    checkpoint = load_checkpoint(path)
    if not options.pop("network", None) and checkpoint.network.name not in BUILT_IN:
        run += f",network={_matching_network(checkpoint, networks, path)}"
    training = Training(checkpoint)
    # A snapshot is chosen on purpose, and its budget says how far it had come.
    is_latest = path.is_dir() or path.name == POLICY_FILE
    if path.stem == "best" and (whole := read_training(path.parent)):
        is_latest = whole.origin == training.origin
        if is_latest:  # It was picked from the whole run, so it has that run's budget.
            training.is_finished, training.budget = whole.is_finished, whole.budget
    manner = repr((kind_of(run), sorted(options.items())))
    return Entry(run, training, manner, is_latest and not training.is_finished)


def _matching_network(checkpoint: Checkpoint, networks: Sequence[str], path: Path) -> str:
    """Names may differ or repeat, so the right network is one that gives the stored outputs."""
    trained, cause = checkpoint.network.name, "A file never imports code"
    if networks:
        from dab_agents.networks.network import network_that_plays  # torch is slow to import

        try:
            return network_that_plays(checkpoint, networks)
        except SettingError as error:
            cause = f"None that was given fits ({error})"
    # A sweep's worker does not know which script or notebook a class came from.
    name = re.sub(r"^py:__main__:(\w+).*", rf"py:SCRIPT.py:\1{DEFINITION_ONLY}", trained)
    remedy = setting("network", name)
    raise SettingError(f"{path} needs its network. {cause}: give {remedy}")


def kind_of(name: str) -> str:
    """The first word of an agent's name."""
    return display_name(name).partition(":")[0]


def as_list(given: Any) -> list[Any]:
    """None, one thing or several, as a list."""
    return list(given) if is_collection(given) else [] if given is None else [given]
