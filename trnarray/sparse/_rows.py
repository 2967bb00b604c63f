"""The layout for any matrix: rows in buckets by length, whose terms are gathered.

A row that is longer than the longest bucket is first cut into segments of that length. Their sums
are appended to the operand, and the row takes them in with entries of 1. That repeats until every
row fits, so the work follows the number of entries however they are spread.
"""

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

LENGTHS = (1, 2, 3, 5, 8)
_LONGEST = LENGTHS[-1]
_MAX_DEPTH = 16
_MIN_TILES = 64  # With fewer, filling up the last tile of each bucket would cost too much.
_TILE_WORDS = 2048  # Per partition, for one term.
_DESCRIPTOR_SECONDS = 20e-9  # For each row that a core gathers or scatters. An assumption.
_TRIP_SECONDS = 8e-6


def _runs(starts: Values, counts: Values) -> Values:
    """Return `counts[i]` consecutive integers from each `starts[i]`."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def _padded(values: Values, length: int) -> Values:
    return np.pad(values.astype(np.int32), (0, length - len(values)))


class _Cutter:
    """Cuts rows into segments. An entry is known by its place in the matrix's data."""

    def __init__(self, matrix: Matrix, tile: int) -> None:
        self.tile, self.one, self.padding = tile, matrix.nnz, matrix.nnz + 1
        self.lengths = np.diff(matrix.indptr).astype(np.intp)
        self.starts = matrix.indptr[:-1].astype(np.intp)
        self.terms = np.stack([matrix.indices, np.arange(matrix.nnz)])
        self.sources = matrix.shape[1]
        self.slots: list[Values] = []

    def _blank(self, segments: int, length: int) -> Values:
        """Add whole tiles of padding for so many segments, and return them to be filled."""
        self.slots.append(np.zeros((2, -(-segments // self.tile) * self.tile * length), np.intp))
        self.slots[-1][1] = self.padding
        return self.slots[-1]

    def shorten(self) -> int:
        """Replace the whole segments of every long row by their sums. Return the tiles."""
        rows = np.flatnonzero(self.lengths > _LONGEST)
        whole, rest = np.divmod(self.lengths[rows], _LONGEST)
        count, starts = int(whole.sum()), self.starts[rows]
        slots = self._blank(count, _LONGEST)
        slots[:, : count * _LONGEST] = self.terms[:, _runs(starts, whole * _LONGEST)]
        # The sums take the places just before the terms that are left.
        self.starts[rows], self.lengths[rows] = starts + whole * (_LONGEST - 1), whole + rest
        places = _runs(self.starts[rows], whole)
        self.terms[0, places], self.terms[1, places] = self.sources + np.arange(count), self.one
        self.sources += slots.shape[1] // _LONGEST
        return slots.shape[1] // (_LONGEST * self.tile)

    def bucket(self, rows: Values, length: int) -> int:
        """Make one segment of each of `rows`. Return the tiles."""
        slots, counts = self._blank(len(rows), length), self.lengths[rows]
        places = _runs(length * np.arange(len(rows)), counts)
        slots[:, places] = self.terms[:, _runs(self.starts[rows], counts)]
        return slots.shape[1] // (length * self.tile)


class Rows(NamedTuple):
    """Segments in tiles of `depth` to a lane. Its arrays are the indices, entries and targets."""

    rows: int
    numbers: Numbers
    depth: int
    pitch: int
    levels: tuple[int, ...]
    """The tiles of each round of shortening."""
    buckets: tuple[int, ...]
    """The tiles of each of `LENGTHS`."""

    @classmethod
    def of(cls, matrix: Matrix) -> tuple[Rows, list[Values]]:
        """Lay out a CSR array."""
        m, numbers = matrix.shape[0], _entries.numbers_for(matrix.data)
        tiles = _MIN_TILES // (4 if numbers.limbs else 1)  # Long formulas need deep tiles more.
        depth = min(_MAX_DEPTH, _entries.floor_power(matrix.nnz / (tiles * LANES * _LONGEST)))
        cutter, levels, buckets, targets = _Cutter(matrix, LANES * depth), [], [], []
        while cutter.lengths.max() > _LONGEST:
            levels.append(cutter.shorten())
        classes = np.searchsorted(LENGTHS, cutter.lengths)
        for at, length in enumerate(LENGTHS):
            rows = np.flatnonzero(classes == at)
            buckets.append(cutter.bucket(rows, length))
            targets += [rows, np.full(-len(rows) % cutter.tile, _entries.outside(m))]
        indices, chosen = np.concatenate(cutter.slots, axis=1)
        # Even a loop of no trips must fit its buffers.
        pitch = memory.size_class(4 * max(len(indices), cutter.tile * sum(LENGTHS)))
        entries = np.zeros((numbers.entry_planes, pitch), np.float32)
        values = np.append(matrix.data, np.ones(1, matrix.dtype))
        for plane, source in zip(entries, _entries.planes_of(values, numbers), strict=True):
            plane[: len(chosen)] = np.append(source, np.float32(0))[chosen]
        # The ones are real: an imaginary zero would make NaN of an infinite sum.
        entries[numbers.limbs + 1 :, np.flatnonzero(chosen == cutter.one)] = 0
        length = memory.size_class(4 * (m + cutter.tile * len(LENGTHS)))
        layout = cls(m, numbers, depth, pitch, tuple(levels), tuple(buckets))
        places = _padded(np.concatenate(targets), length)
        return layout, [_padded(indices, pitch), entries.view(np.int32), places]

    def multiply(self, x: Array, indices: Array, entries: Array, targets: Array) -> Array:
        """Return the product with the matrix `x`."""
        (n, columns), numbers, tile = x.shape, self.numbers, LANES * self.depth
        _entries.check_reach(self.rows, x)
        room = _TILE_WORDS // (numbers.operand_planes + numbers.words) * (2 - bool(numbers.limbs))
        width = -(-columns // -(-columns // room))
        depth = min(self.depth, _entries.floor_power(room / width))
        starts, trips = _entries.column_starts(columns, width), self.depth // depth
        constants = tuple(numbers), (depth, width, columns), self.pitch

        def params(slot: int, place: int, column: int, tiles: tuple[int, ...]) -> memory.Buffer:
            words = [slot, place, column * numbers.words, *(trips * count for count in tiles)]
            return routes.constant(np.array(words, np.int32))

        def trip_seconds(length: int, scatters: bool) -> float:
            rows = depth * (length + scatters) * LANES
            moving = rows * width * x.itemsize / costs.HBM_BYTES_PER_SECOND
            work = _entries.summing(numbers, length, False).seconds(depth * width)
            return _TRIP_SECONDS + rows / 2 * _DESCRIPTOR_SECONDS + moving + work

        work = self._extended(x) if self.levels else routes.dense(x)
        y = routes.empty((self.rows, columns), x.dtype)
        for column in starts:
            done = 0
            for tiles in self.levels:
                place = ((n + done) * columns + column) * numbers.words
                reads = indices, entries, params(done * _LONGEST, place, column, (tiles,))
                seconds = costs.KERNEL_SECONDS + trips * tiles * trip_seconds(_LONGEST, False)
                routes.launch(
                    "sparse_rows.shorten", [work], reads, *constants, _LONGEST, seconds=seconds
                )
                done += tiles * tile
            last = params(done * _LONGEST, 0, column, self.buckets)
            sources = work, indices, entries, targets, last
            used = [(n, length) for n, length in zip(self.buckets, LENGTHS, strict=True) if n]
            seconds = costs.KERNEL_SECONDS + trips * sum(n * trip_seconds(k, True) for n, k in used)
            routes.launch("sparse_rows.finish", [y], sources, *constants, LENGTHS, seconds=seconds)
        return y

    def _extended(self, x: Array) -> Array:
        """Return `x`, followed by room for the sums of segments."""
        work = routes.empty((len(x) + sum(self.levels) * LANES * self.depth, x.shape[1]), x.dtype)
        routes.copy_into(routes.restride(work, lambda values: values[: len(x)]), x)
        return work
