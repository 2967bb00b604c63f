"""Limbs: float32 lanes whose scale, grid and bound are known while a formula is recorded.

Wider numbers are unevaluated sums of limbs. The grids and bounds say which sums and products are
exact, so carries are issued only where they are needed, and powers of two cost no instruction.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from .graph import Lane, Small, moderate

CAPACITY = 2.0**24
"""A float32 holds every multiple of a grid up to so many times the grid."""
SATURATED = 2.0**31


def power_above(x: float) -> float:
    """Return the least power of two that is at least `x`."""
    return 2.0 ** math.ceil(math.log2(x))


class Limb(NamedTuple):
    """`lane * factor * scale`: a multiple of `grid`, or of nothing known if that is 0.

    `lane` is a `Float` or a constant, and `scale` a power of two of either sign. `factor` is a
    constant or a uniform lane. It waits for the next sum, which takes it in the same instruction.
    """

    lane: Any
    scale: float
    grid: float
    bound: float
    factor: Any = 1.0

    @classmethod
    def of(cls, value: float, grid: float = 0.0) -> Limb:
        """Return a constant."""
        return cls(value, 1.0, grid if value else math.inf, abs(value))

    @classmethod
    def counting(cls, count: Small, grid: float, most: float) -> Limb:
        """Return `count` times `grid`, where |count| <= `most`."""
        return cls(count.to_float(), grid, grid, most * grid)

    @property
    def is_constant(self) -> bool:
        return not isinstance(self.lane, Lane)

    def _is_shared(self) -> bool:
        return self.is_constant or self.lane.node.uniform

    def _waits(self) -> bool:
        return isinstance(self.factor, Lane) or self.factor != 1

    def _over(self, unit: float) -> Any:
        ratio = self.scale / unit
        factor = self.factor if ratio == 1 else self.factor * ratio
        is_needed = isinstance(factor, Lane) or factor != 1
        return moderate(self.lane * factor) if is_needed else self.lane

    @property
    def unit(self) -> float:
        """The unit in which the value is cheapest to read."""
        return abs(self.scale)

    def read(self, unit: float) -> Any:
        """Return the value as a `Float` or a constant, in this unit."""
        assert unit > 0, "the sign of a sum's scale depends on which of its terms are uniform"
        return self._over(unit)

    def inverse(self, least: float) -> Limb:
        """Return the rounded reciprocal of a limb whose size is at least `least`."""
        return Limb(self._over(self.scale).reciprocal(), 1 / self.scale, 0.0, 1 / least)

    def units(self, unit: float) -> Small:
        """Return the nearest whole number of units, ties to even."""
        value = self.read(unit)
        return Small.of(round(value)) if self.is_constant else value.nearest()

    def shifted(self, factor: float) -> Limb:
        """Return the product with a power of two of either sign, which is free."""
        size = abs(factor)
        return Limb(
            self.lane, self.scale * factor, self.grid * size, self.bound * size, self.factor
        )

    def within(self, bound: float) -> Limb:
        """Promise a tighter bound, as after a difference that cancels."""
        return self._replace(bound=min(bound, self.bound))

    def __neg__(self) -> Limb:
        return self.shifted(-1.0)

    def __add__(self, other: Any) -> Limb:
        """It rounds unless `adds_exactly`. Where it can, the sum keeps the scale of `other`."""
        if not (self.bound and other.bound):
            return self if self.bound else other
        moved, kept = self, other
        if (other._is_shared(), other._waits()) > (self._is_shared(), self._waits()):
            moved, kept = other, self
        unit = kept.scale
        if moved.scale == -unit and not moved._waits():
            lane = kept._over(unit) - moved.lane
        else:
            lane = moved._over(unit) + kept._over(unit)
        return Limb(moderate(lane), unit, min(self.grid, other.grid), self.bound + other.bound)

    def __sub__(self, other: Limb) -> Limb:
        return -other + self

    def __mul__(self, other: Any) -> Limb:
        """It rounds unless the bound of the product is within `CAPACITY` times its grid."""
        if not (self.bound and other.bound):
            return ZERO
        a, b = self, other
        if (a.is_constant, a._is_shared()) > (b.is_constant, b._is_shared()):
            a, b = b, a
        left, right = a._over(a.scale), b._over(b.scale)
        scale, grid, bound = a.scale * b.scale, a.grid * b.grid, a.bound * b.bound
        if b.is_constant:  # Its exponent joins the scale, so that lanes keep a moderate size.
            fraction, power = math.frexp(abs(right))
            right, scale = 2 * fraction, scale * math.copysign(2.0 ** (power - 1), right)
        if b._is_shared() and not a._is_shared():
            return Limb(left, scale, grid, bound, right)
        return Limb(left * right, scale, grid, bound)

    def adds_exactly(self, other: Limb) -> bool:
        return self.bound + other.bound <= CAPACITY * min(self.grid, other.grid)

    def rounded(self, grid: float) -> Limb:
        """Return the nearest multiple of `grid`, ties to even."""
        if self.is_constant:
            return Limb.of(round(self.read(grid)) * grid, grid)
        if self.grid >= grid:
            return self
        return Limb.counting(self.units(grid), grid, math.floor(self.bound / grid + 0.5))

    def split(self, grid: float) -> tuple[Limb, Limb]:
        """Return the nearest multiple of `grid`, and exactly what is left."""
        if self.grid >= grid:
            return self, ZERO
        whole = self.rounded(grid)
        return whole, (self - whole).within(grid / 2)

    def sign(self, size: float) -> Limb:
        """Return `size`, 0 or `-size`. A value below 2**-89 of the bound may give less."""
        unit = max(power_above(self.bound), self.unit / 32) * 2.0**-120
        return Limb(self.units(unit).to_float(), size / SATURATED, size, size)


ZERO = Limb.of(0.0)


def total(limbs: Iterable[Limb]) -> Limb:
    """Return the sum, taken in the order given."""
    result = ZERO
    for limb in limbs:
        result = result + limb
    return result


def fast_two_sum(coarse: Limb, fine: Limb) -> tuple[Limb, Limb]:
    """Return the rounded sum and its exact error. `coarse` is a multiple of the ulp of `fine`."""
    rounded = coarse + fine
    return rounded, (fine - (rounded - coarse)).within(rounded.bound / CAPACITY)


def regroup(
    limbs: Iterable[Limb],
    grids: Sequence[float],
    constant: Fraction = Fraction(0),
    slack: float = 0.52,
    spill: float = 2.0,
) -> tuple[list[Limb], list[Limb]]:
    """Rewrite a sum, without error, as one digit on each of `grids` and some small limbs.

    The grids descend, and a digit is at most `slack` times the grid before it. A limb that is at
    most `spill` times the last grid is left as it is.
    """
    levels: list[list[Limb]] = [[] for _ in grids]
    rest: list[Limb] = []

    def place(limb: Limb) -> None:
        fitting = (level for level, grid in zip(levels, grids, strict=True) if limb.grid >= grid)
        next(fitting, rest).append(limb)

    for limb in limbs:
        while limb.grid < grids[-1] and limb.bound > spill * grids[-1]:
            reach = (grid for grid in grids if limb.bound <= CAPACITY / 2 * grid)
            whole, limb = limb.split(min(reach, default=grids[0]))
            place(whole)
        place(limb)
    fixed = []
    for grid in grids:
        count = round(constant / Fraction(grid)) if constant else 0
        fixed.append(Limb.of(count * grid, grid))
        constant -= count * Fraction(grid) if count else 0
    digits = [ZERO] * len(grids)
    for at in reversed(range(len(grids))):
        digit = ZERO
        ordered = sorted(levels[at], key=lambda limb: limb.bound, reverse=not at)
        for limb in (*ordered[:1], fixed[at], *ordered[1:]):
            while at and not digit.adds_exactly(limb):
                limb, digit = sorted((limb, digit), key=lambda limb: limb.bound)
                carry, digit = digit.split(grids[at - 1])
                levels[at - 1].append(carry)
            digit = digit + limb
        if at and digit.bound > slack * grids[at - 1]:
            carry, digit = digit.split(grids[at - 1])
            levels[at - 1].append(carry)
        digits[at] = digit._replace(grid=grids[at]) if digit.bound else ZERO
    return digits, [limb for limb in (*rest, Limb.of(float(constant))) if limb.bound]


def sticky(limbs: Sequence[Limb], grid: float) -> Limb:
    """Return one limb that lies on the same side of every multiple of `grid` as the sum does.

    So it rounds as the sum does, to any coarser grid. Each limb is far below the last bit of any
    inexact sum of those before it, so that a sum from the first on has the right sign.
    """
    first, *others = limbs or [ZERO]
    while others and first.adds_exactly(others[0]):
        first = first + others.pop(0)
    if not others and first.grid >= grid / 4:
        return first
    near = total([first, *(limb for limb in others if limb.bound > grid / 64)]).rounded(grid)
    return total([first - near, *others]).within(grid).sign(grid / 4) + near
