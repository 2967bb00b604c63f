"""Special functions of one float32 lane of the elementwise kernel.

The polynomials interpolate SciPy's float64 functions at Chebyshev points.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy.special

from .._array.dtypes import Values
from .._numbers import float32
from .._numbers.elementary32 import exp, horner, log, log1p
from .._numbers.float32 import copysign, exponent, is_zero, isnan, signbit
from .._numbers.graph import Float, select
from .._numbers.pairs import single, two_product

_ERF = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(11)]
_LAST_ERFC = 10.5  # Beyond it, erfc is 0 in float32.
_CENTRE = 5.0  # Where `ndtri` changes its polynomial.
_LAST_WIDTH = 102.0  # -log(4 p) for the smallest subnormal p.


def fitted(
    function: Callable[[Values], Values], low: float, high: float, degree: int
) -> Callable[[Float], Float]:
    """Return a polynomial for `function`, in powers of the distance from the interval's middle."""
    middle = single((low + high) / 2)
    series = np.polynomial.Chebyshev.interpolate(
        lambda t: function(t + middle), degree, [low - middle, high - middle]
    )
    coefficients = [float(c.real) for c in series.convert(kind=np.polynomial.Polynomial).coef]
    return lambda x: horner(x - middle, coefficients)


def _flattened_erfc(t: Values) -> Values:
    """Return (1 + 2 z) exp(z**2) erfc(z), which is nearly constant, at t = z / (z + 2)."""
    z = 2 * t / (1 - t)
    return (1 + 2 * z) * scipy.special.erfcx(z)


def _quantile_ratio(w: Values) -> Values:
    """Return ndtri(p) / (2 p - 1) at w = -log(4 p (1 - p))."""
    distance = np.sqrt(-np.expm1(-w))
    return -scipy.special.ndtri(np.exp(-w) / (2 + 2 * distance)) / distance


_erfc_factor = fitted(_flattened_erfc, 0, _LAST_ERFC / (_LAST_ERFC + 2), 10)
_central_ratio = fitted(_quantile_ratio, 0, _CENTRE, 9)
_tail_ratio = fitted(lambda u: _quantile_ratio(u**-2) * u, _LAST_WIDTH**-0.5, _CENTRE**-0.5, 11)


def _tail(x: Float, scale: float) -> Float:
    """Return erfc(|x| sqrt(scale)), where `scale` is a power of two."""
    size = abs(x).at_most(_LAST_ERFC / math.sqrt(scale))
    # The exponential would magnify the rounding of the square, so that is taken exactly.
    square, error = two_product(size, size)
    z = size * math.sqrt(scale)
    factor = _erfc_factor(z * (z + 2.0).reciprocal()) * (z * 2.0 + 1.0).reciprocal()
    return select(isnan(x), x, (factor * error * -scale + factor) * exp(square * -scale))


def erf(x: Float) -> Float:
    near = horner(x * x, [_ERF[0] - 1, *_ERF[1:]]) * x + x
    return select(exponent(x) < 0, near, copysign(1.0 - _tail(x, 1.0), x))


def erfc(x: Float) -> Float:
    tail = select(exponent(x) < -25, 1.0, _tail(x, 1.0))
    return select(signbit(x), 2.0 - tail, tail)


def ndtr(x: Float) -> Float:
    tail = select(exponent(x) < -25, 0.5, _tail(x, 0.5) * 0.5)
    return select(signbit(x), tail, 1.0 - tail)


def ndtri(p: Float) -> Float:
    w = -log(p * 4.0 * (1.0 - p))
    far = _tail_ratio(w.at_most(_LAST_WIDTH).rsqrt()) * float32.sqrt(w)
    return select(w < _CENTRE, _central_ratio(w), far) * (p * 2.0 - 1.0)


def expit(x: Float) -> Float:
    small = exp(-abs(x))
    return select(signbit(x), small, 1.0) * (small + 1.0).reciprocal()


def logit(p: Float) -> Float:
    inverse = (1.0 - p).reciprocal()
    return select(exponent(p) < -2, log(p * inverse), log1p((p * 2.0 - 1.0) * inverse))


def xlogy(x: Float, y: Float) -> Float:
    return select(is_zero(x) > isnan(y), 0.0, x * log(y))
