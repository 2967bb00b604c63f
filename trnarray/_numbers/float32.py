"""IEEE float32 beyond `+ - *`: classes, order, rounding, division and roots, all exact.

`float64.py` has the same names, so that `complexes.py` can be written once for both.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .graph import SIGN, Flag, Float, Small, select

DIGITS = 24
MAX_EXPONENT = 127
_EXPONENT = 0x7F800000


def constant(value: float) -> Float:
    """Return `value` in every lane."""
    return Float.of(value)


def signbit(x: Float) -> Flag:
    return x.bits.small < 0


def is_zero(x: Float) -> Flag:
    return abs(x).bits.is_zero()


def isfinite(x: Float) -> Flag:
    return x.bits.field(23, 8) != 255


def _beyond_infinity(x: Float) -> Small:
    """Return 0 for an infinity, less than 2**23 for a NaN, and more for any other number."""
    return (abs(x).bits ^ _EXPONENT).small


def isinf(x: Float) -> Flag:
    return _beyond_infinity(x) == 0


def isnan(x: Float) -> Flag:
    return (_beyond_infinity(x) > 0) & (_beyond_infinity(x) < 1 << 23)


def copysign(x: Float, y: Float) -> Float:
    return (abs(x).bits | y.bits & SIGN).as_float


def negated_where(flag: Flag, x: Float) -> Float:
    return (x.bits ^ flag << 31).as_float


def less(a: Float, b: Float) -> Flag:
    """Subtraction keeps subnormals, so the bits of the difference tell."""
    gap = b - a
    return (gap.bits.small > 0) > isnan(gap)


def equal(a: Float, b: Float) -> Flag:
    return is_zero(a - b) | ((a.bits ^ b.bits).is_zero() & isinf(a))


def less_equal(a: Float, b: Float) -> Flag:
    return less(a, b) | equal(a, b)


def maximum(a: Float, b: Float) -> Float:
    return select(less(b, a) | isnan(a), a, b)


def minimum(a: Float, b: Float) -> Float:
    return select(less(a, b) | isnan(a), a, b)


def sign(x: Float) -> Float:
    return select(isnan(x), x, select(is_zero(x), 0.0, copysign(constant(1), x)))


def rint(x: Float) -> Float:
    """Round to the nearest integer, ties to even."""
    return select(x.bits.field(23, 8) >= 150, x, copysign(abs(x) + 2.0**23 - 2.0**23, x))


def floor(x: Float) -> Float:
    near = rint(x)
    return near - less(x, near)


def ceil(x: Float) -> Float:
    return -floor(-x)


def trunc(x: Float) -> Float:
    return copysign(floor(abs(x)), x)


def _stepped(x: Float, step: Small) -> Float:
    return (x.bits + step).as_float


def nextafter(
    x: Float, toward: Float, stepped: Callable[[Float, Small], Float] = _stepped
) -> Float:
    """Return the neighbour of `x`. `stepped` adds 1 or -1 to the bits of a number."""
    step = select(is_zero(x), 1, (less(x, toward) ^ signbit(x)) * 2 - 1)
    moved = stepped(select(is_zero(x), copysign(x, toward), x), step)
    return select(isnan(x) | isnan(toward), math.nan, select(equal(x, toward), toward, moved))


def exponent(x: Float) -> Small:
    """Return floor(log2 |x|), but -127 for subnormals and 0, and 128 if `x` is not finite."""
    return x.bits.field(23, 8) - 127


def scaled(x: Float, power: Small) -> Float:
    """Return x * 2**power, for a power from -126 to 127."""
    return x * power_of_two(power)


def power_of_two(exponent: Small) -> Float:
    """Return 2**exponent, for an exponent from -126 to 127."""
    return ((exponent + 127) << 23).as_float


def frexp(x: Float) -> tuple[Float, Small]:
    """Return m and e with x = m * 2**e and 1 <= |m| < 2. For 0, infinity and NaN, m is x."""
    tiny = x.bits.field(23, 8) == 0
    normal = x * (tiny * (2.0**24 - 1) + 1.0)
    exponent = normal.bits.field(23, 8)
    mantissa = (normal.bits & ~_EXPONENT | 0x3F800000).as_float
    special = (exponent == 0) | (exponent == 255)
    return select(special, x, mantissa), tiny * -24 + exponent - 127


def ldexp(x: Float, exponent: Small) -> Float:
    """Return x * 2**exponent with one rounding, for 2**-24 <= |x| < 2**24, or x not finite or 0."""
    second = exponent.at_least(-126).at_most(127)
    first = (exponent - second).at_least(-100).at_most(100)
    return x * power_of_two(first) * power_of_two(second)


def _to_multiple(x: Any, unit: float) -> Float:
    magic = 1.5 * 2.0**23 * unit
    return x + magic - magic


def divide(a: Float, b: Float) -> Float:
    """Long division in two digits of 12 bits, whose remainders are exact in float32."""
    (top, up), (bottom, down) = frexp(a), frexp(b)
    inverse = bottom.reciprocal()
    rough = top * inverse  # Also the answer if either operand is 0, infinite or NaN.
    top, bottom, inverse = abs(top), abs(bottom), abs(inverse)
    short = top < bottom
    top, exponent = (short + 1) * top, up - down - short
    high = (bottom.bits & -4096).as_float
    low = bottom - high
    first = _to_multiple(top * inverse, 2.0**-11)
    rest = top - first * high - first * low
    second = _to_multiple(rest * inverse, 2.0**-23)
    rest = rest - second * high - second * low
    quotient = first + second
    # A subnormal result has a coarser last place. Round to it, and step if the rest asks for that.
    lost = (-126 - exponent).at_least(0).at_most(26)
    place = power_of_two(lost)
    magic = (lost > 0) * place
    rounded = quotient + magic - magic
    gap = quotient - rounded
    side = copysign(constant(1), gap * 4.0 + rest)
    excess = (place * -(2.0**-24) + gap * side) * bottom + rest * side
    result = ldexp(rounded + (excess > 0) * side * (place * 2.0**-23), exponent)
    regular = isfinite(rough) > is_zero(rough)
    return select(regular, copysign(result, rough), rough)


def reciprocal(x: Float) -> Float:
    return x.reciprocal()


def sqrt(x: Float) -> Float:
    """Find the root in two digits of 12 bits, and round by the exact remainder."""
    mantissa, exponent = frexp(x)
    odd = exponent.bit(0)
    square = (odd + 1) * abs(mantissa)
    inverse = square.rsqrt()
    first = _to_multiple(square * inverse, 2.0**-11)
    rest = square - first * first
    second = _to_multiple(rest * 0.5 * inverse, 2.0**-23)
    rest = (rest - first * 2.0 * second - second * second) * 2.0**23
    root = first + second
    root = ((rest > root) - (rest * -1.0 >= root)) * 2.0**-23 + root
    result = select(isfinite(x), root * power_of_two(((exponent - odd) * 0.5).nearest()), x)
    return select(is_zero(x), x, select(signbit(x), math.nan, result))
