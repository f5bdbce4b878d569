"""Small matrix products and row operations for kernels, on whole vectors of LANES floats.

BLAS starts threads, differs between machines and is slow at these sizes. Here one tile of the
result stays in vector registers, and a row's result never depends on the rows beside it.
"""

from dab_env._internal.intrinsics import LANES, TILE_ROWS, add_tile, clear_row, copy_row, relu_row
from dab_env._internal.jit import Array, inlined, kernel


@inlined
def copy(row: Array, source: Array) -> None:
    """Starts `row` with `source`."""
    copy_row(row, source, 0)


@inlined
def clear(row: Array) -> None:
    """Fills a row with zeros."""
    clear_row(row, row, 0)


@inlined
def relu(row: Array) -> None:
    """Replaces a row's negative entries with zeros."""
    relu_row(row, row, 0)


@kernel
def add_product(out: Array, left: Array, right: Array, rows: int) -> None:
    """`out[:rows] += left[:rows] @ right`, for contiguous float32 matrices.

    `left` may have more columns than `right` has rows. Up to seven further rows are overwritten.
    """
    for col in range(0, right.shape[1], LANES):
        for row in range(0, rows, TILE_ROWS):
            add_tile(out, left, right, row, col)
