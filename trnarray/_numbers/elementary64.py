"""Elementary functions of a float64. Each is summed to about 58 bits and rounded once."""

from __future__ import annotations

import math
from fractions import Fraction

from . import fixed, float64
from .constants import LN2, PI
from .extended import PLACES, ZERO_POWER, Extended, choose
from .fixed import Fixed
from .float64 import Double, exponent, is_zero, isfinite, isinf, isnan, signbit
from .graph import Flag, Small, select, unless

MAX_ANGLE_EXPONENT = 32
_BITS = 58
_EXP = [Fraction(1, math.factorial(n + 1)) for n in range(14)]
_ATANH = [Fraction(1, 4**n * (2 * n + 1)) for n in range(11)]


def _unless_tiny(x: Double, result: Double) -> Double:
    """Finish a function that starts as x: that keeps -0, subnormals and NaN."""
    return select((exponent(x) < -56) | isnan(x), x, result)


def _multiple_of_ln2(k: Small, bound: int) -> Fixed:
    return Fixed.of(LN2, PLACES + 1).by(k, bound)


def _exponential(x: Extended) -> tuple[Extended, Fixed]:
    """Return exp(x), and expm1(r) / r for what is left of x after whole multiples of log 2."""
    whole = x.to_fixed(11, 2048)  # From 1024 on, every result is 0 or infinite.
    k = (whole.approximate() * (1 / math.log(2))).nearest()
    r = (whole + _multiple_of_ln2(-k, 2956)).within(0.3472).cut(PLACES)
    slope = fixed.polynomial(r, _EXP, _BITS)
    return Extended(r.times(slope, PLACES) + 1, k), slope


def exp(x: Double) -> Double:
    (value, power), _ = _exponential(Extended.from_double(x))
    return float64.from_fraction(Small.of(0), value, power, -1, 1, nan=isnan(x))


def _expm1(x: Extended) -> Extended:
    grown, slope = _exponential(x)
    near_zero = Extended(x.value.times(slope, PLACES), x.power)
    return choose(grown.power == 0, near_zero, grown + Extended.of(-1)).normal(-3)


def expm1(x: Double) -> Double:
    return _unless_tiny(x, _expm1(Extended.from_double(x)).to_double())


def tanh(x: Double) -> Double:
    value, power = float64.fraction(x)
    grown = _expm1(Extended(value, power + 1))
    ratio = grown / (grown + Extended.of(2)).normal(-2)
    return _unless_tiny(x, float64.copysign(ratio.normal(-2).to_double(), x))


def _logarithm(x: Extended, less_one: Extended | None = None) -> Extended:
    """Return log(x) for a normal x. `less_one` is x - 1, where that is known more closely."""
    small = x.value.approximate() < math.sqrt(0.5)
    power, mantissa = x.power - small, x.value.by(small + 1, 2)
    f = Extended((mantissa - 1).within(0.415), Small.of(0)).normal(-56)
    f = f if less_one is None else choose(power == 0, less_one, f)
    # log(1 + f) = 2 atanh(t / 2), where t = f / (1 + f / 2).
    mean = (mantissa + 1).within(2.42).by(1024, 1024, 1)
    t = Extended(fixed.divide(f.value, mean, PLACES, 1.2), f.power)
    size = t.to_fixed(0, 0.344)
    series = fixed.polynomial(size.times(size, PLACES), _ATANH, _BITS)
    whole = Extended(_multiple_of_ln2(power, 1100), (power == 0) * ZERO_POWER)
    return (whole + Extended(t.value.times(series, PLACES), t.power)).normal(-3)


def log(x: Double) -> Double:
    result = _logarithm(Extended(*float64.fraction(x))).to_double()
    result = select(signbit(x), math.nan, select(isfinite(x), result, x))
    return select(is_zero(x), -math.inf, result)


def _log1p(x: Extended) -> Extended:
    return _logarithm((x + Extended.of(1)).normal(-56), x)


def log1p(x: Double) -> Double:
    result = select(isfinite(x), _log1p(Extended.from_double(x)).to_double(), x)
    limit = select(float64.equal(x, Double.of(-1)), Double.of(-math.inf), math.nan)
    return _unless_tiny(x, select(signbit(x) & (exponent(x) >= 0), limit, result))


def logaddexp(a: Double, b: Double) -> Double:
    """Unlike the others, it has an absolute error of 2**-60 where the result is near 0."""
    value, power = float64.fraction(a - b)
    smaller, _ = _exponential(Extended(-value, power))
    larger = float64.maximum(a, b)
    total = Extended.from_double(larger) + _log1p(smaller.normal(-2))
    return select(isfinite(a) & isfinite(b), total.normal(-66).to_double(), larger)


def _series(power: int) -> Fraction:
    return (-1) ** (power // 2) * (PI / 2) ** power / math.factorial(power)


def _sine(x: Double, quarters: Small | Flag) -> Double:
    """Return sin(|x| + quarters * pi / 2)."""
    value, power = float64.fraction(x)
    # No float64 is nearer than 2**-62 to a multiple of pi / 2, so 121 bits of the rest suffice.
    power = power.at_least(-33).at_most(MAX_ANGLE_EXPONENT)
    turns = value.times(Fixed.of(2 / PI, 15)).scaled(power, -33, MAX_ANGLE_EXPONENT, 11, 1000)
    whole, rest = turns.split()
    whole = whole + quarters
    cosine, near = whole.bit(0), rest.cut(PLACES)
    terms = [(cosine, _series(2 * n), _series(2 * n + 1)) for n in range(9)]
    series = fixed.polynomial(near.times(near, PLACES), terms, _BITS).within(1.58)
    factor = choose(cosine, Extended.of(1), Extended(rest, Small.of(0)).normal(-65))
    result = Extended(factor.value.times(series, PLACES), factor.power).to_double(nan=~isfinite(x))
    huge = (exponent(x) >= MAX_ANGLE_EXPONENT) & isfinite(x)
    return unless(huge, float64.negated_where(whole.bit(1), result))


def sin(x: Double) -> Double:
    return select(exponent(x) < -30, x, _sine(x, signbit(x) * 2))


def cos(x: Double) -> Double:
    return _sine(x, Small.of(1))


def whole_power(x: Double, count: int) -> Double:
    """Return x**count for a constant count from -16 to 16, with one rounding that matters."""
    total = base = Extended(*float64.fraction(x))
    for digit in f"{abs(count):b}"[1:]:
        total = (total * total * base if digit == "1" else total * total).normal(-4)
    zero, infinite = is_zero(x), isinf(x)
    if count < 0:
        total, zero, infinite = (Extended.of(1) / total).normal(-1), infinite, zero
    size = total.to_double(zero=zero, infinite=infinite, nan=isnan(x))
    return float64.copysign(size, x) if count % 2 else size
