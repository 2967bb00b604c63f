"""Products of tiny matrices, as one elementwise formula whose cost follows the terms.

The Tensor Engine takes as long for a sum of 3 terms in 3 rows as for 128 in 128.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, kind
from ..._numbers import dots
from ..._numbers.float64 import Double
from ..._schedule import routes
from ..elementwise import fused
from ..elementwise.fused import Value
from .batches import turned

_MOST_TERMS = 8
_MOST_SIDE = 16  # Of the result's shorter side. Beyond it, the Tensor Engine has enough to do.
_LEAST_RESULTS = 1 << 12  # Fewer do not repay a formula's recording.
_MOST_UNROLLED = 36  # Real terms in a formula with several results.


def _wide_sum(left: Sequence[Value], right: Sequence[Value]) -> Value:
    def pairs(first: str, second: str) -> list[tuple[Double, Double]]:
        sides = zip(left, right, strict=True)
        return [(getattr(a, first).lanes, getattr(b, second).lanes) for a, b in sides]

    if left[0].dtype == np.float64:
        return Value(np.float64, dots.sum_of_products(pairs("real", "real")))
    real = dots.sum_of_products(pairs("real", "real"), pairs("imag", "imag"))
    imag = dots.sum_of_products(pairs("real", "imag") + pairs("imag", "real"))
    return Value(np.float64, real).with_imag(Value(np.float64, imag))


def _sum(left: Sequence[Value], right: Sequence[Value]) -> Value:
    dtype = left[0].dtype
    if dtype.char in "dD":
        return _wide_sum(left, right)
    if kind(dtype) == "f":  # 16-bit floats are summed in float32.
        left, right = ([x.astype(np.float32) for x in side] for side in (left, right))
    return sum(map(operator.mul, left, right), False)  # type: ignore[return-value]


def _sums(*arguments: Any) -> tuple[Value, ...]:
    """It takes the terms of some rows, those of one column, and the number in each."""
    *values, depth = arguments
    *rows, column = (values[at : at + depth] for at in range(0, len(values), depth))
    return tuple(_sum(row, column) for row in rows)


def _part(x: Array, *index: int | slice) -> Array:
    return routes.restride(x, operator.itemgetter((..., *index)))


def _evaluated(a: Array, b: Array, shape: tuple[int, ...], rows: Sequence[slice]) -> Array:
    """Return `a @ b`, with each of these parts of the rows as one result of the formula."""
    out, terms = routes.empty(shape, a.dtype), [slice(at, at + 1) for at in range(a.shape[-1])]
    left = [_part(a, row, term) for row, term in itertools.product(rows, terms)]
    right = [_part(b, term, slice(None)) for term in terms]
    results = [_part(out, row, slice(None)) for row in rows]
    fused.evaluate(_sums, *left, *right, out=results, constants=(len(terms),))
    return out


def _broadcast(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    return _evaluated(a, b, shape, [slice(None)])


def _by_rows(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    """Each element of `b` is read and taken apart once, and those of one matrix `a` are uniform."""
    return _evaluated(a, b, shape, [slice(at, at + 1) for at in range(shape[-2])])


def _by_columns(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    """One transposition is quicker than storing each column element by element."""
    product = _by_rows(turned(b), turned(a), (*shape[:-2], shape[-1], shape[-2]))
    return routes.dense(turned(product))


def ways(depth: int, shape: tuple[int, ...], dtype: DType) -> list[Callable[..., Array]]:
    """Return the ways to compute a row-major product of this shape from `a`, `b` and `shape`."""
    side = min(shape[-2:])
    if depth > _MOST_TERMS or side > _MOST_SIDE or math.prod(shape) < _LEAST_RESULTS:
        return []
    if side == 1 or side * depth * (4 if kind(dtype) == "c" else 1) > _MOST_UNROLLED:
        return [_broadcast]
    return [_broadcast, _by_rows if side == shape[-2] else _by_columns]
