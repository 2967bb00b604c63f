"""Complex numbers over float32 or float64."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from . import elementary64, float32, float64, precision, unrounded
from .extended import Extended
from .graph import Flag, Float, Small, select
from .unpacked import FAR, REGULAR, vanished


class Complex(NamedTuple):
    """Two `Float`s or two `Double`s. The product is the textbook one, as in NumPy."""

    real: Any
    imag: Any

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __add__(self, other: Any) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> Complex:
        (a, b), (c, d) = self, other
        return Complex(a * c - b * d, a * d + b * c)


def reals_of(x: Any) -> Any:
    """Return the module with the functions of the real type of `x`."""
    return float32 if isinstance(x, Float) else float64


def conj(z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def square(z: Complex) -> Complex:
    x, y = z
    if not (isinstance(x, Float) or precision.is_fast()):
        return Complex(*unrounded.complex_square(x.as_stored(), y.as_stored()))
    product = x * y
    return Complex((x - y) * (x + y), product + product)


def is_zero(z: Complex) -> Flag:
    return reals_of(z.real).is_zero(z.real) & reals_of(z.real).is_zero(z.imag)


def isnan(z: Complex) -> Flag:
    return reals_of(z.real).isnan(z.real) | reals_of(z.real).isnan(z.imag)


def isinf(z: Complex) -> Flag:
    return reals_of(z.real).isinf(z.real) | reals_of(z.real).isinf(z.imag)


def isfinite(z: Complex) -> Flag:
    return reals_of(z.real).isfinite(z.real) & reals_of(z.real).isfinite(z.imag)


def equal(z: Complex, w: Complex) -> Flag:
    return reals_of(z.real).equal(z.real, w.real) & reals_of(z.real).equal(z.imag, w.imag)


def _before(z: Complex, w: Complex, tie: Flag) -> Flag:
    """NumPy orders by the real parts, and then by the imaginary ones."""
    reals = reals_of(z.real)
    leads = reals.less(z.real, w.real) > (reals.isnan(z.imag) | reals.isnan(w.imag))
    return leads | (reals.equal(z.real, w.real) & tie)


def less(z: Complex, w: Complex) -> Flag:
    return _before(z, w, reals_of(z.real).less(z.imag, w.imag))


def less_equal(z: Complex, w: Complex) -> Flag:
    return _before(z, w, reals_of(z.real).less_equal(z.imag, w.imag))


def maximum(z: Complex, w: Complex) -> Complex:
    return select(less_equal(w, z) | isnan(z), z, w)


def minimum(z: Complex, w: Complex) -> Complex:
    return select(less_equal(z, w) | isnan(z), z, w)


def exponent(z: Complex) -> Small:
    """Return the larger exponent of the two parts, kept to where 2**exponent can be inverted."""
    reals = reals_of(z.real)
    most = reals.MAX_EXPONENT - 1
    return reals.exponent(z.real).at_least(reals.exponent(z.imag)).at_least(-most).at_most(most)


def scaled(z: Complex, power: Small) -> Complex:
    return Complex(*(reals_of(part).scaled(part, power) for part in z))


def _margin(z: Complex) -> Small:
    """Return the power of two that takes `z` away from overflow or underflow: mostly 0."""
    reals, power = reals_of(z.real), exponent(z)
    tiny = power < reals.DIGITS - reals.MAX_EXPONENT
    return tiny * (2 * reals.DIGITS) + (power > reals.MAX_EXPONENT - 3) * -2


def divide(z: Complex, w: Complex) -> Complex:
    """Divide operands that are first moved off the ends of the range."""
    if not isinstance(z.real, Float):
        return _divide_doubles(z, w)
    up, down = _margin(z), _margin(w)
    return scaled(_smith(scaled(z, up), scaled(w, down), float32.divide), down - up)


def _divide_doubles(z: Complex, w: Complex) -> Complex:
    """The textbook quotient, in numbers that cannot overflow. Their kinds say what is special."""
    a, b, c, d = map(Extended.from_double, (*z, *w))
    size = c.times(c).plus(d.times(d), 1.0).normal()
    tops = a.times(c).plus(b.times(d), 2.0**-60), b.times(c).plus(-a.times(d), 2.0**-60)
    top_kind, bottom_kind = (Complex(*(part.kind * (1 / REGULAR) for part in x)) for x in (z, w))
    specials = _smith(top_kind, bottom_kind, lambda x, y: x * y.reciprocal())
    parts = []
    for top, special in zip(tops, specials, strict=True):
        quotient = top.normal(2.0**-66).over(size)
        quotient = quotient._replace(power=isinf(w) * (-4.0 * FAR) + quotient.power)
        parts.append(quotient.to_double(vanished(special), may_be_subnormal=True))
    return Complex(*parts)


def _smith(z: Complex, w: Complex, over: Callable[[Float, Float], Float]) -> Complex:
    """Smith's method in float32, as in NumPy."""
    (a, b), (c, d) = z, w
    turn = float32.less(abs(c), abs(d))  # Then both are multiplied by -i.
    a, b, c, d = (select(turn, *pair) for pair in ((b, a), (-a, b), (d, c), (-c, d)))
    zero = is_zero(w)
    ratio = over(d, c)
    size = select(zero, 0.0, c + d * ratio)
    parts = select(zero, z, Complex(a + b * ratio, b - a * ratio))
    return Complex(*(over(part, size) for part in parts))


def _plus_zero_times(total: Any, x: Any) -> Any:
    """Return `total + 0 * x`: NaN unless `x` is finite, and -0 only from two negative terms."""
    reals = reals_of(x)
    positive_zero = reals.is_zero(total) > reals.signbit(x)
    return select(reals.isfinite(x), select(positive_zero, 0.0, total), math.nan)


def multiply_by_real(z: Complex, factor: Any) -> Complex:
    """Return what the product with `factor + 0j` gives, in a third of the instructions."""
    x, y = z
    return Complex(_plus_zero_times(x * factor, -y), _plus_zero_times(y * factor, x))


def divide_by_real(z: Complex, divisor: Any) -> Complex:
    """Return the quotient by `divisor + 0j`."""
    (x, y), reals = z, reals_of(divisor)
    signed = (reals.negated_where(reals.signbit(divisor), part) for part in (y, -x))
    parts = Complex(*map(_plus_zero_times, z, signed))
    zero = reals.is_zero(divisor)
    parts, divisor = select(zero, z, parts), select(zero, 0.0, divisor)
    if reals is float64:
        return Complex(*(float64.divide(part, divisor) for part in parts))
    # Like NumPy, multiply by the reciprocal, but first bring that into the normal range.
    scale = float32.power_of_two(_margin(Complex(divisor, divisor)))
    inverse = (divisor * scale).reciprocal()
    return Complex(*(part * scale * inverse for part in parts))


def reciprocal(z: Complex) -> Complex:
    reals = reals_of(z.real)
    return divide(Complex(reals.constant(1), reals.constant(0)), z)


def absolute(z: Complex) -> Any:
    if not isinstance(z.real, Float):
        return elementary64.hypot(*z)
    power = exponent(z)
    x, y = scaled(z, -power)
    return select(isinf(z), math.inf, float32.scaled(float32.sqrt(x * x + y * y), power))


def sign(z: Complex) -> Complex:
    reals, near_one = reals_of(z.real), scaled(z, -exponent(z))
    size = reals.sqrt(near_one.real * near_one.real + near_one.imag * near_one.imag)
    parts = []
    for part, other in (near_one, near_one[::-1]):
        limit = select(reals.isinf(part), reals.sign(part), 0.0)
        ratio = select(isinf(z) | is_zero(z), limit, reals.divide(part, size))
        parts.append(select(isnan(z) | (reals.isinf(part) & reals.isinf(other)), math.nan, ratio))
    return Complex(*parts)


def sqrt(z: Complex) -> Complex:
    reals = reals_of(z.real)
    half = (exponent(z) * 0.5).nearest()
    x, y = scaled(z, half * -2)
    size = select(isinf(z), math.inf, reals.sqrt(x * x + y * y))
    large = reals.scaled(reals.sqrt((abs(x) + size) * 0.5), half)
    small = select(is_zero(z), 0.0, reals.divide(abs(z.imag), large + large))
    real, imag = select(reals.signbit(z.real), Complex(small, large), Complex(large, small))
    real, imag = (select(reals.isinf(z.imag), math.inf, part) for part in (real, imag))
    return Complex(real, reals.copysign(imag, z.imag))
