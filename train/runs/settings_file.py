"""Settings in a file: a run's own config.json, or TOML written by hand."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dab_env._internal.files import write_atomically
from dab_env.errors import FormatError, SettingError, check_version, did_you_mean
from dab_train.config import TrainConfig
from dab_train.runs.migration import RUN_FORMAT, RUN_VERSION, upgrade_settings

CONFIG_FILE = "config.json"
MAX_BYTES = 2**20
_TABLES = ("network_options", "losses", "loss_weights")
_SHORT_OPTIONS = ("width", "rounds")


def write_config(folder: Path, config: TrainConfig) -> None:
    """Writes a run's config.json."""
    document = {"format": RUN_FORMAT, "version": RUN_VERSION} | config.to_dict()
    write_atomically(folder / CONFIG_FILE, json.dumps(document, indent=2) + "\n")


def read_document(path: Path) -> dict[str, Any]:
    """The contents of a TOML or JSON file, or of a run folder's config.json."""
    path = path / CONFIG_FILE if path.is_dir() else path
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise FormatError(f"{path} is over {MAX_BYTES >> 20} MB: is it a file of settings?")
    try:
        text = "\n".join(content.decode("utf-8-sig").splitlines())
        if path.suffix != ".json" and not text.lstrip().startswith("{"):
            return tomllib.loads(text)
        # Only TOML may name code, so a file from a run folder must never pass for it.
        if not is_stored_run(document := dict(json.loads(text))):
            raise ValueError("it has no format")
        return document
    except (TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"{path} is neither TOML nor a run's config.json: {error}") from None


def is_stored_run(document: Mapping[str, Any]) -> bool:
    """Whether the trainer wrote it, and not a person."""
    return "format" in document


def settings_in(
    document: Mapping[str, Any], path: Path | str, extra: tuple[str, ...] = ()
) -> dict[str, Any]:
    """A document's settings, by their names in TrainConfig. It may also have the `extra` names."""
    settings = {name.replace("-", "_"): value for name, value in document.items()}
    if len(settings) < len(document):
        raise SettingError(f"{path} gives one setting twice, with a dash and with an underscore")
    if is_stored_run(document):
        if settings.pop("format") != RUN_FORMAT:
            raise FormatError(f"{path} is another kind of file: give TOML or a run's config.json")
        check_version(path, version := settings.pop("version", None), RUN_VERSION)
        try:
            settings = upgrade_settings(settings, version)
        except (KeyError, TypeError) as error:
            raise FormatError(f"{path} is damaged: {error}") from None
    if not isinstance(settings.get("out", ""), str):
        raise SettingError(f"out must be a path, not {settings['out']!r}")
    known = [*TrainConfig().to_dict(), *extra]
    if name := min(settings.keys() - known, default=None):
        guess = did_you_mean(name.lower(), known)
        raise SettingError(
            f"{path} has the unknown setting {name!r}{guess}: see `dab train --help`"
        )
    return settings


def override(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` with `changes`. A new total or pool replaces the old, and tables are merged.

    An empty table takes out every entry, and in `losses` and `loss_weights` false takes out one.
    """
    replaced = {"minutes": "steps", "steps": "minutes", "opponents": "opponent_weights"}
    outdated = {replaced.get(name) for name in changes}
    own_options = changes.get("network_options")
    if isinstance(own_options, Mapping):
        outdated |= {name for name in _SHORT_OPTIONS if name in own_options or not own_options}
    merged = {name: value for name, value in settings.items() if name not in outdated}
    if isinstance(options := merged.get("network_options"), Mapping):
        shortened = changes.keys() & _SHORT_OPTIONS
        merged["network_options"] = {key: options[key] for key in options if key not in shortened}
    for name, change in changes.items():
        if name in _TABLES and change and isinstance(change, Mapping):
            change = _merged_table(name, merged.get(name), change)
        merged[name] = change
    return merged


def _merged_table(name: str, table: Any, changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**table, **changes} if isinstance(table, Mapping) else dict(changes)
    if name == "network_options":  # where false and None are values like any other
        return merged
    return {key: value for key, value in merged.items() if value is not False and value is not None}


def code_names(config: TrainConfig) -> dict[str, Any]:
    """`config.code()` as a command line gives it."""
    return TrainConfig(**config.to_dict()).code()
