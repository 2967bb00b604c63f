"""Turn the exact sums of a wide product into float64 or integers.

Sums come as {level: tile}. A level's unit is 256 ** level, and its tile holds whole numbers.
"""

from __future__ import annotations

from collections.abc import Generator

import nki.language as nl

from ...._tiles.basics import Tensor, sbuf
from ...._tiles.steps import fused, mapped, pair, part, plus, step, two_sum

_LIFT = 40  # Sums are scaled by 2 ** _LIFT, which keeps their last bits clear of subnormals.
_ONE = float(1 << 23)  # One step of a float32's exponent field.
_INFINITY = float(0x7FF0)  # The top 16 bits of a float64 infinity.


def carry(levels: dict[int, Tensor]) -> None:
    """Leave one unsigned byte at each level but the highest, and move the rest up."""
    for level in sorted(levels)[:-1]:
        byte = part(mapped(levels[level], into=nl.int32), nl.uint8, 4, 0)
        plus(pair(levels[level], nl.subtract, byte), 1 / 256, levels[level + 1], levels[level + 1])
        mapped(byte, into=levels[level])


def integers(levels: dict[int, Tensor]) -> Tensor:
    """Return the low bytes of the total, one for each level."""
    height, width = levels[0].shape
    carry(levels)
    out_sb = sbuf((height, width, len(levels)), nl.uint8)
    for level, tile_sb in levels.items():
        mapped(part(mapped(tile_sb, into=nl.int32), nl.uint8, 4, 0), into=out_sb[:, :, level])
    return out_sb


def _triple(
    levels: dict[int, Tensor], tail: Tensor, tail_unit: float, bound: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the total, which is below `bound`, as three floats of falling size.

    Terms are added from the top. One is rounded off only once the sum is 256 times all that
    follow it, so the first float never cancels afterwards.
    """
    top, *lower = sorted(levels, reverse=True)
    high, errors = mapped(levels[top], 256.0**top * 2.0**_LIFT), 0
    for level in lower:
        unit = 256.0**level
        if bound <= unit * 2**24:
            high = plus(levels[level], unit * 2.0**_LIFT, high)
            continue
        high, error = two_sum(high, levels[level], unit * 2.0**_LIFT)
        errors += 1
        if errors == 1:
            middle, low = error, None
        elif errors * bound <= unit * 2**48:
            middle = pair(middle, nl.add, error)
        else:
            middle, error = two_sum(middle, error)
            low = error if low is None else pair(low, nl.add, error)
    high, error = two_sum(high, tail, tail_unit * 2.0**_LIFT)
    middle, error = two_sum(middle, error)
    low = error if low is None else pair(low, nl.add, error)
    return *two_sum(high, middle), low


def least_exponent(row_scales: Tensor, column_scales: Tensor) -> Tensor:
    """Return the exponent field that a sum needs for its float64 to be normal."""
    smallest = step(row_scales, nl.multiply, -1.0, nl.add, 1023.0 + 128 + _LIFT)
    spread = smallest.reshape((*smallest.shape, 1)).broadcast(2, column_scales.shape[2])
    return pair(spread, nl.subtract, column_scales)


def not_finite(least: Tensor) -> Tensor:
    """Return 0xFFFF where the row or the column holds an infinity or a NaN, and otherwise 0."""
    return mapped(least, -1e3, -1e7, nl.uint16)


def floats(
    levels: dict[int, Tensor], tail: Tensor, tail_unit: float, bound: float, least: Tensor
) -> Generator[None, None, Tensor]:
    """Return the total rounded to float64, as pairs of words, with overflow and subnormals.

    It pauses twice, for a `Backlog`.
    """
    high, middle, low = _triple(levels, tail, tail_unit, bound)
    yield
    sign = mapped(high, op=nl.sign)
    high = mapped(high, op=nl.abs)
    middle, low = pair(middle, nl.multiply, sign), pair(low, nl.multiply, sign)

    # Rounded towards zero, the sum has the true exponent even just below a power of two.
    is_less = fused(low, nl.multiply, -1.0, nl.greater, middle)
    truncated = pair(high, nl.multiply, mapped(is_less, -(2.0**-24), 1.0))
    exponent = step(truncated.view(nl.int32), nl.right_shift, 23, into=nl.int32)
    exponent = fused(least, nl.maximum, 21.0, nl.maximum, exponent)
    scale = mapped(exponent, -_ONE, (254 + 20) * _ONE, nl.uint32).view(nl.float32)

    # The significand, as signed integers worth 2 ** 32, 2 ** 16 and 1 of its last place.
    high = pair(high, nl.multiply, scale)
    middle = fused(middle, nl.multiply, 65536.0, nl.multiply, scale)
    low = fused(low, nl.multiply, 65536.0, nl.multiply, scale)
    first = mapped(high, into=nl.int32)
    yield
    high = pair(high, nl.subtract, first)
    second = plus(high, 65536.0, middle, nl.int32)
    rest = fused(high, nl.multiply, 65536.0, nl.subtract, second)
    third = mapped(pair(pair(rest, nl.add, middle), nl.add, low), 65536.0, into=nl.int32)
    second = pair(second, nl.add, part(third, nl.int16, 2, 1), nl.int32)
    first = pair(first, nl.add, part(second, nl.int16, 2, 1), nl.int32)

    # The implicit bit adds the last one to the exponent field.
    top = plus(pair(exponent, nl.subtract, least), 16.0, part(first, nl.int16, 2, 1))
    top = fused(sign, nl.not_equal, 0.0, nl.multiply, top)
    height, width = top.shape
    out_sb = sbuf((height, width, 4), nl.uint16)
    for index, word in enumerate((third, second, first)):
        half = part(word, nl.uint16, 2, 0)
        fused(top, nl.less, _INFINITY, nl.multiply, half, out_sb[:, :, index])
    top = fused(top, nl.minimum, _INFINITY, nl.add, mapped(sign, -32768.0, into=nl.uint16))
    pair(top, nl.maximum, not_finite(least), out_sb[:, :, 3])
    return out_sb.view(nl.int32)
