"""Models of the other seats, each weighted by how well it explains their moves so far.

With three or four players there is no one right way to play, so the best move depends on them.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from dab_agents.expert.budget import Budget
from dab_agents.heuristic.hard import COUNTS_FROM_SAFE_LINES, Hard
from dab_agents.heuristic.simple import Medium
from dab_agents.networks.evaluator import Evaluator
from dab_agents.play import ChooseLines
from dab_agents.search.moves import after_free_captures
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch
from dab_env.game import Game

NODES_PER_LINE = 50
"""A model's line takes about as long as this many of the solver's nodes, and counts as that."""
TEMPERATURE = 0.5
"""The network samples when it models a rival, since good players do not all make its top move."""
SLIP = 0.1
"""Any rival is taken to draw this share of its lines at random, so no model is ever ruled out."""
ALIKE = 4
"""Before any move, a line-up of one model is this many times as likely as a mixed one."""
_SAMPLES = 24


class Rivals:
    """The models, for one thread."""

    def __init__(self, network: Evaluator) -> None:
        self._heuristics, self._network = (Medium(), Hard()), network
        self.players: list[ChooseLines] = [
            *(each.choose_batch for each in self._heuristics),
            functools.partial(self._network_lines, TEMPERATURE),
            functools.partial(self._network_lines, 0),
        ]
        """The models, and last the network's top move, which plays the expert's own seat."""

    def line_ups(self, game: Game, budget: Budget, rng: np.random.Generator) -> tuple[Array, Array]:
        """Every way to seat `players`, a row each, and the probability of each row."""
        models = range(len(self.players) - 1)
        log_likelihoods = np.zeros((game.players, len(self.players)))
        for before, line in _rivals_choices(game):
            if not budget:
                break
            probs = (1 - SLIP) * self._probs_of(line, before, rng) + SLIP / before.lines_left
            log_likelihoods[before.to_move, models] += np.log(probs)
            budget.spend(_SAMPLES * NODES_PER_LINE)
        others = np.array(list(itertools.product(models, repeat=game.players - 1)))
        line_ups = np.insert(others, game.to_move, len(models), axis=1)
        fits = log_likelihoods[np.arange(game.players), line_ups].sum(1)
        weights = np.exp(fits - fits.max()) * np.where(np.ptp(others, axis=1), 1, ALIKE)
        return line_ups, weights / weights.sum()

    def _network_lines(self, temperature: float, batch: Batch, games: Array, seeds: Array) -> Array:
        return self._network.predict_in_turn(batch.take(games)).pick(temperature, seeds)

    def _probs_of(self, line: int, game: Game, rng: np.random.Generator) -> Array:
        """For each model, the probability that it draws `line`."""
        batch, safe = Batch.of(game), game.safe_moves()
        network = self._network.predict_in_turn(batch).probs()[0, line]
        if len(safe) > COUNTS_FROM_SAFE_LINES:  # both draw any safe line: too many to sample
            return np.array([(line in safe) / len(safe)] * len(self._heuristics) + [network])
        copies, seeds = batch.take([0] * _SAMPLES), draw_seeds(rng, _SAMPLES)
        samples = [each.choose_batch(copies, seeds=seeds) for each in self._heuristics]
        return np.array([*np.mean(np.equal(samples, line), 1), network])


def _rivals_choices(game: Game) -> Iterator[tuple[Game, int]]:
    """The other seats' lines, the latest first. Free captures say nothing, and are left out."""
    before = game.copy()
    for line in reversed(game.moves):
        before.undo()
        is_forced = after_free_captures(before).lines_left < before.lines_left
        if before.to_move != game.to_move and not is_forced:
            yield before, line
