"""Sums of float64 values, or of their products, to about 57 bits.

Each product is five float32 terms. A run of them is scaled to its largest, and the terms are cut
at two fixed places, so that the two upper parts add up exactly in any order. The Vector Engine
is the bound, so the Scalar Engine takes the steps with one input, and DMA adds the terms.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import nki.isa as nisa
import nki.language as nl

from ...._numbers.float32 import isfinite
from ...._numbers.graph import Float, Small, Word, select
from ...._numbers.pairs import halves, two_sum
from ...._numbers.unpacked import with_field
from ...._tiles.basics import Tensor, sbuf
from ...._tiles.compute import compute
from .box import Box, Planes, on_scalar
from .wide import EXPONENT, NOT_FINITE, ONE, Wide, mantissa

SPAN = 64
_TOP = 30  # The scaled products stay below 2**_TOP,
_COARSE = 2.0 ** (_TOP - 18)  # so SPAN multiples of this add exactly,
_FINE = 2.0 ** (_TOP - 36)  # and so do multiples of this below _COARSE.
_SUM_GRIDS = 2.0**3, 2.0**-15  # The same for plain terms, which are below 2**21.
_MERGE_GRIDS = _COARSE, 2 * _FINE, 2.0**-22  # And for four times as many terms.


def _one(formula: Any, *tiles: Tensor) -> Tensor:
    return compute(formula, *tiles)[0]


def _fields(low: Word, high: Word) -> tuple[Word, Word, Word]:
    fraction = high & ONE - 1
    return high & EXPONENT, fraction, fraction | low


def _special(large: Float, has_no_fraction: Float) -> Float:
    """Return 0 for a finite number, and otherwise its magnitude: 0 times infinity is NaN."""
    return large * 2.0**100 * has_no_fraction


def _exponent_and_special(field: Tensor, any_bits: Tensor) -> tuple[Tensor, Tensor]:
    """Return the exponent less 1, and `_special`."""
    exponent = on_scalar(nl.relu, field, 1 / ONE, -1.0)
    large = on_scalar(nl.relu, field, 2.0**30, -(2.0**30) * (EXPONENT - ONE))
    has_no_fraction = on_scalar(nl.relu, any_bits.view(nl.uint32), -1.0, 1.0)
    return exponent, _one(_special, large, has_no_fraction)


def _unpacked(words: Tensor) -> Planes:
    """Return `_exponent_and_special`, and the three parts of the mantissa."""
    low, high, half_words = words[:, :, 0], words[:, :, 1], words.view(nl.uint16)
    field, fraction, any_bits = compute(_fields, low, high)
    sizes = _exponent_and_special(field, any_bits)
    head, rest = compute(mantissa, field, fraction, low, half_words[:, :, 1])
    return [*sizes, head, rest, half_words[:, :, 0]]


def _sizes(x: Float, y: Float, x_exponent: Float, y_exponent: Float) -> tuple[Float, ...]:
    """Return the rough product, its exponent, and that plus 127 and its logarithm, less up to 1."""
    rough = x * y
    exponent = (rough > 0.0) * (x_exponent + y_exponent)
    return rough, exponent, rough.bits.small * 2.0**-23 + exponent


def _ceiling(size: Float) -> Float:
    """Return what to take from an exponent to get the exponent field of its scale."""
    return (size + 0.75).nearest().at_least(64) - (254.0 + _TOP)


def _signed_special(x: Float, y: Float, rough: Float, sign: Float) -> Float:
    return (x + y) * (rough * sign)


def _scaled(scale: Float, sign: Float, head: Float, rest: Float, lower: Small) -> tuple[Float, ...]:
    factor = scale * sign
    return head * factor, rest * factor, lower * factor


def _tail(rest: Float, lower: Any) -> Float:
    return lower * 2.0**-32 + rest


def _pieces(head: Tensor, rest: Tensor, lower: Tensor) -> Planes:
    """Add what follows the head of a mantissa, rounded to 24 bits and to 8."""
    tail = _one(_tail, rest, lower)
    return [head, rest, lower, tail, on_scalar(nl.copy, tail, 1.0, 0.0, nl.bfloat16)]


def _multiply(*lanes: Any) -> tuple[Float, ...]:
    """Return the product of two mantissas: terms of about 1, three of 2**-24 and one of 2**-33."""
    x, x_rest, x_lower, x_tail, x2, y, y_rest, y_lower, y_tail, y2 = lanes
    product, (x0, x1), (y0, y1) = x * y, halves(x), halves(y)
    error = x0 * y0 - product + x0 * y1 + x1 * y0 + x1 * y1
    small = (x1 + x_tail) * y_tail + y1 * x_tail
    small = small + y0 * _tail(x_rest - x2, x_lower) + x0 * _tail(y_rest - y2, y_lower)
    return product, error, x0 * y2, y0 * x2, small


def _total(planes: Planes) -> Tensor:
    total_sb = sbuf(planes[0].shape, nl.float32)
    nisa.dma_compute(dst=total_sb, srcs=planes, reduce_op=nl.add)
    return total_sb


def _as_wide(ceiling: Float, coarse: Float, fine: Float, small: Float, special: Float) -> Wide:
    middle, low = two_sum(fine * _FINE, small)
    return _settled(ceiling + (127.0 + 2 - 1043), coarse * _COARSE, middle, low, special)


def _settled(exponent: Float, high: Float, middle: Float, low: Float, special: Float) -> Wide:
    high, middle = two_sum(high, middle)
    is_nonzero = (high.bits | low.bits).small != 0
    floor = ~isfinite(special) * (2 * NOT_FINITE) - NOT_FINITE
    return Wide((is_nonzero * exponent).at_least(floor), high, middle, low + special)


def _subtract(a: Float, b: Float) -> Float:
    return a - b


def _xor(a: Word, b: Word) -> Word:
    return a ^ b


def dot(x_words: Tensor, y_words: Tensor, box: Box, negate: bool = False) -> Planes:
    """Return the wide sums of the products of two (partitions, elements, 2) tiles of words."""
    direction = -1.0 if negate else 1.0
    signs = _one(_xor, x_words[:, :, 1], y_words[:, :, 1])
    sign = on_scalar(nl.sign, signs, direction, direction / 2, nl.bfloat16)
    x_exponent, x_special, *x = unpacked = _unpacked(x_words)
    y_exponent, y_special, *y = unpacked if y_words is x_words else _unpacked(y_words)

    rough, exponent, size = compute(_sizes, x[0], y[0], x_exponent, y_exponent)
    ceiling = _one(_ceiling, box.reduced(nl.maximum, size))
    field = _one(_subtract, exponent, box.spread(ceiling))
    scale = on_scalar(nl.relu, field, 2.0**23, 0.0, nl.int32).view(nl.float32)
    special = _one(_signed_special, x_special, y_special, rough, sign)
    x, y = _pieces(*x), _pieces(*compute(_scaled, scale, sign, *y))
    product, *terms, small = compute(_multiply, *x, *y)

    coarse, rest = _on_grid(product, _COARSE)
    counts, rests = zip(*(_on_grid(term, _FINE) for term in (*terms, rest)), strict=True)
    fine, small = _total([*counts]), _total([small, *rests])
    sums = [box.reduced(nl.add, plane) for plane in (coarse, fine, small, special)]
    return compute(_as_wide, ceiling, *sums)


def _top(field: Word, fraction: Word) -> Float:
    return field.small.at_most(float(ONE)) + fraction.small


def _terms(scale: Float, sign: Float, top: Float, upper: Small, lower: Small) -> tuple[Float, ...]:
    factor = scale * sign
    return top * factor, upper * 2.0**-16 * factor, lower * 2.0**-32 * factor


def _less(grid: float, term: Float, count: Word) -> Float:
    return count.small * -grid + term


@functools.cache
def _taking(grid: float) -> Any:
    return functools.partial(_less, grid)


def _on_grid(term: Tensor, grid: float) -> tuple[Tensor, Tensor]:
    """Return the nearest count of `grid`, and the exact rest."""
    count = on_scalar(nl.copy, term, 1 / grid, 0.0, nl.int32)
    return count, _one(_taking(grid), term, count)


def _summed(exponent: Float, coarse: Float, fine: Float, small: Float, special: Float) -> Wide:
    middle, low = two_sum(fine * _SUM_GRIDS[1], small)
    return _settled(exponent + 1.0, coarse * _SUM_GRIDS[0], middle, low, special)


def total(words: Tensor, box: Box) -> Planes:
    """Return the wide sums of a (partitions, elements, 2) tile of words."""
    low, high, half_words = words[:, :, 0], words[:, :, 1], words.view(nl.uint16)
    sign = on_scalar(nl.sign, high, 1.0, 0.5, nl.bfloat16)
    field, fraction, any_bits = compute(_fields, low, high)
    exponent, special = _exponent_and_special(field, any_bits)
    largest = box.reduced(nl.maximum, exponent)
    below = _one(_subtract, exponent, box.spread(largest))
    scale = on_scalar(nl.relu, below, 2.0**23, 127 * 2.0**23, nl.int32).view(nl.float32)
    pieces = _one(_top, field, fraction), half_words[:, :, 1], half_words[:, :, 0]
    top, upper, lower = compute(_terms, scale, sign, *pieces)
    special = _one(operator.mul, special, sign)
    coarse, rest = _on_grid(top, _SUM_GRIDS[0])
    counts, rests = zip(*(_on_grid(term, _SUM_GRIDS[1]) for term in (rest, upper)), strict=True)
    planes = coarse, _one(_add_counts, *counts), _total([*rests, lower]), special
    return compute(_summed, largest, *(box.reduced(nl.add, plane) for plane in planes))


def _add_counts(a: Word, b: Word) -> Float:
    return a.to_float() + b.to_float()


def _measured(exponent: Float, high: Float, middle: Float, low: Float) -> tuple[Float, ...]:
    """Return the size of a wide number as `_sizes` does, and `low` if it is finite and if not."""
    is_finite = isfinite(low)
    finite, special = select(is_finite, low, 0.0), select(is_finite, 0.0, low)
    bulk = abs(high) + abs(middle) + abs(finite) + 2.0**-60  # No scale may overflow.
    return bulk.bits.small * 2.0**-23 + exponent, finite, special


def _cut(field: Float, *parts: Float) -> list[Float]:
    """Return the scaled sum of `parts` as a count of each of `_MERGE_GRIDS`, and what is left."""
    scale = with_field(field)
    rests, counts = [part * scale for part in parts], []
    for grid in _MERGE_GRIDS:
        wholes = [(rest * (1 / grid)).nearest().to_float() for rest in rests]
        rests = [whole * -grid + rest for whole, rest in zip(wholes, rests, strict=True)]
        counts.append(sum(wholes[1:], wholes[0]))
    return [*counts, sum(rests[1:], rests[0])]


def _joined(ceiling: Float, special: Float, small: Float, *counts: Float) -> Wide:
    high, middle, low = (count * grid for count, grid in zip(counts, _MERGE_GRIDS, strict=True))
    middle, low = two_sum(middle, low)
    return _settled(ceiling + 127.0, high, middle, low + small, special)


def merge(planes: Planes, box: Box) -> Planes:
    """Add runs of wide numbers on common grids: a quarter as many steps as adding them in pairs."""
    exponent, high, middle, _ = planes
    size, low, special = compute(_measured, *planes)
    return add_runs(box, size, exponent, special, high, middle, low)


def add_runs(box: Box, size: Tensor, exponent: Tensor, special: Tensor, *parts: Tensor) -> Planes:
    """The same for numbers of up to four finite `parts`, with the planes of `_measured`."""
    ceiling = _one(_ceiling, box.reduced(nl.maximum, size))
    field = _one(_subtract, exponent, box.spread(ceiling))
    *counts, small = compute(_cut, field, *parts)
    sums = [box.reduced(nl.add, plane) for plane in (special, small, *counts)]
    return compute(_joined, ceiling, *sums)
