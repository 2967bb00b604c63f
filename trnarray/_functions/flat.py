"""`Array.flat`."""

import operator
from typing import Any

import numpy as np

from .._array.array import Array
from .conversion import asarray
from .hosted import on_host
from .manipulation import ravel


def _get_flat(values: Any, key: Any) -> Any:
    return values.flat[key]


def _set_flat(out: Any, key: Any, value: Any) -> None:
    out.flat[key] = value


_get_flat.__name__, _set_flat.__name__ = "indexing of flat", "assignment to flat"


class Flat:
    """The elements of `base` in row-major order: an iterator that can also be indexed."""

    def __init__(self, base: Array) -> None:
        self.base = base
        self.index = 0

    @property
    def coords(self) -> tuple[int, ...]:
        """The index in `base` of the next element."""
        return self._position(self.index)

    def _position(self, index: Any) -> tuple[int, ...]:
        index, size = operator.index(index), self.base.size
        if not -size <= index < size:
            raise IndexError(f"index {index} is out of bounds for size {size}")
        return tuple(map(int, np.unravel_index(index % size, self.base.shape)))

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> "Flat":
        return self

    def __next__(self) -> Array:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, key: Any) -> Array:
        if isinstance(key, int | np.integer):
            return self.base[self._position(key)]
        if isinstance(key, slice) and self.base.flags.c_contiguous:
            return ravel(self.base)[key].copy()
        return on_host(_get_flat, self.base, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, int | np.integer):
            self.base[self._position(key)] = value
        elif isinstance(key, slice) and self.base.flags.c_contiguous and not np.ndim(value):
            ravel(self.base)[key] = value
        else:
            on_host(_set_flat, self.base, key, value)

    def copy(self) -> Array:
        """Return the elements as a new vector."""
        return self.base.flatten()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return asarray(self.copy(), dtype).__array__()
