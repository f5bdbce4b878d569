"""All that a run needs in order to go on, and its form on disk."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np

from dab_agents.ppo.checkpoint import Checkpoint, check_graph_tensors
from dab_agents.ppo.tensor_file import Tensors, read_tensors, write_tensors
from dab_env._internal.jit import Array
from dab_env.errors import FormatError, whole_number
from dab_env.geometry import MAX_LINES, line_count
from dab_train.config import RUN_FORMAT, RUN_VERSION, TrainConfig, number_between, upgraded_settings
from dab_train.selfplay.pool import MAX_SNAPSHOTS, Pool
from dab_train.selfplay.samples import DRAWN, LABELLED, Sample

_SAMPLE_FIELDS = Sample.dtype.names or ()
_LATER_FIELDS = ("in_ending", "symmetry", "owners", "board")


@dataclasses.dataclass(frozen=True)
class Totals:
    """How far a run has come, over all its ranks and resumptions."""

    iterations: int = 0
    steps: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    ranks: int = 1

    def plus(self, **more: Any) -> Self:
        """With these added."""
        return dataclasses.replace(self, **{key: getattr(self, key) + more[key] for key in more})


@dataclasses.dataclass(frozen=True)
class RunState:
    """A run between two iterations. Its random numbers follow from the seed and the iteration."""

    config: TrainConfig
    weights: Tensors
    acting: Tensors
    """The weights of one iteration earlier, which play the next rollout."""
    average: Tensors
    """The weights that are evaluated and published."""
    optimizer: Tensors
    pool: Pool
    replay: Array
    totals: Totals
    ancestry: list[dict[str, Any]]
    """The history of the checkpoint that the run began from."""
    directory: str
    """Where the run was started, and so where the paths in its names lead from."""

    @classmethod
    def first(cls, config: TrainConfig, weights: Tensors, ancestry: list[dict[str, Any]]) -> Self:
        """A run that has not begun."""
        pool, here = Pool(np.zeros((len(config.pool), 2)), [weights]), str(Path.cwd())
        return cls(
            config, weights, weights, weights, {}, pool, Sample.zeros(0), Totals(), ancestry, here
        )

    @property
    def progress(self) -> float:
        """How much of the run is done, from 0 to 1."""
        return self.config.progress(self.totals.steps, self.totals.seconds, self.totals.cpu_seconds)

    def checkpoint(self, **notes: Any) -> Checkpoint:
        """The policy, with its history. `notes` go into this run's entry there."""
        config = self.config
        run = {"command": config.command(), "config": config.to_dict(), "seed": config.seed}
        history = [*self.ancestry, run | dataclasses.asdict(self.totals) | notes]
        return Checkpoint(self.average, config.board, config.players, history, config.network_spec)


def save_state(path: Path, state: RunState) -> None:
    """Writes the state, atomically."""
    groups = {
        "weights": state.weights,
        "acting": state.acting,
        "average": state.average,
        "optimizer": state.optimizer,
        "replay": {name: np.ascontiguousarray(state.replay[name]) for name in _SAMPLE_FIELDS},
        "pool": {"results": state.pool.results},
    } | {f"snapshot{index}": each for index, each in enumerate(state.pool.snapshots)}
    header = {
        "format": RUN_FORMAT,
        "version": RUN_VERSION,
        "config": state.config.to_dict(),
        "totals": dataclasses.asdict(state.totals),
        "ancestry": state.ancestry,
        "snapshots": len(state.pool.snapshots),
        "directory": state.directory,
    }
    tensors = {f"{group}/{name}": each for group in groups for name, each in groups[group].items()}
    write_tensors(path, tensors, header)


def load_state(path: Path) -> RunState:
    """Reads what `save_state` wrote, in any version."""
    tensors, header = read_tensors(path, RUN_FORMAT, RUN_VERSION)
    groups: dict[str, Tensors] = {"optimizer": {}}
    for key, each in tensors.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = each
    try:
        if header["version"] < RUN_VERSION:
            _upgrade(groups, header)
        config = TrainConfig(**upgraded_settings(header["config"], header["version"]))
        replay = Sample.zeros(len(groups["replay"]["status"]))
        for name in _SAMPLE_FIELDS:
            replay[name] = groups["replay"][name]
        count = whole_number("snapshots", header["snapshots"], 1, MAX_SNAPSHOTS)
        snapshots = [groups[f"snapshot{index}"] for index in range(count)]
        state = RunState(
            config=config,
            **{name: groups[name] for name in ("weights", "acting", "average", "optimizer")},
            pool=Pool(groups["pool"]["results"].reshape(len(config.pool), 2), snapshots),
            replay=replay,
            totals=Totals(*(header["totals"][each.name] for each in dataclasses.fields(Totals))),
            ancestry=[dict(run) for run in header["ancestry"]],
            directory=header["directory"],
        )
        _check(state)
    except KeyError as error:
        raise FormatError(f"{path} is damaged: it has no {error}") from None
    except (TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None
    return state


def _upgrade(groups: dict[str, Tensors], header: dict[str, Any]) -> None:
    replay = groups["replay"] = dict.fromkeys(_LATER_FIELDS, np.zeros(())) | groups["replay"]
    if header["version"] == 1:
        replay["log_prob"] = replay["log_chance"]
        groups["average"], header["directory"] = groups["weights"], "."


def _check(state: RunState) -> None:
    """Version 1 has no checksum, and kernels check no bounds. Raises a ValueError."""
    config, replay, (wins, games) = state.config, state.replay, state.pool.results.T
    for name, least in {"iterations": 0, "steps": state.totals.iterations, "ranks": 1}.items():
        whole_number(name, getattr(state.totals, name), least)
    for name in ("seconds", "cpu_seconds"):
        number_between(name, getattr(state.totals, name), 0)
    if config.network_spec is None:
        for weights in (state.weights, state.acting, state.average, *state.pool.snapshots):
            check_graph_tensors(weights, config.width, config.rounds)
    if (replay["board"] >= len(config.boards)).any():
        raise ValueError("the replayed labels are from another board")
    lines = np.array([line_count(*size) for size in config.boards])[replay["board"]]
    faults = {
        "the pool's results are": not (
            (wins >= 0) & (wins <= games + 1e-6) & (games < np.inf)
        ).all(),
        "the optimiser's state is": (state.totals.iterations > 0 and not state.optimizer)
        or not all(np.isfinite(each).all() for each in state.optimizer.values()),
        "the replayed labels are": not (
            (replay["status"] == LABELLED).all()
            and np.isin(replay["to_move"], range(config.players)).all()
            and ((replay["line"] >= 0) & (replay["line"] < lines)).all()
            and not (replay["flags"][np.arange(len(replay)), replay["line"]] & DRAWN).any()
            and not replay["flags"][np.arange(MAX_LINES) >= lines[:, None]].any()
            and all(np.isfinite(replay[name]).all() for name in _SAMPLE_FIELDS)
        ),
    }
    for part, is_faulty in faults.items():
        if is_faulty:
            raise ValueError(f"{part} impossible")
