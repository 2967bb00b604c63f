"""NumPy's further views, splits and joins."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike

from .._api.creation import Order, as_array, as_arrays, asarray, in_order, is_column_major
from .._api.hosted import read
from .._api.manipulation import concat, flip, moveaxis, permute_dims, reshape
from .._core.array import Array
from .._core.dispatch import view
from .._core.dtypes import native_dtype
from .._ops import views

Sections = int | Sequence[int] | Array


def _with_axes(name: str, x: ArrayLike, count: int) -> Array:
    x = as_array(x)
    if x.ndim < count:
        raise ValueError(f"{name}: needs at least {count} axes, not the shape {x.shape}")
    return x


def reinterpret(x: Array, dtype: Any, cls: Any) -> Any:
    """Return `x.view(dtype, cls)`. With one of NumPy's classes, that is an array of NumPy's."""
    if isinstance(dtype, type) and issubclass(dtype, Array | np.ndarray):
        dtype, cls = None, dtype
    result = view(views.REINTERPRET, asarray(x), x.dtype if dtype is None else native_dtype(dtype))
    if cls not in (None, Array):
        return np.asarray(result).view(cls)
    return result[()] if x._scalar else result


def ravel(a: ArrayLike, order: Order = "C") -> Array:
    """Return the elements as a contiguous vector: a view, if they lie that way already."""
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


def vstack(tup: Sequence[ArrayLike], **options: Any) -> Array:
    """Join arrays along the first axis, with vectors as rows. The options are `concat`'s."""
    return concat([atleast_2d(x) for x in as_arrays("vstack", *tup)], 0, **options)


def hstack(tup: Sequence[ArrayLike], **options: Any) -> Array:
    """Join arrays along the second axis, or vectors end to end. The options are `concat`'s."""
    arrays = [atleast_1d(x) for x in as_arrays("hstack", *tup)]
    return concat(arrays, 0 if arrays and arrays[0].ndim == 1 else 1, **options)


def dstack(tup: Sequence[ArrayLike]) -> Array:
    """Join arrays along the third axis."""
    return concat([atleast_3d(x) for x in as_arrays("dstack", *tup)], 2)


def column_stack(tup: Sequence[ArrayLike]) -> Array:
    """Join arrays along the second axis, with vectors as columns."""
    arrays = as_arrays("column_stack", *tup)
    return concat([x if x.ndim > 1 else reshape(x, (x.size, 1)) for x in arrays], 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """Return `arr` with `values` joined on; without `axis`, both flattened."""
    return concat(as_arrays("append", arr, values), axis)


def array_split(ary: ArrayLike, indices_or_sections: Sections, axis: int = 0) -> list[Array]:
    """Return views of the parts between indices, or of a number of nearly equal parts."""
    x, cuts = as_array(ary), read(indices_or_sections)
    axis = normalize_axis_index(axis, x.ndim)
    if not np.ndim(cuts):
        if (count := int(cuts)) <= 0:
            raise ValueError(f"split: the number of sections must be positive, not {count}")
        each, longer = divmod(x.shape[axis], count)
        cuts = [i * each + min(i, longer) for i in range(1, count)]
    before = (slice(None),) * axis
    return [x[(*before, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None])]


def split(ary: ArrayLike, indices_or_sections: Sections, axis: int = 0) -> list[Array]:
    """Return views of the parts between indices, or of a number of equal parts."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        length = sum(part.shape[axis] for part in parts)
        raise ValueError(f"split: {length} does not divide into {len(parts)} equal parts")
    return parts


def vsplit(ary: ArrayLike, indices_or_sections: Sections) -> list[Array]:
    """Split along the first axis."""
    return split(_with_axes("vsplit", ary, 2), indices_or_sections, 0)


def hsplit(ary: ArrayLike, indices_or_sections: Sections) -> list[Array]:
    """Split along the second axis, or a vector along its only one."""
    x = _with_axes("hsplit", ary, 1)
    return split(x, indices_or_sections, min(1, x.ndim - 1))


def dsplit(ary: ArrayLike, indices_or_sections: Sections) -> list[Array]:
    """Split along the third axis."""
    return split(_with_axes("dsplit", ary, 3), indices_or_sections, 2)
