"""How the expert spends its budget on one position.

Tree search ranks the moves. If the solver might reach, it then tries them in that order, for a
win and failing that a tie. What is left goes on the margin, or on the best trap if all is lost.
With three or four players, play-outs against models of the rivals take the solver's place.
"""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from dab_agents.expert.budget import Budget
from dab_agents.expert.play_outs import can_play_out, play_out
from dab_agents.expert.worker import SLICE, Worker
from dab_agents.search.gumbel import improved_logits
from dab_agents.search.moves import after_free_captures
from dab_agents.solver.backwards import lead
from dab_agents.solver.search import MAX_LINES_LEFT, NO_LIMIT
from dab_env._internal.jit import Array
from dab_env._internal.waiting import wait_for
from dab_env.game import Game

Result = TypeVar("Result")

WIN, TIE = 1, 0
ALWAYS_SOLVED = 24
"""With this few lines, as on an empty 3×3 board, the solver needs no budget."""
DEPTH_OF_A_MILLION_NODES = 20
"""The most turns left with which a million nodes sometimes prove a move. Each costs 3× more."""
BRIEF_SHARE = 0.1
"""The tree's part of the budget in the opening, and before play-outs or a likely proof."""
DOUBTFUL_TURNS, DOUBTFUL_SHARE = 3, 0.6
"""So near the limit of its reach the solver often fails, and the tree gets this larger part."""
OPENING_SAFE_LINES = 40
"""With this many, more search changes nothing."""
PLAY_OUT_LINES = 10
"""How many of the best ranked lines are played out."""
TREE_PLAY_OUTS, TREE_SHARE = 8, 0.2
"""A line's value in the tree counts as this many play-outs, and as at least this share of them."""


class Assessment(NamedTuple):
    """The expert's verdict on a position, for the player to move. A tie counts as half a win."""

    line: int
    win_chance: float
    proven: bool
    """Whether `win_chance` is exact. Otherwise it is an estimate."""
    line_chances: dict[int, float]
    """Estimates for the lines that were searched: one of each set of equal lines."""


class Decision:
    """The choice of a line in one position, which has no free capture left."""

    def __init__(self, game: Game, workers: list[Worker], budget: Budget, nodes: float) -> None:
        """`nodes` is about how many the budget is worth."""
        self._game, self._workers, self._budget = game, workers, budget
        self._win_probs: dict[int, float] = {}
        self._can_tie = game.rows * game.cols % 2 == 0
        depth = game.lines_left - (game.rows * game.cols - sum(game.scores))
        reach = DEPTH_OF_A_MILLION_NODES + math.log(nodes / 1e6, 3)
        is_in_reach = depth <= reach and game.lines_left <= MAX_LINES_LEFT
        self._will_solve = game.players == 2 and (is_in_reach or game.lines_left <= ALWAYS_SOLVED)
        self._will_play_out = game.players > 2 and can_play_out(game, nodes)
        self._tree_share = 1.0
        if self._will_solve:
            self._tree_share = DOUBTFUL_SHARE if depth > reach - DOUBTFUL_TURNS else BRIEF_SHARE
        elif self._will_play_out or len(game.safe_moves()) >= OPENING_SAFE_LINES:
            self._tree_share = BRIEF_SHARE

    def rank(self) -> list[int]:
        """The moves, best first, by tree search."""
        budget = self._budget.part(self._tree_share)
        trees = np.stack(self._on_every_worker(lambda worker: worker.search(self._game, budget)))
        # Each move's value comes from a tree that proved it, or else that visited it most.
        best_informed = np.where(trees["is_proven"], np.inf, trees["visits"]).argmax(0)
        moves, visits = trees[best_informed, range(trees.shape[1])], trees["visits"].sum(0)
        self._win_probs = dict(moves[["line", "value"]][visits > 0].tolist())
        tie_break = improved_logits(moves[None], np.zeros(1))[0]
        keys = tie_break, visits, moves["result"]  # The last counts first.
        order = np.lexsort([moves["value"]] if moves["is_proven"].all() else keys)
        return list(moves["line"][order[::-1]].tolist())

    def solve(self, ranked: list[int]) -> Assessment:
        """The best of the `ranked` lines that the solver can prove, or cannot refute."""
        game = self._game
        if not self._will_solve:
            return self._estimate(ranked[0])
        if game.lines_left <= ALWAYS_SOLVED:
            self._budget = Budget(math.inf, NO_LIMIT)
        for goal in (WIN, TIE) if self._can_tie else (WIN,):
            line, unrefuted = self._find(ranked, goal)
            if line is not None:
                chance = self._win_probs[line] = 1.0 if goal == WIN else 0.5
                return Assessment(self._widest(line, ranked), chance, True, self._win_probs)
            if unrefuted:
                return self._estimate(unrefuted[0])
        self._win_probs = dict.fromkeys(ranked, 0.0)
        return Assessment(self._best_trap(ranked), 0.0, True, self._win_probs)

    def play_out(self, ranked: list[int], seed: int) -> Assessment:
        """The best of the `ranked` lines against the likely rivals."""
        game, lines = self._game, [each for each in ranked if each in self._win_probs]
        lines = lines[:PLAY_OUT_LINES]
        if not self._will_play_out or len(lines) < 2:
            return self._estimate(ranked[0])
        rng = np.random.default_rng(seed)
        line_ups = self._workers[0].rivals.line_ups(game, self._budget.part(0.2), *rng.spawn(1))
        rngs = dict(zip(self._workers, rng.spawn(len(self._workers)), strict=True))

        def work(worker: Worker) -> Array:
            return play_out(game, lines, worker.rivals, line_ups, self._budget, rngs[worker])

        totals, counts = np.sum(self._on_every_worker(work), 0).T
        if not counts.any():
            return self._estimate(ranked[0])
        trust = np.maximum(TREE_PLAY_OUTS, TREE_SHARE * counts)
        values = (totals + trust * [self._win_probs[line] for line in lines]) / (counts + trust)
        # The tree assumes other rivals, so no line may keep a value above the best played out.
        rest = {line: min(chance, values.max().item()) for line, chance in self._win_probs.items()}
        self._win_probs = rest | dict(zip(lines, values.tolist(), strict=True))
        return self._estimate(lines[values.argmax()])

    def _estimate(self, line: int) -> Assessment:
        chance = self._win_probs.get(line, 1 / self._game.players)
        return Assessment(line, chance, False, self._win_probs)

    def _find(self, ranked: list[int], goal: int) -> tuple[int | None, list[int]]:
        """A line that reaches the goal, if one is found, and the lines not shown to miss it."""
        unrefuted, found, busy = list(ranked), list[int](), set[int]()
        spent, lock = dict.fromkeys(ranked, 0), threading.Lock()
        budget, at_most = self._budget.part(), 0.5 if goal == WIN and self._can_tie else 0

        def work(worker: Worker) -> None:
            while budget:
                with lock:
                    # Costs vary wildly, so every line gets turns, and better lines get more.
                    due = [
                        ((spent[line] + SLICE) * (place + 1) ** 2, line)
                        for place, line in enumerate(unrefuted)
                        if line not in busy
                    ]
                    if not due:
                        return
                    line = min(due)[1]
                    busy.add(line)
                turn = SLICE + spent[line] // 2
                reaches = worker.reaches(self._game, line, goal, budget.part(nodes=turn))
                with lock:
                    busy.remove(line)
                    spent[line] += turn
                    if reaches:
                        found.append(line)
                        budget.nodes = 0
                    elif reaches is not None:
                        unrefuted.remove(line)
                        self._win_probs[line] = min(self._win_probs.get(line, 0), at_most)

        self._on_every_worker(work)
        return next(iter(found), None), unrefuted

    def _widest(self, line: int, ranked: list[int]) -> int:
        """The line with the best margin if there is time to find it, or else `line`."""
        return next(self._optimal([line, *ranked], self._budget.part(0.3)), line)

    def _optimal(self, lines: list[int], budget: Budget) -> Iterator[int]:
        game, worker = self._game, self._workers[0]
        value = worker.value(game, budget)
        if value is not None:
            goal = lead(game) + value
            yield from (line for line in lines if worker.reaches(game, line, goal, budget))

    def _best_trap(self, ranked: list[int]) -> int:
        """In a lost game, the line after which the opponent has the fewest ways to keep the win."""
        optimal = list(self._optimal(ranked, self._budget.part(0.3)))
        # On the smallest boards the expert promises perfect play, margin included.
        lines = optimal if self._game.line_count <= ALWAYS_SOLVED else [*optimal, *ranked]
        ease = {}
        for line in dict.fromkeys(lines):
            if (share := self._winning_share(line)) is None:
                break
            ease[line] = share
        return min(ease, key=ease.__getitem__) if ease else (lines or ranked)[0]

    def _winning_share(self, line: int) -> float | None:
        """Of the opponent's plausible replies to `line`, the share that wins; None if unknown."""
        worker, after = self._workers[0], self._game.copy()
        after.play(line)
        after = after_free_captures(after)
        if after.over or after.to_move == self._game.to_move:
            return 1.0
        replies = after.safe_moves()
        if not replies or any(chain.is_open for chain in after.chains()):
            pieces = sorted(after.chains(), key=lambda chain: (not chain.is_open, len(chain.boxes)))
            replies = list(pieces[0].lines)
        wins = [worker.reaches(after, reply, WIN, self._budget) for reply in replies]
        return None if None in wins else wins.count(True) / len(wins)

    def _on_every_worker(self, work: Callable[[Worker], Result]) -> list[Result]:
        if len(self._workers) == 1:
            return [work(self._workers[0])]
        with ThreadPoolExecutor(len(self._workers)) as threads:
            try:
                futures = [threads.submit(work, worker) for worker in self._workers]
                return [wait_for(future).result() for future in futures]
            except BaseException:
                self._budget.nodes = 0  # Ctrl-C: call the threads off
                raise
