"""Launch the product of float64 matrices with vectors, and check what its kernel assumes."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._array.array import Array
from ...._memory import memory
from ...._numbers.graph import SIGN
from ...._runtime import costs
from ...._schedule import routes
from ...elementwise import fused
from ...reduce.checks import holds_anywhere
from .._kernels.vector_shapes import NOT_FINITE, SLOTS, ZERO, Report, VectorShape
from ..batches import turned, unbroadcast
from .tiling import cover, lane_seconds

_BLOCK, _MOST_BLOCKS, _MOST_CHUNKS = 128, 16, 128
_MOST_STRIPS = 16  # In one trip of the device loop, across which nothing overlaps.
_MOST_TILES = 96  # Of results, which are added up in unrolled code.
_LOST_BITS = 130  # A term this far below the largest is scaled to zero.


class _Plan(NamedTuple):
    shape: VectorShape
    seconds: float


def _seconds(s: VectorShape) -> float:
    """The Vector Engine is the bound, at about 12 instructions for each element."""
    strip = lane_seconds(12.4, s.blocks * s.width) + 1e-6
    strip = max(strip, s.blocks * (10 + 14 * max(64, s.width)) / costs.TENSOR_HZ + 8e-6)
    tiles = math.ceil(s.results / (2 * _BLOCK * s.fold))
    last = lane_seconds(18, s.fold * s.chunks * SLOTS) + 35e-6
    return costs.KERNEL_SECONDS + s.trips * ((s.strips + 0.4) * strip + 15e-6) + tiles * last


@functools.lru_cache(maxsize=1024)
def _plan(batch: int, rows: int, depth: int, is_turned: bool, pitch: int, step: int) -> _Plan:
    """Pieces have one size. Where that does not divide the whole, the last overlaps."""
    chunks = max(math.ceil(depth / (_BLOCK * _MOST_BLOCKS)), 1 + (depth % _BLOCK > 0))
    blocks, height, shapes = math.ceil(depth / (_BLOCK * chunks)), min(rows, _BLOCK), []
    for tiles in (n for n in (1, 2, 4) if n * height <= rows and n * blocks <= 2 * _MOST_BLOCKS):
        for strips in range(1, _MOST_STRIPS + 1):
            trips = batch * chunks * math.ceil(rows / (height * tiles * strips))
            sizes = batch * rows, height, tiles, chunks, blocks, strips, math.ceil(trips / 2)
            shapes.append(VectorShape(*sizes, is_turned, pitch, step))
    best = min(shapes, key=_seconds)
    return _Plan(best, _seconds(best))


def suits(a: Array, b: Array) -> bool:
    """Return whether `multiply` takes this product of stacks, of which one holds vectors."""
    depth, rows, batch = a.shape[-1], a.shape[-2] * b.shape[-1], math.prod(a.shape[:-2])
    if not _BLOCK <= depth <= _BLOCK * _MOST_BLOCKS * _MOST_CHUNKS:
        return False
    s = _plan(batch, rows, depth, False, 0, 0).shape
    fits = s.results * s.chunks * SLOTS <= memory.MAX_WORDS
    return fits and s.results <= _MOST_TILES * _BLOCK * s.fold


def _readable(x: Array, is_matrix: bool) -> Array:
    """Return `x`, or a copy if it runs backwards or has no contiguous axis."""
    if min(x.strides) >= 0 and (not is_matrix or x.itemsize in x.strides[-2:]):
        return x
    copy = routes.copied(unbroadcast(x))
    return routes.restride(copy, lambda values: np.broadcast_to(values, x.shape))


def _starts(x: Array) -> NDArray[np.int64]:
    """Return the first word of each matrix of a stack, as [matrix, 1, 1]."""
    steps = (np.arange(n) * step for n, step in zip(x.shape[:-2], x.strides, strict=False))
    return np.reshape(sum(np.ix_(*steps), routes.layout(x).offset) // 4, (-1, 1, 1))


def _table(s: VectorShape, a: Array, x: Array) -> NDArray[np.int32]:
    rows, depth = a.shape[-2:]
    strips = np.array(cover(rows, s.width))
    strips = np.pad(strips, (0, -len(strips) % s.strips), "edge").reshape(-1, s.strips)
    nominal = np.arange(s.chunks)[:, None] * s.blocks * _BLOCK
    firsts = np.minimum(nominal, depth - s.blocks * _BLOCK)
    matrices = _starts(a)[..., None]
    table = np.empty((len(matrices), s.chunks, len(strips), 2 + 2 * s.strips), np.int32)
    table[..., 0], table[..., 1] = _starts(x) + firsts * s.step, nominal - firsts
    table[..., 2::2] = matrices + (firsts[..., None] * a.strides[-1] + strips * a.strides[-2]) // 4
    results = np.arange(len(matrices)).reshape(matrices.shape) * rows + strips
    table[..., 3::2] = (results * s.chunks + np.arange(s.chunks)[:, None, None]) * SLOTS
    return np.resize(table, (2 * s.trips, table.shape[-1]))  # An odd trip is made twice.


def _is_tiny(a: fused.Value, field: fused.Value) -> fused.Value:
    low, high = a.lanes
    return fused.Value(bool, ((high & ~SIGN | low).small != 0) & (a.lanes.biased < field.lanes))


def _unless_lost(result: fused.Value, exponent: fused.Value, least: fused.Value) -> fused.Value:
    return fused.where(exponent < least, 0.0, result)


def multiply(a: Array, b: Array) -> Array | None:
    """Return `a @ b`, or None for an infinity, a NaN, or terms that may be near underflow."""
    shape = (*a.shape[:-1], b.shape[-1])
    if b.shape[-1] > 1:
        a, b = turned(b), turned(a)
    a, x = _readable(a, is_matrix=True), _readable(b, is_matrix=False)
    is_turned = a.strides[-1] == a.itemsize
    pitch, step = a.strides[-1 - is_turned] // 4, x.strides[-2] // 4
    s, seconds = _plan(math.prod(shape[:-2]), *a.shape[-2:], is_turned, pitch, step)
    out, exponents = routes.empty(shape, np.float64), routes.empty(shape, np.float32)
    maxima = routes.empty((len(Report._fields), 2 * _BLOCK), np.float32)
    writes = out, exponents, maxima, routes.empty((s.results, s.chunks, SLOTS), np.float32)
    reads = a, x, routes.constant(_table(s, a, x))
    routes.launch("wide_vector.floats", writes, reads, tuple(s), seconds=seconds)

    report = Report(*routes.wait_for(maxima, assume=ZERO).max(axis=1).tolist())
    if report.greatest_of_vector == NOT_FINITE or report.not_finite_in_matrix > 0:
        return None
    least = report.greatest_of_vector + _LOST_BITS
    if -report.least_of_results >= least or report.greatest_of_vector == ZERO:
        return out
    # Some result has no term above those that zeros make. It is 0, unless the matrix has tiny ones.
    tiny = fused.Applied(_is_tiny, [unbroadcast(a), np.float32(least + report.least_of_vector)])
    if holds_anywhere(tiny):
        return None
    return fused.evaluate(_unless_lost, out, exponents, np.float32(least))
