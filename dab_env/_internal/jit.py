"""Kernel decorators. Only this module and its cache use Numba's private names.

Kernels release the GIL and cannot allocate: without reference counting, passing arrays and
records between them is free. They write into the caller's arrays and check no bounds.

Numba would optimise each kernel and make machine code for it, and then do both again inside each
of its callers. Here that is done only for a kernel that Python calls, with all its callees at once.
"""

import functools
import gc
import types
from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils as cgutils
from numba.core import codegen, compiler, registry
from numba.core import event as event
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from dab_env._internal.kernel_cache import KernelCache

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

IS_COMPILED = not numba.config.DISABLE_JIT
"""False under NUMBA_DISABLE_JIT=1, when kernels are plain Python that a debugger can step in."""

int64 = cast(Callable[[Any], int], np.int64)
"""Widens an integer argument, so that the callee is not compiled again for a narrower type."""

leading_zeros = numbers.leading_zeros if IS_COMPILED else lambda bits: 64 - int(bits).bit_length()

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Skips Numba's passes that prune reference counts, since kernels have none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not (function.is_declaration or function.name.startswith("_ZN7cpython")):
                passes, builder = self._codegen._function_pass_manager(opt=1)
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


if numba.version_info.short < (0, 62):  # LLVM's older pass managers have another interface.
    del _Library._optimize_functions, _Library._optimize_final_module


class _CalleeLibrary(_Library):
    """Code that is only ever linked into its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True
        # Numba's last step writes into the machine code, and there is none.
        self._codegen = types.SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        library = _CalleeLibrary if self.state.flags.no_cpython_wrapper else _Library
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Callee(registry.CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it. It is not compiled again for each literal argument."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """A kernel as Python calls it. A call from another kernel goes to `_callee` instead."""

    @functools.cached_property
    def _callee(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, {}, options, _Compiler)

    @property
    def _numba_type_(self) -> Any:
        is_calling_itself = self.is_compiling
        return self._type if is_calling_itself else self._callee._numba_type_

    def compile(self, signature: Any) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()  # The compiler makes millions of objects, and little garbage.
        try:
            with self._cache.claim:
                return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()


def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as plain Python, with small integers widened as Numba would widen them."""

    def widened(value: Any) -> Any:
        return int(value) if isinstance(value, np.integer) and value.itemsize < 8 else value

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(over="ignore"):  # Hashes overflow on purpose.
            return widened(function(*map(widened, arguments)))

    return call


def _compile(function: Function, **options: bool) -> Function:
    if not IS_COMPILED:
        return cast(Function, _interpreted(function))
    dispatcher = _Kernel(function, {}, _OPTIONS | options, _Compiler)
    dispatcher._cache = KernelCache(dispatcher, (_Compiler, _Callee, _Kernel))
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compiles `function` on its first call."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """A small kernel that is folded into the kernels that call it."""
    return _compile(function, forceinline=True)


class DirectKernel(Generic[Function]):
    """A kernel that Python runs with `.call(...)`, which skips Numba's dispatch on argument types.

    Dispatch takes longer than a small kernel does. The first call fixes the types, and later calls
    are not checked: their arrays must have the same dtype and number of axes, and be contiguous.
    """

    def __init__(self, function: Function) -> None:
        self._kernel: Any = kernel(function)
        self.call = cast(Function, self._first_call if IS_COMPILED else self._kernel)

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._kernel.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)
