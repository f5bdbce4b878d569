"""Runs simulations with all their leaves in one batch, and reads the results from the tree."""

from collections.abc import Callable

import numpy as np

from dab_agents.external.base import Forfeit
from dab_agents.networks.evaluator import Evaluator, Prediction
from dab_agents.search.tree import (
    BOXES,
    PROVEN,
    WIN,
    Simulation,
    Tree,
    add_leaf,
    back_up,
    descend,
    edges_of,
    expand,
    has_outcome,
    mix_in,
    proven_result,
    value,
)
from dab_env._internal.jit import Array, kernel
from dab_env._internal.structs import Struct, field
from dab_env.batch import Batch, batch_records
from dab_env.geometry import MAX_PLAYERS, Board
from dab_env.rewards import Reward


class Move(Struct):
    """What the tree knows about a move. Fields after `visits` are 0 until it is visited."""

    line: int = field(np.int64)
    prior: float = field(np.float64)
    visits: int = field(np.int64)
    value: float = field(np.float64)  # for the mover
    is_proven: bool = field(np.bool_)
    result: int = field(np.int64)  # as `proven_result` gives it
    outcome: Array = field(np.float32, 2, MAX_PLAYERS)


def simulate(
    tree: Tree,
    evaluator: Evaluator,
    roots: Batch,
    games: Array,
    first_moves: Array,
    prove: Callable[[Tree, Board, Array, Array], None] | None = None,
) -> tuple[Array, Prediction | None]:
    """Runs one simulation from each of `games` of `roots`, beginning with its first move.

    `prove` is given the leaves' states and simulations, and may settle some before the network.
    Returns the simulations, and the prediction for the leaves that needed one, if any did.
    """
    leaves, simulations = roots.take(games), np.empty(len(games), Simulation.dtype)
    board, states = batch_records(leaves)
    _descend_each(tree, board, states, games, first_moves, simulations)
    if prove:
        prove(tree, board, states, simulations)
    prediction, waiting = None, np.flatnonzero(simulations["needs_network"])
    if len(waiting):
        leaves = leaves if len(waiting) == len(games) else leaves.take(waiting)
        prediction = evaluator.predict_in_turn(leaves)
        logits, move_of_line, wins, margins = prediction
        margins = np.zeros_like(wins) if margins is None else margins
        if np.isnan(logits[move_of_line >= 0]).any() or not np.isfinite(wins + margins).all():
            raise Forfeit("the network", "gave outputs that are not finite")
        _expand_each(tree, board, simulations, waiting, prediction.probs(), wins, margins)
    _back_up_each(tree, simulations, roots.players)
    return simulations, prediction


def score_finished(
    reward: Reward, tree: Tree, board: Board, states: Array, simulations: Array
) -> None:
    """A `prove` for `simulate`, which gives each finished game the reward's shares."""
    rows = np.flatnonzero(simulations["needs_network"] & (states["lines_left"] == 0))
    if len(rows):
        players = states["players"][0]
        scores = states["scores"][rows, :players]
        leaves = simulations["path"][rows, simulations["length"][rows] - 1]
        tree.nodes["outcome"][leaves, WIN, :players] = reward(scores)
        tree.nodes["outcome"][leaves, BOXES, :players] = scores / board.boxes
        tree.nodes["status"][leaves] = PROVEN
        simulations["needs_network"][rows] = False


def read_moves(tree: Tree, nodes: Array) -> Array:
    """A row of Moves for each of these nodes. Short rows are padded with Moves of prior 0."""
    moves = Move.zeros((len(nodes), tree.nodes["edge_count"][nodes].max()))
    _read_moves(tree, nodes, moves)
    return moves


@kernel
def _descend_each(
    tree: Tree, board: Board, states: Array, games: Array, first_moves: Array, simulations: Array
) -> None:
    for row, simulation in enumerate(simulations):
        is_new = descend(tree, board, states[row], games[row], first_moves[row], simulation)
        simulation.needs_network = is_new and add_leaf(tree, board, states[row], simulation)


@kernel
def _expand_each(
    tree: Tree,
    board: Board,
    simulations: Array,
    waiting: Array,
    probs: Array,
    wins: Array,
    margins: Array,
) -> None:
    for row, index in enumerate(waiting):
        expand(tree, board, simulations[index], probs[row], wins[row], margins[row])


@kernel
def _back_up_each(tree: Tree, simulations: Array, players: int) -> None:
    for simulation in simulations:
        back_up(tree, simulation, players)


@kernel
def _read_moves(tree: Tree, nodes: Array, moves: Array) -> None:
    for row, index in enumerate(nodes):
        node = tree.nodes[index]
        for column, edge in enumerate(tree.edges[edges_of(node)]):
            move = moves[row, column]
            move.line, move.prior, move.visits = edge.line, edge.prior, edge.visits
            if has_outcome(tree, edge):
                child = tree.nodes[edge.child]
                move.value = value(tree, child.outcome, node.mover)
                move.is_proven = child.status == PROVEN
                move.result = proven_result(child, node.mover)
                mix_in(move.outcome, child.outcome, 1.0)
