"""The expert as a player."""

import math
import time
from typing import Any

import numpy as np

from dab_agents.agent import Agent
from dab_agents.heuristic.hard import Hard
from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.graph.kernels.evaluator import KernelEvaluator
from dab_agents.networks.shipped import shipped_weights
from dab_agents.search.evaluators import trained_reward
from dab_agents.search.expert.budget import Budget
from dab_agents.search.expert.decision import Assessment, Decision
from dab_agents.search.expert.rivals import Rivals
from dab_agents.search.expert.worker import Worker
from dab_agents.search.moves import after_free_captures
from dab_agents.solver.search import NO_LIMIT
from dab_agents.solver.table import new_table
from dab_agents.warm_up import compiling_beside
from dab_env._internal.cores import MAX_THREADS
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch
from dab_env.errors import IllegalMoveError, SettingError, whole_number
from dab_env.game import Game
from dab_env.geometry import symmetries
from dab_env.rules import win_shares

MAX_SECONDS = 86_400
NODES_PER_SECOND = 3_000_000
"""A rough rate, which only sizes memory and decides how early the solver is tried."""
_MOST_TABLE_MB = 64


class Expert(Agent):
    """Searches for at most `seconds` a move, by default 1, or for `nodes`.

    With `nodes` it uses one thread and starts each move afresh, so that a position and a seed
    give one line; with three or four players the order of the moves counts too. `network` is a
    checkpoint to use in place of the shipped ones, or `off` to play with the solver and Hard's
    moves alone.
    """

    def __init__(
        self,
        seed: int | None = None,
        seconds: float | None = None,
        nodes: int | None = None,
        threads: int = 1,
        network: AnyPath | None = None,
    ) -> None:
        super().__init__(seed)
        if seconds is not None and nodes is not None:
            raise SettingError("give the expert seconds or nodes, not both")
        if seconds is not None and not 0 < seconds <= MAX_SECONDS:
            raise SettingError(f"the expert's seconds must be above 0 and at most {MAX_SECONDS}")
        threads = whole_number("the expert's threads", threads, 1, MAX_THREADS)
        nodes = None if nodes is None else whole_number("the expert's nodes", nodes, 1, NO_LIMIT)
        self._seconds, self._nodes = seconds or 1.0, nodes
        self._hard = Hard() if network == "off" else None
        checkpoint = None if network is None or self._hard else load_checkpoint(network)
        if checkpoint and (reward := trained_reward(checkpoint.history)) != "win":
            raise SettingError(
                f"{network} was trained for the reward {reward}, and the expert plays only the "
                f"ordinary game: use mcts:{network}"
            )
        self._weights = checkpoint.weights if checkpoint else None
        self._threads = threads if nodes is None else 1
        self._nodes_per_move = nodes or int(self._seconds * self._threads * NODES_PER_SECOND) + 1
        self._workers: list[Worker] = []
        self._rivals: list[Rivals] = []

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the working memory, which a copy makes for itself."""
        return vars(self) | {"_workers": [], "_rivals": []}

    def assess(self, game: Game) -> Assessment:
        """The line that the expert would draw, and the mover's chances."""
        if game.over:
            raise IllegalMoveError("the game is over: there is no line to choose")
        with self._lock:
            return self._assess(game, int(draw_seeds(self._rng, 1)[0]), only_line=False)

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        for place, (game, seed) in enumerate(zip(games, seeds, strict=True)):
            lines[place] = self._assess(batch.game(game), int(seed), only_line=True).line

    def _assess(self, game: Game, seed: int, only_line: bool) -> Assessment:
        self._prepare(game)
        if self._nodes is None:
            budget = Budget(time.perf_counter() + self._seconds, NO_LIMIT)
        else:
            budget = Budget(math.inf, self._nodes)
            self._workers[0].clear()

        after = after_free_captures(game)
        if after.lines_left == game.lines_left:
            return self._vary(game, self._decide(game, budget, seed), seed)
        capture = after.moves[len(game.moves)]
        if after.over or only_line:
            chance, proven = float(win_shares(after.scores)[game.to_move]), after.over
        else:
            _, chance, proven, _ = self._decide(after, budget, seed)
        return Assessment(capture, chance, proven, {capture: chance})

    def _prepare(self, game: Game) -> None:
        """Loads the network, the kernels and the memory before the clock starts."""
        if self._weights is None:
            shipped_weights(game.size, game.players)
        if not self._workers:
            nodes = 2 * self._nodes_per_move  # The table and the trees carry over to the next move.
            table = new_table(min(max(nodes / 2**16, 0.25), _MOST_TABLE_MB))
            self._workers = [
                Worker(KernelEvaluator(self._weights), table, nodes // self._threads)
                for _ in range(self._threads)
            ]
            with compiling_beside(_use_the_network):
                # The network comes last, since the other process is compiling it.
                tiny = after_free_captures(Game((1, 2)))
                win_shares(tiny.scores)
                self._workers[0].value(tiny, Budget(math.inf, 1))
                self._workers[0].reaches(tiny, 0, 0, Budget(math.inf, 1))
                self._decide(tiny, Budget(math.inf, 1), 0)
        if game.players > 2 and not self._hard and not self._rivals:
            self._rivals = [Rivals(self._weights) for _ in range(self._threads)]
            batch = Batch(1, 2, 3)
            for player in self._rivals[0].players:
                batch.step(player.choose_batch(batch, seeds=[0]))
            batch.game(0).undo()

    def _decide(self, game: Game, budget: Budget, seed: int) -> Assessment:
        decision = Decision(game, self._workers, budget, self._nodes_per_move)
        if self._hard is None and game.players > 2:
            return decision.play_out(decision.rank(), self._rivals, seed)
        if self._hard is None:
            return decision.solve(decision.rank())
        line = self._hard.choose_batch(Batch.of(game), seeds=[seed])
        rng = np.random.default_rng(seed)
        lines = [*line, *rng.permutation(game.safe_moves()), *rng.permutation(game.legal_moves())]
        return decision.solve(list(dict.fromkeys(map(int, lines))))

    def _vary(self, game: Game, assessment: Assessment, seed: int) -> Assessment:
        """Lets the seed pick among mirror images, so that games do not all begin alike."""
        mask = game.mask()
        mirrors = [each for each in symmetries(game.size) if (mask[each] == mask).all()]
        mirror = mirrors[seed % len(mirrors)].tolist()
        chances = {mirror[line]: chance for line, chance in assessment.line_chances.items()}
        return assessment._replace(line=mirror[assessment.line], line_chances=chances)


def _use_the_network() -> None:
    KernelEvaluator(None).evaluate(Batch(1))
