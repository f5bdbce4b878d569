"""Tells whether the classes, functions and agents that were passed as objects have changed."""

import copyreg
import hashlib
import io
import sys
from types import CodeType
from typing import Any

import cloudpickle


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
