"""The layout for a matrix whose entries fill a few diagonals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._array.array import Array
from .._array.dtypes import Values
from .._memory import memory
from .._numbers.dots import Numbers
from .._runtime import costs
from .._schedule import routes
from . import _entries
from ._entries import LANES, Matrix

_MAX_PADDING = 3  # Slots for each entry.
_MAX_PLANES = 400  # Of all the terms of a row together, which SBUF must hold.
_MAX_DIAGONALS = 128
_TILE_WORDS = 25_000  # Per partition, so that the next tile loads while one is summed.
_WIDE_TILE_WORDS = (
    50_000  # In float64, temporaries included, where it loads as terms are done with.
)
_MAX_ROOM = 1024
_SURVEYED_ROWS = 1 << 13  # At a time, so that the temporaries stay in the caches.


def _planes(numbers: Numbers, diagonals: int) -> int:
    return diagonals * (numbers.entry_planes + numbers.operand_planes) + numbers.words


def offsets_of(matrix: Matrix, most: int) -> tuple[int, ...]:
    """Return the diagonals that hold a CSR array's entries, if they are few and well filled."""
    (m, n), starts = matrix.shape, matrix.indptr
    is_used = np.zeros(m + n, bool)
    for first in range(0, m, _SURVEYED_ROWS):
        ends = starts[first : first + _SURVEYED_ROWS + 1]
        rows = np.repeat(np.arange(first - m, first - m + len(ends) - 1), np.diff(ends))
        is_used[matrix.indices[ends[0] : ends[-1]] - rows] = True
    offsets = np.flatnonzero(is_used) - m
    is_banded = len(offsets) <= min(most, _MAX_PADDING * matrix.nnz / m)
    return tuple(offsets.tolist()) if is_banded else ()


class Banded(NamedTuple):
    """The diagonals at `offsets`. Its one array is [diagonal, plane, row], with `pitch` rows."""

    rows: int
    numbers: Numbers
    offsets: tuple[int, ...]
    pitch: int

    @classmethod
    def of(cls, matrix: Matrix) -> tuple[Banded, list[Values]] | None:
        """Lay out a canonical CSR array, if that takes little padding."""
        if not (offsets := offsets_of(matrix, _MAX_DIAGONALS)):
            return None
        m, rows = matrix.shape[0], _entries.row_numbers(matrix)
        numbers = _entries.numbers_for(matrix.data)
        if _planes(numbers, len(offsets)) > _MAX_PLANES:
            return None
        pitch = memory.size_class(m * matrix.dtype.itemsize) // numbers.words
        diagonals = np.searchsorted(offsets, matrix.indices - rows)
        places = diagonals * (numbers.entry_planes * pitch) + rows
        entries = np.zeros(len(offsets) * numbers.entry_planes * pitch, np.float32)
        for at, plane in enumerate(_entries.planes_of(matrix.data, numbers)):
            entries[at * pitch :][places] = plane
        return cls(m, numbers, offsets, pitch), [entries.view(np.int32)]

    def multiply(self, x: Array, entries: Array) -> Array:
        """Return the product with the matrix `x`."""
        numbers, columns, diagonals = self.numbers, x.shape[1], len(self.offsets)

        def capacity(rows: int) -> int:
            """Computing the padding too lets every length of a size class share a program."""
            return memory.size_class(rows * columns * x.itemsize) // (numbers.words * columns)

        rows, given = min(self.pitch, capacity(self.rows)), capacity(len(x))
        margin = 2 * _entries.floor_power(max(LANES // columns, *map(abs, self.offsets)))
        ends = tuple(columns * n for n in (margin, margin + given, 2 * margin + max(rows, given)))
        planes, work = _planes(numbers, diagonals), _entries.summing(numbers, diagonals, True)
        most = _TILE_WORDS / planes
        if numbers.limbs:
            most = _WIDE_TILE_WORDS / (planes + work.temporaries)
        room = min(_MAX_ROOM, _entries.floor_power(most))

        def phase(work: _entries.Work, elements: int, words: float) -> float:
            width = min(room, -(-elements // LANES))
            compute = work.seconds(width) * max(1, elements / (LANES * width))
            moving = 4 * elements * words / costs.HBM_BYTES_PER_SECOND
            return max(compute, moving) + min(compute, moving) / 3

        words = diagonals * (numbers.operand_planes + numbers.entry_planes / columns)
        seconds = 2 * costs.KERNEL_SECONDS + phase(work, rows * columns, words + numbers.words)
        seconds += phase(
            _entries.preparing(numbers), given * columns, numbers.words + numbers.operand_planes
        )
        cleared = bool(numbers.limbs) * numbers.operand_planes * (ends[2] - given * columns)
        seconds += 4 * cleared / costs.HBM_BYTES_PER_SECOND
        y = routes.empty((self.rows, columns), x.dtype)
        staged = routes.empty((numbers.operand_planes, ends[2]), np.float32)
        starts = [0, 0, *((margin + offset) * columns for offset in self.offsets)]
        reads = routes.dense(x), entries, routes.constant(np.array(starts, np.int32))
        constants = tuple(numbers), (rows, columns), ends, self.pitch, room, work.steps
        routes.launch("sparse_banded.multiply", [y, staged], reads, *constants, seconds=seconds)
        return y
