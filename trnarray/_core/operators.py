"""The operators of `Array`. Each calls the public function of the same meaning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .dtypes import SUPPORTED, Values, bfloat16
from .late import api

if TYPE_CHECKING:
    from .array import Array

_OPERANDS = (int, float, complex, np.number, np.bool_, bfloat16, list, tuple, range)


def _binary(function: Any, left: Any, right: Any, other: Any) -> Any:
    """Call `function`, unless `other` is of a type that should have its own say."""
    if (
        isinstance(other, Operators)
        or (isinstance(other, _OPERANDS) and not isinstance(other, np.timedelta64))
        or (isinstance(other, np.ndarray) and _is_plain(other))
    ):
        return function(left, right)
    if left is not other and _takes_ufuncs(other) and hasattr(np, function.__name__):
        return getattr(np, function.__name__)(left, right)  # As an ndarray does: NEP 13.
    return NotImplemented


def _takes_ufuncs(other: Any) -> bool:
    """Return whether `other` overrides ufuncs, and has no operators to be asked instead."""
    kind = type(other)
    return getattr(kind, "__array_ufunc__", None) is not None and not hasattr(kind, "__radd__")


def _is_plain(values: Values) -> bool:
    """Masked arrays, matrices, dates and the like have rules of their own."""
    return values.__array_priority__ <= 0 and values.dtype.newbyteorder("=") in SUPPORTED


class Operators:
    """Arithmetic, comparison and bit operators, with NumPy's promotion and broadcasting."""

    __slots__ = ()
    _scalar: bool
    _view: Values

    def _update(self, function: Any, other: Any) -> Any:
        if self._scalar:  # As with a NumPy scalar, `+=` rebinds the name.
            return _binary(function, self, other, other)
        return function(self, other, out=self)

    def _multiply(self, left: Any, right: Any, other: Any) -> Any:
        if self._scalar and isinstance(other, list | tuple) and self._view.dtype.kind in "iu":
            return other * api.asarray(self).item()  # As with a NumPy integer, it repeats a list.
        return _binary(api.multiply, left, right, other)

    def __neg__(self, /) -> Array:
        return api.negative(self)

    def __pos__(self, /) -> Array:
        return api.positive(self)

    def __abs__(self, /) -> Array:
        return api.abs(self)

    def __invert__(self, /) -> Array:
        return api.bitwise_invert(self)

    def __eq__(self, other: Any, /) -> Array:  # type: ignore[override]
        return _binary(api.equal, self, other, other)

    def __ne__(self, other: Any, /) -> Array:  # type: ignore[override]
        return _binary(api.not_equal, self, other, other)

    def __lt__(self, other: Any, /) -> Array:
        return _binary(api.less, self, other, other)

    def __le__(self, other: Any, /) -> Array:
        return _binary(api.less_equal, self, other, other)

    def __gt__(self, other: Any, /) -> Array:
        return _binary(api.greater, self, other, other)

    def __ge__(self, other: Any, /) -> Array:
        return _binary(api.greater_equal, self, other, other)

    def __add__(self, other: Any, /) -> Array:
        return _binary(api.add, self, other, other)

    def __radd__(self, other: Any, /) -> Array:
        return _binary(api.add, other, self, other)

    def __iadd__(self, other: Any, /) -> Array:
        return self._update(api.add, other)

    def __sub__(self, other: Any, /) -> Array:
        return _binary(api.subtract, self, other, other)

    def __rsub__(self, other: Any, /) -> Array:
        return _binary(api.subtract, other, self, other)

    def __isub__(self, other: Any, /) -> Array:
        return self._update(api.subtract, other)

    def __mul__(self, other: Any, /) -> Array:
        return self._multiply(self, other, other)

    def __rmul__(self, other: Any, /) -> Array:
        return self._multiply(other, self, other)

    def __imul__(self, other: Any, /) -> Array:
        return self._update(api.multiply, other)

    def __truediv__(self, other: Any, /) -> Array:
        return _binary(api.divide, self, other, other)

    def __rtruediv__(self, other: Any, /) -> Array:
        return _binary(api.divide, other, self, other)

    def __itruediv__(self, other: Any, /) -> Array:
        return self._update(api.divide, other)

    def __floordiv__(self, other: Any, /) -> Array:
        return _binary(api.floor_divide, self, other, other)

    def __rfloordiv__(self, other: Any, /) -> Array:
        return _binary(api.floor_divide, other, self, other)

    def __ifloordiv__(self, other: Any, /) -> Array:
        return self._update(api.floor_divide, other)

    def __mod__(self, other: Any, /) -> Array:
        return _binary(api.remainder, self, other, other)

    def __rmod__(self, other: Any, /) -> Array:
        return _binary(api.remainder, other, self, other)

    def __imod__(self, other: Any, /) -> Array:
        return self._update(api.remainder, other)

    def __pow__(self, other: Any, /) -> Array:
        return _binary(api.pow, self, other, other)

    def __rpow__(self, other: Any, /) -> Array:
        return _binary(api.pow, other, self, other)

    def __ipow__(self, other: Any, /) -> Array:
        return self._update(api.pow, other)

    def __matmul__(self, other: Any, /) -> Array:
        return _binary(api.matmul, self, other, other)

    def __rmatmul__(self, other: Any, /) -> Array:
        return _binary(api.matmul, other, self, other)

    def __imatmul__(self, other: Any, /) -> Array:
        return self._update(api.matmul, other)

    def __and__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_and, self, other, other)

    def __rand__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_and, other, self, other)

    def __iand__(self, other: Any, /) -> Array:
        return self._update(api.bitwise_and, other)

    def __or__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_or, self, other, other)

    def __ror__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_or, other, self, other)

    def __ior__(self, other: Any, /) -> Array:
        return self._update(api.bitwise_or, other)

    def __xor__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_xor, self, other, other)

    def __rxor__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_xor, other, self, other)

    def __ixor__(self, other: Any, /) -> Array:
        return self._update(api.bitwise_xor, other)

    def __lshift__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_left_shift, self, other, other)

    def __rlshift__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_left_shift, other, self, other)

    def __ilshift__(self, other: Any, /) -> Array:
        return self._update(api.bitwise_left_shift, other)

    def __rshift__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_right_shift, self, other, other)

    def __rrshift__(self, other: Any, /) -> Array:
        return _binary(api.bitwise_right_shift, other, self, other)

    def __irshift__(self, other: Any, /) -> Array:
        return self._update(api.bitwise_right_shift, other)

    def __divmod__(self, other: Any, /) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: Any, /) -> tuple[Array, Array]:
        return other // self, other % self
