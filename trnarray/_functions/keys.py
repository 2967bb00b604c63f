"""What NumPy checks of a subscript and of an assigned value, before `indexing` takes them."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import UnsupportedDType
from .._array.entry import refuse_absurd
from .._context.context import CONTEXT
from . import indexing
from .hosted import on_host, read


def _get(values: Any, key: Any) -> Any:
    return values[key]


def _set(out: Any, key: Any, value: Any) -> None:
    out[key] = value


_get.__name__, _set.__name__ = "indexing", "assignment"


def getitem(x: Array, key: Any) -> Array:
    """Return `x[key]`."""
    refuse_absurd(key)
    if x.dtype.isnative:
        with suppress(UnsupportedDType):  # NumPy explains what is wrong with such a key.
            return indexing.getitem(x, key)
    return on_host(_get, x, key)


def setitem(x: Array, key: Any, value: Any) -> None:
    """Do `x[key] = value`."""
    refuse_absurd(key)
    refuse_absurd(value)
    if _may_not_fit(value, x) and not CONTEXT.get().tracer:
        items = key if isinstance(key, tuple) else (key,)
        if all(isinstance(item, slice) or not np.ndim(item) for item in items):
            number, value = read(value), np.empty((), x.dtype)
            value[()] = number
    try:
        indexing.setitem(x, key, value)
    except UnsupportedDType:  # NumPy converts text, and objects that are numbers.
        on_host(_set, x, key, value)


def _may_not_fit(value: Any, x: Array) -> bool:
    """NumPy refuses a scalar that integers cannot hold, such as NaN, but casts an array blindly."""
    is_scalar = value._scalar if isinstance(value, Array) else isinstance(value, np.number)
    return is_scalar and x.dtype.kind in "iu" and not np.can_cast(value.dtype, x.dtype)
