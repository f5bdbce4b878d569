"""An actor plays a rollout through the collector, labels it, and sets its targets."""

import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from typing import NamedTuple

import numpy as np

from dab_agents.agent import Agent
from dab_agents.networks.evaluator import BOX_UNIT
from dab_agents.networks.network import Network
from dab_agents.search import MCTS
from dab_arena.exact import masks_in_exam
from dab_env._internal.jit import Array
from dab_env.batch import Batch, batch_records
from dab_env.episodes import zero_sum
from dab_train.config import LATEST_START, ResolvedConfig
from dab_train.curriculum import RolloutPlan
from dab_train.labels import SolverLabels, label_by_search
from dab_train.ppo import lambda_returns
from dab_train.samples import BEST, Experience, Turn, symmetry_count
from dab_train.selfplay import SELF, Collector, PlayedGames, from_mover
from dab_train.shortcuts import TRIVIAL_KEPT, count_double_crosses, has_free_box

NICENESS = 5
"""Actors run at a lower priority, so that their work fills the gaps that the learner leaves."""
WIN_TOLERANCE, MARGIN_TOLERANCE = 0.1, 3
"""A labelled position is trivial if the network drew a best line, and its values were this near."""
OPENING_LINES = 4
"""Positions with fewer lines are never held out, since the exam has nearly all of them."""
_LEAST_EMPTY_STARTS = 0.25
_ANSWERS = ("action", "symmetry", "log_prob", "wins", "margins")
"""The columns of Experience that `_decide` fills, before the search's policy."""


class ActorResult(NamedTuple):
    """What came of a rollout."""

    experience: Experience
    results: Array
    """For each opponent, the policy's wins and its games."""
    steps: int
    double_crosses: Array
    """How many the policy made, and how many it could have."""

    @classmethod
    def join(cls, parts: Sequence["ActorResult"]) -> "ActorResult":
        """All the parts as one."""
        experience, *counts = zip(*parts, strict=True)
        return cls(Experience.join(experience), *map(sum, counts))  # type: ignore[arg-type]


class Actor:
    """Plays with the present weights of `policy`. A rollout depends only on its plan and seed."""

    def __init__(self, config: ResolvedConfig, policy: Network, opponents: list[Agent]) -> None:
        self._config, self._has_margins = config, "margins" in policy.output_names
        self._policies = [
            policy.replica(size, config.players).evaluator() for size in config.boards
        ]
        self._searches = [MCTS(each, config.sims) for each in self._policies if config.sims]
        weights = config.pool.weights or [None] * len(opponents)
        pool = [
            each if w is None else (each, w) for each, w in zip(opponents, weights, strict=True)
        ]
        # An opponent may know just one board, so games on the others are all self-play.
        self._collectors = [
            Collector(
                size,
                config.players,
                games=1,
                observation=policy.spec.observation,
                opponents=() if board else pool,
                self_play=config.self_play,
            )
            for board, size in enumerate(config.boards)
        ]
        self._solver = SolverLabels(config.label_nodes) if config.uses_solver else None
        self.cuts_endings = False
        """Whether self-play games stop once the solver can take over."""
        self.cancelled = threading.Event()

    def start(self, plan: RolloutPlan, seed: Sequence[int]) -> Future[ActorResult]:
        """Plays in a daemon thread. Python would wait for an executor's thread, even if it hung."""
        future = Future[ActorResult]()

        def run() -> None:
            try:
                if sys.platform == "linux":  # elsewhere it would slow the whole process
                    os.nice(NICENESS)
                future.set_result(self.play(plan, seed))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future

    def play(self, plan: RolloutPlan, seed: Sequence[int]) -> ActorResult:
        """Plays the plan's games on each board."""
        rng, boards = np.random.default_rng(seed), np.flatnonzero(plan.games).tolist()
        return ActorResult.join([self._play_board(plan, board, rng) for board in boards])

    def _play_board(self, plan: RolloutPlan, board: int, rng: np.random.Generator) -> ActorResult:
        config, collector = self._config, self._collectors[board]
        starts = rng.uniform(plan.earliest_start, LATEST_START, plan.games[board]) * collector.lines
        # Games from the empty board outlast the rest, and alone they would end in tiny batches.
        # So a rollout has either none or many, with the same share on average.
        many = max(config.empty_starts, _LEAST_EMPTY_STARTS)
        if rng.random() < config.empty_starts / many:
            starts[rng.random(len(starts)) < many] = 0
        played = collector.play(
            lambda positions, seeds: self._decide(board, positions, seeds, rng),
            starts.astype(np.int64),
            rng,
            plan.priorities,
            skips_captures=config.guidance,
            cuts_endings=self.cuts_endings,
        )
        rows = self._experience_of(played, board)

        exact, is_trivial = np.zeros((2, len(rows)), bool)
        if self._solver:
            exact, is_trivial = self._label_by_solver(self._solver, played, rows, rng)
        elif config.algorithm == "ppo" and not config.guidance:
            # Free captures are nearly half of its moves, and would drown the ones that decide.
            is_trivial = has_free_box(played.positions)
        if config.search_nodes:
            label_by_search(self._policies[board], config.search_nodes, played, rows, exact, rng)
        has_target = set_targets(rows, played, exact, config, self._has_margins)

        keeps = has_target & ~(is_trivial & (rng.random(len(rows)) >= TRIVIAL_KEPT))
        if config.players == 2 and config.hold_out_exam:
            in_exam = masks_in_exam(collector.size, played.positions.masks())
            keeps &= ~in_exam | (collector.lines - played.positions.lines_left < OPENING_LINES)
        double_crosses = np.array(count_double_crosses(played.positions, rows.action))
        return ActorResult(rows[keeps], self._results(played), played.steps, double_crosses)

    def _label_by_solver(
        self, solver: SolverLabels, played: PlayedGames, rows: Experience, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Returns which rows have exact values, and which the network had right already."""
        guessed_wins, guessed_margins = rows.wins[:, 0].copy(), rows.margins[:, 0].copy()
        exact = solver.label(played, rows, rng)
        is_learnt = rows.flags[np.arange(len(rows)), rows.action] & BEST > 0
        is_learnt &= abs(guessed_wins - rows.wins[:, 0]) < WIN_TOLERANCE
        if self._has_margins:
            is_learnt &= abs(guessed_margins - rows.margins[:, 0]) < MARGIN_TOLERANCE
        return exact, is_learnt

    def _decide(
        self, board: int, positions: Batch, seeds: Array, rng: np.random.Generator
    ) -> Sequence[Array]:
        """Turns each board before the policy acts, since PPO's ratio needs the view that it had."""
        if self.cancelled.is_set():
            raise CancelledError
        config, count = self._config, len(positions)
        symmetry = rng.integers(symmetry_count(positions.size) if config.augment else 1, size=count)
        turn = Turn(positions.size, symmetry)
        if config.augment:
            states = batch_records(positions)[1]
            scores, movers = positions.scores, positions.to_move
            positions = turn.positions(states["drawn"], states["owner"], scores, movers)
        if config.algorithm == "alphazero":
            result = self._searches[board].search(positions, seeds, noise=True)
            lines, probs, wins, margins = result.lines, result.policy, result.values, result.margins
            search_policy = turn.by_line_back(probs)
        else:
            prediction = self._policies[board].predict(positions)
            lines, probs = prediction.pick(1, seeds), prediction.probs()
            wins, margins, search_policy = prediction.wins, prediction.margins, probs[:, :0]
        log_probs = np.log(probs[np.arange(count), lines] + 1e-30)
        margins = np.zeros_like(wins) if margins is None else margins
        return turn.line_back(lines), symmetry, log_probs, wins, margins, search_policy

    def _experience_of(self, played: PlayedGames, board: int) -> Experience:
        rows, positions = Experience.zeros(len(played.games), self._config), played.positions
        states, lines = batch_records(positions)[1], positions.line_count
        boxes = positions.rows * positions.cols
        rows.board[:], rows.scores[:], rows.mover[:] = board, positions.scores, positions.to_move
        rows.drawn[:, :lines] = states["drawn"][:, :lines]
        rows.owners[:, :boxes] = states["owner"][:, :boxes]
        rows.final_owners[:, :boxes] = batch_records(played.ends)[1]["owner"][played.games, :boxes]
        for name, answer in zip(_ANSWERS, played.answers, strict=False):
            getattr(rows, name)[:] = answer
        rows.search_policy[:, :lines] = played.answers[-1]
        return rows

    def _results(self, played: PlayedGames) -> Array:
        games, count = np.flatnonzero(played.opponent != SELF), len(self._config.pool.members)
        wins = played.ends.win_shares()[games, played.seat[games]]
        opponents = played.opponent[games]
        return np.stack([np.bincount(opponents, each, count) for each in (wins, None)], 1)


def set_targets(
    rows: Experience, played: PlayedGames, exact: Array, config: ResolvedConfig, has_margins: bool
) -> Array:
    """Replaces the predictions in `rows` with targets, and sets the advantages.

    Returns which rows have a target: the last of a cut game has none, unless it was solved.
    """

    def margins_of(scores: Array) -> Array:
        margins: Array = zero_sum(scores, scores.sum(1, keepdims=True), config.players)
        return margins

    # A value is the predicted end of the game: each seat's final margin, and its share of the win.
    so_far = np.stack([margins_of(rows.scores), np.zeros(rows.scores.shape)], 1)
    values = from_mover(np.stack([rows.margins, rows.wins], 1), -rows.mover) + so_far
    outcomes = np.stack([margins_of(played.ends.scores), played.ends.win_shares()], 1)

    # The outcome is the one reward. In a game that was cut, the last value stands for it.
    last, rewards = played.last_decisions(), np.zeros_like(values)
    is_cut = ~played.ends.over[played.games[last]]
    rewards[last] = np.where(is_cut[:, None, None], values[last], outcomes[played.games[last]])
    # What follows an unlikely move says little about the position, as the policy would play it.
    trace = config.gae_lambda * np.exp(config.trace_power * rows.log_prob)
    traces = np.stack([trace if has_margins else np.ones_like(trace), trace], 1)[..., None]
    traces[exact] = 0
    returns = lambda_returns(played.games, values, rewards, 1, traces)

    margin_gain, win_gain = from_mover(returns - values, rows.mover)[..., 0].T
    win_weight = 1 if config.win_weight is None else config.win_weight
    rows.advantage[:] = has_margins * margin_gain / BOX_UNIT + 2 * win_weight * win_gain
    # A label has a better value than the network had, so that is part of the target too.
    is_improved = (exact | rows.labelled)[:, None, None]
    targets = np.where(is_improved, traces * returns + (1 - traces) * values, returns)
    rows.margins[:], rows.wins[:] = from_mover(targets - so_far, rows.mover).swapaxes(0, 1)
    has_target = np.ones(len(rows), bool)
    has_target[last] = ~is_cut | exact[last]
    return has_target
