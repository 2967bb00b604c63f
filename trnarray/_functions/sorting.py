"""Sorting. NaN counts as the largest value."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._ops.sort.operations import ARGPARTITION, ARGSORT, PARTITION, SORT
from .._schedule.dispatch import apply
from .hosted import by_numpy, read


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
    """Return the indices that would `partition` the array."""
    if (kind, order) != ("introselect", None):
        return by_numpy(np.argpartition, a, kth, axis, kind, order)
    return apply(ARGPARTITION, a, kth=read(kth), axis=axis)


def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int = -1,
    kind: str = "introselect",
    order: str | None = None,
) -> Array:
    """Return a copy with element `kth` in its sorted place, and none larger before it."""
    if (kind, order) != ("introselect", None):
        return by_numpy(np.partition, a, kth, axis, kind, order)
    return apply(PARTITION, a, kth=read(kth), axis=axis)


def lexsort(keys: Any, axis: int = -1) -> Array:
    """Return the indices that sort by several keys, the last one first. It runs on the host."""
    return by_numpy(np.lexsort, keys, axis)


def sort_complex(a: ArrayLike) -> Array:
    """Return complex numbers sorted by real part, and then by imaginary part.

    It runs on the host.
    """
    return by_numpy(np.sort_complex, a)
