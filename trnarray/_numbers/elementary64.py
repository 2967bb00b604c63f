"""Exponentials, logarithms and powers of a float64. Each is summed to 58 bits and rounded once."""

from __future__ import annotations

import dataclasses
import math
from fractions import Fraction

from . import extended, fixed, float32, float64, precision, quick, unpacked
from .constants import LN2, LN10
from .extended import Extended, two_to
from .fixed import Fixed
from .float64 import Double, is_zero, isfinite, isinf, isnan, signbit
from .graph import Flag, Float, Small, select
from .limbs import Limb
from .unpacked import BIAS, FAR, vanished

_REDUCED = 0.3472  # What is left of an argument after the nearest multiple of log 2.
_EXP = tuple(Fraction(1, math.factorial(n)) for n in range(20))
_ATANH = tuple(Fraction(1, 4**n * (2 * n + 1)) for n in range(16))
ONE = Extended.of(1)


def series(x: Fixed, terms: tuple[Fraction, ...], error: float, signed: bool = False) -> Fixed:
    """Return the sum of a power series, for an `x` that is not negative unless it is `signed`."""
    shorter = fixed.economised(terms, -x.limit if signed else 0.0, x.limit, 2 * error)
    return fixed.polynomial(x, shorter, error)


def only_nan(x: Double) -> Float:
    """Return NaN for NaN, and otherwise 0."""
    return ((x.kind.bits & 1 << 22).small * 511).as_float


def below(x: Double, power: int) -> Flag:
    """Return whether |x| < 2**power, for a finite `x` and a power above the subnormals."""
    return x.parts.power < power + BIAS


def unless_tiny(x: Double, result: Double) -> Double:
    """Finish a function that starts as x: that keeps -0 and subnormals."""
    return select(below(x, -56) & isfinite(x), x, result)


def argument(x: Double, normal: bool = False) -> Extended:
    """Return `x`, or a huge number in place of an infinity."""
    form, infinite = x.normal if normal else x.parts, isinf(x)
    high = select(infinite, (unpacked.unit(x.sign_word) * 2.0**20).nearest(), form.high)
    value = Fixed(form._replace(high=high).limbs(), 2.0)
    return Extended(value, infinite * FAR + form.power - BIAS, 1.0)


def _reduced(x: Fixed, error: float) -> tuple[Small, Fixed]:
    """Return k and r with x = k log 2 + r, for |x| <= 2048."""
    rough = x.rough(2.0**-14)
    k = (rough * Limb.of(1 / math.log(2))).rounded(1.0)
    return k.units(1.0), (x - Fixed.of(LN2).by(k, error)).within(_REDUCED)


def exponential(x: Extended) -> Extended:
    """From 1024 on, every result is 0 or infinite, so larger arguments are cut."""
    if x.value.limit > 2.1 * x.least:
        with precision.within(precision.error() / fixed.DIGIT):
            x = x.normal()
    error, highest = precision.error(), round(math.log2(2048 / x.value.limit))
    k, r = _reduced(x.to_fixed(highest), error)
    return Extended(series(r, _EXP, error, signed=True).within(1.416), k, 0.7)


def exp(x: Double) -> Double:
    return exponential(argument(x)).to_double(only_nan(x), may_be_subnormal=True)


def _relative(x: Extended) -> tuple[Small, Extended]:
    """Return k and r with x = k log 2 + r. The value of r is at least 1/8 where k is 0."""
    lifted = x._replace(power=x.power.at_least(-3))
    k, r = _reduced(lifted.to_fixed(10), precision.error() / 8)
    return k, Extended(r, x.power - lifted.power, 1 / 8)


def _expm1(x: Extended) -> Extended:
    k, r = _relative(x)
    slope = series(r.to_fixed(), _EXP[1:], precision.error(), signed=True)
    grown = r.value.times(slope, precision.error() / 2).compact()
    power = k.at_least(0)
    near, far = two_to(k - power, 0), two_to(-power, 0)
    value = grown.scaled(near) + Fixed([near, -far], 1.0)
    return Extended(value.within(1.42), power + r.power, 0.11)


def expm1(x: Double) -> Double:
    return unless_tiny(x, _expm1(argument(x)).to_double(only_nan(x)))


def _hyperbolic(x: Double) -> tuple[Extended, Extended]:
    """Return sinh |x| and cosh |x|."""
    (k, r), error = _relative(argument(abs(x))), precision.error()
    plain = r.to_fixed()
    square = plain.times(plain, error / 8)
    even = series(square, _EXP[::2], error).compact()
    odd = r.value.times(series(square, _EXP[1::2], error), error / 2).compact()
    # exp(x) and exp(-x), over 2**k. Where k is 0, the parts that cancel are left out.
    less, some = two_to(k * -2, 0), Limb.counting(k != 0, 1.0, 1)
    falling = (even - odd).compact().scaled(less * some)
    sinh = fixed.choose(k == 0, odd.shifted(2.0), (even + odd - falling).within(1.42))
    cosh = fixed.choose(k == 0, even.shifted(2.0), (even + odd + falling).within(1.6))
    return Extended(sinh, k - 1 + r.power, 0.25), Extended(cosh, k - 1, 0.7)


def sinh(x: Double) -> Double:
    return unless_tiny(x, _hyperbolic(x)[0].to_double(only_nan(x)).signed(x.sign_word))


def cosh(x: Double) -> Double:
    return _hyperbolic(x)[1].to_double(only_nan(x))


def tanh(x: Double) -> Double:
    grown = _expm1(argument(abs(x))._replace(power=argument(abs(x)).power + 1)).normal()
    ratio = grown.over(grown.plus(Extended(Fixed.of(1), 1, 1.0), 1.0))
    return unless_tiny(x, ratio.to_double(only_nan(x)).signed(x.sign_word))


def _near_one(x: Extended) -> tuple[Small, Fixed]:
    """Return n and f with x = 2**n (1 + f) and |f| < 0.415, for a value from 1 to 2."""
    rough = x.value.rough(2.0**-16)
    large = rough.read(1.0) > math.sqrt(2)
    mantissa = x.value.scaled(Limb.counting(2 - large, 0.5, 2))
    return (x.power + large).nearest(), (mantissa - 1).within(0.415)


def _logarithm(n: Small, f: Extended) -> Extended:
    """Return n log 2 + log(1 + f), where the power of `f` is 0 unless `n` is."""
    # log(1 + f) = 2 atanh(t / 2), where t = f / (1 + f / 2).
    error, mean = precision.error(), f.to_fixed().within(0.415).shifted(0.5) + 1
    t = Extended(fixed.divide(f.value, mean, 0.85, error / 2), f.power, f.least)
    size = t.to_fixed().within(0.344)
    slope = series(size.times(size, error / 8), _ATANH, error)
    whole = Fixed.of(LN2).by(Limb.counting(n, 1.0, 2200), error / 4)
    return Extended(whole + t.value.times(slope, error * 0.6), f.power, 0.19)


def _lifted(n: Small, f: Fixed, small: Extended) -> Extended:
    """Return `f`, but where it is below 1/4 and `n` is 0, the same number as the normal `small`."""
    power = small.power + 2
    return extended.choose(
        (n == 0) & (power < 0),
        Extended(small.value.shifted(0.25), power, 0.25),
        Extended(f, 0, 0.25),
    )


def logarithm(x: Double) -> Extended:
    """Return log |x|, for a finite `x` other than 0."""
    n, f = _near_one(Extended.from_double(abs(x)))
    lifted = _lifted(n, f, Extended(f, 0, 2.0**-53).normal(2.0**-53))
    return _logarithm(n, lifted)


def log_special(kind: Float) -> Float:
    """Return what overrules the logarithm of a number of this kind."""
    usual = select(kind.bits.small < 0, math.nan, vanished(kind))
    return select(float32.is_zero(kind), -math.inf, usual)


def log(x: Double) -> Double:
    return logarithm(x).to_double(log_special(x.kind))


def _log_to_base(x: Double, base: Fraction) -> Double:
    return logarithm(x).normal().times(Extended.of(1 / base)).to_double(log_special(x.kind))


def log2(x: Double) -> Double:
    return _log_to_base(x, LN2)


def log10(x: Double) -> Double:
    return _log_to_base(x, LN10)


def log_of_one_plus(x: Extended, least: float = 1.0) -> Extended:
    """Return log(1 + x) for a normal `x`, where 1 + x is at least `least`."""
    n, f = _near_one(x.plus(ONE, least).normal(2.0**-53 if least < 1 else 0.0))
    return _logarithm(n, _lifted(n, f, x))


def log1p(x: Double) -> Double:
    with precision.within(precision.FULL):
        special = log_special((x + 1.0).kind)
    return unless_tiny(x, log_of_one_plus(Extended.from_double(x), 2.0**-53).to_double(special))


def logaddexp(a: Double, b: Double) -> Double:
    """Unlike the others, it has only a small absolute error where the result is near 0."""
    swap = float64.less(a, b)
    larger, smaller = select(swap, b, a), select(swap, a, b)
    top = Extended.from_double(larger)
    gap = Extended.from_double(smaller).plus(-top, 2.0**-54).normal(2.0**-66)
    total = log_of_one_plus(exponential(gap).normal()).normal().plus(top, 2.0**-64)
    result = total.to_double(Float.of(0), may_be_subnormal=True)
    return select(isfinite(a) & isfinite(b), result, select(isnan(b), b, larger))


def asinh(x: Double) -> Double:
    size = Extended.from_double(abs(x))
    square = size.times(size)
    denominator = square.plus(ONE, 1.0).sqrt().plus(ONE, 1.0)
    excess = square.over(denominator.normal()).normal().plus(size, 1.0)
    result = log_of_one_plus(excess.normal()).to_double(vanished(abs(x.kind)))
    return unless_tiny(x, result.signed(x.sign_word))


def acosh(x: Double) -> Double:
    with precision.within(precision.FULL):
        over = x - 1.0
    less = Extended.from_double(over)
    root = less.times(Extended.from_double(x).plus(ONE, 1.0).normal()).sqrt()
    excess = root.plus(less, 1.0).normal()
    return log_of_one_plus(excess).to_double(vanished(unpacked.root_kind(over.kind)))


def atanh(x: Double) -> Double:
    with precision.within(precision.FULL):
        gap = float64.constant(1) - abs(x)
    ratio = Extended.from_double(abs(x)).shifted(1).over(Extended.from_double(gap))
    result = log_of_one_plus(ratio.normal()).shifted(-1).to_double(-log_special(gap.kind) + 0.0)
    return unless_tiny(x, result.signed(x.sign_word))


def pow(x: Double, y: Double) -> Double:
    """exp(y log |x|), with a longer logarithm because y multiplies its error."""
    with precision.within(precision.error() / fixed.DIGIT):
        product = logarithm(x).normal().times(argument(y, normal=True))
    size = exponential(product)
    extreme = is_zero(x) | isinf(x)
    whole = float64.equal(float64.rint(y), y)
    half = Double(y.low, y.high.word + -(1 << 20))
    odd = (whole > float64.equal(float64.rint(half), half)) & isfinite(y) & ~is_zero(y)
    one = is_zero(y) | float64.equal(x, float64.constant(1))
    invalid = isnan(x) | isnan(y) | (signbit(x) > (whole | extreme))
    push = extreme * ((is_zero(x) ^ signbit(y)) * -2 + 1) * FAR
    size = size._replace(power=size.power + push)
    result = size.to_double(select(invalid, math.nan, 0.0), may_be_subnormal=True)
    return select(one, 1.0, float64.negated_where(signbit(x) & odd, result))


def constant_power(x: Double, exponent: float) -> Double:
    """Return x**exponent with one rounding that matters, for a multiple of 1/2 up to 16."""
    count, has_root = divmod(round(2 * abs(exponent)), 2)
    total = base = Extended.from_double(abs(x) if has_root else x)
    with precision.within(precision.error() / fixed.DIGIT):
        for digit in f"{count:b}"[1:]:
            total = total.normal() if total.value.limit > 8 else total
            total = total.times(total)
            total = total.times(base) if digit == "1" else total
        if has_root:
            total = total.times(base.sqrt()) if count else base.sqrt()
        total = ONE.over(total.normal()) if exponent < 0 else total
    kind, power = x.kind if count % 2 else abs(x.kind), total.power
    if has_root:
        kind = select(isinf(x), math.inf, abs(unpacked.root_kind(x.kind)))
    if exponent < 0:
        power, kind = unpacked.quotient_kind(Float.of(unpacked.REGULAR), kind, power)
    return total._replace(power=power).to_double(vanished(kind), may_be_subnormal=True)


def hypot(x: Double, y: Double) -> Double:
    if precision.is_fast():  # Its squares cannot overflow.
        squares = (quick.multiply(z, z) for z in (x.quick.settled(), y.quick.settled()))
        size = quick.sqrt(quick.add(*squares))
        infinite = float32.isinf(x.quick.special) | float32.isinf(y.quick.special)
        special = select(infinite, math.inf, size.special)
        return Double.from_quick(dataclasses.replace(size, special=special))
    special = select(isinf(x) | isinf(y), math.inf, vanished(abs(x.kind + y.kind)))
    a, b = (Extended.from_double(part) for part in (x, y))
    power, error = a.power.at_least(b.power), precision.error()
    first, second = (z.value.scaled(two_to(z.power - power, 0)) for z in (a, b))
    square = first.times(first, 4 * error) + second.times(second, 4 * error)
    root = Extended(fixed.sqrt(square, 1.0, error * math.sqrt(square.limit)), power, 1.0)
    return root.to_double(special, may_be_subnormal=True)
