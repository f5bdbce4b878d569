"""`sweep`: trains the runs that are missing, and keeps the sweep's file up to date."""

import dataclasses
import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dab_agents.agent import Agent
from dab_agents.external.worker import Worker
from dab_agents.networks.spec import Code
from dab_agents.ppo import PPOAgent
from dab_arena import reports
from dab_arena.sweep_file import SweepRuns, write_sweep
from dab_arena.training import Training, notes_on_same_weights, read_training
from dab_env._internal.cores import MAX_THREADS, usable_cores
from dab_env._internal.files import AnyPath
from dab_env._internal.locking import exclusive
from dab_env._internal.progress import ProgressBar, progress_bar
from dab_env.errors import SettingError, whole_number
from dab_train.config import TrainConfig
from dab_train.sweeps.turns import Task, ask, take_turns
from dab_train.sweeps.variants import Variant, check_variants, variant_configs, variant_folders
from dab_train.sweeps.worker import SEND_CHECKPOINT, train_run

MAX_RUNS = 10_000
_SECONDS_TO_SAVE = 600
"""How long a run that is told to stop may take to end its iteration."""


@dataclasses.dataclass(frozen=True)
class SweepResult(reports.Report):
    """What a sweep has trained. `compare` takes it in place of its folder."""

    folder: Path
    runs: dict[str, list[Path]]
    """Each variant's finished runs."""
    failures: dict[Path, str]
    """Why each of the other runs stopped."""

    def __fspath__(self) -> str:
        return str(self.folder)

    def sections(self) -> Iterator[reports.Section]:
        rows = [[name, str(len(runs))] for name, runs in self.runs.items()]
        yield f"The sweep in {self.folder}", reports.text_table(["Variant", "Finished runs"], rows)
        if lines := [f"{run}: {reason}" for run, reason in self.failures.items()]:
            yield "Not finished", reports.plain_text(*lines)


@dataclasses.dataclass
class SweepProgress:
    """What a sweep's callback gets after each iteration: a `Progress`, with the run's names."""

    variant: str
    """The name of the run's variant."""
    seed: int
    """The run's seed."""
    _agent: Callable[[], Agent] = dataclasses.field(repr=False)
    steps: int
    """The run's steps so far."""
    fraction: float
    """How much of the run is done, from 0 to 1."""
    metrics: dict[str, float]
    """This iteration's, and the latest evaluation's. Those that a callback adds are logged."""
    evaluated: bool
    """Whether the evaluation in `metrics` is new."""
    _is_stopped: bool = dataclasses.field(default=False, repr=False)

    @property
    def agent(self) -> Agent:
        """The policy as it is now, playing its top move. Ask for it before the callback returns."""
        return self._agent()

    def stop(self) -> None:
        """Ends this run here, saved and not finished. The sweep's other runs go on."""
        self._is_stopped = True


def sweep(
    config: TrainConfig,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: int | Iterable[int] = 5,
    out: AnyPath = "runs/sweep",
    *,
    network: Code | None = None,
    losses: Mapping[str, Code] | None = None,
    callbacks: Sequence[Callable[[SweepProgress], object]] = (),
    jobs: int | None = None,
    quiet: bool = False,
) -> SweepResult:
    """Trains every variant with every seed, apart from the runs that `out` already has.

    Args:
        config: The settings that the variants share. `minutes` counts CPU time.
        variants: By name, the settings in which each differs. The first is the baseline.
        seeds: A list, or how many, counting up from the one after `config.seed`.
        network: As in `train`, and so is `losses`, for every variant that does not name its own.
        callbacks: Each is called with a `SweepProgress`, in this process and on this thread.
        jobs: How many runs train at once; by default as many as the cores allow.
    """
    folder, seeds = Path(out).expanduser(), _seed_list(seeds, config.seed)
    if not (isinstance(variants, Mapping) and 0 < len(variants) * len(seeds) <= MAX_RUNS):
        raise SettingError(f"a sweep needs variants by name and seeds, for 1 to {MAX_RUNS:,} runs")
    if not (isinstance(callbacks, Sequence) and all(map(callable, callbacks))):
        raise SettingError("callbacks must be a list of functions, each taking a SweepProgress")
    all_losses = {**config.losses, **TrainConfig(losses=losses or {}).losses}
    shared = dataclasses.replace(config, network=network or config.network, losses=all_losses)
    configs = variant_configs(shared, variants)
    fitting = max(usable_cores() // max(each.cores or 1 for each in configs.values()), 1)
    jobs = whole_number("jobs", fitting if jobs is None else jobs, 1, MAX_THREADS)

    with progress_bar("Sweeping", quiet) as bar:
        checked = check_variants(shared, configs, jobs, bar)
        folder.mkdir(parents=True, exist_ok=True)
        with exclusive(folder / ".lock", f"another sweep is using {folder}"):
            return _Sweep(checked, seeds, folder, callbacks, bar).train(jobs)


def _seed_list(seeds: int | Iterable[int], after: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        return [after + 1 + index for index in range(whole_number("seeds", seeds, 1, MAX_RUNS))]
    return list(dict.fromkeys(whole_number("a seed", seed, 0) for seed in seeds))


class _Run(NamedTuple):
    variant: Variant
    seed: int
    folder: Path

    @property
    def settings(self) -> dict[str, Any]:
        return self.variant.record.settings | {"seed": self.seed}


class _Sweep:
    def __init__(
        self,
        variants: list[Variant],
        seeds: list[int],
        folder: Path,
        callbacks: Sequence[Callable[[SweepProgress], object]],
        bar: ProgressBar,
    ) -> None:
        self._variants, self._folder, self._callbacks, self._bar = variants, folder, callbacks, bar
        self._finished: dict[Path, Training] = {}
        self._failures: dict[Path, str] = {}
        homes = variant_folders(variants, folder, bar)
        # The runs go seed by seed, so that a sweep can be compared before it ends.
        self._runs = [
            self._find(each, seed, homes[each.name]) for seed in seeds for each in variants
        ]
        self._fractions = {run.folder: 0.0 for run in self._missing()}
        found = {run for home in homes.values() for run in home.glob("seed-*")}
        self._others = sorted(found - {run.folder for run in self._runs})

    def train(self, jobs: int) -> SweepResult:
        self._record()
        take_turns(map(self._train, self._missing()), jobs)
        stored = self._record()
        trained = {
            name: [self._finished[run] for run in runs] for name, runs in stored.variants.items()
        }
        for note in (*stored.notes(), *notes_on_same_weights(trained)):
            self._bar.say(note)
        return SweepResult(self._folder, stored.variants, self._failures)

    def _find(self, variant: Variant, seed: int, home: Path) -> _Run:
        """A run that was given other settings by hand is passed over, and left as it is."""
        run = _Run(variant, seed, home / f"seed-{seed}")
        attempts = itertools.count(2)
        while (training := read_training(run.folder)) and not training.follows(run.settings):
            run = run._replace(folder=home / f"seed-{seed}-{next(attempts)}")
        if training and training.is_finished:
            self._finished[run.folder] = training
        return run

    def _missing(self) -> list[_Run]:
        return [run for run in self._runs if run.folder not in self._finished]

    def _train(self, run: _Run) -> Task:
        worker, seconds_to_save = Worker(train_run, quiet=True), 0
        try:
            job = run.variant.pickled, run.settings, run.folder.absolute()
            answer = yield from ask(worker, job)
            seconds_to_save = _SECONDS_TO_SAVE
            while not isinstance(answer, str):
                answer = yield from ask(worker, self._follow(run, worker, answer))
        finally:
            worker.close(seconds_to_save)  # A run that finds its input closed saves, and stops.
        training = read_training(run.folder)
        if training and training.is_finished and not answer:
            self._finished[run.folder] = training
        else:
            self._failures[run.folder] = answer or "it was stopped"
            self._bar.say(f"{run.folder} did not finish: {self._failures[run.folder]}")
        self._record()
        self._show(run, 1)

    def _follow(self, run: _Run, worker: Worker, report: tuple[Any, ...]) -> tuple[Any, bool]:
        """Calls the callbacks. Returns the metrics, and whether the run is to stop."""

        def agent() -> Agent:
            if has_gone_on:
                raise SettingError("in a sweep, ask for progress.agent before the callback returns")
            checkpoint = worker.ask(SEND_CHECKPOINT, math.inf, threading.Event())
            network = run.variant.config.network or run.settings["network"]
            return PPOAgent(path=checkpoint, network=network)

        has_gone_on = False
        progress = SweepProgress(run.variant.name, run.seed, functools.cache(agent), *report)
        self._show(run, progress.fraction)
        for callback in self._callbacks:
            callback(progress)
        has_gone_on = True
        return progress.metrics, progress._is_stopped

    def _show(self, run: _Run, fraction: float) -> None:
        self._fractions[run.folder] = fraction
        text = f"{len(self._finished)} of {len(self._runs)} runs are finished"
        self._bar.update(sum(self._fractions.values()) / len(self._fractions), text)

    def _record(self) -> SweepRuns:
        finished: dict[str, list[Path]] = {variant.name: [] for variant in self._variants}
        for run in self._runs:
            if run.folder in self._finished:
                finished[run.variant.name].append(run.folder)
        baseline = self._variants[0]
        stored = SweepRuns(
            size=baseline.config.board,
            players=baseline.config.players,
            variants=finished,
            unfinished=[run.folder for run in self._missing()],
            others=self._others,
            settings={variant.name: variant.record.settings for variant in self._variants},
            namesakes={
                each.name: each.record.namesakes(baseline.record) for each in self._variants
            },
        )
        write_sweep(self._folder, stored)
        return stored
