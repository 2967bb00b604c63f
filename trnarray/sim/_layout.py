"""Facts about a shape with strides. Kernels repeat a few of them often, so they are cached."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from . import _chip

Shape = tuple[int, ...]


class Layout(NamedTuple):
    """Sizes in elements. On chip, the free part leaves out the partition axis."""

    size: int
    free_size: int
    reach: int  # From the first element to just past the last.
    free_reach: int
    step: int  # The innermost free stride.
    run: int  # How many consecutive elements the pattern starts with.
    free_run: int
    fits_16_bits: bool
    repeats: bool


@lru_cache(maxsize=4096)
def dense_strides(shape: Shape) -> Shape:
    """Return the row-major strides of `shape`, in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merged(shape: Sequence[int], strides: Sequence[int]) -> list[tuple[int, int]]:
    """Return the fewest (count, stride) levels that visit the same elements in the same order."""
    levels: list[tuple[int, int]] = []
    for count, stride in zip(shape, strides, strict=True):
        if count == 1:
            continue
        if levels and levels[-1][1] == count * stride:
            levels[-1] = (levels[-1][0] * count, stride)
        else:
            levels.append((count, stride))
    return levels or [(1, 1)]


@lru_cache(maxsize=4096)
def layout(shape: Shape, strides: Shape) -> Layout:
    """Return the facts about a view."""
    whole, free = merged(shape, strides), merged(shape[1:], strides[1:])
    return Layout(
        size=math.prod(shape),
        free_size=math.prod(shape[1:]),
        reach=1 + sum((count - 1) * stride for count, stride in whole),
        free_reach=1 + sum((count - 1) * stride for count, stride in free),
        step=free[-1][1],
        run=whole[-1][0] if whole[-1][1] == 1 else 1,
        free_run=free[-1][0] if free[-1][1] == 1 else 1,
        fits_16_bits=all(n <= _chip.MAX_FREE_COUNT and s <= _chip.MAX_FREE_STRIDE for n, s in free),
        repeats=any(stride == 0 for _, stride in whole),
    )


def reshaped(shape: Shape, strides: Shape, new_shape: Shape) -> Shape | None:
    """Return the strides that give the same elements `new_shape`, if there are any."""
    levels = merged(shape, strides)
    result: list[int] = []
    for count in reversed(new_shape):
        available, stride = levels.pop() if levels else (1, 1)
        if available % count:
            return None
        result.insert(0, stride)
        if available > count:
            levels.append((available // count, stride * count))
    return tuple(result)
