"""The trainer's rollouts: whole games, labelled, with targets. One depends only on its request."""

import threading
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from dab_agents.agent import Agent
from dab_agents.ppo.graph.weights import as_weights
from dab_agents.ppo.tensor_file import Tensors
from dab_agents.solver.search import Search, clear_search
from dab_agents.solver.table import new_table
from dab_arena.exact import masks_in_exam
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch, batch_records
from dab_train.config import LATEST_START, TrainConfig
from dab_train.guidance.search_labels import SearchLabeller
from dab_train.guidance.solver_labels import label_games
from dab_train.networks.interface import Network
from dab_train.selfplay.games import SELF, Seating, draw_safe_lines, draw_seating, policy_turns
from dab_train.selfplay.samples import DRAWN, UNUSED, Sample
from dab_train.selfplay.targets import set_targets

CUT_PROBABILITY = 0.2
"""A guided self-play game with no safe line left ends with this probability at each step."""


class RolloutRequest(NamedTuple):
    """What an actor is to play."""

    weights: Tensors
    snapshots: list[Tensors]
    shares: Array
    games: int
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
        self._search_labeller = SearchLabeller(config.search_nodes) if config.search_nodes else None
        self.cancelled = threading.Event()

    def play(self, request: RolloutRequest) -> LabelledRollout:
        """Plays the request's games to their end, or until the solver can take over."""
        config, rng = self._config, np.random.default_rng(request.seed)
        batch = Batch(request.games, config.size, config.players)
        lengths = rng.uniform(config.earliest_start, LATEST_START, len(batch)) * batch.line_count
        lengths *= rng.random(len(batch)) >= config.empty_starts
        draw_safe_lines(batch, lengths.astype(np.int64), draw_seeds(rng, len(batch)))
        lines_at_start = int(batch.lines_left.sum())
        seating = draw_seating(batch, config.self_play_share, request.shares, rng)
        samples = self._play_games(batch, request, seating, rng)

        if config.is_guided:
            # Uneven budgets, so that hard positions are labelled too.
            budgets = (config.label_nodes * 2 ** rng.uniform(-2, 1.5, len(batch))).astype(np.int64)
            clear_search(self._search, self._table)
            label_games(self._search, self._table, *batch_records(batch.copy()), samples, budgets)
        if self._search_labeller:
            self._search_labeller.label(batch, samples, as_weights(request.weights), rng)
        weights = (1.0, config.win_weight) if self._network.predicts_margins else (0.0, 1.0)
        set_targets(samples, batch.scores, batch.over, config.gae_lambda, *weights)

        in_pool, results = seating.opponent != SELF, np.zeros((len(config.pool), 2))
        wins = batch.win_shares()[np.arange(len(batch)), seating.seat]
        wins_and_games = np.column_stack([wins, np.ones(len(batch))])
        np.add.at(results, seating.opponent[in_pool], wins_and_games[in_pool])
        kept = samples[(samples["status"] != UNUSED) & (samples["is_routine"] == 0)]
        if config.players == 2:  # so that the exam stays a fair test of what is trained here
            kept = kept[~masks_in_exam(config.size, kept["flags"][:, : batch.line_count] != DRAWN)]
        return LabelledRollout(kept, results, lines_at_start - int(batch.lines_left.sum()))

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
            plies = batch.line_count - batch.lines_left[games]
            act(batch, games, draw_seeds(rng, len(games)), samples)
            in_ending[games] = samples["in_ending"][games, plies]
        return samples
