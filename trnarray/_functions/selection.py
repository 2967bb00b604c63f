"""Selecting elements by conditions, and setting them in place."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._context.errors import Declined
from .._ops.gather.operations import COMPRESS, EXTRACT
from .._schedule.dispatch import apply
from .conversion import ascontiguousarray
from .data_types import astype
from .hosted import by_numpy, composed, on_host
from .manipulation import reshape
from .searching import where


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


@composed
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    """Return, for each element, the choice of the first condition that holds."""
    if not all(isinstance(given, list | tuple) for given in (condlist, choicelist)):
        raise Declined
    choices = [*choicelist, default]
    are_masks = all(isinstance(x, Array) and x.dtype == bool and x.ndim for x in condlist)
    if not are_masks or not 0 < len(condlist) == len(choicelist) or not all(map(_is_ours, choices)):
        raise Declined
    dtype = np.result_type(*(getattr(x, "dtype", x) for x in choices))
    *chosen, result = (
        astype(x, dtype, copy=False) if isinstance(x, Array) else np.asarray(x).astype(dtype)[()]
        for x in choices
    )
    for condition, choice in zip(condlist[::-1], chosen[::-1], strict=True):
        result = where(condition, choice, result)
    return ascontiguousarray(result)


def _is_ours(x: Any) -> bool:
    return isinstance(x, Array | np.number | np.bool_) or type(x) in (bool, int, float, complex)


def _are_integers(x: Any) -> bool:
    return isinstance(x, Array) and x.dtype.kind == "i"


@composed
def fill_diagonal(a: Any, val: Any) -> None:
    """Set the main diagonal of `a`, in place."""
    if not (isinstance(a, Array) and a.ndim == 2 and _is_ours(val)):
        raise Declined
    if np.shape(val) not in ((), (min(a.shape),)):
        raise Declined
    along = np.arange(min(a.shape))
    a[along, along] = val


def place(arr: ArrayLike, mask: ArrayLike, vals: ArrayLike) -> None:
    """Set the elements where `mask` is true to the first of `vals`, in place.

    It runs on the host.
    """
    on_host(np.place, arr, mask, vals)


@composed
def put(a: Any, ind: Any, v: Any) -> None:
    """Set the elements at some flat indices, in place."""
    is_flat = isinstance(a, Array) and a.size and a.flags.c_contiguous and not a._scalar
    if not (is_flat and _are_integers(ind) and _is_ours(v) and np.shape(v) in ((), ind.shape)):
        raise Declined
    reshape(a, -1)[ind] = v


@composed
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    """Set, in place, the elements that `take_along_axis` would give."""
    if not (isinstance(arr, Array) and _are_integers(indices) and indices.ndim == arr.ndim):
        raise Declined
    if type(axis) is not int or not -arr.ndim <= axis < arr.ndim:
        raise Declined
    key = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    arr[tuple(key)] = values


@composed
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Set the elements where `mask` is true to those of `values`, in place."""
    if not (isinstance(a, Array) and isinstance(mask, Array) and mask.shape == a.shape and a.ndim):
        raise Declined
    if type(values) in (bool, int, float):
        a[astype(mask, bool, copy=False)] = values
    elif isinstance(values, Array) and values.dtype == a.dtype and values.shape in ((), a.shape):
        a[...] = where(mask, values, a)
    else:
        raise Declined
