"""The elementwise functions, by name and by family of dtypes."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._numbers import (
    circular64,
    complex_functions,
    complexes,
    elementary32,
    elementary64,
    float32,
    float64,
    integers,
    narrow,
    precision,
    remainders,
    unrounded,
    wholes,
)
from ...._numbers.complexes import Complex
from ...._numbers.graph import Flag, Float, select

Function = Callable[..., Any]

DEFINED: dict[str, tuple[np.ufunc | None, dict[str, Function]]] = {}


def define(name: str, ufunc: np.ufunc | None = None, **by_family: Function) -> None:
    """Add a function that `call` can apply, or add families to one.

    Each keyword is a family of `storage.family` or a dtype, and gives a function of its number
    type. "float32" serves the narrower floats too, and "short" is 8-bit and 16-bit integers.
    `ufunc` chooses the dtypes; without one, the operands and the result have their common dtype.
    """
    known, families = DEFINED.get(name, (None, {}))
    DEFINED[name] = ufunc or known, families | by_family


def constant_power(x: Any, exponent: float) -> Any:
    """Return a float to a constant power, with one rounding at the end. A float32's is whole."""
    if isinstance(x, Float):
        return elementary32.whole_power(x, int(exponent))
    return elementary64.constant_power(x.as_stored(), exponent)


def _for(families: str, **functions: Function) -> None:
    for name, function in functions.items():
        # NumPy has the standard's names too. Its `round` is no ufunc, so that is called `rint`.
        define(name, getattr(np, name), **dict.fromkeys(families.split(), function))


def _from(module: Any, names: str) -> dict[str, Function]:
    return {name: getattr(module, name) for name in names.split()}


def _as_stored(x: Any) -> Any:
    if isinstance(x, Complex):
        return Complex(*map(_as_stored, x))
    return x.as_stored() if isinstance(x, float64.Double) else x


def inexact(function: Function) -> Function:
    """Make a function that is not correctly rounded give the same bits in a chain as alone."""
    return lambda *operands: function(*map(_as_stored, operands))


def _inexact_from(module: Any, names: str) -> dict[str, Function]:
    return {name: inexact(function) for name, function in _from(module, names).items()}


def _same(x: Any) -> Any:
    return x


def _comparisons(less: Function, less_equal: Function, equal: Function) -> dict[str, Function]:
    return {
        "less": less,
        "less_equal": less_equal,
        "greater": lambda a, b: less(b, a),
        "greater_equal": lambda a, b: less_equal(b, a),
        "equal": equal,
        "not_equal": lambda a, b: ~equal(a, b),
    }


def _by_order(order: Function) -> dict[str, Function]:
    """Return what follows from a function that has the sign of the difference."""
    return {
        "less": lambda a, b: order(a, b) < 0,
        "less_equal": lambda a, b: order(a, b) <= 0,
        "greater": lambda a, b: order(a, b) > 0,
        "greater_equal": lambda a, b: order(a, b) >= 0,
        "equal": lambda a, b: order(a, b) == 0,
        "not_equal": lambda a, b: order(a, b) != 0,
        "maximum": lambda a, b: select(order(a, b) < 0, b, a),
        "minimum": lambda a, b: select(order(a, b) < 0, a, b),
    }


def _mixed_order(signed: Any, unsigned: Any) -> Any:
    return select(integers.is_negative(signed), -1.0, integers.order(signed, unsigned, False))


def _integer_sign(x: Any, signed: bool) -> Any:
    size = select(x.is_zero(), type(x).of(0), type(x).of(1))
    return select(integers.is_negative(x), -1, size) if signed else size


def _logaddexp(a: Float, b: Float) -> Float:
    """It takes float64's digits to keep float32's where the two terms nearly sum to 1."""
    with precision.within(precision.FULL / 64):
        return float64.to_float32(elementary64.logaddexp(*map(float64.from_float32, (a, b))))


_INTEGERS = "short int32 uint32 int64 uint64"
_REALS, _COMPLEX = "float32 float64", "complex64 complex128"
_NUMBERS = f"{_INTEGERS} {_REALS} {_COMPLEX}"

_for(_NUMBERS, add=operator.add, subtract=operator.sub, multiply=operator.mul)
_for(_NUMBERS, negative=operator.neg, positive=_same, square=lambda x: x * x, conj=_same)

_for(f"bool {_INTEGERS}", floor=_same, ceil=_same, trunc=_same, isfinite=lambda x: Flag.of(1))
_for(f"bool {_INTEGERS}", isnan=lambda x: Flag.of(0), isinf=lambda x: Flag.of(0))
_for(f"bool {_INTEGERS}", bitwise_and=operator.and_, bitwise_or=operator.or_)
_for(f"bool {_INTEGERS}", bitwise_xor=operator.xor, bitwise_invert=operator.invert)
_for("bool", logical_and=operator.and_, logical_or=operator.or_, logical_xor=operator.xor)
_for("bool", logical_not=operator.invert, add=operator.or_, multiply=operator.and_)
_for("bool short", **_by_order(operator.sub))
_for("short", multiply=lambda a, b: a.field(0, 16).times(b.field(0, 16)))
_for("short", square=lambda x: x.field(0, 16).times(x.field(0, 16)))
_for("int64 uint64", **_from(wholes, "add subtract multiply negative"))
_for("int64 uint64", square=lambda x: wholes.multiply(x, x))
_for(_INTEGERS, pow=wholes.pow)
for _family, _bits in (("short", 16), ("int32", 32), ("uint32", 32), ("int64", 64), ("uint64", 64)):
    for _name, _function in _from(wholes, "floor_divide remainder").items():
        _divided = functools.partial(_function, signed="u" not in _family, bits=_bits)
        _for(_family, **{_name: _divided})
for _dtype in map(np.dtype, "bhilBHIL"):
    with np.errstate(all="ignore"):
        _of_zero = int(np.reciprocal(_dtype.type(0)))
    _inverse = functools.partial(wholes.reciprocal, signed=_dtype.kind == "i", of_zero=_of_zero)
    _for(_dtype.name, reciprocal=_inverse)
_for(_INTEGERS, bitwise_left_shift=integers.shift_left)
_for("bool uint32 uint64", abs=_same)
_for("short int32 int64", abs=lambda x: integers.negated_where(integers.is_negative(x), x))
for _families, _signed in (("short int32 int64", True), ("uint32 uint64", False)):
    _order = functools.partial(integers.order, signed=_signed)
    _for(_families.removeprefix("short"), **_by_order(_order))
    _for(_families, bitwise_right_shift=functools.partial(integers.shift_right, signed=_signed))
    _for(_families, sign=functools.partial(_integer_sign, signed=_signed))
_for("int64,uint64", **_by_order(_mixed_order))
_for("uint64,int64", **_by_order(lambda a, b: _mixed_order(b, a) * -1.0))

for _family, _module in (("float32", float32), ("float64", float64)):
    _for(_family, **_comparisons(_module.less, _module.less_equal, _module.equal), abs=abs)
    _for(_family, **_from(_module, "divide reciprocal sqrt maximum minimum sign signbit copysign"))
    _for(_family, **_from(_module, "isnan isinf isfinite floor ceil trunc rint nextafter"))
_for(_REALS, **_from(remainders, "floor_divide remainder"))
_for("float32", hypot=lambda x, y: complexes.absolute(Complex(x, y)))
_for("float64", **_inexact_from(elementary64, "exp expm1 log log1p log2 log10 logaddexp pow hypot"))
_for("float64", **_inexact_from(elementary64, "sinh cosh tanh asinh acosh atanh"))
_for("float64", **_inexact_from(circular64, "sin cos tan asin acos atan atan2"))
_for("float32", **_from(elementary32, "exp expm1 log log1p log2 log10 pow sin cos tan"))
_for("float32", **_from(elementary32, "asin acos atan atan2 sinh cosh tanh asinh acosh atanh"))
define("multiply_add", float64=unrounded.multiply_add)
_for("float32", logaddexp=_logaddexp)
for _family in ("float16", "bfloat16"):
    _for(_family, nextafter=functools.partial(narrow.nextafter, dtype=_family))

_for(_COMPLEX, **_inexact_from(complexes, "divide reciprocal"), abs=inexact(complexes.absolute))
_for(_COMPLEX, **_from(complexes, "sqrt square conj sign maximum minimum"))
_for(_COMPLEX, **_comparisons(complexes.less, complexes.less_equal, complexes.equal))
_for(_COMPLEX, **_inexact_from(complex_functions, "exp expm1 log log1p log2 log10 pow sin cos tan"))
_for(
    _COMPLEX, **_inexact_from(complex_functions, "asin acos atan sinh cosh tanh asinh acosh atanh")
)
_for(_COMPLEX, **_from(complexes, "isnan isinf isfinite"))
# In float32 the whole product is quicker than mending its special cases.
_for("complex128,float64", multiply=complexes.multiply_by_real)
_for("float64,complex128", multiply=lambda x, z: complexes.multiply_by_real(z, x))
_for("complex64,float32 complex128,float64", divide=complexes.divide_by_real)
