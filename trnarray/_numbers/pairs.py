"""Double-word arithmetic: a number as the sum of two float32s, good for about 48 bits.

The range is float32's, bits are lost below 2**-102, and an infinity becomes NaN.
"""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from .graph import Float


def single(value: float) -> float:
    """Return the nearest float32."""
    return float(struct.unpack("f", struct.pack("f", value))[0])


def two_sum(a: Any, b: Any) -> Pair:
    """Return the rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return Pair(total, (a - (total - part)) + (b - part))


def fast_two_sum(a: Any, b: Any) -> Pair:
    """The same in half the instructions, where |a| >= |b| or a is 0 (Dekker)."""
    total = a + b
    return Pair(total, b - (total - a))


def halves(x: Any) -> tuple[Any, Any]:
    """Split a lane or a constant into two parts of 12 bits, whose products are exact."""
    if isinstance(x, Float):
        high = (x.bits & -4096).as_float
    else:
        high = struct.unpack(
            "f", struct.pack("i", struct.unpack("i", struct.pack("f", x))[0] & -4096)
        )[0]
    return high, x - high


def two_product(a: Float, b: Any) -> Pair:
    """Return the rounded product and its exact error (Dekker)."""
    (a1, a0), (b1, b0), product = halves(a), halves(b), a * b
    return Pair(product, a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0)


class Pair(NamedTuple):
    """`high + low`. The other operand of `+ - *` is a pair, a `Float` or a Python float."""

    high: Float
    low: Float

    @classmethod
    def of(cls, value: float) -> Pair:
        """Return a constant."""
        return cls(*map(Float.of, _parts(value)))

    def __neg__(self) -> Pair:
        return Pair(self.high * -1.0, self.low * -1.0)

    def __add__(self, other: Any) -> Pair:
        """The error is 2**-47 of the operands, and so more of a sum that cancels."""
        high, low = _parts(other)
        total, error = two_sum(self.high, high)
        return fast_two_sum(total, error + (self.low if low is None else self.low + low))

    def __sub__(self, other: Any) -> Pair:
        return self + -other

    def __mul__(self, other: Any) -> Pair:
        high, low = _parts(other)
        product, error = two_product(self.high, high)
        cross = self.low * high if low is None else self.low * high + self.high * low
        return fast_two_sum(product, error + cross)

    def __truediv__(self, other: Pair) -> Pair:
        inverse = other.high.reciprocal()
        first = self.high * inverse
        product, error = two_product(first, other.high)
        rest = self.high - product - error + self.low - first * other.low
        return fast_two_sum(first, rest * inverse)


def _parts(x: Any) -> Any:
    if isinstance(x, int | float):
        return single(x), single(x - single(x))
    return x if isinstance(x, Pair) else (x, None)
