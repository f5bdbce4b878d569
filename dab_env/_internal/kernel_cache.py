"""Compiled kernels on disk. A damaged file is compiled again, and a read-only folder is read."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import warnings
from pathlib import Path
from typing import Any, Self

from numba.core import caching, serialize

_PROJECT_IMPORT = re.compile(r"^from (dab_\w+)\.([\w.]+) import", re.MULTILINE)


def cache_for(function: Any) -> Any:
    """What a Numba dispatcher keeps `function`'s machine code in."""
    has_folder = _folder(function.__code__.co_filename) is not None
    return _Cache(function) if has_folder else caching.NullCache()


def _collect_sources(path: Path, sources: dict[Path, str]) -> None:
    if path in sources or not path.is_file():
        return
    sources[path] = path.read_text(encoding="utf-8")
    for package, module in _PROJECT_IMPORT.findall(sources[path]):
        if package in sys.modules:
            root = Path(sys.modules[package].__path__[0])
            _collect_sources(root.joinpath(*module.split(".")).with_suffix(".py"), sources)


def _root() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    if chosen := os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA"):
        return Path(chosen, "dots-and-boxes")
    return Path.home() / ".cache" / "dots-and-boxes"


@functools.cache
def _folder(source: str) -> Path | None:
    """A folder named for a module's source and that of every module it imports.

    Numba's own cache key misses a change to a callee in another file, and the bounds check.
    """
    sources: dict[Path, str] = {}
    _collect_sources(Path(source), sources)
    key = "".join(sources.values()) + str(os.environ.get("NUMBA_BOUNDSCHECK"))
    with contextlib.suppress(RuntimeError):  # There may be no home folder.
        if sources:
            return _root().absolute() / hashlib.sha256(key.encode()).hexdigest()[:16]
    return None


@functools.cache
def _warn_once(reason: str | None) -> None:
    warnings.warn(
        f"cannot keep compiled code in {_root()} ({reason}), so it will be compiled again next "
        "time: set NUMBA_CACHE_DIR to a folder that can be written",
        stacklevel=1,
    )


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self._code, self._py_file = function.__code__, function.__code__.co_filename

    @classmethod
    def from_function(cls, function: Any, file: str) -> Self:
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_folder(self._py_file))

    def get_source_stamp(self) -> int:
        return 0  # The folder's name stands for the source.

    def get_disambiguator(self) -> str:
        return str(self._code.co_firstlineno)


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Damaged machine code would crash the process, so each file has a checksum.

    It also has its key, since two processes may give one file to different signatures.
    """

    def save(self, key: Any, data: Any) -> None:
        pickled = serialize.dumps((key, data))
        super().save(key, (hashlib.sha256(pickled).digest(), pickled))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # A damaged pickle can raise anything.
            checksum, pickled = super().load(key)
            if hashlib.sha256(pickled).digest() == checksum:
                stored_key, data = pickle.loads(pickled)
                return data if stored_key == key else None
        return None

    def _load_index(self) -> Any:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (_Locator,)

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, 0)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            _warn_once(error.strerror)
