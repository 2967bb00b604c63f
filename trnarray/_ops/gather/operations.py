"""Reading and writing at indices that are data, and finding the elements that are not zero.

A `key` is an index tuple with `SLOT` in the place of each index array, and the arrays follow as
operands.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._array.array import Array
from ..._array.convert import adopt
from ..._array.dtypes import Values
from ..._context.errors import Invalid
from ..._schedule import routes
from ..._schedule.op import Op, Sample, Sampler, broadcast_elements, elements
from ..copy import runs
from ..copy.operations import as_operand, cast, checked, element_of, reshaped
from ..elementwise import fused
from . import host, rows
from .keys import SLOT as SLOT
from .keys import Selection, moved, select
from .masks import MOST_PARTS, Marks


def _integers(index: Any) -> Array:
    array = as_operand(index)
    if array.dtype.kind not in "iu":
        raise Invalid("indices must be integers")
    return array


def _has_short_rows(selection: Selection) -> bool:
    return math.prod(selection.rest) * runs.units(selection.view)[1] <= MOST_PARTS


def _gather(x: Array, *indices: Any, key: tuple[Any, ...]) -> Array:
    selection = select(x, indices, key)
    view, mask = selection.view, selection.mask
    if mask is None or not _has_short_rows(selection):
        return selection.picked(selection.integers(), are_valid=mask is not None)
    inner = sorted(range(mask.ndim, view.ndim), key=lambda axis: -abs(view.strides[axis]))
    packed = Marks(mask).pack(moved(view, inner, range(mask.ndim, view.ndim)))
    packed = moved(packed, range(1, packed.ndim), [axis - mask.ndim + 1 for axis in inner])
    return moved(packed, [0], [selection.place])


def _flattened(x: Any, axis: int | None) -> tuple[Array, int]:
    x = as_operand(x)
    if axis is None or not x.ndim:
        x = reshaped(x, (x.size,))
    with checked():
        return x, normalize_axis_index(operator.index(axis or 0), x.ndim)


def _take(x: Any, indices: Any, *, axis: int | None) -> Array:
    (x, axis), index = _flattened(x, axis), _integers(indices)
    result = rows.pick(moved(x, [axis], [0]), [index])
    result = moved(result, range(index.ndim), range(axis, axis + index.ndim))
    return result if runs.is_run(result) else runs.copied(result)


def _take_along_axis(x: Any, indices: Any, *, axis: int | None) -> Array:
    index = _integers(indices)
    source, at = _flattened(x, axis)
    if index.ndim != source.ndim or (axis is not None and not np.ndim(x)):
        raise Invalid("the indices need as many axes as the array")
    grids = [adopt(grid, source.device) for grid in np.indices(source.shape, np.int32, sparse=True)]
    grids[at] = index
    return Selection(source, grids, 0).picked(grids, are_valid=False)


def replaced(mask: fused.Value, new: fused.Value, old: fused.Value) -> fused.Value:
    """Return `new` where `mask` holds, and elsewhere the very bits of `old`, even of a NaN."""
    from ..elementwise.fused import storage  # The number types load on first use.

    new = new.astype(old.dtype)
    if old.dtype.itemsize >= 8:  # A choice is made bit by bit only between packed numbers.
        words = storage.to_tiles(old.dtype, new.lanes)
        new = fused.Value(old.dtype, storage.from_tiles(old.dtype, words))
    return fused.where(mask, new, old)


def _scatter(value: Any, *indices: Any, key: tuple[Any, ...], out: Array) -> None:
    selection = select(out, indices, key)
    view, mask = selection.view, selection.mask
    if not isinstance(value, Array):
        value = element_of(value, out.dtype)[()]
    if mask is not None and mask.ndim == out.ndim == view.ndim and value.ndim > 1:
        raise Invalid("a mask of every axis takes a scalar or a vector")
    if mask is not None and selection.expected(value) is None:  # Every mark gets the same row.
        if isinstance(value, Array) and value.ndim:
            value = routes.restride(selection.spread(value, (1,)), lambda row: row[0, ...])
        trailing = (..., *[None] * len(selection.rest))
        mask = routes.restride(mask, lambda values: values[trailing])
        fused.evaluate(replaced, mask, value, view, out=view)
        return
    value = cast(as_operand(value), out.dtype)
    if mask is not None and _has_short_rows(selection):
        marks = Marks(mask, selection.expected(value))
        marks.unpack(selection.spread(value, (marks.count,)), view)
        return
    integers = selection.integers(value)
    shape = rows.common_shape(integers)
    if value.ndim and not (shape or selection.rest):
        raise Invalid("whether one element takes a sequence is for NumPy to say")
    rows.put(selection.spread(value, shape), view, integers, are_valid=mask is not None)


def _nonzero(x: Any) -> tuple[Array, ...]:
    x = as_operand(x)
    if not x.ndim:
        raise Invalid("a scalar has no indices")
    return Marks(x).indices()


def _flatnonzero(x: Any) -> Array:
    return Marks(as_operand(x)).positions()


def _compress(condition: Any, x: Any, *, axis: int | None) -> Array:
    mask, (x, axis) = as_operand(condition), _flattened(x, axis)
    if mask.ndim != 1:
        raise Invalid("the condition must be a vector")
    if mask.size > (length := x.shape[axis]):
        if Marks(routes.restride(mask, lambda values: values[length:]), assume=0).count:
            raise Invalid("the condition is true beyond the end of the axis")
        mask = routes.restride(mask, lambda values: values[:length])
    key = (*[slice(None)] * axis, slice(mask.size))
    x, mask = routes.restride(x, lambda values: values[key]), cast(mask, np.dtype(bool))
    lines = math.prod(x.shape[:axis])
    if lines <= 1:
        return routes.dense(_gather(x, mask, key=(*key[:-1], SLOT)))
    # Repeated for each line, the mask packs the result in row-major order.
    mask = routes.restride(mask, lambda values: np.broadcast_to(values, x.shape[: axis + 1]))
    packed = routes.dense(_gather(x, mask, key=(SLOT,)))
    count = packed.shape[0] // lines  # Only in a rehearsal is anything left over.
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    return routes.restride(packed, lambda values: values[: count * lines].reshape(shape))


def _extract(condition: Any, x: Any) -> Array:
    return _compress(_flattened(condition, None)[0], x, axis=None)


def selected_elements(x: Any, *indices: Any, key: tuple[Any, ...]) -> float:
    """The host's work follows what is picked, not what it is picked from.

    Following an index, or branching on a mark, takes as long as copying two elements.
    """
    if any(np.result_type(getattr(index, "dtype", bool)).kind == "b" for index in indices):
        return elements(x) + 2 * elements(*indices)
    axes = [at for at, item in enumerate(key) if item is SLOT]
    if ... in key:
        axes = [at - len(key) if at > key.index(...) else at for at in axes]
    lengths = [x.shape[at] for at in axes if -x.ndim <= at < x.ndim]
    return broadcast_elements(*indices) * (2 + x.size / max(1, math.prod(lengths)))


def _scanned_elements(x: Any) -> float:
    """NumPy has a quick loop for a vector of booleans."""
    return getattr(x, "size", 1) / (4 if getattr(x, "ndim", 0) == 1 and x.dtype == bool else 1)


def _taken_elements(x: Any, indices: Any, *, axis: int | None) -> float:
    shape = getattr(x, "shape", ())
    if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
        return elements(indices)
    return elements(indices) * math.prod(shape) / max(1, shape[axis])


def _rows(make: Sampler) -> Values:
    return make.rng.permutation(make.n)


def _assignment(make: Sampler) -> Sample:
    """Elements go to random places, of which some repeat."""
    places = make.rng.integers(0, make.n**2, make.n**2)
    return (make(make.n**2), places), {"key": (SLOT,), "out": make(make.n**2)}


def _marks(make: Sampler, *shape: int) -> Values:
    return make.rng.random(shape) < 0.5


GATHER = Op(
    "indexing by arrays",
    host.gather,
    _gather,
    work=selected_elements,
    sample=lambda make: ((make(), _rows(make)), {"key": (SLOT,)}),
)
SCATTER = Op(
    "assignment by arrays",
    host.scatter,
    _scatter,
    work=lambda value, *indices, key, out: selected_elements(out, *indices, key=key),
    sample=_assignment,
    overwrites=False,
    numbers_are_data=True,
)
TAKE = Op(
    "take",
    np.take,
    _take,
    work=_taken_elements,
    sample=lambda make: ((make(), _rows(make)), {"axis": 0}),
)
TAKE_ALONG_AXIS = Op(
    "take_along_axis",
    np.take_along_axis,
    _take_along_axis,
    work=lambda x, indices, axis: elements(indices),
    sample=lambda make: ((make(), np.tile(_rows(make), (make.n, 1))), {"axis": 1}),
)
NONZERO = Op(
    "nonzero",
    np.nonzero,
    _nonzero,
    work=_scanned_elements,
    sample=lambda make: ((make() * _marks(make, make.n, make.n),), {}),
)
FLATNONZERO = Op(
    "flatnonzero",
    np.flatnonzero,
    _flatnonzero,
    sample=lambda make: ((make() * _marks(make, make.n, make.n),), {}),
)
EXTRACT = Op(
    "extract",
    np.extract,
    _extract,
    sample=lambda make: ((_marks(make, make.n, make.n), make()), {}),
)
COMPRESS = Op(
    "compress",
    np.compress,
    _compress,
    work=lambda condition, x, axis: elements(x),
    sample=lambda make: ((_marks(make, make.n**2), make()), {"axis": None}),
)
