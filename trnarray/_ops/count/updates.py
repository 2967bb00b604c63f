"""`add.at` and `subtract.at`: add up the values for each element, and update it once."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values, kind
from ..._context.errors import Declined, Invalid
from ..._schedule import routes
from ..._schedule.dispatch import apply
from ..._schedule.op import Op, Sample, Sampler
from ..copy import runs
from ..copy.fill import ARANGE
from ..copy.operations import as_operand, reshaped
from ..elementwise import fused
from ..gather import keys, rows
from ..gather.operations import replaced, selected_elements
from .search import INT32
from .totals import MOST_BINS, patience, totals

_SPARSE_SHARE = 4  # With fewer indices than this share of the rows, only theirs get a bin.
_GENERAL_LOOP = 8  # How much longer NumPy takes, unless one array indexes a vector.


def _cell(row: fused.Value, length: fused.Value, column: fused.Value) -> fused.Value:
    return row * length + column


def _updated(old: fused.Value, total: fused.Value, name: str) -> fused.Value:
    if kind(old.dtype) in "iu":
        total = total.astype(old.dtype)
    return replaced(total != 0, fused.call(name, old, total), old)


def _updated_by(old: fused.Value, count: fused.Value, value: fused.Value, name: str) -> fused.Value:
    value = value.astype(np.int64) if kind(old.dtype) in "iu" else value
    return replaced(count != 0, _updated(old, count * value, name), old)


def _require_any_order(value: DType, target: DType) -> None:
    """Decline the dtypes whose updates give quite another result if they are summed first."""
    if kind(target) in "iu":
        is_safe = np.promote_types(value, target).kind in "iu"
    else:
        is_safe = target.itemsize >= 4 and np.can_cast(value, target, "same_kind")
    if not is_safe:
        raise Declined("NumPy rounds these dtypes after every update")


def _counting(length: int) -> Array:
    return apply(ARANGE, 0, length, 1, dtype=INT32)


def _add_at(value: Any, *indices: Any, key: tuple[Any, ...], ufunc: str, out: Array) -> None:
    limit = patience(ADD_AT, value, *indices, key=key, ufunc=ufunc, out=out)
    value, selection = as_operand(value), keys.select(out, indices, key)
    _require_any_order(value.dtype, out.dtype)
    view, integers = selection.view, selection.integers(value)
    shape, length = rows.common_shape(integers), math.prod(selection.rest)
    if value.ndim > len(shape) + len(selection.rest):
        raise Invalid("the values have more axes than the selection")
    weights = selection.spread(value, shape) if value.ndim else None
    if rows.is_empty(view, integers, selection.mask is not None):
        return
    picked, bins = math.prod(shape), view.size // length
    is_sparse = _SPARSE_SHARE * picked < bins
    if (picked if is_sparse else bins) * length > MOST_BINS:
        raise Declined("there are too many bins")
    numbered = routes.placeholder(view.shape[: len(integers)], INT32)
    numbers = rows.offsets(numbered, integers, runs.rounded_up(picked))
    numbers = routes.restride(numbers, lambda values: values[:picked].reshape(shape))
    if is_sparse:  # The last index of each row stands for the others.
        lasts, bins = routes.empty((bins,), INT32), picked
        rows.put(reshaped(_counting(picked), shape), lasts, [numbers], are_valid=True)
        numbers = rows.pick(lasts, [numbers], are_valid=True)
    cells = numbers
    if length > 1:
        column = routes.restride(numbers, lambda values: values[..., None])
        cells = fused.evaluate(_cell, column, np.int32(length), _counting(length))
    if weights is not None and kind(out.dtype) in "fc" and kind(weights.dtype) in "iu":
        weights = fused.run_astype(weights, dtype=np.dtype(np.float64))
    sums = totals(cells, weights, bins * length, limit)
    formula, factor = (_updated_by, [value]) if weights is None else (_updated, [])
    if not is_sparse:
        sums = reshaped(sums, view.shape)
        fused.evaluate(formula, view, sums, *factor, out=view, constants=(ufunc,))
        return
    sums = rows.pick(reshaped(sums, (picked, *selection.rest)), [numbers], are_valid=True)
    old = rows.pick(view, integers, are_valid=True)
    new = fused.evaluate(formula, old, sums, *factor, constants=(ufunc,))
    rows.put(new, view, integers, are_valid=True)


def _on_host(value: Any, *indices: Any, key: tuple[Any, ...], ufunc: str, out: Values) -> None:
    getattr(np, ufunc).at(out, keys.filled(key, indices), value)


def _work(value: Any, *indices: Any, key: tuple[Any, ...], ufunc: str, out: Any) -> float:
    return selected_elements(out, *indices, key=key) * (1 if out.ndim == 1 else _GENERAL_LOOP)


def _sample(make: Sampler) -> Sample:
    places = make.rng.integers(0, make.n, make.n**2)
    return (make(places.size), places), {"key": (keys.SLOT,), "ufunc": "add", "out": make(make.n)}


ADD_AT = Op(
    "add.at", _on_host, _add_at, work=_work, sample=_sample, overwrites=False, numbers_are_data=True
)
