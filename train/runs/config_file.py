"""Settings in a file: a run's own config.json, or TOML written by hand."""

import json
import tomllib
from pathlib import Path
from typing import Any

from dab_env._internal.files import write_atomically
from dab_env.errors import FormatError, SettingError, did_you_mean
from dab_train.config import RUN_FORMAT, RUN_VERSION, TrainConfig, upgraded_settings

CONFIG_FILE = "config.json"
MAX_BYTES = 2**20


def write_config(folder: Path, config: TrainConfig) -> None:
    """Writes a run's config.json."""
    document = {"format": RUN_FORMAT, "version": RUN_VERSION} | config.to_dict()
    write_atomically(folder / CONFIG_FILE, json.dumps(document, indent=2) + "\n")


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a file or a run folder, by their names in TrainConfig."""
    path = path / CONFIG_FILE if path.is_dir() else path
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise FormatError(f"{path} is over {MAX_BYTES >> 20} MB: is it a file of settings?")
    try:
        text = content.decode("utf-8-sig")
        is_json = text.lstrip().startswith("{")
        found = json.loads(text) if is_json else tomllib.loads("\n".join(text.splitlines()))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is neither TOML nor a run's config.json: {error}") from None
    settings = {name.replace("-", "_"): value for name, value in found.items()}
    if settings.pop("format", RUN_FORMAT) != RUN_FORMAT:
        raise FormatError(f"{path} is another kind of file: give TOML or a run's config.json")
    if (version := settings.pop("version", RUN_VERSION)) not in range(1, RUN_VERSION + 1):
        raise FormatError(f"{path} is from a newer release: upgrade dots-and-boxes-rl to read it")
    known = TrainConfig().to_dict()
    for name in sorted(settings.keys() - known.keys()):
        guess = did_you_mean(name.lower(), known)
        raise SettingError(
            f"{path} has the unknown setting {name!r}{guess}: see `dab train --help`"
        )
    return upgraded_settings(settings, version)
