"""The forward pass as a kernel, so that playing needs no torch and holds no GIL."""

from typing import NamedTuple

import numpy as np

from dab_agents.networks.graph.kernels.matmul import ADD, RELU, SET, add, clear, copy, multiply
from dab_agents.networks.graph.weights import POOLING, VALUES, Weights, aligned_zeros
from dab_agents.networks.sampling import softmax
from dab_env._internal.intrinsics import add_scaled
from dab_env._internal.jit import Array, inlined, kernel
from dab_env.geometry import MAX_PLAYERS
from dab_env.observations.graph import LINK_KINDS, NO_NODE, SPARE_ROWS, Inputs


class Activations(NamedTuple):
    """Working memory for one pass, and its results.

    The first four are stacks. With a layer for each round they keep all that the backward pass
    needs; with a single layer, each round overwrites the last.
    """

    messages: Array
    node_hidden: Array
    pooled: Array
    """This stack and the next end with one more layer, for the values."""
    position_hidden: Array
    nodes: Array
    positions: Array
    context: Array
    """What a position adds to each of its nodes or moves."""
    ends: Array
    """What a node adds to each of its moves."""
    move_hidden: Array
    moves: Array
    outputs: Array
    """By position: the margins in BOX_UNITs, then the win logits, counted from the mover."""
    logits: Array
    """One a move row."""
    probs: Array
    """The policy: one probability a move row."""


def new_activations(width: int, positions: int, nodes: int, moves: int, layers: int) -> Activations:
    """Room for that many rows of each kind."""
    positions, nodes, moves = (rows + SPARE_ROWS for rows in (positions, nodes, moves))
    wide = 2 * width
    return Activations(
        messages=aligned_zeros(layers, nodes, LINK_KINDS * width),
        node_hidden=aligned_zeros(layers, nodes, wide),
        pooled=aligned_zeros(layers + 1, positions, wide + width),
        position_hidden=aligned_zeros(layers + 1, positions, wide),
        nodes=aligned_zeros(nodes, width),
        positions=aligned_zeros(positions, wide),
        context=aligned_zeros(positions, wide),
        ends=aligned_zeros(nodes, wide),
        move_hidden=aligned_zeros(moves, wide),
        moves=aligned_zeros(moves, width),
        outputs=aligned_zeros(positions, VALUES),
        logits=aligned_zeros(moves),
        probs=aligned_zeros(moves),
    )


@kernel
def _multiply_positions(out: Array, left: Array, right: Array, count: int, steps: int) -> None:
    """`multiply` for a row a position, with the same result and a quicker way for one position.

    One position waits mostly for the weights. So they are read in order, and only where needed.
    """
    if count > 1:
        multiply(out, left, right, count, steps)
        return
    row = out[0]
    if not steps & ADD:
        clear(row)
    for place in range(len(right)):
        if left[0, place] != 0:
            add_scaled(row, right[place], left[0, place])
    if steps & RELU:
        for col in range(len(row)):
            row[col] = 0 if row[col] < 0 else row[col]


@kernel
def _spread(out: Array, per_position: Array, starts: Array, count: int) -> None:
    for position in range(count):
        for row in range(starts[position], starts[position + 1]):
            copy(out[row], per_position[position])


@kernel
def _round(weights: Weights, inputs: Inputs, work: Activations, count: int, depth: int) -> None:
    nodes, width, layer = inputs.node_starts[count], work.nodes.shape[1], depth % len(work.messages)
    messages, hidden = work.messages[layer], work.node_hidden[layer]
    for node in range(nodes):
        clear(messages[node])
        for kind in range(LINK_KINDS):
            bag, received = LINK_KINDS * node + kind, messages[node][kind * width :]
            for link in range(inputs.link_starts[bag], inputs.link_starts[bag + 1]):
                add(received, work.nodes[inputs.links[link]])
    if nodes:  # An ending has no junction left.
        _multiply_positions(work.context, work.positions, weights.node_context[depth], count, SET)
    _spread(hidden, work.context, inputs.node_starts, count)
    multiply(hidden, messages, weights.node_mix[depth], nodes, ADD | RELU)
    multiply(work.nodes, hidden, weights.node_out[depth], nodes, ADD)

    pooled, hidden = work.pooled[layer], work.position_hidden[layer]
    for position in range(count):
        copy(pooled[position], work.positions[position])
        pool = pooled[position][2 * width :]
        clear(pool)
        for node in range(inputs.node_starts[position], inputs.node_starts[position + 1]):
            add_scaled(pool, work.nodes[node], np.float32(POOLING))
    _multiply_positions(hidden, pooled, weights.position_mix[depth], count, RELU)
    _multiply_positions(work.positions, hidden, weights.position_out[depth], count, ADD)


@kernel
def _policy_head(weights: Weights, inputs: Inputs, work: Activations, count: int) -> None:
    moves = inputs.move_starts[count]
    multiply(work.ends, work.nodes, weights.move_ends, inputs.node_starts[count], SET)
    _multiply_positions(work.context, work.positions, weights.move_context, count, SET)
    _spread(work.move_hidden, work.context, inputs.move_starts, count)
    for move in range(moves):
        for node in inputs.move_ends[move]:
            if node != NO_NODE:
                add(work.move_hidden[move], work.ends[node])
    multiply(work.move_hidden, inputs.moves, weights.move_in, moves, ADD | RELU)
    multiply(work.moves, work.move_hidden, weights.move_out, moves, RELU)
    _project(work.logits, work.moves, weights.policy, 0, moves)
    for position in range(count):
        first, last = inputs.move_starts[position], inputs.move_starts[position + 1]
        softmax(work.logits[first:last], work.probs[first:last], 1.0)


@inlined
def _project(out: Array, left: Array, matrix: Array, col: int, rows: int) -> None:
    """`out = left @ matrix[:, col]`, four rows at once, so that no addition waits for the last."""
    for row in range(0, rows, 4):
        first = second = third = fourth = np.float32(0)
        for place in range(len(matrix)):
            first += left[row, place] * matrix[place, col]
            second += left[row + 1, place] * matrix[place, col]
            third += left[row + 2, place] * matrix[place, col]
            fourth += left[row + 3, place] * matrix[place, col]
        out[row], out[row + 1], out[row + 2], out[row + 3] = first, second, third, fourth


@kernel
def _value_head(
    weights: Weights, inputs: Inputs, work: Activations, count: int, players: int
) -> None:
    pooled, hidden = work.pooled[-1], work.position_hidden[-1]
    for position in range(count):
        copy(pooled[position], work.positions[position])
        pool = pooled[position][work.positions.shape[1] :]
        clear(pool)
        for move in range(inputs.move_starts[position], inputs.move_starts[position + 1]):
            add_scaled(pool, work.moves[move], work.probs[move])
    _multiply_positions(hidden, pooled, weights.value_mix, count, RELU)
    for seat in range(players):
        for col in (seat, MAX_PLAYERS + seat):
            _project(work.outputs[:, col], hidden, weights.value, col, count)


@kernel
def forward(weights: Weights, inputs: Inputs, work: Activations, count: int, players: int) -> None:
    """Fills `work.logits`, `work.probs` and `work.outputs` for the first `count` positions."""
    multiply(work.nodes, inputs.nodes, weights.node_in, inputs.node_starts[count], SET)
    _multiply_positions(work.positions, inputs.positions, weights.position_in, count, SET)
    for depth in range(len(weights.node_mix)):
        _round(weights, inputs, work, count, depth)
    _policy_head(weights, inputs, work, count)
    _value_head(weights, inputs, work, count, players)
