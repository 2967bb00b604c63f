"""The linear filters. `with_kernels` says what each body is given."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .._array.array import Array
from .._array.dtypes import DType
from .._context.errors import Declined
from .._context.late import api
from ._calls import with_kernels
from ._passes import Pass
from ._windows import (
    Axes,
    Modes,
    along,
    boxes,
    chosen_axes,
    filtered,
    for_each,
    gaussian_along,
    mirrored,
    over,
    weights_along,
)


@with_kernels
def correlate1d(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the correlation with `weights` along one axis."""
    return filtered(x, [weights_along(x, **line)], cval, dtype)


@with_kernels
def convolve1d(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the convolution with `weights` along one axis."""
    return filtered(x, [mirrored(weights_along(x, **line))], cval, dtype)


@with_kernels
def correlate(x: Array, dtype: DType, weights: Any, cval: complex, **window: Any) -> Array:
    """Return the correlation with an array of `weights`."""
    return filtered(x, [over(x, "correlate", weights, **window)], cval, dtype)


@with_kernels
def convolve(x: Array, dtype: DType, weights: Any, cval: complex, **window: Any) -> Array:
    """Return the convolution with an array of `weights`."""
    return filtered(x, [mirrored(over(x, "correlate", weights, **window))], cval, dtype)


@with_kernels
def uniform_filter1d(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the mean of each window of `size` elements along one axis."""
    return filtered(x, [along(x, "uniform_filter", **line)], cval, dtype)


@with_kernels
def uniform_filter(x: Array, dtype: DType, cval: complex, **window: Any) -> Array:
    """Return the mean of each window, taken along one axis after another."""
    return filtered(x, boxes(x, "uniform_filter", **window), cval, dtype)


@with_kernels
def gaussian_filter1d(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the convolution with a Gaussian, or a derivative of that `order`, along one axis."""
    return filtered(x, [gaussian_along(x, **line)], cval, dtype)


def _gaussians(
    x: Array,
    sigma: Any,
    order: Any,
    mode: Modes,
    truncate: float = 4.0,
    radius: Any = None,
    axes: Axes = None,
) -> list[Pass]:
    lines = for_each(chosen_axes(axes, x.ndim), sigma, order, mode, radius)
    return [gaussian_along(x, *line, truncate=truncate) for line in lines if line[1] > 1e-15]


@with_kernels
def gaussian_filter(x: Array, dtype: DType, cval: complex, **window: Any) -> Array:
    """Return the convolution with a Gaussian, or with its derivatives, along every axis."""
    return filtered(x, _gaussians(x, **window), cval, dtype)


def _edges(x: Array, smoothing: Sequence[float], axis: int, mode: Modes) -> list[Pass]:
    modes, axis = dict(for_each(range(x.ndim), mode)), operator.index(axis) % x.ndim
    first = weights_along(x, [-1, 0, 1], axis, modes.pop(axis))
    return [first, *(weights_along(x, smoothing, *other) for other in modes.items())]


@with_kernels
def sobel(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the central difference along `axis`, smoothed by (1, 2, 1) along the others."""
    return filtered(x, _edges(x, [1, 2, 1], **line), cval, dtype)


@with_kernels
def prewitt(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the central difference along `axis`, smoothed by (1, 1, 1) along the others."""
    return filtered(x, _edges(x, [1, 1, 1], **line), cval, dtype)


def _lines(x: Array, axes: Axes, mode: Modes) -> list[tuple[Any, ...]]:
    """Return the axis and the mode of each term of a sum."""
    if not (lines := for_each(chosen_axes(axes, x.ndim), mode)):
        raise Declined
    return lines


def _sum(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)


@with_kernels
def laplace(x: Array, dtype: DType, mode: Modes, cval: complex, axes: Axes) -> Array:
    """Return the sum of the second differences along the axes."""
    passes = [weights_along(x, [1, -2, 1], *line) for line in _lines(x, axes, mode)]
    return _sum(filtered(x, [each], cval, dtype) for each in passes)


def _derivatives(
    x: Array, sigma: Any, order: int, axes: Axes, mode: Modes, **width: Any
) -> list[list[Pass]]:
    """Return, for each axis, the passes of a Gaussian's derivative along it."""
    return [
        _gaussians(x, sigma, [order * (other == axis) for other in range(x.ndim)], each, **width)
        for axis, each in _lines(x, axes, mode)
    ]


@with_kernels
def gaussian_laplace(
    x: Array, dtype: DType, sigma: Any, cval: complex, axes: Axes, **options: Any
) -> Array:
    """Return the sum of the second derivatives of a Gaussian filter."""
    chosen = chosen_axes(axes, x.ndim)
    if len(chosen) < x.ndim:
        given = dict(for_each(chosen, sigma))
        sigma = [given.get(axis, 0) for axis in range(x.ndim)]
    terms = _derivatives(x, sigma, 2, axes, **options)
    return _sum(filtered(x, passes, cval, dtype) for passes in terms)


@with_kernels
def gaussian_gradient_magnitude(x: Array, dtype: DType, cval: complex, **options: Any) -> Array:
    """Return the length of the gradient of a Gaussian filter."""
    terms = _derivatives(x, order=1, **options)
    squares = _sum(api.square(filtered(x, passes, cval, dtype)) for passes in terms)
    return api.astype(api.sqrt(squares), dtype, copy=False)
