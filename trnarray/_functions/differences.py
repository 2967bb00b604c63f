"""Differences."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.base import directly
from .._array.dtypes import kind
from .._context.errors import Declined
from . import reductions as stats
from .conversion import as_array, as_arrays
from .elementwise import not_equal, subtract
from .hosted import by_numpy, composed
from .joining import concat
from .manipulation import broadcast_to, moveaxis
from .reductions import Axis


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Return the `n`-th differences along `axis`, after joining `prepend` and `append` to `x`."""
    if (
        prepend is append is None
        and (small := directly(np.diff, (x, n, axis))) is not NotImplemented
    ):
        return small
    if n < 0:
        raise ValueError(f"diff: n must not be negative, got {n}")
    if n == 0:
        return as_array(x)
    parts = as_arrays("diff", *(part for part in (prepend, x, append) if part is not None))
    result = parts[prepend is not None]
    axis = normalize_axis_index(axis, result.ndim, "diff")
    if len(parts) > 1:
        edge = (*result.shape[:axis], 1, *result.shape[axis + 1 :])
        result = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    difference = not_equal if result.dtype == np.bool_ else subtract
    before = (slice(None),) * axis
    for _ in range(n):
        result = difference(result[(*before, slice(1, None))], result[(*before, slice(-1))])
    return result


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


def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Array:
    """Return the differences between neighbours in the flattened array. It runs on the host."""
    return by_numpy(np.ediff1d, ary, to_end, to_begin)
