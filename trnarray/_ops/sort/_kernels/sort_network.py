"""A bitonic sorting network (Batcher, 1968) over records in HBM, one plane for each limb.

A block that should fall is negated while it is merged. So every comparison puts the smaller record
first, and a stage is a few instructions on two strided views of a tile.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import nki.isa as nisa
import nki.language as nl

from ...._numbers.graph import Float, Word
from ...._tiles.basics import PARTITIONS, Tensor, sbuf, spans, window
from ...._tiles.compute import compute
from .sort_shapes import Network, Pass

_TRIP_INSTRUCTIONS = 300  # Only within a trip of a device loop do transfers overlap the work.
_APART = 2.0**24  # Two limbs that differ do so by more than 1, after this factor.


def for_each_tile(tiles: int, cost: int, body: Callable[[Tensor], None]) -> None:
    """Call `body`, of about `cost` instructions, with the numbers of the lanes of each tile.

    Each core has so many `tiles`. Beyond a few, they take a device loop.
    """
    most = max(1, _TRIP_INSTRUCTIONS // cost)
    batch = max(count for count in range(1, most + 1) if not tiles % count)
    lanes_sb = sbuf((PARTITIONS, batch), nl.int32)
    first = nl.program_id(0) * tiles * PARTITIONS
    nisa.iota(dst=lanes_sb, pattern=[[PARTITIONS, batch]], offset=first, channel_multiplier=1)

    def trip(_: Tensor = None) -> None:
        for tile in range(batch):
            body(lanes_sb[:, tile : tile + 1])
        if batch < tiles:
            _scale(lanes_sb, nl.add, float(batch * PARTITIONS))

    if batch < tiles:
        nl.fori_loop(0, tiles // batch, trip)
    else:
        trip()


def _scale(tile: Tensor, op: object, operand: float | Tensor) -> None:
    nisa.tensor_scalar(dst=tile, data=tile, op0=op, operand0=operand, engine=nisa.engine.vector)


def _combine(dst: Tensor, left: Tensor, op: object, right: Tensor) -> None:
    nisa.tensor_tensor(dst=dst, data1=left, data2=right, op=op, engine=nisa.engine.vector)


def _exchanged(old_sb: Tensor, distance: int) -> Tensor:
    """Return [partitions, limbs, records] with each pair that lies `distance` apart in order."""
    _, limbs, width = old_sb.shape
    new_sb = sbuf(old_sb.shape, nl.float32)
    groups = width // (2 * distance)

    def halves(tile: Tensor, first: int, count: int = 1) -> list[Tensor]:
        pattern = [
            [limbs * width, PARTITIONS],
            [width, count],
            [2 * distance, groups],
            [1, distance],
        ]
        return [tile.ap(pattern=pattern, offset=first * width + at) for at in (0, distance)]

    if limbs > 1:
        nisa.tensor_copy(dst=new_sb[:, 1:, :], src=old_sb[:, 1:, :], engine=nisa.engine.scalar)
        swap_sb = sbuf((PARTITIONS, width // 2), nl.uint8)
        rise_sb = sbuf((PARTITIONS, limbs - 1, width // 2), nl.float32)
        (left, right), (lefts, rights) = halves(old_sb, limbs - 1), halves(old_sb, 0, limbs - 1)
        _combine(swap_sb, left, nl.greater, right)
        _combine(rise_sb, rights, nl.subtract, lefts)
        for limb in reversed(range(limbs - 1)):  # Where a limb ties, the later ones' verdict stays.
            nisa.scalar_tensor_tensor(
                dst=swap_sb,
                data=rise_sb[:, limb, :],
                op0=nl.multiply,
                operand0=_APART,
                op1=nl.less,
                operand1=swap_sb,
            )
    left, right = halves(old_sb, 0)
    for dst, op in zip(halves(new_sb, 0), (nl.minimum, nl.maximum), strict=True):
        _combine(dst, left, op, right)
    if limbs > 1:
        pattern = [[width // 2, PARTITIONS], [0, limbs - 1], [distance, groups], [1, distance]]
        others = reversed(halves(old_sb, 1, limbs - 1))
        for dst, src in zip(halves(new_sb, 1, limbs - 1), others, strict=True):
            nisa.tensor_copy_predicated(dst=dst, src=src, predicate=swap_sb.ap(pattern=pattern))
    return new_sb


def _sign(bits: tuple[int, ...], start: Word) -> Float:
    odd = start.bit(bits[0]) ^ start.bit(bits[1]) if len(bits) > 1 else start.bit(bits[0])
    return odd * -2.0 + 1.0


def _turn(tile_sb: Tensor, start_sb: Tensor, level: int, network: Network) -> None:
    """Go from the signs of `level` to those of the next.

    In a level, a record is negated if that bit of its address is set. Level 0 and the last have no
    negated records.
    """
    _, limbs, width = tile_sb.shape
    bits = [bit for bit in (level, level + 1) if 0 < bit < network.row_bits]
    if inner := [bit for bit in bits if bit < network.lane_bits]:
        period = 2 << inner[-1]
        pattern = [[limbs * width, PARTITIONS], [period, limbs * width // period], [1, period // 2]]
        _scale(tile_sb.ap(pattern=pattern, offset=1 << inner[0]), nl.multiply, -1.0)
    if outer := tuple(bit for bit in bits if bit >= network.lane_bits):
        _scale(tile_sb, nl.multiply, *compute(functools.partial(_sign, outer), start_sb))


def _start(lane_bits: int, low: int, bits: int, lane: Word) -> Word:
    """Return the address of a lane's first record."""
    if not bits:
        return lane << lane_bits
    beside = low - lane_bits + bits  # The bits that count the lanes whose segments interleave.
    return (lane >> beside) << low + bits | (lane & (1 << beside) - 1) << lane_bits - bits


def _bands(network: Network, step: Pass) -> list[tuple[int, list[list[int]]]]:
    """Return where a tile's records lie, as an offset and levels for each band of partitions.

    The lanes of a tile may lie at two strides, and the partitions of a transfer have one.
    """
    width = 1 << network.lane_bits
    if not step.bits:
        return [(0, [[width, PARTITIONS], [1, width]])]
    segment = width >> step.bits
    beside = min(PARTITIONS, (1 << step.low) // segment)
    lanes = [[segment, beside], [1 << step.low + step.bits, PARTITIONS // beside]]
    (stride, count), band = sorted(lanes, key=lambda level: level[1])
    levels = [band, [1 << step.low, 1 << step.bits], [1, segment]]
    return [(at * stride, levels) for at in range(count)]


def _run_pass(planes: Tensor, limbs: int, network: Network, step: Pass) -> None:
    lane_bits, bands = network.lane_bits, _bands(network, step)
    locate = functools.partial(_start, lane_bits, step.low, step.bits)
    rows = [slice(top, top + height) for top, height in spans(PARTITIONS, PARTITIONS // len(bands))]

    def body(lanes_sb: Tensor) -> None:
        (start_sb,) = compute(locate, lanes_sb)
        places = [
            window(planes, start_sb[0:1, :], offset, [band, [network.records, limbs], *levels])
            for offset, (band, *levels) in bands
        ]
        tile_sb = sbuf((PARTITIONS, limbs, 1 << lane_bits), nl.float32)
        for band, place in zip(rows, places, strict=True):
            nisa.dma_copy(dst=tile_sb[band], src=place)
        for bit in range(step.bits):
            tile_sb = _exchanged(tile_sb, 1 << lane_bits - 1 - bit)
        for level in step.levels:
            if level == 1:
                _turn(tile_sb, start_sb, 0, network)
            for bit in reversed(range(min(level, lane_bits))):
                tile_sb = _exchanged(tile_sb, 1 << bit)
            _turn(tile_sb, start_sb, level, network)
        for band, place in zip(rows, places, strict=True):
            nisa.dma_copy(dst=place, src=tile_sb[band])

    stages = step.bits + sum(min(level, lane_bits) for level in step.levels)
    for_each_tile(network.tiles, 30 + stages * (2 if limbs == 1 else 6 + limbs), body)


def sort_planes(planes: Tensor, limbs: int, network: Network) -> None:
    """Sort each row of the records, which the two cores may just have written."""
    for step in network.passes():
        nisa.core_barrier(data=planes, cores=(0, 1))
        _run_pass(planes.view(nl.float32), limbs, network, step)
    nisa.core_barrier(data=planes, cores=(0, 1))
