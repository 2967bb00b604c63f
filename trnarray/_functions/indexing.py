"""Indexing, with all of NumPy's rules."""

import operator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.convert import adopt
from .._context.context import CONTEXT
from .._context.errors import Declined
from .._ops.copy import operations as copy
from .._ops.copy import views
from .._ops.gather import operations as gather
from .._schedule.dispatch import apply, view
from .hosted import composed, on_host

_BASIC = frozenset([int, slice, type(None), type(...)])


def _is_integer(item: Any) -> bool:
    """Return whether `item` is a scalar whose value can be read, so that it selects a view."""
    is_scalar = isinstance(item, Array) and item._scalar and item.dtype.kind in "iu"
    return is_scalar and not CONTEXT.get().tracer


def _split(key: Any) -> tuple[tuple[Any, ...], list[Any]]:
    """Return `key` as a tuple with `SLOT` for each index array, and those arrays."""
    items = key if isinstance(key, tuple) else (key,)
    if _BASIC.issuperset(map(type, items)):
        return items, []
    template, indices = [], []
    for item in items:
        if isinstance(item, np.integer) or _is_integer(item):
            item = operator.index(item)
        elif isinstance(item, list | tuple | range | bool) or hasattr(item, "__array__"):
            is_empty_list = isinstance(item, list | tuple | range) and not np.size(item)
            indices.append(np.asarray(item, np.intp) if is_empty_list else item)
            item = gather.SLOT
        template.append(item)
    return tuple(template), indices


def _region(x: Array, key: tuple[Any, ...]) -> Array:
    """Return the view that a basic index selects; the ellipsis keeps a single element a view."""
    return view(views.INDEX, x, key if ... in key else (*key, ...))


def getitem(x: Array, key: Any) -> Array:
    """Return `x[key]`."""
    key, indices = _split(key)
    if indices:
        return apply(gather.GATHER, x, *indices, key=key)
    part = _region(x, key)
    if part.ndim or ... in key:
        return apply(copy.COPY, part) if x._scalar else part
    if part._storage.host_is_current:
        return adopt(part._view.copy(), part.device, scalar=True)
    return apply(copy.COPY, part)._as_scalar(True)


def setitem(x: Array, key: Any, value: Any) -> None:
    """Do `x[key] = value`."""
    key, indices = _split(key)
    if isinstance(value, list | tuple):  # Python numbers are checked against the dtype.
        value = np.asarray(value, x.dtype)
    if indices:
        apply(gather.SCATTER, value, *indices, key=key, out=x)
        return
    part = _region(x, key)
    # `x[i] += y` ends by assigning a view to itself.
    if not (isinstance(value, Array) and _is_same_view(part, value)):
        apply(copy.ASSIGN, value, out=part)


def _is_same_view(x: Array, y: Array) -> bool:
    return (
        x._storage is y._storage
        and x._view.base is y._view.base
        and x._view.flags.writeable
        and x._view.__array_interface__ == y._view.__array_interface__
    )


def take(
    x: ArrayLike,
    /,
    indices: ArrayLike,
    axis: int | None = None,
    out: Any = None,
    mode: Literal["raise", "wrap", "clip"] = "raise",
) -> Array:
    """Return the elements at `indices` along `axis`, or of the flattened array."""
    if out is not None or mode != "raise":
        return on_host(np.take, x, indices, axis, out=out, mode=mode)
    if isinstance(indices, list | tuple) and not np.size(indices):
        indices = np.asarray(indices, np.intp)
    return apply(gather.TAKE, x, indices, axis=axis)


def take_along_axis(x: ArrayLike, /, indices: ArrayLike, axis: int | None = -1) -> Array:
    """Return, for each line of `x` along `axis`, its elements at the matching line of `indices`."""
    return apply(gather.TAKE_ALONG_AXIS, x, indices, axis=axis)


@composed
def copyto(dst: Any, src: Any, casting: Any = "same_kind") -> None:
    """Copy `src`, broadcast, into `dst`."""
    is_ours = isinstance(dst, Array) and isinstance(src, Array)
    if not is_ours or not np.can_cast(src.dtype, dst.dtype, casting):
        raise Declined
    dst[...] = src
