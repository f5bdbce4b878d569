"""Imports what a user names as `module:attribute` or `file.py:attribute`."""

import contextlib
import functools
import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from dab_env.errors import SettingError


def load_object(target: str) -> Any:
    """The attribute that `target` names. A module is looked for in the current folder first."""
    module, _, attribute = (part.strip() for part in target.rpartition(":"))
    if not (module and attribute):
        raise SettingError(f"py:{target} needs a module and a factory, such as py:my_agent:make")
    with as_setting_error(f"cannot import {module}"):
        loaded = _import(module)
    try:
        return functools.reduce(getattr, attribute.split("."), loaded)
    except AttributeError:
        place = getattr(loaded, "__file__", None) or module
        raise SettingError(
            f"{place} has no {attribute!r}: name a function or class there"
        ) from None


def source_files(target: str, with_neighbours: bool = False) -> list[Path]:
    """The file of a target that has been loaded, and those imported so far from its folder."""
    module = _import(target.rpartition(":")[0].strip())
    own = _import_folder(module)
    modules = [module, *(sys.modules.copy().values() if with_neighbours else ())]
    return [Path(str(each.__file__)) for each in modules if own and _import_folder(each) == own]


def _import_folder(module: ModuleType) -> Path | None:
    """The entry of the import path that a user's module was found in."""
    file, name = (getattr(module, "__dict__", {}).get(key) for key in ("__file__", "__name__"))
    if not isinstance(file, str) or str(name).startswith("dab_"):
        return None
    depth = str(name).count(".") + (Path(file).stem == "__init__")
    return Path(*Path(file).parts[: -1 - depth])


def absolute_target(target: str) -> str:
    """`target`, with a file named so that it is found from any folder."""
    module, _, attribute = (part.strip() for part in target.rpartition(":"))
    is_file = module.endswith(".py")
    return f"{Path(module).expanduser().resolve()}:{attribute}" if is_file else target


def _import(module: str) -> ModuleType:
    source = Path(module).expanduser().resolve() if module.endswith(".py") else None
    folder, name = (source.parent, source.stem) if source else (Path.cwd(), module)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    missing = SettingError(
        f"there is no module {name!r} in {folder}: run from the folder that holds it, or install it"
    )
    if source is None:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if f"{name}.".startswith(f"{error.name}."):
                raise missing from None
            raise
    if not source.is_file():
        raise missing
    if name in sys.modules and not _is_from(sys.modules[name], source):
        # Another file has this name, as with v1/agent.py and v2/agent.py.
        name += "_" + hashlib.sha256(bytes(source)).hexdigest()[:12]
    return sys.modules.get(name) or _execute(name, source)


def _is_from(module: ModuleType, source: Path) -> bool:
    return Path(getattr(module, "__file__", None) or "").resolve() == source


def _execute(name: str, source: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, source)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@contextlib.contextmanager
def as_setting_error(step: str) -> Iterator[None]:
    """Reports a failure of the user's code in this block on one line."""
    try:
        yield
    except SettingError:
        raise
    except (Exception, SystemExit) as error:
        raise SettingError(f"{step}: {describe_error(error)}") from error


def describe_error(error: BaseException) -> str:
    """An exception on one line, with the place that raised it."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    ours = (__file__, str(Path(__file__).with_name("python.py")), contextlib.__file__)
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if each.filename not in ours
    ]
    if not frames or frames[-1].filename.startswith("<frozen"):
        return text
    return f"{text} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
