"""Small matrix products and row operations for kernels, on whole vectors of LANES floats.

BLAS starts threads, differs between machines and is slow at these sizes. Here one tile of the
result stays in vector registers, and a row's result never depends on the rows beside it.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from dab_env.jit import Array, inlined, kernel

LANES = 16
"""The number of columns of every product is a multiple of this."""
_TILE_ROWS = 8 if binding.get_host_cpu_features().get("avx512f") else 4
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _multiply_add(builder: Any, scalar: Any, vector: Any, total: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), scalar, cgutils.int32_t(0))
    spread = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
    )
    return builder.call(function, [spread, vector, total])


def _row_operation(combine: Callable[[Any, Any, Any, Any], Any]) -> Any:
    """An intrinsic `(row, source, scalar)` that replaces each vector of `row`.

    The compiler's own loops spend longer on set-up and remainders than on rows this short.
    """

    def operation(typing_context: Any, row: Any, source: Any, scalar: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            arrays = _arrays(context, builder, signature, arguments[:2])
            vectors = builder.udiv(arrays[1].nitems, arrays[1].nitems.type(LANES))
            with cgutils.for_range(builder, vectors) as loop:
                own, other = (
                    builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [loop.index])
                    for array in arrays
                )
                loaded = builder.load(own, align=4), builder.load(other, align=4)
                builder.store(combine(builder, *loaded, arguments[2]), own, align=4)

        return types.void(row, source, types.float32), generate

    return intrinsic(operation)


def _arrays(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, values, strict=False)
    ]


add_scaled = _row_operation(lambda builder, own, other, by: _multiply_add(builder, by, other, own))
"""`row += source * scalar`."""
_copy = _row_operation(lambda builder, own, other, _: other)
_clear = _row_operation(lambda builder, own, other, _: _VECTOR(None))
_rectify = _row_operation(
    lambda builder, own, other, _: builder.select(
        builder.fcmp_ordered(">", own, _VECTOR(None)), own, _VECTOR(None)
    )
)


@inlined
def copy(row: Array, source: Array) -> None:
    """Starts `row` with `source`."""
    _copy(row, source, 0)


@inlined
def clear(row: Array) -> None:
    """Fills a row with zeros."""
    _clear(row, row, 0)


@inlined
def rectify(row: Array) -> None:
    """Replaces a row's negative entries with zeros."""
    _rectify(row, row, 0)


@intrinsic  # type: ignore[untyped-decorator]
def _add_tile(typing_context: Any, out: Any, left: Any, right: Any, row: Any, col: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, left, right = _arrays(context, builder, signature, arguments[:3])
        row, col = arguments[3:]

        def address(matrix: Any, row: Any, col: Any, kind: Any) -> Any:
            width = builder.extract_value(matrix.shape, 1)
            element = builder.gep(matrix.data, [builder.add(builder.mul(row, width), col)])
            return builder.bitcast(element, kind.as_pointer())

        rows = [builder.add(row, row.type(offset)) for offset in range(_TILE_ROWS)]
        targets = [address(out, each, col, _VECTOR) for each in rows]
        sums = [cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in targets]
        with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
            weights = builder.load(address(right, loop.index, col, _VECTOR), align=4)
            for each, total in zip(rows, sums, strict=True):
                factor = builder.load(address(left, each, loop.index, ir.FloatType()))
                builder.store(_multiply_add(builder, factor, weights, builder.load(total)), total)
        for at, total in zip(targets, sums, strict=True):
            builder.store(builder.load(total), at, align=4)

    return types.void(out, left, right, types.intp, types.intp), generate


@kernel
def add_product(out: Array, left: Array, right: Array, rows: int) -> None:
    """`out[:rows] += left[:rows] @ right`, for contiguous float32 matrices.

    `left` may have more columns than `right` has rows. Up to seven further rows are overwritten.
    """
    for col in range(0, right.shape[1], LANES):
        for row in range(0, rows, _TILE_ROWS):
            _add_tile(out, left, right, row, col)
