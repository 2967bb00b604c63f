"""Mathematical constants as fractions, good to 250 bits."""

from fractions import Fraction

_ONE = 1 << 264


def _arctangent(n: int, sign: int) -> Fraction:
    """Return atan(1 / n), or with a positive `sign`, atanh(1 / n)."""
    return Fraction(
        sum(sign**k * _ONE // ((2 * k + 1) * n ** (2 * k + 1)) for k in range(90)), _ONE
    )


PI = 16 * _arctangent(5, -1) - 4 * _arctangent(239, -1)
LN2 = 2 * _arctangent(3, 1)
LN10 = 3 * LN2 + 2 * _arctangent(9, 1)


def atan(x: Fraction) -> Fraction:
    """Return atan(x) for |x| <= 1, by Euler's series."""
    ratio, term, total = x * x / (1 + x * x), int(_ONE * x / (1 + x * x)), 0
    for n in range(1, 260):
        total, term = total + term, int(term * ratio * Fraction(2 * n, 2 * n + 1))
    return Fraction(total, _ONE)
