"""The expert as a player."""

import copy
import math
import os
import time
from typing import Any

import numpy as np

from dab_agents.agent import Agent
from dab_agents.expert.budget import Budget
from dab_agents.expert.decision import Assessment, Decision
from dab_agents.expert.worker import Worker
from dab_agents.heuristic.hard import Hard
from dab_agents.networks.evaluator import Evaluator
from dab_agents.ppo import PPOAgent
from dab_agents.search.evaluators import as_evaluator, load_evaluator, trained_reward
from dab_agents.search.moves import after_free_captures
from dab_agents.solver.search import NO_LIMIT
from dab_agents.solver.table import new_table
from dab_agents.warm_up import compiling_beside
from dab_env._internal.cores import MAX_THREADS
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError, whole_number
from dab_env.game import Game
from dab_env.geometry import Size, parse_size, symmetries
from dab_env.rules import win_shares

MAX_SECONDS = 86_400
NODES_PER_SECOND = 3_000_000
"""A rough rate, which only sizes memory and decides how early the solver is tried."""
_MOST_TABLE_MB = 64


class Expert(Agent):
    """Searches for at most `seconds` a move, by default 1, or for `nodes`.

    With `nodes` it uses one thread and starts each move afresh, so that a position and a seed
    give one line; with three or four players the order of the moves counts too.

    `network` replaces the shipped ones. It is a checkpoint or run folder, anything that `MCTS`
    takes, or `off` to play with the solver and Hard's moves alone. For a checkpoint of your own
    network, give its `path`, and its class or `py:` name as `network`.
    """

    def __init__(
        self,
        seed: int | None = None,
        seconds: float | None = None,
        nodes: int | None = None,
        threads: int = 1,
        network: Any = None,
        path: AnyPath | None = None,
    ) -> None:
        super().__init__(seed)
        if seconds is not None and nodes is not None:
            raise SettingError("give the expert seconds or nodes, not both")
        if seconds is not None and not 0 < seconds <= MAX_SECONDS:
            raise SettingError(f"the expert's seconds must be above 0 and at most {MAX_SECONDS}")
        threads = whole_number("the expert's threads", threads, 1, MAX_THREADS)
        nodes = None if nodes is None else whole_number("the expert's nodes", nodes, 1, NO_LIMIT)
        self._seconds, self._nodes = seconds or 1.0, nodes
        self._hard = Hard() if network == "off" and path is None else None
        self._evaluator = _evaluator_for(path, None if self._hard else network)
        self._threads = threads if nodes is None else 1
        self._nodes_per_move = nodes or int(self._seconds * self._threads * NODES_PER_SECOND) + 1
        self._workers: list[Worker] = []
        self._prepared: set[tuple[Size, int]] = set()

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the working memory, which a copy makes for itself."""
        return vars(self) | {"_workers": [], "_prepared": set()}

    def check(self, size: Size, players: int) -> None:
        self._evaluator.check(size, players)
        self._evaluator.check_values(parse_size(size), players)

    def assess(self, game: Game) -> Assessment:
        """The line that the expert would draw, and the mover's chances."""
        (seed,) = self._checked_seeds(Batch.of(game), np.arange(1), None)
        with self._lock:
            return self._assess(game, int(seed), only_line=False)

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
        if not self._workers:
            nodes = 2 * self._nodes_per_move  # The table and the trees carry over to the next move.
            table = new_table(min(max(nodes / 2**16, 0.25), _MOST_TABLE_MB))
            # A checkpoint is copied for each thread. Threads take turns with a user's own object.
            own = copy.deepcopy if isinstance(self._evaluator, PPOAgent) else lambda same: same
            evaluators = [self._evaluator, *map(own, [self._evaluator] * (self._threads - 1))]
            self._workers = [Worker(each, table, nodes // self._threads) for each in evaluators]
        if (game.size, game.players) not in self._prepared:
            self._warm_up(Game(game.size, game.players))
            self._prepared.add((game.size, game.players))

    def _warm_up(self, empty: Game) -> None:
        with compiling_beside(_use_the_network):
            # The network comes last, since the other process is compiling it.
            tiny = after_free_captures(Game((1, 2)))
            win_shares(tiny.scores)
            self._workers[0].value(tiny, Budget(math.inf, 1))
            self._workers[0].reaches(tiny, 0, 0, Budget(math.inf, 1))
            if self._hard:
                self._decide(tiny, Budget(math.inf, 1), 0)
                return
            for worker in self._workers:
                worker.search(empty, Budget(math.inf, 1))
                worker.clear()
        if empty.players > 2:
            batch = Batch.of(empty)
            for player in self._workers[0].rivals.players:
                batch.step(player(batch, np.arange(1), np.zeros(1, np.uint64)))
            batch.game(0).undo()

    def _decide(self, game: Game, budget: Budget, seed: int) -> Assessment:
        decision = Decision(game, self._workers, budget, self._nodes_per_move)
        if self._hard is None and game.players > 2:
            return decision.play_out(decision.rank(), seed)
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


def _evaluator_for(path: AnyPath | None, network: Any) -> Evaluator:
    if path is not None or network is None:
        evaluator: Evaluator = load_evaluator("expert", path, network)
    elif isinstance(network, str) and network.startswith("py:"):
        raise SettingError(f"name the weights too, as in expert:runs/mine,network={network}")
    elif isinstance(network, str | os.PathLike):
        evaluator = load_evaluator("expert", network, None)
    else:
        evaluator = as_evaluator(network)
    if (reward := trained_reward(evaluator)) != "win":
        raise SettingError(
            f"the network was trained for the reward {reward}, and the expert plays only the "
            "ordinary game: search with mcts"
        )
    return evaluator


def _use_the_network() -> None:
    PPOAgent().evaluate(Batch(1))
