"""Sorting. NaN counts as the largest value."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.dtypes import Values, kind
from .._schedule.dispatch import apply
from .._schedule.op import Op, squares
from .hosted import by_numpy

_BISECTED_LENGTH, _BISECTED_SIZE = 1 << 9, 1 << 19


def _sort(x: Values, *, axis: int | None, descending: bool, stable: bool) -> Values:
    if axis is None:
        x, axis = np.ravel(x), 0
    if descending:  # Sorting the reverse and reversing again keeps equal elements in order.
        return np.flip(_sort(np.flip(x, axis), axis=axis, descending=False, stable=stable), axis)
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


def _argsort(x: Values, *, axis: int | None, descending: bool, stable: bool) -> Values:
    if axis is None:
        x, axis = np.ravel(x), 0
    if not descending:
        return np.argsort(x, axis, stable=stable)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=stable), axis)


_SAMPLE = squares(1, axis=-1, descending=False, stable=True)
SORT = Op("sort", _sort, sample=_SAMPLE)
ARGSORT = Op("argsort", _argsort, sample=_SAMPLE)


def _is_stable(kind: str | None, order: None, stable: bool | None) -> bool:
    if order is not None:
        raise ValueError("order names the fields of a record, and trnarray holds no records")
    if kind not in (None, "quicksort", "heapsort", "mergesort", "stable"):
        raise ValueError(f"unknown kind of sort {kind!r}")
    return stable is not False if kind is None else kind in ("mergesort", "stable")


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Array:
    """Return a sorted copy. With `stable`, equal elements keep their order."""
    stable = _is_stable(kind, order, stable)
    return apply(SORT, x, axis=axis, descending=descending, stable=stable)


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Array:
    """Return the indices that would sort `x`. With `stable`, equal elements keep their order."""
    stable = _is_stable(kind, order, stable)
    return apply(ARGSORT, x, axis=axis, descending=descending, stable=stable)


def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int = -1,
    kind: str = "introselect",
    order: str | None = None,
) -> Array:
    """Return the indices that would `partition` the array. It runs on the host."""
    return by_numpy(np.argpartition, a, kth, axis, kind, order)


def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int = -1,
    kind: str = "introselect",
    order: str | None = None,
) -> Array:
    """Return a copy with element `kth` in its sorted place, and none larger before it.

    It runs on the host.
    """
    return by_numpy(np.partition, a, kth, axis, kind, order)


def lexsort(keys: Any, axis: int = -1) -> Array:
    """Return the indices that sort by several keys, the last one first. It runs on the host."""
    return by_numpy(np.lexsort, keys, axis)


def sort_complex(a: ArrayLike) -> Array:
    """Return complex numbers sorted by real part, and then by imaginary part.

    It runs on the host.
    """
    return by_numpy(np.sort_complex, a)
