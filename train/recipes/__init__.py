"""Recipes: TOML files that each hold a value for every setting of how to learn."""

from pathlib import Path
from typing import Any

from dab_env._internal.spelling import setting
from dab_env.errors import SettingError, did_you_mean
from dab_train.config import TrainConfig
from dab_train.runs.settings_file import is_stored_run, read_document, settings_in

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("*.toml"))
SETTINGS = (
    *("algorithm", "sims", "gae_lambda", "trace_power", "win_weight", "clip", "entropy"),
    *("exploration", "guidance", "label_nodes", "search_nodes", "replay", "games", "opponents"),
    *("self_play", "augment", "curriculum", "stage_steps", "earliest_start", "late_start_steps"),
    *("empty_starts", "optimizer", "learning_rate", "schedule", "decay_power", "weight_decay"),
    *("minibatch", "epochs", "response_steps"),
)


def read_recipe(name: str) -> dict[str, Any]:
    """The checked settings of a built-in recipe, or of the file with that path."""
    path = FOLDER / f"{name}.toml" if name in NAMES else Path(name).expanduser()
    if not path.is_file():
        raise SettingError(
            f"there is no recipe {name!r}{did_you_mean(name, NAMES)}: "
            f"give {', '.join(NAMES)}, or a copy of one of those from {FOLDER}"
        )
    if is_stored_run(document := read_document(path)):
        raise SettingError(f"{path} is a run's own file, and a recipe is written in TOML")
    settings = settings_in(document, path)
    if missing := [each for each in SETTINGS if each not in settings]:
        raise SettingError(
            f"the recipe {name} has no {missing[0]}: start from a copy of one in {FOLDER}"
        )
    if extra := min(settings.keys() - {*SETTINGS, "opponent_weights"}, default=None):
        raise SettingError(f"{extra} does not belong in the recipe {name}: give {setting(extra)}")
    checked = TrainConfig(**settings)
    return {each: getattr(checked, each) for each in SETTINGS}
