"""Minima, maxima and flat grey morphology. `with_kernels` says what each body is given."""

from typing import Any

from .._array.array import Array
from .._array.dtypes import DType
from .._context.errors import Declined
from ._calls import with_kernels
from ._windows import along, extremes, filtered, mirrored


@with_kernels
def minimum_filter1d(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the least of each window of `size` elements along one axis."""
    return filtered(x, [along(x, "minimum_filter", **line)], cval, dtype)


@with_kernels
def maximum_filter1d(x: Array, dtype: DType, cval: complex, **line: Any) -> Array:
    """Return the greatest of each window of `size` elements along one axis."""
    return filtered(x, [along(x, "maximum_filter", **line)], cval, dtype)


@with_kernels
def minimum_filter(x: Array, dtype: DType, cval: complex, **window: Any) -> Array:
    """Return the least of each window of that `size`, or under the `footprint`."""
    return filtered(x, extremes(x, "minimum_filter", **window), cval, dtype)


@with_kernels
def maximum_filter(x: Array, dtype: DType, cval: complex, **window: Any) -> Array:
    """Return the greatest of each window of that `size`, or under the `footprint`."""
    return filtered(x, extremes(x, "maximum_filter", **window), cval, dtype)


def _eroded(x: Array, dtype: DType, cval: complex, structure: Any, **window: Any) -> Array:
    if structure is not None:
        raise Declined
    return filtered(x, extremes(x, "minimum_filter", **window), cval, dtype)


def _dilated(x: Array, dtype: DType, cval: complex, structure: Any, **window: Any) -> Array:
    if structure is not None:
        raise Declined
    return filtered(x, map(mirrored, extremes(x, "maximum_filter", **window)), cval, dtype)


@with_kernels
def grey_erosion(x: Array, dtype: DType, **options: Any) -> Array:
    """Return the least of each window. With a `structure`, it runs on the host."""
    return _eroded(x, dtype, **options)


@with_kernels
def grey_dilation(x: Array, dtype: DType, **options: Any) -> Array:
    """Return the greatest of each mirrored window. With a `structure`, it runs on the host."""
    return _dilated(x, dtype, **options)


@with_kernels
def grey_opening(x: Array, dtype: DType, **options: Any) -> Array:
    """Return the dilation of the erosion."""
    return _dilated(_eroded(x, x.dtype, **options), dtype, **options)


@with_kernels
def grey_closing(x: Array, dtype: DType, **options: Any) -> Array:
    """Return the erosion of the dilation."""
    return _eroded(_dilated(x, x.dtype, **options), dtype, **options)


def _difference(a: Array, b: Array) -> Array:
    return a ^ b if a.dtype.kind == "b" else a - b


@with_kernels
def morphological_gradient(x: Array, dtype: DType, **options: Any) -> Array:
    """Return the dilation less the erosion."""
    if dtype != x.dtype:
        raise Declined
    return _dilated(x, dtype, **options) - _eroded(x, dtype, **options)


@with_kernels
def white_tophat(x: Array, dtype: DType, **options: Any) -> Array:
    """Return the input less its opening."""
    if dtype != x.dtype:
        raise Declined
    return _difference(x, _dilated(_eroded(x, dtype, **options), dtype, **options))


@with_kernels
def black_tophat(x: Array, dtype: DType, **options: Any) -> Array:
    """Return the closing less the input."""
    if dtype != x.dtype:
        raise Declined
    return _difference(_eroded(_dilated(x, dtype, **options), dtype, **options), x)
