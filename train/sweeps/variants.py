"""Checks a sweep's variants, and finds their folders. One is reused only if nothing changed."""

import dataclasses
import functools
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from dab_agents.external.loading import as_setting_error
from dab_agents.external.worker import Worker
from dab_env._internal.progress import ProgressBar
from dab_env.errors import DabError, FormatError, SettingError
from dab_train.config import Clock, TrainConfig
from dab_train.runs.digests import digest_of_objects
from dab_train.runs.settings_file import override, settings_in
from dab_train.sweeps.inputs import digest_of
from dab_train.sweeps.record import Record
from dab_train.sweeps.turns import Task, ask, take_turns
from dab_train.sweeps.worker import check_variant

_NAME = re.compile(r"\w[\w.=+ -]{0,59}")


class Variant(NamedTuple):
    """A variant that is known to work."""

    name: str
    config: TrainConfig
    """Its settings as they were given."""
    pickled: bytes
    """The same, as they were when the sweep began. Every worker gets this."""
    record: Record


def variant_configs(shared: TrainConfig, variants: Mapping[str, Any]) -> dict[str, TrainConfig]:
    """Each variant's settings. This loads none of their code."""
    configs = {}
    for name, changes in variants.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name) and isinstance(changes, Mapping)):
            raise SettingError(
                f"the variant {name!r} needs a name that suits a folder, and a table of settings"
            )
        try:
            configs[name] = _with_changes(shared, settings_in(changes, "it"))
        except DabError as error:
            raise SettingError(f"variant {name}: {error}") from error
    return configs


def _with_changes(shared: TrainConfig, changes: dict[str, Any]) -> TrainConfig:
    config = TrainConfig(**override(vars(shared), changes))
    if (config.size, config.players, config.seed) != (shared.size, shared.players, shared.seed):
        raise SettingError("all variants share one size, one number of players and the same seeds")
    if config.clock == "wall":
        raise SettingError("runs that share a machine are timed by the cpu clock: leave out clock")
    clock: Clock | None = None if config.steps else "cpu"
    return dataclasses.replace(config, clock=clock, cores=config.cores or 1)


def check_variants(
    shared: TrainConfig, configs: dict[str, TrainConfig], jobs: int, bar: ProgressBar
) -> list[Variant]:
    """Tries each variant in a process of its own. Settings are chosen once, for the baseline."""
    checked: dict[str, Variant] = {}

    def check(name: str, baseline: dict[str, Any] | None) -> Task:
        bar.update(None, f"Checking {name}")
        with as_setting_error(f"variant {name}: its settings cannot be sent to another process"):
            pickled, objects = cloudpickle.dumps(configs[name]), _objects_in(configs[name])
        worker = Worker(check_variant, quiet=True)
        try:
            answer = yield from ask(worker, (pickled, baseline))
        finally:
            worker.kill()
        if isinstance(answer, str):
            raise SettingError(f"variant {name}: {answer}")
        settings, inputs, warnings = answer
        for warning in dict.fromkeys(warnings):
            bar.say(f"{name}: {warning}")
        del settings["seed"]
        checked[name] = Variant(name, configs[name], pickled, Record(settings, objects, inputs))

    first, *others = configs
    take_turns([check(first, _model_for(configs[first], shared))], 1)
    models = {name: _model_for(configs[name], shared, checked[first]) for name in others}
    take_turns(map(check, others, models.values()), jobs)
    variants = [checked[name] for name in configs]

    # A shared setting may cease to apply in some variants. In all, it is refused as `train` would.
    unset = TrainConfig().to_dict()
    for name in shared.differences(TrainConfig()):
        if all(variant.record.settings.get(name, ...) == unset[name] for variant in variants):
            keepers = [each for each in configs if name not in configs[each].differences(shared)]
            take_turns([check(each, None) for each in keepers[:1]], 1)
    for one, other in itertools.combinations(variants, 2):
        if one.record.settings == other.record.settings and not one.record.namesakes(other.record):
            raise SettingError(
                f"the variants {one.name} and {other.name} have the same settings, once those "
                "that are not given are chosen: change one, or leave it out"
            )
    return variants


def _model_for(
    config: TrainConfig, shared: TrainConfig, baseline: Variant | None = None
) -> dict[str, Any]:
    """The settings that a variant takes over, where it is given none of its own."""
    unset = TrainConfig()
    given = config.differences(unset)
    model = {name: value for name, value in shared.differences(unset).items() if name in given}
    if baseline is None:
        return model
    baselines_own = baseline.config.differences(unset).keys() - given.keys()
    if "recipe" in baselines_own:
        return model
    settings = baseline.record.settings
    chosen = {name for name in settings if settings[name] is not None} - baselines_own
    return override(model, {name: settings[name] for name in chosen})


def _objects_in(config: TrainConfig) -> dict[str, str]:
    digests = {}
    for name, value in vars(config).items():
        try:
            json.dumps(value)
        except TypeError:
            digests[name] = digest_of_objects(value)
    return digests


def variant_folders(variants: list[Variant], out: Path, bar: ProgressBar) -> dict[str, Path]:
    """The folder for each variant's runs. Runs that differ in anything never share one."""
    digest_now = functools.cache(lambda name: digest_of(name, Path.cwd()))
    return {variant.name: _folder_of(variant, out, digest_now, bar) for variant in variants}


def _folder_of(
    variant: Variant, out: Path, digest_now: Callable[[str], str], bar: ProgressBar
) -> Path:
    earlier = sorted(out.glob(f"{variant.name}-{'[0-9a-f]' * 8}"), key=lambda f: f.stat().st_mtime)
    reason = None
    for folder in earlier:
        try:
            reason = Record.read(folder).why_outdated(variant.record, digest_now)
        except FormatError:
            reason = "there is no record of what its runs read"
        if reason is None:
            return folder
    if reason:
        bar.say(f"{variant.name} trains anew, since {reason}. Its earlier runs stay in {folder}.")
    for attempt in itertools.count():
        identity = json.dumps([variant.record.settings, attempt]).encode()
        folder = out / f"{variant.name}-{hashlib.sha256(identity).hexdigest()[:8]}"
        if folder not in earlier:
            break
    variant.record.write(folder)
    return folder
