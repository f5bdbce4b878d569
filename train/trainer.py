"""Starting and resuming runs, and keeping them safe on disk."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from dab_env._internal.compiling import announcing_compilation
from dab_env._internal.files import AnyPath
from dab_env._internal.waiting import handling
from dab_env.errors import DabError
from dab_train.config import TrainConfig
from dab_train.loop import Loop
from dab_train.ppo.device import choose_device
from dab_train.runs.folder import load_run, lock_folder, save_run, unused_folder
from dab_train.runs.progress import ProgressReport
from dab_train.runs.ranks import Ranks, join_ranks
from dab_train.runs.state import RunState, first_state

SECONDS_BETWEEN_SAVES = 30


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """Where a run is and how far it has come."""

    folder: Path
    steps: int
    seconds: float
    finished: bool
    """False if Ctrl-C or SIGTERM ended it early; `resume` then goes on."""

    @property
    def agent(self) -> str:
        """The name that plays this run, for `make_agent` and tournaments."""
        return f"ppo:{self.folder}"


def train(
    config: TrainConfig | None = None, out: AnyPath | None = None, *, quiet: bool = False
) -> TrainResult:
    """Trains into the new folder `out`, by default the next free runs/run-N."""
    folder = unused_folder() if out is None else Path(out).expanduser()
    return _run(folder, first_state(config or TrainConfig()), quiet)


def resume(
    folder: AnyPath,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    device: str | None = None,
    quiet: bool = False,
) -> TrainResult:
    """Continues a run from its last checkpoint. `minutes` or `steps` sets a new total."""
    folder = Path(folder).expanduser()
    state = load_run(folder)
    config = dataclasses.replace(state.config, device=device or state.config.device)
    if minutes is not None or steps is not None:
        config = dataclasses.replace(config, minutes=minutes, steps=steps)
    return _run(folder, dataclasses.replace(state, config=config), quiet, is_new=False)


def _run(folder: Path, state: RunState, quiet: bool, is_new: bool = True) -> TrainResult:
    with contextlib.ExitStack() as stack:
        ranks = stack.enter_context(join_ranks(choose_device(state.config.device)))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(state.config.learner_threads)
        loop = stack.enter_context(contextlib.closing(Loop(state, ranks)))
        stop = threading.Event()
        stack.enter_context(handling(lambda *_: stop.set(), signal.SIGINT, signal.SIGTERM))

        def claim() -> None:
            stack.enter_context(lock_folder(folder, is_new))
            save_run(folder, state)

        _on_first_rank(ranks, claim)
        iterations = stack.enter_context(contextlib.closing(loop.iterations(stop.is_set)))
        if ranks.rank == 0:
            _follow(iterations, folder, state, quiet)
        else:
            for _ in iterations:
                pass
    return TrainResult(folder, state.totals.steps, state.totals.seconds, state.progress == 1)


def _follow(
    iterations: Iterator[dict[str, float]], folder: Path, state: RunState, quiet: bool
) -> None:
    """Reports each iteration, and saves at intervals and at the end."""
    report = ProgressReport(folder, state, quiet)
    with contextlib.closing(report), announcing_compilation(report.say):
        saved = time.monotonic()
        for metrics in iterations:
            report.update(state, metrics)
            if time.monotonic() - saved >= SECONDS_BETWEEN_SAVES:
                save_run(folder, state)
                saved = time.monotonic()
        save_run(folder, state)


def _on_first_rank(ranks: Ranks, action: Callable[[], None]) -> None:
    """Runs `action` on rank 0. If it refuses, every rank does, and none is left waiting."""
    refusal: Exception | None = None
    if ranks.rank == 0:
        try:
            action()
        except (DabError, OSError) as error:
            refusal = error
    if refusal := ranks.gather(refusal)[0]:
        raise refusal
