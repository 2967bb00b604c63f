"""The circular functions of a float64, and their inverses."""

from __future__ import annotations

import functools
import math
from fractions import Fraction

from . import constants, extended, fixed, float64, precision
from .constants import PI
from .elementary64 import ONE, below, only_nan, series, unless_tiny
from .extended import Extended, either_sign, two_to
from .fixed import Fixed
from .float64 import Double, is_zero, isfinite, isinf, signbit
from .graph import Flag, Float, Small, select, unless
from .limbs import Limb
from .unpacked import BIAS, FAR, root_kind, vanished

MAX_ANGLE_EXPONENT = 32
_REDUCED = 0.787  # What is left of an angle after the nearest multiple of pi / 2.
_CLOSEST = 2.0**-61  # No float64 below the largest angle is nearer to such a multiple.
_SIN = tuple(Fraction((-1) ** n, math.factorial(2 * n + 1)) for n in range(12))
_COS = tuple(Fraction((-1) ** n, math.factorial(2 * n)) for n in range(12))
_ATAN = tuple(Fraction((-1) ** n, 2 * n + 1) for n in range(14))


def _reduced(x: Double, normal: bool) -> tuple[Small, Extended, Fixed]:
    """Return n, r and r**2 with x = n pi / 2 + r. Only the last two bits of n are right.

    Unless r is to be `normal`, it is of no use for a subnormal `x`.
    """
    error, form = precision.error(), x.parts
    power = form.power - BIAS
    scale = two_to(power.at_most(MAX_ANGLE_EXPONENT - 1), MAX_ANGLE_EXPONENT - 1)
    angle = Fixed(form.limbs(), 2.0).scaled(scale)
    words, _ = angle.cut([2.0**11, 2.0**-11, 2.0**-33, 2.0**-55], slack=2.0, spill=0.5)
    rest, most = Fixed(words, angle.limit), angle.limit / 1.57
    for grid in (2.0**22, 2.0**11, 1.0):
        digit = (rest.rough(grid / 2048) * Limb.of(2 / math.pi)).within(most).rounded(grid)
        most = 0.501 * grid
        multiple = Fixed.of(PI / 2).by(digit, error * _CLOSEST * 4, ratio=2.0**11)
        rest = (rest - multiple).within(most * math.pi / 2)
    huge = ~below(x, MAX_ANGLE_EXPONENT) & isfinite(x)
    # The words lack the last bits of a small angle, which its square does not miss.
    small = Extended.from_double(x) if normal else Extended(Fixed(form.limbs(), 2.0), power, 1.0)
    r = extended.choose(power < -2, small, Extended(rest, 0, _CLOSEST).normal())
    plain = rest.within(_REDUCED)
    return unless(huge, digit.units(1.0)), r, plain.times(plain, error)


def undefined(x: Double) -> Float:
    """Return NaN for an infinity or NaN, and otherwise 0."""
    return x.kind - x.kind


def _sine(x: Double, quarters: int) -> Double:
    """Return sin(x + quarters * pi / 2)."""
    (n, r, square), error = _reduced(x, normal=False), precision.error()
    n = n + quarters
    odd = n.bit(0)
    sine, cosine = (fixed.economised(terms, 0.0, square.limit, 2 * error) for terms in (_SIN, _COS))
    pairs = zip((*sine, Fraction(0)), cosine, strict=False)
    terms = [fixed.choose(odd, Fixed.of(even), Fixed.of(other)) for other, even in pairs]
    slope = Extended(fixed.polynomial(square, terms, error).within(1.001), 0, 0.7)
    result = extended.choose(odd, ONE, r).times(slope)
    return float64.negated_where(n.bit(1), result.to_double(undefined(x)))


def sin(x: Double) -> Double:
    return unless_tiny(x, _sine(x, 0))


def cos(x: Double) -> Double:
    return _sine(x, 1)


def cosine_and_sine(x: Double) -> tuple[Extended, Extended]:
    """For an `x` that is not finite they mean nothing, and `undefined` tells."""
    (n, r, square), error = _reduced(x, normal=True), precision.error()
    sine = r.times(Extended(series(square, _SIN, error).within(1.001), 0, 0.9))
    cosine, odd = Extended(series(square, _COS, error).within(1.001), 0, 0.7), n.bit(0)
    pair = extended.choose(odd, -sine, cosine), extended.choose(odd, cosine, sine)
    first, second = (part._replace(value=part.value.scaled(either_sign(n.bit(1)))) for part in pair)
    return first, second


def tan(x: Double) -> Double:
    cosine, sine = cosine_and_sine(x)
    return unless_tiny(x, sine.over(cosine).to_double(undefined(x)))


@functools.cache
def _step(quarter: int) -> Fixed:
    return Fixed.of(constants.atan(Fraction(quarter, 4)) - constants.atan(Fraction(quarter - 1, 4)))


def _angle(rise: Extended, run: Extended, backward: Flag | None = None) -> Extended:
    """Return the angle of two normal numbers that are not negative, taken from pi if `backward`.

    The smaller over the larger is turned back by the nearest of atan(0), atan(1/4) ... atan(1).
    """
    error = precision.error()
    gap = (rise.power - run.power).at_least(-2).at_most(2)
    excess = rise.value.rough(2.0**-16) * two_to(gap, 2) - run.value.rough(2.0**-16)
    steep = excess.read(excess.unit) > 0
    small, large = extended.choose(steep, run, rise), extended.choose(steep, rise, run)
    power = small.power - large.power
    lifted = power.at_least(-4)
    top = small._replace(power=lifted).to_fixed(1, 2.01).compact()
    slope = (top.rough(2.0**-16) * fixed.inverse(large.value, 1.0)).within(1.0).rounded(0.25)
    across = (top - large.value.by(slope, error / 16)).within(0.26)
    along = (large.value + top.by(slope, error)).within(4.02)
    t = Extended(fixed.divide(across, along, 1.0, error / 4, 0.127), power - lifted, 1 / 33)
    plain = t.to_fixed()
    value = t.value.times(series(plain.times(plain, error / 8), _ATAN, error), error / 4)
    quarters = slope.units(0.25)
    for quarter in range(1, 5):
        value += _step(quarter).by(Limb.counting(quarters >= quarter, 1.0, 1), error / 4)
    turns, negative = steep + 0, steep
    if backward is not None:
        turns, negative = select(steep, 1, backward * 2), steep ^ backward
    alone = turns == 0
    # Beside a multiple of pi / 2, a small angle no longer keeps an exponent of its own.
    factor = two_to(~alone * t.power, 0) * either_sign(negative)
    value = value.within(0.8).compact().scaled(factor)
    value += Fixed.of(PI / 2).by(Limb.counting(turns, 1.0, 2), error)
    return Extended(value.within(3.2), alone * t.power, 1 / 33)


def _size(x: Double) -> Extended:
    """Return |x| with a value from 1 to 2: for 0 a tiny number, and for an infinity a huge one."""
    form, extreme = abs(x).normal, is_zero(x) | isinf(x)
    one = form._replace(high=Small.of(1 << 20), middle=Small.of(0), low=Small.of(0))
    value = select(extreme, one, form).mantissa()
    return Extended(value, select(extreme, isinf(x) * 2 * FAR - FAR, form.power - BIAS), 1.0)


def atan(x: Double) -> Double:
    angle = _angle(_size(x), ONE._replace(power=Small.of(0)))
    return unless_tiny(x, angle.to_double(only_nan(x)).signed(x.sign_word))


def atan2(y: Double, x: Double) -> Double:
    rise = _size(y)
    rise = rise._replace(power=is_zero(y) * -FAR + rise.power)  # Beside 0 too, 0 is no rise.
    angle = _angle(rise, _size(x), signbit(x))
    return angle.to_double(only_nan(x) + only_nan(y), may_be_subnormal=True).signed(y.sign_word)


def _complement(x: Double) -> tuple[Extended, Float]:
    """Return sqrt(1 - x**2), and what overrules a function of it."""
    with precision.within(precision.FULL):
        gap = float64.constant(1) - abs(x)
    root = _size(gap).times(Extended.from_double(abs(x)).plus(ONE, 1.0)).sqrt()
    return root.normal(), vanished(root_kind(gap.kind))


def asin(x: Double) -> Double:
    other, special = _complement(x)
    return unless_tiny(x, _angle(_size(x), other).to_double(special).signed(x.sign_word))


def acos(x: Double) -> Double:
    other, special = _complement(x)
    return _angle(other, _size(x), signbit(x)).to_double(special, may_be_subnormal=True)
