"""The structs that kernels take: NumPy records, declared as classes so that they can be typed."""

from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from dab_env._internal.jit import IS_COMPILED, Array


def field(dtype: DTypeLike, *shape: int) -> Any:
    """Declares a field of a Struct: one value, or with `shape` an array."""
    return np.dtype((dtype, shape))


class _Record(np.record):  # type: ignore[misc]
    """As in a kernel, a field comes before NumPy's attribute of that name, such as `size`."""

    def __getattribute__(self, name: str) -> Any:
        is_field = name in super().__getattribute__("dtype").names
        return np.void.__getitem__(self, name) if is_field else super().__getattribute__(name)


class Struct:
    """A subclass lists the fields. An instance is a NumPy record, passed by pointer."""

    dtype: ClassVar[np.dtype[Any]]
    base: Array
    """The array of one that `new` made. Python passes it to a kernel ten times as quickly."""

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

    if TYPE_CHECKING:

        def copy(self) -> Self: ...
