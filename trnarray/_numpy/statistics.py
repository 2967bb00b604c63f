"""NumPy's further reductions, and those that skip NaN."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from .._api import elementwise as ew
from .._api import statistical as stats
from .._api.creation import as_array, as_arrays
from .._api.hosted import composed
from .._api.manipulation import concat, moveaxis, reshape
from .._api.searching import where
from .._api.statistical import Axis
from .._core.array import Array
from .._core.dtypes import kind
from .._core.errors import Declined
from .shapes import atleast_1d, atleast_2d, diagonal


def _scanned(a: ArrayLike, axis: int | None) -> Array:
    return reshape(a, -1) if axis is None else atleast_1d(a)


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """Return the running sums along `axis`, or of the flattened array."""
    return stats.cumulative_sum(_scanned(a, axis), axis=axis or 0, dtype=dtype, out=out)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """Return the running products along `axis`, or of the flattened array."""
    return stats.cumulative_prod(_scanned(a, axis), axis=axis or 0, dtype=dtype, out=out)


def ptp(a: ArrayLike, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """Return the largest element less the smallest."""
    high, low = (extreme(a, axis, keepdims=keepdims) for extreme in (stats.max, stats.min))
    return ew.subtract(high, low, out=out)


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


@composed
def average(
    a: ArrayLike, axis: Axis = None, weights: ArrayLike | None = None, *, keepdims: bool = False
) -> Array:
    """Return the mean, weighted if `weights` is given."""
    if weights is None:
        return stats.mean(a, axis, keepdims=keepdims)
    x, w = as_arrays("average", a, weights)
    if w.shape != x.shape:
        if not isinstance(axis, int) or w.shape != (x.shape[normalize_axis_index(axis, x.ndim)],):
            raise Declined
        w = moveaxis(reshape(w, (1,) * (x.ndim - 1) + w.shape), -1, axis)
    dtype = np.result_type(x.dtype, w.dtype, *([] if kind(x.dtype) in "fc" else [np.float64]))
    total = stats.sum(w, axis, dtype, keepdims=keepdims)
    if not stats.all(total):
        raise ZeroDivisionError("average: the weights sum to zero")
    return stats.sum(x.astype(dtype, copy=False) * w, axis, keepdims=keepdims) / total


@composed
def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Return the covariance matrix of the rows, or without `rowvar`, of the columns."""
    given = as_arrays("cov", *([m] if y is None else [m, y]))
    if any(x.ndim not in (1, 2) or not x.size or (1 in x.shape and not rowvar) for x in given):
        raise Declined
    if dtype is None:
        dtype = np.result_type(*(x.dtype for x in given), np.float64)
    rows = [atleast_2d(x if rowvar else x.T).astype(dtype, copy=False) for x in given]
    x = rows[0] if y is None else concat(rows)
    degrees = x.shape[1] - ((not bias) if ddof is None else ddof)
    if degrees <= 0 or degrees != int(degrees):
        raise Declined
    centred = x - stats.mean(x, 1, keepdims=True)
    return (centred @ centred.T.conj() / int(degrees)).squeeze()


@composed
def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Array:
    """Return the matrix of Pearson's correlation coefficients."""
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = ew.sqrt(diagonal(c).real)
    r = c / deviations[:, None] / deviations
    for part in (r.real, r.imag) if kind(r.dtype) == "c" else (r,):
        ew.clip(part, -1, 1, out=part)
    return r


@composed
def trapezoid(y: ArrayLike, x: ArrayLike | None = None, dx: Any = 1.0, axis: int = -1) -> Array:
    """Integrate along `axis` by the trapezoidal rule."""
    values, *points = as_arrays("trapezoid", *([y] if x is None else [y, x]))
    if not values.ndim or np.ndim(dx) or (points and points[0].ndim not in (1, values.ndim)):
        raise Declined
    values = moveaxis(values, axis, -1)
    for at in points:
        at = moveaxis(at, axis, -1) if at.ndim > 1 else at
        dx = at[..., 1:] - at[..., :-1]
    return stats.sum(dx * (values[..., 1:] + values[..., :-1]) / 2.0, -1)


@composed
def gradient(f: ArrayLike, *varargs: Any, axis: Axis = None) -> Any:
    """Return the slopes along each axis: central differences, and one-sided ones at the edges."""
    x = as_array(f)
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    steps = varargs * len(axes) if len(varargs) == 1 else varargs or (1.0,) * len(axes)
    if kind(x.dtype) not in "fc" or len(steps) != len(axes) or any(map(np.ndim, steps)):
        raise Declined
    if any(x.shape[along] < 2 for along in axes):
        raise Declined
    slopes = []
    for along, step in zip(axes, steps, strict=True):
        v = moveaxis(x, along, 0)
        parts = [
            (v[1:2] - v[:1]) / step,
            (v[2:] - v[:-2]) / (2.0 * step),
            (v[-1:] - v[-2:-1]) / step,
        ]
        joined = concat([moveaxis(part, 0, along) for part in parts], along)
        slopes.append(joined.astype(x.dtype, copy=False))
    return slopes[0] if len(slopes) == 1 else tuple(slopes)
