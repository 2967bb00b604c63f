"""Medians and quantiles."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .hosted import by_numpy
from .reductions import Axis


def median(
    a: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the middle value. It runs on the host."""
    return by_numpy(np.median, a, axis, out, overwrite_input, keepdims)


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
    """Return the values below which `q` percent of the elements lie. It runs on the host."""
    return by_numpy(
        np.percentile, a, q, axis, out, overwrite_input, method, keepdims, weights=weights
    )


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
    """Return the values below which the fractions `q` of the elements lie. It runs on the host."""
    return by_numpy(
        np.quantile, a, q, axis, out, overwrite_input, method, keepdims, weights=weights
    )


def nanmedian(
    a: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the `median` of the elements that are not NaN. It runs on the host."""
    return by_numpy(np.nanmedian, a, axis, out, overwrite_input, keepdims)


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
    """Return the `percentile` of the elements that are not NaN. It runs on the host."""
    return by_numpy(
        np.nanpercentile, a, q, axis, out, overwrite_input, method, keepdims, weights=weights
    )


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
    """Return the `quantile` of the elements that are not NaN. It runs on the host."""
    return by_numpy(
        np.nanquantile, a, q, axis, out, overwrite_input, method, keepdims, weights=weights
    )
