"""Pack the elements that a mask marks, and unpack values into their places.

`tally` counts each lane's marks, which tells every lane where its part of the packed array starts.
An element is `parts` units of `unit` bytes. The mask is the first array of `params`.
"""

from __future__ import annotations

import functools

import nki
import nki.isa as nisa
import nki.language as nl

from ...._numbers.graph import Float, Word
from ...._tiles.basics import PARTITIONS, Tensor, sbuf
from ...._tiles.compute import compute
from ...._tiles.loops import add_words, load_row
from ...copy._kernels.runs import UNITS
from .strips import Cut, Strip, binary, converted, filled, for_each_strip, per_lane, ramp, scalar


def _marks(strip: Strip, mask: Tensor) -> Tensor:
    marks_sb = sbuf((PARTITIONS, strip.width), nl.float32)
    nisa.scalar_tensor_tensor(
        dst=marks_sb,
        data=strip.load(mask.view(nl.uint8), 0)[:, :, 0],
        op0=nl.not_equal,
        operand0=0.0,
        op1=nl.multiply,
        operand1=strip.is_real(),
    )
    return marks_sb


def _total(tile: Tensor) -> Tensor:
    total_sb = sbuf((PARTITIONS, 1), nl.int32)
    nisa.tensor_reduce(dst=total_sb, op=nl.add, data=tile, axis=(1,))
    return total_sb


def _ranks(marks_sb: Tensor) -> Tensor:
    """Return how many marks there are up to and including each element."""
    ranks_sb = sbuf(marks_sb.shape, nl.float32)
    nisa.tensor_scalar_cumulative(dst=ranks_sb, src=marks_sb, op0=nl.add, op1=nl.add, imm0=0.0)
    return ranks_sb


def _earlier_halves(count: Word, lane: Float, own: Float) -> tuple[Word, Word]:
    return count.field(0, 12) * (lane < own), count.field(12, 20) * (lane < own)


def _joined_halves(parts: int, low: Word, high: Word) -> Word:
    return (low + (high << 12)).times(parts)


def _starts(counts: Tensor, parts: int) -> Tensor:
    """Return the units that earlier lanes pack. The sum takes two halves, to be exact."""
    lanes = PARTITIONS * nl.num_programs(0)
    own_sb = sbuf((PARTITIONS, 1), nl.float32)
    first = PARTITIONS * nl.program_id(0)
    nisa.iota(dst=own_sb, pattern=[[0, 1]], offset=first, channel_multiplier=1)
    halves = compute(_earlier_halves, load_row(counts, 0, lanes), ramp(lanes, nl.float32), own_sb)
    (starts_sb,) = compute(functools.partial(_joined_halves, parts), *map(_total, halves))
    return starts_sb.view(nl.int32)


def _advance(at_sb: Tensor, ranks_sb: Tensor, parts: int) -> None:
    add_words(at_sb, at_sb, scalar(ranks_sb[:, -1:], nl.multiply, float(parts)))


def _sources(strip: Strip, marks_sb: Tensor, ranks_sb: Tensor) -> Tensor:
    """Return where in its lane's strip the first, second, ... mark is.

    Each mark moves left by the gaps before it. If all move by one bit of that distance at a time,
    from the lowest, no two ever meet. Only the distance travels: it tells where it came from.
    """
    width = strip.width
    gaps_sb = binary(strip.ramp_sb, nl.subtract, ranks_sb, nl.float32)
    distances_sb = sbuf(marks_sb.shape, nl.uint32)
    nisa.scalar_tensor_tensor(
        dst=distances_sb, data=gaps_sb, op0=nl.add, operand0=1.0, op1=nl.multiply, operand1=marks_sb
    )
    for step in (1 << bit for bit in range((width - 1).bit_length())):
        moves_sb = scalar(distances_sb, nl.bitwise_and, step, dtype=nl.uint32)
        moved_sb = sbuf(marks_sb.shape, nl.uint32)
        nisa.scalar_tensor_tensor(
            dst=moved_sb,
            data=moves_sb,
            op0=nl.equal,
            operand0=0.0,
            op1=nl.multiply,
            operand1=distances_sb,
        )
        nisa.tensor_copy_predicated(
            dst=moved_sb[:, : width - step],
            src=distances_sb[:, step:],
            predicate=moves_sb[:, step:],
        )
        distances_sb = moved_sb
    return binary(distances_sb, nl.add, strip.ramp_sb, nl.uint32)


def picked(data_sb: Tensor, firsts_sb: Tensor, parts: int) -> Tensor:
    """Return, from each partition's own row, the `parts` units that start at each of `firsts`."""
    result_sb = sbuf((*firsts_sb.shape, parts), data_sb.dtype)
    for part in range(parts):
        part_sb = sbuf(firsts_sb.shape, data_sb.dtype) if parts > 1 else result_sb[:, :, 0]
        nisa.nc_n_gather(dst=part_sb, data=data_sb[:, part:], indices=firsts_sb)
        if parts > 1:
            nisa.tensor_copy(dst=result_sb[:, :, part], src=part_sb, engine=nisa.engine.vector)
    return result_sb


def _pieces(parts: int, bit: Word, count: Word, at: Word) -> tuple[Word, Word]:
    """Return whether `count` has each bit, and where that piece goes, or else -1."""
    has, before = (count >> bit).bit(0), ((count >> bit) >> 1 << 1 << bit).small
    return has, (at + before * parts) | has - 1


def _append(dst: Tensor, at_sb: Tensor, tile_sb: Tensor, ranks_sb: Tensor) -> None:
    """Write as many elements from the front of each lane as it has marks, at `at_sb`.

    A transfer has one length for all lanes, and overlapping writes land in no known order. So
    each bit of the count has a transfer, which the lanes that lack the bit skip.
    """
    _, width, parts = tile_sb.shape
    bits = min(width, dst.shape[0] // parts).bit_length()
    count_sb = converted(ranks_sb[:, -1:], nl.int32)
    has_sb, to_sb = compute(
        functools.partial(_pieces, parts), ramp(bits, nl.int32), count_sb, at_sb
    )
    rest_sb = tile_sb.reshape((PARTITIONS, width * parts))
    for bit in reversed(range(bits)):
        length = parts << bit
        place = dst.ap(
            pattern=[[1, PARTITIONS], [1, length]],
            offset=0,
            vector_offset=to_sb[:, bit : bit + 1],
            indirect_dim=0,
        )
        nisa.dma_copy(dst=place, src=rest_sb[:, :length], oob_mode=nisa.oob_mode.skip)
        front_sb = converted(rest_sb[:, :length], dst.dtype)
        if bit and (beyond := min(length, rest_sb.shape[1] - length)):
            nisa.tensor_copy_predicated(
                dst=front_sb[:, :beyond],
                src=rest_sb[:, length : length + beyond],
                predicate=has_sb.view(nl.uint32)[:, bit : bit + 1].broadcast(1, beyond),
            )
        rest_sb = front_sb
    _advance(at_sb, ranks_sb, parts)


@nki.jit
def tally(counts: Tensor, mask: Tensor, params: Tensor, cut: Cut) -> Tensor:
    """Count the marks of each lane."""
    count_sb = filled((PARTITIONS, 1), 0, nl.int32)

    def body(strip: Strip) -> None:
        add_words(count_sb, count_sb, _total(_marks(strip, mask)))

    for_each_strip(params, cut, [1], body)
    nisa.dma_copy(dst=per_lane(counts), src=count_sb)
    return counts


@nki.jit
def pack(
    dst: Tensor,
    src: Tensor,
    mask: Tensor,
    counts: Tensor,
    params: Tensor,
    cut: Cut,
    unit: int,
    parts: int,
) -> Tensor:
    """Copy the marked elements of `src`, the second array of `params`, to the start of `dst`."""
    at_sb = _starts(counts, parts)

    def body(strip: Strip) -> None:
        marks_sb = _marks(strip, mask)
        data_sb = strip.load(src.view(UNITS[unit]), 1).reshape((PARTITIONS, -1))
        ranks_sb = _ranks(marks_sb)
        sources_sb = _sources(strip, marks_sb, ranks_sb)
        if parts > 1:
            sources_sb = scalar(sources_sb, nl.multiply, float(parts), dtype=nl.uint32)
        _append(dst.view(UNITS[unit]), at_sb, picked(data_sb, sources_sb, parts), ranks_sb)

    for_each_strip(params, cut, [1, parts], body)
    return dst


@nki.jit
def positions(dst: Tensor, mask: Tensor, counts: Tensor, params: Tensor, cut: Cut) -> Tensor:
    """Write the positions of the marks, as int64. The second offset of `params` is 0."""
    at_sb = _starts(counts, 2)

    def body(strip: Strip) -> None:
        marks_sb = _marks(strip, mask)
        ranks_sb = _ranks(marks_sb)
        sources_sb = _sources(strip, marks_sb, ranks_sb).view(nl.int32)
        found_sb = filled((PARTITIONS, strip.width, 2), 0, nl.int32)
        add_words(found_sb[:, :, 0], sources_sb, strip.firsts(1).broadcast(1, strip.width))
        _append(dst, at_sb, found_sb, ranks_sb)

    for_each_strip(params, cut, [1, 1], body)
    return dst


@nki.jit
def unpack(
    dst: Tensor,
    src: Tensor,
    mask: Tensor,
    counts: Tensor,
    params: Tensor,
    cut: Cut,
    unit: int,
    parts: int,
) -> Tensor:
    """Set the marked elements of `dst`, the second array of `params`, to those of `src` in turn.

    The offset of `src` ends `params`. Its buffer has room for a strip's width past its end.
    """
    target, at_sb = dst.view(UNITS[unit]), _starts(counts, parts)
    add_words(at_sb, at_sb, load_row(params, 3, 1))

    def body(strip: Strip) -> None:
        marks_sb, tile_sb = _marks(strip, mask), strip.load(target, 1)
        ranks_sb = _ranks(marks_sb)
        values_sb = sbuf((PARTITIONS, strip.width * parts), target.dtype)
        values = src.view(target.dtype).ap(
            pattern=[[1, PARTITIONS], [1, strip.width * parts]],
            offset=0,
            vector_offset=at_sb,
            indirect_dim=0,
        )
        nisa.dma_copy(dst=values_sb, src=values)
        earlier_sb = binary(ranks_sb, nl.subtract, marks_sb, nl.float32)
        firsts_sb = scalar(earlier_sb, nl.multiply, float(parts), dtype=nl.uint32)
        nisa.tensor_copy_predicated(
            dst=tile_sb,
            src=picked(values_sb, firsts_sb, parts),
            predicate=marks_sb.view(nl.uint32).expand_dim(2).broadcast(2, parts),
        )
        nisa.dma_copy(dst=strip.window(target, 1), src=tile_sb)
        _advance(at_sb, ranks_sb, parts)

    for_each_strip(params, cut, [1, parts], body)
    return dst
