"""The layout for a matrix whose entries crowd into 128 x 128 blocks, for the Tensor Engine.

The zeros that fill up a block do meet the operand. So a result that is not finite is thrown away,
and the product is done again by gathering.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._array.array import Array
from .._array.dtypes import Values
from .._memory import memory
from .._runtime import costs
from .._schedule import routes
from . import _entries
from ._entries import LANES, Matrix

SIDE = 128
_MAX_PADDING = 8  # Slots for each entry.
_MAX_GROUPS = (4, 2)  # Large groups save stores, for streaming, and small ones save padding.
_RESIDENT_WORDS = 42_000  # Of the operand in a partition, which leaves room for loads to run ahead.
_MIN_USES = 4  # Blocks for each strip, of both cores together.
_BATCHES = (64, 8, 2)  # Groups in one trip of each loop. Only within a trip do engines overlap.
_MIN_WIDTH, _MAX_WIDTH = 32, 512  # Fewer columns load no quicker, and more do not fit PSUM.
_TRIP_SECONDS = 8e-6
_TRIP_GROUPS = 4  # As many take about that time.
_MAX_LEAD = 128


class NotFinite(Exception):
    """The result holds an infinity or a NaN, which padding may have caused."""


class Tiling(NamedTuple):
    """The blocks that hold entries, in row-major order."""

    counts: Values
    """The blocks of each block row."""
    firsts: Values
    """Each block's first column. The last block column is moved back, to end with the matrix."""
    blocks: Values
    """Each block, transposed, and then one of zeros."""


def tiled(matrix: Matrix) -> Tiling | None:
    """Cut a canonical CSR array into blocks, if that takes little padding."""
    (m, n), rows = matrix.shape, _entries.row_numbers(matrix)
    if min(m, n) < SIDE or not matrix.nnz:
        return None
    down, across = -(-m // SIDE), -(-n // SIDE)
    keys = (rows // SIDE).astype(np.intp) * across + matrix.indices // SIDE
    used = np.unique(keys[np.append(True, keys[1:] != keys[:-1])])
    if max(len(used), down) * SIDE**2 > _MAX_PADDING * matrix.nnz:
        return None
    firsts, which = np.minimum(used % across * SIDE, n - SIDE), np.searchsorted(used, keys)
    blocks = np.zeros((len(used) + 1, SIDE, SIDE), matrix.dtype)
    blocks[which, matrix.indices - firsts[which], rows % SIDE] = matrix.data
    return Tiling(np.bincount(used // across, minlength=down), firsts, blocks)


def _trips(groups: int, batches: tuple[int, ...]) -> tuple[int, ...]:
    """Return the trips of each loop that cover `groups` soonest."""
    batch, others = batches[0], batches[1:]
    options = [(-(-groups // batch), *[0] * len(others))]
    if others:
        options.append((groups // batch, *_trips(groups % batch, others)))
    return min(options, key=lambda trips: int(np.dot(trips, np.add(batches, _TRIP_GROUPS))))


class Grouping(NamedTuple):
    """Blocks in groups of one `size`, as the kernel `sparse_blocks` has them."""

    size: int
    lead: int
    """The groups before the loops: most of those that a core is likely to have."""
    trips: tuple[int, ...]
    groups: Values
    """[core, group, field], with rows in place of the offsets into the operand and the result."""

    @classmethod
    def of(cls, tiling: Tiling, rows: int, most: int, size: int) -> Grouping:
        """Group the blocks of each block row. The table has room for the `most` blocks."""
        counts, firsts, _ = tiling
        per_row = np.maximum(1, -(-counts // size))
        ends = np.cumsum(per_row)
        starts, zero_block = ends - per_row, len(firsts)
        slots = np.full(ends[-1] * size, zero_block)
        skips = np.repeat(starts * size - (np.cumsum(counts) - counts), counts)
        slots[np.arange(zero_block) + skips] = np.arange(zero_block)
        slots = slots.reshape(-1, size)
        outside = _entries.outside(rows)
        targets, continues = np.full(len(slots), outside), np.ones(len(slots), np.float32)
        targets[ends - 1], continues[starts] = SIDE * np.arange(len(counts)), 0
        fields = slots * SIDE**2, np.append(firsts, 0)[slots], targets, continues.view(np.int32)
        listed = np.column_stack(fields)
        groups = np.zeros((2, most // size + len(counts) + _BATCHES[0], 2 * size + 2), np.int32)
        groups[:, :, :size], groups[:, :, -2] = zero_block * SIDE**2, outside
        middle = ends[np.argmin(abs(2 * ends - ends[-1]))]
        groups[0, :middle], groups[1, : len(listed) - middle] = listed[:middle], listed[middle:]
        lead = min(_MAX_LEAD, -(-15 * most // (32 * size)))
        left = max(0, int(max(middle, len(listed) - middle)) - lead)
        return cls(size, lead, _trips(left, _BATCHES), groups)

    def table(self, x: Array, first: int, strips: int) -> memory.Buffer:
        """Return the kernel's table for the columns of `x` from the `first` on."""
        (length, columns), groups = x.shape, self.groups.copy()
        sources, targets = groups[:, :, self.size : -2], groups[:, :, -2]
        targets[...] = targets * columns + first
        if strips:
            sources[...] = np.where(sources % SIDE, strips - 1, sources // SIDE)
        else:
            sources[...] = sources * columns + first
        head = np.array([*self.trips, first, (length - SIDE) * columns + first], np.int32)
        return routes.constant(np.append(head, groups))

    def seconds(self, width: int, strips: int) -> float:
        """Estimate a launch."""
        loads = 1 + (0 if strips else self.size)
        strip, block = (2 * costs.dma_seconds(SIDE, 4 * SIDE * n) for n in (width, SIDE))
        products = 4 * self.size * SIDE**2 * width / costs.FLOAT32_FLOPS
        issues = max(loads, self.size) * costs.DMA_ISSUE_SECONDS
        each = max(loads * strip + self.size * block, products, issues)
        trips = float(np.dot(self.trips, np.multiply(_BATCHES, each) + _TRIP_SECONDS))
        return costs.KERNEL_SECONDS + strips * strip + self.lead * each + _TRIP_SECONDS + trips


class Blocks(NamedTuple):
    """float32 blocks, grouped for an operand in HBM and in SBUF. Its array is the blocks."""

    rows: int
    most: int
    """The blocks that the array's size class holds. Programs follow that, and not the pattern."""
    streamed: Grouping
    resident: Grouping

    @classmethod
    def of(cls, matrix: Matrix) -> tuple[Blocks, list[Values]] | None:
        """Lay out a canonical CSR array, if that takes little padding."""
        if (tiling := tiled(matrix)) is None:
            return None
        rows, most = matrix.shape[0], memory.size_class(tiling.blocks.nbytes) // SIDE**2
        size = _entries.floor_power(most / len(tiling.counts))
        groupings = [Grouping.of(tiling, rows, most, min(size, n)) for n in _MAX_GROUPS]
        return cls(rows, most, *groupings), [tiling.blocks.view(np.int32)]

    def _strips(self, x: Array, width: int) -> int:
        """Return the strips of `x` to keep in SBUF: none, unless they fit and are used again."""
        strips = memory.size_class(x.nbytes) // (SIDE * x.shape[1]) + 1
        fits = strips * max(width, _MIN_WIDTH) <= _RESIDENT_WORDS
        return strips if fits and self.most >= _MIN_USES * strips else 0

    def multiply(self, x: Array, blocks: Array) -> Array:
        """Return the product with the matrix `x`. It may raise `NotFinite`."""
        _entries.check_reach(self.rows, x)
        columns, source = x.shape[1], routes.dense(x)
        width = -(-columns // -(-columns // _MAX_WIDTH))
        strips, starts = self._strips(x, width), _entries.column_starts(columns, width)
        grouping = self.resident if strips else self.streamed
        constants = grouping.size, grouping.lead, _BATCHES, width, columns, strips
        seconds = grouping.seconds(width, strips)
        y = routes.empty((self.rows + -self.rows % SIDE, columns), x.dtype)
        checks = [routes.empty((LANES,), np.float32) for _ in starts]
        for first, check in zip(starts, checks, strict=True):
            reads = source, blocks, grouping.table(x, first, strips)
            routes.launch("sparse_blocks.multiply", [y, check], reads, *constants, seconds=seconds)
        if self.rows % SIDE:
            y = routes.copied(routes.restride(y, lambda values: values[: self.rows]))
        if not all(np.isfinite(routes.wait_for(check, assume=0)).all() for check in checks):
            raise NotFinite
        return y
