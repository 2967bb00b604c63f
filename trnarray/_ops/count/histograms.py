"""`bincount` and the histograms. NumPy itself makes the edges, from the extremes of the data."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.convert import adopt
from ..._array.dtypes import DType, Values, kind
from ..._context.errors import Declined, Invalid
from ..._schedule import routes
from ..._schedule.dispatch import apply
from ..._schedule.op import Op, Sample, Sampler, elements
from ..._schedule.threads import map_cuts, thread_count
from ..copy import runs
from ..copy.operations import as_operand, cast, checked, reshaped
from ..elementwise import fused
from ..reduce.operations import MAX, MIN, SUM
from .search import FLOAT64, INT32, INT64, ranks
from .totals import MOST_BINS, patience, totals

_TYPICAL_BINS = 1000
_HOST_BLOCK = 1 << 16  # NumPy's own, so that weights add up in its order.
_HOST_BINS = 4096  # Each block's counts are kept.


def _extremes(x: Array, assume: tuple[int, int]) -> Values:
    """Wait for the least and the largest element, if there are any."""
    if not x.size:
        return np.empty(0, x.dtype)
    found = [apply(op, x, axis=None, keepdims=False) for op in (MIN, MAX)]
    return np.array([routes.wait_for(*pair) for pair in zip(found, assume, strict=True)])


def _weights(weights: Any, shape: tuple[int, ...]) -> Array | None:
    if weights is not None and (weights := as_operand(weights)).shape != shape:
        raise Invalid("there must be a weight for each element")
    return weights


def _in_float64(weights: Array | None) -> Array | None:
    if weights is not None and not np.can_cast(weights.dtype, FLOAT64):
        raise Invalid("the weights must be real")
    return None if weights is None else cast(weights, FLOAT64)


def _bincount(x: Any, weights: Any, *, minlength: Any) -> Array:
    x, limit = as_operand(x), patience(BINCOUNT, x, weights, minlength=minlength)
    with checked():
        least = operator.index(minlength)
    if x.ndim != 1 or x.dtype.kind not in "biu" or least < 0:
        raise Invalid("the numbers must be a vector of integers, and the length not negative")
    weights = _in_float64(_weights(weights, x.shape))
    x = cast(x, INT32 if x.itemsize < 4 else x.dtype)
    extremes = _extremes(x, (0, (least or _TYPICAL_BINS) - 1)).tolist()
    if min(extremes, default=0) < 0:
        raise Invalid("a number is negative")
    bins = max(least, max(extremes, default=-1) + 1)
    # With a buffer to itself, a result whose length depends on data shares its readers' programs.
    return runs.copied(totals(x, weights if x.size else None, bins, limit))


def _require_real(dtype: DType) -> None:
    if kind(dtype) not in "iuf" or (kind(dtype) == "f" and dtype.itemsize < 4):
        raise Declined(f"no kernel bins {dtype}")


def _is_count(bins: Any) -> bool:
    """Return whether `bins` is a number of equal bins, and not their edges."""
    if isinstance(bins, str):
        raise Declined("no kernel estimates the number of bins")
    with checked():
        if not np.ndim(bins) and operator.index(bins) > MOST_BINS:
            raise Declined("there are too many bins")
        return not np.ndim(bins)


def _outline(x: Array, bins: Any, span: Any) -> Values:
    """Return the few elements of `x` from which NumPy makes the same edges as from all."""
    return _extremes(x, (0, 1)) if _is_count(bins) and span is None else np.empty(0, x.dtype)


def _slots(x: Array, edges: Values) -> Array:
    """Return 1 for the first bin, and so on. The last bin includes its right edge."""
    _require_real(edges.dtype)
    table = edges.astype(np.promote_types(x.dtype, edges.dtype))
    if table.size < 2 or np.isnan(table).any():
        raise Declined("the edges make no bin, or one of them is NaN")
    if table.dtype.kind == "f":  # NaN is the next in order after infinity.
        with np.errstate(all="ignore"):
            table[-1] = np.nan if table[-1] == np.inf else np.nextafter(table[-1], np.inf)
    elif table[-1] == np.iinfo(table.dtype).max:
        table = table[:-1]
    else:
        table[-1] += 1
    return ranks(adopt(table, x.device), x, True, INT32)


def _quotient(count: fused.Value, *divisors: fused.Value) -> fused.Value:
    return functools.reduce(operator.truediv, divisors, count)


def _density(counts: Array, widths: Sequence[Values]) -> Array:
    total = apply(SUM, counts, axis=None, dtype=None, keepdims=False)
    divisors = [adopt(np.array(width, FLOAT64), counts.device) for width in widths]
    return fused.evaluate(_quotient, counts, *divisors, total)


def _histogram(a: Any, weights: Any, *, bins: Any, range: Any, density: Any) -> tuple[Array, Array]:
    x, limit = as_operand(a), patience(HISTOGRAM, a, weights)
    _require_real(x.dtype)
    weights = _weights(weights, x.shape)
    if weights is not None and weights.itemsize < 4:
        raise Declined(f"no kernel sums weights in {weights.dtype}")
    outline = _outline(x, bins, range)
    with checked():
        edges = np.array(np.histogram_bin_edges(outline, bins, range))
    counts = totals(_slots(x, edges), weights, edges.size - 1, limit, first=1)
    counts = counts if weights is None else cast(counts, weights.dtype)
    return _density(counts, [np.diff(edges)]) if density else counts, adopt(edges, x.device)


def _cell(*values: fused.Value) -> fused.Value:
    """Return the flat number of a cell, or -1, from its slot and the bins along each axis."""
    pairs = list(zip(values[::2], values[1::2], strict=True))
    inside = functools.reduce(operator.and_, ((at > 0) & (at <= count) for at, count in pairs))
    cell = pairs[0][0] - 1
    for at, count in pairs[1:]:
        cell = cell * count + (at - 1)
    return fused.where(inside, cell, -1)


def _for_each_axis(given: Any, count: int) -> list[Any]:
    each = list(given) if np.iterable(given) else [given] * count
    if len(each) != count:
        raise Invalid("the bins and the range must have an entry for each axis")
    return each


def _histogramdd(*operands: Any, bins: Any, range: Any, density: Any) -> tuple[Array, ...]:
    *axes, weights = operands
    axes, limit = [as_operand(x) for x in axes], patience(HISTOGRAMDD, *operands)
    if axes[0].ndim != 1 or any(x.shape != axes[0].shape for x in axes):
        raise Invalid("the coordinates must be vectors of one length")
    with checked():
        dtype = np.result_type(*(x.dtype for x in axes))
    _require_real(dtype)
    weights, axes = _in_float64(_weights(weights, axes[0].shape)), [cast(x, dtype) for x in axes]
    edges = []
    for x, *options in zip(
        axes, *(_for_each_axis(y, len(axes)) for y in (bins, range)), strict=True
    ):
        outline = _outline(x, *options)
        with checked():
            edges.append(np.array(np.histogramdd([outline], options[:1], options[1:])[1][0]))
    shape = tuple(line.size - 1 for line in edges)
    if math.prod(shape) > MOST_BINS:
        raise Declined("there are too many bins")
    slots = [
        (_slots(x, line), np.int32(line.size - 1)) for x, line in zip(axes, edges, strict=True)
    ]
    cells = fused.evaluate(_cell, *(value for pair in slots for value in pair))
    counts = reshaped(cast(totals(cells, weights, math.prod(shape), limit), FLOAT64), shape)
    if density:
        counts = _density(counts, np.ix_(*map(np.diff, edges)))
    return counts, *(adopt(line, counts.device) for line in edges)


def _in_blocks(a: Values, weights: Any, bins: int, range: Any) -> tuple[Values, Values] | None:
    """Count on threads, unless NumPy has an error to give."""
    limits = (a.min(), a.max()) if range is None else range
    if range is None and not np.isfinite(limits).all():
        return None
    counts, edges = zip(
        *map_cuts(
            lambda cut: np.histogram(
                a[cut], bins, limits, weights=weights if weights is None else weights[cut]
            ),
            a.size,
            _HOST_BLOCK,
        ),
        strict=True,
    )
    return functools.reduce(np.add, counts), edges[0]


def _histogram_on_host(
    a: Any, weights: Any, *, bins: Any, range: Any, density: Any
) -> tuple[Values, Values]:
    is_large = np.size(a) >= 8 * _HOST_BLOCK and a.dtype.kind in "iuf" and thread_count() > 1
    is_plain = weights is None or (
        np.ndim(weights) and weights.dtype == FLOAT64 and weights.shape == np.shape(a)
    )
    if is_large and is_plain and type(bins) is int and bins <= _HOST_BINS and not density:
        flat = None if weights is None else weights.ravel()
        if found := _in_blocks(a.ravel(), flat, bins, range):
            return found
    counts, edges = np.histogram(a, bins, range, density, weights)
    return counts, edges.copy()  # They may be the caller's own, which no array here stands for.


def _histogramdd_on_host(*operands: Any, bins: Any, range: Any, density: Any) -> tuple[Values, ...]:
    counts, edges = np.histogramdd(list(operands[:-1]), bins, range, density, operands[-1])
    return counts, *(line.copy() for line in edges)


def _binned_elements(*operands: Any, **params: Any) -> float:
    """Weights, which come last, take half as long again."""
    return elements(*operands) * (len(operands) - (1 if operands[-1] is None else 0.5))


def _numbers(make: Sampler) -> Sample:
    numbers = make.rng.integers(0, make.n, make.n**2)
    weights = None if make.dtype == INT64 else make(numbers.size).real
    return (numbers, weights), {"minlength": 0}


def _points(axes: int, make: Sampler) -> Sample:
    operands = *(make(make.n**2).real for _ in range(axes)), None
    return operands, {"bins": 100 // axes, "range": None, "density": None}


BINCOUNT = Op("bincount", np.bincount, _bincount, sample=_numbers)
HISTOGRAM = Op(
    "histogram",
    _histogram_on_host,
    _histogram,
    work=_binned_elements,
    sample=functools.partial(_points, 1),
)
HISTOGRAMDD = Op(
    "histogramdd",
    _histogramdd_on_host,
    _histogramdd,
    work=_binned_elements,
    sample=functools.partial(_points, 2),
)
