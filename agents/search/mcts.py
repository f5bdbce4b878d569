"""Gumbel tree search on any network, for a batch of games at once."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dab_agents.agent import Agent
from dab_agents.networks.spec import Code
from dab_agents.rewards import load_reward
from dab_agents.search.evaluators import as_evaluator, load_evaluator, trained_reward
from dab_agents.search.greed import estimate_greed, root_anchors
from dab_agents.search.gumbel import (
    CONSIDERED,
    gumbel_noise,
    improved_logits,
    rank_most_visited,
    round_widths,
)
from dab_agents.search.moves import NO_MOVE
from dab_agents.search.simulations import read_moves, score_finished, simulate
from dab_agents.search.tree import BOXES, NO_EDGE, PROVEN, WIN, Edge, Node, Simulation, new_tree
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError, whole_number
from dab_env.geometry import Size, parse_size
from dab_env.rewards import BUILT_IN, RewardLike
from dab_env.rules import State

DEFAULT_SIMS, MAX_SIMS = 64, 100_000
_BYTES_AT_ONCE = 1 << 28
_TIE_BREAK = 1e-3  # Noise this small only lets the seed choose among equal moves.


class SearchResult(NamedTuple):
    """What a search found, with a row for each game. Seats are counted from the mover."""

    lines: Array
    """The line to draw."""
    policy: Array
    """By line: the improved policy. The lines of one move share its probability equally."""
    visits: Array
    """By line: how many simulations began with its move."""
    line_values: Array
    """By line: its move's value for the mover, from 0 to 1, or NaN if it was not visited."""
    values: Array
    """By seat: its probability of winning, or its expected share of another reward."""
    margins: Array | None
    """By seat: its boxes still to come less the mean of the others', if the network has those."""


class MCTS(Agent):
    """Searches each position with `sims` simulations.

    `evaluator` is a torch module, or an object with `evaluate(batch)`, such as a `ppo` agent.
    Each seat plays for its share of `reward`, which the network's values should predict. By
    default that is the reward that a checkpoint was trained for, or else "win".
    Nothing is kept between searches, so a result depends only on the position, the seed and the
    network's weights at that moment. With three or four players the order of the moves counts
    too, since it shows how the rivals play.

    - The root samples from the best 16 moves, or `sims / 16` if that is more. Below it is PUCT,
      and transpositions share a node.
    - A step is a move and its free captures. Lines that lead to the same position are one move.
      That loses nothing with two players. With more, it rules out leaving extra boxes to help one
      rival against another.
    - Finished games are backed up as proofs. With two players the first winning move proves a
      position, so the margin of a won ending may be below the best.
    - Under another reward every line is a move, boxes count for nothing, and all play their best.
    """

    def __init__(
        self,
        evaluator: Any,
        sims: int = DEFAULT_SIMS,
        seed: int | None = None,
        reward: RewardLike | None = None,
    ) -> None:
        super().__init__(seed)
        self.sims = whole_number("sims", sims, 1, MAX_SIMS)
        self.evaluator = as_evaluator(evaluator)
        if reward is None:
            reward = trained_reward(self.evaluator)
            if reward not in BUILT_IN:
                remedy = f"add reward={reward}"
                raise SettingError(f"a checkpoint never imports code, so name its reward: {remedy}")
        self.reward = load_reward(reward)
        self._checked: set[tuple[Size, int]] = set()

    def check(self, size: Size, players: int) -> None:
        if (game := (parse_size(size), players)) not in self._checked:
            self.evaluator.check(*game)
            self.evaluator.check_values(*game)
            self.reward.check(*game)
            self._checked.add(game)

    def search(
        self, batch: Batch, seeds: ArrayLike | None = None, noise: bool = False
    ) -> SearchResult:
        """Searches a batch of unfinished games. With `noise`, as in self-play, it samples."""
        seeds = self._checked_seeds(batch, batch.select(None), seeds)
        parts = [self._search(batch.take(rows), seeds[rows], noise) for rows in self._parts(batch)]
        fields: list[Any] = [
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        ]
        return SearchResult(*fields)

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        for rows in self._parts(batch.take(games)) if len(games) else ():
            lines[rows] = self._search(batch.take(games[rows]), seeds[rows], only_lines=True).lines

    def _parts(self, batch: Batch) -> list[Array]:
        """The games, in groups whose trees fit in memory."""
        node_bytes = 2 * Node.dtype.itemsize + batch.line_count * Edge.dtype.itemsize
        leaf_bytes = Simulation.dtype.itemsize + 2 * State.dtype.itemsize
        leaves = max(CONSIDERED, self.sims // 16)
        at_once = 1 + _BYTES_AT_ONCE // ((self.sims + 1) * node_bytes + leaves * leaf_bytes)
        return np.array_split(np.arange(len(batch)), math.ceil(len(batch) / at_once))

    def _search(
        self, batch: Batch, seeds: Array, noise: bool = False, only_lines: bool = False
    ) -> SearchResult:
        games, nodes = np.arange(len(batch)), len(batch) * (self.sims + 1)
        tree = new_tree(nodes, nodes * int(batch.lines_left.max()), len(batch), self.reward.is_win)
        # In self-play the rivals are the search itself, and greed belongs to the ordinary game.
        anchors = None
        if batch.players > 2 and self.reward.is_win and not noise:
            greed = estimate_greed(batch, self.evaluator)
            tree.greed[:, : batch.players], anchors = greed, root_anchors(greed)
        prove = None if self.reward.is_win else functools.partial(score_finished, self.reward)
        first, prediction = simulate(
            tree, self.evaluator, batch, games, np.full(len(batch), NO_EDGE)
        )
        roots, move_of_line = first["path"][:, 0].astype(np.int64), first["move_of_line"]
        predicted = tree.nodes["predicted"][roots, :, batch.to_move]
        margin_share = tree.header["margin_share"][0]
        root_values = predicted @ (1 - margin_share, margin_share)
        counts = tree.nodes["edge_count"][roots]
        widths = np.stack([round_widths(count, self.sims) for count in counts.tolist()], 1)
        if only_lines:
            widths[1:, counts == 1] = 0  # There is nothing to decide.
        gumbel = gumbel_noise(seeds, counts.max()) * (1 if noise else _TIE_BREAK)

        for width in widths[widths.any(1)]:
            moves = read_moves(tree, roots)
            logits = improved_logits(moves, root_values, anchors)
            ranked = rank_most_visited(moves, gumbel + logits)
            rows, places = np.nonzero(np.arange(ranked.shape[1]) < width[:, None])
            simulate(tree, self.evaluator, batch, rows.copy(), ranked[rows, places], prove)

        moves = read_moves(tree, roots)
        logits = improved_logits(moves, root_values, anchors)
        chosen = rank_most_visited(moves, gumbel + logits)[:, 0]
        outcomes = _outcomes(moves, logits, tree.nodes["status"][roots] == PROVEN)
        has_margins = prediction is not None and prediction.margins is not None
        return SearchResult(
            *_by_line(moves, logits, chosen, move_of_line[:, : batch.line_count], seeds),
            *_by_seat(batch, outcomes, has_margins),
        )


def mcts(
    seed: int | None = None,
    path: AnyPath | None = None,
    sims: int = DEFAULT_SIMS,
    network: Code | None = None,
    reward: RewardLike | None = None,
) -> MCTS:
    """The agent named `mcts`: a search with a checkpoint or run, or with the shipped networks."""
    return MCTS(load_evaluator("mcts", path, network), sims, seed, reward)


def _softmax(logits: Array) -> Array:
    weights: Array = np.exp(logits - logits.max(1, keepdims=True))
    weights /= weights.sum(1, keepdims=True)
    return weights


def _outcomes(moves: Array, logits: Array, is_proven: Array) -> Array:
    """Each root's outcome under the improved policy, or under its best move if it is proven."""
    weights = _softmax(np.where(moves["visits"] > 0, logits, -np.inf))
    best = np.where(moves["is_proven"], moves["value"], -1).argmax(1)
    weights[is_proven] = np.eye(moves.shape[1])[best[is_proven]]
    outcomes: Array = np.einsum("gm,gmrs->grs", weights, moves["outcome"])
    return outcomes


def _by_line(
    moves: Array, logits: Array, chosen: Array, move_of_line: Array, seeds: Array
) -> tuple[Array, Array, Array, Array]:
    """A SearchResult's `lines`, `policy`, `visits` and `line_values`."""
    games, is_move = np.arange(len(moves))[:, None], move_of_line != NO_MOVE
    sizes = np.zeros(moves.shape, np.int64)
    np.add.at(sizes, (games, move_of_line), is_move)
    policy = (_softmax(logits) / sizes.clip(min=1))[games, move_of_line] * is_move
    visits = moves["visits"][games, move_of_line] * is_move
    line_values = np.where(visits > 0, moves["value"][games, move_of_line], np.nan)
    seen = np.cumsum(move_of_line == chosen[:, None], axis=1, dtype=np.uint64)
    lines = (seen > seeds[:, None] % seen[:, -1:]).argmax(1)  # The seed picks one of the lines.
    return lines, policy.astype(np.float32), visits, line_values.astype(np.float32)


def _by_seat(batch: Batch, outcomes: Array, has_margins: bool) -> tuple[Array, Array | None]:
    """A SearchResult's `values` and `margins`."""
    games, players = np.arange(len(batch))[:, None], batch.players
    seats = (batch.to_move[:, None] + np.arange(players)) % players
    to_come = outcomes[games, BOXES, seats] * batch.rows * batch.cols - batch.scores[games, seats]
    margins = (players * to_come - to_come.sum(1, keepdims=True)) / (players - 1)
    wins = outcomes[games, WIN, seats].astype(np.float32)
    return wins, margins.astype(np.float32) if has_margins else None
