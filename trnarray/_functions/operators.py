"""The operators of `Array`, where the fast path leaves them. Each is the function of its name."""

from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import SUPPORTED, Values, bfloat16
from .._context.late import api

_OPERANDS = (int, float, complex, np.number, np.bool_, bfloat16, list, tuple, range)


def operate(name: str, x: Array, other: Any, reflected: bool) -> Any:
    """Call the function `name`, unless `other` is of a type that should have its own say."""
    if (
        name == "multiply"
        and x._scalar
        and isinstance(other, list | tuple)
        and x.dtype.kind in "iu"
    ):
        return other * x.item()  # As with a NumPy integer, it repeats a list.
    if (
        isinstance(other, Array)
        or (isinstance(other, _OPERANDS) and not isinstance(other, np.timedelta64))
        or (isinstance(other, np.ndarray) and _is_plain(other))
    ):
        return getattr(api, name)(*((other, x) if reflected else (x, other)))
    if not reflected and _takes_ufuncs(other):
        return getattr(np, name)(x, other)  # As an ndarray does: NEP 13.
    return NotImplemented


def update(name: str, x: Array, other: Any) -> Array:
    """Do an operator in place."""
    return getattr(api, name)(x, other, out=x)


def _takes_ufuncs(other: Any) -> bool:
    """Return whether `other` overrides ufuncs, and has no operators to be asked instead."""
    kind = type(other)
    return getattr(kind, "__array_ufunc__", None) is not None and not hasattr(kind, "__radd__")


def _is_plain(values: Values) -> bool:
    """Masked arrays, matrices, dates and the like have rules of their own."""
    return values.__array_priority__ <= 0 and values.dtype.newbyteorder("=") in SUPPORTED
