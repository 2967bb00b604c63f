"""Floats with 58 digits or more and an exponent that cannot overflow, for the inside of functions.

They have no infinity and no NaN: a function treats those apart.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

from . import fixed, precision, unpacked
from .fixed import WORD, Fixed
from .float64 import Double
from .graph import Flag, Float, select
from .limbs import Limb, power_above, total
from .unpacked import BIAS, FAR, Sum, with_field


def two_to(power: Any, highest: int) -> Limb:
    """Return 2**power for a power up to `highest`, or 0 below 2**-126."""
    return Limb(with_field(power, 1, 127), 1.0, 0.0, 2.0**highest)


def either_sign(negative: Flag) -> Limb:
    """Return -1 where `negative` holds, and 1 elsewhere."""
    return Limb.counting(negative * -2 + 1, 1.0, 1)


class Extended(NamedTuple):
    """`value * 2**power`, where |value| is 0 or at least `least`.

    The error of an operation is `precision.error()` times the limit of the value, so it pays to
    call `normal` where that is far above `least`.
    """

    value: Fixed
    power: Any
    least: float

    @classmethod
    def of(cls, value: Fraction | int) -> Extended:
        """Return a constant."""
        return cls(Fixed.of(value), 0, abs(float(value)))

    @classmethod
    def from_double(cls, x: Double) -> Extended:
        """Return a finite number, or something in place of another. 0 gets a very low power."""
        form = x.normal
        return cls(form.mantissa(), (form.high != 0) * (form.power + (FAR - BIAS)) - FAR, 1.0)

    def shifted(self, places: int) -> Extended:
        """Return the product with 2**places."""
        return Extended(self.value.shifted(2.0**places), self.power, self.least * 2.0**places)

    def to_fixed(self, highest: int = 0, limit: float | None = None) -> Fixed:
        """Return the number itself, with the power cut to `highest` at most."""
        if isinstance(self.power, int):
            return self.value.shifted(2.0**self.power)
        factor = two_to(self.power.at_most(highest), highest)
        return self.value.scaled(factor, limit)

    def normal(self, grid: float = 0.0) -> Extended:
        """Return the number with a value from 1 to 2. The power of 0 is far below any other.

        If the value is known to be a multiple of `grid`, no finer digits are looked for.
        """
        needed = self.value.limit / max(grid, self.least * precision.error())
        value = self.value.compact(max(1, math.ceil(math.log(needed / 2**23, WORD))))
        rough = value.rough(self.least / 2**24)
        field, bias = rough.read(rough.unit).bits.field(23, 8), math.log2(rough.unit)
        factor = Limb(with_field(field, -1, 254), 2.0**-bias, 0.0, 2 / self.least)
        power = (field != 0) * (field + (bias - 127 + FAR) + self.power) - FAR
        return Extended(value.scaled(factor, 2.001), power, 1.0)

    def __neg__(self) -> Extended:
        return self._replace(value=-self.value)

    def plus(self, other: Extended, least: float) -> Extended:
        """Return a sum whose value, in units of the larger power, is 0 or at least `least`."""
        power = self.power.at_least(other.power)
        a, b = (x.value.scaled(two_to(x.power - power, 0)) for x in (self, other))
        return Extended(a + b, power, least)

    def times(self, other: Extended) -> Extended:
        error = precision.error() * self.value.limit * other.value.limit
        value = self.value.times(other.value, error)
        return Extended(value, self.power + other.power, self.least * other.least)

    def over(self, other: Extended) -> Extended:
        error = precision.error() * self.value.limit / other.least
        value = fixed.divide(self.value, other.value, other.least, error)
        return Extended(value, self.power - other.power, self.least / other.value.limit)

    def sqrt(self) -> Extended:
        half = (self.power * 0.5 - 0.25).nearest()
        factor = Limb.counting((half * -2.0 + self.power + 1.0).nearest(), 1.0, 2)
        square = self.value.scaled(factor)
        value = fixed.sqrt(square, self.least, precision.error() * math.sqrt(square.limit))
        return Extended(value, half, math.sqrt(self.least))

    def to_double(self, special: Float, may_be_subnormal: bool = False) -> Double:
        """Round the number. An infinity or NaN in `special` overrules it, and a zero signs a 0."""
        value, power = self.value, self.power + BIAS
        least = power_above(self.least / 1.01)
        least = least if least <= 1.01 * self.least else least / 2
        is_narrow = value.limit <= 8.1 * least
        if may_be_subnormal and not is_narrow:
            return self.normal().to_double(special, may_be_subnormal)
        if may_be_subnormal:
            return Double.from_parts(unpacked.rounded(value, least, power, special, exact=False))
        top = power_above(value.limit / 1.01) / 2
        (high, middle), rest = value.shifted(1 / top).cut(unpacked.GRIDS[:2])
        low, power = total(reversed(rest)), power + round(math.log2(top))
        low = low.rounded(2.0**-64) if self.least < 2.0**-16 * top else low
        summed = Sum(high, middle, low, power, special, cancels=not is_narrow)
        return Double.from_sum(summed, may_be_subnormal=False)


def choose(flag: Flag, a: Extended, b: Extended) -> Extended:
    """Return `a` where `flag` holds, and `b` elsewhere."""
    powers = (x.power if isinstance(x.power, int) else x.power.nearest() for x in (a, b))
    value = fixed.choose(flag, a.value, b.value)
    return Extended(value, select(flag, *powers), min(a.least, b.least))
