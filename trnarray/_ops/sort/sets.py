"""Unique values and membership, from sorts, masks and searches."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import kind as kind_of
from ..._context.errors import Declined
from ..._schedule import routes
from ..._schedule.op import Op, Sample, Sampler, elements, squares
from ..copy import runs
from ..copy.fill import full
from ..copy.operations import as_operand, cast, checked, reshaped
from ..count import search
from ..elementwise import fused
from ..gather.masks import Marks
from ..gather.rows import pick
from . import rows
from .operations import comparisons

_FEW_MEMBERS = 16  # So many are compared one by one, in a single launch.
# NumPy's time for an element: to sort it with its position rather than alone, and to find it among
# floats by sorting, or by comparing with one of them, rather than in a table of integers.
_WITH_POSITIONS, _BY_SORTING, _BY_COMPARING = 3, 25, 1 / 8


def _differs(x: fused.Value, before: fused.Value, equal_nan: bool) -> fused.Value:
    return (x != before) & ~fused.call("isnan", before) if equal_nan else x != before


def _firsts(ordered: Array, equal_nan: bool) -> Array:
    """Return which elements of a sorted vector start a run of equal ones."""
    is_first = routes.empty(ordered.shape, bool)
    runs.fill(is_first[:1], np.array(True))
    fused.evaluate(_differs, ordered[1:], ordered[:-1], out=is_first[1:], constants=(equal_nan,))
    return is_first


def _paired(position: fused.Value, runs_so_far: fused.Value) -> fused.Value:
    return position << 32 | runs_so_far - 1


def _inverse(order: Array, is_first: Array) -> Array:
    """Return each element's run. To sort them back is quicker than a transfer for each."""
    pairs = fused.evaluate(_paired, order, is_first.cumsum())
    return rows.sorted_values(pairs[None], may_be_plain=False)[0] & 0xFFFFFFFF


def _lengths(marks: Marks) -> Array:
    starts, lengths = marks.positions(), routes.empty((marks.count,), np.intp)
    fused.evaluate(operator.sub, starts[1:], starts[:-1], out=lengths[:-1])
    fused.evaluate(operator.sub, np.intp(marks.size), starts[-1:], out=lengths[-1:])
    return lengths


def _unique(
    x: Any,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    equal_nan: bool,
    sorted: bool = True,
) -> Array | tuple[Array, ...]:
    x = as_operand(x)
    if equal_nan and kind_of(x.dtype) == "f" and x.dtype.kind != "f":
        raise Declined("NumPy does not take bfloat16 for a float here")
    row = reshaped(x, (1, x.size))
    if return_index or return_inverse:
        ordered, order = (part[0] for part in rows.sorted_with_positions(row))
    else:
        ordered = rows.sorted_values(row)[0]
    is_first = _firsts(ordered, bool(equal_nan))
    marks = Marks(is_first)
    found = [marks.pack(ordered)]
    if return_index:
        found.append(marks.pack(order))
    if return_inverse:
        found.append(reshaped(_inverse(order, is_first), x.shape))
    if return_counts:
        found.append(_lengths(marks))
    return tuple(found) if len(found) > 1 else found[0]


def _equals_any(x: fused.Value, *arguments: Any) -> fused.Value:
    *members, invert = arguments
    found = functools.reduce(operator.or_, (x == member for member in members))
    return ~found if invert else found


def _isin(
    x1: Any, x2: Any, *, assume_unique: bool = False, invert: bool = False, kind: Any = None
) -> Any:
    x, members = as_operand(x1), as_operand(x2)
    with checked():
        np.isin(np.ones(1, x.dtype), np.ones(1, members.dtype), kind=kind)
        dtype = np.result_type(x.dtype, members.dtype)
    if kind == "table":
        raise Declined("kind='table' asks for NumPy's table")
    members, count = reshaped(members, (members.size,)), members.size
    if not count or not x.size:
        return full(bool(invert), shape=x.shape, dtype=np.dtype(bool))
    if count <= _FEW_MEMBERS:  # Repeats make up a power of two, so that counts share programs.
        candidates = [members[at % count, ...] for at in range(1 << (count - 1).bit_length())]
    elif kind_of(dtype) == "f" and "f" not in (kind_of(x.dtype), kind_of(members.dtype)):
        raise Declined("no dtype holds both uint64 and a signed integer")
    else:  # The candidate is the first member that is not smaller, or else the last.
        ordered = rows.sorted_values(cast(members, dtype)[None])[0]
        places = search.ranks(ordered[:-1], x, False, search.INT32)
        candidates = [pick(ordered, [places], are_valid=True)]
    return fused.evaluate(_equals_any, x, *candidates, constants=(bool(invert),))


def _unique_work(x: Any, **params: Any) -> float:
    has_positions = params.get("return_index") or params.get("return_inverse")
    return comparisons(x) * (_WITH_POSITIONS if has_positions else 1)


def _isin_work(x1: Any, x2: Any, **params: Any) -> float:
    """NumPy looks integers up, compares with each of a few floats, and sorts with more."""
    size, count = elements(x1), elements(x2)
    if all(np.result_type(getattr(x, "dtype", type(x))).kind in "biu" for x in (x1, x2)):
        return size + count
    is_compared = count < 10 * size**0.145
    return size * count * _BY_COMPARING if is_compared else (size + count) * _BY_SORTING


def _members(make: Sampler) -> Sample:
    x = make()
    return (x, x[0].copy()), {}


UNIQUE = Op("unique", np.unique, _unique, _unique_work, squares(1, equal_nan=False), scalars=False)
ISIN = Op("isin", np.isin, _isin, _isin_work, _members, scalars=False)
