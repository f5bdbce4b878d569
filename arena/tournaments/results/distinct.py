"""Counts different games in a fixed amount of memory."""

import numpy as np

from dab_env._internal.jit import Array, kernel
from dab_env._internal.seeds import derive

EXACT_UP_TO = 250_000


class DistinctGames:
    """Keeps the smallest hashes. Past `limit`, how closely they crowd tells the count."""

    def __init__(self, limit: int = EXACT_UP_TO) -> None:
        self._limit = limit
        self._hashes = np.empty(0, np.uint64)

    def add(self, moves: Array) -> None:
        """Counts games, given as rows of moves."""
        hashes = np.empty(len(moves), np.uint64)
        _hash_rows(np.ascontiguousarray(moves), hashes)
        merged = np.concatenate([self._hashes, np.sort(hashes)])
        merged.sort(kind="stable")  # This merges the two sorted runs in one pass.
        self._hashes = merged[np.append(True, merged[1:] != merged[:-1])][: self._limit + 1]

    @property
    def is_exact(self) -> bool:
        """Whether `count` is a count, and not an estimate."""
        return len(self._hashes) <= self._limit

    @property
    def count(self) -> int:
        """How many different games there have been."""
        if self.is_exact:
            return len(self._hashes)
        return max(len(self._hashes), round(self._limit * 2**64 / int(self._hashes[-1])))


@kernel
def _hash_rows(moves: Array, hashes: Array) -> None:
    for game in range(len(moves)):
        value = np.uint64(0)
        for line in moves[game]:
            value = derive(value, line + 1)
        hashes[game] = value
