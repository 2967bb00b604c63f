"""Finding elements."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._ops.count.search import SEARCHSORTED
from .._ops.elementwise import operations as elementwise
from .._ops.gather.operations import NONZERO
from .._ops.reduce import operations as reduce
from .._schedule.dispatch import apply
from .hosted import on_host
from .reductions import Axis

_ABSENT = object()


def argmax(
    x: ArrayLike, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Array:
    """Return the index of the first largest element, or of the first NaN."""
    return apply(reduce.ARGMAX, x, out=out, axis=axis, keepdims=keepdims)


def argmin(
    x: ArrayLike, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Array:
    """Return the index of the first smallest element, or of the first NaN."""
    return apply(reduce.ARGMIN, x, out=out, axis=axis, keepdims=keepdims)


def count_nonzero(x: ArrayLike, /, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Return how many elements are not zero."""
    return apply(reduce.COUNT_NONZERO, x, axis=axis, keepdims=keepdims)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """Return the indices of the elements that are not zero, as one array for each axis."""
    return apply(NONZERO, x)


def searchsorted(
    x1: ArrayLike,
    /,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Array:
    """Return where the values `v` would go in the sorted vector `x1`."""
    return apply(SEARCHSORTED, x1, v, sorter, side=side)


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array: ...
def where(condition: ArrayLike, x1: Any = _ABSENT, x2: Any = _ABSENT, /) -> Any:
    """Return `x1` where `condition` is true, and `x2` elsewhere. Alone, it is `nonzero`."""
    if x1 is _ABSENT:
        return nonzero(condition)
    if x2 is _ABSENT:
        raise ValueError("where: give both x1 and x2, or neither")
    if x1 is None or x2 is None:  # To an operation it would be no operand, and to NumPy an object.
        return on_host(np.where, condition, x1, x2)
    return apply(elementwise.WHERE, condition, x1, x2)
