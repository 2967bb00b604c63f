"""A float64 matrix times a vector, in one pass over the matrix and with no planes in HBM.

The terms of a result lie along the partitions, in chunks of up to 2048. Each element takes on the
exponent of its factor from the vector, and is scaled to the largest such term of its chunk. Its
first 44 bits on that scale are six bytes, and the vector's mantissa is ten digits of 6 bits, so the
Tensor Engine sums their 60 products exactly. The tail, 2**-32 of the terms' sizes at most, is
summed in float32. So the error is small against the largest term, however the operands are scaled.

Zeros and subnormals of the matrix are read with an implicit bit. That is lost in the scaling unless
all the terms of a result are as tiny, which the host learns from the `Report`.

A row of the table has a trip's offset in the vector, the number of its terms that the chunk before
has covered, and each strip's offset in the matrix and in `sums`.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ...._numbers import dots
from ...._numbers.float64 import Double
from ...._numbers.graph import SIGN, Float, Lane, Word, select
from ...._numbers.unpacked import GRIDS
from ...._tiles.basics import (
    BANK,
    PARTITIONS,
    Tensor,
    psum,
    sbuf,
    spans,
    this_cores_share,
    window,
)
from ...._tiles.compute import compute
from ...._tiles.steps import filled, folded, fused, mapped, pair, part, plus, step
from .vector_shapes import BIAS, NOT_FINITE, SLOTS, ZERO, Report, VectorShape

_DIGITS, _PLANES = 10, 6
_EXACT = _DIGITS * _PLANES
_MARGIN = _EXACT - _DIGITS  # Zeros on each side of the digits, which give each plane its own sums.
_GROUP = {False: 2048, True: 1024}
"""Elements of a partition in one instruction. Shorter ones interleave better with transposes."""
_ONE = float(1 << 23)  # One step of a float32's exponent field.
_TENSOR, _SCALAR = nisa.engine.tensor, nisa.engine.scalar


def _factor(low: Word, high: Word, position: Word, covered: Word) -> list[Lane]:
    """Return the digits of an element of the vector, its mantissa, and its exponent twice."""
    x, is_new = Double(low, high), position.small >= covered.small
    digits, limbs = [], [limb * grid * is_new for limb, grid in zip(x.normal, GRIDS, strict=False)]
    for rest, grid, count in zip(limbs, GRIDS, (4, 4, 2), strict=True):
        for place in reversed(range(count)):
            shifter = 1.5 * _ONE * grid * 64**place
            digit = rest + shifter - shifter if place else rest
            digits.append(digit.converted("bfloat16"))
            rest = rest - digit
    is_used = ((high & ~SIGN | low).small != 0) & is_new
    power = select(x.biased == 2047, NOT_FINITE, x.normal.power - BIAS)
    exponents = (select(is_used, power * sign, ZERO).to_float() for sign in (1, -1))
    return [*digits, limbs[0] + limbs[1], *exponents]


def _double(exponent: Float, *addends: Float) -> Double:
    # An element's leading word has 20 bits after the point, and the fields have their own biases.
    power = exponent.at_least(-2.0 * BIAS) + (BIAS - 20.0 - 1023 - 1022)
    return dots.rounded_sum(addends, power, Float.of(0))


class _Pass:
    """One core's share of the pass over the matrix."""

    def __init__(self, shape: VectorShape, buffers: Sequence[Tensor]) -> None:
        self.shape, (self.sums, self.a, self.x, self.table) = shape, buffers
        self.report = Report(*(filled((PARTITIONS, 1), ZERO) for _ in Report._fields))
        self.digits_sb = filled((PARTITIONS, shape.blocks, _EXACT + _MARGIN), 0, nl.bfloat16)
        self.positions_sb = sbuf((PARTITIONS, shape.blocks), nl.int32)
        nisa.iota(dst=self.positions_sb, pattern=[[PARTITIONS, shape.blocks]], channel_multiplier=1)

    def trip(self, index: Any) -> None:
        """Do one chunk of some strips. Each is prepared while the one before it is multiplied."""
        shape, count = self.shape, 2 + 2 * self.shape.strips
        row_sb = sbuf((PARTITIONS, count), nl.int32)
        first = nl.program_id(0) * shape.trips * count
        shift = {} if index is None else {"scalar_offset": index, "indirect_dim": 0}
        nisa.dma_copy(dst=row_sb, src=self.table.ap([[0, PARTITIONS], [1, count]], first, **shift))
        bases = [row_sb[:1, at : at + 1] for at in range(count)]
        self._cut_vector(bases[0], row_sb[:, 1:2])
        pending: Iterator[None] = iter(())
        for at in range(2, count, 2):
            raw_sb = self._load(bases[at])
            next(pending, None)  # Vector has this to do while the Scalar Engine moves the strip.
            following = self._prepared(raw_sb, bases[at + 1])
            deque(pending, 0)
            pending = following
        deque(pending, 0)

    def note(self, greatest_sb: Tensor, values_sb: Tensor) -> None:
        """Raise an item of the report to the greatest of these values."""
        own_sb = greatest_sb[: values_sb.shape[0], :]
        pair(own_sb, nl.maximum, folded(values_sb, nl.maximum), own_sb)

    def _cut_vector(self, base_sb: Tensor, covered_sb: Tensor) -> None:
        blocks, stride = self.shape.blocks, self.shape.step
        words_sb = sbuf((PARTITIONS, blocks, 2), nl.int32)
        pattern = [[stride, PARTITIONS], [PARTITIONS * stride, blocks], [1, 2]]
        nisa.dma_copy(dst=words_sb, src=window(self.x, base_sb, 0, pattern))
        floats = [sbuf((PARTITIONS, blocks), nl.float32) for _ in range(3)]
        digits = [self.digits_sb[:, :, _MARGIN + at] for at in range(_DIGITS)]
        given = words_sb[:, :, 0], words_sb[:, :, 1], self.positions_sb, covered_sb
        compute(_factor, *given, out=[*digits, *floats])
        self.mantissas_sb, self.powers_sb, negated_sb = floats
        self.note(self.report.greatest_of_vector, self.powers_sb)
        self.note(self.report.least_of_vector, negated_sb)

    def _load(self, base_sb: Tensor) -> Tensor:
        """Return the words of a strip's chunk, as [term, block, result, word]."""
        s = self.shape
        raw_sb = sbuf((PARTITIONS, s.blocks, s.width, 2), nl.int32)
        if not s.is_turned:
            pattern = [[s.pitch, PARTITIONS], [PARTITIONS * s.pitch, s.blocks], [1, 2 * s.width]]
            nisa.dma_copy(dst=raw_sb, src=window(self.a, base_sb, 0, pattern))
            return raw_sb
        # The Tensor Engine transposes float32 bit for bit on trn2, so the words pass as floats.
        for tile in range(s.tiles):
            results = nl.ds(tile * s.height, s.height)
            for first, count in spans(s.blocks, BANK // PARTITIONS):
                rows_sb = sbuf((s.height, count, PARTITIONS, 2), nl.int32)
                offset = tile * s.height * s.pitch + 2 * PARTITIONS * first
                pattern = [[s.pitch, s.height], [1, 2 * PARTITIONS * count]]
                nisa.dma_copy(dst=rows_sb, src=window(self.a, base_sb, offset, pattern))
                for word in range(2):
                    turned_ps = psum((PARTITIONS, count, s.height))
                    for at in range(count):
                        data = rows_sb.view(nl.float32)[:, at, :, word]
                        nisa.nc_transpose(dst=turned_ps[:, at, :], data=data, engine=_TENSOR)
                    place_sb = raw_sb.view(nl.float32)[:, first : first + count, results, word]
                    nisa.tensor_copy(dst=place_sb, src=turned_ps, engine=_SCALAR)
        return raw_sb

    def _exponents(self, raw_sb: Tensor) -> Tensor:
        """Return the exponent of each term."""
        shape = raw_sb.shape[:3]
        field_sb, exponents_sb = sbuf(shape, nl.uint16), sbuf(shape, nl.float16)
        step(
            raw_sb.view(nl.uint16)[:, :, :, 3],
            nl.right_shift,
            4,
            nl.bitwise_and,
            0x7FF,
            into=field_sb,
        )
        for at in range(shape[1]):
            mapped(field_sb[:, at, :], 1.0, self.powers_sb[:, at : at + 1], exponents_sb[:, at, :])
        count_sb = sbuf((PARTITIONS, 1), nl.float32)
        nisa.activation_reduce(
            dst=field_sb,
            op=nl.relu,
            data=field_sb,
            reduce_op=nl.add,
            reduce_res=count_sb,
            bias=-2046.0,
        )
        self.note(self.report.not_finite_in_matrix, count_sb)
        return exponents_sb

    def _largest(self, exponents_sb: Tensor, into_sb: Tensor) -> Tensor:
        """Store each result's largest exponent. Return what makes the others bfloat16's fields."""
        s, top_sb = self.shape, exponents_sb
        while (count := top_sb.shape[1]) > 1:
            half = (count + 1) // 2
            into = sbuf((PARTITIONS, half, s.width), nl.float16)
            top_sb = pair(top_sb[:, :half, :], nl.maximum, top_sb[:, count - half :, :], into)
        turned_ps = psum((s.height, s.tiles, PARTITIONS), nl.float16)
        for tile, results in enumerate(nl.ds(*span) for span in spans(s.width, s.height)):
            nisa.nc_transpose(dst=turned_ps[:, tile, :], data=top_sb[:, 0, results], engine=_TENSOR)
        largest_sb = folded(turned_ps, nl.maximum)
        mapped(largest_sb, into=into_sb)
        spread_sb = largest_sb.reshape((s.height, s.tiles, 1)).broadcast(2, PARTITIONS)
        spread_sb = mapped(spread_sb, 128.0, -127.0 * 128, sbuf(spread_sb.shape, nl.float32))
        back_ps = psum((PARTITIONS, s.tiles, s.height))
        for tile in range(s.tiles):
            nisa.nc_transpose(dst=back_ps[:, tile, :], data=spread_sb[:, tile, :], engine=_TENSOR)
        return mapped(back_ps).reshape((PARTITIONS, 1, s.width))

    def _prepared(self, raw_sb: Tensor, base_sb: Tensor) -> Iterator[None]:
        """Find the scale of a strip's chunk, and return the rest of the work on it."""
        s, exponents_sb = self.shape, self._exponents(raw_sb)
        slots_sb = sbuf((s.height, s.tiles, SLOTS), nl.float32)
        largest_sb = self._largest(exponents_sb, slots_sb[:, :, -1])

        def multiply() -> Iterator[None]:
            sums = psum((_EXACT, s.width)), psum((1, s.width))
            for first, count in spans(s.blocks, max(1, _GROUP[s.is_turned] // s.width)):
                own_sb, offset_sb = (
                    exponents_sb[:, first : first + count, :],
                    largest_sb.broadcast(1, count),
                )
                scale_sb = fused(own_sb, nl.multiply, 128.0, nl.subtract, offset_sb, nl.uint16)
                words_sb = raw_sb.reshape((PARTITIONS, s.blocks * s.width, 2))
                words_sb = words_sb[:, first * s.width : (first + count) * s.width, :]
                self._add_products(sums, first, *_planes(words_sb, scale_sb.view(nl.bfloat16)))
                yield
            self._store(sums, slots_sb, base_sb)

        return multiply()

    def _add_products(
        self, sums: Sequence[Tensor], first: int, planes: Sequence[Tensor], tails: Sequence[Tensor]
    ) -> None:
        blocks = list(enumerate(spans(planes[0].shape[1], self.shape.width), first))
        for at, plane_sb in enumerate([*planes, *tails]):
            for block, results in blocks:
                if is_tail := at >= _PLANES:
                    factor_sb = self.mantissas_sb[:, block : block + 1]
                else:
                    factor_sb = self.digits_sb[:, block, nl.ds(_MARGIN - _DIGITS * at, _EXACT)]
                nisa.nc_matmul(
                    dst=sums[is_tail],
                    stationary=factor_sb,
                    moving=plane_sb[:, nl.ds(*results)],
                    accumulate=block + at % _PLANES > 0,
                )

    def _store(self, sums: Sequence[Tensor], slots_sb: Tensor, base_sb: Tensor) -> None:
        s = self.shape
        turned_ps = psum((s.height, s.tiles, SLOTS - 1))
        for first, rows_sb in zip((0, _EXACT), map(mapped, sums), strict=True):
            for tile, results in enumerate(spans(s.width, s.height)):
                nisa.nc_transpose(
                    dst=turned_ps[:, tile, nl.ds(first, rows_sb.shape[0])],
                    data=rows_sb[:, nl.ds(*results)],
                    engine=_TENSOR,
                )
        mapped(turned_ps, into=slots_sb[:, :, :-1])
        each = s.chunks * SLOTS
        pattern = [[each, s.height], [each * s.height, s.tiles], [1, SLOTS]]
        nisa.dma_copy(dst=window(self.sums.view(nl.float32), base_sb, 0, pattern), src=slots_sb)


def _planes(words_sb: Tensor, scale_sb: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Return six bytes and two tails that add up to the scaled mantissas, which are below 2**21."""
    high, halves_sb = words_sb[:, :, 1], words_sb.view(nl.uint16)
    sign = mapped(high, bias=0.5, into=nl.bfloat16, op=nl.sign)
    leading = step(high, nl.bitwise_and, 0xFFFFF, nl.bitwise_or, 1 << 20, into=nl.int32)
    scale = pair(scale_sb, nl.multiply, sign, nl.bfloat16)
    high = pair(leading, nl.multiply, scale)
    upper = mapped(high, 4.0, into=nl.int32)
    middle = fused(halves_sb[:, :, 1], nl.multiply, 2.0**-16, nl.multiply, scale)
    rest = plus(upper, -0.25, high)
    lower = mapped(pair(rest, nl.add, middle), _ONE, into=nl.int32)
    low = fused(halves_sb[:, :, 0], nl.multiply, 2.0**-32, nl.multiply, scale)
    rest = pair(plus(lower, -1 / _ONE, rest), nl.add, middle)
    planes = [
        mapped(
            part(whole, nl.int8 if at == 2 else nl.uint8, 4, at), unit * 256**at, into=nl.bfloat16
        )
        for whole, unit in ((upper, 0.25), (lower, 1 / _ONE))
        for at in range(3)
    ]
    return planes, [low, rest]


def _addends(slots_sb: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Return the exponents of results, and a few floats for each that add up to its sums.

    The sums are cut on ever finer grids, on each of which they add exactly.
    """
    height, fold, chunks, _ = slots_sb.shape
    exponent_sb = folded(slots_sb[:, :, :, -1], nl.maximum)
    spread_sb = exponent_sb.reshape((height, fold, 1)).broadcast(2, chunks)
    scale_sb = mapped(
        pair(slots_sb[:, :, :, -1], nl.subtract, spread_sb), _ONE, 127 * _ONE, nl.uint32
    )
    scale_sb = scale_sb.view(nl.float32).reshape((height, fold * chunks, 1)).broadcast(2, SLOTS - 1)
    sums_sb = slots_sb.reshape((height, fold * chunks, SLOTS))[:, :, :-1]
    rest_sb, terms = pair(sums_sb, nl.multiply, scale_sb), chunks * (SLOTS - 1)
    # A chunk's sums are below 2**34 together, and the largest term is above 2**20.
    grid, gain = 2.0 ** (12 + math.ceil(math.log2(chunks))), 2.0 ** (24 - terms.bit_length())
    addends = []
    while grid > 2.0**-38:
        cut_sb = step(rest_sb, nl.add, 1.5 * _ONE * grid, nl.subtract, 1.5 * _ONE * grid)
        addends.append(folded(cut_sb.reshape((height, fold, terms)), nl.add))
        rest_sb, grid = pair(rest_sb, nl.subtract, cut_sb), grid / gain
    return exponent_sb, [*addends, folded(rest_sb.reshape((height, fold, terms)), nl.add)]


@nki.jit
def floats(
    out: Tensor,
    exponents: Tensor,
    report: Tensor,
    sums: Tensor,
    a: Tensor,
    x: Tensor,
    table: Tensor,
    layout: tuple[Any, ...],
) -> tuple[Tensor, ...]:
    """Write the results, and the exponent of the largest term of each. `sums` is scratch."""
    s = VectorShape(*layout)
    work, stride = _Pass(s, (sums, a, x, table)), 2 + 2 * s.strips
    if s.trips > 1:
        nl.fori_loop(0, s.trips * stride, work.trip, step=stride)
    else:
        work.trip(None)
    nisa.core_barrier(data=sums, cores=(0, 1))

    height, fold, each = min(PARTITIONS, s.results), s.fold, s.chunks * SLOTS
    size = height * fold
    for start in this_cores_share([min(at, s.results - size) for at in range(0, s.results, size)]):

        def place(flat: Tensor, words: int, start: int = start) -> Tensor:
            return flat.ap([[fold * words, height], [1, fold * words]], start * words)

        slots_sb = sbuf((height, fold, s.chunks, SLOTS), nl.float32)
        nisa.dma_copy(dst=slots_sb, src=place(sums.view(nl.float32), each))
        exponent_sb, addends = _addends(slots_sb)
        out_sb = sbuf((height, fold, 2), nl.int32)
        compute(_double, exponent_sb, *addends, out=[out_sb[:, :, 0], out_sb[:, :, 1]])
        nisa.dma_copy(dst=place(out, 2), src=out_sb)
        nisa.dma_copy(dst=place(exponents.view(nl.float32), 1), src=exponent_sb)
        work.note(work.report.least_of_results, mapped(exponent_sb, -1.0))
    for at, item_sb in enumerate(work.report):
        offset = (2 * at + nl.program_id(0)) * PARTITIONS
        nisa.dma_copy(
            dst=report.view(nl.float32).ap([[1, PARTITIONS], [1, 1]], offset), src=item_sb
        )
    return out, exponents, report, sums
