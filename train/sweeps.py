"""Trains named variants of one configuration over several seeds, each run in its own process."""

import contextlib
import dataclasses
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from dab_agents.external.child_process import python_command
from dab_agents.external.code_digest import code_digest, edited_since
from dab_agents.fingerprint import fingerprint
from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.spec import Code
from dab_agents.pool import load_opponent
from dab_arena.sweep_file import SweepRuns, write_sweep
from dab_env._internal.cores import MAX_THREADS, usable_cores
from dab_env._internal.files import AnyPath
from dab_env._internal.locking import exclusive
from dab_env._internal.progress import ProgressBar, progress_bar
from dab_env._internal.waiting import wait_for
from dab_env.errors import DabError, SettingError, whole_number
from dab_train.config import PAST, TrainConfig
from dab_train.runs.folder import STATE_FILE
from dab_train.runs.settings_file import override, settings_in
from dab_train.trainer import digest_of_code, rehearse, resume, train, with_code

MAX_RUNS = 10_000
_NAME = re.compile(r"\w[\w.=+ -]{0,59}")
_PROGRESS = "\0progress "


@dataclasses.dataclass(frozen=True)
class SweepResult:
    """What a sweep has trained. `compare` takes it in place of its folder."""

    folder: Path
    runs: dict[str, list[Path]]
    """Each variant's finished runs."""
    failures: dict[Path, str]
    """Why each of the other runs stopped."""

    def __fspath__(self) -> str:
        return str(self.folder)


class _Run(NamedTuple):
    variant: str
    config: TrainConfig
    code: str
    planned_at: float
    folder: Path

    def is_finished(self) -> bool:
        with contextlib.suppress(DabError):
            return bool(load_checkpoint(self.folder).history[-1]["finished"])
        return False


def sweep(
    config: TrainConfig,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: int | Iterable[int] = 5,
    out: AnyPath = "runs/sweep",
    *,
    network: Code | None = None,
    losses: Mapping[str, Code] | None = None,
    jobs: int | None = None,
    quiet: bool = False,
) -> SweepResult:
    """Trains every variant with every seed, apart from the runs that `out` already has.

    Args:
        config: The settings that the variants share. `minutes` counts CPU time.
        variants: By name, the settings in which each differs. The first is the baseline.
        seeds: A list, or how many, counting up from the one after `config.seed`.
        network, losses: As in `train`, for every variant that does not name its own.
        jobs: How many runs train at once; by default as many as the cores allow.
    """
    folder, base = Path(out).expanduser(), with_code(config, network, losses)
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(progress_bar("Sweeping", quiet))
        runs = _plan(base, variants, _seed_list(seeds, base.seed), folder, bar)
        fitting = max(usable_cores() // max(run.config.cores or 1 for run in runs), 1)
        jobs = whole_number("jobs", fitting if jobs is None else jobs, 1, MAX_THREADS)
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(exclusive(folder / ".lock", f"another sweep is using {folder}"))
        return _Workers(runs, folder, bar).train(jobs)


def _seed_list(seeds: int | Iterable[int], after: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        return [after + 1 + index for index in range(whole_number("seeds", seeds, 1, MAX_RUNS))]
    return list(dict.fromkeys(whole_number("a seed", seed, 0) for seed in seeds))


def _plan(
    base: TrainConfig, variants: Mapping[str, Any], seeds: list[int], folder: Path, bar: ProgressBar
) -> list[_Run]:
    """Checks every variant. The runs go seed by seed, so that a partial sweep can be compared."""
    if not (isinstance(variants, Mapping) and 0 < len(variants) * len(seeds) <= MAX_RUNS):
        raise SettingError(f"a sweep needs variants by name and seeds, for 1 to {MAX_RUNS:,} runs")
    configs, firsts = {}, []
    for name, changes in variants.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name) and isinstance(changes, Mapping)):
            raise SettingError(
                f"the variant {name!r} needs a name that suits a folder, and a table of settings"
            )
        with _naming(name):
            config = _variant(base, settings_in(changes, "it"))
            # Taken before any rehearsal, in which code may fill caches of its own.
            configs[name] = config, digest_of_code(config), _digest_of_opponents(config)
    for name, (config, code, opponents) in configs.items():
        with _naming(name):
            state = rehearse(config)
        # The folder's name stands for all that decides a run, so runs that differ never mix.
        settings = re.sub(r"#\d+", "", json.dumps(state.config.to_dict() | {"seed": None}))
        identity = code_digest(settings, code, opponents, config.init and state.weights)
        own = folder / f"{name}-{identity[:8]}"
        if not own.exists() and any(folder.glob(f"{name}-{'[0-9a-f]' * 8}")):
            bar.say(f"{name} has other settings or code now, so its earlier runs are left out.")
        firsts.append(_Run(name, config, code, time.time(), own))
    return [
        run._replace(
            config=dataclasses.replace(run.config, seed=seed), folder=run.folder / f"seed-{seed}"
        )
        for seed in seeds
        for run in firsts
    ]


@contextlib.contextmanager
def _naming(variant: str) -> Iterator[None]:
    try:
        yield
    except DabError as error:
        raise SettingError(f"variant {variant}: {error}") from error


def _digest_of_opponents(config: TrainConfig) -> str:
    with contextlib.ExitStack() as stack:
        players = [each for each in config.pool.members if each != PAST]
        agents = (load_opponent(each, config.size, config.players, stack) for each in players)
        return code_digest(
            players, [fingerprint(each, config.board, config.players) for each in agents]
        )


def _variant(base: TrainConfig, changes: dict[str, Any]) -> TrainConfig:
    config = TrainConfig(**override(vars(base), changes))
    if (config.size, config.players, config.seed) != (base.size, base.players, base.seed):
        raise SettingError("all variants share one size, one number of players and the same seeds")
    if config.clock == "wall":
        raise SettingError("runs that share a machine are timed by the cpu clock: leave out clock")
    return dataclasses.replace(
        config, clock=None if config.steps else "cpu", cores=config.cores or 1
    )


class _Workers:
    """Trains the runs that are not finished, and keeps the sweep's file up to date."""

    def __init__(self, runs: list[_Run], folder: Path, bar: ProgressBar) -> None:
        self._runs, self._folder, self._bar = runs, folder, bar
        self._done = {run.folder for run in runs if run.is_finished()}
        self._progress = {run.folder: 0.0 for run in runs if run.folder not in self._done}
        self._failures: dict[Path, str] = {}
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lock, self._is_stopped = threading.Lock(), False

    def train(self, jobs: int) -> SweepResult:
        self._record()
        with ThreadPoolExecutor(jobs) as threads:
            try:
                missing = [run for run in self._runs if run.folder not in self._done]
                for future in [threads.submit(self._train_one, run) for run in missing]:
                    wait_for(future).result()
            finally:
                with self._lock:
                    self._is_stopped = True
                for process in self._processes:
                    process.terminate()  # a run then saves, and stops
        return self._record()

    def _train_one(self, run: _Run) -> None:
        with self._lock:
            if self._is_stopped:
                return
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(python_command(_work), stderr=subprocess.STDOUT, **pipes)
            self._processes.append(process)
        assert process.stdin and process.stdout
        last_line = ""
        with contextlib.suppress(BrokenPipeError), process:
            cloudpickle.dump(run, process.stdin)
            process.stdin.flush()
            for line in process.stdout:
                text, is_progress, fraction = line.decode(errors="replace").partition(_PROGRESS)
                last_line = text.strip() or last_line
                if is_progress:
                    self._show(run, float(fraction))
        with self._lock:
            if run.is_finished():
                self._done.add(run.folder)
            elif not self._is_stopped:
                self._failures[run.folder] = last_line or f"exit status {process.returncode}"
                self._bar.say(f"{run.folder} failed: {self._failures[run.folder]}")
            self._record()
        self._show(run, 1)

    def _show(self, run: _Run, fraction: float) -> None:
        self._progress[run.folder] = fraction
        text = f"{len(self._done)} of {len(self._runs)} runs are finished"
        self._bar.update(sum(self._progress.values()) / len(self._progress), text)

    def _record(self) -> SweepResult:
        runs: dict[str, list[Path]] = {run.variant: [] for run in self._runs}
        for run in self._runs:
            if run.folder in self._done:
                runs[run.variant].append(run.folder)
        config = self._runs[0].config
        unfinished = [run.folder for run in self._runs if run.folder not in self._done]
        write_sweep(self._folder, SweepRuns(config.board, config.players, runs, unfinished))
        return SweepResult(self._folder, runs, self._failures)


def _work() -> None:
    """A worker's whole life: it trains or resumes the run that comes on standard input."""
    _, config, code, planned_at, folder = cloudpickle.load(sys.stdin.buffer)

    def end_with_the_sweep() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the sweep's process is gone
        os._exit(1)

    threading.Thread(target=end_with_the_sweep, daemon=True).start()
    if digest_of_code(config) != code and edited_since(planned_at):
        sys.exit("its code is no longer what the sweep started with")
    watching: dict[str, Any] = {
        "callbacks": [lambda progress: print(f"{_PROGRESS}{progress.fraction}", flush=True)],
        "quiet": True,
    }
    if (folder / STATE_FILE).exists():
        again = {name: getattr(config, name) for name in ("network", "losses", "eval_against")}
        resume(folder, opponents=config.pool.members, **again, **watching)
    else:
        train(config, folder, **watching)
