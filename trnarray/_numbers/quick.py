"""float64 under `precision="fast"`: two float32s and an exponent, not rounded between operations.

The exponent is a lane of its own, so the whole range of float64 holds and nothing needs a guard.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from . import unpacked
from .graph import Flag, Float, Lazy, Word, select, unless
from .limbs import SATURATED, ZERO, Limb, fast_two_sum
from .pairs import Pair, halves, two_product, two_sum
from .unpacked import BIAS, FAR, REGULAR, Parts, Sum, with_field

_ONE = BIAS + FAR  # The power of 1. That of 0 is 0 or so, far below any other.
_MAX_SIZE = 2.0**20
_MAX_DRIFT = 8


class _Lanes(NamedTuple):
    high: Float
    low: Float
    power: Float
    special: Float


class Quick(Lazy):
    """`(high + low) * 2**(power - _ONE)`, unless `special` is infinite or NaN.

    `high` is at most `size`, and `low` at most `drift` times its ulp, had nothing cancelled.
    `special` is a zero only for a zero. If `is_kind`, it is the kind of `unpacked.Parts` but for
    its size, `SATURATED`.
    """

    def __init__(
        self, *lanes: Any, size: float = 2, drift: float = 1, is_kind: bool = True
    ) -> None:
        self.high, self.low, self.power, self.special = self.lanes = _Lanes(*lanes)
        self.size, self.drift, self.is_kind = size, drift, is_kind

    def _like(self, *lanes: Any) -> Quick:
        return Quick(*lanes, size=self.size, drift=self.drift, is_kind=self.is_kind)

    @property
    def rough(self) -> Float:
        return self.high if self.drift <= 1 else self.high + self.low

    @property
    def kind(self) -> Float:
        if self.is_kind:
            return self.special
        return self.special * 2.0**-60 - (self.rough * -(2.0**100)).nearest().to_float()

    def __neg__(self) -> Quick:
        high, low = ((lane * -1.0).loosely() for lane in (self.high, self.low))
        return self._like(high, low, self.power, -self.special)

    def signed(self, sign: Word) -> Quick:
        one = unpacked.unit(sign)
        return self._like(self.high * one, self.low * one, self.power, self.special * one)

    def selected(self, flag: Flag, other: Quick) -> Quick:
        lanes = select(flag, self.lanes, other.lanes)
        size, drift = max(self.size, other.size), max(self.drift, other.drift)
        return Quick(*lanes, size=size, drift=drift, is_kind=self.is_kind and other.is_kind)

    def guarded(self, outside: Flag) -> Quick:
        return self._like(*unless(outside, self.lanes))

    def _folded(self) -> tuple[Limb, Limb]:
        return fast_two_sum(*(Limb(lane, 1.0, 0.0, 2 * self.size) for lane in self.lanes[:2]))

    def settled(self) -> Quick:
        """Return the number with `high` from 1 to 2, or 0, and `low` below its last place."""
        high, low = (limb.read(1.0) for limb in self._folded())
        field = high.bits.field(23, 8)
        factor, power = with_field(field, -1, 254), (field != 0) * (field - 127.0 + self.power)
        return Quick(high * factor, low * factor, power, self.kind)

    def tidy(self) -> Quick:
        """Return the number, settled if it has grown too far for another operation."""
        return self.settled() if self.size > _MAX_SIZE or self.drift > _MAX_DRIFT else self

    def as_sum(self) -> Sum:
        high, low = self._folded()
        special = self.special * (REGULAR / SATURATED / _MAX_DRIFT)
        return Sum(high, ZERO, low, self.power - FAR, special, cancels=False)


def _power(power: Any, kind: Float) -> Float:
    return (kind != 0) * (power + float(FAR)).nearest().to_float()


def unpack(low: Word, high: Word) -> Quick:
    one, kind = unpacked.unit(high), unpacked.kind_of(low, high, SATURATED)
    top = (low.field(29, 3) * 0.125 + unpacked.leading(high).nearest()) * 2.0**-20
    rest = (low & (1 << 29) - 1).to_float() * 2.0**-52
    power = _power((high.field(20, 11) - 1.0).rectified(), kind)
    return Quick(top * one, rest * one, power, kind, drift=1.01)


def from_parts(x: Parts) -> Quick:
    first, second, third = x.limbs()
    high, low = fast_two_sum(first, second)
    lanes = (limb.read(1.0).loosely() for limb in (high, third + low))
    return Quick(*lanes, _power(x.power, x.kind), x.kind * (SATURATED / REGULAR), drift=1.01)


def add(x: Quick, y: Quick) -> Quick:
    x, y = x.tidy(), y.tidy()
    gap = x.power - y.power
    behind = (gap * -1.0).rectified()
    left, right = with_field(behind, -1, 127), with_field(gap.rectified(), -1, 127)
    high, error = two_sum(x.high * left, y.high * right)
    low = x.low * left + y.low * right + error
    limits = {"size": x.size + y.size, "drift": max(x.drift, y.drift) + 0.5}
    return Quick(
        high, low, behind.to_float() + x.power, x.special + y.special, is_kind=False, **limits
    )


def multiply(x: Quick, y: Quick) -> Quick:
    same = x is y
    x = x.tidy()
    y = x if same else y.tidy()
    if same:
        (first, second), high = halves(x.high), x.high * x.high
        error = first * first - high + first * 2.0 * second + second * second
        cross = (x.high * 2.0 + x.low) * x.low
    else:
        high, error = two_product(x.high, y.high)
        cross = x.high * y.low + x.low * (y.high + y.low)
    kind = x.kind * (1 / SATURATED) * y.kind
    limits = {"size": x.size * y.size, "drift": x.drift + y.drift + 0.5}
    return Quick(high, cross + error, x.power - _ONE + y.power, kind, **limits)


def divide(x: Quick, y: Quick) -> Quick:
    x, y = x.settled(), y.settled()
    # A divisor of 0 must leave the other lanes finite.
    high, low = Pair(x.high, x.low) / Pair((y.high == 0) + y.high, y.low)
    inverse = unpacked.inverse_kind(y.special)
    regular = inverse != 0
    kind, power = x.special * (SATURATED / 2) * inverse, regular * (x.power + _ONE - y.power)
    return Quick(high * regular, low * regular, power, kind)


def sqrt(x: Quick) -> Quick:
    x = x.settled()
    half = (x.power * 0.5 - 0.25).nearest()
    factor = half * -2.0 + x.power + 1.0
    square = x.high * factor
    inverse = square.at_least(0.5).rsqrt()
    root = square * inverse
    product, error = two_product(root, root)
    low = (square - product - error + x.low * factor) * 0.5 * inverse
    power = (square != 0) * (half + _ONE / 2)
    return Quick(root, low, power, unpacked.root_kind(x.special), drift=2)
