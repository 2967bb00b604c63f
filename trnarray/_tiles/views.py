"""How the host describes tiles of strided views to the kernels, and how each is transferred.

A tile has *levels*: its partitions, and then two or three free axes, the innermost last. Offsets
and strides are in units of a view's tile dtype, of which an element has `parts`.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

MAX_BUFFERS = 32  # The buffers that a formula's kernel names. The spare ones are None.
TABLE = -1  # The last buffer. Scratch buffers count down from it.
ACCESS_CYCLES = 70  # What every step takes beside its elements.
SPARE_TILES = 1  # The room in which steps may go ahead of their turn.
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
    corners: tuple[tuple[int, int], ...] = ()
    """The row and the column at which each tap starts, if the load is a *frame* around them all."""

    @property
    def unit(self) -> int:
        return 1 if self.dtype.endswith("8") else 2 if self.dtype.endswith("16") else 4

    def within(self) -> list[int]:
        """Return how much later than its corner each tap starts, which may lie before the load."""
        corners = self.corners or [(0, 0)] * len(self.taps)
        across, step = self.strides[-2:]
        pairs = zip(self.taps, corners, strict=True)
        return [shift - row * across - column * step for (_, shift), (row, column) in pairs]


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
    loads_ahead: bool = False
    """Whether a trip, of one tile, loads for the next. Each core's last has one entry more."""

    @property
    def words(self) -> int:
        """The length of a tile's entry in the table."""
        return len(self.loads) + len(self.stores) + len(self.masks)


def decoded(box: Sequence[Any]) -> Box:
    """Return the box that JSON has made lists of."""

    def view(buffer: int, dtype: str, parts: int, strides: Any, taps: Any, *rest: Any) -> View:
        gaps, ramp, corners = rest
        taps, corners = (tuple(map(tuple, pairs)) for pairs in (taps, corners))
        return View(buffer, dtype, parts, tuple(strides), taps, gaps, ramp, corners)

    shape, loads, stores, *rest = box
    return Box(tuple(shape), [view(*v) for v in loads], [view(*v) for v in stores], *rest)


Halo = tuple[int | None, int | None]
"""The rows and the columns that a value has beyond a tile's. None where it has one for all."""


def extent(size: Sequence[int], halo: Halo) -> tuple[int, int]:
    """Return the rows and the columns of a value, given those of the tile."""
    rows, columns = halo
    return 1 if rows is None else size[0] + rows, 1 if columns is None else size[1] + columns


def framed(shape: tuple[int, ...], view: View) -> tuple[int, ...]:
    """Return the shape of what a load holds."""
    if not view.corners:
        return shape
    rows, columns = zip(*view.corners, strict=True)
    return shape[0], shape[1] + max(rows), shape[2] + max(columns)


class Place(NamedTuple):
    """A value is a window of the slot `source`, at a shift, or None where it is broadcast."""

    source: int
    row: int | None
    column: int | None


Places = tuple[tuple[int, Place], ...]


@functools.lru_cache(maxsize=16)
def places(shape: Sequence[int], loads: Sequence[View], rolls: Sequence[Sequence[int]]) -> Places:
    """Return the place of each input of a formula, or nothing if they are all plain tiles."""
    spread = [n > 1 for n in shape[1:]]
    flat = [[by and not at for by, at in zip(spread, x.strides[1:], strict=True)] for x in loads]
    if not any(map(any, flat)) and not any(view.corners for view in loads):
        return ()
    found, rolled = [], {slot for slot, _ in rolls}
    for view, (by_rows, by_columns) in zip(loads, flat, strict=True):
        sources: dict[int, int] = {}
        corners = view.corners or [(0, 0)] * len(view.taps)
        for (first, _), (row, column), at in zip(view.taps, corners, view.within(), strict=True):
            for slot in range(first, first + view.parts):
                source = slot if slot in rolled else sources.setdefault(at + slot - first, slot)
                place = Place(source, None if by_rows else row, None if by_columns else column)
                found.append((slot, place))
    return tuple(sorted(found))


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
    counts = framed(shape, view)[1:]
    levels = [(abs(step), n) for step, n in zip(view.strides[1:], counts, strict=True)]
    order = sorted((at for at, (s, n) in enumerate(levels) if s and n > 1), key=levels.__getitem__)
    strides, size, useful = [0] * len(levels), view.parts, view.parts
    while order:
        step, count = levels[order[0]]
        widest = min(_MAX_SPREAD * useful, size + _MAX_GAP_BYTES // view.unit)
        if step != size and not (view.gaps and size < step <= widest):
            break
        strides[order.pop(0)] = step
        size, useful = size + (count - 1) * step, useful * count
    size += max(starts := view.within(), default=0) - min(starts, default=0)
    pattern = [[1, size]]
    for at in order:
        pattern.insert(0, list(levels[at]))
        strides[at], size = size, size * levels[at][1]
    return Arrangement(pattern, strides, size)


def margins(view: View) -> tuple[int, int]:
    """Return the units of a frame before its first tap and after its last, which may not exist."""
    if not view.corners:
        return 0, 0
    (rows, columns), starts = map(max, zip(*view.corners, strict=True)), view.within()
    last = rows * view.strides[1] + columns * view.strides[2] + max(starts)
    return -min(starts), last - view.taps[-1][1]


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
