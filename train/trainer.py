"""Starting and resuming runs, and keeping them safe on disk."""

import contextlib
import dataclasses
import signal
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from dab_agents.names import Player
from dab_agents.ppo.planes.modules import NetworkClass, name_of
from dab_env._internal.compiling import announcing_compilation
from dab_env._internal.files import AnyPath
from dab_env._internal.waiting import handling
from dab_env.errors import SettingError
from dab_train.config import GRAPH, TrainConfig
from dab_train.errors import DivergedError
from dab_train.loop import Loop
from dab_train.ppo.device import choose_device, torch_threads
from dab_train.runs.evaluation import Evaluator
from dab_train.runs.folder import (
    check_unused,
    claim_new_folder,
    claim_run,
    default_folder,
    no_run_error,
    save_run,
)
from dab_train.runs.interrupts import Interrupts
from dab_train.runs.monitor import Callback, Monitor
from dab_train.runs.progress_bar import ProgressBar
from dab_train.runs.ranks import Ranks, cores_of_rank, is_restart, is_under_torchrun, join_ranks
from dab_train.runs.start import first_state, make_network, moved_name, with_objects
from dab_train.runs.state import RunState

_ANNEALED = (
    "this run has annealed to zero, and a new total raises its learning rate again, which can "
    "leave it weaker: consider --init with a low --learning-rate"
)


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """Where a run is and how far it has come."""

    folder: Path
    steps: int
    seconds: float
    finished: bool
    """False if Ctrl-C, SIGTERM or a callback ended it early; `resume` then goes on."""
    network: str = GRAPH

    @property
    def agent(self) -> str:
        """The name that plays this run, for `make_agent` and tournaments."""
        option = f",network={self.network}" if self.network.startswith("py:") else ""
        return f"ppo:{self.folder}{option}"


def train(
    config: TrainConfig | None = None,
    out: AnyPath | None = None,
    *,
    quiet: bool = False,
    network: NetworkClass | str | None = None,
    callbacks: Sequence[Callback] = (),
    raise_on_interrupt: bool = False,
) -> TrainResult:
    """Trains into the new folder `out`, by default the next free runs/run-N.

    Args:
        network: A class, in place of the one that `config` names.
        callbacks: Each is called with a `Progress` after every iteration.
        raise_on_interrupt: Ctrl-C saves and then raises KeyboardInterrupt, so that it also ends a
            loop over runs. Otherwise it saves and returns.
    """
    config = config or TrainConfig()
    if network is not None:
        config = dataclasses.replace(config, network=name_of(network))
    folder = default_folder(is_restart()) if out is None else Path(out).expanduser()
    new = first_state(dataclasses.replace(config, cores=config.cores or cores_of_rank()))

    def start(saved: RunState | None) -> RunState:
        if saved is None:
            return new
        again = dataclasses.replace(new.config, cores=saved.config.cores)  # the machine may differ
        if saved.config.to_dict() != again.to_dict():
            check_unused(folder)
        return dataclasses.replace(saved, config=again)

    # torchrun repeats the command after a rank dies, so there it goes on from the last save.
    return _run(folder, is_under_torchrun(), start, quiet, callbacks, raise_on_interrupt)


def resume(
    folder: AnyPath,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    device: str | None = None,
    quiet: bool = False,
    network: NetworkClass | str | None = None,
    opponents: Sequence[Player] = (),
    callbacks: Sequence[Callback] = (),
    raise_on_interrupt: bool = False,
) -> TrainResult:
    """Continues a run from its last checkpoint. `minutes` or `steps` sets a new total.

    It imports the network and the opponents that the run names. A `network` or `opponents` that
    were given as objects must be given again. The other arguments are those of `train`.
    """
    folder = Path(folder).expanduser()

    def start(saved: RunState | None) -> RunState:
        if saved is None:
            raise no_run_error(folder)
        config = with_objects(saved.config, opponents)
        name = config.network
        if network is not None:
            name = moved_name(name_of(network), Path.cwd(), Path(saved.directory))
        if (name == GRAPH) != (config.network == GRAPH):
            raise SettingError(f"this run trains {config.network}: its network cannot change")
        config = dataclasses.replace(config, device=device or config.device, network=name)
        if minutes is not None or steps is not None:
            config = dataclasses.replace(config, minutes=minutes, steps=steps)
            if config.schedule == "linear" and saved.progress == 1:
                warnings.warn(_ANNEALED, stacklevel=4)
        return dataclasses.replace(saved, config=config)

    return _run(folder, True, start, quiet, callbacks, raise_on_interrupt)


def _run(
    folder: Path,
    may_continue: bool,
    start: Callable[[RunState | None], RunState],
    quiet: bool,
    callbacks: Sequence[Callback],
    raise_on_interrupt: bool,
) -> TrainResult:
    if not (isinstance(callbacks, Sequence) and all(map(callable, callbacks))):
        raise SettingError("callbacks must be a list of functions, each taking a Progress")
    with contextlib.ExitStack() as stack:
        ranks = stack.enter_context(join_ranks())
        bar = stack.enter_context(contextlib.closing(ProgressBar(quiet or ranks.rank > 0)))
        saved = ranks.from_first(lambda: claim_run(folder, stack)) if may_continue else None
        state = start(saved)
        config = state.config
        ranks.use_device(choose_device(config.device, ranks.local_rank))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(torch_threads(config))
        stack.enter_context(announcing_compilation(bar.say))
        with contextlib.chdir(state.directory if Path(state.directory).is_dir() else "."):
            network, evaluator = (
                make_network(config, state.checkpoint().first_seed),
                Evaluator(config, stack),
            )
            loop = Loop(state, network, ranks, stack)

        # Only now, with every setting known to work, is anything written.
        if saved is None:
            ranks.from_first(lambda: claim_new_folder(folder, stack))
        ranks.from_first(lambda: save_run(folder, state))
        bar.introduce(state)
        interrupts = Interrupts(bar.say)
        stack.enter_context(handling(interrupts, signal.SIGINT, signal.SIGTERM))
        monitor = None if ranks.rank else Monitor(folder, state, network, evaluator, bar, callbacks)
        state = _iterate(loop, state, ranks, monitor, interrupts)
    if interrupts.heard and raise_on_interrupt:
        raise KeyboardInterrupt
    totals, name = state.totals, moved_name(config.network, Path(state.directory), Path.cwd())
    return TrainResult(folder, totals.steps, totals.seconds, state.progress == 1, name)


def _iterate(
    loop: Loop, state: RunState, ranks: Ranks, monitor: Monitor | None, interrupts: Interrupts
) -> RunState:
    """Runs to the end or to a stop, and saves the last whole iteration however it ends."""
    is_worth_saving = monitor is not None
    try:
        for state, metrics in loop.iterations(state):  # noqa: B020
            is_stopped = monitor is not None and monitor.follow(state, metrics)
            if any(ranks.gather(is_stopped or interrupts.heard)):
                break
    except DivergedError:
        is_worth_saving = False  # weights can be finite, and already useless
        raise
    finally:
        if monitor and is_worth_saving:
            monitor.save(state)
    return state
