"""Reductions that skip NaN."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.dtypes import kind
from .._context.errors import Declined
from . import elementwise as ew
from . import reductions as stats
from .conversion import as_array
from .hosted import by_numpy, composed
from .reductions import Axis, cumprod, cumsum
from .searching import where


def _without_nan(a: ArrayLike, value: float) -> Array:
    x = as_array(a)
    return where(ew.isnan(x), value, x) if kind(x.dtype) in "fc" else x


def _count(x: Array, axis: Axis, keepdims: bool) -> Array:
    """Return how many elements are not NaN, in the dtype that their mean is divided in."""
    if x.dtype == np.float16 or x.dtype.kind == "V":  # Too narrow to count in.
        raise Declined
    counted = stats.sum(ew.equal(x, x), axis, keepdims=keepdims)
    return counted.astype(x.real.dtype if kind(x.dtype) in "fc" else np.float64)


@composed
def nansum(
    a: ArrayLike, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """Return the sum, with NaN as zero."""
    return stats.sum(_without_nan(a, 0), axis, dtype, keepdims=keepdims)


@composed
def nanprod(
    a: ArrayLike, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """Return the product, with NaN as one."""
    return stats.prod(_without_nan(a, 1), axis, dtype, keepdims=keepdims)


@composed
def nancumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Return the running sums, with NaN as zero."""
    return cumsum(_without_nan(a, 0), axis, dtype)


@composed
def nancumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Return the running products, with NaN as one."""
    return cumprod(_without_nan(a, 1), axis, dtype)


def _extreme(extreme: Any, last: float, a: ArrayLike, axis: Axis, keepdims: bool) -> Array:
    x = as_array(a)
    if kind(x.dtype) == "c":
        raise Declined
    found = extreme(_without_nan(x, last), axis, keepdims=keepdims)
    if kind(x.dtype) != "f":
        return found
    return where(stats.all(ew.isnan(x), axis, keepdims=keepdims), np.nan, found)[()]


@composed
def nanmax(a: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Return the largest element that is not NaN."""
    return _extreme(stats.max, -np.inf, a, axis, keepdims)


@composed
def nanmin(a: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Return the smallest element that is not NaN."""
    return _extreme(stats.min, np.inf, a, axis, keepdims)


@composed
def nanmean(a: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Return the mean of the elements that are not NaN."""
    x = as_array(a)
    if kind(x.dtype) not in "fc":
        return stats.mean(x, axis, keepdims=keepdims)
    count = _count(x, axis, keepdims)
    return nansum(x, axis, keepdims=keepdims) / count


@composed
def nanvar(a: ArrayLike, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """Return the variance of the elements that are not NaN."""
    x = as_array(a)
    if kind(x.dtype) not in "fc":
        return stats.var(x, axis, ddof=ddof, keepdims=keepdims)
    degrees = _count(x, axis, keepdims) - float(ddof)
    distances = where(ew.isnan(x), 0, ew.abs(x - nanmean(x, axis, keepdims=True)))
    variance = stats.sum(ew.square(distances), axis, keepdims=keepdims) / degrees
    return where(degrees > 0, variance, np.nan)[()]


@composed
def nanstd(a: ArrayLike, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """Return the standard deviation of the elements that are not NaN."""
    return ew.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Array:
    """Return the index of the largest element that is not NaN. It runs on the host."""
    return by_numpy(np.nanargmax, a, axis, out, keepdims=keepdims)


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Array:
    """Return the index of the smallest element that is not NaN. It runs on the host."""
    return by_numpy(np.nanargmin, a, axis, out, keepdims=keepdims)
