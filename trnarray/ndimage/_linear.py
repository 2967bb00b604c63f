"""The linear filters, with SciPy's parameters. `with_kernels` says what each body is given."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._array.array import Array
from .._context.errors import Declined
from .._context.late import api
from . import _windows
from ._calls import with_kernels
from ._passes import Pass
from ._windows import Axes, Modes, Sizes, chosen_axes, filtered, for_each, mirrored, weights_along


@with_kernels
def correlate1d(
    input: Any,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Return the correlation with `weights` along one axis."""
    return filtered(input, [weights_along(input, weights, axis, mode, origin)], cval, output)


@with_kernels
def convolve1d(
    input: Any,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Return the convolution with `weights` along one axis."""
    each = mirrored(weights_along(input, weights, axis, mode, origin))
    return filtered(input, [each], cval, output)


@with_kernels
def correlate(
    input: Any,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the correlation with an array of `weights`."""
    each = _windows.over(input, "correlate", weights, origin, mode, axes)
    return filtered(input, [each], cval, output)


@with_kernels
def convolve(
    input: Any,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the convolution with an array of `weights`."""
    each = _windows.over(input, "correlate", weights, origin, mode, axes)
    return filtered(input, [mirrored(each)], cval, output)


@with_kernels
def uniform_filter1d(
    input: Any,
    size: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Return the mean of each window of `size` elements along one axis."""
    each = _windows.along(input, "uniform_filter", axis, size, origin, mode)
    return filtered(input, [each], cval, output)


@with_kernels
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the mean of each window, taken along one axis after another."""
    passes = _windows.boxes(input, "uniform_filter", size, mode, origin, axes)
    return filtered(input, passes, cval, output)


@with_kernels
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
) -> Array:
    """Return the convolution with a Gaussian, or a derivative of that `order`, along one axis."""
    each = _windows.gaussian_along(input, axis, sigma, order, mode, radius, truncate=truncate)
    return filtered(input, [each], cval, output)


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
    return [
        _windows.gaussian_along(x, *line, truncate=truncate) for line in lines if line[1] > 1e-15
    ]


@with_kernels
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Sizes = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Axes = None,
) -> Array:
    """Return the convolution with a Gaussian, or with its derivatives, along every axis."""
    passes = _gaussians(input, sigma, order, mode, truncate, radius, axes)
    return filtered(input, passes, cval, output)


def _edges(x: Array, axis: int, mode: Modes, smoothing: Sequence[float]) -> list[Pass]:
    modes, axis = dict(for_each(range(x.ndim), mode)), operator.index(axis) % x.ndim
    first = weights_along(x, [-1, 0, 1], axis, modes.pop(axis))
    return [first, *(weights_along(x, smoothing, *other) for other in modes.items())]


@with_kernels
def sobel(
    input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: complex = 0.0
) -> Array:
    """Return the central difference along `axis`, smoothed by (1, 2, 1) along the others."""
    return filtered(input, _edges(input, axis, mode, [1, 2, 1]), cval, output)


@with_kernels
def prewitt(
    input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: complex = 0.0
) -> Array:
    """Return the central difference along `axis`, smoothed by (1, 1, 1) along the others."""
    return filtered(input, _edges(input, axis, mode, [1, 1, 1]), cval, output)


def _lines(x: Array, axes: Axes, mode: Modes) -> list[tuple[Any, ...]]:
    """Return the axis and the mode of each term of a sum."""
    if not (lines := for_each(chosen_axes(axes, x.ndim), mode)):
        raise Declined
    return lines


def _orders(x: Array, axis: int, order: int) -> list[int]:
    return [order * (other == axis) for other in range(x.ndim)]


@with_kernels
def laplace(
    input: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the sum of the second differences along the axes."""
    passes = [weights_along(input, [1, -2, 1], *line) for line in _lines(input, axes, mode)]
    return functools.reduce(operator.add, (filtered(input, [x], cval, output) for x in passes))


@with_kernels
def gaussian_laplace(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """Return the sum of the second derivatives of a Gaussian filter."""
    chosen = chosen_axes(axes, input.ndim)
    if len(chosen) < input.ndim:
        given = dict(for_each(chosen, sigma))
        sigma = [given.get(axis, 0) for axis in range(input.ndim)]
    terms = [
        _gaussians(input, sigma, _orders(input, axis, 2), each, **kwargs)
        for axis, each in _lines(input, axes, mode)
    ]
    return functools.reduce(operator.add, (filtered(input, x, cval, output) for x in terms))


@with_kernels
def gaussian_gradient_magnitude(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """Return the length of the gradient of a Gaussian filter."""
    terms = [
        _gaussians(input, sigma, _orders(input, axis, 1), each, **kwargs)
        for axis, each in _lines(input, axes, mode)
    ]
    squares = (api.square(filtered(input, x, cval, output)) for x in terms)
    return api.astype(api.sqrt(functools.reduce(operator.add, squares)), output, copy=False)
