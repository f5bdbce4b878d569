"""Kernel decorators and their cache. No other module uses Numba's private names.

Kernels release the GIL and cannot allocate: without reference counting, passing arrays and
records between them is free. They write into the caller's arrays and check no bounds.
"""

import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils as cgutils
from numba.core import event as event
from numba.cpython.unsafe.numbers import leading_zeros as leading_zeros
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

int64 = cast(Callable[[Any], int], np.int64)
"""Widens an argument, so that a literal or a narrow field does not compile a kernel again."""

Function = TypeVar("Function", bound=Callable[..., Any])

_PROJECT_IMPORT = re.compile(r"^from (dab_\w+)\.([\w.]+) import", re.MULTILINE)


def _collect_sources(path: Path, sources: dict[Path, str]) -> None:
    if path in sources or not path.is_file():
        return
    sources[path] = path.read_text(encoding="utf-8")
    for package, module in _PROJECT_IMPORT.findall(sources[path]):
        if package in sys.modules:
            root = Path(sys.modules[package].__path__[0])
            _collect_sources(root.joinpath(*module.split(".")).with_suffix(".py"), sources)


def _cache_root() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    if chosen := os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA"):
        return Path(chosen, "dots-and-boxes")
    return Path.home() / ".cache" / "dots-and-boxes"


@functools.cache
def _cache_folder(source: Path) -> Path | None:
    """A writable folder named for a module's source and that of every module it imports.

    Numba's own cache key misses a change to a callee in another file, and the bounds check.
    """
    sources: dict[Path, str] = {}
    _collect_sources(source, sources)
    key = "".join(sources.values()) + str(os.environ.get("NUMBA_BOUNDSCHECK"))
    try:
        folder = _cache_root() / hashlib.sha256(key.encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return None
    return folder


def _compile(function: Function, **options: bool) -> Function:
    folder = _cache_folder(Path(function.__code__.co_filename))
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder or "")
    try:
        options |= {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True}
        decorate: Any = numba.njit
        return cast(
            Function, decorate(cache=bool(folder), error_model="numpy", **options)(function)
        )
    finally:
        config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compiles `function` on its first call."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """A small kernel that is folded into the kernels that call it."""
    return _compile(function, forceinline=True)
