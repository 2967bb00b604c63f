"""NumPy's further views, splits and joins."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.base import directly
from .._context.errors import Declined
from .._ops.copy import operations as ops
from .._ops.copy import views
from .._schedule.dispatch import apply, view
from .conversion import (
    Order,
    Shape,
    as_array,
    as_arrays,
    as_shape,
    asarray,
)
from .creation import full
from .hosted import by_numpy, composed, on_host, read
from .manipulation import (
    Axes,
    _axes,
    _with_axes,
    atleast_1d,
    atleast_2d,
    atleast_3d,
    moveaxis,
    reshape,
)

Sections = int | Sequence[int] | Array
MAX_EMPTY_PARTS = 1_000_000


def _listed(name: str, arrays: Sequence[ArrayLike]) -> list[Array]:
    if not hasattr(arrays, "__getitem__"):
        kind = type(arrays).__name__
        raise TypeError(f"{name}: the arrays to stack must be in a list or a tuple, not a {kind}")
    return as_arrays(name, *arrays)


def vstack(tup: Sequence[ArrayLike], **options: Any) -> Array:
    """Join arrays along the first axis, with vectors as rows. The options are `concat`'s."""
    if (small := directly(np.vstack, (tup,), options, 16)) is not NotImplemented:
        return small
    return concat([atleast_2d(x) for x in _listed("vstack", tup)], 0, **options)


def hstack(tup: Sequence[ArrayLike], **options: Any) -> Array:
    """Join arrays along the second axis, or vectors end to end. The options are `concat`'s."""
    if (small := directly(np.hstack, (tup,), options, 16)) is not NotImplemented:
        return small
    arrays = [atleast_1d(x) for x in _listed("hstack", tup)]
    return concat(arrays, 0 if arrays and arrays[0].ndim == 1 else 1, **options)


def dstack(tup: Sequence[ArrayLike]) -> Array:
    """Join arrays along the third axis."""
    return concat([atleast_3d(x) for x in _listed("dstack", tup)], 2)


def column_stack(tup: Sequence[ArrayLike]) -> Array:
    """Join arrays along the second axis, with vectors as columns."""
    if (small := directly(np.column_stack, (tup,), None, 16)) is not NotImplemented:
        return small
    arrays = _listed("column_stack", tup)
    return concat([x if x.ndim > 1 else reshape(x, (x.size, 1)) for x in arrays], 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """Return `arr` with `values` joined on; without `axis`, both flattened."""
    if (small := directly(np.append, (arr, values, axis))) is not NotImplemented:
        return small
    return concat(as_arrays("append", arr, values), axis)


def array_split(ary: ArrayLike, indices_or_sections: Sections, axis: int = 0) -> list[Array]:
    """Return views of the parts between indices, or of a number of nearly equal parts."""
    x, cuts = as_array(ary), read(indices_or_sections)
    axis = normalize_axis_index(axis, x.ndim)
    if not np.ndim(cuts):
        if (count := int(cuts)) <= 0:
            raise ValueError(f"split: the number of sections must be positive, not {count}")
        if count > max(x.shape[axis], MAX_EMPTY_PARTS):
            raise ValueError(
                f"split: {count} parts of {x.shape[axis]} elements would be mostly empty; "
                f"the limit is {MAX_EMPTY_PARTS}"
            )
        each, longer = divmod(x.shape[axis], count)
        cuts = [i * each + min(i, longer) for i in range(1, count)]
    before = (slice(None),) * axis
    return [x[(*before, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None])]


def split(ary: ArrayLike, indices_or_sections: Sections, axis: int = 0) -> list[Array]:
    """Return views of the parts between indices, or of a number of equal parts."""
    x, count = as_array(ary), read(indices_or_sections)
    length = x.shape[normalize_axis_index(axis, x.ndim)]
    if not np.ndim(count) and count > 0 and length % count:
        raise ValueError(f"split: {length} does not divide into {count} equal parts")
    return array_split(x, count, axis)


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
    if (small := directly(np.concatenate, (arrays, axis), None, 4)) is not NotImplemented:
        return small
    if not hasattr(arrays, "__getitem__"):
        _listed("concat", arrays)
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
    if (
        out is dtype is None
        and (small := directly(np.stack, (arrays, axis), None, 16)) is not NotImplemented
    ):
        return small
    given = _listed("stack", arrays)
    if not given:
        raise ValueError("stack: need at least one array")
    if len(shapes := {x.shape for x in given}) != 1:
        raise ValueError(f"stack: the arrays must have the same shape, not {sorted(shapes)}")
    rows = [view(views.EXPAND_DIMS, x, (operator.index(axis),)) for x in given]
    return concat(rows, axis, out, dtype=dtype, casting=casting)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Return the slices of `x` along `axis`."""
    return tuple(moveaxis(x, axis, 0))


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Repeat each element along `axis`, or of the flattened array."""
    if isinstance(repeats, Array) and repeats.dtype == np.uint64:
        repeats = asarray(repeats, np.int64)
    elif isinstance(repeats, np.signedinteger):
        repeats = int(repeats)
    return apply(ops.REPEAT, x, repeats, axis=axis)


def roll(x: ArrayLike, /, shift: Axes, axis: Axes | None = None) -> Array:
    """Shift elements along the given axes, or along the flattened array, wrapping around."""
    if (small := directly(np.roll, (x, shift, axis))) is not NotImplemented:
        return small
    x = as_array(x)
    axes = _axes(axis)
    if axes is not None:
        axes = tuple(normalize_axis_index(one, x.ndim, "roll") for one in axes)
    return apply(ops.ROLL, x, shift=as_shape(shift), axis=axes)


def tile(x: ArrayLike, /, reps: Shape) -> Array:
    """Repeat the whole array along each axis."""
    return apply(ops.TILE, x, reps=as_shape(reps))


def _borders(mode: str, length: int, before: int, after: int) -> tuple[slice, slice]:
    """Return the slices of an axis that are repeated before it and after it."""
    if mode == "edge":
        return slice(1), slice(-1, None)
    skipped = int(mode == "reflect")
    if max(before, after) + skipped > length:
        raise Declined
    if mode == "wrap":
        return slice(length - before, None), slice(after)
    last = length - 1 - skipped
    return slice(before + skipped - 1, 0 if skipped else None, -1), slice(
        last, last - after if last >= after else None, -1
    )


@composed
def pad(
    array: ArrayLike, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None
) -> Array:
    """Return the array with a border.

    The device makes one of a constant, of the edges, or of one reflection or wrapping.
    """
    x, widths = as_array(array), np.asarray(pad_width)
    if not x.ndim or widths.dtype.kind != "i" or np.any(widths < 0) or np.ndim(constant_values):
        raise Declined
    is_copied = mode in ("edge", "wrap", "reflect", "symmetric") and constant_values is None
    if mode != "constant" and not (is_copied and x.size):
        raise Declined
    sides = list(zip(np.broadcast_to(widths, (x.ndim, 2)).tolist(), x.shape, strict=True))
    sources = [_borders(mode, n, *pair) for pair, n in sides] if is_copied else []
    order: Order = "F" if x.flags.fnc else "C"
    shape = [sum(pair) + n for pair, n in sides]
    filler = 0 if constant_values is None else constant_values
    result = full(shape, filler, x.dtype, order, device=x.device)
    inside = tuple(slice(before, before + n) for (before, _), n in sides)
    result[inside] = x
    for axis, parts in enumerate(sources):
        lines = moveaxis(result[(..., *inside[axis + 1 :])], axis, 0)
        places = lines[: inside[axis].start], lines[inside[axis].stop :]
        for place, part in zip(places, parts, strict=True):
            if place.size:
                place[...] = lines[inside[axis]][part]
    return result


def block(arrays: Any) -> Array:
    """Join nested lists of arrays into one. It runs on the host."""
    return by_numpy(np.block, arrays)


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Array:
    """Return `arr` without the slices at some indices. It runs on the host."""
    return by_numpy(np.delete, arr, obj, axis)


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    """Return `arr` with `values` put before some indices. It runs on the host."""
    return by_numpy(np.insert, arr, obj, values, axis)


def resize(a: ArrayLike, new_shape: Shape) -> Array:
    """Return the elements of `a`, repeated or cut to fill a new shape. It runs on the host."""
    return by_numpy(np.resize, a, new_shape)


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: int | None = None) -> Array:
    """Return an array without the zeros at its ends. It runs on the host."""
    return by_numpy(np.trim_zeros, filt, trim, axis)
