"""Starting and resuming runs, and keeping them safe on disk."""

import contextlib
import dataclasses
import signal
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from dab_agents.external.code_digest import code_digest
from dab_agents.names import Player
from dab_agents.networks.checks import check_trainable
from dab_agents.networks.network import Network
from dab_agents.networks.spec import BUILT_IN, GRAPH, Code, agent_name, find_code
from dab_agents.warm_up import compiling_beside
from dab_env._internal.escaping import printable, shell_command
from dab_env._internal.files import AnyPath
from dab_env._internal.progress import ProgressBar, progress_bar
from dab_env._internal.spelling import as_flags
from dab_env._internal.waiting import handling
from dab_env.errors import SettingError
from dab_train.config import TrainConfig
from dab_train.defaults import build_network, first_network, resolve
from dab_train.distributed import Ranks, is_restart, is_under_torchrun, join_ranks
from dab_train.labels import label_one_game
from dab_train.learner import DivergedError
from dab_train.loop import Loop
from dab_train.runs.folder import (
    check_unused,
    claim_new_folder,
    claim_run,
    last_default_folder,
    no_run_error,
)
from dab_train.runs.monitor import Callback, Monitor
from dab_train.runs.settings_file import is_users_opponent, users_code
from dab_train.runs.state import RunState

_ANNEALED = (
    "this run has annealed to zero, and a new total raises its learning rate again, which can "
    "leave it weaker: consider a new run with this one as its init"
)


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """Where a run is and how far it has come."""

    folder: Path
    steps: int
    seconds: float
    finished: bool
    """False if it was stopped early; `resume` then goes on."""
    network: str

    @property
    def agent(self) -> str:
        """The name that plays this run, for `make_agent` and tournaments."""
        return agent_name(self.folder, self.network)


def train(
    config: TrainConfig | None = None,
    out: AnyPath | None = None,
    *,
    network: Code | None = None,
    losses: Mapping[str, Code] | None = None,
    callbacks: Sequence[Callback] = (),
    quiet: bool = False,
    raise_on_interrupt: bool = True,
) -> TrainResult:
    """Trains into the new folder `out`, by default the next free runs/run-N.

    Args:
        network: A class, in place of the one that `config` names.
        losses: Functions of `(outputs, samples)` by name, beside any that `config` names.
        callbacks: Each is called with a `Progress` after every iteration.
        raise_on_interrupt: Ctrl-C saves the run, and then raises KeyboardInterrupt or returns.
    """
    given = with_code(config or TrainConfig(), network, losses)
    folder = None if out is None else Path(out).expanduser()

    def start(saved: RunState | None) -> tuple[RunState, Network]:
        if saved is None:
            return first_state(given)
        # torchrun repeats the command after a rank dies, perhaps on a machine with other cores.
        new, made = first_state(dataclasses.replace(given, cores=given.cores or saved.config.cores))
        if folder and saved.config.differences(new.config):
            check_unused(folder)
        return dataclasses.replace(saved, config=new.config), made

    folder = folder or (last_default_folder() if is_restart() else None)
    return _run(folder, is_under_torchrun(), start, callbacks, quiet, raise_on_interrupt)


def resume(
    folder: AnyPath,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    device: str | None = None,
    network: Code | None = None,
    losses: Mapping[str, Code] | None = None,
    opponents: Sequence[Player] = (),
    eval_against: str | None = None,
    callbacks: Sequence[Callback] = (),
    quiet: bool = False,
    raise_on_interrupt: bool = True,
) -> TrainResult:
    """Continues a run from its last save. `minutes` or `steps` sets a new total.

    A file never runs code, so whichever of the run's `network`, `losses`, `opponents` and
    `eval_against` are your own must be given again. The other arguments are those of `train`.
    """
    path = Path(folder).expanduser()

    def start(saved: RunState | None) -> tuple[RunState, Network]:
        if saved is None:
            raise no_run_error(path)
        code = {
            "network": network,
            "losses": losses,
            "opponents": opponents,
            "eval_against": eval_against,
        }
        config = _with_code_again(saved.config, path, code)
        config = dataclasses.replace(config, device=device or config.device)
        if minutes is not None or steps is not None:
            config = dataclasses.replace(config, minutes=minutes, steps=steps)
        if (digest := digest_of_code(config)) != (saved.code or digest):
            warnings.warn("the network's or a loss's code is not what the run had", stacklevel=4)
        made = build_network(config, saved.first_seed)
        made.load(saved.average)
        made.check_probe(saved.probe)
        chosen = [name for name in saved.chosen if name != "minutes" or minutes is None]
        state = dataclasses.replace(saved, config=resolve(config, made), chosen=chosen, code=digest)
        if (config.minutes, config.steps) != (saved.config.minutes, saved.config.steps):
            if state.progress == 1:
                raise SettingError(
                    f"this run is already past that total, after {state.describe_totals()}"
                )
            if config.schedule == "linear" and saved.progress == 1:
                warnings.warn(_ANNEALED, stacklevel=4)
        return state, made

    return _run(path, True, start, callbacks, quiet, raise_on_interrupt)


def with_code(
    config: TrainConfig, network: Code | None, losses: Mapping[str, Code] | None
) -> TrainConfig:
    """`config`, with the network and the losses that were passed beside it."""
    given = TrainConfig(network=network, losses=losses or {})  # which checks them
    network = given.network or config.network
    return dataclasses.replace(config, network=network, losses={**config.losses, **given.losses})


def first_state(given: TrainConfig) -> tuple[RunState, Network]:
    """A run that has not begun, and its network. It checks the settings and writes nothing."""
    code = digest_of_code(given)
    network, start = first_network(given)
    check_trainable(network)
    return RunState.first(given, resolve(given, network), network, start, code), network


def digest_of_code(config: TrainConfig) -> str:
    """Changes when the network or a loss is edited."""
    losses = {name: find_code(code) for name, code in config.losses.items()}
    return code_digest(find_code(config.network or GRAPH), losses)


def rehearse(config: TrainConfig) -> RunState:
    """Makes every check that `train` would make before it writes anything."""
    with contextlib.ExitStack() as stack:
        state, network = first_state(config)
        _prepare(state, network, Ranks(), stack.enter_context(progress_bar("", True)), (), stack)
    return state


def _prepare(
    state: RunState,
    network: Network,
    ranks: Ranks,
    bar: ProgressBar,
    callbacks: Sequence[Callback],
    stack: contextlib.ExitStack,
) -> tuple[Loop, Monitor | None]:
    stack.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(1)  # actors and shards have threads of their own
    ranks.use_device(state.config.device)
    monitor = None if ranks.rank else Monitor(state, network, bar, callbacks, stack)
    return Loop(state, network, ranks, stack), monitor


def _with_code_again(saved: TrainConfig, folder: Path, given: dict[str, Any]) -> TrainConfig:
    needed, own = users_code(saved), list(filter(is_users_opponent, given["opponents"]))
    if (
        any(not given[name] for name in needed)
        or set(given["losses"] or ()) != set(saved.losses)
        or len(own) != len(needed.get("opponents", ()))
    ):
        command = shell_command(["dab", "train", "--resume", str(folder), *as_flags(needed)])
        raise SettingError(
            f"a run folder never imports code, so give again the run's own "
            f"{' and '.join(needed) or 'code, of which it has none'}: {printable(command)}"
        )
    again = with_code(saved, given["network"], given["losses"])
    again = dataclasses.replace(again, eval_against=given["eval_against"] or saved.eval_against)
    may_differ = needed.keys() | ({"network"} if saved.network not in BUILT_IN else set())
    if name := min(again.differences(saved).keys() - may_differ, default=None):
        raise SettingError(f"this run's {name} is {saved.to_dict()[name]}, and cannot change")
    if strangers := [
        each
        for each in given["opponents"]
        if not is_users_opponent(each) and each not in saved.opponent_names
    ]:
        raise SettingError(f"{strangers[0]} is not in this run's pool, which cannot change")
    pool = [own.pop(0) if is_users_opponent(name) else name for name in saved.opponent_names]
    return dataclasses.replace(again, opponents=pool or None, opponent_weights=saved.pool.weights)


class _Interrupts:
    """A signal handler: the first Ctrl-C ends a run after its iteration, and a second at once."""

    def __init__(self, bar: ProgressBar) -> None:
        self.heard, self._bar = False, bar

    def __call__(self, number: int, _: object) -> None:
        if self.heard and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.heard = True
        self._bar.say("Stopping after this iteration. Ctrl-C again stops at once.")


def _run(
    folder: Path | None,
    may_continue: bool,
    start: Callable[[RunState | None], tuple[RunState, Network]],
    callbacks: Sequence[Callback],
    quiet: bool,
    raise_on_interrupt: bool,
) -> TrainResult:
    if not (isinstance(callbacks, Sequence) and all(map(callable, callbacks))):
        raise SettingError("callbacks must be a list of functions, each taking a Progress")
    with contextlib.ExitStack() as stack:
        ranks = stack.enter_context(join_ranks())
        bar = stack.enter_context(progress_bar("Training", quiet or ranks.rank > 0))
        saved = ranks.from_first(
            lambda: claim_run(folder, stack) if folder and may_continue else None
        )
        with compiling_beside(label_one_game):
            state, network = start(saved)
            loop, monitor = _prepare(state, network, ranks, bar, callbacks, stack)

        # Only now, with every setting known to work, is anything written.
        if not (folder and saved):
            folder = ranks.from_first(lambda: claim_new_folder(folder, stack))
        interrupts = _Interrupts(bar)
        stack.enter_context(handling(interrupts, signal.SIGINT, signal.SIGTERM))
        ranks.from_first(lambda: monitor.begin(folder, state) if monitor else None)
        state = _iterate(loop, state, ranks, monitor, interrupts)
    if interrupts.heard and raise_on_interrupt:
        raise KeyboardInterrupt
    totals, is_finished = state.totals, state.progress == 1
    return TrainResult(folder, totals.steps, totals.seconds, is_finished, network.spec.name)


def _iterate(
    loop: Loop, state: RunState, ranks: Ranks, monitor: Monitor | None, interrupts: _Interrupts
) -> RunState:
    """Runs to the end or to a stop, and saves the last whole iteration however it ends."""
    is_worth_saving = True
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
            monitor.finish(state)
    return state
