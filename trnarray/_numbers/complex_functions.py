"""The elementary functions of a complex number, from those of its parts.

The inverse ones are Kahan's (Branch cuts for complex elementary functions, 1987). Where a part is
infinite or near overflow, a function reports that and the host answers. NaN stays here.
"""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

from . import circular64, complexes, elementary32, elementary64, float32, float64
from .complexes import Complex, exponent, isinf, isnan, reals_of, scaled
from .graph import Float, select, unless
from .unpacked import vanished

_DOUBLE = SimpleNamespace(**vars(elementary64) | vars(circular64))


def _functions(x: Any) -> Any:
    return elementary32 if isinstance(x, Float) else _DOUBLE


def _checked(z: Complex, result: Complex, largest: float = math.inf) -> Complex:
    """Report an infinite part, and a real part beyond `largest`."""
    reals = reals_of(z.real)
    return unless(isinf(z) | reals.less(reals.constant(largest), abs(z.real)), result)


def _largest_argument(x: Any) -> float:
    """Return a bound below which exp(x) is finite."""
    return float(reals_of(x).MAX_EXPONENT * math.log(2))


def _times(factor: Any, other: Any) -> Any:
    """Return the product, where a `factor` of 0 prevails over NaN."""
    reals = reals_of(factor)
    return factor * select(reals.is_zero(factor) & reals.isnan(other), 1.0, other)


def _turned(function: Any, z: Complex) -> Complex:
    """Return function(i z) / i, for an odd function that commutes with conjugation."""
    return Complex(*function(Complex(z.imag, z.real))[::-1])


def _polar(x: Any, y: Any) -> tuple[Any, Any]:
    """Return exp(x) cos y and exp(x) sin y, although exp(x) alone may overflow."""
    if isinstance(x, Float):
        large = float32.less(Float.of(_largest_argument(x)), x)
        half = elementary32.exp(select(large, x * 0.5, x))
        again = select(large, half, 1.0)
        return half * elementary32.cos(y) * again, half * elementary32.sin(y) * again
    size = elementary64.exponential(elementary64.argument(x))
    nan, parts = elementary64.only_nan(x) + circular64.undefined(y), []
    for part in circular64.cosine_and_sine(y):
        rough = part.value.rough(0.25)
        signed = vanished(rough.read(1.0)) - nan  # For a result that underflows.
        parts.append(size.times(part).to_double(signed, may_be_subnormal=True))
    return parts[0], parts[1]


def exp(z: Complex) -> Complex:
    (x, y), reals = z, reals_of(z.real)
    real, imag = _polar(x, y)
    limit = select(reals.signbit(x), Complex(*[reals.constant(0)] * 2), Complex(x, imag))
    real, imag = select(reals.isinf(x) > reals.isfinite(y), limit, Complex(real, imag))
    return Complex(real, select(reals.is_zero(y), y, imag))


def expm1(z: Complex) -> Complex:
    (x, y), f = z, _functions(z.real)
    half = f.sin(y * 0.5)
    real = select(complexes.is_zero(z), 0.0, f.expm1(x) * f.cos(y) - half * (half + half))
    return _checked(z, Complex(real, _times(f.sin(y), f.exp(x))), _largest_argument(x))


def sinh(z: Complex) -> Complex:
    (x, y), f = z, _functions(z.real)
    result = Complex(_times(f.sinh(x), f.cos(y)), _times(f.sin(y), f.cosh(x)))
    return _checked(z, result, _largest_argument(x))


def cosh(z: Complex) -> Complex:
    (x, y), f = z, _functions(z.real)
    rise, turn = f.sinh(x), f.sin(y)
    imag = select(reals_of(x).is_zero(x), _times(rise, turn), _times(turn, rise))
    return _checked(z, Complex(f.cosh(x) * f.cos(y), imag), _largest_argument(x))


def tanh(z: Complex) -> Complex:
    (x, y), reals, f = z, reals_of(z.real), _functions(z.real)
    near = reals.minimum(abs(x), reals.constant(reals.DIGITS * 0.4))  # From here on tanh x is 1.
    rise, sine, cosine = f.sinh(near), f.sin(y), f.cos(y)
    size = rise * rise + cosine * cosine
    real = reals.copysign(reals.divide(rise * f.cosh(near), size), x)
    imag = reals.divide(sine * cosine, size) * f.exp((near - abs(x)) * 2.0)
    parts = Complex(select(reals.is_zero(x), x, real), select(reals.is_zero(y), y, imag))
    return _checked(z, parts)


def sin(z: Complex) -> Complex:
    return _turned(sinh, z)


def cos(z: Complex) -> Complex:
    return cosh(Complex(-z.imag, z.real))


def tan(z: Complex) -> Complex:
    return _turned(tanh, z)


def _log_of_size(z: Complex) -> Any:
    """Return log |z|, without the cancellation that taking |z| first has near 1."""
    reals, f = reals_of(z.real), _functions(z.real)
    swap = reals.less(abs(z.real), abs(z.imag))
    z = select(swap, Complex(abs(z.imag), z.real), Complex(abs(z.real), z.imag))
    lift = (exponent(z) < reals.DIGITS - reals.MAX_EXPONENT) * (2 * reals.DIGITS)
    z = scaled(z, lift)
    power = exponent(Complex(z.real * math.sqrt(2), z.imag))
    large, small = scaled(z, -power)
    whole = (power - lift).to_float()
    whole = whole if reals is float32 else float64.from_float32(whole)
    result = f.log1p((large - 1.0) * (large + 1.0) + small * small) * 0.5 + whole * math.log(2)
    return select(isinf(z), math.inf, result)


def log(z: Complex) -> Complex:
    return Complex(_log_of_size(z), _functions(z.real).atan2(z.imag, z.real))


def log2(z: Complex) -> Complex:
    return Complex(*(part * (1 / math.log(2)) for part in log(z)))


def log10(z: Complex) -> Complex:
    return Complex(*(part * (1 / math.log(10)) for part in log(z)))


def log1p(z: Complex) -> Complex:
    (x, y), f = z, _functions(z.real)
    real, imag = log(Complex(x + 1.0, y))
    return Complex(select(exponent(z) < -1, f.log1p(x * (x + 2.0) + y * y) * 0.5, real), imag)


def pow(z: Complex, w: Complex) -> Complex:
    """exp(w log z), as in NumPy. A base of 0 and whatever is not finite are left to the host."""
    usual = (complexes.isfinite(z) & complexes.isfinite(w)) > complexes.is_zero(z)
    return unless(~usual, exp(w * log(z)))


def _moderate(z: Complex, result: Complex) -> Complex:
    """Report parts whose squares could overflow, and a NaN beside a 0."""
    reals = reals_of(z.real)
    large = (exponent(z) > reals.MAX_EXPONENT // 2 - 2) > isnan(z)
    beside = isnan(z) & (reals.is_zero(z.real) | reals.is_zero(z.imag))
    return unless(large | isinf(z) | beside, result)


def _roots(z: Complex) -> tuple[Complex, Complex]:
    """Return sqrt(1 - z) and sqrt(1 + z)."""
    x, y = z
    return complexes.sqrt(Complex(-x + 1.0, -y)), complexes.sqrt(Complex(x + 1.0, y))


def asin(z: Complex) -> Complex:
    ((a, b), (c, d)), f = _roots(z), _functions(z.real)
    return _moderate(z, Complex(f.atan2(z.real, a * c - b * d), f.asinh(a * d - b * c)))


def acos(z: Complex) -> Complex:
    ((a, b), (c, d)), f = _roots(z), _functions(z.real)
    return _moderate(z, Complex(f.atan2(a, c) * 2.0, f.asinh(c * b - d * a)))


def asinh(z: Complex) -> Complex:
    return _turned(asin, z)


def acosh(z: Complex) -> Complex:
    angle, size = acos(z)
    return Complex(abs(size), reals_of(angle).copysign(angle, z.imag))


def atanh(z: Complex) -> Complex:
    (x, y), reals, f = z, reals_of(z.real), _functions(z.real)
    gap = -abs(x) + 1.0
    real = f.log1p(reals.divide(abs(x) * 4.0, gap * gap + y * y)) * 0.25
    imag = f.atan2(y + y, gap * (abs(x) + 1.0) - y * y) * 0.5
    at_pole = exponent(Complex(gap, y)) < 2 - reals.MAX_EXPONENT // 2
    return unless(at_pole, _moderate(z, Complex(reals.copysign(real, x), imag)))


def atan(z: Complex) -> Complex:
    return _turned(atanh, z)
