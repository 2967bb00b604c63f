"""Sorts and partitions along an axis. NaN counts as the largest value."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._array.array import Array
from ..._array.dtypes import Values, kind
from ..._context.errors import Invalid
from ..._schedule import routes
from ..._schedule.op import Op, Sample, Sampler, squares
from ..copy import runs
from ..copy.operations import as_operand, checked, reshaped
from . import rows

_BISECTED_LENGTH, _BISECTED_SIZE = 1 << 9, 1 << 19


def _sort_on_host(x: Values, *, axis: int | None, descending: bool, stable: bool) -> Values:
    if axis is None:
        x, axis = np.ravel(x), 0
    if descending:  # Sorting the reverse and reversing again keeps equal elements in order.
        return np.flip(
            _sort_on_host(np.flip(x, axis), axis=axis, descending=False, stable=stable), axis
        )
    if not stable or kind(x.dtype) != "f":
        return np.sort(x, axis, stable=stable and kind(x.dtype) == "c")
    # NumPy's stable sort is many times slower, and differs only if equal elements can be told
    # apart: by the sign of a zero.
    result = np.sort(x, axis)
    if _has_zero(result, axis) and np.signbit(x[x == 0]).any():
        return np.sort(x, axis, stable=True)
    return result


def _has_zero(ordered: Values, axis: int) -> bool:
    """Return whether a sorted line holds a zero. Long lines are bisected, all at once."""
    lines = np.moveaxis(ordered, axis, -1)
    length = lines.shape[-1]
    if length < _BISECTED_LENGTH or lines.size < _BISECTED_SIZE:
        return not lines.all()
    first = np.zeros((*lines.shape[:-1], 1), np.intp)  # Of the elements that are not negative.
    for bit in reversed(range(length.bit_length())):
        later = np.minimum(first + (1 << bit), length - 1)
        first = np.where(np.take_along_axis(lines, later - 1, -1) < 0, later, first)
    return not np.take_along_axis(lines, first, -1).all()


def _argsort_on_host(x: Values, *, axis: int | None, descending: bool, stable: bool) -> Values:
    if axis is None:
        x, axis = np.ravel(x), 0
    if not descending:
        return np.argsort(x, axis, stable=stable)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=stable), axis)


def _along(sort_rows: Callable[[Array], Array], x: Any, axis: int | None) -> Array:
    """Apply a function of a matrix's rows to the lines along `axis`."""
    x = as_operand(x)
    if axis is None:
        x, axis = reshaped(x, (x.size,)), 0
    with checked():
        at = normalize_axis_index(axis, x.ndim)
    lines = routes.restride(x, lambda values: np.moveaxis(values, at, -1))
    result = sort_rows(reshaped(lines, (math.prod(lines.shape[:-1]), lines.shape[-1])))
    result = routes.restride(result, lambda v: np.moveaxis(v.reshape(lines.shape), -1, at))
    return result if runs.is_run(result) else runs.copied(result)


def _sort(x: Any, *, axis: int | None, descending: bool, stable: bool) -> Array:
    return _along(partial(rows.sorted_values, descending=descending, stable=stable), x, axis)


def _argsort(x: Any, *, axis: int | None, descending: bool, stable: bool) -> Array:
    x = as_operand(x)
    x = x if x.ndim or descending else reshaped(x, (1,))  # NumPy takes a scalar for a vector.
    return _along(partial(rows.sorted_positions, descending=descending), x, axis)


def _partition(sort_rows: Callable[[Array], Array], x: Any, *, kth: Any, axis: int | None) -> Array:
    """A sorted line is partitioned at every place."""

    def checked_and_sorted(matrix: Array) -> Array:
        places, length = np.asarray(kth), matrix.shape[1]
        if places.dtype.kind not in "iu" or places.ndim > 1:
            raise Invalid("kth is an integer, or a vector of them")
        if matrix.size and not all(-length <= place < length for place in places.ravel().tolist()):
            raise Invalid("kth is out of bounds")
        return sort_rows(matrix)

    return _along(checked_and_sorted, x, axis)


def comparisons(x: Any, *, axis: Any = None, **params: Any) -> float:
    """The work of a sort: its elements, weighted so that a line of 2**16 counts each once."""
    shape = getattr(x, "shape", ())
    size = math.prod(shape)
    length = shape[axis] if type(axis) is int and -len(shape) <= axis < len(shape) else size
    return size * max(4, length.bit_length() - 1) / 16


def _pairs(make: Sampler) -> Sample:
    """Lines of two different values are the longest that leave a partition no choice."""
    pairs = make.rng.permuted(np.tile([0, 1], (make.n**2 // 2, 1)), axis=1)
    return (pairs.astype(make.dtype),), {"kth": 0, "axis": -1}


_SAMPLE = squares(1, axis=-1, descending=False, stable=True)
SORT = Op("sort", _sort_on_host, _sort, comparisons, _SAMPLE, order="host")
ARGSORT = Op("argsort", _argsort_on_host, _argsort, comparisons, _SAMPLE, order="host")
PARTITION = Op(
    "partition", np.partition, partial(_partition, rows.sorted_values), sample=_pairs, order="ufunc"
)
ARGPARTITION = Op(
    "argpartition", np.argpartition, partial(_partition, rows.sorted_positions), sample=_pairs
)
