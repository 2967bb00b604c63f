"""Minima, maxima and flat grey morphology. `with_kernels` says what each body is given."""

from typing import Any

from .._array.array import Array
from .._context.errors import Declined
from . import _windows
from ._calls import with_kernels
from ._passes import Pass
from ._windows import Axes, Modes, Sizes, extremes, filtered, mirrored


@with_kernels
def minimum_filter1d(
    input: Any,
    size: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Return the least of each window of `size` elements along one axis."""
    each = _windows.along(input, "minimum_filter", axis, size, origin, mode)
    return filtered(input, [each], cval, output)


@with_kernels
def minimum_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the least of each window of that `size`, or under the `footprint`."""
    passes = extremes(input, "minimum_filter", size, footprint, mode, origin, axes)
    return filtered(input, passes, cval, output)


@with_kernels
def maximum_filter1d(
    input: Any,
    size: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Return the greatest of each window of `size` elements along one axis."""
    each = _windows.along(input, "maximum_filter", axis, size, origin, mode)
    return filtered(input, [each], cval, output)


@with_kernels
def maximum_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the greatest of each window of that `size`, or under the `footprint`."""
    passes = extremes(input, "maximum_filter", size, footprint, mode, origin, axes)
    return filtered(input, passes, cval, output)


def _morphology(x: Array, structure: Any, *window: Any) -> tuple[list[Pass], list[Pass]]:
    """Return the passes of the erosion and of the dilation."""
    if structure is not None:
        raise Declined
    dilation = map(mirrored, extremes(x, "maximum_filter", *window))
    return extremes(x, "minimum_filter", *window), list(dilation)


@with_kernels
def grey_erosion(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the least of each window. With a `structure`, it runs on the host."""
    erosion, _ = _morphology(input, structure, size, footprint, mode, origin, axes)
    return filtered(input, erosion, cval, output)


@with_kernels
def grey_dilation(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the greatest of each mirrored window. With a `structure`, it runs on the host."""
    _, dilation = _morphology(input, structure, size, footprint, mode, origin, axes)
    return filtered(input, dilation, cval, output)


@with_kernels
def grey_opening(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the dilation of the erosion."""
    erosion, dilation = _morphology(input, structure, size, footprint, mode, origin, axes)
    return filtered(filtered(input, erosion, cval, input.dtype), dilation, cval, output)


@with_kernels
def grey_closing(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the erosion of the dilation."""
    erosion, dilation = _morphology(input, structure, size, footprint, mode, origin, axes)
    return filtered(filtered(input, dilation, cval, input.dtype), erosion, cval, output)


def _difference(a: Array, b: Array) -> Array:
    return a ^ b if a.dtype.kind == "b" else a - b


@with_kernels
def morphological_gradient(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the dilation less the erosion."""
    if output != input.dtype:
        raise Declined
    erosion, dilation = _morphology(input, structure, size, footprint, mode, origin, axes)
    return filtered(input, dilation, cval, output) - filtered(input, erosion, cval, output)


@with_kernels
def white_tophat(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the input less its opening."""
    if output != input.dtype:
        raise Declined
    erosion, dilation = _morphology(input, structure, size, footprint, mode, origin, axes)
    opened = filtered(filtered(input, erosion, cval, output), dilation, cval, output)
    return _difference(input, opened)


@with_kernels
def black_tophat(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Sizes = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the closing less the input."""
    if output != input.dtype:
        raise Declined
    erosion, dilation = _morphology(input, structure, size, footprint, mode, origin, axes)
    closed = filtered(filtered(input, dilation, cval, output), erosion, cval, output)
    return _difference(closed, input)
