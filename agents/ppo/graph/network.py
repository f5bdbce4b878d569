"""The network in torch, for training. weights.py describes it; inference.py is its twin."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dab_agents.ppo.graph.encoding import LINK_KINDS, NO_NODE, Inputs
from dab_agents.ppo.graph.weights import POOLING, Weights
from dab_agents.ppo.prediction import ILLEGAL, Prediction
from dab_env._internal.jit import Array, kernel
from dab_env.geometry import MAX_PLAYERS

_ROW_STEP = 256  # oneDNN compiles a product for each new shape, so keep the shapes few


class Bags(NamedTuple):
    """Output row `i` is the sum of the input rows `rows[starts[i]:starts[i + 1]]`."""

    rows: Tensor
    starts: Tensor

    def sums(self, table: Tensor, scales: Tensor | None) -> Tensor:
        """Applies the bags to `table`, with one factor for each entry of `rows` if given."""
        return functional.embedding_bag(
            self.rows,
            table.detach(),
            self.starts,
            mode="sum",
            per_sample_weights=scales,
            include_last_offset=True,
        )


class _SumRows(torch.autograd.Function):
    """Sums of rows. The gradient is one too, and far quicker as such than as a scatter."""

    @staticmethod
    def forward(context: Any, table: Tensor, gather: "Gather", scales: Tensor | None) -> Tensor:
        context.gather, context.scales = gather, scales
        return gather.bags.sums(table, scales)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.gather.transposed.sums(gradient.contiguous(), context.scales), None, None


class Gather(NamedTuple):
    """A differentiable sparse product with a matrix of ones."""

    bags: Bags
    transposed: Bags

    def __call__(self, table: Tensor, scales: Tensor | None = None) -> Tensor:
        """`scales` are constant factors, for a gather that lists its rows in order."""
        result: Tensor = _SumRows.apply(table, self, scales)  # type: ignore[no-untyped-call]
        return result

    def reverse(self) -> "Gather":
        """The transposed product."""
        return Gather(self.transposed, self.bags)


@kernel
def _transpose(rows: Array, starts: Array, out_rows: Array, out_starts: Array) -> None:
    """A counting sort. `out_starts` comes zeroed, with two more entries than there are inputs."""
    for row in rows:
        out_starts[row + 2] += 1
    for row in range(2, len(out_starts)):
        out_starts[row] += out_starts[row - 1]
    for bag in range(len(starts) - 1):
        for row in rows[starts[bag] : starts[bag + 1]]:
            out_rows[out_starts[row + 1]] = bag
            out_starts[row + 1] += 1


def _gather(rows: Array, starts: Array, outputs: int, inputs: int, device: torch.device) -> Gather:
    starts = np.concatenate([starts, np.full(outputs + 1 - len(starts), starts[-1])])
    back_rows, back_starts = np.empty_like(rows), np.zeros(inputs + 2, np.int64)
    _transpose(rows, starts, back_rows, back_starts)
    arrays = [
        torch.tensor(each, device=device) for each in (rows, starts, back_rows, back_starts[:-1])
    ]
    return Gather(Bags(*arrays[:2]), Bags(*arrays[2:]))


class Graphs(NamedTuple):
    """Inputs as tensors."""

    positions: Tensor
    nodes: Tensor
    moves: Tensor
    gather_neighbours: Gather
    pool_nodes: Gather
    pool_moves: Gather
    move_sources: Gather
    """From the nodes followed by the positions, to the moves."""
    places: Tensor
    """Where each move row goes in the flattened table of positions by moves."""
    most_moves: int


def to_graphs(inputs: Inputs, count: int, device: torch.device, dtype: torch.dtype) -> Graphs:
    """The first `count` positions of `inputs`."""
    node_starts, move_starts = inputs.node_starts[: count + 1], inputs.move_starts[: count + 1]
    nodes, moves = int(node_starts[-1]), int(move_starts[-1])
    node_rows, move_rows = ((rows // _ROW_STEP + 1) * _ROW_STEP for rows in (nodes, moves))

    def padded(features: Array, used: int, rows: int) -> Tensor:
        tensor = torch.empty(rows, features.shape[1], device=device, dtype=dtype)
        tensor[:used], tensor[used:] = torch.from_numpy(features[:used]), 0
        return tensor

    link_starts = inputs.link_starts[: LINK_KINDS * nodes + 1]
    links = inputs.links[: link_starts[-1]]
    widths = np.diff(move_starts)
    position_of_move = np.repeat(np.arange(count), widths)
    sources = np.column_stack([inputs.move_ends[:moves], node_rows + position_of_move]).ravel()
    exists = sources != NO_NODE
    source_starts = np.concatenate([[0], np.cumsum(exists)[2::3]])
    most_moves = int(widths.max())
    places = position_of_move * most_moves + np.arange(moves) - move_starts[position_of_move]
    return Graphs(
        positions=padded(inputs.positions, count, count),
        nodes=padded(inputs.nodes, nodes, node_rows),
        moves=padded(inputs.moves, moves, move_rows),
        gather_neighbours=_gather(links, link_starts, LINK_KINDS * node_rows, node_rows, device),
        pool_nodes=_gather(np.arange(nodes), node_starts, count, node_rows, device),
        pool_moves=_gather(np.arange(moves), move_starts, count, move_rows, device),
        move_sources=_gather(sources[exists], source_starts, move_rows, node_rows + count, device),
        places=torch.from_numpy(places).to(device),
        most_moves=most_moves,
    )


class GraphModule(nn.Module):
    """Computes in the precision of its inputs, from float32 weights."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        for name, matrix in weights._asdict().items():
            self.register_parameter(name, nn.Parameter(torch.tensor(matrix)))

    def forward(self, graphs: Graphs, players: int) -> Prediction:
        w = {name: matrix.to(graphs.nodes.dtype) for name, matrix in self.named_parameters()}
        nodes, positions = graphs.nodes @ w["node_in"], graphs.positions @ w["position_in"]
        spread = graphs.pool_nodes.reverse()
        stacks = ("node_context", "node_mix", "node_out", "position_mix", "position_out")
        for context, mix, out, position_mix, position_out in zip(
            *(w[name] for name in stacks), strict=True
        ):
            messages = graphs.gather_neighbours(nodes).view(len(nodes), -1)
            nodes = nodes.addmm(spread(positions @ context).addmm(messages, mix).relu_(), out)
            pooled = torch.cat([positions, graphs.pool_nodes(nodes) * POOLING], 1)
            positions = positions.addmm((pooled @ position_mix).relu_(), position_out)

        sources = torch.cat([nodes @ w["move_ends"], positions @ w["move_context"]])
        moves = graphs.move_sources(sources).addmm(graphs.moves, w["move_in"]).relu_()
        moves = (moves @ w["move_out"]).relu_()
        policy = functional.pad(w["policy"], (0, 1))  # a single column takes a far slower path
        logits = (moves @ policy)[: len(graphs.places), 0].float()
        table = logits.new_full((len(positions) * graphs.most_moves,), ILLEGAL)
        log_policy = table.scatter(0, graphs.places, logits).view(len(positions), -1).log_softmax(1)

        probs = log_policy.detach().flatten()[graphs.places].exp().to(moves.dtype)
        pooled = torch.cat([positions, graphs.pool_moves(moves, probs)], 1)
        values = (pooled @ w["value_mix"]).relu_().float() @ self.get_parameter("value")
        return Prediction(log_policy, values[:, :players], values[:, MAX_PLAYERS:][:, :players])
