"""The arithmetic of the filters. A formula takes its taps, its scalars, and then its constants."""

import functools
import operator
from typing import Any

import numpy as np

from .._array.dtypes import DType
from .._numbers import float32
from .._numbers.complexes import Complex
from .._numbers.graph import Float, Small, select
from .._numbers.pairs import halves, two_sum
from .._ops.elementwise.fused import Value, call, where


def same(x: Value) -> Value:
    """Return the element, for a step that only casts."""
    return x


def is_not_finite(x: Value) -> Value:
    return ~call("isfinite", x)


def is_nan(x: Value) -> Value:
    return call("isnan", x)


def _quotient(total: Float, count: Float) -> Float:
    """Divide a finite number. It is exact where it can be, for a `count` of up to 12 bits."""
    rough = total * count.reciprocal()
    high, low = halves(rough)
    return (total - high * count - low * count) * count.reciprocal() + rough


def _truncated(x: Float) -> Small:
    """Return the integer part of a number below 2**23, sooner than a cast of any number would."""
    near = x.nearest()
    return near - (near > x.at_least(0.0)) + (near < x.at_most(0.0))


def weighted(*arguments: Any) -> Value:
    """Sum in float32.

    The constants are whether a sum so far comes first, whether to "multiply" or "divide" by a last
    scalar, and whether to truncate.
    """
    *values, continues, last, truncates = arguments
    lanes = [x.astype(np.float32).lanes for x in values]
    total: Any = lanes.pop(0) if continues else None
    count = len(lanes) // 2
    for x, weight in zip(lanes[:count], lanes[count:], strict=False):
        total = x * weight if total is None else x * weight + total
    if last:
        total = total * lanes[-1] if last == "multiply" else _quotient(total, lanes[-1])
    return Value(np.int32, _truncated(total).word) if truncates else Value(np.float32, total)


def compensated(*arguments: Any) -> Value:
    """Sum to about 35 bits. A weight is two scalars: its first 12 bits, and the rest.

    A sum that goes on is a complex number, whose imaginary part holds the rounding errors. The
    constants are those of `weighted`.
    """
    *values, continues, last, _ = arguments
    total: Any
    total, errors = values.pop(0).lanes if continues else (None, 0.0)
    lanes = [x.astype(np.float32).lanes for x in values]
    count = len(lanes) // 3
    for x, head, rest in zip(lanes[:count], lanes[count::2], lanes[count + 1 :: 2], strict=False):
        high, low = halves(x)
        errors = x * rest + (low * head + errors)
        if total is None:
            total = high * head
        else:
            total, error = two_sum(total, high * head)
            errors = errors + error
    if not last:
        return Value(np.complex64, Complex(total, errors))
    total = select(float32.isfinite(total), total + errors, total)
    return call(last, Value(np.float32, total), values[-1])


def in_order(*arguments: Any) -> Value:
    """Sum in float64, rounding where SciPy does. The constants are terms, and a last operation.

    A term is (sign, weight). With a sign it is one tap plus or minus the next. A weight of None is
    the next scalar.
    """
    *values, terms, last = arguments
    count = sum(1 + abs(sign) for sign, _ in terms)
    taps, scalars, products = iter(values[:count]), iter(values[count:]), []
    for sign, weight in terms:
        x = next(taps)
        if sign:
            # float32 adds short integers exactly, and far sooner.
            dtype = np.float32 if x.dtype.itemsize < 4 else np.float64
            x = call("add" if sign > 0 else "subtract", x.astype(dtype), next(taps).astype(dtype))
        x = x.astype(np.float64)
        products.append(x * next(scalars) if weight is None else x if weight > 0 else -x)
    total = functools.reduce(operator.add, products)
    return call(last, total, values[-1]) if last else total


def _better(best: Value, x: Value, is_minimum: bool, may_be_nan: bool) -> Value:
    """Return `x` where it is beyond `best`, and so never in place of a NaN or if it is one."""
    low, high = (x, best) if is_minimum else (best, x)
    if x.dtype.kind != "f":
        return call("minimum" if is_minimum else "maximum", best, x)
    if x.dtype == np.float32 and not may_be_nan:
        # Two equal infinities differ by NaN, but then either will do.
        return Value(x.dtype, select((high - low).lanes.bits.small > 0, x.lanes, best.lanes))
    return where(low < high, x, best)


def extreme(*arguments: Any) -> Value:
    """Return the least or the greatest tap. The constants are `_better`'s, and a dtype to pass."""
    *taps, is_minimum, may_be_nan, through = arguments
    best = functools.reduce(lambda a, b: _better(a, b, is_minimum, may_be_nan), taps)
    return best.astype(through)


def through(source: DType, target: DType) -> DType:
    """Return float64 if it shows that SciPy holds every element so, and otherwise `source`."""
    return source if source == target and source.itemsize < 8 else np.dtype(np.float64)
