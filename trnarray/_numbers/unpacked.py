"""float64 as a formula holds it between operations: three limbs, an exponent and a kind.

Unpacking and packing cost as much as an addition, so a chain does each once. Every operation here
still rounds as IEEE 754 says, with subnormals, infinities, NaN and signed zeros, and no branch.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from . import fixed
from .fixed import Fixed
from .graph import Flag, Float, Small, Word, select
from .limbs import (
    CAPACITY,
    SATURATED,
    ZERO,
    Limb,
    fast_two_sum,
    power_above,
    regroup,
    sticky,
    total,
)

BIAS = 1022
REGULAR = 2.0**-80
"""The size of the kind of a finite number other than 0. The product of two is a zero."""
GRIDS = 2.0**-20, 2.0**-42, 2.0**-52
FAR = 1 << 13
"""Added to an exponent or taken from it, it forces an infinity or a zero."""
MAX_PLACES = 10
"""Of a power of two by which `halved` divides."""

_LARGEST_POWER = 1023 + BIAS
_FIELD = 1 << 23  # One in the exponent of a float32.
_FACTOR_GRIDS = [2.0 ** (2 - 11 * n) for n in range(1, 6)]  # Five products sum exactly.


class Parts(NamedTuple):
    """The sum of three limbs of either sign on `GRIDS`, times `2**(power - BIAS)`.

    The sum is from 1 to 2 in size, or less where `power` is 0. In the *normal* form it is less only
    for 0, and `power` may be negative. `kind` is a float32 with the sign of the number: 0, infinite
    or NaN if the number is, and otherwise `REGULAR`. If it is not finite, the rest means nothing.
    """

    high: Small
    middle: Small
    low: Small
    power: Small
    kind: Float

    def limbs(self, is_normal: bool = False) -> list[Limb]:
        most = (2**21 + 2, 1.6 * 2**21, 2**10) if is_normal else (2**21 + 2, 2**22 + 64, 2**11)
        return [*map(Limb.counting, self[:3], GRIDS, most)]

    def mantissa(self) -> Fixed:
        """Return the sum of the limbs of a normal form."""
        return Fixed(self.limbs(is_normal=True), 2.0)

    def __neg__(self) -> Parts:
        return Parts(-self.high, -self.middle, -self.low, self.power, self.kind * -1.0)

    def signed(self, sign: Word) -> Parts:
        """Return the number negated where the top bit of `sign` is set."""
        one = unit(sign)
        high, middle, low = ((limb * one).nearest() for limb in self[:3])
        return Parts(high, middle, low, self.power, self.kind * one)


def unit(sign: Word) -> Float:
    """Return -1 where the top bit of `sign` is set, and 1 elsewhere."""
    return sign.unit().to_float()


def with_field(field: Any, slope: int = 1, offset: int = 0) -> Float:
    """Return the power of two whose biased exponent is `slope * field + offset`, or else 0."""
    return (field * float(slope * _FIELD) + float(offset * _FIELD)).rectified().as_float


def kind_of(low: Word, high: Word, size: float = REGULAR) -> Float:
    """Return the kind of a packed number, with another `size` if that is wanted."""
    field, fraction = high.field(20, 11), high.field(0, 20) + low.to_float(signed=False)
    # Zeros and NaN both give 0 here, which an infinite factor tells apart.
    plain = (1.0 - fraction).rectified() * -2047.0 != (field - 2047.0).nearest()
    usual = 127 + round(math.log2(size))
    return plain * unit(high) * with_field((field - 2046.0).rectified(), 255 - usual, usual)


def leading(high: Word) -> Float:
    """Return the first 21 bits of the mantissa of a packed number, as a whole number."""
    return (1.0 - high.field(20, 11)).rectified() * -(2.0**20) + high.field(0, 20) + 2.0**20


def unpack(low: Word, high: Word) -> Parts:
    pieces = leading(high), low.field(10, 22), low.field(0, 10)
    first, second, third = ((piece * unit(high)).nearest() for piece in pieces)
    return Parts(first, second, third, (high.field(20, 11) - 1.0).rectified(), kind_of(low, high))


def _borrowed(limb: Small, bits: int) -> Small:
    """Return `limb >> bits` with its sign."""
    return (limb * 2.0**-bits + (2.0 ** -(bits + 1) - 0.5)).nearest()


def _magnitude(x: Parts, one: Float) -> tuple[Small, Small, Small]:
    """Return the limbs times `one`, each less what the next borrows. Their low bits are right."""
    low = (x.low * one).nearest()
    middle = (x.middle * one + _borrowed(low, 10)).nearest()
    return (x.high * one + _borrowed(middle, 22)).nearest(), middle, low


def as_unpacked(x: Parts) -> Parts:
    """Return the very limbs that packing and unpacking a finite number would give."""
    one = unit(x.kind.bits)
    high, middle, low = _magnitude(x, one)
    high, middle, low = ((y * one).nearest() for y in (high, middle.field(0, 22), low.field(0, 10)))
    return Parts(high, middle, low, x.power, x.kind)


def pack(x: Parts) -> tuple[Word, Word]:
    """Return the low and the high word. A NaN is the quiet one without a payload."""
    bits = x.kind.bits
    code = bits.field(22, 9)  # 510 for an infinity, and 511 for NaN.
    high, middle, low = _magnitude(x, (code < 510) * unit(bits))
    # The sign, the exponent and the bit of a NaN are few enough to be summed as a float.
    special = (code * 2.0**19 + ((2047 - 255) * 2.0**20 - 2.0**30)).nearest()
    top = select(Flag(code.beyond(509).node), special, (x.power * 2.0**20 - 2.0**30).nearest())
    top = (unit(bits) * 2.0**30 + (_borrowed(high, 20) * 2.0**20 + top)).nearest()
    return middle << 10 | low & 1023, top | high & 0xFFFFF


def recut(coarse: Sequence[Limb], fine: Limb, rough: Limb, factor: Limb) -> list[Small]:
    """Return the limbs of a sum times `factor`, which takes it to 2 or less and is at least 1/2.

    `fine` is on the scale of the last limb, and `rough` is near the sum.
    """
    high = (rough * factor).within(2.0).rounded(GRIDS[0])
    rest, fine = total([-high, *(limb * factor for limb in coarse)]), fine * factor
    middle = (fine + rest).within(GRIDS[0]).rounded(GRIDS[1])
    low = fine + (rest - middle)
    return [limb.units(grid) for limb, grid in zip((high, middle, low), GRIDS, strict=True)]


def _factor(lane: Float, most: float = 1.0) -> Limb:
    return Limb(lane, 1.0, 0.0, most)


def normalised(x: Parts) -> Parts:
    """Return the normal form, whose mantissa may be a rounding error of float32 below 1."""
    *coarse, fine = limbs = x.limbs()
    rough = total(limbs)
    field = rough.read(rough.unit).bits.field(23, 8)
    shift = (127.0 - math.log2(rough.unit) - field).at_most(60.0).rectified()
    high, middle, low = recut(coarse, fine, rough, _factor(with_field(shift, 1, 127)))
    return Parts(high, middle, low, x.power - shift, x.kind)


def _binade(top: Limb, rest: Limb) -> tuple[Small, int]:
    """Return the exponent that `top + rest` has once it is rounded, with a bias, and that bias.

    `top` has at most 23 bits, and `rest` is less than its last place. So the exponent is that of
    `top`, but for a power of two that `rest` takes from, and a nudge toward zero finds it.
    """
    size = power_above(top.bound / 1.01)
    unit = top.unit if 2.0**-64 <= top.unit / size <= 2.0**-22 else size * GRIDS[1]
    lane, excess = top.read(unit), top.shifted(2.0**-54) + rest
    scale = min(excess.unit, size)
    inward = (excess.read(scale) * -(2.0**146 * scale * unit / size**2) * lane).rectified()
    nudged = (inward.to_float(signed=False) - 2.0**55) * lane
    # Only 0 is below 2 here. Without its top bit, the field of 0 is near the others.
    return nudged.bits.field(23, 7), 54 - round(math.log2(unit))


def vanished(x: Float) -> Float:
    """Return an infinity or NaN as it is, and a zero with the sign of anything below 2**60."""
    return x * 2.0**-110 * 2.0**-110


def roughly(*counts: Small) -> Limb:
    """Return about the sum of the three limbs of a number. It is 0 only for 0."""
    return total(map(Limb.counting, counts, GRIDS, [2**22] * 3))


def finished(rough: Limb, power: Any, special: Float) -> tuple[Small, Float]:
    """Return the power and the kind of a result whose mantissa is about `rough`.

    An infinity or a NaN in `special` overrules it. Otherwise `special` is at most twice `REGULAR`,
    and for a result of 0 it is that zero.
    """
    opposite = (-rough).sign(SATURATED).lane
    power = ((opposite != 0) * power).nearest()
    size = with_field(power.beyond(_LARGEST_POWER), -239, 16)  # `REGULAR / SATURATED`, or infinite.
    return power, (special * (2 / REGULAR) - opposite) * size


class Sum:
    """`(high + middle + low) * 2**(power - BIAS)` before it is rounded.

    The limbs are spaced as `GRIDS` are, and may cancel. If the sum is subnormal it must be exact.
    """

    def __init__(
        self, high: Limb, middle: Limb, low: Limb, power: Any, special: Float, cancels: bool = True
    ) -> None:
        coarse = fast_two_sum(high, middle) if cancels else (high, middle)
        rough = low + coarse[0] if cancels else high + middle
        # The first 21 bits, which miss the sum by at most 3/4 of the last.
        stretched = (rough.read(rough.unit) * (1 + 2.0**-22)).loosely()
        self._top = Limb((stretched.bits & -8).as_float, rough.unit, 0.0, rough.bound)
        self._rest, self._low = total([-self._top, *coarse]), low
        self._field, self._bias = _binade(self._top, low + self._rest)
        self._given = power
        self._power, self._kind = finished(rough, self._field - self._bias + power, special)

    def rounded(self, normal: bool) -> Parts:
        field = self._field if normal else (self._bias - self._given).at_least(self._field)
        factor = _factor(with_field(field, -1, 127 + self._bias))
        high, fraction = (self._top * factor).within(2.0), ZERO
        if not normal:
            high, fraction = high.split(GRIDS[0])
        middle = (fraction + (self._low + self._rest) * factor).within(GRIDS[0]).rounded(GRIDS[1])
        low = self._low * factor + (fraction - middle + self._rest * factor)
        first, second, third = map(Limb.units, (high, middle, low), GRIDS)
        power = self._power if normal else self._power.to_float().rectified()
        return Parts(first, second, third, power, self._kind)


def words(value: Fixed, least: float, exact: bool) -> tuple[Limb, Limb, Limb]:
    """Return three limbs for a number from `least`, a power of two, to 8 times that, or for 0.

    If `exact`, they round as the number does.
    """
    (high, middle), rest = value.cut([least * grid for grid in GRIDS[:2]], spill=16.0)
    return high, middle, sticky(rest, least * 2.0**-55) if exact else total(reversed(rest))


def rounded(value: Fixed, least: float, power: Any, special: Float, exact: bool = True) -> Parts:
    """Round `value * 2**(power - BIAS)`, which may be subnormal. The rest is as in `words`."""
    return _rounded(words(value, least, exact), least, power, special, exact)


def _rounded(limbs: Sequence[Limb], least: float, power: Any, special: Float, exact: bool) -> Parts:
    field, bias = _binade(limbs[0], limbs[2] + limbs[1])
    field = (bias - power).at_least(field)
    factor = _factor(with_field(field, -1, 127 + bias), 1 / least)
    scaled = [(limb * factor).within(2.0) for limb in limbs if limb.bound]
    # A factor that leaves a fraction of the first limb halves the second, so there is no carry.
    coarse, rest = regroup(scaled, GRIDS[:2], slack=1.3, spill=0.6)
    fine = sticky(rest, GRIDS[2] / 2) if exact else total(reversed(rest))
    high, middle, low = (x.units(grid) for x, grid in zip((*coarse, fine), GRIDS, strict=True))
    rough = roughly(high, middle, low)
    return Parts(high, middle, low, *finished(rough, field - bias + power, special))


def _shifted_down(x: Parts, power: Small) -> list[Small]:
    """Return the limbs that `x` has with another `power`, once that is raised to 0.

    At most `MAX_PLACES` bits that are set may be shifted out, so that one float holds them.
    """
    factor = _factor(with_field((power * -1.0).rectified(), -1, 127))
    first, second, third = (limb * factor for limb in x.limbs())
    high, rest = first.split(GRIDS[0])
    middle = (rest + second).rounded(GRIDS[1])
    low = third + (rest - middle + second)
    return [limb.units(grid) for limb, grid in zip((high, middle, low), GRIDS, strict=True)]


def denormalised(x: Parts) -> Parts:
    """Return a normal form, whose mantissa is not below 1, with a power that is not negative."""
    high, middle, low = _shifted_down(x, x.power)
    return Parts(high, middle, low, x.power.to_float().rectified(), x.kind)


def halved(x: Parts, places: int) -> Parts:
    """Return x / 2**places. If `x` is a normal form, its mantissa is not below 1."""
    high, middle, low = _shifted_down(x, x.power - places)
    opposite = (-roughly(high, middle, low)).sign(SATURATED).lane
    kind = (x.kind * 2.0**-100 * 2.0**-100 - opposite) * (REGULAR / SATURATED)
    return Parts(high, middle, low, (x.power - float(places)).rectified(), kind)


def doubled(x: Parts, places: int) -> Parts:
    """Return a normal form times 2**places."""
    power = (x.high != 0) * (x.power + places)
    return x._replace(
        power=power, kind=x.kind * with_field(power.beyond(_LARGEST_POWER), -128, 127)
    )


def add(x: Parts, y: Parts) -> Sum:
    """Either operand may be in the normal form."""
    gap = x.power - y.power
    excess = (gap * -1.0).rectified()
    swap, power = Flag(excess.node), x.power + excess  # Any bit that is set makes a predicate true.
    # Where this is 0 for being too small, the smaller operand is far too small to matter.
    factor = _factor(with_field(gap.size(), -1, 127))
    large, small = select(swap, y, x).limbs(), select(swap, x, y).limbs()
    aligned = [limb * factor for limb in small]
    (high, middle), rest = regroup([*large[:2], *aligned], GRIDS[:2], slack=3.0)
    return Sum(high, middle, large[2] + sticky(rest, GRIDS[2] / 4), power, x.kind + y.kind)


def order(x: Parts, y: Parts) -> tuple[Float, Flag]:
    """Return a float with the sign of x - y, and whether that difference is NaN."""
    factor = _factor(with_field((x.power - y.power).at_least(-2).at_most(2), 1, 127), 4.0)
    gap = total(a * factor - b for a, b in zip(x.limbs(), y.limbs(), strict=True))
    special = x.kind - y.kind
    return gap.read(gap.unit) + special, special.bits.bit(22)


def factors(x: Parts) -> list[Limb]:
    """Return the mantissa of a normal form as five digits."""
    return x.mantissa().cut(_FACTOR_GRIDS, slack=1.0)[0]


def _columns(a: Sequence[Limb], b: Sequence[Limb]) -> Iterator[Limb]:
    """Yield the exact sum of the products of digits on each grid, from the coarsest on."""
    for at in range(len(a) + len(b) - 1):
        pairs = [(i, at - i) for i in range(len(a)) if 0 <= at - i < len(b)]
        if a is b:
            terms = [(a[i] * a[j]).shifted(1.0 if i == j else 2.0) for i, j in pairs if i <= j]
        else:
            terms = [a[i] * b[j] for i, j in pairs]
        column = total(terms)
        assert column.bound <= CAPACITY * column.grid
        yield column


def multiply(x: Parts, y: Parts) -> Parts:
    """Return the product of two normal forms."""
    a = factors(x)
    first, second, third, fourth, fifth, *others = _columns(a, a if x is y else factors(y))
    # Each limb is rounded from all the columns that reach it, so that no carry is needed.
    high = (third + second + first).within(4.0).rounded(GRIDS[0])
    carry = (fifth + fourth).rounded(GRIDS[1])
    middle = (first - high + second + third + carry).within(0.64 * GRIDS[0])
    rest = (fourth - carry + fifth).within(0.51 * GRIDS[1])
    limbs = high, middle, sticky([rest, *others], 2.0**-55)
    return _rounded(limbs, 1.0, x.power - BIAS + y.power, x.kind * y.kind, exact=True)


def inverse_kind(kind: Float) -> Float:
    """Return an infinity for a zero, a zero for an infinity, NaN for NaN, and else 2 / `kind`."""
    nan = (kind.bits & _FIELD // 2).small * 511
    return (kind.bits ^ 255 * _FIELD | nan).as_float


def quotient_kind(x: Float, y: Float, power: Any) -> tuple[Any, Float]:
    """Return the power and the special value of a quotient of numbers of these kinds."""
    inverse = inverse_kind(y)
    return (inverse != 0) * (power + FAR) - FAR, vanished(x * inverse)


def _with_side(digits: Sequence[Limb], rest: Limb) -> Fixed:
    """Add a limb that says on which side of `digits` the true value lies, within one unit."""
    return Fixed([*digits, rest.sign(digits[-1].grid / 4)], 2.001)


def divide(x: Parts, y: Parts) -> Parts:
    """Return the quotient of two normal forms."""
    inverse = fixed.inverse(y.mantissa(), 1.0)
    grids = [2.0 ** (-11 * n) for n in range(1, 6)]
    digits, rest = fixed.long_division(x.mantissa(), factors(y), inverse, 2.001, grids)
    power, special = quotient_kind(x.kind, y.kind, x.power + BIAS - y.power)
    return rounded(_with_side(digits, rest.rough() * inverse), 0.5, power, special)


def root_kind(kind: Float) -> Float:
    negative = (kind.bits.small < 0) > (kind.bits << 1).is_zero()
    return select(negative, math.nan, kind)


def sqrt(x: Parts) -> Sum:
    """Return the root of a normal form."""
    odd = x.power.bit(0)
    square = x.mantissa().scaled(Limb.counting(odd + 1, 1.0, 2))
    grids = [2.0 ** (1 - 11 * n) for n in range(1, 6)]
    digits, rest = fixed.root_digits(square, fixed.inverse_root(square, 1.0), grids)
    limbs = words(_with_side(digits, rest.rough()), 1.0, exact=True)
    return Sum(*limbs, (x.power - odd) * 0.5 + BIAS // 2, root_kind(x.kind), cancels=False)
