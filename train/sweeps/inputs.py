"""Notes everything that a process reads: its modules, other files, and environment variables.

Each input has a name and a digest. A file's name is its path, relative if it is inside the current
folder, so that a project can be moved. A variable's name is `$NAME`.
"""

import hashlib
import importlib
import os
import re
import sys
import sysconfig
import tokenize
from collections.abc import Callable
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, TypeAlias

Inputs: TypeAlias = dict[str, str | None]
"""Digests by name: "" for what does not exist, and None for a file that the run also writes."""

_NEVER_INPUTS = re.compile(r"^/(proc|sys|dev)/|\.nb[ci]$|torchinductor_|\.(dist|egg)-info")
"""The machine's state, caches of compiled code, and the lists of what is installed."""
_LIBRARY = re.compile(rf"^<frozen|(site|dist)-packages|^{re.escape(sysconfig.get_path('stdlib'))}")
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_NATIVE_READERS = {
    "safetensors": ["safetensors:safe_open", "safetensors.numpy:safe_open"],
    "torch": ["torch.jit:load"],
    "onnxruntime": ["onnxruntime:InferenceSession.__init__"],
}
"""By package, the functions that open weights in native code, which the audit hook cannot hear."""


def digest_of(name: str, folder: Path) -> str:
    """The digest of an input as it is now. A relative path starts from `folder`."""
    if name.startswith("$") and "/" not in name:
        value = os.environ.get(name[1:])
        return "" if value is None else hashlib.sha256(os.fsencode(value)).hexdigest()
    try:
        if not (folder / name).is_file():
            return ""
        with (folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # A program may be run and yet not read.
        return ""


def is_library(path: str) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    return bool(_LIBRARY.search(path))


class Listener:
    """Fills `inputs` for the rest of this process's life, starting with the loaded modules.

    Args:
        expected: What some inputs must be. `on_change` gets the name of one that is not.
        output: A folder whose files are not inputs.
    """

    def __init__(
        self, expected: Inputs, on_change: Callable[[str], object], output: Path | None = None
    ) -> None:
        self.inputs: Inputs = {}
        self._expected, self._on_change, self._output = expected, on_change, output
        self._folder = Path.cwd()
        self._written: set[str] = set()
        modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
        self._own_files = {module["__file__"] for module in modules if module.get("__file__")}
        for file in self._own_files:
            self._read(file)
        self._readers = dict(_NATIVE_READERS)
        for package in self._readers.keys() & sys.modules.keys():
            self._wrap_readers(package)
        self._wrap_environment()
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._opened(os.fsdecode(arguments[0]), arguments[2])
        elif event == "os.rename":
            self._wrote(arguments[1])
        elif event in ("sqlite3.connect", "ctypes.dlopen"):
            self._read(arguments[0])
        elif event == "import":
            self._read(arguments[1])  # the file of a compiled module, and otherwise None
            self._wrap_readers(arguments[0])
        elif event == "subprocess.Popen":
            words = arguments[1]
            if isinstance(words, str):  # as on Windows
                words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', words)]
            for word in words[:2]:  # The program and its script. Later words may be outputs.
                self._read(word)

    def _opened(self, path: str, flags: int) -> None:
        if flags & _WRITING:
            self._wrote(path)
        elif path.endswith(".pyc") and sys.implementation.cache_tag in path:
            if not is_library(path):
                # Python then reads the source. Bytecode misses an edit within the same second.
                raise OSError("cached bytecode is not used in a sweep")
            self._read(source_from_cache(path))
        elif sys._getframe(2).f_code.co_filename != tokenize.__file__:  # a warning quotes its line
            self._read(path)

    def _read(self, path: Any) -> None:
        if (name := self._name(path)) and name not in self._written:
            self._note(name)

    def _wrote(self, path: Any) -> None:
        if name := self._name(path):
            self._written.add(name)
            if self.inputs.pop(name, "") != "":
                self.inputs[name] = None

    def _note(self, name: str) -> None:
        if name not in self.inputs:
            self.inputs[name] = ""  # Taking the digest reads it again.
            self.inputs[name] = digest_of(name, self._folder)
            if self._expected.get(name) not in (None, self.inputs[name]):
                self._on_change(name)

    def _name(self, path: Any) -> str | None:
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        file = Path(os.fsdecode(path)).absolute()
        if _NEVER_INPUTS.search(file.as_posix()) or self._output in file.parents:
            return None
        is_inside = file.is_relative_to(self._folder) and not is_library(str(file))
        return file.relative_to(self._folder).as_posix() if is_inside else str(file)

    def _wrap_readers(self, package: str) -> None:
        for target in self._readers.pop(package, ()):
            module, _, attribute = target.partition(":")
            class_name, _, function = attribute.rpartition(".")
            owner = importlib.import_module(module)
            owner = getattr(owner, class_name) if class_name else owner
            setattr(owner, function, self._noting_paths(getattr(owner, function)))

    def _noting_paths(self, reader: Callable[..., Any]) -> Callable[..., Any]:
        def read(*arguments: Any, **keywords: Any) -> Any:
            for value in (*arguments, *keywords.values()):
                if isinstance(value, str | os.PathLike) and Path(value).is_file():
                    self._read(value)
            return reader(*arguments, **keywords)

        return read

    def _wrap_environment(self) -> None:
        """Only users' code counts, since libraries read much that changes with each terminal."""
        kind = type(os.environ)
        look_up = kind.__getitem__

        def read(environment: Any, name: str) -> Any:
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame = frame.f_back
            caller = frame.f_code.co_filename
            if not is_library(caller) and caller not in self._own_files:
                self._note(f"${os.fsdecode(name)}")
            return look_up(environment, name)

        kind.__getitem__ = read  # type: ignore[method-assign]
