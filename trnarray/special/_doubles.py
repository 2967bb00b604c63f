"""Special functions of one float64 lane of the elementwise kernel."""

import decimal
import functools
import math
from decimal import Decimal
from fractions import Fraction

from .._numbers import elementary64, fixed, float64, precision
from .._numbers.constants import PI
from .._numbers.elementary64 import ONE, argument, below, exponential, only_nan, series
from .._numbers.extended import Extended
from .._numbers.float64 import Double, is_zero, isfinite, isnan, signbit
from .._numbers.graph import select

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
            terms = [a - node * b for a, b in zip([slope, *terms], [*terms, 0], strict=True)]
        return tuple(map(Fraction, terms))


@functools.cache
def _erf_series() -> tuple[Fraction, ...]:
    with decimal.localcontext(_DIGITS):
        slope = Fraction(2 / _root_of_pi())
    return tuple(slope * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(14))


def _tail(x: Double, scale: float) -> Extended:
    """Return erfc(|x| sqrt(scale)), where `scale` is 1 or 1/2."""
    size, error = argument(abs(x), normal=True), precision.error()
    # The exponential magnifies the error of the square.
    with precision.within(error / fixed.DIGIT):
        square = size.times(size).shifted(round(math.log2(scale)))
    plain = size.to_fixed(5).compact()
    t = fixed.divide(plain - _CENTRE, plain + _CENTRE, _CENTRE, error / 64, 1.0)
    factor = series(t, _tail_series(scale), error * 2, signed=True).within(_CENTRE * 1.001)
    denominator = Extended(plain + _CENTRE, 0, _CENTRE).normal()
    return Extended(factor, 0, 0.5).normal().over(denominator).times(exponential(-square))


def _rounded(tail: Extended, x: Double) -> Double:
    return tail.to_double(only_nan(x), may_be_subnormal=True)


def erf(x: Double) -> Double:
    size, error = Extended.from_double(abs(x)), precision.error()
    plain = size.to_fixed(-2)
    slope = Extended(series(plain.times(plain, error), _erf_series(), error).within(1.13), 0, 1.0)
    near = _rounded(size.times(slope), x)
    return select(below(x, -1) & isfinite(x), near, -_rounded(_tail(x, 1.0), x) + 1.0).signed(
        x.sign_word
    )


def erfc(x: Double) -> Double:
    tail = _rounded(_tail(x, 1.0), x)
    return select(signbit(x), -tail + 2.0, tail)


def ndtr(x: Double) -> Double:
    tail = _rounded(_tail(x, 0.5).shifted(-1), x)
    return select(signbit(x), tail, -tail + 1.0)


def expit(x: Double) -> Double:
    denominator = exponential(-argument(x)).plus(ONE, 0.7)
    return _rounded(ONE.over(denominator), x)


def logit(p: Double) -> Double:
    """It is log1p(|2 p - 1| / min(p, 1 - p)), with the sign of 2 p - 1."""
    with precision.within(precision.FULL):
        low = (below(p, -1) & isfinite(p)) | signbit(p)
        nearer = select(low, p, -p + 1.0)
    distance = -Extended.from_double(nearer).shifted(1)
    ratio = distance.plus(ONE, 2.0**-53).normal(2.0**-53).over(Extended.from_double(nearer))
    size = elementary64.log_of_one_plus(ratio.normal())
    return float64.negated_where(low, size.to_double(-elementary64.log_special(nearer.kind) + 0.0))


def xlogy(x: Double, y: Double) -> Double:
    return select(is_zero(x) > isnan(y), 0.0, x * elementary64.log(y))
