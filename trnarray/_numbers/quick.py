"""float64 under `precision="fast"`: two float32s and an exponent, not rounded between operations.

The exponent is a lane of its own, so the whole range of float64 holds and nothing needs a guard.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from . import unpacked
from .graph import Flag, Float, Lazy, Word, select, unless
from .limbs import SATURATED, Limb, fast_two_sum
from .pairs import Pair, halves, two_product, two_sum
from .unpacked import BIAS, FAR, REGULAR, Parts, vanished, with_field

_ONE = BIAS + FAR  # The power of 1. That of 0 is about 0, far below any other.
_MAX_SIZE = 2.0**20
_MAX_DRIFT = 6
_MAX_DEPTH = 2  # After a third cancellation, digits that matter could be below float32's range.


class _Lanes(NamedTuple):
    high: Float
    low: Float
    power: Float
    special: Float


@dataclasses.dataclass(frozen=True, eq=False)
class Quick(Lazy):
    """`(high + low) * 2**(power - _ONE)`, unless `special` is infinite or NaN.

    `high` is at most `size`, and at least 1 but for `depth` cancellations that have multiplied.
    Unless the number `is_sum`, `low` is at most `drift` units in the last place of `high`, and
    `special` is the kind of `unpacked.Parts` with the size `SATURATED`.
    """

    high: Float
    low: Float
    power: Float
    special: Float
    size: float = 2.0
    drift: float = 1.0
    depth: int = 0
    is_sum: bool = False

    def _lanes(self) -> _Lanes:
        return _Lanes(self.high, self.low, self.power, self.special)

    def _with(self, lanes: _Lanes) -> Quick:
        return dataclasses.replace(self, **lanes._asdict())

    def __neg__(self) -> Quick:
        high, low = ((lane * -1.0).loosely() for lane in (self.high, self.low))
        return self._with(_Lanes(high, low, self.power, self.special * -1.0))

    def signed(self, sign: Word) -> Quick:
        one = unpacked.unit(sign)
        return self._with(_Lanes(self.high * one, self.low * one, self.power, self.special * one))

    def shifted(self, places: int) -> Quick:
        """Return the product with 2**places, for a few places."""
        return dataclasses.replace(self, power=(self.power + float(places)).loosely())

    def selected(self, flag: Flag, other: Quick) -> Quick:
        pairs = ((x.size, x.drift, x.depth, x.is_sum) for x in (self, other))
        return Quick(*select(flag, self._lanes(), other._lanes()), *map(max, *pairs))

    def guarded(self, outside: Flag) -> Quick:
        return self._with(unless(outside, self._lanes()))

    def folded(self) -> Quick:
        """Return the number with `low` below the last place of `high`."""
        limbs = (Limb(lane, 1.0, 0.0, self.size) for lane in (self.high, self.low))
        high, low = (limb.read(1.0) for limb in fast_two_sum(*limbs))
        kind = _kind(high, self.special) if self.is_sum else self.special
        return Quick(high, low, self.power, kind, self.size, 0.5, self.depth)

    def settled(self) -> Quick:
        """Return the number folded, with `high` from 1 to 2, or 0."""
        x = self.folded()
        field = x.high.bits.field(23, 8)
        factor, power = with_field(field, -1, 254), (field != 0) * (field - 127.0 + x.power)
        high = x.high * factor
        return Quick(high, x.low * factor, power, _kind(high, self.special), drift=0.5)

    def rounded(self, normal: bool) -> Parts:
        x, power = self.folded(), self.power - (FAR + 127.0)
        inward = ((x.high.bits ^ x.low.bits).small * -(2.0**32)).rectified()  # -1 or 0.
        field = ((inward * 2.0**-24 + 1.0).loosely() * x.high).bits.field(23, 8)
        field = field if normal else (FAR + 127.0 - self.power).at_least(field)
        factor = Limb(with_field(field, -1, 254), 1.0, 0.0, 1.0)
        high, low = (Limb(lane, 1.0, 0.0, 2.0) for lane in (x.high, x.low))
        first, second, third = unpacked.recut([high], low, high, factor)
        rough = high * factor if normal else unpacked.roughly(first, second, third)
        special = vanished(self.special)
        return Parts(first, second, third, *unpacked.finished(rough, field + power, special))


def _kind(high: Float, special: Float) -> Float:
    return vanished(special) - (high * -(2.0**100)).nearest().to_float()


def _power(power: Any, kind: Float) -> Float:
    return (kind != 0) * (power + float(FAR)).nearest().to_float()


def unpack(low: Word, high: Word) -> Quick:
    one, kind = unpacked.unit(high), unpacked.kind_of(low, high, SATURATED)
    top = (low.field(29, 3) * 0.125 + unpacked.leading(high).nearest()) * 2.0**-20
    rest = (low & (1 << 29) - 1).to_float() * 2.0**-52
    power = _power((high.field(20, 11) - 1.0).rectified(), kind)
    return Quick(top * one, rest * one, power, kind)


def from_parts(x: Parts) -> Quick:
    first, second, third = x.limbs()
    high, low = fast_two_sum(first, second)
    high, low = (limb.read(1.0).loosely() for limb in (high, third + low))
    return Quick(high, low, _power(x.power, x.kind), x.kind * (SATURATED / REGULAR))


def _tidy(x: Quick) -> Quick:
    return x.settled() if x.size > _MAX_SIZE else x.folded() if x.drift > _MAX_DRIFT else x


def add(x: Quick, y: Quick) -> Quick:
    x, y = _tidy(x), _tidy(y)
    gap = x.power - y.power
    behind = (gap * -1.0).rectified()
    left, right = with_field(behind, -1, 127), with_field(gap.rectified(), -1, 127)
    high, error = two_sum(x.high * left, y.high * right)
    low = x.low * left + y.low * right + error
    limits = x.size + y.size, max(x.drift, y.drift) + 0.5, max(x.depth, y.depth, 1)
    return Quick(high, low, x.power + behind, x.special + y.special, *limits, is_sum=True)


def multiply(x: Quick, y: Quick) -> Quick:
    is_square, is_deep = x is y, x.depth + y.depth > _MAX_DEPTH
    x, y = (z.settled() if is_deep and z.depth else _tidy(z) for z in (x, y))
    x, y = (z.folded() if z.is_sum else z for z in (x, y))
    if is_square:
        (first, second), high = halves(x.high), x.high * x.high
        error = first * first - high + first * 2.0 * second + second * second
        cross = x.high * 2.0 * x.low
    else:
        high, error = two_product(x.high, y.high)
        cross = x.high * y.low + x.low * y.high
    kind = x.special * (1 / SATURATED) * y.special
    limits = x.size * y.size, x.drift + y.drift + 0.5, x.depth + y.depth
    return Quick(high, cross + error, x.power - _ONE + y.power, kind, *limits)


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
