"""Fixed-point numbers of any precision, from which float64's products and functions are made.

A number is the sum of `limb * 2**(-11 * place)`. Limbs are `Small` integers of either sign, so
that the Vector Engine multiplies and adds them exactly. Every limb has a bound that is known while
the formula is recorded, and carries are issued only where a bound would pass 2**24.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from .graph import Flag, Float, Small, select
from .integers import Long

BITS = 11
_BASE = 1 << BITS
_CAPACITY = (1 << 24) - (1 << 14)  # With room for a carry.
_FACTOR = 2900  # The largest limb that may be multiplied.

Limbs = dict[int, tuple[Any, float]]
"""By place: a `Small` or a constant, and a bound on its magnitude."""


def _nearest(x: Any) -> Any:
    return x.nearest() if isinstance(x, Float) else x if isinstance(x, Small) else round(x)


def _accumulate(limbs: Limbs, place: int, limb: Any, bound: float) -> None:
    if place in limbs and limbs[place][1] + bound > _CAPACITY:
        _carry(limbs, place)
    if place in limbs:
        limb, bound = limb + limbs[place][0], bound + limbs[place][1]
    limbs[place] = limb, bound


def _carry(limbs: Limbs, place: int) -> None:
    limb, bound = limbs[place]
    carry = _nearest(limb * (1 / _BASE))
    limbs[place] = carry * -_BASE + limb, _BASE // 2
    _accumulate(limbs, place - 1, carry, bound / _BASE + 1)


def _folded(limbs: Limbs, top: int) -> Limbs:
    """Merge the places above `top` into it. That is exact if the number is too small for them."""
    if min(limbs, default=top) >= top:
        return dict(limbs)
    total = limbs[min(limbs)][0]
    for place in range(min(limbs) + 1, top + 1):
        total = total * _BASE + limbs[place][0] if place in limbs else total * _BASE
    return {top: (total, 1 << 15)} | {at: limb for at, limb in limbs.items() if at > top}


class Fixed:
    """A number of at most `limit` in magnitude. `+` and `-` are exact."""

    def __init__(self, limbs: Limbs, limit: float) -> None:
        self.limbs, self.limit = limbs, limit

    @classmethod
    def of(cls, value: Fraction | int, places: int = 0) -> Fixed:
        """Return a constant, rounded to so many places."""
        rest, limbs, place = round(value * _BASE**places), {}, places
        while rest:
            rest, digit = divmod(rest + _BASE // 2, _BASE)
            if digit := digit - _BASE // 2:
                limbs[place] = digit, float(abs(digit))
            place -= 1
        return cls(limbs, abs(float(value)))

    @classmethod
    def from_bits(cls, bits: Long, length: int) -> Fixed:
        """Return the fraction whose digits are the low `length` of `bits`."""
        limbs: Limbs = {}
        for place, end in enumerate(range(length, 0, -BITS), 1):
            short = max(0, BITS - end)
            limb = bits.field(end + short - BITS, BITS - short)
            limbs[place] = (limb << short).small if short else limb, _BASE - 1
        return cls(limbs, 1.0)

    @classmethod
    def from_float(cls, x: Float, limit: float, places: int) -> Fixed:
        """Return `x`, rounded to so many places or to all of its digits."""
        first = min(places, math.floor(math.log2(_CAPACITY / limit) / BITS))
        scaled = x * 2.0 ** (BITS * first)
        limbs: Limbs = {first: (scaled.nearest(), limit * _BASE**first + 1)}
        if first < places:
            limbs[first + 1] = ((scaled - limbs[first][0]) * _BASE).nearest(), _BASE // 2
        return cls(limbs, limit)

    def within(self, limit: float) -> Fixed:
        """Promise a tighter limit, as after a difference that cancels."""
        return Fixed(self.limbs, limit)

    def normal(self, balanced: bool = False) -> Fixed:
        """Return the number with limbs fit to be multiplied; if `balanced`, as small as can be."""
        top = math.floor(math.log2((_FACTOR - 2) / self.limit) / BITS)
        limbs = _folded(self.limbs, top)
        for place in range(max(limbs, default=top), top, -1):
            if place in limbs and limbs[place][1] > (_BASE // 2 if balanced else _BASE):
                _carry(limbs, place)
        limbs = _folded(limbs, top)
        if top in limbs:
            limbs[top] = limbs[top][0], min(limbs[top][1], self.limit * 2.0 ** (BITS * top) + 2)
        return Fixed(limbs, self.limit)

    def cut(self, places: int) -> Fixed:
        """Return the number to within one unit of the last of `places`."""
        limbs = self.normal().limbs
        return Fixed({at: limb for at, limb in limbs.items() if at <= places}, self.limit)

    def __add__(self, other: Fixed | int) -> Fixed:
        other = Fixed.of(other) if isinstance(other, int) else other
        limbs = dict(self.limbs)
        for place, (limb, bound) in other.limbs.items():
            _accumulate(limbs, place, limb, bound)
        return Fixed(limbs, self.limit + other.limit)

    def __neg__(self) -> Fixed:
        return self.by(-1, 1)

    def __sub__(self, other: Fixed | int) -> Fixed:
        return self + -other

    def by(self, factor: Any, bound: float, place: int = 0) -> Fixed:
        """Return the exact product with one limb."""
        fits = all(bound * most <= _CAPACITY - _BASE for _, most in self.limbs.values())
        limbs = (self if fits else self.normal()).limbs
        product = {at + place: (x * factor, most * bound) for at, (x, most) in limbs.items()}
        return Fixed(product, self.limit * bound * 2.0 ** (-BITS * place))

    def _tails(self) -> dict[int, Any]:
        """Return, for each place, the float that stands for it and all after it."""
        tails: dict[int, Any] = {}
        for place in range(max(self.limbs), min(self.limbs) - 1, -1):
            after = [tails[place + 1] * (1 / _BASE)] if tails else []
            terms = [*after, self.limbs[place][0]] if place in self.limbs else after
            tails[place] = sum(terms[1:], terms[0])
        return tails

    def times(self, other: Fixed, places: int | None = None) -> Fixed:
        """Return the product: exact, or within a few units of the last of `places`."""
        a, b = self.normal(), other.normal()
        limbs: Limbs = {}
        rounds = places is not None and max(a.limbs) + max(b.limbs) > places
        pairs = sorted(((i, j) for i in a.limbs for j in b.limbs), key=lambda p: -sum(p))
        if places is not None and rounds:
            # The last place takes all that follows it too, in floating point.
            first, left, right = min(b.limbs), a._tails(), b._tails()
            terms = [
                (x * right[places - i], most * (b.limbs.get(places - i, (0, 0))[1] + 1))
                for i, (x, most) in a.limbs.items()
                if places - i > first and places - i in right
            ]
            start = max(places - first, min(left))
            if start in left:
                scale = 2.0 ** (BITS * (places - first - start))
                most = (a.limbs.get(start, (0, 0))[1] + 1) * (b.limbs[first][1] + 1) * scale
                term = left[start] * right[first]
                terms.append((term if scale == 1 else term * scale, most))
            while terms:
                total, bound = terms.pop()
                while terms and bound + terms[-1][1] < _CAPACITY - _BASE:
                    term, most = terms.pop()
                    total, bound = term + total, bound + most
                _accumulate(limbs, places, _nearest(total), bound + 4)
            pairs = [(i, j) for i, j in pairs if i + j < places]
        for i, j in pairs:
            (x, x_most), (y, y_most) = a.limbs[i], b.limbs[j]
            _accumulate(limbs, i + j, x * y, x_most * y_most)
        return Fixed(limbs, a.limit * b.limit)

    def approximate(self, place: int = 0) -> Float:
        """Return a close float, in units of `place`. It has the right sign, and is 0 only for 0."""
        total: Any = None
        last = min(self.limbs)
        for at in sorted(self.limbs):
            limb = self.limbs[at][0]
            # From the top down, a sum is exact until the places after it cannot matter.
            total = limb if total is None else total * 2.0 ** (BITS * (at - last)) + limb
            last = at
        return total * 2.0 ** (BITS * (place - last))

    def scaled(self, exponent: Small, low: int, high: int, places: int, limit: float) -> Fixed:
        """Return `self * 2**exponent`, for an exponent from `low` to `high`.

        Whole multiples of 2**11 are dropped from a result that is beyond `limit`.
        """
        start = low // BITS
        whole = ((exponent - (start * BITS + BITS // 2)) * (1 / BITS)).nearest()
        power = ((whole * -BITS + exponent + (127 - start * BITS)) << 23).as_float.nearest()
        product = self.by(power, _BASE // 2, -start)
        # With a place to spare and balanced limbs, a limb above the number's first digit is zero.
        limbs = product.within(product.limit * 8).normal(balanced=True).limbs
        for stage in range((high // BITS - start).bit_length()):
            moved, step = {}, 1 << stage
            for place in {*limbs, *(at - step for at in limbs)}:
                (x, x_most), (y, y_most) = (limbs.get(at, (0, 0)) for at in (place + step, place))
                moved[place] = select(whole.bit(stage), x, y), max(x_most, y_most)
            limbs = moved
        top = math.ceil(math.log2(0.49 / limit) / BITS)
        return Fixed({at: limb for at, limb in limbs.items() if top <= at <= places}, limit)

    def split(self) -> tuple[Small, Fixed]:
        """Return a nearest integer, which must be small, and what is left."""
        limbs = self.within(max(self.limit, _BASE)).normal(balanced=True).limbs
        whole = _folded(limbs, 0)[0][0]
        return whole, Fixed({at: limb for at, limb in limbs.items() if at > 0}, 0.501)

    def to_bits(self) -> tuple[Long, Flag]:
        """Return floor(x * 2**55) for 0 <= x < 2, and whether that lost anything."""
        limbs = _folded(self.limbs, 1)
        last = max(5, *limbs)
        total, digits = limbs[last][0] if last in limbs else Small.of(0), []
        for place in range(last - 1, 0, -1):
            digits.append(total.field(0, BITS))
            total = (total - digits[-1]) * (1 / _BASE)
            total = (total + limbs[place][0] if place in limbs else total).nearest()
        *lost, fifth, fourth, third, second = digits
        high = (total * _BASE + second) << 1 | third >> 10
        inexact = sum(lost[1:], lost[0]) != 0 if lost else Flag.of(0)
        return Long(third << 22 | fourth * _BASE + fifth, high), inexact


def choose(flag: Flag, a: Fixed, b: Fixed) -> Fixed:
    """Return `a` where `flag` holds, and `b` elsewhere."""
    limbs: Limbs = {}
    for place in {*a.limbs, *b.limbs}:
        (x, x_most), (y, y_most) = (z.limbs.get(place, (0, 0)) for z in (a, b))
        known = isinstance(x, int) and isinstance(y, int)
        limbs[place] = flag * (x - y) + y if known else select(flag, x, y), max(x_most, y_most)
    return Fixed(limbs, max(a.limit, b.limit))


def _with_sign_of(rest: Fixed, limbs: Limbs, limit: float) -> Fixed:
    """Add a place that says on which side of `limbs` the true value lies, within one unit."""
    side = rest.approximate(max(rest.limbs)).at_least(-1.0).at_most(1.0).nearest()
    return Fixed(limbs | {max(limbs) + 1: (side, 1)}, limit)


def divide(a: Fixed, b: Fixed, places: int, limit: float = 2.0) -> Fixed:
    """Return a / b, for |b| <= 1.4 and a quotient within `limit`, which is at most 2.1.

    To `places` it has the same floor as the true quotient, and it is exact only if that is.
    """
    b = b.normal()
    inverse, rest, digits = b.approximate().reciprocal(), a, {}
    for place in range(1, places + 1):
        bound = limit * _BASE + 1 if place == 1 else 0.52 * _BASE
        digit = (rest.approximate(place) * inverse).nearest()
        digits[place] = digit, bound
        rest = (rest + b.by(-digit, bound, place)).within(0.52 * b.limit * _BASE**-place)
        rest = Fixed(_folded(rest.limbs, place + 1), rest.limit)
    return _with_sign_of(rest.by((inverse > 0) * 2 - 1, 1), digits, limit)


def sqrt(x: Fixed, places: int) -> Fixed:
    """Return the root of 1/4 <= x < 1, with the same promise as `divide`."""
    rough = x.approximate()
    inverse, rest = rough.rsqrt(), x
    digits: Limbs = {}
    for place in range(1, places + 1):
        bound = _BASE if place == 1 else 0.8 * _BASE
        estimate = rough * _BASE if place == 1 else rest.approximate(place) * 0.5
        digit = (estimate * inverse).nearest()
        # (s + d)**2 - s**2 = 2 d s + d**2
        growth = Fixed(digits, 1.0).by(digit * -2, 2 * bound, place)
        rest = rest + growth + Fixed({2 * place: (-digit * digit, bound**2)}, 1.0)
        rest = Fixed(_folded(rest.limbs, place + 1), 1.6 * _BASE**-place)
        digits[place] = digit, bound
    return _with_sign_of(rest, digits, 1.0)


def polynomial(x: Fixed, coefficients: Sequence[Any], bits: int) -> Fixed:
    """Return the sum of `coefficients[n] * x**n` within about 2**-bits, for |x| < 1.

    A coefficient is a `Fraction`, or a flag and the two to choose from. Each step of Horner's rule
    has only the precision that it needs, and the first ones are in float32.
    """
    x = x.normal()
    rough, limit = x.approximate(), 0.0
    total: Any = None
    for power, given in reversed(list(enumerate(coefficients))):
        flag, *choices = given if isinstance(given, tuple) else (None, given)
        needed = bits + power * math.log2(x.limit)
        places, earlier = math.ceil((needed + 2) / BITS), limit
        limit = limit * x.limit + max(abs(float(c)) for c in choices)
        if not isinstance(total, Fixed) and math.log2(limit) + needed < 22:
            last = float(choices[-1])
            term = last if flag is None else flag * float(choices[0] - choices[1]) + last
            total = term if total is None else total * rough + term
            continue
        if not isinstance(total, Fixed):
            total = Fixed.from_float(total, earlier, places)
        exact = [Fixed.of(c, places) for c in choices]
        total = total.times(x, places) + (exact[0] if flag is None else choose(flag, *exact))
    return total
