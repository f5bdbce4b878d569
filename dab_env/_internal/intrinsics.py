"""Vector, cache and stack instructions for kernels. No other module writes LLVM code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import binding, ir
from numba import from_dtype, types
from numba.extending import intrinsic

from dab_env._internal.jit import IS_COMPILED, cgutils
from dab_env._internal.structs import Struct

AnyStruct = TypeVar("AnyStruct", bound=Struct)

LANES = 16
"""The number of columns of every product is a multiple of this."""
TILE_ROWS = 8 if binding.get_host_cpu_features().get("avx512f") else 4
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


def _multiply_add(builder: Any, scalar: Any, vector: Any, total: Any) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
    )
    return builder.call(function, [_spread(builder, scalar), vector, total])


def _row_operation(combine: Callable[[Any, Any, Any, Any], Any]) -> Any:
    """An intrinsic `(row, source, scalar)` that replaces each vector of `row`.

    The rows are so short that LLVM's own vectorised loops would spend most time on set-up.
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
copy_row = _row_operation(lambda builder, own, other, _: other)
clear_row = _row_operation(lambda builder, own, other, _: _VECTOR(None))
mask_row = _row_operation(
    lambda builder, own, other, _: builder.select(
        builder.fcmp_ordered(">", other, _VECTOR(None)), own, _VECTOR(None)
    )
)


@intrinsic  # type: ignore[untyped-decorator]
def multiply_tile(
    typing_context: Any, out: Any, left: Any, right: Any, row: Any, col: Any, adds: Any, floor: Any
) -> Any:
    """One tile of `out = maximum(out * adds + left @ right, floor)`. `left` may be a transpose."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, left, right = _arrays(context, builder, signature, arguments[:3])
        row, col, adds, floor = arguments[3:]

        def address(matrix: Any, row: Any, col: Any, kind: Any) -> Any:
            is_transpose = matrix is left and signature.args[1].layout == "F"
            outer, inner = (col, row) if is_transpose else (row, col)
            width = builder.extract_value(matrix.shape, 0 if is_transpose else 1)
            element = builder.gep(matrix.data, [builder.add(builder.mul(outer, width), inner)])
            return builder.bitcast(element, kind.as_pointer())

        rows = [builder.add(row, row.type(offset)) for offset in range(TILE_ROWS)]
        targets = [address(out, each, col, _VECTOR) for each in rows]
        sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in targets]
        with builder.if_then(adds):
            for at, total in zip(targets, sums, strict=True):
                builder.store(builder.load(at, align=4), total)
        with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
            weights = builder.load(address(right, loop.index, col, _VECTOR), align=4)
            for each, total in zip(rows, sums, strict=True):
                factor = builder.load(address(left, each, loop.index, ir.FloatType()))
                builder.store(_multiply_add(builder, factor, weights, builder.load(total)), total)
        floors = _spread(builder, floor)
        for at, total in zip(targets, map(builder.load, sums), strict=True):
            is_below = builder.fcmp_ordered("<", total, floors)
            builder.store(builder.select(is_below, floors, total), at, align=4)

    arguments = out, left, right, types.intp, types.intp, types.boolean, types.float32
    return types.void(*arguments), generate


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_element(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(function, [address, for_reading, keep_close, is_data])

    return types.void(array, index), generate


def _do_nothing(array: Any, index: Any) -> None:
    pass


prefetch_element = _prefetch_element if IS_COMPILED else _do_nothing


def stack_allocator(struct: type[AnyStruct]) -> Callable[[], AnyStruct]:
    """A function that gives a kernel an uninitialised struct, which lasts until it returns."""
    record, words = from_dtype(struct.dtype), -(-struct.dtype.itemsize // 8)

    def allocate(typing_context: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            memory = cgutils.alloca_once(builder, ir.IntType(64), size=words)
            return builder.bitcast(memory, context.get_value_type(record))

        return record(), generate

    return cast(Callable[[], AnyStruct], intrinsic(allocate)) if IS_COMPILED else struct.new
