"""Read and write the rows that integer arrays select along the leading axes of an array."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._context.errors import Declined, Invalid
from ..._runtime import costs
from ..._schedule import routes
from ..copy import runs
from ..copy.operations import checked
from . import strips
from .masks import MOST_PARTS

_PARTITIONS = 128
_GATHERED_RUN_SECONDS = 12.5e-9  # GpSimd makes a descriptor for each run of a gathered row.
_SCATTERED_ROW_SECONDS = 33e-9  # Both cores go through every row.
_LOCATE_CYCLES = 45
_LOOK_UP_CYCLES = 8.5
_TABLE_UNITS = 1 << 15  # What a partition holds beside its tiles, and one instruction can reach.
_FEW_INDICES = 1 << 15
_SPARSE_SHARE = 128  # Below this share of an array, strided rows are reached where they lie.
_SCATTERS_PER_TRIP = 16
_SCATTERED_UNITS = 8192  # Of a row, in one transfer of each core.
_LONGEST_SCATTERED_ROW = 1 << 24  # Its transfers are unrolled.


def common_shape(indices: Sequence[Array]) -> tuple[int, ...]:
    """Return the shape to which index arrays broadcast."""
    with checked():
        return np.broadcast_shapes(*(index.shape for index in indices))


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


def _is_reached_in_place(x: Array, lead: int, picked: int) -> bool:
    """Return whether the rows are better reached where they lie than in a row-major copy."""
    row = _row(x, lead)
    is_sparse = _SPARSE_SHARE * picked <= math.prod(x.shape[:lead])
    return row is not None and (row[1] == row[2] or is_sparse)


def offsets(x: Array, indices: Sequence[Array], count: int, are_valid: bool = False) -> Array:
    """Return where the rows start, in units, padded to `count`.

    Raise `Invalid` if an index is out of range, unless the caller knows that they `are_valid`.
    """
    result, faults = routes.empty((count,), np.int32), routes.empty((strips.LANES,), np.int32)
    (unit, _, start), shape = runs.units(x), common_shape(indices)
    is_checked = not are_valid and all(map(_is_checked_on_host, indices))
    for axis, index in enumerate(indices):
        length, stride = x.shape[axis], x._view.strides[axis] // unit
        if is_checked and not -length <= int(index._view.min()) <= int(index._view.max()) < length:
            raise Invalid("an index is out of range")
        index = routes.restride(index, lambda values: np.broadcast_to(values, shape))
        if not (routes.is_dense(index) and strips.has_room(index, count)):
            index = strips.copied(index, count)
        params = np.array([0, 0, -index.size, length, -length, stride, start], np.int32)
        constants = index.dtype.itemsize, index.dtype.kind == "i", count, axis == 0
        reads = index, routes.constant(params)
        seconds = costs.KERNEL_SECONDS + count * _LOCATE_CYCLES / costs.VECTOR_ELEMENTS_PER_SECOND
        routes.launch("gather.locate", [result, faults], reads, *constants, seconds=seconds)
    if not (are_valid or is_checked) and routes.wait_for(faults, assume=0).any():
        raise Invalid("an index is out of range")
    return result


def is_empty(x: Array, indices: Sequence[Array], are_valid: bool) -> bool:
    """Return whether no element is selected. Whether that is an error is left to NumPy."""
    if x.size and math.prod(common_shape(indices)):
        return False
    may_fail = any(index.size for index in indices) or not all(x.shape[: len(indices)])
    if may_fail and not are_valid:
        raise Invalid("whether an empty array can be indexed is for NumPy to say")
    return True


def pick(x: Array, indices: Sequence[Array], are_valid: bool = False) -> Array:
    """Return `x[*indices]`, row-major."""
    shape, lead = common_shape(indices), len(indices)
    result, picked = routes.empty((*shape, *x.shape[lead:]), x.dtype), math.prod(shape)
    if is_empty(x, indices, are_valid):
        return result
    source = x if _is_reached_in_place(x, lead, picked) else runs.copied(x)
    row, unit = _row(source, lead), runs.units(x)[0]
    assert row
    length, stride, parts = row
    count = min(runs.rounded_up(picked), 4 * result._storage.words // (result.nbytes // picked))
    starts = offsets(source, indices, count, are_valid)
    reads = source, starts, routes.constant(np.zeros(3, np.int32))
    descriptors = picked * (1 if stride == parts else length)
    seconds = max(runs.stream_seconds(2 * result.nbytes), descriptors * _GATHERED_RUN_SECONDS)
    words = source._storage.words
    if stride == parts and length * parts <= MOST_PARTS and 4 * words <= unit * _TABLE_UNITS:
        cycles = count * length * parts * _LOOK_UP_CYCLES
        looked_up = runs.stream_seconds(4 * words * strips.LANES)
        if (looked_up := looked_up + cycles / costs.VECTOR_ELEMENTS_PER_SECOND) < seconds:
            constants = unit, count, length * parts
            routes.launch("gather.look_up", [result], reads, *constants, seconds=looked_up)
            return result
    routes.launch("gather.rows", [result], reads, unit, count, row, seconds=seconds)
    return result


def _scatter_shape(picked: int, row_units: int) -> tuple[int, int, int]:
    """Return the trips of the loop, the transfers in each, and the rows in a transfer."""
    count = runs.rounded_up(picked)
    columns = -(-count // _PARTITIONS)
    most = max(1, _SCATTERS_PER_TRIP // -(-row_units // _SCATTERED_UNITS))
    groups = next(n for n in range(most, 0, -1) if not columns % n)
    return columns // groups, groups, min(count, _PARTITIONS)


def put(values: Array, out: Array, indices: Sequence[Array], are_valid: bool = False) -> None:
    """Do `out[*indices] = values`, which have the dtype and the shape that `pick` would give."""
    if is_empty(out, indices, are_valid):
        return
    shape, lead = common_shape(indices), len(indices)
    picked, (unit, parts, _) = math.prod(shape), runs.units(out)
    length = values.size // picked
    if length * parts > _LONGEST_SCATTERED_ROW:
        raise Declined("no kernel scatters rows so long")
    plan = _scatter_shape(picked, length * parts)
    count, pitch = math.prod(plan), length * parts
    if not any(values.strides[: len(shape)]):  # One row serves for all.
        first: Any = (*[0] * len(shape), ...)
        values, pitch = routes.restride(values, lambda v: v[first]), 0
    room = length * (count if pitch else 1)
    source = (strips.copied if routes.shares_buffer(out, values) else strips.with_room)(
        values, room
    )
    target = out if _is_reached_in_place(out, lead, picked) else runs.copied(out)
    row = _row(target, lead)
    assert row
    starts = offsets(target, indices, count, are_valid)
    reads = source, starts, strips.params(picked, [0, strips.offset(source)])
    descriptors = count * (1 if row[1] == parts else -(-length // 2))
    moving = runs.stream_seconds(2 * count * length * out.itemsize * _PARTITIONS / max(8, plan[2]))
    seconds = max(moving, costs.KERNEL_SECONDS + descriptors * _SCATTERED_ROW_SECONDS)
    routes.launch("scatter.rows", [target], reads, unit, plan, row, pitch, seconds=seconds)
    if target is not out:
        runs.copy_into(out, target)
