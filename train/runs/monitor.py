"""All that follows an iteration: evaluating, logging, saving and callbacks. None of it trains."""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from dab_agents.agent import Agent
from dab_agents.networks.checkpoint import POLICY_FILE, Checkpoint, load_checkpoint, save_checkpoint
from dab_agents.networks.network import Network
from dab_agents.ppo import PPOAgent
from dab_agents.rewards import load_reward
from dab_arena import Standing, evaluate, exam
from dab_env._internal.progress import ProgressBar
from dab_env._internal.spelling import setting
from dab_env.errors import DabError, SettingError
from dab_train.league import ROUND_LENGTH
from dab_train.runs.folder import STATE_FILE
from dab_train.runs.metrics import MetricsLog, Row
from dab_train.runs.settings_file import write_config
from dab_train.runs.state import RunState
from dab_train.runs.state_file import save_state

BEST_FILE = "best.safetensors"
SNAPSHOT_FOLDER = "snapshots"
SECONDS_BETWEEN_SAVES = 30
EVALUATION_SHARE = 0.03
"""Unless `eval_every` is set, evaluations take about this share of a run's time."""
SEED = 987_654_321
"""Every evaluation plays the same openings, and none that a tournament is likely to."""
UNSEEN = ("ppo", "ppo-only")
"""A run that trains against its `eval_against` also plays the first of these outside its pool."""
_LEAST_SECONDS_BETWEEN = 2


class Progress:
    """What a callback is given after each iteration."""

    def __init__(self, state: RunState, metrics: Row, evaluated: bool, network: Network) -> None:
        self.steps = state.totals.steps
        """The lines drawn so far."""
        self.fraction = state.progress
        """How much of the run is done, from 0 to 1."""
        self.metrics = metrics
        """This iteration's, and the latest evaluation's. Those that a callback adds are logged."""
        self.evaluated = evaluated
        """Whether the evaluation among the metrics is new in this iteration."""
        self._state, self._network, self._is_stopped = state, network, False

    @functools.cached_property
    def checkpoint(self) -> Checkpoint:
        """The policy as it is now. Further training does not change it."""
        return _checkpoint(self._state, self._network)

    @functools.cached_property
    def agent(self) -> Agent:
        """That policy, playing its top move."""
        return PPOAgent(path=self.checkpoint, network=self._network.factory)

    def stop(self) -> None:
        """Ends the run here, saved, so that `resume` can go on."""
        self._is_stopped = True


Callback: TypeAlias = Callable[[Progress], object]


class Monitor:
    """Follows a run on its first rank. It writes nothing until `begin`."""

    def __init__(
        self,
        state: RunState,
        network: Network,
        bar: ProgressBar,
        callbacks: Sequence[Callback],
        stack: contextlib.ExitStack,
    ) -> None:
        config, self._stack = state.config, stack
        self._network, self._bar, self._callbacks = network, bar, callbacks
        self._reward, self._best_score = load_reward(config.reward), -1.0
        names = [config.eval_against] if config.eval_against else []
        if config.eval_against in (pool := config.opponent_names):
            names += [name for name in UNSEEN if name not in pool][:1]
        self._opponents = {name: state.load_opponent(name, stack) for name in names}
        if config.exam:
            exam("random", config.size, config.players, positions=1)  # refuses a game with no suite
        for opponent in self._opponents.values():  # compiles, so that evaluations can be timed
            self._play(state, opponent, games=1)

    def begin(self, folder: Path, state: RunState) -> None:
        """Saves and evaluates the state that the run starts from."""
        self._folder, steps = folder, state.totals.steps
        self.save(state)
        self._log = self._stack.enter_context(contextlib.closing(MetricsLog(folder, steps)))
        self._forget_after(steps)
        self._introduce(state)
        self._steps, self._evaluation = steps, self._evaluate(state)
        if not steps:
            self._log.add(_totals(state) | self._evaluation)

    def follow(self, state: RunState, metrics: Row) -> bool:
        """Returns whether a callback has stopped the run."""
        config, steps = state.config, state.totals.steps
        played = zip(config.opponent_names, state.win_rates(), state.results[:, 1], strict=True)
        row = _totals(state) | metrics
        row |= {f"win_rate/{name}": float(rate) for name, rate, games in played if games}
        is_due = time.monotonic() >= self._next_evaluation
        if every := config.eval_every:
            is_due = steps // every > self._steps // every
        if is_due := is_due or state.progress == 1:
            self._evaluation = self._evaluate(state)
            row |= self._evaluation
        self._steps = steps
        self._bar.update(state.progress, self._summary(state))
        if time.monotonic() >= self._next_save:
            self.save(state)

        evaluated = is_due and bool(self._opponents or config.exam)
        progress = Progress(state, row | self._evaluation, evaluated, self._network)
        try:
            for callback in self._callbacks:
                callback(progress)
            added = (name for name in progress.metrics if name not in row | self._evaluation)
            row |= {name: _number(name, progress.metrics[name]) for name in added}
        finally:
            self._log.add(row)
        return progress._is_stopped

    def save(self, state: RunState) -> None:
        """Writes the state first: resuming needs only that, and the other files follow from it."""
        checkpoint = _checkpoint(state, self._network)
        save_state(self._folder / STATE_FILE, state, checkpoint.probe)
        save_checkpoint(self._folder / POLICY_FILE, checkpoint)
        write_config(self._folder, state.config)
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES

    def finish(self, state: RunState) -> None:
        """Saves the run, and says how it did."""
        self.save(state)
        self._bar.say(self._summary(state))

    def _play(self, state: RunState, opponent: Agent, games: int, seed: int = SEED) -> Standing:
        game: dict[str, Any] = {"size": state.config.size, "players": state.config.players}
        policy = self._network.evaluator()
        return evaluate(policy, opponent, **game, games=games, seed=seed, reward=self._reward)

    def _evaluate(self, state: RunState) -> Row:
        """Plays whole games with the policy's top move, and keeps a snapshot."""
        config, metrics, began = state.config, Row(), time.monotonic()
        self._network.load(state.average)
        self._evaluated_at = state.totals.steps
        for prefix, opponent in zip(("eval", "unseen"), self._opponents.values(), strict=False):
            standing = self._play(state, opponent, config.eval_games)
            metrics[f"{prefix}/win_rate"] = standing.win_rate.value
            metrics[f"{prefix}/low"] = standing.win_rate.low
            metrics[f"{prefix}/high"] = standing.win_rate.high
            if standing.margin is not None:
                metrics[f"{prefix}/margin"] = standing.margin
        if config.exam:
            marks = exam(self._network.evaluator(), config.size)
            metrics["exam/optimal_rate"] = marks.optimal_rate.value
            if marks.win_kept_rate:
                metrics["exam/win_kept_rate"] = marks.win_kept_rate.value
        if (score := metrics.get("eval/win_rate", -2)) >= self._best_score:
            # The highest of many noisy scores flatters, so the one to report is from fresh games.
            opponent = next(iter(self._opponents.values()))
            seed = SEED + 1 + state.totals.iterations
            again = self._play(state, opponent, config.eval_games, seed)
            fresh = metrics["best/win_rate"] = again.win_rate.value
            best = _checkpoint(state, self._network, eval_win_rate=fresh, chosen_at_win_rate=score)
            save_checkpoint(self._folder / BEST_FILE, best)
            self._best_score = score
        self._keep_snapshot(state, metrics.get("eval/win_rate"))
        seconds = metrics["time/evaluating"] = time.monotonic() - began
        pause = max(seconds / EVALUATION_SHARE, _LEAST_SECONDS_BETWEEN)
        self._next_evaluation = time.monotonic() + pause
        return metrics

    def _keep_snapshot(self, state: RunState, win_rate: float | None) -> None:
        """Past the limit, the snapshot goes whose removal leaves the smallest gap."""
        if (limit := state.config.keep_snapshots) and state.totals.steps:
            path = self._folder / SNAPSHOT_FOLDER / f"step-{state.totals.steps:012}.safetensors"
            save_checkpoint(path, _checkpoint(state, self._network, eval_win_rate=win_rate))
            files = self._snapshots()
            while len(files) > limit:
                steps = np.array([0, *sorted(files)])
                files.pop(int(steps[1 + np.argmin(steps[2:] - steps[:-2])])).unlink()

    def _snapshots(self) -> dict[int, Path]:
        paths = (self._folder / SNAPSHOT_FOLDER).glob(f"step-{'[0-9]' * 12}.safetensors")
        return {int(path.stem.removeprefix("step-")): path for path in paths}

    def _forget_after(self, steps: int) -> None:
        """Removes the checkpoints that a killed run wrote after its last save."""
        files = list(self._snapshots().items())
        with contextlib.suppress(DabError, LookupError):
            best = load_checkpoint(self._folder / BEST_FILE).history[-1]
            files.append((best["steps"], self._folder / BEST_FILE))
            if best["steps"] <= steps:
                self._best_score = best.get("chosen_at_win_rate", best["eval_win_rate"])
        for saved_at, path in files:
            if saved_at > steps:
                path.unlink()

    def _introduce(self, state: RunState) -> None:
        config, settings = state.config, state.config.to_dict()
        if state.totals.steps:
            self._bar.say(f"Going on from step {state.totals.steps:,}.")
        elif state.chosen:
            names = sorted(state.chosen, key=lambda name: name != "recipe")
            self._bar.say("Chosen: " + " ".join(setting(name, settings[name]) for name in names))
        if stages := " and ".join(f"{rows}x{cols}" for rows, cols in config.stages):
            self._bar.say(f"The first games are mostly on {stages}.")
        if config.self_play < 1:
            games = "games" if len(config.boards) == 1 else "games on {}x{}".format(*config.board)
            pool = ", ".join(config.opponent_names)
            self._bar.say(f"{1 - config.self_play:.0%} of {games} are against {pool}.")
        if config.response_steps:
            length = ROUND_LENGTH * config.response_steps
            self._bar.say(f"The policy and a best response join past every {length:,} steps.")

    def _summary(self, state: RunState) -> str:
        steps, rates = state.totals.steps, []
        for prefix, name in zip(("eval", "unseen"), self._opponents, strict=False):
            note = " (a training opponent)" * (name in state.config.opponent_names)
            rates.append(f"{self._evaluation[f'{prefix}/win_rate']:.0%} against {name}{note}")
        # Evaluations can be minutes apart, so an earlier one must not pass for the present.
        wins = "wins" if self._evaluated_at == steps else f"at {self._evaluated_at / 1e6:.2f}M won"
        scored = "" if self._reward.is_win else f", by the reward {self._reward.name}"
        results = f", {wins} {' and '.join(rates)}{scored}" if rates else ""
        return f"{steps / 1e6:.2f}M steps{results}"


def _checkpoint(state: RunState, network: Network, **notes: Any) -> Checkpoint:
    """The state's published weights, which it loads into `network`."""
    network.load(state.average)
    game = network.size, network.players
    return Checkpoint(state.average, *game, state.history(**notes), network.spec, network.probe())


def _totals(state: RunState) -> Row:
    names = ("steps", "iterations", "seconds", "cpu_seconds")
    return {name: float(getattr(state.totals, name)) for name in names}


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (RuntimeError, TypeError, ValueError):
        raise SettingError(
            f"a callback's metric {name!r} must be a number, not {value!r}"
        ) from None
