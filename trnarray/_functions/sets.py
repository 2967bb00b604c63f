"""Unique elements and membership. Unique values come sorted, and every NaN is distinct."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._ops.sort.sets import ISIN, UNIQUE
from .._schedule.dispatch import apply
from .hosted import by_numpy


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def isin(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Return whether each element of `x1` occurs in `x2`; with `invert`, whether it does not."""
    return apply(ISIN, x1, x2, assume_unique=assume_unique, invert=invert, kind=kind)


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """Return the unique values, where each first occurs, how to rebuild `x`, and their counts."""
    return UniqueAllResult(
        *apply(
            UNIQUE, x, return_index=True, return_inverse=True, return_counts=True, equal_nan=False
        )
    )


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """Return the unique values, and how often each occurs."""
    return UniqueCountsResult(*apply(UNIQUE, x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """Return the unique values, and the indices into them that rebuild `x`."""
    return UniqueInverseResult(*apply(UNIQUE, x, return_inverse=True, equal_nan=False))


def unique_values(x: ArrayLike, /) -> Array:
    """Return the unique values."""
    return apply(UNIQUE, x, equal_nan=False)


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """Return the sorted values that are in both arrays. It runs on the host."""
    return by_numpy(np.intersect1d, ar1, ar2, assume_unique, return_indices)


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """Return the sorted values of `ar1` that are not in `ar2`. It runs on the host."""
    return by_numpy(np.setdiff1d, ar1, ar2, assume_unique)


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """Return the sorted values that are in just one of the arrays. It runs on the host."""
    return by_numpy(np.setxor1d, ar1, ar2, assume_unique)


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    """Return the sorted values that are in either array. It runs on the host."""
    return by_numpy(np.union1d, ar1, ar2)


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements or slices, and what else is asked for."""
    options: dict[str, Any] = {
        "return_index": return_index,
        "return_inverse": return_inverse,
        "return_counts": return_counts,
        "equal_nan": equal_nan,
        "sorted": sorted,
    }
    if axis is not None:
        return by_numpy(np.unique, ar, axis=axis, **options)
    return apply(UNIQUE, ar, **options)
