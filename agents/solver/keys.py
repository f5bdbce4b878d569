"""Table keys: the sum of a hash of each edge, so that a move's key is found without making it."""

from typing import Any

import numpy as np

from dab_agents.chain_graph import NODES, Graph, far_end, length, near_end
from dab_env._internal.jit import Array, inlined
from dab_env._internal.seeds import mix
from dab_env._internal.structs import Struct, field


class Sums(Struct):
    """Totals over the edges at one node."""

    codes: np.uint64 = field(np.uint64)
    hashes: np.uint64 = field(np.uint64)


_CODES = np.random.PCG64(2).random_raw(NODES + 1)
_BOX_CODE = _CODES[NODES]


@inlined
def _code(edge: int) -> Any:
    """Additive, so that the code of two edges joined into one follows from their sum."""
    return _CODES[near_end(edge)] + _CODES[far_end(edge)] + np.uint64(length(edge)) * _BOX_CODE


@inlined
def graph_key(graph: Graph, sums: Array) -> Any:
    """The graph's key. Fills `sums`, a Sums record a node, for `key_after`."""
    for index in range(graph.size):
        edge = int(graph.edges[index])
        for node in (near_end(edge), far_end(edge)):
            sums[node].codes = 0
            sums[node].hashes = 0
    key = np.uint64(0)
    for index in range(graph.size):
        edge = int(graph.edges[index])
        code = _code(edge)
        hashed = mix(code)
        key += hashed
        for node in (near_end(edge), far_end(edge)):
            sums[node].codes += code
            sums[node].hashes += hashed
    return key


@inlined
def key_after(graph: Graph, sums: Array, key: Any, edge: int) -> Any:
    """The key once `edge` is cut. Beside a parallel edge it is no graph's key, which is safe."""
    code = _code(edge)
    hashed = mix(code)
    key -= hashed
    for node in (near_end(edge), far_end(edge)):
        joined = mix(sums[node].codes - code - _CODES[node] - _CODES[node] + _BOX_CODE)
        key += (joined + hashed - sums[node].hashes) * np.uint64(graph.degree[node] == 3)
    return key
