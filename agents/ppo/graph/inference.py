"""The forward pass as a kernel, so that playing needs no torch and holds no GIL."""

from typing import NamedTuple, TypeAlias

import numpy as np

from dab_agents.ppo.graph.encoding import (
    LINK_KINDS,
    NO_NODE,
    SPARE_ROWS,
    Encoder,
    Inputs,
    new_inputs,
)
from dab_agents.ppo.graph.matmul import add_product, clear, copy, relu
from dab_agents.ppo.graph.weights import BOX_UNIT, POOLING, VALUES, Weights, aligned_zeros
from dab_agents.ppo.sampling import softmax
from dab_env._internal.intrinsics import add_scaled
from dab_env._internal.jit import Array, inlined, kernel
from dab_env.geometry import MAX_BOXES, MAX_LINES, MAX_PLAYERS

GROUP = 16
"""Positions in one pass: enough to share each matrix, few enough to stay in the cache."""


class Activations(NamedTuple):
    """Working memory for one pass, and its results."""

    nodes: Array
    messages: Array
    node_hidden: Array
    positions: Array
    pooled: Array
    position_hidden: Array
    move_hidden: Array
    moves: Array
    logits: Array
    """One a move row."""
    probs: Array
    """The policy: one probability a move row."""
    values: Array
    """By position: the margins to come, in boxes, then the win probs, counted from the mover."""


Workspace: TypeAlias = tuple[Encoder, Inputs, Activations]
"""An Encoder record, and what one pass reads and writes."""


def new_workspace(width: int) -> Workspace:
    """Memory for passes over up to GROUP positions of any size."""
    nodes, moves = GROUP * MAX_BOXES + SPARE_ROWS, GROUP * MAX_LINES + SPARE_ROWS
    positions, wide = GROUP + SPARE_ROWS, 2 * width
    return (
        Encoder.new(),
        new_inputs(GROUP),
        Activations(
            nodes=aligned_zeros(nodes, width),
            messages=aligned_zeros(nodes, LINK_KINDS * width),
            node_hidden=aligned_zeros(nodes, wide),
            positions=aligned_zeros(positions, wide),
            pooled=aligned_zeros(positions, wide + width),
            position_hidden=aligned_zeros(positions, wide),
            move_hidden=aligned_zeros(moves, wide),
            moves=aligned_zeros(moves, width),
            logits=aligned_zeros(moves),
            probs=aligned_zeros(moves),
            values=aligned_zeros(positions, VALUES),
        ),
    )


class Workspaces(dict[int, Workspace]):
    """One thread's workspace for each width that it has met."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Workspaces, ()  # working memory is not worth copying

    def of(self, weights: Weights) -> Workspace:
        width = weights.node_in.shape[1]
        return self.get(width) or self.setdefault(width, new_workspace(width))


@kernel
def _set_product(out: Array, left: Array, right: Array, rows: int) -> None:
    for row in range(rows + SPARE_ROWS - 1):
        clear(out[row])
    add_product(out, left, right, rows)


@kernel
def _relu(matrix: Array, rows: int) -> None:
    for row in range(rows):
        relu(matrix[row])


@kernel
def _spread(out: Array, per_position: Array, starts: Array, count: int) -> None:
    for position in range(count):
        for row in range(starts[position], starts[position + 1]):
            copy(out[row], per_position[position])


@kernel
def _round(weights: Weights, inputs: Inputs, work: Activations, count: int, depth: int) -> None:
    nodes, width = inputs.node_starts[count], work.nodes.shape[1]
    for node in range(nodes):
        clear(work.messages[node])
        for kind in range(LINK_KINDS):
            bag, messages = (
                LINK_KINDS * node + kind,
                work.messages[node][kind * width : (kind + 1) * width],
            )
            for link in range(inputs.link_starts[bag], inputs.link_starts[bag + 1]):
                add_scaled(messages, work.nodes[inputs.links[link]], np.float32(1))
    _set_product(work.position_hidden, work.positions, weights.node_context[depth], count)
    _spread(work.node_hidden, work.position_hidden, inputs.node_starts, count)
    add_product(work.node_hidden, work.messages, weights.node_mix[depth], nodes)
    _relu(work.node_hidden, nodes)
    add_product(work.nodes, work.node_hidden, weights.node_out[depth], nodes)
    for position in range(count):
        copy(work.pooled[position], work.positions[position])
        pool = work.pooled[position][work.positions.shape[1] :]
        clear(pool)
        for node in range(inputs.node_starts[position], inputs.node_starts[position + 1]):
            add_scaled(pool, work.nodes[node], np.float32(POOLING))
    _set_product(work.position_hidden, work.pooled, weights.position_mix[depth], count)
    _relu(work.position_hidden, count)
    add_product(work.positions, work.position_hidden, weights.position_out[depth], count)


@kernel
def _policy_head(weights: Weights, inputs: Inputs, work: Activations, count: int) -> None:
    moves = inputs.move_starts[count]
    _set_product(work.node_hidden, work.nodes, weights.move_ends, inputs.node_starts[count])
    _set_product(work.position_hidden, work.positions, weights.move_context, count)
    _spread(work.move_hidden, work.position_hidden, inputs.move_starts, count)
    for move in range(moves):
        for node in inputs.move_ends[move]:
            if node != NO_NODE:
                add_scaled(work.move_hidden[move], work.node_hidden[node], np.float32(1))
    add_product(work.move_hidden, inputs.moves, weights.move_in, moves)
    _relu(work.move_hidden, moves)
    _set_product(work.moves, work.move_hidden, weights.move_out, moves)
    _relu(work.moves, moves)
    for move in range(moves):
        work.logits[move] = _dot(work.moves[move], weights.policy, 0)
    for position in range(count):
        first, last = inputs.move_starts[position], inputs.move_starts[position + 1]
        softmax(work.logits[first:last], work.probs[first:last], 1.0)


@inlined
def _dot(row: Array, matrix: Array, col: int) -> float:
    total = np.float32(0)
    for place in range(len(row)):
        total += row[place] * matrix[place, col]
    return float(total)


@kernel
def _value_head(
    weights: Weights, inputs: Inputs, work: Activations, count: int, players: int
) -> None:
    for position in range(count):
        copy(work.pooled[position], work.positions[position])
        pool = work.pooled[position][work.positions.shape[1] :]
        clear(pool)
        for move in range(inputs.move_starts[position], inputs.move_starts[position + 1]):
            add_scaled(pool, work.moves[move], work.probs[move])
    _set_product(work.position_hidden, work.pooled, weights.value_mix, count)
    _relu(work.position_hidden, count)
    for position in range(count):
        values, hidden = work.values[position], work.position_hidden[position]
        for seat in range(players):
            values[seat] = BOX_UNIT * _dot(hidden, weights.value, seat)
            values[MAX_PLAYERS + seat] = _dot(hidden, weights.value, MAX_PLAYERS + seat)
        wins = values[MAX_PLAYERS : MAX_PLAYERS + players]
        softmax(wins, wins, 1.0)


@kernel
def forward(weights: Weights, inputs: Inputs, work: Activations, count: int, players: int) -> None:
    """Fills `work.logits`, `work.probs` and `work.values` for the first `count` positions."""
    _set_product(work.nodes, inputs.nodes, weights.node_in, inputs.node_starts[count])
    _set_product(work.positions, inputs.positions, weights.position_in, count)
    for depth in range(len(weights.node_mix)):
        _round(weights, inputs, work, count, depth)
    _policy_head(weights, inputs, work, count)
    _value_head(weights, inputs, work, count, players)
