"""Unique elements and membership. Unique values come sorted, and every NaN is distinct."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.array import Array
from .._core.dispatch import apply
from .._core.dtypes import Values
from .._core.op import Op, squares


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


def _unique(x: Values, **wanted: Any) -> Any:
    return np.unique(x, equal_nan=False, **wanted)


UNIQUE = Op("unique", _unique, sample=squares(1), scalars=False)
ISIN = Op("isin", np.isin, sample=lambda make: ((make(), make(8)), {}), scalars=False)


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
        *apply(UNIQUE, x, return_index=True, return_inverse=True, return_counts=True)
    )


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """Return the unique values, and how often each occurs."""
    return UniqueCountsResult(*apply(UNIQUE, x, return_counts=True))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """Return the unique values, and the indices into them that rebuild `x`."""
    return UniqueInverseResult(*apply(UNIQUE, x, return_inverse=True))


def unique_values(x: ArrayLike, /) -> Array:
    """Return the unique values."""
    return apply(UNIQUE, x)
