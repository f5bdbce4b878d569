"""The structs that kernels take: NumPy records, declared as classes so that they can be typed."""

from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from dab_env._internal.jit import IS_COMPILED, Array


def field(dtype: DTypeLike, *shape: int) -> Any:
    """Declares a field of a Struct: one value, or with `shape` an array."""
    return np.dtype((dtype, shape))


class _Record(np.record):  # type: ignore[misc]
    """For uncompiled runs: a field such as `size` hides NumPy's attribute, as in kernels."""

    def __getattribute__(self, name: str) -> Any:
        is_field = name in super().__getattribute__("dtype").names
        return np.void.__getitem__(self, name) if is_field else super().__getattribute__(name)


class Struct:
    """A subclass lists the fields. An instance is a NumPy record, passed by pointer."""

    dtype: ClassVar[np.dtype[Any]]
    base: Array
    """The one-element array that holds this record. It is ten times faster to pass to a kernel."""

    def __init_subclass__(cls) -> None:
        fields = [(name, each) for name, each in vars(cls).items() if isinstance(each, np.dtype)]
        cls.dtype = np.dtype((np.record if IS_COMPILED else _Record, np.dtype(fields, align=True)))

    @classmethod
    def new(cls) -> Self:
        """A zeroed struct whose fields are attributes, in Python as in kernels."""
        return cast(Self, cls.zeros(1)[0])

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...]) -> Array:
        """An array of zeroed structs."""
        return np.zeros(shape, cls.dtype)

    @classmethod
    def byte_offset(cls, name: str) -> int:
        """Where a field starts in the struct's memory."""
        return int(cast(Any, cls.dtype).fields[name][1])

    if TYPE_CHECKING:

        def copy(self) -> Self: ...
