"""Where a view's elements lie within its buffer."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Values = NDArray[Any]

GRANULE_WORDS = 512  # One complex128 for each of 128 partitions.


class Layout(NamedTuple):
    """Element `index` starts at byte `offset + dot(index, strides)`, and has `itemsize` bytes."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int


def may_overlap_itself(view: Values) -> bool:
    """Return whether two elements of `view` might share a byte."""
    reach = view.itemsize
    for stride, length in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if length > 1 and stride < reach:
            return True
        reach += (length - 1) * stride
    return False


def dense_layout(shape: tuple[int, ...], itemsize: int) -> Layout:
    """Return the row-major layout that starts at byte 0."""
    strides, step = [], itemsize
    for count in reversed(shape):
        strides.append(step)
        step *= count
    return Layout(0, shape, tuple(reversed(strides)), itemsize)
