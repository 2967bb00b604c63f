"""Add up weights by bin on the Tensor Engine, exactly.

A bin's number is split into a row and a column. For 128 elements at a time, one matrix marks each
element's row and another its column, so the product of the two counts every bin at once. Weights
are cut into digits of a common fixed point, and each digit takes the place of the second mark.
All sums are of small integers, so the order of the elements does not matter.
"""

from __future__ import annotations

import functools

import nki
import nki.isa as nisa
import nki.language as nl

from ...._numbers import float64, integers
from ...._numbers.float64 import Double
from ...._numbers.graph import Float, Lane, Small, Word, select
from ...._numbers.integers import Long
from ...._tiles.basics import PARTITIONS, Tensor, psum, sbuf, spans, window
from ...._tiles.compute import compute
from ...._tiles.loops import add_words, load_row
from ...gather._kernels.strips import (
    Cut,
    Strip,
    binary,
    converted,
    filled,
    for_each_strip,
    per_lane,
    ramp,
)

_BITS = 10  # Of a digit.
_EXACT_COLUMNS = (1 << 24 - _BITS) // PARTITIONS  # So many columns of digits have an exact sum.
_MARKS = 8192  # In one tile.
_FAR = 4096.0


def _extent(low: Word, high: Word, is_real: Float) -> tuple[Float, Float]:
    x = Double(low, high)
    bits, biased = float64.unpack(x)
    is_high = bits.low.is_zero()
    word = select(is_high, bits.high, bits.low)
    zeros = (word & -word).to_float(signed=False).bits.field(23, 8) - 127 + is_high * 32
    counts = is_real * ~float64.is_zero(x)
    return counts * biased, counts * (_FAR - (biased + zeros))


@nki.jit
def extents(dst: Tensor, weights: Tensor, params: Tensor, cut: Cut) -> Tensor:
    """Find in each lane which bits of float64 weights are in use. Both results are 0 if none is.

    They are the largest biased exponent, and 4096 less the least sum of that and trailing zeros.
    """
    best_sb = filled((PARTITIONS, 2), 0.0, nl.float32)

    def body(strip: Strip) -> None:
        words_sb, found_sb = strip.load(weights, 0), sbuf((PARTITIONS, 2), nl.float32)
        tiles = compute(_extent, words_sb[:, :, 0], words_sb[:, :, 1], strip.is_real())
        for at, tile in enumerate(tiles):
            nisa.tensor_reduce(dst=found_sb[:, at : at + 1], op=nl.maximum, data=tile, axis=(1,))
        nisa.tensor_tensor(
            dst=best_sb, data1=best_sb, data2=found_sb, op=nl.maximum, engine=nisa.engine.vector
        )

    for_each_strip(params, cut, [2], body)
    nisa.dma_copy(dst=per_lane(dst, 2), src=converted(best_sb, nl.int32))
    return dst


def _cell(grid: tuple[int, int], index: Word, is_real: Float, shift: Word) -> list[Lane]:
    """Return the row and the column of a bin. What lies outside the grid gets no row of it."""
    (rows, columns), bin_ = grid, index + shift
    row = (bin_ >> columns.bit_length() - 1).small.at_least(-1).at_most(rows)
    row = select(is_real > 0.0, row, rows)
    return [x.converted("float16") for x in (row, (bin_ & columns - 1).small)]


def _float_digits(count: int, low: Word, high: Word, lowest: Float) -> list[Lane]:
    """Return signed digits, of which the first has the unit `2**(lowest - 1075)`."""
    bits, biased = float64.unpack(Double(low, high))
    bits, sign = bits << _BITS, (high.small < 0) * -2 + 1  # Both ends now have zeros to shift in.
    digits: list[Lane] = []
    for at in range(count):
        shift = (lowest - biased + float(_BITS * (at + 1))).at_least(0.0).at_most(63.0).nearest()
        digits.append(((bits >> shift).field(0, _BITS) * sign).converted("float16"))
    return digits


def _integer_digits(count: int, low: Word, high: Word) -> list[Lane]:
    starts = range(0, _BITS * count, _BITS)
    return [Long(low, high).field(at, min(_BITS, 64 - at)).converted("float16") for at in starts]


def _limbs(total: Float) -> tuple[Small, Small]:
    """Split a sum, so that int32 can hold the sums of very many."""
    high = (total * 2.0**-12).nearest()
    return (high * -4096.0 + total).nearest(), high


def _total(are_floats: bool, low: Word, high: Word, place: Word, lowest: Float) -> Long | Double:
    """Return the sum of two limbs, times the unit of the digit that is `place` bits up."""
    total = Long(low, integers.sign_mask(low)) + (Long(high, integers.sign_mask(high)) << 12)
    if not are_floats:
        return total << place.small
    number = float64.from_integer(total, signed=True)
    return float64.scaled(number, lowest.nearest() + place.small - 1075)


def _marks(numbers_sb: Tensor, ramp_sb: Tensor) -> Tensor:
    """Return [lanes, elements, choices], with a 1 at each element's number."""
    elements, choices = numbers_sb.shape[1], ramp_sb.shape[1]
    numbers_sb = numbers_sb.expand_dim(2).broadcast(2, choices)
    return binary(numbers_sb, nl.equal, ramp_sb.expand_dim(1).broadcast(1, elements), nl.float16)


@nki.jit
def add_up(
    dst: Tensor,
    indices: Tensor,
    weights: Tensor,
    params: Tensor,
    cut: Cut,
    index_words: int,
    grid: tuple[int, int],
    digits: int,
    are_floats: bool,
    pitch: int,
    is_weighted: bool,
) -> Tensor:
    """Write the sums as [cores, digits, the bins of `grid`], with `pitch` bins in each line.

    `grid` is (rows, columns), and the columns are a power of two. Weights and sums are float64 or
    int64; without weights, the one digit is 1. `params` is minus the count of elements, the offsets
    of `indices` and `weights`, minus the first bin, the offset of `dst`, and the first digit's
    biased exponent.
    """
    (rows, columns), values_sb = grid, load_row(params, 3, 3)
    cells, lowest_sb = digits * columns, converted(values_sb[:, 2:3], nl.float32)
    rows_sb, columns_sb = ramp(rows, nl.float16), ramp(columns, nl.float16)
    totals_sb = filled((rows, 2, cells), 0, nl.int32)

    def digits_of(strip: Strip) -> Tensor:
        words_sb = strip.load(weights, 1)
        digits_sb = sbuf((PARTITIONS, digits, strip.width), nl.float16)
        formula = functools.partial(_float_digits if are_floats else _integer_digits, digits)
        tiles = words_sb[:, :, 0], words_sb[:, :, 1], *[lowest_sb] * are_floats
        compute(formula, *tiles, out=[digits_sb[:, at, :] for at in range(digits)])
        return digits_sb.permute((0, 2, 1))

    def body(strip: Strip) -> None:
        tiles = strip.load(indices, 0)[:, :, 0], strip.is_real(), values_sb[:, 0:1]
        row_sb, column_sb = compute(functools.partial(_cell, grid), *tiles)
        digits_sb = digits_of(strip) if is_weighted else None
        for first, length in spans(strip.width, _EXACT_COLUMNS if is_weighted else strip.width):
            sums_ps = psum((rows, cells))
            for start, count in spans(length, min(_EXACT_COLUMNS, _MARKS // max(rows, cells))):
                part = slice(first + start, first + start + count)
                left_sb = _marks(row_sb[:, part], rows_sb)
                right_sb = _marks(column_sb[:, part], columns_sb)
                if digits_sb is not None:
                    marks_sb = right_sb.expand_dim(2).broadcast(2, digits)
                    factors_sb = digits_sb[:, part, :].expand_dim(3).broadcast(3, columns)
                    right_sb = binary(marks_sb, nl.multiply, factors_sb, nl.float16)
                    right_sb = right_sb.reshape((PARTITIONS, count, cells))
                for at in range(count):
                    nisa.nc_matmul(
                        dst=sums_ps,
                        stationary=left_sb[:, at, :],
                        moving=right_sb[:, at, :],
                        accumulate=start + at > 0,
                    )
            limbs_sb = sbuf(totals_sb.shape, nl.int32)
            compute(_limbs, sums_ps, out=[limbs_sb[:, 0, :], limbs_sb[:, 1, :]])
            add_words(totals_sb, totals_sb, limbs_sb)

    for_each_strip(params, cut, [index_words, 2], body)
    result_sb = sbuf((rows, cells, 2), nl.int32)
    places_sb = sbuf((rows, cells), nl.int32)
    nisa.iota(dst=places_sb, pattern=[[_BITS, digits], [0, columns]])
    tiles = totals_sb[:, 0, :], totals_sb[:, 1, :], places_sb, lowest_sb[:rows, :]
    words = [result_sb[:, :, 0], result_sb[:, :, 1]]
    compute(functools.partial(_total, are_floats), *tiles, out=words)
    pattern = [[2 * columns, rows], [2 * pitch, digits], [1, 2 * columns]]
    place = window(dst, values_sb[0:1, 1:2], 2 * pitch * digits * nl.program_id(0), pattern)
    nisa.dma_copy(dst=place, src=result_sb)
    return dst
