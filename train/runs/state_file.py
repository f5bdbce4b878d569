"""A RunState on disk. An array's key is the path to it, such as `replay/NAME/5x5/wins`."""

import dataclasses
from collections import defaultdict
from pathlib import Path
from typing import cast

import numpy as np

from dab_agents.networks.tensor_file import Tensors, read_tensors, write_tensors
from dab_env.errors import FormatError, number_between, whole_number
from dab_env.geometry import parse_size
from dab_train.algorithms.memory import Replay
from dab_train.config import ResolvedConfig, TrainConfig
from dab_train.positions import are_possible
from dab_train.runs.migration import RUN_FORMAT, RUN_VERSION, upgrade_settings, upgrade_state
from dab_train.runs.state import MAX_LEAGUE, RunState, Totals
from dab_train.samples import Samples

_GROUPS = ("weights", "acting", "average", "optimizer", "memory", "acting_memory")


def save_state(path: Path, state: RunState, probe: list[float] | None) -> None:
    """Writes the state, atomically."""
    groups = {name: getattr(state, name) for name in _GROUPS}
    groups["pool"] = {"results": state.results}
    groups |= {f"snapshot{index}": each for index, each in enumerate(state.snapshots)}
    for name, boards in state.replay.items():
        groups |= {"replay/{}/{}x{}".format(name, *size): boards[size].arrays for size in boards}
    header = {
        "format": RUN_FORMAT,
        "version": RUN_VERSION,
        "config": state.config.to_dict(),
        "chosen": state.chosen,
        "code": state.code,
        "totals": dataclasses.asdict(state.totals),
        "ancestry": state.ancestry,
        "snapshots": len(state.snapshots),
        "directory": state.directory,
        "probe": probe,
    }
    tensors = {f"{group}/{name}": each for group in groups for name, each in groups[group].items()}
    write_tensors(path, tensors, header)


def load_state(path: Path) -> RunState:
    """Reads what `save_state` wrote, in any version."""
    tensors, header = read_tensors(path, RUN_FORMAT, RUN_VERSION)
    groups = defaultdict[str, Tensors](dict)
    for key, each in tensors.items():
        group, _, name = key.partition("/")
        groups[group][name] = each
    try:
        if header["version"] == 1 and not all(np.isfinite(each).all() for each in tensors.values()):
            raise ValueError("a number is not finite")  # that version may have no checksum
        config = TrainConfig(**upgrade_settings(header["config"], header["version"]))
        upgrade_state(groups, header, config)
        count = whole_number("snapshots", header["snapshots"], 1, MAX_LEAGUE)
        state = RunState(
            config=cast(ResolvedConfig, config),
            chosen=list(header["chosen"]),
            code=header["code"],
            weights=groups["weights"],
            acting=groups["acting"],
            average=groups["average"],
            optimizer=groups["optimizer"],
            snapshots=[groups[f"snapshot{index}"] for index in range(count)],
            results=groups["pool"]["results"].reshape(len(config.pool.members), 2),
            memory=groups["memory"],
            acting_memory=groups["acting_memory"],
            replay=_replay(groups["replay"], config.players),
            totals=Totals(*(header["totals"][each.name] for each in dataclasses.fields(Totals))),
            ancestry=[dict(run) for run in header["ancestry"]],
            directory=header["directory"],
            probe=header["probe"],
        )
        _check(state)
    except KeyError as error:
        raise FormatError(f"{path} is damaged: it has no {error}") from None
    except (IndexError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None
    return state


def _replay(tensors: Tensors, players: int) -> Replay:
    replay: Replay = {}
    for key, array in tensors.items():
        buffer, board, name = key.split("/", 2)
        size = parse_size(board)
        if name.endswith("positions") and not are_possible(array, size, players):
            raise ValueError("the replayed positions are impossible")  # and could crash a kernel
        replay.setdefault(buffer, {}).setdefault(size, Samples(size, {})).arrays[name] = array
    return replay


def _check(state: RunState) -> None:
    """Raises a ValueError for impossible values."""
    for name, least in {"iterations": 0, "steps": state.totals.iterations, "ranks": 1}.items():
        whole_number(name, getattr(state.totals, name), least)
    for name in ("seconds", "cpu_seconds"):
        number_between(name, getattr(state.totals, name), 0)
    wins, games = state.results.T
    networks = [state.weights, state.acting, state.average, *state.snapshots]
    shapes = [{name: each.shape for name, each in weights.items()} for weights in networks]
    is_sound = {
        "the weights' shapes are": all(each == shapes[0] for each in shapes),
        "the pool's results are": ((wins >= 0) & (wins <= games + 1e-6) & (games < np.inf)).all(),
        "the optimiser's state is": state.optimizer or not state.totals.iterations,
    }
    for part in is_sound:
        if not is_sound[part]:
            raise ValueError(f"{part} impossible")
