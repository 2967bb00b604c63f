"""Products and running products, from elementwise formulas.

A launch multiplies several rows in NumPy's order, and so gives NumPy's bits. A long axis with few
lines beside it is cut into blocks that are multiplied side by side. That changes the order, so it
stands only if no order could have overflowed or underflowed.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, kind
from ..._context.errors import Declined
from ..._schedule import routes
from ..._schedule.op import Op, Sample, Sampler
from ..copy import runs
from ..copy.fill import full
from ..copy.operations import cast, reshaped
from ..elementwise import fused
from . import scan
from .checks import holds_anywhere
from .folding import Index
from .operations import in_float32, reduce_by, sum_dtype, working_dtype
from .terms import Terms, computed

_LAUNCH_BYTES = 128  # Of each line. More would make narrow tiles, and a long float64 program.
_MOST_ROWS = 32
_FEW_LAUNCHES = 8  # Blocks take about as many.
_MANY_LINES = 1 << 13  # From here on, blocks would only add their work to a launch's.


def _rows_at_once(dtype: DType) -> int:
    return min(_MOST_ROWS, _LAUNCH_BYTES // dtype.itemsize)


def _part(x: Array, key: Any) -> Array:
    return routes.restride(x, operator.itemgetter(key))


def _prefixes(*arguments: Any) -> tuple[fused.Value, ...]:
    """Return the last `count` running products of the factors, in `dtype`."""
    *factors, dtype, count = arguments
    return tuple(itertools.accumulate((x.astype(dtype) for x in factors), operator.mul))[-count:]


def _totals(rows: Array, dtype: DType) -> Array:
    """Return the product of the rows of a matrix."""
    # NumPy starts from 1, which turns a complex infinity into NaN.
    before: tuple[Any, ...] = (dtype.type(1),) * (dtype.kind == "c")
    for at in range(0, rows.shape[0], step := _rows_at_once(dtype)):
        factors = [_part(rows, row) for row in range(rows.shape[0])[at : at + step]]
        before = fused.evaluate(_prefixes, *before, *factors, constants=(dtype, 1))
    return before[0]


def _running(rows: Array, dtype: DType) -> Array:
    """Return the running products of the rows of a matrix."""
    result = routes.empty(rows.shape, dtype)
    for at in range(0, rows.shape[0], step := _rows_at_once(dtype)):
        numbers = range(rows.shape[0])[at : at + step]
        factors = [_part(result, at - 1)] if at else []
        factors += [_part(rows, row) for row in numbers]
        out = [_part(result, row) for row in numbers]
        fused.evaluate(_prefixes, *factors, out=out, constants=(dtype, len(out)))
    return result


def _is_short(rows: Array, dtype: DType) -> bool:
    length, lines = rows.shape
    return length <= _FEW_LAUNCHES * _rows_at_once(dtype) or lines >= _MANY_LINES


def _side_by_side(rows: Array, size: int) -> Array:
    """Return a matrix of `size` rows, with a line for each block of each line. Ones fill it up."""
    (whole, rest), lines = divmod(rows.shape[0], size), rows.shape[1]
    shape = (size, whole + bool(rest), lines)
    blocks = full(1, shape=shape, dtype=rows.dtype) if rest else routes.empty(shape, rows.dtype)
    body = routes.restride(
        rows, lambda values: values[: whole * size].reshape(whole, size, lines).swapaxes(0, 1)
    )
    parts = [(_part(blocks, np.s_[:, :whole]), body)]
    parts.append((_part(blocks, np.s_[:rest, -1]), _part(rows, np.s_[whole * size :])))
    return reshaped(routes.join(blocks, parts), (size, -1))


def _running_in_blocks(rows: Array, dtype: DType) -> Array:
    if _is_short(rows, dtype):
        return _running(rows, dtype)
    (length, lines), size = rows.shape, _rows_at_once(dtype)
    within = reshaped(_running(_side_by_side(rows, size), dtype), (size, -1, lines))
    before = _running_in_blocks(_part(within, np.s_[-1, :-1]), dtype)
    later = _part(within, np.s_[:, 1:])
    fused.evaluate(operator.mul, later, before, out=later)
    in_order = routes.copied(routes.restride(within, lambda values: values.swapaxes(0, 1)))
    return _part(reshaped(in_order, (-1, lines)), np.s_[:length])


def _classes(x: fused.Value) -> tuple[Any, ...]:
    """Return whether `x` is finite, zero, NaN, and outside half of the exponents' range."""
    from ..._numbers.complexes import reals_of  # The number types load on first use.

    parts = x.lanes if x.dtype.kind == "c" else [x.lanes]
    reals = reals_of(parts[0])
    power = reals.exponent(parts[0]).at_least(reals.exponent(parts[-1]))
    is_zero = reals.is_zero(parts[0]) & reals.is_zero(parts[-1])
    is_outside = abs(power) > reals.MAX_EXPONENT // 2 - 3
    return power <= reals.MAX_EXPONENT, is_zero, reals.isnan(parts[0]), is_outside


def _is_doubtful(before: fused.Value, factor: fused.Value, after: fused.Value) -> fused.Value:
    """Return whether a step leaves half of the exponents' range, or makes a NaN without cause.

    Within that half, the product of any stretch of the factors is a normal number.
    """
    values = before, factor.astype(after.dtype), after
    finite, zero, nan, outside = zip(*map(_classes, values), strict=True)
    has_left = (finite[0] > zero[0]) & (outside[0] | ((finite[1] > zero[1]) & outside[2]))
    if after.dtype.kind == "c":  # Which parts become NaN depends on the order.
        return fused.Value(bool, has_left | ~finite[2])
    has_cause = nan[0] | nan[1] | (zero[0] > finite[1]) | (zero[1] > finite[0])
    return fused.Value(bool, has_left | (nan[2] > has_cause))


def _checked_running(rows: Array, dtype: DType) -> Array:
    result = _running_in_blocks(rows, dtype)
    if kind(dtype) in "fc" and not _is_short(rows, dtype):
        steps = _part(result, np.s_[:-1]), _part(rows, np.s_[1:]), _part(result, np.s_[1:])
        if holds_anywhere(fused.Applied(_is_doubtful, steps)):
            raise Declined("a long product may overflow or underflow, and then the order decides")
    return result


def _as_rows(x: Array, axes: Index, dtype: DType) -> Array:
    """Return a matrix with `axes` along its first axis, and the others along its second."""
    if x.dtype.kind == "c" and kind(dtype) not in "bc":
        raise Declined("NumPy warns that it drops the imaginary parts")
    order = (*axes, *(axis for axis in range(x.ndim) if axis not in axes))
    x = routes.restride(x, lambda values: values.transpose(order))
    x = x if working_dtype(dtype) == dtype else cast(x, dtype)
    length = math.prod(x.shape[: len(axes)])
    return reshaped(x if runs.is_run(x) else runs.copied(x), (length, x.size // length))


def _product(terms: Terms, axes: Index, dtype: DType | None = None) -> Array:
    x = computed(terms)
    dtype = sum_dtype(x.dtype, dtype)
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    if not x.size:
        return full(1, shape=shape, dtype=dtype)
    steps = {axis: -abs(x.strides[axis]) for axis in axes if x.shape[axis] > 1}
    if len(steps) > 1 and 0 in steps.values() and kind(dtype) in "fc":
        raise Declined("NumPy's order over broadcast axes is its own")
    # NumPy goes through several axes as they lie in memory.
    rows = _as_rows(x, tuple(sorted(axes, key=lambda axis: steps.get(axis, 0))), dtype)
    working, lines = working_dtype(dtype), rows.shape[1]
    while kind(dtype) in "biu" and not _is_short(rows, working):
        blocks = _side_by_side(rows, _rows_at_once(working))
        rows = reshaped(_totals(blocks, working), (-1, lines))
    if _is_short(rows, working):
        return reshaped(cast(_totals(rows, working), dtype), shape)
    last = _part(_checked_running(rows, working), -1)
    return reshaped(fused.run_astype(last, dtype=dtype), shape)


def _running_product(x: Array, axis: int, shape: Index, dtype: DType) -> Array:
    if not x.size:
        return full(1, shape=shape, dtype=dtype)
    rows = _checked_running(_as_rows(x, (axis,), dtype), working_dtype(dtype))
    turned = (x.shape[axis], *x.shape[:axis], *x.shape[axis + 1 :])
    products = routes.restride(
        cast(rows, dtype), lambda values: np.moveaxis(values.reshape(turned), 0, axis)
    )
    if shape != x.shape:
        result = full(1, shape=shape, dtype=dtype)
        runs.copy_into(_part(result, (*[slice(None)] * axis, slice(1, None))), products)
        return result
    is_ready = runs.is_run(products) and products._storage.is_covered_by(products._view)
    return products if is_ready else runs.copied(products)


def _sample(make: Sampler, **params: Any) -> Sample:
    """Floats are of size about 1, so that long products stay in range."""
    x = make()
    if kind(x.dtype) in "fc":
        x = (x / abs(x) * (1 + (abs(x) - 0.5) / make.n)).astype(x.dtype)
    return (x,), {"axis": 1, "dtype": None, **params}


PROD = Op(
    "prod",
    in_float32(np.prod),
    functools.partial(reduce_by, _product),
    sample=functools.partial(_sample, keepdims=False),
    order="host",
    on_small=np.multiply.reduce,
)
CUMULATIVE_PROD = Op(
    "cumulative_prod",
    in_float32(np.cumulative_prod),
    functools.partial(scan.scan_by, _running_product),
    sample=functools.partial(_sample, include_initial=False),
    order="host",
)
