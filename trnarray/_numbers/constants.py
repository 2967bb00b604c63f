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
