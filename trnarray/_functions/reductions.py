"""Sums, extremes, moments and truth. `axis=None` reduces the whole array."""

from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.base import directly
from .._ops.reduce import multiplying, scan
from .._ops.reduce import operations as reduce
from .._schedule.dispatch import apply
from .._schedule.op import Op
from .conversion import optional_dtype
from .hosted import on_host
from .manipulation import atleast_1d, reshape

Axis = int | tuple[int, ...] | None


class Where(TypedDict, total=False):
    """NumPy's further keywords for a reduction. A call that has any runs on the host."""

    where: ArrayLike


class Initial(Where, total=False):
    initial: Any


class Mean(Where, total=False):
    mean: ArrayLike


def _reduce(op: Op, x: ArrayLike, further: Any, **params: Any) -> Array:
    if further.get("where") is True:
        del further["where"]
    if further:
        return on_host(getattr(np, op.name), x, **params, **further)
    return apply(op, x, **params)


def _degrees(name: str, ddof: float, correction: float) -> float:
    if ddof and correction:
        raise ValueError(f"{name}: give ddof or correction, not both")
    degrees = ddof or correction
    return degrees.item() if isinstance(degrees, Array) else degrees


def sum(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    **further: Unpack[Initial],
) -> Array:
    """Return the sum. Narrow integers are summed in 64 bits."""
    dtype = optional_dtype(dtype)
    return _reduce(reduce.SUM, x, further, out=out, axis=axis, dtype=dtype, keepdims=keepdims)


def prod(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    **further: Unpack[Initial],
) -> Array:
    """Return the product. Narrow integers are multiplied in 64 bits."""
    dtype = optional_dtype(dtype)
    return _reduce(multiplying.PROD, x, further, out=out, axis=axis, dtype=dtype, keepdims=keepdims)


def mean(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    **further: Unpack[Where],
) -> Array:
    """Return the arithmetic mean."""
    dtype = optional_dtype(dtype)
    return _reduce(reduce.MEAN, x, further, out=out, axis=axis, dtype=dtype, keepdims=keepdims)


def max(
    x: ArrayLike,
    /,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    **further: Unpack[Initial],
) -> Array:
    """Return the largest element, or NaN if there is one."""
    return _reduce(reduce.MAX, x, further, out=out, axis=axis, keepdims=keepdims)


def min(
    x: ArrayLike,
    /,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    **further: Unpack[Initial],
) -> Array:
    """Return the smallest element, or NaN if there is one."""
    return _reduce(reduce.MIN, x, further, out=out, axis=axis, keepdims=keepdims)


def all(
    x: ArrayLike,
    /,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    **further: Unpack[Where],
) -> Array:
    """Return whether every element is true."""
    return _reduce(reduce.ALL, x, further, out=out, axis=axis, keepdims=keepdims)


def any(
    x: ArrayLike,
    /,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    **further: Unpack[Where],
) -> Array:
    """Return whether some element is true."""
    return _reduce(reduce.ANY, x, further, out=out, axis=axis, keepdims=keepdims)


def var(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
    **further: Unpack[Mean],
) -> Array:
    """Return the variance, with `correction` (NumPy's `ddof`) taken off the count."""
    dtype, ddof = optional_dtype(dtype), _degrees("var", ddof, correction)
    return _reduce(
        reduce.VAR, x, further, out=out, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims
    )


def std(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
    **further: Unpack[Mean],
) -> Array:
    """Return the standard deviation, with `correction` (NumPy's `ddof`) taken off the count."""
    dtype, ddof = optional_dtype(dtype), _degrees("std", ddof, correction)
    return _reduce(
        reduce.STD, x, further, out=out, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims
    )


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    include_initial: bool = False,
) -> Array:
    """Return the running sums along `axis`, after a leading 0 if `include_initial`."""
    return apply(
        scan.CUMULATIVE_SUM,
        x,
        out=out,
        axis=axis,
        dtype=optional_dtype(dtype),
        include_initial=include_initial,
    )


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    include_initial: bool = False,
) -> Array:
    """Return the running products along `axis`, after a leading 1 if `include_initial`."""
    return apply(
        multiplying.CUMULATIVE_PROD,
        x,
        out=out,
        axis=axis,
        dtype=optional_dtype(dtype),
        include_initial=include_initial,
    )


def _scanned(a: ArrayLike, axis: int | None) -> Array:
    return reshape(a, -1) if axis is None else atleast_1d(a)


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """Return the running sums along `axis`, or of the flattened array."""
    if out is None and (small := directly(np.cumsum, (a, axis, dtype))) is not NotImplemented:
        return small
    return cumulative_sum(_scanned(a, axis), axis=axis or 0, dtype=dtype, out=out)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """Return the running products along `axis`, or of the flattened array."""
    if out is None and (small := directly(np.cumprod, (a, axis, dtype))) is not NotImplemented:
        return small
    return cumulative_prod(_scanned(a, axis), axis=axis or 0, dtype=dtype, out=out)
