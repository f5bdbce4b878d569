"""The run folder's format, and how each earlier version becomes the present one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dab_agents.networks.checkpoint import current_name
from dab_agents.networks.evaluator import BOX_UNIT
from dab_agents.networks.tensor_file import Tensors
from dab_env.geometry import MAX_BOXES, line_count
from dab_train.config import TrainConfig

RUN_FORMAT = "dots-and-boxes run"
RUN_VERSION = 5

_POOL_3 = ["easy", "medium", "hard", "past"]
_DRAWN_3, _LABELLED_3 = 1, 3
_FLAGS_4 = {"best": 4, "keeps_result": 8, "untried": 16}


def upgrade_settings(stored: Mapping[str, Any], version: int) -> dict[str, Any]:
    """The settings that give a run of that version the recipe that it had."""
    settings = dict(stored)
    if version < 2:
        settings = {"schedule": "linear", "network": "graph"} | settings
    if version < 3:
        settings = {"cores": 1, "curriculum": False, "trace_power": 0} | settings
        if settings["players"] == 2 and settings["self_play"] is None:
            settings["self_play"] = 0.75
    if version < 4:
        settings = _from_version_3({"algorithm": "ppo"} | settings)
    return _from_version_4(settings) if version < 5 else settings


def _from_version_4(old: dict[str, Any]) -> dict[str, Any]:
    """A user's loss could take its weight from a bonus of 0. Now that has to be asked for."""
    replaced = old.get("losses", {}).keys() & {"entropy", "exploration"}
    weights = {name: 0 for name in replaced if old[name] == 0}
    return old | {"response_steps": 0, "loss_weights": weights | old.get("loss_weights", {})}


def _from_version_3(old: dict[str, Any]) -> dict[str, Any]:
    """Version 3 stored a value for every setting, and worked out or ignored some of them later."""
    given, is_graph = TrainConfig(**old), old["network"] == "graph"
    is_guided, has_two, cores = given.guidance, given.players == 2, given.cores or 1
    new: dict[str, Any] = given.to_dict() | {"network": current_name(old["network"])}
    if is_graph:
        new["observation"] = "graph"
    else:
        new["network_options"], new["win_weight"] = {}, None
    if not given.opponents:
        new["self_play"] = 1
    elif given.self_play is None:
        has_pool = is_guided or old.get("opponent_weights") or old["opponents"] != _POOL_3
        new["self_play"] = (0.75 if has_pool else 1) if has_two else 0.2
    is_new = is_graph and has_two and given.init is None
    new["curriculum"] = bool(is_new and given.stages and new["self_play"])
    new["stage_steps"] = (100_000, 350_000) if is_guided else (400_000, 1_400_000)
    is_plain = new["curriculum"] and not is_guided
    new["late_start_steps"], new["decay_power"] = (3_000_000, 0.75) if is_plain else (0, 0.5)
    if given.steps is None:
        new["minutes"] = given.minutes or 10
    if given.actors == 2:
        new["actors"] = max(2, cores // 2)
    if given.learner_threads == 1:
        new["learner_threads"] = cores if is_graph else max(1, cores // 2)
    return new | {name: getattr(TrainConfig, name) for name in TrainConfig(**new).unused_settings()}


def upgrade_state(groups: dict[str, Tensors], header: dict[str, Any], config: TrainConfig) -> None:
    """Changes a state file's arrays and header in place."""
    if header["version"] < 2:
        groups["replay"]["log_prob"] = groups["replay"]["log_chance"]
        groups["average"], header["directory"] = groups["weights"], "."
    if header["version"] < 4:
        header |= {"chosen": [], "code": None, "probe": None}
        if not config.opponents:
            groups["pool"]["results"] = np.zeros((0, 2))
        groups["replay"] = _replay_from_version_3(groups["replay"], config.players)
    if header["version"] < 5:
        groups["replay"] = _replay_from_version_4(groups["replay"], config)


def _replay_from_version_3(old: Tensors, players: int) -> Tensors:
    if (old["status"] != _LABELLED_3).any():
        raise ValueError("a replayed position has no label")
    count = len(old["status"])
    owners = old.get("owners", np.zeros((count, MAX_BOXES), np.int8))
    return {
        **{name: old[name] for name in ("log_prob", "advantage")},
        **{name: old[name][:, :players] for name in ("scores", "wins", "margins")},
        "board": old.get("board", np.zeros(count, np.uint8)),
        "drawn": old["flags"] & _DRAWN_3,
        # Only one line of each move is flagged here, which teaches the same move.
        "flags": old["flags"],
        "owners": owners,
        "mover": old["to_move"],
        "action": old["line"],
        "labelled": np.ones(count, bool),
        "label_cost": old["nodes"],
        "final_owners": np.full_like(owners, -1),
        "search_policy": np.zeros((count, 0), np.float32),
    }


def _replay_from_version_4(old: Tensors, config: TrainConfig) -> Tensors:
    """Version 4 had one table for all boards, padded to the largest, with seats from the first."""
    new: Tensors = {}
    for size in {config.boards[board] for board in np.unique(old["board"]).tolist()}:
        boards = [board for board, each in enumerate(config.boards) if each == size]
        rows = {name: column[np.isin(old["board"], boards)] for name, column in old.items()}
        lines, boxes, movers = line_count(*size), size[0] * size[1], rows["mover"][:, None]
        actions, final = rows["action"].astype(np.int64), rows["final_owners"][:, :boxes]
        position = [rows["drawn"][:, :lines], rows["owners"][:, :boxes], rows["scores"], movers]
        if (actions < 0).any() or np.take_along_axis(position[0], actions[:, None], 1).any():
            raise ValueError("a replayed line cannot be drawn")
        final = np.where(final < 0, -1, (final - movers) % config.players)
        arrays: Tensors = {
            "positions": np.concatenate(position, axis=1, dtype=np.uint8, casting="unsafe"),
            "actions": actions,
            "log_probs": rows["log_prob"],
            "advantages": rows["advantage"],
            "wins": rows["wins"],
            "margins": rows["margins"] / np.float32(BOX_UNIT),
            "final_owners": final.astype(np.int8).reshape(-1, *size),
            "labelled": rows["labelled"],
            "guided": rows["labelled"],
            "label_costs": rows["label_cost"].astype(np.float32),
            "replayed": np.zeros(len(actions), bool),
            **{name: rows["flags"][:, :lines] & flag > 0 for name, flag in _FLAGS_4.items()},
        }
        if rows["search_policy"].size:
            arrays["search_policy"] = rows["search_policy"][:, :lines]
        new |= {"replay/{}x{}/{}".format(*size, name): each for name, each in arrays.items()}
    return new
