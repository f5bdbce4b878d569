"""Starting and resuming runs, and keeping them safe on disk."""

import contextlib
import dataclasses
import functools
import re
import signal
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch

from dab_agents.names import Player
from dab_agents.networks.checks import check_trainable
from dab_agents.networks.network import Network
from dab_agents.networks.spec import BUILT_IN, Code, agent_name
from dab_arena import reports
from dab_env._internal.escaping import printable, shell_command
from dab_env._internal.files import AnyPath
from dab_env._internal.progress import ProgressBar, progress_bar
from dab_env._internal.spelling import as_flags
from dab_env._internal.waiting import handling
from dab_env.errors import SettingError
from dab_train.algorithms import find_algorithm
from dab_train.config import PARTS, TrainConfig, is_users_opponent
from dab_train.defaults import resolve
from dab_train.distributed import Ranks, is_restart, is_under_torchrun, join_ranks
from dab_train.first_network import build_network, first_network
from dab_train.league import grow_league
from dab_train.learner import DivergedError
from dab_train.loop import iterations
from dab_train.runs.digests import digest_of_code, has_changed
from dab_train.runs.folder import (
    check_unused,
    claim_new_folder,
    claim_run,
    last_default_folder,
    no_run_error,
)
from dab_train.runs.monitor import Callback, Monitor
from dab_train.runs.settings_file import code_names
from dab_train.runs.state import RunState
from dab_train.trial import set_up

Iterations: TypeAlias = Iterator[tuple[RunState, dict[str, float]]]

_ANNEALED = (
    "this run has come to the end of its schedule, and a new total raises its learning rate "
    "again, which can leave it weaker: consider a new run with this one as its init"
)


@dataclasses.dataclass(frozen=True)
class TrainResult(reports.Report):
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

    def sections(self) -> Iterator[reports.Section]:
        header = ["Agent", "Steps", "Minutes", "Finished"]
        figures = [f"{self.steps:,}", f"{self.seconds / 60:.1f}", "yes" if self.finished else "no"]
        yield "", reports.text_table(header, [[self.agent, *figures]])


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
    return train_like(given, None, out, callbacks, quiet, raise_on_interrupt)


def train_like(
    given: TrainConfig,
    baseline: TrainConfig | None,
    out: AnyPath | None,
    callbacks: Sequence[Callback] = (),
    quiet: bool = False,
    raise_on_interrupt: bool = True,
) -> TrainResult:
    """`train`, with the settings that are not given taken from `baseline`, if there is one."""
    folder = None if out is None else Path(out).expanduser()

    def start(saved: RunState | None) -> tuple[RunState, Network]:
        if saved is None:
            return first_state(given, baseline)
        # torchrun repeats the command after a rank dies, perhaps on a machine with other cores.
        again = dataclasses.replace(given, cores=given.cores or saved.config.cores)
        new, made = first_state(again, baseline)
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
    reward: Code | None = None,
    algorithm: Code | None = None,
    optimizer: Code | None = None,
    schedule: Code | None = None,
    callbacks: Sequence[Callback] = (),
    quiet: bool = False,
    raise_on_interrupt: bool = True,
) -> TrainResult:
    """Continues a run from its last save. `minutes` or `steps` sets a new total.

    A file never runs code, so each of the run's settings that is code of your own must be given
    again, as `resume(folder, **config.code())` does. The other arguments are those of `train`.
    """
    path = Path(folder).expanduser()
    code = {"network": network, "losses": losses, "opponents": opponents}
    code |= {"eval_against": eval_against, "reward": reward, "algorithm": algorithm}
    code |= {"optimizer": optimizer, "schedule": schedule}

    def start(saved: RunState | None) -> tuple[RunState, Network]:
        if saved is None:
            raise no_run_error(path)
        config = _with_code_again(saved.config, path, code)
        config = dataclasses.replace(config, device=device or config.device)
        if minutes is not None or steps is not None:
            config = dataclasses.replace(config, minutes=minutes, steps=steps)
        if has_changed(saved.code, digest := digest_of_code(config)):
            warnings.warn("the code that was given is not what the run had", stacklevel=4)
        made = build_network(config, saved.first_seed)
        made.load(saved.average)
        made.check_probe(saved.probe)
        chosen = [name for name in saved.chosen if name != "minutes" or minutes is None]
        # An earlier format may lack a setting. The recipe's own file is not read again.
        config = resolve(dataclasses.replace(config, recipe=None), made, baseline=saved.config)
        config = dataclasses.replace(config, recipe=saved.config.recipe)
        state = dataclasses.replace(saved, config=config, chosen=chosen, code=digest)
        if (config.minutes, config.steps) != (saved.config.minutes, saved.config.steps):
            if state.progress == 1:
                raise SettingError(
                    f"this run is already past that total, after {state.describe_totals()}"
                )
            if config.schedule != "averaged" and saved.progress == 1:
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


def first_state(
    given: TrainConfig, baseline: TrainConfig | None = None
) -> tuple[RunState, Network]:
    """A run that has not begun, and its network. It checks the settings and writes nothing."""
    code = digest_of_code(given)
    network, ancestry = first_network(given)
    config = resolve(given, network, baseline)
    check_trainable(network, find_algorithm(config.algorithm).needs_values)
    state = RunState.first(given, config, network, ancestry, code)
    if baseline:  # What came from there is as good as given, and so stays in the run's command.
        chosen = [name for name in state.chosen if baseline.to_dict()[name] is None]
        state = dataclasses.replace(state, chosen=chosen)
    return state, network


def rehearse(config: TrainConfig, baseline: TrainConfig | None = None) -> RunState:
    """Makes every check that `train_like` would make before it writes anything."""
    with _one_thread(), contextlib.ExitStack() as stack:
        state, network = first_state(config, baseline)
        _prepare(state, network, Ranks(), stack.enter_context(progress_bar("", True)), (), stack)
    return state


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Actors and shards have threads of their own, so torch needs none."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _prepare(
    state: RunState,
    network: Network,
    ranks: Ranks,
    bar: ProgressBar,
    callbacks: Sequence[Callback],
    stack: contextlib.ExitStack,
) -> tuple[Iterations, Monitor | None]:
    ranks.use_device(state.config.device)
    monitor = None if ranks.rank else Monitor(state, network, bar, callbacks, stack)
    actors, learner = set_up(state, network, ranks, stack)
    league = functools.partial(grow_league, network, ranks)
    return iterations(state, actors, learner, ranks, league), monitor


def _with_code_again(saved: TrainConfig, folder: Path, given: dict[str, Any]) -> TrainConfig:
    """The stored settings, with the code that their names stand for."""
    needed, own = code_names(saved), list(filter(is_users_opponent, given["opponents"]))
    if (
        any(not given[name] for name in needed)
        or set(given["losses"] or ()) != set(saved.losses)
        or len(own) != len(needed.get("opponents", ()))
    ):
        command = shell_command(["dab", "train", "--resume", str(folder), *as_flags(needed)])
        if any(re.search(r"[>)]$|#\d", needed[name]) for name in needed.keys() & PARTS):
            command = "resume(folder, **config.code())"  # no command can name a lambda or a partial
        raise SettingError(
            f"a run folder never imports code, so give again the run's own "
            f"{' and '.join(needed) or 'code, of which it has none'}: {printable(command)}"
        )
    _check_same_pool(saved, given["opponents"])
    pool = [own.pop(0) if is_users_opponent(name) else name for name in saved.opponent_names]
    named = {name: given[name] for name in ("eval_against", *PARTS) if given[name]}
    again = dataclasses.replace(with_code(saved, given["network"], given["losses"]), **named)

    # Code may have moved, and so have another path in its name.
    may_differ = needed.keys() & (again.code().keys() | {"network"})
    may_differ |= {"network"} if saved.network not in BUILT_IN else set()
    for name, value in again.differences(saved).items():
        stored = saved.to_dict()[name]
        if name not in may_differ or (name in PARTS and _bare(value) != _bare(stored)):
            raise SettingError(f"this run's {name} is {stored}, and cannot change")
    return dataclasses.replace(again, opponents=pool or None, opponent_weights=saved.pool.weights)


def _bare(name: str) -> tuple[str, ...]:
    """A part's own name and any keywords, without its module or file."""
    match = re.search(r"([\w<>]+)(?:#\w+)?(\(.*\))?$", name)
    return match.groups() if match else ()


def _check_same_pool(saved: TrainConfig, given: Sequence[Player]) -> None:
    """Beside the user's own opponents, `given` may name all of the others, or none."""
    named, stored = (
        {each for each in pool if not is_users_opponent(each)}
        for pool in (given, saved.opponent_names)
    )
    if named and named != stored:
        pool = ", ".join(saved.opponent_names) or "empty"
        raise SettingError(f"this run's pool is {pool}, and cannot change")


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
    with _one_thread(), contextlib.ExitStack() as stack:
        ranks = stack.enter_context(join_ranks())
        bar = stack.enter_context(progress_bar("Training", quiet or ranks.rank > 0))
        saved = ranks.from_first(
            lambda: claim_run(folder, stack) if folder and may_continue else None
        )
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
    loop: Iterations,
    state: RunState,
    ranks: Ranks,
    monitor: Monitor | None,
    interrupts: _Interrupts,
) -> RunState:
    """Runs to the end or to a stop, and saves the last whole iteration however it ends."""
    is_worth_saving = True
    try:
        for state, metrics in loop:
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
