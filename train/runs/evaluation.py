"""A run's evaluations of itself, and the checkpoints that it keeps of them."""

import contextlib
import time
from pathlib import Path

import numpy as np

from dab_agents.agent import Agent
from dab_agents.ppo.checkpoint import load_checkpoint, save_checkpoint
from dab_arena import Standing, evaluate, exam
from dab_env.errors import DabError
from dab_train.config import TrainConfig
from dab_train.runs.state import RunState
from dab_train.selfplay.pool import ready_agent

BEST_FILE = "best.safetensors"
SNAPSHOT_FOLDER = "snapshots"
TIME_SHARE = 0.03
"""Unless `eval_every` is set, evaluations take about this share of a run's time."""
SEED = 987_654_321
"""Every evaluation plays the same openings, and none that a tournament is likely to."""
_LEAST_SECONDS_BETWEEN = 2


class Evaluator:
    """Plays whole games with the policy's top move. It shares nothing with training."""

    def __init__(self, config: TrainConfig, stack: contextlib.ExitStack) -> None:
        self._config = config
        against = config.eval_against
        self._opponent = None if against is None else ready_agent(against, config, stack)
        self._due = 0.0
        if config.exam:
            exam("random", config.size, config.players, positions=1)  # refuses a game with no suite

    def is_due(self, steps_before: int, steps: int) -> bool:
        """Whether to evaluate after the iteration that came this far."""
        if every := self._config.eval_every:
            return steps // every > steps_before // every
        return time.monotonic() >= self._due

    def warm_up(self, agent: Agent) -> None:
        """Compiles, so that the first evaluation's time says what the next will take."""
        self._play(agent, games=1)

    def measure(self, agent: Agent) -> dict[str, float]:
        """The evaluation's metrics."""
        metrics, began = {}, time.monotonic()
        if standing := self._play(agent, self._config.eval_games):
            rate = standing.win_rate
            metrics = {"eval/win_rate": rate.value, "eval/low": rate.low, "eval/high": rate.high}
            if standing.margin is not None:
                metrics["eval/margin"] = standing.margin
        if self._config.exam:
            marks = exam(agent, self._config.size)
            metrics["exam/optimal_rate"] = marks.optimal_rate.value
            if marks.win_kept_rate:
                metrics["exam/win_kept_rate"] = marks.win_kept_rate.value
        seconds = metrics["time/evaluating"] = time.monotonic() - began
        self._due = time.monotonic() + max(seconds / TIME_SHARE, _LEAST_SECONDS_BETWEEN)
        return metrics

    def _play(self, agent: Agent, games: int) -> Standing | None:
        size, players = self._config.size, self._config.players
        if self._opponent is None:
            return None
        return evaluate(agent, self._opponent, size=size, players=players, games=games, seed=SEED)


class Snapshots:
    """Checkpoints from along a run, and the one that has evaluated best."""

    def __init__(self, folder: Path, state: RunState) -> None:
        self._folder, self._best_file = folder / SNAPSHOT_FOLDER, folder / BEST_FILE
        self._best = -1.0
        with contextlib.suppress(DabError, LookupError):
            self._best = load_checkpoint(self._best_file).history[-1]["eval_win_rate"]
        for steps, path in self._files().items():
            if steps > state.totals.steps:  # from after the last save of a run that was killed
                path.unlink()

    def keep(self, state: RunState, win_rate: float | None) -> None:
        """Adds one. Past the limit, the one goes that leaves the smallest gap."""
        checkpoint = state.checkpoint(eval_win_rate=win_rate)
        if win_rate is not None and win_rate >= self._best:
            save_checkpoint(self._best_file, checkpoint)
            self._best = win_rate
        if (limit := state.config.keep_snapshots) and state.totals.steps:
            save_checkpoint(self._folder / f"step-{state.totals.steps:012}.safetensors", checkpoint)
            files = self._files()
            while len(files) > limit:
                steps = np.array([0, *sorted(files)])
                files.pop(int(steps[1 + np.argmin(steps[2:] - steps[:-2])])).unlink()

    def _files(self) -> dict[int, Path]:
        paths = self._folder.glob(f"step-{'[0-9]' * 12}.safetensors")
        return {int(path.stem.removeprefix("step-")): path for path in paths}
