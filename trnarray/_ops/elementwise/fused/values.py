"""The values of a formula: lanes with NumPy's dtypes, operators and promotion."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...._array.dtypes import BFLOAT16, DType, kind
from ...._context.errors import Declined, Invalid
from ...._numbers.complexes import Complex
from ...._numbers.graph import select
from . import casts, functions, storage

CONSTANT_POWERS = frozenset([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, *range(-16, 17)])
"""Exponents that take a shorter way than `pow`, and so are part of the program."""


def promoted(*operands: Any) -> DType:
    """Return `numpy.result_type`, except that Python's real numbers leave bfloat16 as it is."""
    typed = [x for x in operands if type(x) not in (int, float)]
    try:
        if typed and np.result_type(*typed) == BFLOAT16:
            return BFLOAT16
        return np.result_type(*operands)
    except TypeError:
        raise Invalid("the dtypes have no common one") from None


def scalar(value: Any, dtype: DType) -> np.generic:
    """Return a Python number in `dtype`. The host route reports one that does not fit."""
    try:
        with np.errstate(over="ignore"):
            return dtype.type(value)
    except (OverflowError, TypeError, ValueError):
        raise Invalid(f"a scalar does not fit {dtype}") from None


def loop_dtypes(ufunc: np.ufunc, operands: Any, **options: Any) -> tuple[DType, ...]:
    """Return the dtypes in which `ufunc` takes its operands and gives its result."""
    given = [
        type(x) if type(x) in (int, float, complex) else np.result_type(getattr(x, "dtype", x))
        for x in operands
    ]
    if any(x is not int and x is not float and x == BFLOAT16 for x in given):
        given = [BFLOAT16 if x is int or x is float else x for x in given]
    out, dtype = options.pop("out", None), options.pop("dtype", None)
    try:
        if dtype is not None:
            options["signature"] = (*[None] * ufunc.nin, np.dtype(dtype))
        return ufunc.resolve_dtypes((*given, out), **options)
    except (TypeError, ValueError):
        raise Invalid("the function does not take these dtypes") from None


def real_if_it_is(x: Any, dtype: DType) -> DType:
    """Return the real counterpart of a complex `dtype` if `x` is real, and otherwise `dtype`."""
    is_real = kind(np.result_type(x.dtype if hasattr(x, "dtype") else type(x))) != "c"
    return np.finfo(dtype).dtype if kind(dtype) == "c" and is_real else dtype


def as_value(x: Any, dtype: DType) -> Value:
    """Return a value or a number, which becomes a constant of the program, in `dtype`."""
    if isinstance(x, Value):
        return x.astype(dtype)
    return Value.of(scalar(x, dtype))


def call(name: str, *operands: Any, dtypes: tuple[DType, ...] | None = None) -> Value:
    """Apply a function by name. `dtypes` are those of its loop, if NumPy's choice is not wanted."""
    if name not in functions.DEFINED:
        raise Declined("no kernel for this operation")
    ufunc, by_family = functions.DEFINED[name]
    if dtypes is None and ufunc is None:
        dtypes = (promoted(*(getattr(x, "dtype", x) for x in operands)),) * (len(operands) + 1)
    *taken, given = dtypes or loop_dtypes(ufunc, operands)  # type: ignore[arg-type]
    if name.startswith("logical_"):
        taken = [given] * len(taken)
    if name in ("multiply", "divide") and kind(taken[0]) == "c":
        mixed = [real_if_it_is(x, taken[0]) for x in operands]
        taken = mixed if ",".join(map(str, mixed)) in by_family else taken
    families = dict.fromkeys(map(storage.family, taken))
    function = by_family.get(taken[0].name) if len(families) == 1 else None
    function = function or by_family.get(",".join(families))
    if function is None:
        raise Declined(f"no kernel for {taken[0]}")
    lanes = [as_value(x, dtype).lanes for x, dtype in zip(operands, taken, strict=True)]
    return Value(given, casts.narrowed(function(*lanes), given))


def where(condition: Value, a: Any, b: Any) -> Value:
    """Return `a` where `condition` holds, and `b` elsewhere."""
    dtype = promoted(*(getattr(x, "dtype", x) for x in (a, b)))
    chosen = (as_value(x, dtype).lanes for x in (a, b))
    return Value(dtype, select(condition.astype(bool).lanes, *chosen))


def _operator(name: str, swapped: bool = False) -> Callable[..., Value]:
    return lambda *operands: call(name, *(operands[::-1] if swapped else operands))


class Value:
    """One element of an operand or a result. `lanes` is its number type from `_numbers`."""

    __slots__ = ("dtype", "lanes")
    __array_ufunc__ = None

    def __init__(self, dtype: DTypeLike, lanes: Any) -> None:
        self.dtype: DType = np.dtype(dtype)
        self.lanes = lanes

    @classmethod
    def of(cls, number: np.generic) -> Value:
        """Return a constant of the program."""
        return cls(number.dtype, storage.constant(number))

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on its values: use where()")

    def astype(self, dtype: DTypeLike) -> Value:
        """Return NumPy's cast."""
        return Value(dtype, casts.cast(self.lanes, self.dtype, np.dtype(dtype)))

    @property
    def real(self) -> Value:
        if kind(self.dtype) != "c":
            return self
        return Value(np.finfo(self.dtype).dtype, self.lanes.real)

    @property
    def imag(self) -> Value:
        if kind(self.dtype) != "c":
            return as_value(0, self.dtype)
        return Value(np.finfo(self.dtype).dtype, self.lanes.imag)

    def with_imag(self, imag: Any) -> Value:
        """Return the complex number that has this real part."""
        dtype = promoted(self.dtype, getattr(imag, "dtype", imag), np.complex64)
        part = np.finfo(dtype).dtype
        return Value(dtype, Complex(self.astype(part).lanes, as_value(imag, part).lanes))

    def __pow__(self, exponent: Any) -> Value:
        if isinstance(exponent, Value) or exponent not in CONSTANT_POWERS:
            return call("pow", self, exponent)
        base, count = self.astype(promoted(self.dtype, exponent)), int(exponent)
        if exponent == 0.5:
            return call("sqrt", base)
        if count != exponent:
            if base.dtype != np.float64:
                return call("pow", base, exponent)
            return Value(base.dtype, functions.constant_power(base.lanes, exponent))
        if count < 0 and kind(base.dtype) in "iu":
            raise Invalid("an integer is raised to a negative power")
        if count in (0, 1, 2):
            return [as_value(1, base.dtype), base, call("square", base)][count]
        if count == -1:
            return call("reciprocal", base)
        if kind(base.dtype) == "f":
            power = functions.constant_power(base.lanes, count)
            return Value(base.dtype, casts.narrowed(power, base.dtype))
        if count < 0:
            return call("reciprocal", base**-count)
        half = (base ** (count // 2)) ** 2
        return half * base if count % 2 else half

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __xor__ = __rxor__ = _operator("bitwise_xor")
    __lshift__, __rshift__ = _operator("bitwise_left_shift"), _operator("bitwise_right_shift")
    __neg__, __abs__ = _operator("negative"), _operator("abs")
    __invert__ = _operator("bitwise_invert")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
