"""The standard's elementwise functions. They broadcast and promote as NumPy's ufuncs do."""

from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike, DTypeLike

from .._core.array import Array
from .._core.dispatch import apply, view
from .._core.dtypes import kind
from .._ops import elementwise as ops
from .._ops import views
from .creation import as_array, zeros_like


class Options(TypedDict, total=False):
    """NumPy's further keywords for a ufunc."""

    where: ArrayLike
    dtype: DTypeLike
    casting: str


def abs(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the absolute value of each element, or its modulus if it is complex."""
    return apply(ops.ABS, x, out=out, **options)


def acos(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse cosine of each element."""
    return apply(ops.ACOS, x, out=out, **options)


def acosh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse hyperbolic cosine of each element."""
    return apply(ops.ACOSH, x, out=out, **options)


def add(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 + x2`."""
    return apply(ops.ADD, x1, x2, out=out, **options)


def asin(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse sine of each element."""
    return apply(ops.ASIN, x, out=out, **options)


def asinh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse hyperbolic sine of each element."""
    return apply(ops.ASINH, x, out=out, **options)


def atan(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse tangent of each element."""
    return apply(ops.ATAN, x, out=out, **options)


def atan2(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the angle of each point (`x2`, `x1`), from -pi to pi."""
    return apply(ops.ATAN2, x1, x2, out=out, **options)


def atanh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse hyperbolic tangent of each element."""
    return apply(ops.ATANH, x, out=out, **options)


def bitwise_and(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 & x2`."""
    return apply(ops.BITWISE_AND, x1, x2, out=out, **options)


def bitwise_invert(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `~x`."""
    return apply(ops.BITWISE_INVERT, x, out=out, **options)


def bitwise_left_shift(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 << x2`."""
    return apply(ops.BITWISE_LEFT_SHIFT, x1, x2, out=out, **options)


def bitwise_or(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 | x2`."""
    return apply(ops.BITWISE_OR, x1, x2, out=out, **options)


def bitwise_right_shift(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 >> x2`, which keeps the sign of a signed integer."""
    return apply(ops.BITWISE_RIGHT_SHIFT, x1, x2, out=out, **options)


def bitwise_xor(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 ^ x2`."""
    return apply(ops.BITWISE_XOR, x1, x2, out=out, **options)


def ceil(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return each element rounded up to a whole number."""
    return apply(ops.CEIL, x, out=out, **options)


def conj(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the complex conjugate of each element."""
    return apply(ops.CONJ, x, out=out, **options)


def copysign(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the magnitudes of `x1` with the signs of `x2`."""
    return apply(ops.COPYSIGN, x1, x2, out=out, **options)


def cos(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the cosine of each element."""
    return apply(ops.COS, x, out=out, **options)


def cosh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the hyperbolic cosine of each element."""
    return apply(ops.COSH, x, out=out, **options)


def divide(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 / x2`. Integers give floats."""
    return apply(ops.DIVIDE, x1, x2, out=out, **options)


def equal(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 == x2`."""
    return apply(ops.EQUAL, x1, x2, out=out, **options)


def exp(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return e raised to each element."""
    return apply(ops.EXP, x, out=out, **options)


def expm1(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `exp(x) - 1`, accurate also near zero."""
    return apply(ops.EXPM1, x, out=out, **options)


def floor(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return each element rounded down to a whole number."""
    return apply(ops.FLOOR, x, out=out, **options)


def floor_divide(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 // x2`. With an infinite operand that is `floor(x1 / x2)`, unlike in NumPy."""
    return apply(ops.FLOOR_DIVIDE, x1, x2, out=out, **options)


def greater(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 > x2`."""
    return apply(ops.GREATER, x1, x2, out=out, **options)


def greater_equal(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 >= x2`."""
    return apply(ops.GREATER_EQUAL, x1, x2, out=out, **options)


def hypot(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `sqrt(x1**2 + x2**2)`, without overflow on the way."""
    return apply(ops.HYPOT, x1, x2, out=out, **options)


def isfinite(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether each element is neither infinite nor NaN."""
    return apply(ops.ISFINITE, x, out=out, **options)


def isinf(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether each element is infinite."""
    return apply(ops.ISINF, x, out=out, **options)


def isnan(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether each element is NaN."""
    return apply(ops.ISNAN, x, out=out, **options)


def less(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 < x2`."""
    return apply(ops.LESS, x1, x2, out=out, **options)


def less_equal(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 <= x2`."""
    return apply(ops.LESS_EQUAL, x1, x2, out=out, **options)


def log(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the natural logarithm of each element."""
    return apply(ops.LOG, x, out=out, **options)


def log1p(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `log(1 + x)`, accurate also near zero."""
    return apply(ops.LOG1P, x, out=out, **options)


def log2(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the base-2 logarithm of each element."""
    return apply(ops.LOG2, x, out=out, **options)


def log10(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the base-10 logarithm of each element."""
    return apply(ops.LOG10, x, out=out, **options)


def logaddexp(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `log(exp(x1) + exp(x2))`, without overflow on the way."""
    return apply(ops.LOGADDEXP, x1, x2, out=out, **options)


def logical_and(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return where both operands are true."""
    return apply(ops.LOGICAL_AND, x1, x2, out=out, **options)


def logical_not(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return where `x` is false."""
    return apply(ops.LOGICAL_NOT, x, out=out, **options)


def logical_or(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return where either operand is true."""
    return apply(ops.LOGICAL_OR, x1, x2, out=out, **options)


def logical_xor(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return where exactly one operand is true."""
    return apply(ops.LOGICAL_XOR, x1, x2, out=out, **options)


def maximum(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the larger of each pair of elements, or NaN if either is."""
    return apply(ops.MAXIMUM, x1, x2, out=out, **options)


def minimum(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the smaller of each pair of elements, or NaN if either is."""
    return apply(ops.MINIMUM, x1, x2, out=out, **options)


def multiply(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 * x2`."""
    return apply(ops.MULTIPLY, x1, x2, out=out, **options)


def negative(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `-x`."""
    return apply(ops.NEGATIVE, x, out=out, **options)


def nextafter(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return the float next to each element of `x1`, in the direction of `x2`."""
    return apply(ops.NEXTAFTER, x1, x2, out=out, **options)


def not_equal(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 != x2`."""
    return apply(ops.NOT_EQUAL, x1, x2, out=out, **options)


def positive(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `+x`, a copy."""
    return apply(ops.POSITIVE, x, out=out, **options)


def pow(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 ** x2`."""
    return apply(ops.POW, x1, x2, out=out, **options)


def reciprocal(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `1 / x`, in the dtype of `x`."""
    return apply(ops.RECIPROCAL, x, out=out, **options)


def remainder(
    x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]
) -> Array:
    """Return `x1 % x2`, which has the sign of `x2`."""
    return apply(ops.REMAINDER, x1, x2, out=out, **options)


def sign(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return -1, 0 or 1 for each real element, and `x / abs(x)` for each complex one."""
    return apply(ops.SIGN, x, out=out, **options)


def signbit(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return whether the sign bit of each element is set, as it is in -0.0."""
    return apply(ops.SIGNBIT, x, out=out, **options)


def sin(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the sine of each element."""
    return apply(ops.SIN, x, out=out, **options)


def sinh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the hyperbolic sine of each element."""
    return apply(ops.SINH, x, out=out, **options)


def sqrt(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the principal square root of each element."""
    return apply(ops.SQRT, x, out=out, **options)


def square(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x * x`."""
    return apply(ops.SQUARE, x, out=out, **options)


def subtract(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x1 - x2`."""
    return apply(ops.SUBTRACT, x1, x2, out=out, **options)


def tan(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the tangent of each element."""
    return apply(ops.TAN, x, out=out, **options)


def tanh(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the hyperbolic tangent of each element."""
    return apply(ops.TANH, x, out=out, **options)


def trunc(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return each element rounded towards zero to a whole number."""
    return apply(ops.TRUNC, x, out=out, **options)


def round(x: ArrayLike, /, decimals: int = 0, out: Any = None) -> Array:
    """Return each element rounded to `decimals` places, with ties going to the even neighbour."""
    return apply(ops.ROUND, x, out=out, decimals=decimals)


def clip(
    x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None, out: Any = None
) -> Array:
    """Return `x` limited to the range from `min` to `max`. A NaN in any of the three gives NaN."""
    return apply(ops.CLIP, x, min, max, out=out)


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
