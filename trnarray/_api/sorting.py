"""Sorting. NaN counts as the largest value."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.array import Array
from .._core.dispatch import apply
from .._core.dtypes import Values, kind
from .._core.op import Op, squares


def _sort(x: Values, *, axis: int | None, descending: bool, stable: bool) -> Values:
    if axis is None:
        x, axis = np.ravel(x), 0
    if descending:  # Sorting the reverse and reversing again keeps equal elements in order.
        return np.flip(_sort(np.flip(x, axis), axis=axis, descending=False, stable=stable), axis)
    result = np.sort(x, axis)
    # NumPy's stable sort is many times slower, and differs only if equal elements can be told
    # apart: by the sign of a zero.
    if stable and kind(x.dtype) in "fc" and not x.all() and _has_negative_zero(x):
        return np.sort(x, axis, stable=True)
    return result


def _has_negative_zero(x: Values) -> bool:
    return kind(x.dtype) == "c" or bool(np.signbit(x[x == 0]).any())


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
