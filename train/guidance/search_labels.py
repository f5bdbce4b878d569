"""Labels from the expert's search, for the positions just before the solver's horizon."""

import numpy as np

from dab_agents.expert.search import PositionSearch
from dab_agents.expert.worker import Budget, Worker, table_for
from dab_agents.ppo.graph.weights import Weights
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.game import Game
from dab_train.selfplay.samples import BEST, KEEPS_RESULT, LABELLED, PLAYED

PLIES = 4
"""One position a game is searched: one of the last this many that the solver did not reach."""


class SearchLabeller:
    """Runs the expert, with the network being trained, for `nodes` a game."""

    def __init__(self, nodes: int) -> None:
        self._nodes, self._worker = nodes, Worker(table_for(nodes), nodes)

    def label(
        self, batch: Batch, samples: Array, weights: Weights, rng: np.random.Generator
    ) -> None:
        """Marks the expert's line as the best, and takes its win chance for the value."""
        self._worker.use(weights, is_guided=True)
        for moves, row in zip(batch.moves, samples, strict=True):
            plies = np.flatnonzero((row["status"] == PLAYED) & (row["is_routine"] == 0))[-PLIES:]
            if len(plies) == 0:
                continue
            ply = rng.choice(plies)
            game = Game(batch.size, batch.players, moves[:ply])
            if self._worker.advanced(game, -1).lines_left < game.lines_left:
                continue
            self._worker.clear()
            search = PositionSearch(game, [self._worker], Budget(np.inf, self._nodes), self._nodes)
            assessment, sample = search.conclude(search.rank()), row[ply]
            sample["flags"][assessment.line] |= BEST | KEEPS_RESULT * (
                assessment.proven and assessment.win_chance > 0
            )
            sample["wins"][:2] = assessment.win_chance, 1 - assessment.win_chance
            sample["status"], sample["nodes"] = LABELLED, self._nodes
