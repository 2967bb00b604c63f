"""The standard's elementwise functions. They broadcast and promote as NumPy's ufuncs do."""

from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.dtypes import kind
from .._ops.copy import views
from .._ops.elementwise import operations as ops
from .._schedule.dispatch import apply, view
from .conversion import as_array
from .creation import zeros_like
from .ufuncs import ufunc


class Options(TypedDict, total=False):
    """NumPy's further keywords for a ufunc."""

    where: ArrayLike
    dtype: DTypeLike
    casting: str


@ufunc(np.abs)
def abs(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the absolute value of each element, or its modulus if it is complex."""
    return apply(ops.ABS, x, out=out, **options)


@ufunc(np.acos)
def acos(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse cosine of each element."""
    return apply(ops.ACOS, x, out=out, **options)


@ufunc(np.acosh)
def acosh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse hyperbolic cosine of each element."""
    return apply(ops.ACOSH, x, out=out, **options)


@ufunc(np.add)
def add(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 + x2`."""
    return apply(ops.ADD, x1, x2, out=out, **options)


@ufunc(np.asin)
def asin(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse sine of each element."""
    return apply(ops.ASIN, x, out=out, **options)


@ufunc(np.asinh)
def asinh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse hyperbolic sine of each element."""
    return apply(ops.ASINH, x, out=out, **options)


@ufunc(np.atan)
def atan(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse tangent of each element."""
    return apply(ops.ATAN, x, out=out, **options)


@ufunc(np.atan2)
def atan2(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the angle of each point (`x2`, `x1`), from -pi to pi."""
    return apply(ops.ATAN2, x1, x2, out=out, **options)


@ufunc(np.atanh)
def atanh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse hyperbolic tangent of each element."""
    return apply(ops.ATANH, x, out=out, **options)


@ufunc(np.bitwise_and)
def bitwise_and(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 & x2`."""
    return apply(ops.BITWISE_AND, x1, x2, out=out, **options)


@ufunc(np.bitwise_invert)
def bitwise_invert(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `~x`."""
    return apply(ops.BITWISE_INVERT, x, out=out, **options)


@ufunc(np.bitwise_left_shift)
def bitwise_left_shift(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 << x2`."""
    return apply(ops.BITWISE_LEFT_SHIFT, x1, x2, out=out, **options)


@ufunc(np.bitwise_or)
def bitwise_or(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 | x2`."""
    return apply(ops.BITWISE_OR, x1, x2, out=out, **options)


@ufunc(np.bitwise_right_shift)
def bitwise_right_shift(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 >> x2`, which keeps the sign of a signed integer."""
    return apply(ops.BITWISE_RIGHT_SHIFT, x1, x2, out=out, **options)


@ufunc(np.bitwise_xor)
def bitwise_xor(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 ^ x2`."""
    return apply(ops.BITWISE_XOR, x1, x2, out=out, **options)


@ufunc(np.ceil)
def ceil(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return each element rounded up to a whole number."""
    return apply(ops.CEIL, x, out=out, **options)


@ufunc(np.conj)
def conj(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the complex conjugate of each element."""
    return apply(ops.CONJ, x, out=out, **options)


@ufunc(np.copysign)
def copysign(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the magnitudes of `x1` with the signs of `x2`."""
    return apply(ops.COPYSIGN, x1, x2, out=out, **options)


@ufunc(np.cos)
def cos(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the cosine of each element."""
    return apply(ops.COS, x, out=out, **options)


@ufunc(np.cosh)
def cosh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the hyperbolic cosine of each element."""
    return apply(ops.COSH, x, out=out, **options)


@ufunc(np.divide)
def divide(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 / x2`. Integers give floats."""
    return apply(ops.DIVIDE, x1, x2, out=out, **options)


@ufunc(np.equal)
def equal(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 == x2`."""
    return apply(ops.EQUAL, x1, x2, out=out, **options)


@ufunc(np.exp)
def exp(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return e raised to each element."""
    return apply(ops.EXP, x, out=out, **options)


@ufunc(np.expm1)
def expm1(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `exp(x) - 1`, accurate also near zero."""
    return apply(ops.EXPM1, x, out=out, **options)


@ufunc(np.floor)
def floor(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return each element rounded down to a whole number."""
    return apply(ops.FLOOR, x, out=out, **options)


@ufunc(np.floor_divide)
def floor_divide(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 // x2`. With an infinite operand that is `floor(x1 / x2)`, unlike in NumPy."""
    return apply(ops.FLOOR_DIVIDE, x1, x2, out=out, **options)


@ufunc(np.greater)
def greater(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 > x2`."""
    return apply(ops.GREATER, x1, x2, out=out, **options)


@ufunc(np.greater_equal)
def greater_equal(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 >= x2`."""
    return apply(ops.GREATER_EQUAL, x1, x2, out=out, **options)


@ufunc(np.hypot)
def hypot(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `sqrt(x1**2 + x2**2)`, without overflow on the way."""
    return apply(ops.HYPOT, x1, x2, out=out, **options)


@ufunc(np.isfinite)
def isfinite(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether each element is neither infinite nor NaN."""
    return apply(ops.ISFINITE, x, out=out, **options)


@ufunc(np.isinf)
def isinf(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether each element is infinite."""
    return apply(ops.ISINF, x, out=out, **options)


@ufunc(np.isnan)
def isnan(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether each element is NaN."""
    return apply(ops.ISNAN, x, out=out, **options)


@ufunc(np.less)
def less(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 < x2`."""
    return apply(ops.LESS, x1, x2, out=out, **options)


@ufunc(np.less_equal)
def less_equal(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 <= x2`."""
    return apply(ops.LESS_EQUAL, x1, x2, out=out, **options)


@ufunc(np.log)
def log(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the natural logarithm of each element."""
    return apply(ops.LOG, x, out=out, **options)


@ufunc(np.log1p)
def log1p(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `log(1 + x)`, accurate also near zero."""
    return apply(ops.LOG1P, x, out=out, **options)


@ufunc(np.log2)
def log2(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the base-2 logarithm of each element."""
    return apply(ops.LOG2, x, out=out, **options)


@ufunc(np.log10)
def log10(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the base-10 logarithm of each element."""
    return apply(ops.LOG10, x, out=out, **options)


@ufunc(np.logaddexp)
def logaddexp(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `log(exp(x1) + exp(x2))`, without overflow on the way."""
    return apply(ops.LOGADDEXP, x1, x2, out=out, **options)


@ufunc(np.logical_and)
def logical_and(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return where both operands are true."""
    return apply(ops.LOGICAL_AND, x1, x2, out=out, **options)


@ufunc(np.logical_not)
def logical_not(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return where `x` is false."""
    return apply(ops.LOGICAL_NOT, x, out=out, **options)


@ufunc(np.logical_or)
def logical_or(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return where either operand is true."""
    return apply(ops.LOGICAL_OR, x1, x2, out=out, **options)


@ufunc(np.logical_xor)
def logical_xor(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return where exactly one operand is true."""
    return apply(ops.LOGICAL_XOR, x1, x2, out=out, **options)


@ufunc(np.maximum)
def maximum(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the larger of each pair of elements, or NaN if either is."""
    return apply(ops.MAXIMUM, x1, x2, out=out, **options)


@ufunc(np.minimum)
def minimum(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the smaller of each pair of elements, or NaN if either is."""
    return apply(ops.MINIMUM, x1, x2, out=out, **options)


@ufunc(np.multiply)
def multiply(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 * x2`."""
    return apply(ops.MULTIPLY, x1, x2, out=out, **options)


@ufunc(np.negative)
def negative(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `-x`."""
    return apply(ops.NEGATIVE, x, out=out, **options)


@ufunc(np.nextafter)
def nextafter(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return the float next to each element of `x1`, in the direction of `x2`."""
    return apply(ops.NEXTAFTER, x1, x2, out=out, **options)


@ufunc(np.not_equal)
def not_equal(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 != x2`."""
    return apply(ops.NOT_EQUAL, x1, x2, out=out, **options)


@ufunc(np.positive)
def positive(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `+x`, a copy."""
    return apply(ops.POSITIVE, x, out=out, **options)


@ufunc(np.pow)
def pow(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 ** x2`."""
    return apply(ops.POW, x1, x2, out=out, **options)


@ufunc(np.reciprocal)
def reciprocal(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `1 / x`, in the dtype of `x`."""
    return apply(ops.RECIPROCAL, x, out=out, **options)


@ufunc(np.remainder)
def remainder(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 % x2`, which has the sign of `x2`."""
    return apply(ops.REMAINDER, x1, x2, out=out, **options)


@ufunc(np.sign)
def sign(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return -1, 0 or 1 for each real element, and `x / abs(x)` for each complex one."""
    return apply(ops.SIGN, x, out=out, **options)


@ufunc(np.signbit)
def signbit(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether the sign bit of each element is set, as it is in -0.0."""
    return apply(ops.SIGNBIT, x, out=out, **options)


@ufunc(np.sin)
def sin(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the sine of each element."""
    return apply(ops.SIN, x, out=out, **options)


@ufunc(np.sinh)
def sinh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the hyperbolic sine of each element."""
    return apply(ops.SINH, x, out=out, **options)


@ufunc(np.sqrt)
def sqrt(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the principal square root of each element."""
    return apply(ops.SQRT, x, out=out, **options)


@ufunc(np.square)
def square(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x * x`."""
    return apply(ops.SQUARE, x, out=out, **options)


@ufunc(np.subtract)
def subtract(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 - x2`."""
    return apply(ops.SUBTRACT, x1, x2, out=out, **options)


@ufunc(np.tan)
def tan(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the tangent of each element."""
    return apply(ops.TAN, x, out=out, **options)


@ufunc(np.tanh)
def tanh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the hyperbolic tangent of each element."""
    return apply(ops.TANH, x, out=out, **options)


@ufunc(np.trunc)
def trunc(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return each element rounded towards zero to a whole number."""
    return apply(ops.TRUNC, x, out=out, **options)


def round(x: ArrayLike, /, decimals: int = 0, out: Any = None) -> Array:
    """Return each element rounded to `decimals` places, with ties going to the even neighbour."""
    return apply(ops.ROUND, x, out=out, decimals=decimals)


def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Any = None,
    *,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
) -> Array:
    """Return `x` limited to the range from `min` to `max`. A NaN in any of the three gives NaN."""
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise TypeError("clip: a_min and a_max are other names for min and max; give each once")
    low, high = a_min if min is None else min, a_max if max is None else max
    return apply(ops.CLIP, x, low, high, out=out)


def real(x: ArrayLike, /) -> Array:
    """Return a view of the real part of each element."""
    x = as_array(x)
    part = view(views.REAL, x)
    return part[()] if x._scalar else part


def imag(x: ArrayLike, /) -> Array:
    """Return a view of the imaginary part of each element, or zeros if `x` is real."""
    x = as_array(x)
    part = view(views.IMAG, x) if kind(x.dtype) == "c" else zeros_like(x)
    return part[()] if x._scalar else part
