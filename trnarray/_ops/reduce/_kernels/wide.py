"""Sums of float64 values, carried to about 60 bits with an exponent that cannot overflow.

These formulas are far shorter than an IEEE addition, because nothing is normalised or rounded
until the end.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ...._numbers.float32 import isfinite, isnan, negated_where, power_of_two
from ...._numbers.graph import SIGN, Float, Small, Word, select
from ...._numbers.pairs import halves, two_sum

ONE = 1 << 20  # The implicit bit, and the unit of the exponent field, in a float64's high word.
EXPONENT = 0x7FF00000
NOT_FINITE = 8192.0


class Wide(NamedTuple):
    """`(high + middle + low) * 2**(exponent - 1043)`.

    An infinity or NaN is in `low`, with the exponent `NOT_FINITE`, so that it is never scaled by 0.
    """

    exponent: Float
    high: Float
    middle: Float
    low: Float


def mantissa(field: Word, fraction: Word, low: Word, upper: Small) -> tuple[Float, Float]:
    """Return a float64's mantissa to 24 bits, and what it lacks apart from the last 16.

    `field` and `fraction` are masked from the high word, and `upper` is half of the `low` word.
    A subnormal comes out normalised for free, as float32 arithmetic does that.
    """
    top = field.small.at_most(float(ONE)) + fraction.small
    head = low.to_float(signed=False) * 2.0**-32 + top
    return head, upper * 2.0**-16 + (top - head)


def from_double(low: Word, high: Word, lower: Small, upper: Small) -> Wide:
    """Convert exactly, from the two words and the two halves of the low one."""
    field, fraction = high & EXPONENT, high & ONE - 1
    head, rest = mantissa(field, fraction, low, upper)
    middle = halves(lower * 2.0**-32 + rest)[0]
    tail = lower * 2.0**-32 + (rest - middle)
    infinity = (field.small == EXPONENT) * 2.0**127 * 2.0
    special = (fraction | low).is_zero() * infinity  # Zero times infinity is NaN.
    sign = (high & SIGN | 0x3F800000).as_float
    exponent = (field.small * 2.0**-20).at_least(1.0) + infinity.at_most(NOT_FINITE - 2047)
    return Wide(exponent, head * sign, middle * sign, (tail + special) * sign)


def _scale(difference: Float) -> Float:
    """Return 2**difference for a difference of at most 0, or 0 if that is not a normal float32."""
    return ((difference + 127.0).at_least(0.0) * 2.0**23).nearest().as_float


def add(*lanes: Float) -> Wide:
    """Add two wide numbers, with an error of about 2**-60 of their magnitudes."""
    a, b = Wide(*lanes[:4]), Wide(*lanes[4:])
    exponent = a.exponent.at_least(b.exponent)
    left, right = _scale(a.exponent - exponent), _scale(b.exponent - exponent)
    high, carry = two_sum(a.high * left, b.high * right)
    middle, error = two_sum(a.middle * left, b.middle * right)
    middle, second_error = two_sum(middle, carry)
    low = a.low * left + b.low * right + error + second_error
    # What has cancelled exactly must not hide the small terms that follow.
    is_nonzero = (high.bits | middle.bits | low.bits).small != 0
    return Wide(is_nonzero * exponent, high, middle, low)


def _is_negative(x: Float) -> Any:
    return (x.bits.small < 0) & (abs(x).bits.small != 0)


def to_double(*lanes: Float) -> tuple[Word, Word]:
    """Round to float64, and return the low and the high word."""
    x = Wide(*lanes)
    is_finite = isfinite(x.low)
    rest, low = two_sum(x.middle, select(is_finite, x.low, 0.0))
    high, middle = two_sum(x.high, rest)
    middle, low = two_sum(middle, low)
    high, middle = two_sum(high, middle)
    middle, low = two_sum(middle, low)
    is_zero, negative = high.bits.field(23, 8) == 0, high.bits.bit(31)
    high, middle, low = (negated_where(negative, part) for part in (high, middle, low))
    just_below = (high.bits.field(0, 23) == 0) & _is_negative(middle)
    power = (high.bits.field(23, 8) - just_below - 127).at_least(-126)
    field = x.exponent.nearest() + power - 20
    unit, place = power_of_two(-power), power_of_two((field - 1).at_most(0).at_least(-80) + 20)
    high, middle, low = (part * unit * place for part in (high, middle, low))

    # Three signed digits of 21, 16 and 16 bits; the last one rounds.
    first = high.nearest()
    high, middle = (high - first) * 2.0**16, middle * 2.0**16
    second = (high + middle).nearest()
    third = ((high - second + middle) * 2.0**16 + low * 2.0**32).nearest()
    second = second - (third < 0)
    first = first - (second < 0)
    field = field.at_least(1) - 1 + first.field(20, 4)

    is_number = ~is_zero & (field < 2047) & is_finite
    unsigned = select(is_number, field.word << 20 | first & ONE - 1, EXPONENT)
    signed = select(is_zero, 0, unsigned | negative << 31)
    special = select(isnan(x.low), 0x7FF80000, x.low.bits & SIGN | EXPONENT)
    return select(is_number, second << 16 | third & 0xFFFF, 0), select(is_finite, signed, special)
