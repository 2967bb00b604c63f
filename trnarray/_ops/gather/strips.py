"""Launch the kernels that visit flat arrays in strips, as `_kernels/strips.py` describes."""

from collections.abc import Sequence

import numpy as np

from ..._array.array import Array
from ..._memory.memory import Buffer
from ..._runtime import costs
from ..._schedule import routes
from ..copy import runs

LANES = 256  # The partitions of both cores.

_ACCESS_CYCLES = 70
_TRIP_SECONDS = 6e-6  # A trip of the loop waits for its own transfers.


def padded(size: int) -> int:
    """Return the elements that are visited for an array of `size`: those of its size class."""
    return -(-runs.rounded_up(size) // LANES) * LANES


def cut(size: int, widest: int) -> tuple[int, int]:
    """Return the span of a lane, and the width of a strip, which divides it."""
    span = padded(size) // LANES
    return span, next(width for width in range(min(span, widest), 0, -1) if not span % width)


def has_room(x: Array, length: int) -> bool:
    """Return whether `x` is a run, from whose start its buffer holds `length` elements."""
    return runs.is_run(x) and routes.layout(x).offset + length * x.itemsize <= 4 * x._storage.words


def copied(x: Array, length: int) -> Array:
    """Return a copy of `x` that `has_room`."""
    space = routes.empty((max(length, x.size),), x.dtype)
    result = routes.restride(space, lambda values: values[: x.size].reshape(x.shape))
    runs.copy_into(result, x)
    return result


def with_room(x: Array, length: int) -> Array:
    """Return `x` if it `has_room`, and otherwise a copy that has."""
    return x if has_room(x, length) else copied(x, length)


def params(size: int, offsets: Sequence[int]) -> Buffer:
    """Return what `for_each_strip` takes, which more words may follow."""
    return routes.constant(np.array([-size, *offsets], np.int32))


def offset(x: Array) -> int:
    """Return where `x` starts in its buffer, in the units that it is moved in."""
    return runs.units(x)[2]


def seconds(cut: tuple[int, int], cycles: float, element_bytes: int, extra: float = 0.0) -> float:
    """Estimate a kernel of so many Vector cycles an element, and `extra` seconds a strip."""
    span, width = cut
    compute = LANES * cycles * (width + _ACCESS_CYCLES) / costs.VECTOR_ELEMENTS_PER_SECOND
    transfer = LANES * width * element_bytes / costs.HBM_BYTES_PER_SECOND
    return costs.KERNEL_SECONDS + span // width * (compute + transfer + extra + _TRIP_SECONDS)
