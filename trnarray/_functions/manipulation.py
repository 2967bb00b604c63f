"""Reshaping, joining and rearranging. Where NumPy gives a view, so do these."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.base import directly
from .._array.dtypes import is_held
from .._ops.copy import views
from .._schedule.dispatch import view
from .conversion import (
    Order,
    Shape,
    as_array,
    as_arrays,
    as_shape,
    asarray,
    in_order,
    is_column_major,
)

Axes = int | Sequence[int]


def _viewable(x: ArrayLike) -> Array:
    """Return `x` as an array that may be viewed. A scalar owns its value, so it is copied."""
    x = as_array(x)
    return asarray(x) if x._scalar else x


def _axes(axis: Axes | None) -> tuple[int, ...] | None:
    return None if axis is None else as_shape(axis)


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """Return the shape that all of `shapes` broadcast to."""
    return np.broadcast_shapes(*shapes)


def broadcast_to(x: ArrayLike, /, shape: Shape, subok: bool = False) -> Array:
    """Return a read-only view of `x`, repeated to `shape`."""
    return view(views.BROADCAST_TO, _viewable(x), as_shape(shape))


def broadcast_arrays(*arrays: ArrayLike, subok: bool = False) -> tuple[Array, ...]:
    """Return views of the arrays, all of one shape."""
    given = as_arrays("broadcast_arrays", *arrays)
    shape = broadcast_shapes(*(x.shape for x in given))
    return tuple(_viewable(x) if x.shape == shape else broadcast_to(x, shape) for x in given)


def expand_dims(x: ArrayLike, /, axis: Axes) -> Array:
    """Return a view with an axis of length 1 at each position in `axis`."""
    return view(views.EXPAND_DIMS, _viewable(x), _axes(axis))


def squeeze(x: ArrayLike, /, axis: Axes | None = None) -> Array:
    """Return a view without the given axes of length 1, or without all of them."""
    return view(views.SQUEEZE, _viewable(x), _axes(axis))


def flip(x: ArrayLike, /, axis: Axes | None = None) -> Array:
    """Return a view with the order reversed along the given axes, or along all of them."""
    if (small := directly(np.flip, (x, axis))) is not NotImplemented:
        return small
    return view(views.FLIP, _viewable(x), _axes(axis))


def moveaxis(x: ArrayLike, /, source: Axes, destination: Axes) -> Array:
    """Return a view with the axes in `source` moved to `destination`."""
    if (small := directly(np.moveaxis, (x, source, destination))) is not NotImplemented:
        return small
    return view(views.MOVEAXIS, _viewable(x), as_shape(source), as_shape(destination))


def permute_dims(x: ArrayLike, /, axes: Sequence[int] | None = None) -> Array:
    """Return a view with the axes in the given order, or reversed."""
    return view(views.PERMUTE_DIMS, _viewable(x), _axes(axes))


def axes_in_memory(x: Array) -> list[int] | None:
    """Return the axes of a new array like `x` from the outermost in, or None if it is row-major."""
    if x.flags.c_contiguous:
        return None
    if x.flags.f_contiguous:
        return list(range(x.ndim))[::-1]
    axes = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    return None if axes == sorted(axes) else axes


def reshape(
    x: ArrayLike, /, shape: Shape, order: Order = "C", *, copy: bool | None = None
) -> Array:
    """Return the elements in a new shape, read in `order`: as a view, if the strides allow."""
    if (
        order == "C"
        and copy is None
        and (small := directly(np.ndarray.reshape, (x, shape))) is not NotImplemented
    ):
        return small
    x, shape = _viewable(x), as_shape(shape)
    if order != "C" and is_column_major(order, x):
        return permute_dims(reshape(permute_dims(x), shape[::-1], copy=copy))
    if not copy:
        try:
            return view(views.RESHAPE, x, shape)
        except ValueError:
            if copy is False:
                raise
    return view(views.RESHAPE, in_order(x, "C", copy=True), shape)


def _with_axes(name: str, x: ArrayLike, count: int) -> Array:
    x = as_array(x)
    if x.ndim < count:
        raise ValueError(f"{name}: needs at least {count} axes, not the shape {x.shape}")
    return x


def reinterpret(x: Array, dtype: Any, cls: Any) -> Any:
    """Return `x.view(dtype, cls)`. With a class or dtype that is not ours, it is NumPy's array."""
    if isinstance(dtype, type) and issubclass(dtype, Array | np.ndarray):
        dtype, cls = None, dtype
    dtype = x.dtype if dtype is None else np.dtype(dtype)
    if not is_held(dtype):
        records = np.asarray(x).view(dtype, np.ndarray if cls in (None, Array) else cls)
        return records[()] if x._scalar else records
    result = view(views.REINTERPRET, asarray(x), dtype)
    if cls not in (None, Array):
        return np.asarray(result).view(cls)
    return result[()] if x._scalar else result


def set_shape(x: Array, shape: Shape) -> None:
    """Do `x.shape = shape`."""
    reshaped = reshape(x, shape)
    if x.size and not x._scalar and not np.may_share_memory(reshaped._view, x._view):
        raise AttributeError("this shape needs a copy: use x = x.reshape(...)")
    x._become(reshaped)


def ravel(a: ArrayLike, order: Order = "C") -> Array:
    """Return the elements as a contiguous vector: a view, if they lie that way already."""
    if (small := directly(np.ravel, (a, order))) is not NotImplemented:
        return small
    x = as_array(a)
    if order == "K":
        x = permute_dims(x, sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis])))
    elif is_column_major(order, x):
        x = permute_dims(x)
    return reshape(in_order(x, "C"), -1)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Return a view with two axes exchanged."""
    x = as_array(a)
    first, second = normalize_axis_tuple((axis1, axis2), x.ndim, allow_duplicate=True)
    axes = list(range(x.ndim))
    axes[first], axes[second] = second, first
    return permute_dims(x, axes)


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """Return a view with `axis` moved to lie before the axis `start`."""
    x = as_array(a)
    axis = normalize_axis_index(axis, x.ndim)
    start = start if start == x.ndim else normalize_axis_index(start, x.ndim)
    return moveaxis(x, axis, start - (axis < start))


def flipud(m: ArrayLike) -> Array:
    """Return a view with the rows in reverse order."""
    return flip(_with_axes("flipud", m, 1), 0)


def fliplr(m: ArrayLike) -> Array:
    """Return a view with the columns in reverse order."""
    return flip(_with_axes("fliplr", m, 2), 1)


def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """Return a view turned `k` times by a right angle, from the first of `axes` to the second."""
    x = _with_axes("rot90", m, 2)[...]
    first, second = normalize_axis_tuple(axes, x.ndim, "axes")
    for _ in range(k % 4):
        x = swapaxes(flip(x, second), first, second)
    return x


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a read-only view of a diagonal, which becomes the last axis."""
    return view(views.DIAGONAL, as_array(a), *map(operator.index, (offset, axis1, axis2)))


def _at_least(arrays: Sequence[ArrayLike], keys: Sequence[Any]) -> Any:
    """Index each array that has too few axes by the key for that number."""
    results = tuple(x[keys[x.ndim]] if x.ndim < len(keys) else x for x in map(as_array, arrays))
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: ArrayLike) -> Any:
    """Return each argument as an array with at least one axis."""
    return _at_least(arys, [None])


def atleast_2d(*arys: ArrayLike) -> Any:
    """Return each argument as an array with at least two axes. A vector becomes a row."""
    return _at_least(arys, [(None, None), None])


def atleast_3d(*arys: ArrayLike) -> Any:
    """Return each argument as an array with at least three axes."""
    return _at_least(arys, [(None, None, None), (None, ..., None), (..., None)])
