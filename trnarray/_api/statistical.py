"""Sums, extremes and moments. `axis=None` reduces the whole array."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._core.array import Array
from .._core.dispatch import apply
from .._ops import reduce, scan
from .creation import optional_dtype

Axis = int | tuple[int, ...] | None


def _degrees(name: str, ddof: float, correction: float) -> float:
    if ddof and correction:
        raise ValueError(f"{name}: give ddof or correction, not both")
    return ddof or correction


def sum(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """Return the sum. Narrow integers are summed in 64 bits."""
    return apply(reduce.SUM, x, out=out, axis=axis, dtype=optional_dtype(dtype), keepdims=keepdims)


def prod(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """Return the product. Narrow integers are multiplied in 64 bits."""
    return apply(reduce.PROD, x, out=out, axis=axis, dtype=optional_dtype(dtype), keepdims=keepdims)


def mean(
    x: ArrayLike,
    /,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """Return the arithmetic mean."""
    return apply(reduce.MEAN, x, out=out, axis=axis, dtype=optional_dtype(dtype), keepdims=keepdims)


def max(x: ArrayLike, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """Return the largest element, or NaN if there is one."""
    return apply(reduce.MAX, x, out=out, axis=axis, keepdims=keepdims)


def min(x: ArrayLike, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """Return the smallest element, or NaN if there is one."""
    return apply(reduce.MIN, x, out=out, axis=axis, keepdims=keepdims)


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
) -> Array:
    """Return the variance, with `correction` (NumPy's `ddof`) taken off the count."""
    return apply(
        reduce.VAR,
        x,
        out=out,
        axis=axis,
        dtype=optional_dtype(dtype),
        ddof=_degrees("var", ddof, correction),
        keepdims=keepdims,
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
) -> Array:
    """Return the standard deviation, with `correction` (NumPy's `ddof`) taken off the count."""
    return apply(
        reduce.STD,
        x,
        out=out,
        axis=axis,
        dtype=optional_dtype(dtype),
        ddof=_degrees("std", ddof, correction),
        keepdims=keepdims,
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
        scan.CUMULATIVE_PROD,
        x,
        out=out,
        axis=axis,
        dtype=optional_dtype(dtype),
        include_initial=include_initial,
    )
