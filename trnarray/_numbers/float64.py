"""IEEE float64 in two words, bit for bit: with subnormals, infinities, NaN and signed zeros.

A NaN that arithmetic returns is the quiet one without a payload.
"""

from __future__ import annotations

import math
import struct
from typing import Any, NamedTuple

from . import fixed, float32, integers
from .fixed import Fixed
from .graph import SIGN, Flag, Float, Small, Word, select
from .integers import Long

DIGITS = 53
MAX_EXPONENT = 1023
_FAR = 1 << 18  # Added to an exponent, it forces a zero or an infinity.


class Double(NamedTuple):
    """A float64, in the order in which memory holds it. `+ - * /` round correctly."""

    low: Word
    high: Word

    @classmethod
    def of(cls, value: float) -> Double:
        """Return a constant."""
        return cls(*map(Word.of, struct.unpack("<ii", struct.pack("<d", value))))

    @property
    def biased(self) -> Small:
        """The field of the exponent."""
        return self.high.field(20, 11)

    def __neg__(self) -> Double:
        return Double(self.low, self.high ^ SIGN)

    def __abs__(self) -> Double:
        return Double(self.low, self.high & ~SIGN)

    def __add__(self, other: Any) -> Double:
        return add(self, _double(other))

    def __sub__(self, other: Any) -> Double:
        return add(self, -_double(other))

    def __mul__(self, other: Any) -> Double:
        return multiply(self, _double(other))

    def __truediv__(self, other: Any) -> Double:
        return divide(self, _double(other))


def _double(x: Double | float) -> Double:
    return x if isinstance(x, Double) else Double.of(x)


constant = Double.of


def signbit(x: Double) -> Flag:
    return x.high.small < 0


def is_zero(x: Double) -> Flag:
    return (x.high << 1 | x.low).is_zero()


def isfinite(x: Double) -> Flag:
    return x.biased != 2047


def isinf(x: Double) -> Flag:
    return (x.high << 12 | x.low).is_zero() & (x.biased == 2047)


def isnan(x: Double) -> Flag:
    return ((x.high << 12 | x.low).small != 0) & (x.biased == 2047)


def copysign(x: Double, y: Double) -> Double:
    return Double(x.low, abs(x).high | y.high & SIGN)


def negated_where(flag: Flag, x: Double) -> Double:
    return Double(x.low, x.high ^ flag << 31)


def exponent(x: Double) -> Small:
    """Return floor(log2 |x|), but -1023 for subnormals and 0, and 1024 if `x` is not finite."""
    return x.biased - 1023


def unpack(x: Double) -> tuple[Long, Small]:
    """Return m < 2**53 and e, with |x| = m * 2**(e - 1075)."""
    return Long(x.low, x.high & 0xFFFFF | x.biased.at_most(1) << 20), x.biased.at_least(1)


def fraction(x: Double) -> tuple[Fixed, Small]:
    """Return 1/2 <= m < 1 and e, with |x| = m * 2**e. For 0, m is 1/2 and e is below -1022."""
    bits, biased = unpack(x)
    shift = (bits.leading_zeros() - 11).at_least(0)
    low, high = bits << shift
    return Fixed.from_bits(Long(low, high | 1 << 20), DIGITS), biased - shift - 1022


def pack(
    sign: Word,
    bits: Long,
    biased: Small,
    zeros: Small | int,
    inexact: Flag | None = None,
    *,
    zero: Flag | None = None,
    infinite: Flag | None = None,
    nan: Flag | None = None,
) -> Double:
    """Round `bits * 2**(biased - 1086)`, which has from 1 to 10 leading `zeros`, to nearest even.

    `sign` gives its top bit, and `inexact` says that more follows `bits`. The last three flags
    replace the result, each overruling those before it.
    """
    for flag, push in ((zero, -_FAR), (infinite, 2 * _FAR), (nan, 4 * _FAR)):
        biased = biased if flag is None else flag * push + biased
    kept, lost = bits.shifted_out((11 - biased).at_least(10 - zeros).at_most(63))
    sticky = (lost if inexact is None else lost | inexact).small != 0
    up = Flag(((kept.low >> 1 | sticky) & kept.low & 1).node)
    low, high = kept >> 1
    low = low + up
    high = (low.is_zero() & up) + high.small
    field = (biased - zeros).at_least(1) + high.field(20, 12)
    overflow = field > 2047
    high = select(overflow, 0x7FF00000, (field - 1) << 20 | high & 0xFFFFF) | sign & SIGN
    return Double(select(overflow, 0, low), high if nan is None else high | nan << 19)


def from_fraction(
    sign: Word, value: Fixed, power: Small, lowest: int, highest: int, **special: Flag
) -> Double:
    """Round `value * 2**power`, where 2**lowest <= value < 2**highest, and 1/4 <= value < 2."""
    bits, inexact = value.to_bits()
    zeros: Any = 8 - lowest
    for step in range(lowest + 1, highest):
        zeros = zeros - (bits.high.small >= 1 << 23 + step)
    return pack(sign, bits, power + 1031, zeros, inexact, **special)


def add(a: Double, b: Double) -> Double:
    swap = integers.order(Long(*abs(a)), Long(*abs(b)), signed=False) < 0
    large, small = select(swap, b, a), select(swap, a, b)
    (top, biased), (bottom, lower) = unpack(large), unpack(small)
    (low, high), lost = (bottom << 9).shifted_out((biased - lower).at_most(63))
    opposed = (a.high ^ b.high).small < 0
    flip = Long((-opposed).word, (-opposed).word)
    total = ((top << 9 ^ flip) + Long(low | (lost.small != 0), high)) ^ flip
    zeros, zero = total.leading_zeros().at_least(1), total.is_zero()
    return pack(
        large.high & ~((zero & opposed) << 31),
        total << zeros - 1,
        biased + 3 - zeros,
        1,
        zero=zero,
        infinite=biased == 2047,
        nan=((lower == 2047) & opposed) | isnan(large),
    )


def multiply(a: Double, b: Double) -> Double:
    # The product of two subnormals is 0 anyway, so only the smaller factor is normalised.
    swap = a.biased < b.biased
    large, small = select(swap, b, a), select(swap, a, b)
    left = Fixed.from_bits(Long(large.low, large.high | 1 << 20), DIGITS)
    right, power = fraction(small)
    zero, infinite = is_zero(small), large.biased == 2047
    return from_fraction(
        a.high ^ b.high,
        left.times(right),
        large.biased - 1022 + power,
        -2,
        0,
        zero=zero,
        infinite=infinite,
        nan=(zero & infinite) | isnan(large) | isnan(small),
    )


def divide(a: Double, b: Double) -> Double:
    (top, up), (bottom, down) = fraction(a), fraction(b)
    zero, infinite = is_zero(a) | isinf(b), isinf(a) | is_zero(b)
    return from_fraction(
        a.high ^ b.high,
        fixed.divide(top, bottom, 5),
        up - down,
        -1,
        1,
        zero=zero,
        infinite=infinite,
        nan=(zero & infinite) | isnan(a) | isnan(b),
    )


def reciprocal(x: Double) -> Double:
    return divide(constant(1), x)


def sqrt(x: Double) -> Double:
    value, power = fraction(x)
    odd = power.bit(0)
    square = value.by(odd * -1024 + 2048, 2048, 1)
    return from_fraction(
        x.high,
        fixed.sqrt(square, 5),
        ((power + odd) * 0.5).nearest(),
        -1,
        0,
        zero=is_zero(x),
        infinite=x.biased == 2047,
        nan=isnan(x) | (signbit(x) > is_zero(x)),
    )


def scaled(x: Double, power: Small) -> Double:
    """Return x * 2**power."""
    bits, biased = unpack(x)
    zeros = bits.leading_zeros().at_least(1)
    special = {"zero": is_zero(x), "infinite": x.biased == 2047, "nan": isnan(x)}
    return pack(x.high, bits << zeros - 1, biased + power + 12 - zeros, 1, None, **special)


def _order(a: Double, b: Double) -> tuple[Float, Flag]:
    """Return a float with the sign of a - b, and whether either is NaN."""
    gap = integers.order(Long(*abs(a)), Long(*abs(b)), signed=False)
    apart = (signbit(a) ^ signbit(b)) > (is_zero(a) & is_zero(b))
    return select(apart, 1.0, gap) * (signbit(a) * -2 + 1), isnan(a) | isnan(b)


def less(a: Double, b: Double) -> Flag:
    gap, unordered = _order(a, b)
    return (gap < 0) > unordered


def less_equal(a: Double, b: Double) -> Flag:
    gap, unordered = _order(a, b)
    return (gap <= 0) > unordered


def equal(a: Double, b: Double) -> Flag:
    return ((Long(*a) ^ Long(*b)).is_zero() > isnan(a)) | (is_zero(a) & is_zero(b))


def maximum(a: Double, b: Double) -> Double:
    return select(less(b, a) | isnan(a), a, b)


def minimum(a: Double, b: Double) -> Double:
    return select(less(a, b) | isnan(a), a, b)


def sign(x: Double) -> Double:
    return select(isnan(x), x, select(is_zero(x), 0.0, copysign(constant(1), x)))


def _to_integer(x: Double, away: Flag | None) -> Double:
    """Round away from zero where `away` holds and toward it elsewhere; without it, to nearest."""
    bits, whole = Long(*x), Long.of(-1) << (1075 - x.biased).at_least(0).at_most(52)
    if away is None:
        unit = whole & ~(whole << 1) & Long.of(-2)
        bits = (bits + (~whole >> 1)).plus(~(bits & unit).is_zero())
        one = less(constant(0.5), abs(x))
    else:
        bits = bits + select(away, ~whole, 0)
        one = away > is_zero(x)
    below_one = Double(Word.of(0), x.high & SIGN | (one * 1023) << 20)
    return select(x.biased < 1023, below_one, Double(*(bits & whole)))


def rint(x: Double) -> Double:
    return _to_integer(x, None)


def floor(x: Double) -> Double:
    return _to_integer(x, signbit(x))


def ceil(x: Double) -> Double:
    return _to_integer(x, ~signbit(x))


def trunc(x: Double) -> Double:
    return _to_integer(x, Flag.of(0))


def nextafter(x: Double, toward: Double) -> Double:
    away = less(x, toward) ^ signbit(x)
    moved = Double(*(Long(*x) + select(away, Long.of(1), Long.of(-1))))
    moved = select(is_zero(x), copysign(constant(5e-324), toward), moved)
    return select(isnan(x) | isnan(toward), math.nan, select(equal(x, toward), toward, moved))


def from_float32(x: Float) -> Double:
    """Return the same number."""
    mantissa, power = float32.frexp(x)
    biased = select(float32.isfinite(x), select(float32.is_zero(x), 0, power + 1023), 2047)
    bits = mantissa.bits
    return Double(bits << 29, bits & SIGN | biased << 20 | bits.field(3, 20))


def to_float32(x: Double, to_odd: bool = False) -> Float:
    """Round to nearest even; or `to_odd`, which a second rounding to fewer digits cannot tell."""
    bits, biased = unpack(x)
    leading = bits.high << 4 | bits.low >> 28  # 24 digits and a guard.
    shift = (897 - biased).at_least(0).at_most(31)
    kept = leading >> shift
    sticky = ((leading << 1) << (shift ^ 31) | bits.low << 4).small != 0
    if to_odd:
        digits = (kept >> 1 | kept & 1 | sticky).small
    else:
        digits = (kept >> 1).small + ((kept >> 1 | sticky) & kept & 1).small
    field = (biased - 897).at_least(0) + digits.field(23, 9)
    magnitude = select(field > 254, 0x7F800000, field << 23 | digits & 0x7FFFFF)
    return (magnitude | x.high & SIGN | isnan(x) << 22).as_float


def from_integer(magnitude: Long, negative: Flag) -> Double:
    """Return the nearest float64."""
    zeros = magnitude.leading_zeros()
    top = magnitude << zeros
    return pack(negative << 31, top >> 1, 1087 - zeros, 1, top.low.bit(0), zero=magnitude.is_zero())


def to_integer(x: Double) -> Long:
    """Truncate toward zero and wrap, for |x| < 2**64."""
    magnitude = (unpack(x)[0] << 11) >> (1086 - x.biased).at_least(0).at_most(63)
    return integers.negated_where(signbit(x), select(x.biased < 1023, 0, magnitude))
