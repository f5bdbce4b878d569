"""Keeps apart users' modules that have one name, such as one/rules.py and two/rules.py.

Python has a single table of modules. Here each folder of users' code has its own, which is swapped
in while that code runs an import. A module keeps its name if a plain import would find it too.
Otherwise its `__name__` is an alias that spells out its folder, so that pickle finds it anywhere.
"""

import builtins
import contextlib
import functools
import importlib
import os
import pkgutil
import sys
import threading
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

__path__: list[str] = []  # The aliases are submodules of this module.

USER_CODE_LOCK = threading.RLock()
"""Held while a user's code runs, since it shares the table of modules and the global generators."""

_SWAP_LOCK = threading.RLock()
_PROCESS_START = psutil.Process().create_time()
_folders: list["CodeFolder"] = []
_current: "CodeFolder | None" = None
_added_entries: set[str] = set()
"""What was added to `sys.path` for users' folders, so that child processes can unpickle them."""


class CodeFolder:
    """The modules of one folder. After one of them is edited, `CodeFolder.at` starts a new set."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.alias = f"{__name__}.f{len(_folders)}_{os.fsencode(path).hex()}"
        self.sources: dict[Path, bytes] = {}
        """The files that have been imported so far, and what they held."""
        self._modules: dict[str, ModuleType] = {}
        self._is_aliased: dict[str, bool] = {}
        self._top_names: set[str] = set()
        self._search_path = [str(path)]
        # The folder's code gets an importlib whose `import_module` finds the folder's modules.
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            import_module=self._import_module, __getattr__=functools.partial(getattr, importlib)
        )

    @classmethod
    def at(cls, path: Path) -> "CodeFolder":
        """The folder, as its files are now."""
        importlib.invalidate_caches()
        with USER_CODE_LOCK, _swapped_in(None):
            folder = next((each for each in reversed(_folders) if each.path == path), None)
            if not folder or folder._is_out_of_date():
                _folders.append(folder := cls(path))
            names = {each.name for each in pkgutil.iter_modules([str(path)])}
            folder._top_names = {name for name in names if not _is_reserved(name)}
            folder._adopt_imported()
        return folder

    @classmethod
    def containing(cls, module: str) -> "CodeFolder":
        """The current folder, unless `module` is only in another of the user's own folders."""
        path = [str(Path.cwd()), *programs_path()]
        spec = PathFinder.find_spec(module, [each for each in path if "-packages" not in each])
        if not (spec and spec.origin) or _is_reserved(module):
            return cls.at(Path.cwd())
        return cls.at(Path(spec.origin).parents[bool(spec.submodule_search_locations)].resolve())

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """In this block `importlib` and pickle, like import statements, find its modules."""
        with USER_CODE_LOCK, _swapped_in(self):
            yield

    def import_file(self, file: Path) -> ModuleType:
        """Imports a file of the folder, even one called random.py or bot.v2.py."""
        spec = PathFinder.find_spec(file.stem, [str(self.path)])
        is_plain = file.stem in self._top_names and spec and spec.origin == str(file)
        with self.active():
            return importlib.import_module(file.stem if is_plain else file.name.replace(".", "|"))

    def _is_out_of_date(self) -> bool:
        """Whether a file was edited, or a module taken out of `sys.modules` to reload it."""
        is_edited = any(_read(file) != source for file, source in self.sources.items())
        plain = (name for name in self._modules if not self._is_aliased[name])
        return is_edited or any(sys.modules.get(name) is not self._modules[name] for name in plain)

    def _adopt_imported(self) -> None:
        """Shares the modules that the program imported itself, unless any may be out of date."""
        files = {
            name: Path(file)
            for name, module in sys.modules.copy().items()
            if _top(name) in self._top_names and name not in self._modules
            if (file := getattr(module, "__file__", None))
            if Path(file).resolve().with_suffix("").is_relative_to(self.path / _top(name))
        }
        is_earlier_set = any(isinstance(sys.modules[name].__loader__, _Loader) for name in files)
        if not is_earlier_set and all(map(_is_older_than_this_process, files.values())):
            for name, file in files.items():
                self._modules[name], self.sources[file] = sys.modules[name], _read(file)
                self._is_aliased[name] = False

    def _swap_in(self) -> None:
        """Hides the modules and path entries that are in the way, and puts its own in place."""
        names = set(self._modules)
        for other in _folders:
            if str(other.path) in _added_entries:
                names |= {name for name in other._modules if not other._is_taken(name)}
        for top in filter(self._is_taken, self._top_names):
            is_package = hasattr(sys.modules[top], "__path__")
            names |= (
                {name for name in list(sys.modules) if _top(name) == top} if is_package else {top}
            )
        self._hidden = {name: sys.modules.pop(name) for name in names if self._is_taken(name)}
        sys.modules.update(self._modules)
        self._outer_path = sys.path
        self._shared_path = [entry for entry in programs_path() if entry != str(self.path)]
        sys.path = self._search_path + self._shared_path

    def _swap_out(self) -> None:
        """Keeps what was imported meanwhile, and puts back what was hidden."""
        self._search_path = self._own_path()
        sys.path = self._outer_path
        for entry in self._search_path:
            if entry not in sys.path and not ("" in sys.path and Path(entry) == Path.cwd()):
                sys.path.append(entry)
                _added_entries.add(entry)
        for name in filter(sys.modules.__contains__, self._is_aliased):
            self._modules[name] = sys.modules[name]
            if self._is_aliased[name]:
                del sys.modules[name]
        sys.modules.update(self._hidden)

    def _is_taken(self, name: str) -> bool:
        """Whether some other module has this name in `sys.modules`."""
        return name in sys.modules and sys.modules[name] is not self._modules.get(name)

    def _own_path(self) -> list[str]:
        """The folder, and whatever its code has put on the import path."""
        return [entry for entry in dict.fromkeys(sys.path) if entry not in self._shared_path]

    def _find_spec(self, name: str, path: Any) -> ModuleSpec | None:
        """The spec of one of the folder's own modules, and None for any other."""
        if name.endswith("|py"):  # `import_file` writes a file's name in this way.
            spec = spec_from_file_location(name, self.path / name.replace("|", "."))
            is_aliased = True
        elif not (spec := PathFinder.find_spec(name, path)):
            return None
        elif path is not None and _top(name) in self._is_aliased:
            is_aliased = self._is_aliased[_top(name)]
        elif path is None and _same_file(spec, PathFinder.find_spec(name, self._own_path())):
            plain = PathFinder.find_spec(name, self._outer_path + self._own_path())
            is_aliased = name in self._hidden or not _same_file(spec, plain)
        else:
            return None
        self._is_aliased[name] = is_aliased
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self)
        return spec

    def _execute(self, module: ModuleType, file: Path) -> None:
        """Runs the source itself, since cached bytecode misses an edit within the same second."""
        if self._is_aliased[module.__name__]:
            module.__name__ = f"{self.alias}.{module.__name__}"
            sys.modules[module.__name__] = module
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        self.sources[file] = file.read_bytes()
        exec(compile(self.sources[file], file, "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        """What an import statement in the folder's code calls, whenever and wherever it runs."""
        with _SWAP_LOCK, _swapped_in(self):
            module = __import__(name, *arguments, **keywords)
        return self._importlib if module is importlib else module

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        with _SWAP_LOCK, _swapped_in(self):
            return importlib.import_module(name, package)


@contextlib.contextmanager
def _swapped_in(folder: CodeFolder | None) -> Iterator[None]:
    previous = _swap(folder)
    try:
        yield
    finally:
        _swap(previous)


def _swap(folder: CodeFolder | None) -> CodeFolder | None:
    """Makes `folder` the current one, and returns the one before."""
    global _current
    with _SWAP_LOCK:
        previous = _current
        if previous and previous is not folder:
            previous._swap_out()
        if folder and folder is not previous:
            folder._swap_in()
        _current = folder
    return previous


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, folder: CodeFolder) -> None:
        super().__init__(name, path)
        self._folder = folder

    def exec_module(self, module: ModuleType) -> None:
        self._folder._execute(module, Path(self.path))


class _Finder:
    """Finds the current folder's modules, and imports any module by its alias."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name.startswith(f"{__name__}."):
            return spec_from_loader(name, self, is_package=True)  # type: ignore[arg-type]
        folder = _current  # Another thread may swap it out.
        return folder._find_spec(name, path) if folder else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        key, _, name = module.__name__.removeprefix(f"{__name__}.").partition(".")
        if name:
            path = Path(os.fsdecode(bytes.fromhex(key.partition("_")[2])))
            known = (each for each in _folders if each.alias.endswith(key))
            with (next(known, None) or CodeFolder.at(path)).active():
                sys.modules[module.__name__] = importlib.import_module(name)


sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())


def programs_path() -> list[str]:
    """The import path without the entries that were added for users' folders."""
    return [entry for entry in sys.path if entry not in _added_entries]


def _is_older_than_this_process(file: Path) -> bool:
    # On Windows st_ctime is when the file was made, and not when it last changed.
    return file.exists() and max(file.stat().st_ctime, file.stat().st_mtime) < _PROCESS_START


def _is_reserved(name: str) -> bool:
    return name in sys.stdlib_module_names or name.startswith(("dab_", "__main__"))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _same_file(spec: ModuleSpec, other: ModuleSpec | None) -> bool:
    return other is not None and spec.origin == other.origin


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
