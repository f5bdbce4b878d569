"""Digests of users' classes, functions and other objects, to tell later whether they changed."""

import contextlib
import copyreg
import hashlib
import inspect
import io
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from dab_agents.networks.spec import BUILT_IN, GRAPH, find_code
from dab_train.config import PARTS, TrainConfig


def digest_of_code(config: TrainConfig) -> str:
    """Changes when a user's network, loss or part is edited. It is a hint, and proves nothing.

    It starts with how each was digested: f for its files, or p for its pickle if it has no module.
    """
    network = config.network or GRAPH
    own = [] if isinstance(network, str) and network in BUILT_IN else [network]
    parts = [code for name, code in config.code().items() if name in PARTS]
    kinds, digest = "", hashlib.sha256()
    for code in map(find_code, [*own, *config.losses.values(), *parts]):
        named = getattr(code, "func", code)  # of a partial
        module = inspect.getmodule(named)
        if (
            module
            and module.__name__ != "__main__"
            and "<" not in getattr(named, "__qualname__", "")
        ):
            kinds += "f"
            digest.update(b"".join(sorted(_sources_of(module, {}).values())))
        else:
            kinds += "p"
            with contextlib.suppress(Exception):  # Only a sweep needs it to have a pickle.
                digest.update(digest_of_objects(code).encode())
    return f"{kinds}:{digest.hexdigest()[:16]}"


def has_changed(old: str | None, new: str) -> bool:
    """Whether two results of `digest_of_code` were made in the same way, and differ."""
    return old is not None and old != new and old.partition(":")[0] == new.partition(":")[0]


def _sources_of(module: ModuleType, found: dict[Path, bytes]) -> dict[Path, bytes]:
    """The module's file, and those of the modules that it uses from its own folder."""
    file = Path(getattr(module, "__file__", None) or "")
    folder = next(iter(found), file).parent
    is_library = "site-packages" in file.parts
    if file.is_relative_to(folder) and file not in found and file.is_file() and not is_library:
        found[file] = file.read_bytes()
        for value in list(vars(module).values()):
            if (used := inspect.getmodule(value)) and not _is_toolkits(used):
                _sources_of(used, found)
    return found


def _is_toolkits(module: ModuleType) -> bool:
    return bool(module.__spec__ and module.__spec__.name.startswith("dab_"))


def digest_of_objects(objects: Any) -> str:
    """A digest of the pickle that a worker gets. For a class from a notebook, that is all there is.

    Equal digests show equal objects. Equal objects may still give different digests.
    """
    pickled = io.BytesIO()
    _SteadyPickler(pickled).dump(objects)
    return hashlib.sha256(pickled.getvalue()).hexdigest()


class _SteadyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what differs from one process to the next, and means nothing."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type):
            copyreg._slotnames(value)  # type: ignore[attr-defined]  # as copying an instance would
        return super().reducer_override(value)

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str and value in cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID:
            return "the random id of a class"
        if type(value) is CodeType:
            return value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.TypedStorage):
            saved = io.BytesIO()
            torch.save(value, saved)  # Its own pickle holds its address.
            return saved.getvalue()
        return None
