"""Cut the index space of an elementwise launch into tiles. Strides here are in any one unit."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._context.errors import Declined

PARTITIONS = 128
_MIN_WIDTH = 64  # An instruction on fewer elements takes no less time.
_MIN_SHARED = 1 << 15
_MAX_TILES = 1 << 17


class Axis(NamedTuple):
    """A length, and the stride of each view along it."""

    length: int
    strides: tuple[int, ...]

    def blocks(self, size: int) -> "Axis":
        """Return the axis that steps over whole blocks of `size`."""
        return Axis(self.length // size, tuple(size * stride for stride in self.strides))


class Tiles(NamedTuple):
    """Tiles of one shape: their three axes, and the offset of each view in each."""

    axes: tuple[Axis, Axis, Axis]
    offsets: NDArray[np.int64]
    shared: bool = True
    """Whether the two cores may share them out."""


def simplified(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> tuple[Axis, ...]:
    """Return the fewest axes that cover the views, innermost first by the first view's order."""
    given = [Axis(n, tuple(steps)) for n, *steps in zip(shape, *strides, strict=True) if n > 1]
    axes: list[Axis] = []
    for axis in sorted(given, key=lambda axis: abs(axis.strides[0])):
        if axes and axes[-1].blocks(axes[-1].length).strides == axis.strides:
            axes[-1] = Axis(axes[-1].length * axis.length, axes[-1].strides)
        else:
            axes.append(axis)
    return tuple(axes)


def size_class(length: int) -> int:
    """Round a length up to one of four to a doubling, as is done for buffers."""
    step = 1 << max(0, length.bit_length() - 3)
    return -(-length // step) * step


def _offsets(start: NDArray[np.int64], loops: Sequence[Axis]) -> NDArray[np.int64]:
    if math.prod(axis.length for axis in loops) > _MAX_TILES:
        raise Declined("the views have too many short axes")
    offsets = start[None]
    for length, strides in loops:
        steps = np.arange(length)[:, None, None] * np.array(strides)
        offsets = (steps + offsets).reshape(-1, len(start))
    return offsets


@functools.lru_cache(maxsize=1024)
def exact(axes: tuple[Axis, ...], max_width: int) -> tuple[Tiles, ...]:
    """Return tiles that cover each element once."""
    views, size = len(axes[0].strides), math.prod(axis.length for axis in axes)
    unit, origin = Axis(1, (0,) * views), np.zeros(views, np.int64)
    room = min(max_width, max(_MIN_WIDTH, -(-size // (2 * PARTITIONS))))
    if len(axes) > 1:  # Short rows stay whole, although that leaves partitions idle.
        room = max(room, min(axes[0].length, max_width // 4))
    outer = list(axes)
    free: list[Axis] = []
    while outer and len(free) < 2 and outer[0].length <= room:
        free.append(outer.pop(0))
        room //= free[-1].length
    pieces = [(origin, outer, free)]
    if outer and len(free) < 2 and room > 1:  # Part of one more axis fits.
        cut, *outer = outer
        blocks = -(-cut.length // room)
        if blocks > PARTITIONS:
            blocks = -(-blocks // (2 * PARTITIONS)) * 2 * PARTITIONS
        part = -(-cut.length // blocks)
        pieces = [(origin, [cut.blocks(part), *outer], [*free, Axis(part, cut.strides)])]
        if rest := cut.length % part:
            start = (cut.length - rest) * np.array(cut.strides)
            pieces.append((start, outer, [*free, Axis(rest, cut.strides)]))
    result = []
    for start, outer, free in pieces:
        *loops, rows = sorted(outer, key=lambda axis: axis.length) or [unit]
        inner, middle = [*free, unit, unit][:2]
        whole, rest = divmod(rows.length, PARTITIONS)
        if whole:
            offsets = _offsets(start, [rows.blocks(PARTITIONS), *loops])
            result.append(Tiles((Axis(PARTITIONS, rows.strides), middle, inner), offsets))
        if rest:
            offsets = _offsets(start + whole * PARTITIONS * np.array(rows.strides), loops)
            result.append(Tiles((Axis(rest, rows.strides), middle, inner), offsets))
    return tuple(result)


@functools.lru_cache(maxsize=1024)
def overlapping(axis: Axis, max_width: int) -> tuple[Tiles, ...]:
    """Return tiles for one axis whose shape and number suit many lengths.

    The last ones are moved back to end with the axis, so some elements are computed twice, both
    times by the same core.
    """
    length, shared = axis.length, axis.length >= _MIN_SHARED
    if shared:  # With four tiles or more, those that overlap are all in the second half.
        size = size_class(length) // 4
        if size > 4 * PARTITIONS * max_width:
            size = PARTITIONS * max_width
        while size > PARTITIONS * max_width:
            size //= 2
        count = size_class(length) // size
    else:
        size = min(1 << length.bit_length() - 1, PARTITIONS * max_width)
        count = -(-length // size)
    width = size // PARTITIONS if shared else max(min(size, _MIN_WIDTH), size // PARTITIONS)
    starts = np.minimum(np.arange(count) * size, length - size)
    rows = Axis(size // width, axis.blocks(width).strides)
    axes = (rows, Axis(1, (0,) * len(axis.strides)), Axis(width, axis.strides))
    return (Tiles(axes, starts[:, None] * np.array(axis.strides), shared),)
