"""Special functions of one float64 lane of the elementwise kernel."""

import decimal
import functools
import math
from decimal import Decimal
from fractions import Fraction

import scipy.special

from .._numbers import elementary32, elementary64, fixed, float64, precision
from .._numbers.constants import PI
from .._numbers.elementary64 import ONE, argument, below, exponential, only_nan, series
from .._numbers.extended import Extended
from .._numbers.fixed import Fixed
from .._numbers.float64 import Double, is_zero, isfinite, isnan, signbit
from .._numbers.graph import Flag, Float, select
from .._numbers.limbs import Limb
from ._singles import fitted

_CENTRE = 4  # The series of the tail is in (x - 4) / (x + 4).
_NODES = 32
_DIGITS = decimal.Context(prec=60)


def _root_of_pi() -> Decimal:
    return (Decimal(PI.numerator) / PI.denominator).sqrt()


def _erfcx(z: Decimal) -> Decimal:
    """Return exp(z**2) erfc(z): by the series of erf, or by Laplace's continued fraction."""
    total = z
    if z < 4:
        for n in range(150, 0, -1):
            total = z + total * 2 * z * z / (2 * n + 1)
        return (z * z).exp() - 2 * total / _root_of_pi()
    for n in range(150, 0, -1):
        total = z + Decimal(n) / 2 / total
    return 1 / (total * _root_of_pi())


@functools.cache
def _tail_series(scale: float) -> tuple[Fraction, ...]:
    """Interpolate (x + 4) erfcx(x sqrt(scale)) at Chebyshev points, by Newton's formula."""
    with decimal.localcontext(_DIGITS):
        nodes = [Decimal(math.cos(math.pi * (n + 0.5) / _NODES)) for n in range(_NODES)]
        points = [_CENTRE * (1 + t) / (1 - t) for t in nodes]
        slopes = [(x + _CENTRE) * _erfcx(x * Decimal(scale).sqrt()) for x in points]
        for order in range(1, _NODES):
            for n in reversed(range(order, _NODES)):
                slopes[n] = (slopes[n] - slopes[n - 1]) / (nodes[n] - nodes[n - order])
        terms: list[Decimal] = []
        for node, slope in zip(reversed(nodes), reversed(slopes), strict=True):
            terms = [
                a - node * b for a, b in zip([slope, *terms], [*terms, Decimal(0)], strict=True)
            ]
        return tuple(map(Fraction, terms))


@functools.cache
def _erf_series() -> tuple[Fraction, ...]:
    with decimal.localcontext(_DIGITS):
        slope = Fraction(2 / _root_of_pi())
    return tuple(slope * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(14))


def _tail_factors(size: Extended, scale: float) -> tuple[Extended, Extended]:
    """Return erfcx(z) and exp(-z**2) at z = size * sqrt(scale), where `scale` is 1 or 1/2."""
    error = precision.error()
    # The exponential magnifies the error of the square.
    with precision.within(error / fixed.DIGIT):
        square = size.times(size).shifted(round(math.log2(scale)))
    plain = size.to_fixed(5).compact()
    t = fixed.divide(plain - _CENTRE, plain + _CENTRE, _CENTRE, error / 64, 1.0)
    factor = series(t, _tail_series(scale), error * 2, signed=True).within(_CENTRE * 1.001)
    denominator = Extended(plain + _CENTRE, 0, _CENTRE).normal()
    return Extended(factor, 0, 0.5).normal().over(denominator), exponential(-square)


def _tail(x: Double, scale: float) -> Extended:
    """Return erfc(|x| sqrt(scale))."""
    return Extended.times(*_tail_factors(argument(abs(x), normal=True), scale))


def _rounded(tail: Extended, x: Double) -> Double:
    return tail.to_double(only_nan(x), may_be_subnormal=True)


def erf(x: Double) -> Double:
    size, error = Extended.from_double(abs(x)), precision.error()
    plain = size.to_fixed(-2)
    slope = Extended(series(plain.times(plain, error), _erf_series(), error).within(1.13), 0, 1.0)
    near = _rounded(size.times(slope), x)
    far = -_rounded(_tail(x, 1.0), x) + 1.0
    return select(below(x, -1) & isfinite(x), near, far).signed(x.sign_word)


def erfc(x: Double) -> Double:
    tail = _rounded(_tail(x, 1.0), x)
    return select(signbit(x), -tail + 2.0, tail)


def ndtr(x: Double) -> Double:
    tail = _rounded(_tail(x, 0.5).shifted(-1), x)
    return select(signbit(x), tail, -tail + 1.0)


def expit(x: Double) -> Double:
    denominator = exponential(-argument(x)).plus(ONE, 0.7)
    return _rounded(ONE.over(denominator), x)


def _from_the_middle(p: Double) -> tuple[Flag, Double, Extended, Float]:
    """Return whether p < 1/2, min(p, 1 - p), |2 p - 1|, and what overrules a quantile's size."""
    with precision.within(precision.FULL):
        low = (below(p, -1) & isfinite(p)) | signbit(p)
        nearer = select(low, p, -p + 1.0)
    distance = (-Extended.from_double(nearer).shifted(1)).plus(ONE, 2.0**-53).normal(2.0**-53)
    return low, nearer, distance, -elementary64.log_special(nearer.kind) + 0.0


def logit(p: Double) -> Double:
    low, nearer, distance, special = _from_the_middle(p)
    size = elementary64.log_of_one_plus(distance.over(Extended.from_double(nearer)).normal())
    return float64.negated_where(low, size.to_double(special))


@functools.cache
def _quantile_series() -> tuple[Fraction, ...]:
    """Return the series of ndtri(p) / d in d**2, where d = 2 p - 1."""
    terms = [Fraction(1)]
    for k in range(1, 18):
        products = (terms[m] * terms[k - 1 - m] / ((m + 1) * (2 * m + 1)) for m in range(k))
        terms.append(sum(products, Fraction(0)))
    with decimal.localcontext(_DIGITS):
        slope = Fraction(_root_of_pi() / Decimal(2).sqrt())
    return tuple(slope * c * (PI / 4) ** k / (2 * k + 1) for k, c in enumerate(terms))


_rough_quantile = fitted(lambda t: -scipy.special.ndtri_exp(-(t**-2)) * t, 0.0366, 1.011, 17)


def _tail_quantile(q: Extended) -> Extended:
    """Return -ndtri(q) for q <= 3/8: one step of Halley's method on log ndtr, from float32."""
    depth = q.power * -math.log(2) - elementary32.log(q.value.rough().read(1.0))
    t = depth.at_least(0.97).at_most(746.0).rsqrt()
    guess = _rough_quantile(t) * t.reciprocal()
    start = Extended.from_double(float64.from_float32(guess))
    scaled, gaussian = _tail_factors(start, 0.5)
    scaled, error = scaled.normal(), precision.error()
    ratio = scaled.times(gaussian).shifted(-1).over(q)
    excess = (ratio.to_fixed(2, 1.1).compact() - 1).within(2.0**-7)
    mills = scaled.times(Extended.of(_quantile_series()[0])).to_fixed(0, 1.3)
    step, rough = excess.times(mills, error), excess.rough().read(1.0)
    bend = elementary32.horner(rough, [-1, 1 / 3, -1 / 4, 1 / 5]) + guess * mills.rough().read(2.0)
    second = Limb(step.rough().read(1.0) * rough * bend, 1.0, 0.0, 2.0**-30)
    rest = Fixed([Limb(guess, 1.0, 2.0**-25, 39.0)], 39.0, second).compact()
    return Extended(rest + step, 0, 0.3)


def ndtri(p: Double) -> Double:
    low, nearer, distance, special = _from_the_middle(p)
    plain, error = distance.to_fixed(-3), precision.error()
    slope = series(plain.times(plain, error), _quantile_series(), error).within(1.28)
    near = distance.times(Extended(slope, 0, 1.25)).to_double(special)
    far = _tail_quantile(Extended.from_double(nearer)).to_double(special)
    return float64.negated_where(low, select(distance.power < -2, near, far))


def xlogy(x: Double, y: Double) -> Double:
    return select(is_zero(x) > isnan(y), 0.0, x * elementary64.log(y))
