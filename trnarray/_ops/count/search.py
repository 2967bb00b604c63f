"""Search a sorted table: `searchsorted`, `digitize` and `interp`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values, kind
from ..._context.errors import Declined, Invalid
from ..._runtime import costs
from ..._schedule import routes
from ..._schedule.op import Op, Sample, Sampler
from ..copy import runs
from ..copy.fill import full
from ..copy.operations import as_operand, cast, checked
from ..elementwise import fused
from ..gather import rows, strips

INT32, INT64, FLOAT64 = map(np.dtype, ("int32", "int64", "float64"))

_LEVELS = 14  # Of the largest table that a partition holds.
_WIDEST = 512
_BLOCKS = (16, 32, 64, 128, 256)  # The entries that one descriptor fetches from a larger table.
_FETCHED = 4096  # The entries that a partition compares at once.
_FETCH_SECONDS = 3.3e-6  # A block for each partition.


_KEY_CYCLES = 14


def _search(table: Array, queries: Array, right: bool, dtype: DType) -> Array:
    """A table that no partition holds is thinned out, and that is searched for the block first."""
    result, size, words = routes.empty(queries.shape, dtype), queries.size, table.itemsize // 4
    constants, compare = ((table.dtype.kind, words), right, dtype.itemsize // 4), 4 * words
    offsets = [0, strips.offset(queries)]
    if (levels := table.size.bit_length()) <= _LEVELS:
        cut, params = strips.cut(size, _WIDEST), strips.params(size, [*offsets, table.size])
        seconds = strips.seconds(cut, levels * (compare + 5.4 * words) + _KEY_CYCLES, 4 * words + 8)
        seconds += strips.LANES * 2**levels * _KEY_CYCLES / costs.VECTOR_ELEMENTS_PER_SECOND
        reads = queries, table, params
        routes.launch("search.bisect", [result], reads, cut, *constants, levels, seconds=seconds)
        return result
    block = next((n for n in _BLOCKS if table.size <= n << _LEVELS), _BLOCKS[-1])
    thinned = routes.empty(((table.size - 1) // block,), table.dtype)
    seconds = runs.stream_seconds(512 * thinned.size)
    routes.launch("search.thin", [thinned], [table], words, block, seconds=seconds)
    blocks, cut = _search(thinned, queries, right, INT32), strips.cut(size, _FETCHED // block)
    fetching = cut[1] * (_FETCH_SECONDS + block * (compare + _KEY_CYCLES) * 1e-9)
    seconds = strips.seconds(cut, 20, 4 * words + 12, fetching)
    given = queries, table, blocks, strips.params(size, [*offsets, 0, table.size])
    routes.launch("search.refine", [result], given, cut, *constants, block, seconds=seconds)
    return result


def ranks(table: Array, queries: Array, right: bool, dtype: DType = INT64) -> Array:
    """Return how many entries of a sorted vector come before each query, as int64 or int32."""
    with checked():
        common = np.promote_types(table.dtype, queries.dtype)
    if kind(common) == "c":
        raise Declined("no kernel searches complex numbers")
    if not table.size or not queries.size:
        return full(0, shape=queries.shape, dtype=dtype)
    if common.char in "gG":
        raise Declined(f"no kernel for {common}")
    # A float16 or bfloat16 is exact in float32, and a narrow integer in int32.
    wide = common if common.itemsize >= 4 else np.dtype("f4" if kind(common) == "f" else "i4")
    table, queries = (
        cast(x if wide == common else cast(x, common), wide) for x in (table, queries)
    )
    table = table if routes.is_dense(table) else runs.copied(table)
    return _search(table, strips.with_room(queries, strips.padded(queries.size)), right, dtype)


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: Any) -> Array:
    table = as_operand(x1)
    if table.ndim != 1 or side not in ("left", "right"):
        raise Invalid("the table must be a vector, and the side 'left' or 'right'")
    if sorter is not None:
        order = as_operand(sorter)
        if order.dtype.kind not in "iu" or order.shape != table.shape:
            raise Invalid("the sorter must have an index for each entry")
        table = rows.pick(table, [fused.evaluate(_unwrapped, order)])
    return ranks(table, as_operand(x2), side == "right")


def _unwrapped(index: fused.Value) -> fused.Value:
    """A sorter does not count from the end, so a negative index is put out of range."""
    index = index.astype(INT64)
    return fused.where(index < 0, np.iinfo(INT64).max, index)


def _digitize(x: Any, bins: Any, *, right: Any) -> Array:
    x, table = as_operand(x), as_operand(bins)
    edges = routes.wait_for(table, assume=0)
    with checked():
        np.digitize(np.empty(0, x.dtype), edges, right)
    if (edges != edges).any():
        raise Declined("an edge is NaN")
    if not edges.size or edges[0] <= edges[-1]:
        return ranks(table, x, not right)
    rising = routes.restride(table, lambda values: values[::-1])
    return fused.evaluate(_from_the_end, ranks(rising, x, not right, INT32), np.int32(table.size))


def _from_the_end(rank: fused.Value, length: fused.Value) -> fused.Value:
    return (length - rank).astype(INT64)


def _segment(*ends: fused.Value) -> tuple[fused.Value, ...]:
    """Return a segment's start and slope, and its value where these give NaN.

    NumPy then goes from the other end. That happens beside an infinity only, where the result is
    the same all along the segment.
    """
    x0, x1, y0, y1 = (end.astype(FLOAT64) for end in ends)
    slope = (y1 - y0) / (x1 - x0)
    other = slope * fused.where(fused.call("isinf", x1), -x1, -1.0) + y1
    return x0, y0, slope, fused.where(fused.call("isnan", other) & (y0 == y1), y0, other)


def _on_segment(*values: fused.Value) -> fused.Value:
    x, x0, y0, slope, other, first, last, at_last, left, right = (v.astype(FLOAT64) for v in values)
    y = slope * (x - x0) + y0
    y = fused.where(x == x0, y0, fused.where(fused.call("isnan", y), other, y))
    y = fused.where(x > last, right, fused.where(x == last, at_last, y))
    return fused.where(fused.call("isnan", x), x, fused.where(x < first, left, y))


def _part(x: Array, key: Any) -> Array:
    return routes.restride(x, lambda values: values[key])


def _interpolated(x: Array, segments: Array, xp: Array, fp: Array, *outside: Array) -> Array:
    table = routes.empty((xp.size - 1, 4), FLOAT64)
    ends = [_part(points, key) for points in (xp, fp) for key in (np.s_[:-1], np.s_[1:])]
    fused.evaluate(_segment, *ends, out=[_part(table, np.s_[:, at]) for at in range(4)])
    found = rows.pick(table, [segments], are_valid=True)
    columns = [_part(found, np.s_[..., at]) for at in range(4)]
    limits = [_part(points, np.s_[at, ...]) for points, at in ((xp, 0), (xp, -1), (fp, -1))]
    return fused.evaluate(_on_segment, x, *columns, *limits, *outside)


def _interp(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Array:
    x, xp, fp = map(as_operand, (x, xp, fp))
    outside = [
        _part(fp, np.s_[at, ...]) if given is None and fp.ndim == 1 and fp.size else given
        for given, at in ((left, 0), (right, -1))
    ]
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise Invalid("the points must be two vectors of one length")
    dtype = np.dtype(np.complex128) if fp.dtype.kind == "c" else FLOAT64
    outside = [as_operand(value) for value in outside]
    needed = [(x, FLOAT64), (xp, FLOAT64), *((y, dtype) for y in (fp, *outside))]
    if any(y.ndim for y in outside) or not all(np.can_cast(y.dtype, to) for y, to in needed):
        raise Invalid("an argument has a dtype or a shape that cannot be interpolated")
    if xp.size == 1:
        raise Declined("a single point makes no segment")
    xp = cast(xp, FLOAT64)
    segments = ranks(_part(xp, np.s_[1:-1]), x, True, INT32)
    if dtype == FLOAT64:
        return _interpolated(x, segments, xp, fp, *outside)
    numbers = [cast(y, dtype) for y in (fp, *outside)]
    parts = [[routes.restride(y, part) for y in numbers] for part in (np.real, np.imag)]
    return fused.evaluate(
        fused.Value.with_imag, *(_interpolated(x, segments, xp, *y) for y in parts)
    )


def _steps(table: Any, queries: Any) -> float:
    """The host's work is the steps of its bisections."""
    return getattr(queries, "size", 1) * math.log2(2 + getattr(table, "size", 1))


def _table(make: Sampler) -> Values:
    return np.sort(make(make.n))


def _points(make: Sampler) -> Sample:
    x = make().real
    return (x, np.linspace(0.2, 0.8, make.n), make(make.n), None, None), {}


SEARCHSORTED = Op(
    "searchsorted",
    lambda x1, x2, sorter, side: np.searchsorted(x1, x2, side, sorter),
    _searchsorted,
    work=lambda x1, x2, sorter, side: _steps(x1, x2),
    sample=lambda make: ((_table(make), make(), None), {"side": "left"}),
)
DIGITIZE = Op(
    "digitize",
    np.digitize,
    _digitize,
    work=lambda x, bins, right: _steps(bins, x),
    sample=lambda make: ((make(), _table(make)), {"right": False}),
)
INTERP = Op("interp", np.interp, _interp, work=lambda x, xp, *_: _steps(xp, x), sample=_points)
