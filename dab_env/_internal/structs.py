"""The structs that kernels take: NumPy records, declared as classes so that they can be typed."""

from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from dab_env._internal.jit import Array


def field(dtype: DTypeLike, *shape: int) -> Any:
    """Declares a field of a Struct: one value, or with `shape` an array."""
    return np.dtype((dtype, shape))


class Struct:
    """A subclass lists the fields. An instance is a NumPy record, passed by pointer."""

    dtype: ClassVar[np.dtype[Any]]
    base: Array
    """The array of one that `new` made. Python passes it to a kernel ten times as quickly."""

    def __init_subclass__(cls) -> None:
        fields = [(name, each) for name, each in vars(cls).items() if isinstance(each, np.dtype)]
        cls.dtype = np.dtype(fields, align=True)
        cls._with_attributes = np.dtype((np.record, cls.dtype))

    @classmethod
    def new(cls) -> Self:
        """A zeroed struct whose fields are attributes, in Python as in kernels."""
        return cast(Self, np.zeros(1, cls._with_attributes)[0])

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...]) -> Array:
        """An array of zeroed structs."""
        return np.zeros(shape, cls.dtype)

    if TYPE_CHECKING:
        _with_attributes: ClassVar[np.dtype[Any]]

        def copy(self) -> Self: ...
