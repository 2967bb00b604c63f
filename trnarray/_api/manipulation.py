"""Reshaping, joining and rearranging. Where NumPy gives a view, so do these."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from .._core.array import Array
from .._core.dispatch import apply, view
from .._ops import copy as ops
from .._ops import views
from .creation import (
    Order,
    Shape,
    as_array,
    as_arrays,
    as_shape,
    asarray,
    in_order,
    is_column_major,
)
from .hosted import on_host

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


def concat(
    arrays: Sequence[ArrayLike],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Array:
    """Join arrays along an existing axis; with None, join them flattened."""
    if out is not None or dtype is not None or casting != "same_kind":
        return on_host(np.concatenate, list(arrays), axis, out=out, dtype=dtype, casting=casting)
    return apply(ops.CONCAT, *arrays, axis=axis)


def stack(
    arrays: Sequence[ArrayLike],
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Array:
    """Join arrays of one shape along a new axis."""
    given = as_arrays("stack", *arrays)
    if len(shapes := {x.shape for x in given}) != 1:
        raise ValueError(f"stack: needs one or more arrays of the same shape, not {sorted(shapes)}")
    rows = [view(views.EXPAND_DIMS, x, (operator.index(axis),)) for x in given]
    return concat(rows, axis, out, dtype=dtype, casting=casting)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Return the slices of `x` along `axis`."""
    return tuple(moveaxis(x, axis, 0))


def expand_dims(x: ArrayLike, /, axis: Axes) -> Array:
    """Return a view with an axis of length 1 at each position in `axis`."""
    return view(views.EXPAND_DIMS, _viewable(x), _axes(axis))


def squeeze(x: ArrayLike, /, axis: Axes | None = None) -> Array:
    """Return a view without the given axes of length 1, or without all of them."""
    return view(views.SQUEEZE, _viewable(x), _axes(axis))


def flip(x: ArrayLike, /, axis: Axes | None = None) -> Array:
    """Return a view with the order reversed along the given axes, or along all of them."""
    return view(views.FLIP, _viewable(x), _axes(axis))


def moveaxis(x: ArrayLike, /, source: Axes, destination: Axes) -> Array:
    """Return a view with the axes in `source` moved to `destination`."""
    return view(views.MOVEAXIS, _viewable(x), as_shape(source), as_shape(destination))


def permute_dims(x: ArrayLike, /, axes: Sequence[int] | None = None) -> Array:
    """Return a view with the axes in the given order, or reversed."""
    return view(views.PERMUTE_DIMS, _viewable(x), _axes(axes))


def reshape(
    x: ArrayLike, /, shape: Shape, order: Order = "C", *, copy: bool | None = None
) -> Array:
    """Return the elements in a new shape, read in `order`: as a view, if the strides allow."""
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


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Repeat each element along `axis`, or of the flattened array."""
    if isinstance(repeats, Array) and repeats.dtype == np.uint64:
        repeats = asarray(repeats, np.int64)
    return apply(ops.REPEAT, x, repeats, axis=axis)


def roll(x: ArrayLike, /, shift: Axes, axis: Axes | None = None) -> Array:
    """Shift elements along the given axes, or along the flattened array, wrapping around."""
    x = as_array(x)
    axes = _axes(axis)
    if axes is not None:
        axes = tuple(normalize_axis_index(one, x.ndim, "roll") for one in axes)
    return apply(ops.ROLL, x, shift=as_shape(shift), axis=axes)


def tile(x: ArrayLike, /, reps: Shape) -> Array:
    """Repeat the whole array along each axis."""
    return apply(ops.TILE, x, reps=as_shape(reps))
