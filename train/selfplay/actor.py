"""The trainer's rollouts: whole games, labelled, with targets. One depends only on its request."""

import threading
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from dab_agents.agent import Agent
from dab_agents.ppo.graph.inference import Workspaces
from dab_agents.ppo.graph.weights import as_weights
from dab_agents.ppo.tensor_file import Tensors
from dab_agents.solver.search import Search, clear_search
from dab_agents.solver.table import new_table
from dab_arena.exact import masks_in_exam
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch, batch_records
from dab_train.config import LATEST_START, TrainConfig
from dab_train.guidance.learnt import Guesses, drop_learnt
from dab_train.guidance.search_labels import Lookahead, search_games
from dab_train.guidance.solver_labels import label_games
from dab_train.networks.interface import Network
from dab_train.selfplay.curriculum import Lesson
from dab_train.selfplay.games import SELF, Seating, draw_safe_lines, draw_seating, policy_turns
from dab_train.selfplay.samples import DRAWN, UNUSED, Sample, join_samples
from dab_train.selfplay.targets import set_targets

CUT_PROBABILITY = 0.3
"""A guided self-play game with no safe line left ends with this probability at each move."""


class RolloutRequest(NamedTuple):
    """What an actor is to play."""

    weights: Tensors
    snapshots: list[Tensors]
    shares: Array
    lesson: Lesson
    seed: tuple[int, ...]


class LabelledRollout(NamedTuple):
    """What came of it."""

    samples: Array
    results: Array
    """For each opponent, the policy's wins and its games."""
    steps: int
    """Lines drawn by any seat, the random starts aside."""


class Actor:
    """Plays in one thread at a time. In `opponents`, None stands for a past snapshot."""

    def __init__(
        self, config: TrainConfig, network: Network, opponents: list[Agent | None]
    ) -> None:
        self._config, self._network, self._opponents = config, network, opponents
        self._search = Search.new()
        self._table = new_table(min(max(config.label_nodes / 1000, 1), 256))
        self._workspaces = Workspaces()
        self.cancelled = threading.Event()

    def play(self, request: RolloutRequest) -> LabelledRollout:
        """Plays the request's games to their end, or until the solver can take over."""
        rng, results = np.random.default_rng(request.seed), np.zeros((len(self._config.pool), 2))
        samples, steps = [Sample.zeros(0)], 0
        for board in np.flatnonzero(request.lesson.games).tolist():
            part = self._play_board(request, board, rng)
            samples.append(part.samples)
            results, steps = results + part.results, steps + part.steps
        return LabelledRollout(join_samples(samples), results, steps)

    def _play_board(
        self, request: RolloutRequest, board: int, rng: np.random.Generator
    ) -> LabelledRollout:
        config = self._config
        batch = Batch(request.lesson.games[board], config.boards[board], config.players)
        lengths = (
            rng.uniform(request.lesson.earliest_start, LATEST_START, len(batch)) * batch.line_count
        )
        lengths *= rng.random(len(batch)) >= config.empty_starts
        draw_safe_lines(batch, lengths.astype(np.int64), draw_seeds(rng, len(batch)))
        lines_at_start = int(batch.lines_left.sum())
        self_play = 1 if board else config.self_play_share  # an opponent may know just one board
        seating = draw_seating(batch, self_play, request.shares, rng)
        samples = self._play_games(batch, request, seating, rng)

        if config.is_guided:
            self._label_with_solver(batch, samples, rng)
        if config.search_nodes:
            # Another opponent's slips would pass for the merits of the policy's moves.
            games, graph = np.flatnonzero(seating.opponent == SELF), as_weights(request.weights)
            memory = self._workspaces.of(graph), Lookahead.new()
            records = batch_records(batch.copy())
            search_games(*records, graph, *memory, samples, games, config.search_nodes)
        weights = (1.0, config.win_weight) if self._network.predicts_margins else (0.0, 1.0)
        set_targets(
            samples, batch.scores, batch.over, config.gae_lambda, *weights, config.trace_power
        )

        in_pool, results = seating.opponent != SELF, np.zeros((len(config.pool), 2))
        wins = batch.win_shares()[np.arange(len(batch)), seating.seat]
        wins_and_games = np.column_stack([wins, np.ones(len(batch))])
        np.add.at(results, seating.opponent[in_pool], wins_and_games[in_pool])
        kept = samples[(samples["status"] != UNUSED) & (samples["is_routine"] == 0)]
        kept["board"] = board
        if config.players == 2 and config.hold_out_exam:
            kept = kept[~masks_in_exam(batch.size, kept["flags"][:, : batch.line_count] != DRAWN)]
        return LabelledRollout(kept, results, lines_at_start - int(batch.lines_left.sum()))

    def _label_with_solver(self, batch: Batch, samples: Array, rng: np.random.Generator) -> None:
        # Uneven budgets, so that hard positions are labelled too.
        budgets = self._config.label_nodes * 2 ** rng.uniform(-2, 1.5, len(batch))
        guesses = Guesses.of(samples, self._network.predicts_margins)
        clear_search(self._search, self._table)
        records = batch_records(batch.copy())
        label_games(self._search, self._table, *records, samples, budgets.astype(np.int64))
        drop_learnt(samples, guesses, rng)

    def _play_games(
        self, batch: Batch, request: RolloutRequest, seating: Seating, rng: np.random.Generator
    ) -> Array:
        past = self._network.agent(request.snapshots[rng.integers(len(request.snapshots))], 1)
        opponents = [past if agent is None else agent for agent in self._opponents]
        act, samples = self._network.actor(request.weights), Sample.zeros(batch.masks().shape)
        in_ending = np.zeros(len(batch), bool)

        def cut() -> Array:
            is_due = rng.random(len(batch)) < CUT_PROBABILITY
            cut: Array = (seating.opponent == SELF) & in_ending & is_due
            return cut

        abandon = cut if self._config.is_guided else None
        for games in policy_turns(batch, seating, opponents, rng, abandon):
            if self.cancelled.is_set():
                raise CancelledError
            act(batch, games, draw_seeds(rng, len(games)), samples)
            plies = batch.line_count - batch.lines_left[games] - 1
            in_ending[games] = samples["in_ending"][games, plies]
        return samples
