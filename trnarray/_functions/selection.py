"""Selecting elements by conditions, and setting them in place."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._ops.gather.operations import COMPRESS, EXTRACT
from .._schedule.dispatch import apply
from .hosted import by_numpy, on_host


def choose(a: ArrayLike, choices: Any, out: Any = None, mode: str = "raise") -> Array:
    """Return, for each element of `a`, that element of the choice which it names.

    It runs on the host.
    """
    return by_numpy(np.choose, a, choices, out, mode)


def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Any = None) -> Array:
    """Return the slices along `axis` for which `condition` is true."""
    if out is not None:
        return on_host(np.compress, condition, a, axis, out)
    return apply(COMPRESS, condition, a, axis=axis)


def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    """Return the elements of `arr` where `condition` is true."""
    return apply(EXTRACT, condition, arr)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    """Return, for each element, the choice of the first condition that holds.

    It runs on the host.
    """
    return by_numpy(np.select, condlist, choicelist, default)


def fill_diagonal(a: ArrayLike, val: ArrayLike, wrap: bool = False) -> None:
    """Set the main diagonal of `a`, in place. It runs on the host."""
    on_host(np.fill_diagonal, a, val, wrap)


def place(arr: ArrayLike, mask: ArrayLike, vals: ArrayLike) -> None:
    """Set the elements where `mask` is true to the first of `vals`, in place.

    It runs on the host.
    """
    on_host(np.place, arr, mask, vals)


def put(a: ArrayLike, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    """Set the elements at some flat indices, in place. It runs on the host."""
    on_host(np.put, a, ind, v, mode)


def put_along_axis(arr: ArrayLike, indices: ArrayLike, values: ArrayLike, axis: int) -> None:
    """Set, in place, the elements that `take_along_axis` would give. It runs on the host."""
    on_host(np.put_along_axis, arr, indices, values, axis)


def putmask(a: ArrayLike, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Set the elements where `mask` is true to those of `values`, in place. It runs on the host."""
    on_host(np.putmask, a, mask, values)
