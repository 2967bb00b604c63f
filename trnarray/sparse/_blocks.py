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
_MAX_GROUP = 4
_BATCHES = (64, 16, 2)  # Groups in one trip of each loop. Only within a trip do engines overlap.
_MAX_WIDTH = 512
_TRIP_SECONDS = 6e-6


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
    """Return the trips of each loop that cover `groups` soonest. One costs about a group more."""
    batch, others = batches[0], batches[1:]
    options = [(-(-groups // batch), *[0] * len(others))]
    if others:
        options.append((groups // batch, *_trips(groups % batch, others)))
    return min(options, key=lambda trips: int(np.dot(trips, np.add(batches, 1))))


class Blocks(NamedTuple):
    """float32 blocks in groups, as the kernel `sparse_blocks` has them. Its array is the blocks."""

    rows: int
    trips: tuple[int, ...]
    groups: Values
    """[core, group, field], with rows in place of the offsets into the operand and the result."""

    @classmethod
    def of(cls, matrix: Matrix) -> tuple[Blocks, list[Values]] | None:
        """Lay out a canonical CSR array, if that takes little padding."""
        if (tiling := tiled(matrix)) is None:
            return None
        counts, firsts, blocks = tiling
        # The table's shape follows from the buffer's size class, and so not from the pattern.
        most = memory.size_class(blocks.nbytes) // SIDE**2
        size = min(_MAX_GROUP, _entries.floor_power(most / len(counts)))
        per_row = np.maximum(1, -(-counts // size))
        ends = np.cumsum(per_row)
        starts, zero_block = ends - per_row, len(firsts)
        slots = np.full(ends[-1] * size, zero_block)
        skips = np.repeat(starts * size - (np.cumsum(counts) - counts), counts)
        slots[np.arange(zero_block) + skips] = np.arange(zero_block)
        slots = slots.reshape(-1, size)
        outside = _entries.outside(matrix.shape[0])
        targets, continues = np.full(len(slots), outside), np.ones(len(slots), np.float32)
        targets[ends - 1], continues[starts] = SIDE * np.arange(len(counts)), 0
        fields = slots * SIDE**2, np.append(firsts, 0)[slots], targets, continues.view(np.int32)
        listed = np.column_stack(fields)
        groups = np.zeros((2, most // size + len(counts) + _BATCHES[0], 2 * size + 2), np.int32)
        groups[:, :, :size], groups[:, :, -2] = zero_block * SIDE**2, outside
        middle = ends[np.argmin(abs(2 * ends - ends[-1]))]
        groups[0, :middle], groups[1, : len(listed) - middle] = listed[:middle], listed[middle:]
        trips = _trips(int(max(middle, len(listed) - middle)), _BATCHES)
        return cls(matrix.shape[0], trips, groups), [blocks.view(np.int32)]

    def _table(self, columns: int, first: int) -> memory.Buffer:
        groups = self.groups.copy()
        rows = groups[:, :, groups.shape[2] // 2 - 1 : -1]
        rows[...] = rows * columns + first
        return routes.constant(np.append(np.array(self.trips, np.int32), groups))

    def multiply(self, x: Array, blocks: Array) -> Array:
        """Return the product with the matrix `x`. It may raise `NotFinite`."""
        _entries.check_reach(self.rows, x)
        columns, size = x.shape[1], self.groups.shape[2] // 2 - 1
        width = -(-columns // -(-columns // _MAX_WIDTH))
        starts, shape = (
            _entries.column_starts(columns, width),
            (self.rows + -self.rows % SIDE, columns),
        )

        moved = 2 * 4 * SIDE * (size * SIDE + (size + 1) * width) / costs.HBM_BYTES_PER_SECOND
        each = max(1.1 * moved, (size + 1) * costs.DMA_ISSUE_SECONDS)
        seconds = costs.KERNEL_SECONDS + sum(
            n * (batch * each + _TRIP_SECONDS)
            for n, batch in zip(self.trips, _BATCHES, strict=True)
        )
        source, y = routes.dense(x), routes.empty(shape, x.dtype)
        checks = [routes.empty((LANES,), np.float32) for _ in starts]
        for first, check in zip(starts, checks, strict=True):
            reads = source, blocks, self._table(columns, first)
            constants = size, _BATCHES, width, columns
            routes.launch("sparse_blocks.multiply", [y, check], reads, *constants, seconds=seconds)
        if self.rows % SIDE:
            y = routes.copied(routes.restride(y, lambda values: values[: self.rows]))
        if not all(np.isfinite(routes.wait_for(check, assume=0)).all() for check in checks):
            raise NotFinite
        return y
