"""Medians and quantiles."""

from typing import Any

from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.base import directly
from .._ops.sort import quantiles
from .._schedule.dispatch import apply
from .._schedule.op import Op
from .hosted import by_numpy, read
from .reductions import Axis


def _order_statistic(op: Op, a: Any, out: Any, overwrite_input: bool, **params: Any) -> Array:
    """NumPy answers small calls at once, and those that no kernel takes."""
    options = {"out": out, "overwrite_input": overwrite_input, **params}
    if out is not None or params.pop("weights", None) is not None:
        return by_numpy(op.host, a, **options)
    if (result := directly(op.host, (a,), options)) is not NotImplemented:
        return result
    return apply(op, a, **read(params))


def median(
    a: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the middle value."""
    return _order_statistic(quantiles.MEDIAN, a, out, overwrite_input, axis=axis, keepdims=keepdims)


def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """Return the values below which `q` percent of the elements lie."""
    params = {"q": q, "axis": axis, "method": method, "keepdims": keepdims, "weights": weights}
    return _order_statistic(quantiles.PERCENTILE, a, out, overwrite_input, **params)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """Return the values below which the fractions `q` of the elements lie."""
    params = {"q": q, "axis": axis, "method": method, "keepdims": keepdims, "weights": weights}
    return _order_statistic(quantiles.QUANTILE, a, out, overwrite_input, **params)


def nanmedian(
    a: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the `median` of the elements that are not NaN."""
    return _order_statistic(
        quantiles.NANMEDIAN, a, out, overwrite_input, axis=axis, keepdims=keepdims
    )


def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """Return the `percentile` of the elements that are not NaN."""
    params = {"q": q, "axis": axis, "method": method, "keepdims": keepdims, "weights": weights}
    return _order_statistic(quantiles.NANPERCENTILE, a, out, overwrite_input, **params)


def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """Return the `quantile` of the elements that are not NaN."""
    params = {"q": q, "axis": axis, "method": method, "keepdims": keepdims, "weights": weights}
    return _order_statistic(quantiles.NANQUANTILE, a, out, overwrite_input, **params)
