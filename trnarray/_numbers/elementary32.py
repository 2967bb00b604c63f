"""The elementary functions of a float32.

The Scalar Engine's tables are off by hundreds of ulps and hold only in narrow ranges, so each
function reduces its argument and sums a series. A step of Horner's rule is one instruction.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from . import float32
from .constants import PI
from .float32 import copysign, exponent, is_zero, isfinite, isinf, isnan, ldexp, signbit
from .graph import Flag, Float, Small, select, unless
from .pairs import Pair, fast_two_sum, single, two_product, two_sum

MAX_ANGLE_EXPONENT = 22
_LN2 = math.log(2)
_MAGIC = 1.5 * 2.0**23  # Adding it rounds to an integer, which the low bits then hold.

_EXP = [1 / math.factorial(n) for n in range(2, 9)]
_ATANH = [2 / (2 * n + 1) for n in range(1, 8)]
_ATAN = [(-1) ** n / (2 * n + 1) for n in range(1, 10)]
_ASIN = [math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(1, 11)]
_SIN = [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 5)]
_COS = [(-1) ** n / math.factorial(2 * n) for n in range(1, 6)]
# Pi / 2 in digits of 11 bits, whose products with 11-bit integers are exact.
_ROUNDED = [0, *(round(PI * 2 ** (9 + 11 * n)) for n in range(7))]
_HALF_PI = [(_ROUNDED[n + 1] - 2048 * _ROUNDED[n]) * 2.0 ** (-10 - 11 * n) for n in range(7)]


def horner(x: Float, coefficients: Sequence[float]) -> Float:
    """Return the sum of `coefficients[n] * x**n`."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _cut(value: float, bits: int) -> tuple[float, float]:
    """Return a constant as a multiple of 2**-bits, and the rest."""
    high = round(value * 2**bits) / 2**bits
    return high, value - high


def _quotient(a: Float, b: Float) -> Float:
    """Return a / b to nearly half an ulp, for finite operands of moderate size."""
    inverse = b.reciprocal()
    rough = a * inverse
    product, error = two_product(rough, b)
    return (a - product - error) * inverse + rough


def _unless_tiny(x: Float, result: Float) -> Float:
    """Finish a function that starts as x: that keeps -0, subnormals and NaN."""
    return select((exponent(x) < -25) | isnan(x), x, result)


def _exponential(x: Float, low: Any = None) -> tuple[Small, Float, Float]:
    """Return k, r and t with exp(x + low) = 2**k * (1 + r + t), where r is exact and t small."""
    high, rest = _cut(_LN2, 15)
    k = (x * (1 / _LN2)).nearest()
    r, tail = k * -high + x, k * -rest if low is None else k * -rest + low
    whole = r + tail
    return k, r, horner(whole, _EXP) * whole * whole + tail


def exp(x: Float) -> Float:
    k, r, tail = _exponential(x.at_least(-110.0).at_most(95.0))
    return select(isnan(x), x, ldexp(r + tail + 1.0, k))


def _expm1(x: Float) -> Float:
    k, r, tail = _exponential(x.at_least(-20.0).at_most(89.0))
    half = float32.power_of_two(k - 1)
    return (r * half + (half - 0.5) + tail * half) * 2.0


def expm1(x: Float) -> Float:
    return _unless_tiny(x, _expm1(x))


def _half_exp(x: Float) -> Float:
    k, r, tail = _exponential(x.at_most(95.0))
    return ldexp(r + tail + 1.0, k - 1)


def sinh(x: Float) -> Float:
    grown = _expm1(abs(x))
    near = (grown * (grown + 1.0).reciprocal() + grown) * 0.5
    return _unless_tiny(x, copysign(select(exponent(x) >= 4, _half_exp(abs(x)), near), x))


def cosh(x: Float) -> Float:
    half = _half_exp(abs(x))
    return select(isnan(x), x, half.reciprocal() * 0.25 + half)


def tanh(x: Float) -> Float:
    grown = _expm1(abs(x).at_most(10.0) * 2.0)
    return _unless_tiny(x, copysign(_quotient(grown, grown + 2.0), x))


def _near_one(x: Float) -> tuple[Float, Small]:
    """Return m and e with x = m * 2**e, and m within a factor of sqrt(2) from 1."""
    mantissa, power = float32.frexp(x)
    large = mantissa > math.sqrt(2)
    return (large * -0.5 + 1.0) * mantissa, power + large


def _logarithm(x: Float) -> tuple[Small, Float, Float]:
    """Return e, f and t with log(x) = e * log(2) + f + t, where f is exact and t small."""
    mantissa, power = _near_one(x)
    f = mantissa - 1.0
    s = f * (mantissa + 1.0).reciprocal()
    square = s * s
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    return power, f, (horner(square, _ATANH[:4]) * square - f) * s


def _in_domain(x: Float, logarithm: Float) -> Float:
    result = select(signbit(x), math.nan, select(isfinite(x), logarithm, x))
    return select(is_zero(x), -math.inf, result)


def _log(x: Float, correction: Float | None = None) -> Float:
    (power, f, tail), (high, rest) = _logarithm(x), _cut(_LN2, 15)
    tail = tail if correction is None else tail + correction
    return _in_domain(x, power * high + f + (power * rest + tail))


def log(x: Float) -> Float:
    return _log(x)


def log1p(x: Float) -> Float:
    total, error = two_sum(x, 1.0)
    return _unless_tiny(x, _log(total, error * total.reciprocal()))


def _log_to_base(x: Float, base: int) -> Float:
    """The leading terms are summed exactly, so that powers of `base` give whole numbers."""
    (power, f, tail), (high, rest) = _logarithm(x), _cut(math.log(2, base), 15)
    scale = 1 / math.log(base)
    product, error = two_product(f, single(scale))
    total, carried = fast_two_sum(power * high, product)
    small = power * rest + (tail * scale + (f * (scale - single(scale)) + (error + carried)))
    return _in_domain(x, total + small)


def log2(x: Float) -> Float:
    return _log_to_base(x, 2)


def log10(x: Float) -> Float:
    return _log_to_base(x, 10)


def _log_of_sum(x: Float, excess: Float) -> Float:
    """Return log1p(excess), where that tends to log(2 x)."""
    huge = exponent(x) >= 30
    return huge * _LN2 + log1p(select(huge, x, excess))


def asinh(x: Float) -> Float:
    excess = x * x * (float32.sqrt(x * x + 1.0) + 1.0).reciprocal() + abs(x)
    return _unless_tiny(x, copysign(_log_of_sum(abs(x), excess), x))


def acosh(x: Float) -> Float:
    over = x - 1.0
    excess = float32.sqrt(over * over + over * 2.0) + over
    return select(signbit(x) | (exponent(x) < 0), math.nan, _log_of_sum(x, excess))


def atanh(x: Float) -> Float:
    size = abs(x)
    ratio = size * (1.0 - size).reciprocal()
    excess = select(exponent(x) < -1, ratio * size + size, ratio) * 2.0
    return _unless_tiny(x, copysign(log1p(excess) * 0.5, x))


def _plus_eighths(turns: Any, angle: Float) -> Float:
    """Return `angle` plus so many times pi / 4."""
    high, rest = _cut(math.pi / 4, 20)
    return turns * high + (turns * rest + angle)


def _angle(ratio: Float, steep: Flag, backward: Flag | None = None) -> Float:
    """Return atan(ratio) for a ratio from 0 to 1, taken from pi / 2 and from pi as flagged."""
    far = ratio > math.sqrt(2) - 1
    t = select(far, (ratio - 1.0) * (ratio + 1.0).reciprocal(), ratio)
    square = t * t
    angle, sign = horner(square, _ATAN) * square * t + t, steep * -2 + 1
    turns = far * sign + steep * 2
    if backward is not None:
        turns, sign = (backward * -2 + 1) * turns + backward * 4, (backward * -2 + 1) * sign
    return _plus_eighths(turns, angle * sign)


def atan(x: Float) -> Float:
    steep = exponent(x) >= 0
    return copysign(_angle(select(steep, abs(x).reciprocal(), abs(x)), steep), x)


def atan2(y: Float, x: Float) -> Float:
    steep = float32.less(abs(x), abs(y))
    ratio = abs(float32.divide(select(steep, x, y), select(steep, y, x)))
    ratio = select(isinf(x) & isinf(y), 1.0, select(is_zero(x) & is_zero(y), 0.0, ratio))
    return copysign(_angle(ratio, steep, signbit(x)), y)


def _arcsine(x: Float) -> tuple[Flag, Float]:
    """Return whether |x| >= 1/2; and then acos |x|, but otherwise asin |x|."""
    far = exponent(x) >= -1
    square = select(far, abs(x) * -0.5 + 0.5, x * x)
    s = select(far, float32.sqrt(square) * 2.0, abs(x))
    return far, horner(square, _ASIN) * square * s + s


def asin(x: Float) -> Float:
    far, angle = _arcsine(x)
    return copysign(_plus_eighths(far * 2, (far * -2 + 1) * angle), x)


def acos(x: Float) -> Float:
    far, angle = _arcsine(x)
    turns = select(far, signbit(x) * 4, 2)
    return _plus_eighths(turns, float32.negated_where(~(far ^ signbit(x)), angle))


def _circular(x: Float) -> tuple[Small, Float, Float]:
    """Return n, and the sine and cosine of x - n * pi / 2. Only n modulo 4 is right."""
    # n is found in two halves of 11 bits, so that each product with a digit of pi is exact.
    many = x * (2 / math.pi) + _MAGIC * 2048 - _MAGIC * 2048
    r = many * -_HALF_PI[1] + (many * -_HALF_PI[0] + x)
    counter = (many * -_HALF_PI[2] + r) * (2 / math.pi) + _MAGIC
    few = counter - _MAGIC
    first, second, third, *rest = (
        many * -_HALF_PI[n + 1] + few * -_HALF_PI[n] for n in range(1, 6)
    )
    r, low = fast_two_sum(few * -_HALF_PI[0] + r + first, second)
    r, lower = fast_two_sum(r, third)
    r, low = fast_two_sum(r, low + lower + (rest[0] + rest[1]))
    square = r * r
    sine = horner(square, _SIN) * square * r + low + r
    cosine = horner(square, _COS) * square - r * low + 1.0
    huge = (exponent(x) >= MAX_ANGLE_EXPONENT) & isfinite(x)
    return unless(huge, counter.bits.field(0, 2)), sine, cosine


def _turned(quarters: Small, sine: Float, cosine: Float) -> Float:
    return float32.negated_where(quarters.bit(1), select(quarters.bit(0), cosine, sine))


def sin(x: Float) -> Float:
    return select(is_zero(x), x, _turned(*_circular(x)))


def cos(x: Float) -> Float:
    quarters, sine, cosine = _circular(x)
    return _turned(quarters + 1, sine, cosine)


def tan(x: Float) -> Float:
    quarters, sine, cosine = _circular(x)
    odd = quarters.bit(0)
    return _unless_tiny(x, _quotient(select(odd, -cosine, sine), select(odd, sine, cosine)))


def pow(x: Float, y: Float) -> Float:
    """exp(y log |x|), with the logarithm in two words because y multiplies its error."""
    mantissa, power = _near_one(abs(x))
    s = Pair(mantissa - 1.0, Float.of(0)) / two_sum(mantissa, 1.0)
    square = s * s
    series = Pair.of(_ATANH[0]) + horner(square.high, _ATANH[1:]) * square.high
    logarithm = (series * square + 2.0) * s + Pair.of(_LN2) * power.to_float()
    high, low = logarithm * y.at_least(-(2.0**40)).at_most(2.0**40)
    k, r, tail = _exponential(
        high.at_least(-110.0).at_most(95.0), low.at_least(-1e-4).at_most(1e-4)
    )
    total, error = fast_two_sum(1.0, r)
    extreme = is_zero(x) | isinf(x)
    limit = select(is_zero(x) ^ signbit(y), 0.0, math.inf)
    size = select(extreme, limit, ldexp(total + (error + tail), k))

    whole = (float32.rint(y).bits ^ y.bits).is_zero()
    odd = whole > (float32.rint(y * 0.5).bits ^ (y * 0.5).bits).is_zero()
    invalid = isnan(x) | isnan(y) | (signbit(x) > (whole | extreme))
    result = select(invalid, math.nan, float32.negated_where(signbit(x) & odd, size))
    return select(is_zero(y) | is_zero(x - 1.0), 1.0, result)


def whole_power(x: Float, count: int) -> Float:
    """Return x**count for a constant count from -16 to 16, with one rounding that matters."""
    mantissa, power = float32.frexp(x)
    total = Pair(mantissa, Float.of(0))
    for digit in f"{abs(count):b}"[1:]:
        total = total * total * mantissa if digit == "1" else total * total
    special = x if count % 2 else abs(x)
    if count < 0:
        total, special = Pair.of(1) / total, special.reciprocal()
    return select(isfinite(x) > is_zero(x), ldexp(total.high, power * count), special)
