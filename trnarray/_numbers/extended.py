"""Floats with 66 digits and an exponent that cannot overflow, for the inside of float64 functions.

They have no infinity and no NaN: a function treats those apart.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from . import fixed, float32, float64
from .fixed import BITS, Fixed
from .float64 import Double
from .graph import Flag, Small, select

PLACES = 6
ZERO_POWER = -(1 << 15)


class Extended(NamedTuple):
    """`value * 2**power`. It is called normal if |value| is from 1/2 to 1, or very nearly."""

    value: Fixed
    power: Small

    @classmethod
    def of(cls, value: int) -> Extended:
        """Return a constant."""
        return cls(Fixed.of(value), Small.of(0))

    @classmethod
    def from_double(cls, x: Double) -> Extended:
        """Return a normal number. 0 becomes a tiny one, and an infinity a huge one."""
        value, power = float64.fraction(x)
        return cls(value.by(float64.signbit(x) * -2 + 1, 1), power)

    def to_fixed(self, highest: int, limit: float) -> Fixed:
        """Return the number itself, with the power cut to `highest` at most."""
        lowest = -BITS * (PLACES + 1)
        power = self.power.at_least(lowest).at_most(highest)
        return self.value.scaled(power, lowest, highest, PLACES, limit)

    def normal(self, lowest: int) -> Extended:
        """Return the normal form of a number whose value is 0 or at least 2**lowest in size."""
        rough, highest = self.value.approximate(), math.ceil(math.log2(self.value.limit)) + 1
        shift = (-1 - float32.exponent(rough)).at_most(-lowest)
        value = self.value.scaled(shift, -highest, -lowest, PLACES, 1.001)
        return Extended(value, select(rough.bits.field(23, 8) == 0, ZERO_POWER, self.power - shift))

    def __add__(self, other: Any) -> Extended:
        """The error is 2**-66 times the larger power of two."""
        swap = self.power < other.power
        large, small = choose(swap, other, self), choose(swap, self, other)
        aligned = Extended(small.value, small.power - large.power).to_fixed(0, small.value.limit)
        return Extended(large.value + aligned, large.power)

    def __mul__(self, other: Any) -> Extended:
        return Extended(self.value.times(other.value, PLACES), self.power + other.power)

    def __truediv__(self, other: Extended) -> Extended:
        """Both must be normal."""
        quotient = fixed.divide(self.value, other.value, PLACES, 2.01)
        return Extended(quotient, self.power - other.power)

    def to_double(self, **special: Flag) -> Double:
        """Round a number whose value is 0, or from 1/4 to 2 in size. See `float64.pack`."""
        rough = self.value.approximate()
        size = self.value.by((rough < 0) * -2 + 1, 1)
        special["zero"] = special["zero"] | (rough == 0) if "zero" in special else rough == 0
        return float64.from_fraction((rough < 0) << 31, size, self.power, -2, 1, **special)


def choose(flag: Flag, a: Extended, b: Extended) -> Extended:
    """Return `a` where `flag` holds, and `b` elsewhere."""
    return Extended(fixed.choose(flag, a.value, b.value), select(flag, a.power, b.power))
