"""Sums of products of float64 values, to about 57 bits.

Each product is five float32 terms. A run of them is scaled to its largest, and the terms are cut
at two fixed places, so that the two upper parts add up exactly in any order. The Scalar Engine
takes the steps with one input, beside the Vector Engine, which is the bound.
"""

from __future__ import annotations

from typing import Any

import nki.isa as nisa
import nki.language as nl

from ..compute import compute
from ..lanes.float32 import isfinite
from ..lanes.graph import Float, Small, Word
from ..lanes.pairs import halves, two_sum
from ..tiles import Tensor, sbuf
from .box import Box, Planes
from .wide import EXPONENT, NOT_FINITE, ONE, Wide, mantissa

SPAN = 64
_TOP = 30  # The scaled products stay below 2**_TOP,
_COARSE = 2.0 ** (_TOP - 18)  # so SPAN multiples of this add exactly,
_FINE = 2.0 ** (_TOP - 36)  # and so do multiples of this below _COARSE.


def _on_scalar(op: Any, data: Tensor, scale: float, bias: float, dtype: Any = nl.float32) -> Tensor:
    result_sb = sbuf(data.shape, dtype)
    nisa.activation(dst=result_sb, op=op, data=data, scale=scale, bias=bias)
    return result_sb


def _one(formula: Any, *tiles: Tensor) -> Tensor:
    return compute(formula, *tiles)[0]


def _fields(low: Word, high: Word) -> tuple[Word, Word, Word]:
    fraction = high & ONE - 1
    return high & EXPONENT, fraction, fraction | low


def _special(large: Float, has_no_fraction: Float) -> Float:
    """Return 0 for a finite number, and otherwise its magnitude: 0 times infinity is NaN."""
    return large * 2.0**100 * has_no_fraction


def _unpacked(words: Tensor) -> Planes:
    """Return the exponent less 1, `_special`, and the three parts of the mantissa."""
    low, high, half_words = words[:, :, 0], words[:, :, 1], words.view(nl.uint16)
    field, fraction, any_bits = compute(_fields, low, high)
    exponent = _on_scalar(nl.relu, field, 1 / ONE, -1.0)
    large = _on_scalar(nl.relu, field, 2.0**30, -(2.0**30) * (EXPONENT - ONE))
    has_no_fraction = _on_scalar(nl.relu, any_bits.view(nl.uint32), -1.0, 1.0)
    head, rest = compute(mantissa, field, fraction, low, half_words[:, :, 1])
    return [exponent, _one(_special, large, has_no_fraction), head, rest, half_words[:, :, 0]]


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


def _last(rest: Float, third: Float, lower: Any) -> Float:
    return lower * 2.0**-32 + (rest - third)


def _terms(x: list[Tensor], y: list[Tensor]) -> Planes:
    """Return the product of two mantissas: terms of about 1, three of 2**-24 and one of 2**-33."""
    pieces = []
    for head, rest, lower in (x, y):
        tail = _one(_tail, rest, lower)
        third = _on_scalar(nl.copy, tail, 1.0, 0.0, nl.bfloat16)
        pieces += [head, tail, third, _one(_last, rest, third, lower)]
    return compute(_multiply, *pieces)


def _multiply(*lanes: Float) -> tuple[Float, ...]:
    x, x_tail, x2, x3, y, y_tail, y2, y3 = lanes
    product, (x0, x1), (y0, y1) = x * y, halves(x), halves(y)
    small = (x1 + x_tail) * y_tail + y1 * x_tail + x0 * y3 + y0 * x3
    error = x0 * y0 - product + x0 * y1 + x1 * y0 + x1 * y1
    return product, error, x0 * y2, y0 * x2, small


def _after_coarse(term: Float, count: Word) -> Float:
    return count.small * -_COARSE + term


def _combined(small: Float, *lanes: Any) -> tuple[Any, Float]:
    terms, counts = lanes[:4], [count.small for count in lanes[4:]]
    for term, count in zip(terms, counts, strict=True):
        small = small + (count * -_FINE + term)
    return counts[0] + counts[1] + counts[2] + counts[3], small


def _as_wide(ceiling: Float, coarse: Float, fine: Float, small: Float, special: Float) -> Wide:
    middle, low = two_sum(fine * _FINE, small)
    high, middle = two_sum(coarse * _COARSE, middle)
    is_nonzero = (high.bits | low.bits).small != 0
    exponent = is_nonzero * (ceiling + (127.0 + 2 - 1043))
    floor = ~isfinite(special) * (2 * NOT_FINITE) - NOT_FINITE
    return Wide(exponent.at_least(floor), high, middle, low + special)


def _subtract(a: Float, b: Float) -> Float:
    return a - b


def _xor(a: Word, b: Word) -> Word:
    return a ^ b


def dot(x_words: Tensor, y_words: Tensor, box: Box, negate: bool = False) -> Planes:
    """Return the wide sums of the products of two (partitions, elements, 2) tiles of words."""
    direction = -1.0 if negate else 1.0
    signs = _one(_xor, x_words[:, :, 1], y_words[:, :, 1])
    sign = _on_scalar(nl.sign, signs, direction, direction / 2, nl.bfloat16)
    x_exponent, x_special, *x = unpacked = _unpacked(x_words)
    y_exponent, y_special, *y = unpacked if y_words is x_words else _unpacked(y_words)

    rough, exponent, size = compute(_sizes, x[0], y[0], x_exponent, y_exponent)
    ceiling = _one(_ceiling, box.reduced(nl.maximum, size))
    field = _one(_subtract, exponent, box.spread(ceiling))
    scale = _on_scalar(nl.relu, field, 2.0**23, 0.0, nl.int32).view(nl.float32)
    special = box.reduced(nl.add, _one(_signed_special, x_special, y_special, rough, sign))
    product, *terms, small = _terms(x, compute(_scaled, scale, sign, *y))

    coarse = _on_scalar(nl.copy, product, 1 / _COARSE, 0.0, nl.int32)
    terms.append(_one(_after_coarse, product, coarse))
    counts = [_on_scalar(nl.copy, term, 1 / _FINE, 0.0, nl.int32) for term in terms]
    coarse = box.reduced(nl.add, coarse)
    sums = [box.reduced(nl.add, part) for part in compute(_combined, small, *terms, *counts)]
    return compute(_as_wide, ceiling, coarse, *sums, special)
