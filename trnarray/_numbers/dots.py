"""Short sums of products, entry times operand, as one row of a sparse product needs them.

The host prepares each entry as a few float32 *planes*. Planes of all zero bits are padding, which
does not meet the operand. A stored zero has -0.0 in its first plane, and does.

Rounding every float64 product and sum would take about 170 instructions a term. Here the terms of
a sum are scaled to the exponent of the largest and cut into limbs on a common grid. The leading 33
bits are then multiplied and added exactly and the rest in float32, in 30 to 45 instructions a
term, and the sum is rounded once.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import float32, unpacked
from .fixed import Fixed
from .float64 import Double
from .graph import SIGN, Flag, Float, Lane, select
from .limbs import Limb
from .pairs import fast_two_sum

BITS = 11
LIMBS = 4
"""The planes of a float64 entry's fraction: three limbs of `BITS` bits, and what is left."""
BIAS = 8192
"""Added to the exponent of every number but zero, whose terms are so never the largest."""

_EXACT = 3


class Numbers(NamedTuple):
    """A dtype with 1 or 2 `parts`. Its entries have no `limbs` in float32, and else 1 or all."""

    parts: int
    limbs: int

    @property
    def words(self) -> int:
        """The words of one element of the operand or the result."""
        return self.parts * (2 if self.limbs else 1)

    @property
    def entry_planes(self) -> int:
        """The planes of one entry: for each part, its limbs and its exponent, or just itself."""
        return self.parts * (self.limbs + 1)

    @property
    def operand_planes(self) -> int:
        """The planes that `prepare` makes of one element."""
        return self.parts * (len(_Spread._fields) if self.limbs else 1)


class _Spread(NamedTuple):
    """`(high + middle + low) * 2**(power - BIAS)`. `high` is 0, from 1/2 to 1, or not finite."""

    high: Float
    middle: Float
    low: Float
    power: Float


def _normaliser(x: Float, sign: Any) -> tuple[Any, Float]:
    """Return the biased exponent of `x`, and the signed power of two that takes it to [1/2, 1)."""
    field = x.bits.field(23, 8)
    return field, ((253 - field) * (1 << 23) | sign & SIGN).as_float


def _spread(x: Double) -> _Spread:
    biased = x.biased
    top = (x.high.field(0, 20) + biased.at_most(1) * (1 << 20)) * 2.0**32
    lower, last = fast_two_sum(x.low.field(16, 16) * 2.0**16, x.low.field(0, 16))
    high, rest = fast_two_sum(top, lower)
    middle, low = fast_two_sum(rest, last)
    field, scale = _normaliser(high, x.high)
    # An infinity's fraction is exactly 1/2, so all ones in the exponent give float32's infinity.
    special = ((middle != 0).word | 0x7F800000) & -(biased == 2047)
    power = (biased.at_least(1) + field + (BIAS - 1201.0)) * (field != 0)
    return _Spread(((high * scale).bits | special).as_float, middle * scale, low * scale, power)


def _on_grid(x: Float, place: int) -> Float:
    """Round to a multiple of 2**(-BITS * place). The Scalar Engine casts, and users scale back."""
    unit = 2.0 ** (-BITS * place)
    rounded: Float = (x * (1 / unit)).nearest() * unit
    return rounded


def _limbs(high: Float, middle: Float, low: Float) -> tuple[Float, Float, Float, Float]:
    """Cut a sum of at most 1 into three limbs on the grid, and what is left."""
    first = _on_grid(high, 1)
    second = _on_grid(high - first, 2)
    left = high - first - second
    third = _on_grid(left + middle, 3)
    return first, second, third, left - third + middle + low


class _ExactSum:
    """A float32 sum for each place of the grid, carried upward before it could round."""

    def __init__(self) -> None:
        self.places: dict[int, tuple[Float, float]] = {}

    def add(self, place: int, value: Float, bound: float) -> None:
        unit = 2.0 ** (-BITS * place)
        if place in self.places:
            total, most = self.places[place]
            if most + bound > 2**24 * unit:
                carry, left = _on_grid(total, place - 1), 2 ** (BITS - 1) * unit
                self.add(place - 1, carry, most + left)
                total, most = total - carry, left
            value, bound = value + total, bound + most
        self.places[place] = value, bound


def rounded_sum(addends: Sequence[Float], power: Float, rough: Float) -> Double:
    """Round `sum(addends) * 2**power`, unless `rough` is not finite. Coarser addends come first."""
    total, errors = addends[0], []
    for addend in addends[1:]:
        total, error = fast_two_sum(total, addend)
        errors.append(error)
    field, scale = _normaliser(total, 0)
    parts = [Limb(total * scale, 1.0, 2.0**-24, 1.0)]
    parts += [Limb(error * scale, 1.0, 0.0, 2.0**-22) for error in errors]
    special = unpacked.vanished(rough) + 0.0
    power = (power + field + (unpacked.BIAS - 126.0)).nearest()
    value = Fixed(parts, 1.01)
    return Double.from_parts(unpacked.rounded(value, 0.25, power, special, exact=False))


Term = tuple[Sequence[Float], Sequence[Float]]


def _wide_dot(terms: Sequence[Term]) -> Double:
    powers = [entry[-1] + operand[-1] for entry, operand in terms]
    largest = functools.reduce(Float.at_least, powers)
    floor, exact = largest - 127.0, _ExactSum()
    tail: Any = 0.0
    rough: Any = None
    for ((*limbs, _), (high, middle, low, _)), power in zip(terms, powers, strict=True):
        rough = limbs[0] * high if rough is None else limbs[0] * high + rough
        scale = unpacked.with_field(power - floor)
        high, middle = high * scale, middle * scale
        first, second, third, after = _limbs(high, middle, low * scale)
        # Each limb of the entry meets some limbs of the operand exactly, and the rest as one float.
        # All but the first are too small to miss `low`, and `_limbs` has made most of these sums.
        rests = after, high - first - second + middle, high - first + middle, high
        for i, (limb, rest) in enumerate(zip(limbs, rests, strict=False)):
            for j, other in enumerate((first, second, third)[: _EXACT - i]):
                exact.add(i + j + 2, limb * other, _limb_bound(i) * _limb_bound(j))
            tail = limb * rest + tail
    sums = [total for _, (total, _) in sorted(exact.places.items())]
    return rounded_sum([*sums, tail], largest - 2.0 * BIAS, rough)


def _limb_bound(index: int) -> float:
    """The operand's third limb also takes in its `middle`."""
    return (1.0, 2.0 ** (-BITS - 1), 1.3 * 2.0 ** (-2 * BITS - 1))[index]


def _dot(terms: Sequence[Term]) -> Any:
    if len(terms[0][0]) > 1:
        return _wide_dot(terms)
    return sum((entry[0] * operand[0] for entry, operand in terms), 0.0)


def _groups(lanes: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [lanes[start : start + size] for start in range(0, len(lanes), size)]


def _negated(operand: Sequence[Float]) -> list[Float]:
    return [*(plane * -1.0 for plane in operand[:3]), *operand[3:]]


def _as_entry(x: Double) -> list[Float]:
    high, middle, low, power = _spread(x)
    first, *others = _limbs(high, middle, low)
    return [select(float32.isfinite(high), first, high), *others, power]


def sum_of_products(
    added: Sequence[tuple[Double, Double]], subtracted: Sequence[tuple[Double, Double]] = ()
) -> Double:
    """Return a sum of up to 128 products, rounded once. The first factors are the dearer to cut."""
    terms: list[Term] = [(_as_entry(a), _spread(x)) for a, x in added]
    return _wide_dot(terms + [(_as_entry(a), _negated(_spread(x))) for a, x in subtracted])


def _masked(entry: Sequence[Float], operand: Sequence[Float]) -> Term:
    """Only the operand's first plane can be infinite or NaN. Any bit set makes a predicate true."""
    return entry, [select(Flag(entry[0].node), operand[0], 0.0), *operand[1:]]


def _prepared(numbers: Numbers, *words: Any) -> list[Float]:
    if not numbers.limbs:
        return list(words)
    return [plane for pair in _groups(words, 2) for plane in _spread(Double(*pair))]


def _row_sum(numbers: Numbers, is_prepared: bool, *lanes: Any) -> list[Lane]:
    planes = numbers.entry_planes
    real: list[Term] = []
    imag: list[Term] = []
    for term in _groups(lanes, planes + (numbers.operand_planes if is_prepared else numbers.words)):
        given = term[planes:] if is_prepared else _prepared(numbers, *term[planes:])
        a, x = (_groups(side, len(side) // numbers.parts) for side in (term[:planes], given))
        real.append(_masked(a[0], x[0]))
        if numbers.parts == 2:
            real.append(_masked(a[1], _negated(x[1])))
            imag += [_masked(a[0], x[1]), _masked(a[1], x[0])]
    sums = [_dot(terms) for terms in (real, imag) if terms]
    return [word for total in sums for word in total] if numbers.limbs else sums


@functools.cache
def prepare(numbers: Numbers) -> Callable[..., list[Float]]:
    """Return the formula from an element's words to its planes, for those that are used often."""
    return functools.partial(_prepared, numbers)


@functools.cache
def row_sum(numbers: Numbers, is_prepared: bool) -> Callable[..., list[Lane]]:
    """Return the formula for the words of a sum of up to 128 terms.

    For each term it takes the entry's planes, and then the operand's planes or else its words.
    """
    return functools.partial(_row_sum, numbers, is_prepared)
