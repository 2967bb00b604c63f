"""Where a view's elements lie within its buffer."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Values = NDArray[Any]


class Layout(NamedTuple):
    """Element `index` starts at byte `offset + dot(index, strides)`, and has `itemsize` bytes."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int


def address(values: Values) -> int:
    """Return the address of the first element."""
    pointer: int = values.ctypes.data
    return pointer


def dense_layout(shape: tuple[int, ...], itemsize: int) -> Layout:
    """Return the row-major layout that starts at byte 0."""
    strides, step = [], itemsize
    for count in reversed(shape):
        strides.append(step)
        step *= count
    return Layout(0, shape, tuple(reversed(strides)), itemsize)
