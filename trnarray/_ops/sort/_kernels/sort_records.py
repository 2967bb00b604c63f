"""Elements as records that float32 comparisons put in NumPy's order, and back.

The chip compares only float32, and what it makes of NaN, of subnormals and of the sign of zero is
unknown. So a record is a string of bits, cut into limbs that are each a float from 2 to 2**65.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

from ...._numbers.graph import SIGN, Flag, Float, Lane, Word, select
from .sort_shapes import LIMB_BITS, Record

Field = tuple[Any, int]
"""A word, and how many of its low bits count."""

_TWO = 0x40000000
LAST_LIMB = 2.0**65 - 2.0**41
_LARGEST_BITS, _INFINITY_BITS, _SMALLEST_NORMAL_BITS = 0x7F7FFFFF, 0x7F800000, 1 << 23
_LARGEST = 2.0**128 - 2.0**104


def _ones(count: int) -> int:
    return (1 << count) - 1


def _regrouped(fields: Sequence[Field], widths: Sequence[int]) -> list[Word]:
    """Cut a string of bits into words of other `widths`. The most significant come first."""
    words, top = [], sum(widths)
    for width in widths:
        parts, end, bottom = [], sum(widths), top - width
        for word, length in fields:
            start = end - length
            low, high = max(start, bottom), min(end, top)
            if low < high:
                part = word >> low - start if low > start else word
                part = part & _ones(high - low) if high - start < 32 else part
                parts.append(part << low - bottom if low > bottom else part)
            end = start
        words.append(functools.reduce(operator.or_, parts))
        top = bottom
    return words


def _key_widths(record: Record) -> list[int]:
    return [32, 32] if record.key_bits == 64 else [record.key_bits]


def _limb_widths(record: Record) -> list[int]:
    return [min(LIMB_BITS, record.bits - done) for done in range(0, record.bits, LIMB_BITS)]


def _float_key(record: Record, words: Sequence[Word]) -> tuple[list[Word], Flag, Flag]:
    """Return a key in which both zeros are one and every NaN is the last; the sign; is it NaN."""
    (high, *lows), top = words, _key_widths(record)[0] - 1
    fraction_bits = top - record.exponent_bits
    size, sign = high & _ones(top), high.bit(top)
    is_zero = functools.reduce(operator.or_, lows, size).is_zero()
    has_fraction = ~functools.reduce(operator.or_, lows, high & _ones(fraction_bits)).is_zero()
    is_nan = has_fraction & (
        high.field(fraction_bits, top - fraction_bits) == _ones(record.exponent_bits)
    )
    quiet = _ones(record.exponent_bits + 1) << fraction_bits - 1
    mirror = ((sign > (is_zero | is_nan)) * -1).word
    sizes = [select(is_nan, quiet, size), *(select(is_nan, 0, low) for low in lows)]
    return [word ^ mirror for word in sizes], sign, is_nan


def _toggled(record: Record, words: Sequence[Word]) -> list[Word]:
    """Turn two's complement into a key that rises in the wanted order, or the key back."""
    first = record.is_signed << _key_widths(record)[0] - 1
    masks = [mask ^ -record.is_descending for mask in (first, 0)]
    return [word ^ mask if mask else word for word, mask in zip(words, masks, strict=False)]


def _by_part(record: Record, words: Sequence[Word]) -> list[list[Word]]:
    each = len(_key_widths(record))
    return [list(words[part * each :][:each]) for part in range(record.parts)]


def encoded(record: Record, local: Word, first: Word, padded: Word, *words: Word) -> list[Float]:
    """Return the limbs of the element `local` of a piece, which has these `words` in memory."""
    nans, keys, position, signs = [], [], [], []
    for part in _by_part(record, words):
        key = [word.word for word in reversed(part)]
        if record.exponent_bits:
            key, sign, is_nan = _float_key(record, key)
            nans.append(((~is_nan if record.is_descending else is_nan).word, 1))
            signs += [((~sign).word, 1)] * record.sign_bits
        keys += list(zip(_toggled(record, key), _key_widths(record), strict=True))
    if record.position_bits:
        place = local.small + first.small if record.position_bits <= 24 else local + first
        position.append((place.word, record.position_bits))
    limbs = _regrouped([*nans[: record.nan_bits], *keys, *position, *signs], _limb_widths(record))
    is_padding = local.small < padded.small
    return [select(is_padding, LAST_LIMB, (limb | _TWO).as_float) for limb in limbs]


def _fields(record: Record, limbs: Sequence[Float]) -> list[Word]:
    """Return the words of the keys, then the position and the signs, as far as there are any."""
    keys, signs = _key_widths(record) * record.parts, [record.sign_bits] * record.parts
    widths = [width for width in (*keys, record.position_bits, *signs) if width]
    fields = [(limb.bits, n) for limb, n in zip(limbs, _limb_widths(record), strict=True)]
    fields[0] = fields[0][0], fields[0][1] - record.nan_bits
    return _regrouped(fields, widths)


def decoded_value(record: Record, *limbs: Float) -> list[Lane]:
    """Return the words of a record's element, as they lie in memory."""
    fields, top = _fields(record, limbs), _key_widths(record)[0] - 1
    found: list[Word] = []
    for part, key in enumerate(_by_part(record, fields)):
        words = _toggled(record, key)
        if record.exponent_bits:
            mirror = (words[0].bit(top) * -1).word
            words = [word ^ mirror for word in words]
            words[0] = words[0] & _ones(top) | (fields[part - record.parts] ^ 1) << top
        found += reversed(words)
    if record.key_bits < 32:
        return [(found[0] & _ones(record.key_bits)).small.converted(f"uint{record.key_bits}")]
    return [*found]


def decoded_position(record: Record, *limbs: Float) -> list[Lane]:
    """Return the two words of a record's position."""
    return [_fields(record, limbs)[record.parts * len(_key_widths(record))], Word.of(0)]


def _plain_float(bits: Word) -> tuple[Float, Flag]:
    """Infinity stands for NaN, and the largest float for infinity.

    That leaves out the largest float itself, and the chip leaves out the subnormals and -0.
    """
    size = bits & ~SIGN
    fraction = (size ^ _INFINITY_BITS).small
    is_nan = (fraction < _SMALLEST_NORMAL_BITS) & (fraction != 0)
    is_tiny = (size.small < _SMALLEST_NORMAL_BITS) & (bits.small != 0)
    key = select(is_nan, math.inf, bits.as_float.at_most(_LARGEST))
    return key, is_tiny | (bits ^ _LARGEST_BITS).is_zero()


def _plain_integer(is_signed: bool, *words: Word) -> tuple[Float, Flag]:
    """A float32 holds those whose bits from the 24th on only repeat the sign."""
    low, *highs = words
    sign = (low.bit(31) * -1).word if is_signed else 0
    excess = functools.reduce(operator.or_, (high ^ sign for high in highs), (low ^ sign) >> 24)
    return low.to_float(), ~excess.is_zero()


def encoded_plain(
    record: Record, local: Word, first: Word, padded: Word, *words: Word
) -> tuple[Float, Flag]:
    """Return an element as a float32 key, and whether it is one that no such key can stand for."""
    if record.exponent_bits:
        key, is_misfit = _plain_float(*words)
    else:
        key, is_misfit = _plain_integer(record.is_signed, *words)
    key = -key if record.is_descending else key
    return select(local.small < padded.small, math.inf, key), is_misfit


def decoded_plain(record: Record, key: Float) -> list[Lane]:
    """Undo `encoded_plain`. The network leaves a zero with either sign."""
    key = -key if record.is_descending else key
    if not record.exponent_bits:
        return [key.nearest(), (key < 0) * -1][: record.key_bits // 32]
    bits = select(key == 0, 0, key.bits)
    bits = select(key == _LARGEST, _INFINITY_BITS, bits)
    return [select(key == math.inf, _INFINITY_BITS | 1 << 22, bits)]
