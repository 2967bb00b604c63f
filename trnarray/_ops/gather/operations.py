"""Reading and writing at indices that are data.

A `key` is an index tuple with `SLOT` in the place of each index array, and the arrays follow as
operands.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._array.array import Array
from ..._array.convert import adopt
from ..._array.dtypes import Values
from ..._context.errors import Declined, Invalid
from ..._runtime import costs
from ..._schedule import routes
from ..._schedule.op import Op, Sampler, elements
from ..copy import runs
from ..copy.operations import as_operand, checked, element_of, reshaped
from ..elementwise import fused

SLOT = "array"

_LANES = 256  # The partitions of both cores.
_GATHERED_RUN_SECONDS = 12.5e-9  # GpSimd makes a descriptor for each run of a gathered row.
_LOCATE_CYCLES = 45
_FEW_INDICES = 1 << 15
_SPARSE_SHARE = 128  # Below this share of an array, strided rows are read where they lie.


def _filled(key: tuple[Any, ...], indices: tuple[Any, ...]) -> tuple[Any, ...]:
    arrays = iter(indices)
    return tuple(next(arrays) if item is SLOT else item for item in key)


def _gather_on_host(x: Values, *indices: Values, key: tuple[Any, ...]) -> Any:
    return x[_filled(key, indices)]


def _scatter_on_host(value: Any, *indices: Values, key: tuple[Any, ...], out: Values) -> None:
    out[_filled(key, indices)] = value


def _is_checked_on_host(index: Array) -> bool:
    """Return whether the host can look at the indices in less time than a wait for the device."""
    return index._storage.host_is_current and index.size <= _FEW_INDICES


def _row(x: Array, lead: int) -> tuple[int, int, int] | None:
    """Return the length, stride and element units of what follows `lead` axes, if it is a line."""
    unit, parts, _ = runs.units(x)
    first: Any = (*[0] * lead, ...)
    try:
        line = x._view[first].reshape(-1, copy=False)
    except ValueError:
        return None
    stride = line.strides[0] // unit if line.size > 1 else parts
    return (line.size, stride, parts) if stride > 0 else None


def _offsets(x: Array, indices: Sequence[Array], shape: tuple[int, ...], count: int) -> Array:
    """Return where the rows start, in units. Raise `Invalid` if an index is out of range."""
    offsets, faults = routes.empty((count,), np.int32), routes.empty((_LANES,), np.int32)
    unit, _, start = runs.units(x)
    is_checked = all(map(_is_checked_on_host, indices))
    for axis, index in enumerate(indices):
        length, stride = x.shape[axis], x._view.strides[axis] // unit
        if is_checked and not -length <= int(index._view.min()) <= int(index._view.max()) < length:
            raise Invalid("an index is out of range")
        index = routes.restride(index, lambda values: np.broadcast_to(values, shape))
        index = index if routes.is_dense(index) else runs.copied(index)
        params = np.array([0, 0, -index.size, length, -length, stride, start], np.int32)
        constants = index.dtype.itemsize, index.dtype.kind == "i", count, axis == 0
        reads = index, routes.constant(params)
        seconds = costs.KERNEL_SECONDS + count * _LOCATE_CYCLES / costs.VECTOR_ELEMENTS_PER_SECOND
        routes.launch("gather.locate", [offsets, faults], reads, *constants, seconds=seconds)
    if not is_checked and routes.wait_for(faults, assume=0).any():
        raise Invalid("an index is out of range")
    return offsets


def _pick_rows(x: Array, indices: Sequence[Array], axes: Sequence[int], place: int) -> Array:
    """Index `axes` by integer arrays, whose common shape goes to axis `place`."""
    with checked():
        shape = np.broadcast_shapes(*(index.shape for index in indices))
    lead, picked = len(axes), math.prod(shape)
    x = routes.restride(x, lambda values: np.moveaxis(values, axes, range(lead)))
    rest = x.shape[lead:]
    moves = range(len(shape)), range(place, place + len(shape))
    final = (*rest[:place], *shape, *rest[place:])
    if not x.size or not picked:
        if any(index.size for index in indices) or not all(x.shape[:lead]):
            raise Invalid("whether an empty array can be indexed is for NumPy to say")
        return routes.empty(final, x.dtype)
    row = _row(x, lead)
    is_strided = row is not None and row[1] != row[2]
    packs = row is None or (is_strided and _SPARSE_SHARE * picked > math.prod(x.shape[:lead]))
    turns = place > 0 and picked > 1 and math.prod(rest[:place]) > 1
    source, result = runs.copied(x) if packs else x, routes.empty((*shape, *rest), x.dtype)
    count = min(runs.rounded_up(picked), 4 * result._storage.words // (result.nbytes // picked))
    reads = source, _offsets(source, indices, shape, count), routes.constant(np.zeros(3, np.int32))
    descriptors = picked * (math.prod(rest) if is_strided and not packs else 1)
    seconds = max(runs.stream_seconds(2 * result.nbytes), descriptors * _GATHERED_RUN_SECONDS)
    constants = runs.units(x)[0], count, _row(source, lead)
    routes.launch("gather.rows", [result], reads, *constants, seconds=seconds)
    result = routes.restride(result, lambda values: np.moveaxis(values, *moves))
    return runs.copied(result) if turns else result


def _integers(index: Any) -> Array:
    array = as_operand(index)
    if array.dtype.kind == "b":
        raise Declined("the shape of the result depends on the values")
    if array.dtype.kind not in "iu":
        raise Invalid("indices must be integers")
    return array


def _basic_view(x: Array, key: tuple[Any, ...], spans: Sequence[int]) -> tuple[Array, list[int]]:
    """Apply all of `key` but its arrays, which span so many axes. Return where each starts."""
    widths = iter(spans)
    items = [[slice(None)] * next(widths) if item is SLOT else [item] for item in key]
    flat = [item for group in items for item in group]
    with checked():
        view = routes.restride(x, lambda values: values[(*flat, *[...] * (... not in flat))])
    skipped = x.ndim - sum(item is not None and item is not ... for item in flat)
    axes, axis = [], 0
    for item, group in zip(key, items, strict=True):
        axes += [axis] * (item is SLOT)
        axis += skipped if item is ... else sum(s is None or isinstance(s, slice) for s in group)
    return view, axes


def _gather(x: Array, *indices: Any, key: tuple[Any, ...]) -> Array:
    arrays = [_integers(index) for index in indices]
    view, axes = _basic_view(x, key, [1] * len(arrays))
    # Beside arrays, integers count as arrays too. Unless all stand together, their axes go first.
    advanced = [
        at for at, item in enumerate(key) if not isinstance(item, slice | type(None) | type(...))
    ]
    together = advanced[-1] - advanced[0] < len(advanced)
    return _pick_rows(view, arrays, axes, axes[0] if together else 0)


def _flattened(x: Any, axis: int | None) -> tuple[Array, int]:
    x = as_operand(x)
    if axis is None or not x.ndim:
        if not runs.is_run(x) and x.ndim > 1:
            raise Declined("no kernel indexes a strided array as if it were flat")
        x = reshaped(x, (x.size,))
    with checked():
        return x, normalize_axis_index(operator.index(axis or 0), x.ndim)


def _take(x: Any, indices: Any, *, axis: int | None) -> Array:
    x, axis = _flattened(x, axis)
    return _pick_rows(x, [_integers(indices)], [axis], axis)


def _take_along_axis(x: Any, indices: Any, *, axis: int | None) -> Array:
    index = _integers(indices)
    source, at = _flattened(x, axis)
    if index.ndim != source.ndim or (axis is not None and not np.ndim(x)):
        raise Invalid("the indices need as many axes as the array")
    grids = [adopt(grid, source.device) for grid in np.indices(source.shape, np.int32, sparse=True)]
    grids[at] = index
    return _pick_rows(source, grids, range(source.ndim), 0)


def _replaced(mask: fused.Value, new: fused.Value, old: fused.Value) -> fused.Value:
    return fused.where(mask, new.astype(old.dtype), old)


def _scatter(value: Any, *indices: Any, key: tuple[Any, ...], out: Array) -> Array:
    mask = as_operand(indices[0])
    if len(indices) > 1 or mask.dtype.kind != "b" or (isinstance(value, Array) and value.ndim):
        raise Declined("the kernel assigns one value through one mask")
    target, (axis,) = _basic_view(out, key, [mask.ndim])
    if target.shape[axis : axis + mask.ndim] != mask.shape:
        raise Invalid("the mask does not match the array")
    trailing = (..., *[None] * (target.ndim - axis - mask.ndim))
    mask = routes.restride(mask, lambda values: values[trailing])
    if not isinstance(value, Array):
        value = element_of(value, out.dtype)[()]
    return fused.evaluate(_replaced, mask, value, target, out=target)


def _gathered_elements(x: Any, *indices: Any, key: tuple[Any, ...]) -> float:
    """The host's work follows what is picked, not what it is picked from."""
    if any(np.result_type(getattr(index, "dtype", bool)).kind == "b" for index in indices):
        return elements(x)
    axes = [at for at, item in enumerate(key) if item is SLOT]
    if ... in key:
        axes = [at - len(key) if at > key.index(...) else at for at in axes]
    lengths = [x.shape[at] for at in axes if -x.ndim <= at < x.ndim]
    return elements(*indices) * x.size / max(1, math.prod(lengths))


def _taken_elements(x: Any, indices: Any, *, axis: int | None) -> float:
    shape = getattr(x, "shape", ())
    if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
        return elements(indices)
    return elements(indices) * math.prod(shape) / max(1, shape[axis])


def _rows(make: Sampler) -> Values:
    return make.rng.permutation(make.n)


GATHER = Op(
    "indexing by arrays",
    _gather_on_host,
    _gather,
    work=_gathered_elements,
    sample=lambda make: ((make(), _rows(make)), {"key": (SLOT,)}),
)
SCATTER = Op(
    "assignment by arrays",
    _scatter_on_host,
    _scatter,
    sample=lambda make: ((1, make() != make()), {"key": (SLOT,), "out": make()}),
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
