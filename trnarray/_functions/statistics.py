"""Ranges, weighted means, covariances and correlations."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.dtypes import kind
from .._context.errors import Declined
from . import elementwise as ew
from . import reductions as stats
from .conversion import as_arrays
from .hosted import composed
from .joining import concat
from .manipulation import atleast_2d, diagonal, moveaxis, reshape
from .reductions import Axis


def ptp(a: ArrayLike, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """Return the largest element less the smallest."""
    high, low = (extreme(a, axis, keepdims=keepdims) for extreme in (stats.max, stats.min))
    return ew.subtract(high, low, out=out)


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
