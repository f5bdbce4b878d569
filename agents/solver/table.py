"""The transposition table: a lower and an upper bound for each position, in one 64-bit word.

An entry is read and written whole, so threads may share a table without locks. Keys describe
the graph, not the board, so entries stay true from move to move and from game to game.
"""

from typing import Any

import numpy as np

from dab_env._internal.intrinsics import prefetch_element
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env.errors import SettingError

WAYS = 4
MAX_MEGABYTES = 16_384
_UNKNOWN = 128  # bounds are stored relative to this, so a zeroed entry means unknown
_MOST_EFFORT = 31
_CHECK_SHIFT = np.uint64(21)  # below it: 8 bits of lower bound, 8 of upper bound, 5 of effort


def table_entries(megabytes: float, entry_bytes: int, fewest: int) -> int:
    """The largest power of two of entries that fits in `megabytes`."""
    if not 0 < megabytes <= MAX_MEGABYTES:
        raise SettingError(f"the table's size must be above 0 and at most {MAX_MEGABYTES} MB")
    return 1 << max(int(megabytes * 2**20 / entry_bytes), fewest).bit_length() - 1


def new_table(megabytes: float) -> Array:
    """An empty table that fits in `megabytes`, in aligned buckets."""
    entries = table_entries(megabytes, 8, WAYS)
    memory = np.zeros(entries + WAYS, np.uint64)
    start = -memory.ctypes.data // 8 % WAYS
    return memory[start : start + entries]


@inlined
def _bucket(table: Array, key: Any) -> Any:
    return np.uint64(key) * np.uint64(WAYS) & np.uint64(len(table) - 1)


@inlined
def prefetch(table: Array, key: Any) -> None:
    """Starts fetching a key's bucket from memory."""
    prefetch_element(table, _bucket(table, key))


@inlined
def look_up(table: Array, key: Any) -> tuple[int, int]:
    """The known lower and upper bounds of a position's value."""
    bucket = _bucket(table, key)
    check = key >> _CHECK_SHIFT << _CHECK_SHIFT
    nearest = table[bucket] ^ check  # Only the key's own entry is left with no high bits.
    for way in range(1, WAYS):
        nearest = min(nearest, table[bucket + np.uint64(way)] ^ check)
    bounds = int64(nearest) * (nearest >> _CHECK_SHIFT == 0)
    return int(bounds & 255) - _UNKNOWN, _UNKNOWN - int(bounds >> 8 & 255)


@kernel
def store(table: Array, key: Any, lower: int, upper: int, effort: int) -> None:
    """Records bounds in the key's own entry, or else replaces the one with the least effort."""
    bucket = _bucket(table, key)
    target, least = bucket, _MOST_EFFORT + 1
    for way in range(WAYS):
        place = bucket + np.uint64(way)
        entry = table[place]
        cost = -1 if (entry ^ key) >> _CHECK_SHIFT == 0 else int64(entry) >> 16 & _MOST_EFFORT
        target = place if cost < least else target
        least = min(cost, least)
    fields = (
        lower + _UNKNOWN
        | _UNKNOWN - max(upper, 2 - _UNKNOWN) << 8
        | min(effort, _MOST_EFFORT) << 16
    )
    table[target] = key >> _CHECK_SHIFT << _CHECK_SHIFT | np.uint64(fields)


@inlined
def mark_busy(table: Array, key: Any, busy: bool) -> None:
    """Tells other threads that a position is being searched, by an entry under another key."""
    store(table, ~key, -_UNKNOWN * (not busy), int64(_UNKNOWN), _MOST_EFFORT * busy)


@inlined
def is_busy(table: Array, key: Any) -> bool:
    """Whether some thread is searching a position."""
    return look_up(table, ~key)[0] == 0
