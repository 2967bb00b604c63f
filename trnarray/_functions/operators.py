"""The operators of `Array`, where the fast path leaves them. Each is the function of its name."""

import operator
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import is_foreign
from .._array.dtypes import Values, bfloat16, is_held
from .._context.late import api
from .hosted import on_host

_OPERANDS = (int, float, complex, np.number, np.bool_, bfloat16, list, tuple, range)
_SYMBOLS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "pow": "pow",
    "floor_divide": "floordiv", "remainder": "mod", "matmul": "matmul", "bitwise_and": "and",
    "bitwise_or": "or", "bitwise_xor": "xor", "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift", "equal": "eq", "not_equal": "ne", "less": "lt",
    "less_equal": "le", "greater": "gt", "greater_equal": "ge",
}  # fmt: skip


def operate(name: str, x: Array, other: Any, reflected: bool) -> Any:
    """Call the function `name`, unless `other` is of a type that should have its own say."""
    if (
        name == "multiply"
        and x._scalar
        and isinstance(other, list | tuple)
        and x.dtype.kind in "iu"
    ):
        return other * x.item()  # As with a NumPy integer, it repeats a list.
    is_equality = name in ("equal", "not_equal")
    if (
        isinstance(other, Array)
        or (isinstance(other, _OPERANDS) and not isinstance(other, np.timedelta64))
        or (isinstance(other, np.ndarray) and _is_plain(other))
    ):
        try:
            return getattr(api, name)(*((other, x) if reflected else (x, other)))
        except TypeError:
            if not is_equality or not isinstance(other, list | tuple):  # It may hold text.
                raise
    elif is_equality and (other is None or isinstance(other, str | bytes)):
        return api.full(x.shape, name == "not_equal", device=x.device)[()]
    elif not reflected and _has_priority(other):
        # As an ndarray does: NEP 13.
        return getattr(np, name)(x, other) if _takes_ufuncs(other) else NotImplemented
    return _as_an_ndarray_would(name, x, other, reflected)


def _as_an_ndarray_would(name: str, x: Array, other: Any, reflected: bool) -> Any:
    """Answer for dates and objects, and for what has declined us but may know an ndarray."""

    def run(values: Any, other: Any) -> Any:
        operands = (other, values) if reflected else (values, other)
        return getattr(operator, f"__{_SYMBOLS[name]}__")(*operands)

    run.__name__ = name
    return on_host(run, x, other)


def update(name: str, x: Array, other: Any) -> Array:
    """Do an operator in place."""
    if name == "matmul" and x.ndim > 1 and api.ndim(other) < 2:  # `out` would broadcast it.
        raise ValueError(f"@=: the product with a vector does not have the shape {x.shape}")
    return getattr(api, name)(x, other, out=x)


def _has_priority(other: Any) -> bool:
    """Return whether `other` is an array, or says that arrays should leave operators to it."""
    return is_foreign(other) or getattr(other, "__array_priority__", 0) > 0


def _takes_ufuncs(other: Any) -> bool:
    """Return whether `other` overrides ufuncs, and has no operators to be asked instead."""
    kind = type(other)
    return getattr(kind, "__array_ufunc__", None) is not None and not hasattr(kind, "__radd__")


def _is_plain(values: Values) -> bool:
    """Masked arrays, matrices, dates and the like have rules of their own."""
    return values.__array_priority__ <= 0 and is_held(values.dtype)
