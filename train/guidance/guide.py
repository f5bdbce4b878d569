"""The Guide: it labels a rollout, and spares the policy the decisions that need no thought."""

import numpy as np

from dab_agents.networks.evaluator import Evaluator
from dab_agents.search import MCTS
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch
from dab_train.config import ResolvedConfig
from dab_train.guidance.labels import Labels
from dab_train.guidance.shortcuts import has_safe_line, take_free_boxes
from dab_train.guidance.solver import SolverLabels
from dab_train.rollout import SELF, Rollout

CUT_PROBABILITY = 0.3
"""Where endings are cut, a game with no safe line left ends with this probability at each move."""
SEARCH_SIMS = 6
NODES_PER_SEARCH = 900
"""Searching one position takes about as long as this many of the solver's nodes."""
NEARLY_BEST, GOOD_ENOUGH = 0.02, 0.2
"""How far a line's value may be behind the best, and still count as best, or keep the result."""


class Guide:
    """One actor's guidance."""

    def __init__(self, config: ResolvedConfig) -> None:
        self._solver = SolverLabels(config.label_nodes) if config.label_nodes else None
        self._search_nodes = config.search_nodes or 0
        self.needs_endings = True
        """If not, self-play games stop once the solver can take over."""

    def move_for_policy(self, batch: Batch, games: Array, seeds: Array) -> None:
        """Makes most free captures."""
        take_free_boxes(batch, games, seeds)

    def should_cut(self, positions: Batch, rng: np.random.Generator) -> Array:
        """Ends games soon after their last safe line, if the solver will give the result."""
        if self.needs_endings or not self._solver:
            return np.zeros(len(positions), bool)
        return (rng.random(len(positions)) < CUT_PROBABILITY) & ~has_safe_line(positions)

    def label(self, rollout: Rollout, policy: Evaluator, rng: np.random.Generator) -> Labels:
        """Solves each game from its end, and searches the positions before those."""
        labels = self._solver.label(rollout, rng) if self._solver else Labels.blank(rollout)
        if self._search_nodes and len(rows := self._rows_to_search(rollout, labels)):
            self._search(rollout.positions.take(rows), policy, rng, labels, rows)
        return labels

    def _rows_to_search(self, rollout: Rollout, labels: Labels) -> Array:
        """Each game's last positions without a label, as many as the budget pays for."""
        is_self_play = rollout.opponents[rollout.games] == SELF  # a rival's slips inflate values
        rows = np.flatnonzero(~labels.labelled & is_self_play)
        rows = rows[np.argsort(rollout.games[rows], kind="stable")]
        games = rollout.games[rows]
        from_end = np.searchsorted(games, games, "right") - 1 - np.arange(len(games))
        return rows[from_end * NODES_PER_SEARCH < self._search_nodes]

    def _search(
        self, batch: Batch, policy: Evaluator, rng: np.random.Generator, labels: Labels, rows: Array
    ) -> None:
        """Fills in those rows of `labels`."""
        result = MCTS(policy, SEARCH_SIMS).search(batch, draw_seeds(rng, len(batch)))
        behind = np.nanmax(result.line_values, 1, keepdims=True) - result.line_values
        labels.labelled[rows], labels.costs[rows] = True, self._search_nodes
        labels.best[rows] = behind <= NEARLY_BEST
        labels.keeps_result[rows] = behind <= GOOD_ENOUGH
        labels.untried[rows] = np.isnan(behind)
        is_new = ~labels.exact[rows]
        labels.wins[rows[is_new]] = result.values[is_new]
        if result.margins is not None:
            labels.margins[rows[is_new]] = result.margins[is_new]
