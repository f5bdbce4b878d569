"""The search tree, for two to four seats. It knows nothing of the network.

A simulation has three steps: `descend` to a leaf, `expand` it with the network's outputs, and
`back_up`. Many simulations may wait between the first two, so that leaves are evaluated in a batch.

Nodes are found by a hash of the position, so transpositions share one. A node holds an outcome for
every seat, and nothing is ever negated: a capture keeps the turn, and three seats have no sign.
A seat either plays its best, or is a rival whose moves are a matter of chance, as in greed.py.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dab_agents.search.greed import PLAYS_ITS_BEST, TEMPERATURE, greedy_probs
from dab_agents.search.moves import NO_MOVE, Scratch, group_lines, list_lines, take_free_captures
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env._internal.seeds import derive
from dab_env._internal.structs import Struct, field
from dab_env.geometry import MAX_LINES, MAX_PLAYERS, Board
from dab_env.rules import State, draw, win_share

EMPTY, WAITING, EXPANDED, PROVEN = range(4)
"""A node's status. It is WAITING for the network, and PROVEN once its result is exact."""
WIN, BOXES = range(2)
"""The rows of an outcome: each seat's share of the reward, and its share of the boxes."""
NO_NODE = NO_EDGE = -1

MARGIN_SHARE = 0.05
"""In the ordinary game, the part of a seat's value that is its share of the boxes."""
EXPLORATION = 0.6
"""PUCT's constant."""
POLICY_ANCHOR = 0.05
"""With three or four seats, the prior's weight never fades below this, however long the search.

Such games have no one right way to play, and a long search would fit rivals that do not exist.
"""
RIVAL_FORESIGHT = 4.0
"""In logits, how much a rival that is not being greedy prefers a won game to a lost one."""
FIRST_VISIT_PENALTY = 0.1
"""An unvisited move is taken to be this much worse than its position."""
PRIOR_FLOOR = 0.05
"""PUCT spreads this much of the prior evenly, so that every move is tried in the end."""
_LEAST_PRIOR = 1e-30  # Its logarithm is finite.


class Node(Struct):
    """A position. Only a root can have a free capture left."""

    key: np.uint64 = field(np.uint64)
    status: int = field(np.int8)
    mover: int = field(np.int8)
    edge_count: int = field(np.int16)
    first_edge: int = field(np.int32)
    greed: float = field(np.float32)  # the mover's
    predicted: Array = field(np.float32, 2, MAX_PLAYERS)  # the network's outcome
    outcome: Array = field(np.float32, 2, MAX_PLAYERS)  # the search's


class Edge(Struct):
    """A move, with the free captures that follow it."""

    line: int = field(np.int32)
    prior: float = field(np.float32)
    greedy: float = field(np.float32)  # a greedy rival's probability of making it
    odds: float = field(np.float32)  # this rival's
    visits: int = field(np.int32)
    child: int = field(np.int32)


class Simulation(Struct):
    """A path from a root to a leaf, and what `expand` needs to know about the leaf."""

    length: int = field(np.int64)
    path: Array = field(np.int32, MAX_LINES + 1)
    needs_network: bool = field(np.bool_)
    scores: Array = field(np.int16, MAX_PLAYERS)
    move_of_line: Array = field(np.int16, MAX_LINES)


class Header(Struct):
    """Which game a tree is for, how much of it is in use, and its working memory."""

    is_ordinary: bool = field(np.bool_)
    margin_share: float = field(np.float64)
    nodes: int = field(np.int64)
    edges: int = field(np.int64)
    scratch: Scratch = field(Scratch.dtype)


class Tree(NamedTuple):
    """`nodes` is a hash table. A node's edges lie side by side in `edges`."""

    nodes: Array
    edges: Array
    header: Array
    """One Header."""
    greed: Array
    """By game and seat. At first every seat PLAYS_ITS_BEST."""


def new_tree(nodes: int, edges: int, games: int = 1, is_ordinary: bool = True) -> Tree:
    """An empty tree. The caller must not let it grow past that many nodes and edges.

    Unless the game `is_ordinary`, the tree assumes nothing about the reward: every line is a move,
    no capture is made for the mover, boxes count for nothing, and the caller scores finished games.
    """
    header = Header.zeros(1)
    header["is_ordinary"], header["margin_share"] = is_ordinary, MARGIN_SHARE * is_ordinary
    greed = np.full((games, MAX_PLAYERS), PLAYS_ITS_BEST)
    return Tree(Node.zeros(2 * nodes), np.empty(edges, Edge.dtype), header, greed)


@inlined
def edges_of(node: Node) -> slice:
    """Where the node's moves are in `tree.edges`, in the order of `group_lines`."""
    return slice(node.first_edge, node.first_edge + node.edge_count)


@inlined
def leaf_of(tree: Tree, simulation: Simulation) -> Any:
    """The Node at the end of the path."""
    return tree.nodes[simulation.path[simulation.length - 1]]


@inlined
def value(tree: Tree, outcome: Array, seat: int) -> float:
    """What a seat tries to raise, from 0 to 1."""
    share = tree.header[0].margin_share
    return float((1 - share) * outcome[WIN, seat] + share * outcome[BOXES, seat])


@inlined
def has_outcome(tree: Tree, edge: Edge) -> bool:
    """Whether the move leads to a node that has been evaluated."""
    return bool(edge.child != NO_NODE and tree.nodes[edge.child].status >= EXPANDED)


@inlined
def proven_result(node: Node, seat: int) -> int:
    """1 if the seat is proven to get the whole point, -1 if none of it, and otherwise 0."""
    if node.status != PROVEN:
        return 0
    return int(node.outcome[WIN, seat] == 1) - int(node.outcome[WIN, seat] == 0)


@kernel
def find_node(tree: Tree, board: Board, state: State, game: int) -> int:
    """The position's index in `tree.nodes`, which is EMPTY if new. Games share no nodes."""
    key: Any = derive(game, state.to_move)
    for number in (int64(board.rows), int64(board.cols), int64(state.players)):
        key = derive(key, number)
    for seat in range(state.players):
        key = derive(key, state.scores[seat])
    for ply in range(board.lines - state.lines_left):
        key += derive(0, state.history[ply])  # A sum does not depend on the order of the lines.
    index = int64(key >> np.uint64(1)) % len(tree.nodes)
    while tree.nodes[index].status != EMPTY and tree.nodes[index].key != key:
        index = (index + 1) % len(tree.nodes)
    tree.nodes[index].key, tree.nodes[index].mover = key, state.to_move
    tree.nodes[index].greed = tree.greed[game, state.to_move]
    return int(index)


@inlined
def _select_for_rival(tree: Tree, node: Node) -> int:
    """The open move whose visits lag most behind its odds, or NO_EDGE if there is none."""
    best, chosen = -1.0, NO_EDGE
    for move, edge in enumerate(tree.edges[edges_of(node)]):
        is_open = edge.child == NO_NODE or tree.nodes[edge.child].status not in (WAITING, PROVEN)
        if is_open and edge.odds / (1 + edge.visits) > best:
            best, chosen = edge.odds / (1 + edge.visits), move
    return chosen


@kernel
def _update_rival(tree: Tree, node: Node) -> None:
    """Sets the odds of a rival's moves, and the outcome to their mean by those odds.

    The prediction stands in for the moves that have no outcome yet.
    """
    edges, total = tree.edges[edges_of(node)], 0.0
    for edge in edges:
        after = tree.nodes[edge.child] if has_outcome(tree, edge) else node
        prior = (1 - PRIOR_FLOOR) * edge.prior + PRIOR_FLOOR / len(edges)
        attraction = math.exp(RIVAL_FORESIGHT * after.outcome[WIN, node.mover])
        edge.odds = attraction * prior ** (1 / TEMPERATURE)
        total += edge.odds
    mixed, all_proven = 0.0, True
    for edge in edges:
        edge.odds = node.greed * edge.greedy + (1 - node.greed) * edge.odds / total
        mixed += edge.odds
        if has_outcome(tree, edge):
            mix_in(node.outcome, tree.nodes[edge.child].outcome, edge.odds / mixed)
            all_proven &= tree.nodes[edge.child].status == PROVEN
        else:
            mix_in(node.outcome, node.predicted, edge.odds / mixed)
            all_proven = False
    if all_proven:
        node.status = PROVEN


@inlined
def _select(tree: Tree, node: Node, players: int) -> int:
    """The move with the best PUCT score, or NO_EDGE if every one waits for the network."""
    edges, visits = tree.edges[edges_of(node)], 1
    for edge in edges:
        visits += edge.visits
    scale = max(EXPLORATION * math.sqrt(visits), POLICY_ANCHOR * visits * (players > 2))
    unvisited = value(tree, node.outcome, node.mover) - FIRST_VISIT_PENALTY
    best, chosen = -math.inf, NO_EDGE
    for move, edge in enumerate(edges):
        q = unvisited
        if edge.child != NO_NODE:
            child = tree.nodes[edge.child]
            if child.status == WAITING:
                continue
            is_lost = proven_result(child, node.mover) < 0
            q = -visits if is_lost else value(tree, child.outcome, node.mover)
        prior = (1 - PRIOR_FLOOR) * edge.prior + PRIOR_FLOOR / len(edges)
        score = q + scale * prior / (1 + edge.visits)
        if score > best:
            best, chosen = score, move
    return chosen


@kernel
def descend(
    tree: Tree, board: Board, state: State, game: int, move: int, simulation: Simulation
) -> bool:
    """Plays from the root, which is `state`, to a leaf. Returns whether the leaf is new.

    The first move is `move`, unless that is NO_EDGE. PUCT chooses the others.
    """
    index, simulation.length = find_node(tree, board, state, game), 0
    while True:
        simulation.path[simulation.length] = index
        simulation.length += 1
        node = tree.nodes[index]
        if move == NO_EDGE and node.status == EXPANDED:
            if node.greed == PLAYS_ITS_BEST:
                move = _select(tree, node, int64(state.players))
            else:
                move = _select_for_rival(tree, node)
        if move == NO_EDGE:
            return bool(node.status == EMPTY)
        edge = tree.edges[node.first_edge + move]
        edge.visits += 1
        draw(board, state, int64(edge.line))
        if tree.header[0].is_ordinary:
            take_free_captures(board, state, tree.header[0].scratch)
        if edge.child == NO_NODE:
            edge.child = find_node(tree, board, state, game)
        index, move = int64(edge.child), NO_EDGE


@kernel
def add_leaf(tree: Tree, board: Board, state: State, simulation: Simulation) -> bool:
    """Lists a new leaf's moves. Returns whether it still needs an outcome."""
    header, node = tree.header[0], leaf_of(tree, simulation)
    header.nodes += 1
    if state.lines_left == 0 and header.is_ordinary:
        for seat in range(state.players):
            node.outcome[WIN, seat] = win_share(state.scores, state.players, seat)
            node.outcome[BOXES, seat] = state.scores[seat] / board.boxes
        node.status = PROVEN
        return False
    for seat in range(state.players):
        simulation.scores[seat] = state.scores[seat]
    node.status, node.first_edge = WAITING, header.edges
    if header.is_ordinary:
        node.edge_count = group_lines(board, state, header.scratch, simulation.move_of_line)
    else:
        node.edge_count = list_lines(board, state, simulation.move_of_line)
    header.edges += node.edge_count
    for line in range(board.lines - 1, -1, -1):
        if simulation.move_of_line[line] != NO_MOVE:
            edge = tree.edges[node.first_edge + simulation.move_of_line[line]]
            edge.line, edge.prior, edge.visits, edge.child = line, _LEAST_PRIOR, 0, NO_NODE
            edge.greedy = 0
    if node.greed != PLAYS_ITS_BEST:
        greedy_probs(board, state, header.scratch.chains, header.scratch.probs)
        for line in range(board.lines):
            if simulation.move_of_line[line] != NO_MOVE:
                edge = tree.edges[node.first_edge + simulation.move_of_line[line]]
                edge.greedy += header.scratch.probs[line]
    return True


@kernel
def expand(
    tree: Tree, board: Board, simulation: Simulation, probs: Array, wins: Array, margins: Array
) -> None:
    """Gives a waiting leaf the network's outputs: `probs` by line, and the rest from the mover."""
    node, players = leaf_of(tree, simulation), len(wins)
    edges, total = tree.edges[edges_of(node)], _LEAST_PRIOR * node.edge_count
    for line in range(board.lines):
        if simulation.move_of_line[line] != NO_MOVE:
            edges[simulation.move_of_line[line]].prior += probs[line]
            total += probs[line]
    for edge in edges:
        edge.prior /= total
    boxes_left = board.boxes
    for seat in range(players):
        boxes_left -= simulation.scores[seat]
    for later in range(players):
        seat = (node.mover + later) % players
        to_come = (boxes_left + margins[later] * (players - 1)) / players
        share = min(max((simulation.scores[seat] + to_come) / board.boxes, 0), 1)
        node.predicted[WIN, seat] = node.outcome[WIN, seat] = wins[later]
        node.predicted[BOXES, seat] = node.outcome[BOXES, seat] = share
    node.status = EXPANDED


@inlined
def mix_in(outcome: Array, other: Array, share: float) -> None:
    """Moves `outcome` that share of the way to `other`."""
    for row in (WIN, BOXES):
        for seat in range(MAX_PLAYERS):
            outcome[row, seat] = (1 - share) * outcome[row, seat] + share * other[row, seat]


@inlined
def _update(tree: Tree, node: Node, players: int) -> None:
    """Sets the outcome to the mean of the prediction and the children's, weighted by visits.

    If the children prove the node, it takes the outcome of the mover's best.
    """
    mix_in(node.outcome, node.predicted, 1.0)
    total, all_proven, best, best_value = 1, True, NO_NODE, -math.inf
    for edge in tree.edges[edges_of(node)]:
        if not has_outcome(tree, edge):
            all_proven = False
            continue
        child = tree.nodes[edge.child]
        if child.status != PROVEN:
            all_proven = False
        elif value(tree, child.outcome, node.mover) > best_value:
            best, best_value = edge.child, value(tree, child.outcome, node.mover)
        visits = 1 if proven_result(child, node.mover) < 0 else edge.visits
        total += visits
        mix_in(node.outcome, child.outcome, visits / total)
    is_won = players == 2 and best != NO_NODE and proven_result(tree.nodes[best], node.mover) > 0
    if all_proven or is_won:
        node.status = PROVEN
        mix_in(node.outcome, tree.nodes[best].outcome, 1.0)


@kernel
def back_up(tree: Tree, simulation: Simulation, players: int) -> None:
    """Updates the path from the bottom up. A rival's leaf is included, since it needs its odds."""
    for step in range(simulation.length - 1, -1, -1):
        node = tree.nodes[simulation.path[step]]
        if node.status == EXPANDED and node.greed != PLAYS_ITS_BEST:
            _update_rival(tree, node)
        elif node.status == EXPANDED and step < simulation.length - 1:
            _update(tree, node, players)
