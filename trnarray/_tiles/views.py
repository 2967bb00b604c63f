"""How the host describes tiles of strided views to the kernels, and how each is transferred.

A tile has *levels*: its partitions, and then two or three free axes, the innermost last. Offsets
and strides are in units of a view's tile dtype, of which an element has `parts`.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

MAX_BUFFERS = 32  # The buffers that a formula's kernel names. The spare ones are None.
TABLE = -1  # The last buffer. Scratch buffers count down from it.
_MAX_SPREAD = 8  # Reading gaps too is quicker than a descriptor for each run, up to this factor
_MAX_GAP_BYTES = 256  # and this length.
_MIN_TURNED = 16


class View(NamedTuple):
    """One transfer of each tile. Its offset is data."""

    buffer: int
    dtype: str
    parts: int
    strides: tuple[int, ...] = ()
    taps: tuple[tuple[int, int], ...] = ()
    """The operands that a load serves: the first input of each, and how much later it starts."""
    gaps: bool = True
    """Whether a load may take the units between its elements along."""
    ramp: int | None = None
    """Where the table has each partition's offset, if their stride is data or negative."""

    @property
    def unit(self) -> int:
        return 1 if self.dtype.endswith("8") else 2 if self.dtype.endswith("16") else 4


class Box(NamedTuple):
    """Tiles of one shape. The table has, for each, the offset of every view and then its skips.

    Each core loops `trips` times over `group` tiles, and then does its `rest`.
    """

    shape: Sequence[int]
    loads: Sequence[View]
    stores: Sequence[View]
    stored: Sequence[int]
    """The shape of the stores, which is smaller where tiles are reduced."""
    is_copy: bool = False
    masks: Sequence[Sequence[int]] = ()
    """For each skip, the step of a position along each level. Earlier positions do not count."""
    streak: int = 1
    """So many tiles in a row differ only along the axis of the partitions."""
    rolls: Sequence[Sequence[int]] = ()
    """Inputs that are rolled along the last level once they are loaded, and by how much."""
    barrier: int | None = None
    """The buffer that both cores must have finished with first."""
    start: int = 0
    trips: int = 0
    group: int = 1
    rest: Sequence[int] = (0, 0)

    @property
    def words(self) -> int:
        """The length of a tile's entry in the table."""
        return len(self.loads) + len(self.stores) + len(self.masks)


def decoded(box: Sequence[Any]) -> Box:
    """Return the box that JSON has made lists of."""

    def view(buffer: int, dtype: str, parts: int, strides: Any, taps: Any, *rest: Any) -> View:
        return View(buffer, dtype, parts, tuple(strides), tuple(map(tuple, taps)), *rest)

    shape, loads, stores, *rest = box
    return Box(tuple(shape), [view(*v) for v in loads], [view(*v) for v in stores], *rest)


class Arrangement(NamedTuple):
    """A partition's part of a load, in the order of memory."""

    pattern: list[list[int]]
    """[stride, count] levels in HBM. The last is one contiguous run."""
    strides: list[int]
    """Those of the free levels once they are loaded: never negative, and 0 where one repeats."""
    size: int


@functools.lru_cache(maxsize=128)
def arrangement(shape: tuple[int, ...], view: View) -> Arrangement:
    """Return how a load that is not turned reads its units."""
    levels = [(abs(step), n) for step, n in zip(view.strides[1:], shape[1:], strict=True)]
    order = sorted((at for at, (s, n) in enumerate(levels) if s and n > 1), key=levels.__getitem__)
    strides, size, useful = [0] * len(levels), view.parts, view.parts
    while order:
        step, count = levels[order[0]]
        widest = min(_MAX_SPREAD * useful, size + _MAX_GAP_BYTES // view.unit)
        if step != size and not (view.gaps and size < step <= widest):
            break
        strides[order.pop(0)] = step
        size, useful = size + (count - 1) * step, useful * count
    size += view.taps[-1][1] if view.taps else 0
    pattern = [[1, size]]
    for at in order:
        pattern.insert(0, list(levels[at]))
        strides[at], size = size, size * levels[at][1]
    return Arrangement(pattern, strides, size)


def is_turned(shape: Sequence[int], view: View) -> bool:
    """Return whether a load is contiguous across the partitions, and so is transposed."""
    (height, *outer, rows, width), (down, *_, across, step) = shape, view.strides
    return (
        down == rows * view.parts
        and (rows == 1 or across == view.parts)
        and step > _MAX_SPREAD * view.parts
        and min(height, width) >= _MIN_TURNED
        and max(outer, default=1) == 1
    )


def is_reversed(view: View) -> bool:
    """Return whether a load runs backwards within a partition, as no access can."""
    return min(view.strides[1:]) < 0


def is_kept(view: View) -> bool:
    """Return whether one load serves a streak of tiles."""
    return not view.strides[0] and view.ramp is None
