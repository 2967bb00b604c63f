"""Gather rows at indices that are data: first turn indices into offsets, then follow them."""

from __future__ import annotations

from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import PARTITIONS, Tensor, sbuf
from ...._tiles.loops import Tile, add_words, block, load_row, sweep
from ...copy._kernels.runs import UNITS
from .compact import picked
from .strips import per_lane, scalar

_ROOM = 4096
_GATHERS_PER_TILE = 32
_SHORTEST_PIECE = 16


def _binary(left: Tensor, op: Any, right: Tensor) -> Tensor:
    result_sb = sbuf(left.shape, nl.int32)
    engine = nisa.engine.gpsimd if op in (nl.add, nl.multiply) else nisa.engine.vector
    nisa.tensor_tensor(dst=result_sb, data1=left, data2=right, op=op, engine=engine)
    return result_sb


def _mask(bit_sb: Tensor) -> Tensor:
    return scalar(bit_sb, nl.multiply, -1.0)


@nki.jit
def locate(
    offsets: Tensor,
    faults: Tensor,
    indices: Tensor,
    params: Tensor,
    itemsize: int,
    signed: bool,
    length: int,
    is_first: bool,
) -> Tensor:
    """Add index times stride to the first `length` offsets, and flag indices that are out of range.

    `params` is two zeros, minus the count of indices, the axis's length and its negative, the
    stride, and the offset to start from. A bad index, or padding, counts as index 0. `faults` gets
    a word for each partition of each core.
    """
    shape = (1, 1, length)
    size = block(shape, _ROOM // 4)
    words = 2 if itemsize == 8 else 1
    narrow = getattr(nl, f"{'' if signed else 'u'}int{8 * itemsize}") if itemsize < 4 else None
    values_sb = load_row(params, 3, 4)
    faults_sb, local_sb = sbuf((PARTITIONS, 1), nl.int32), sbuf((PARTITIONS, size[2]), nl.float32)
    nisa.iota(dst=local_sb, pattern=[[1, size[2]]])
    lanes = per_lane(faults)
    if is_first:
        nisa.memset(dst=faults_sb, value=0, engine=nisa.engine.vector)
    else:
        nisa.dma_copy(dst=faults_sb, src=lanes)

    def body(tile: Tile) -> None:
        height, width = tile.height, tile.size[2]
        n, minus_n, stride, start = (
            values_sb[:height, i : i + 1].broadcast(1, width) for i in range(4)
        )
        raw_sb = sbuf((height, width, words), narrow or nl.int32)
        source = indices.view(raw_sb.dtype)
        nisa.dma_copy(dst=raw_sb, src=tile.window(source, 1, [[1, width * words]]))
        low = scalar(raw_sb[:, :, 0], nl.add, 0.0) if narrow else raw_sb[:, :, 0]
        top = raw_sb[:, :, 1] if words == 2 else low
        negative = _mask(scalar(top, nl.right_shift, 31, nl.bitwise_and, int(signed)))
        index = _binary(low, nl.add, _binary(negative, nl.bitwise_and, n))
        # In range, the index has no sign bit and the index less the length has one.
        beyond = scalar(_binary(index, nl.add, minus_n), nl.bitwise_xor, -1)
        bad = scalar(_binary(index, nl.bitwise_or, beyond), nl.right_shift, 31)
        if words == 2:
            bad = _binary(bad, nl.bitwise_or, _binary(top, nl.bitwise_xor, negative))
        edge_sb, worst_sb = sbuf((height, 1), nl.float32), sbuf((height, 1), nl.int32)
        nisa.tensor_copy(dst=edge_sb, src=tile.firsts(2), engine=nisa.engine.vector)
        real = _mask(scalar(local_sb[:height, :width], nl.add, edge_sb, nl.less, 0.0))
        nisa.tensor_reduce(
            dst=worst_sb, op=nl.bitwise_or, data=_binary(bad, nl.bitwise_and, real), axis=(1,)
        )
        nisa.tensor_tensor(
            dst=faults_sb[:height, :],
            data1=faults_sb[:height, :],
            data2=worst_sb,
            op=nl.bitwise_or,
            engine=nisa.engine.vector,
        )
        good = _binary(_mask(scalar(bad, nl.equal, 0.0)), nl.bitwise_and, real)
        total_sb = _binary(_binary(index, nl.bitwise_and, good), nl.multiply, stride)
        if not is_first:
            start = sbuf((height, width), nl.int32)
            nisa.dma_copy(dst=start, src=tile.window(offsets, 0))
        add_words(total_sb, total_sb, start)
        nisa.dma_copy(dst=tile.window(offsets, 0), src=total_sb)

    sweep(shape, size, [(0, 0, 1), (0, 0, words), (0, 0, 1)], load_row(params, 0, 3), body, 30)
    nisa.dma_copy(dst=lanes, src=faults_sb)
    return offsets, faults


@nki.jit
def rows(
    dst: Tensor,
    src: Tensor,
    offsets: Tensor,
    params: Tensor,
    unit: int,
    count: int,
    row: tuple[int, int, int],
) -> Tensor:
    """Copy `count` rows of `src`, which start at `offsets`. `params` is three zeros.

    A `row` is (elements, their stride, the units in each).
    """
    length, stride, parts = row
    dtype = UNITS[unit]
    lanes = PARTITIONS * nl.num_programs(0)
    if count < min(PARTITIONS, length // _SHORTEST_PIECE):  # The partitions share each row.
        along, gathers = 2, min(count, _GATHERS_PER_TILE)
        width = min(_ROOM // (gathers * parts), max(_SHORTEST_PIECE, length // lanes))
    else:
        along, width = 1, min(length, _ROOM // parts)
        gathers = max(1, min(_GATHERS_PER_TILE, _ROOM // (width * parts), count // lanes))
    size = (1, gathers, width)

    def body(tile: Tile) -> None:
        height, (_, gathers, width) = tile.height, tile.size
        starts_sb = sbuf((height, gathers), nl.int32)
        nisa.dma_copy(dst=starts_sb, src=tile.window(offsets, 1, [[1, gathers]]))
        if length > width:
            add_words(starts_sb, starts_sb, tile.firsts(2).broadcast(1, gathers))
        rows_sb = sbuf((height, gathers, width * parts), dtype)
        levels = [[1, width * parts]] if stride == parts else [[stride, width], [1, parts]]
        for gather in range(gathers):
            origin = src.view(dtype).ap(
                pattern=[[1, height], *levels],
                offset=0,
                vector_offset=starts_sb[:, gather : gather + 1],
                indirect_dim=0,
            )
            nisa.dma_copy(dst=rows_sb[:, gather, :], src=origin)
        place = tile.window(dst.view(dtype), 0, [*tile.levels(0), [1, parts]])
        nisa.dma_copy(dst=place, src=rows_sb)

    strides = [(0, length * parts, parts), (0, 1, 0), (0, 0, stride)]
    sweep((1, count, length), size, strides, load_row(params, 0, 3), body, gathers + 5, along=along)
    return dst


@nki.jit
def look_up(
    dst: Tensor, src: Tensor, offsets: Tensor, params: Tensor, unit: int, count: int, parts: int
) -> Tensor:
    """Do `rows` for rows of a few `parts`, from a buffer so small that each partition holds it.

    GpSimd reads a partition's memory some hundred times quicker than it makes descriptors.
    """
    table_sb = load_row(src, 0, src.shape[0]).view(UNITS[unit])
    shape = (1, 1, count)

    def body(tile: Tile) -> None:
        starts_sb = sbuf((tile.height, tile.size[2]), nl.int32)
        nisa.dma_copy(dst=starts_sb, src=tile.window(offsets, 1))
        rows_sb = picked(table_sb[: tile.height, :], starts_sb.view(nl.uint32), parts)
        place = tile.window(dst.view(UNITS[unit]), 0, [[1, tile.size[2] * parts]])
        nisa.dma_copy(dst=place, src=rows_sb)

    size, strides = block(shape, _ROOM // max(2, parts)), [(0, 0, parts), (0, 0, 1), (0, 0, 0)]
    sweep(shape, size, strides, load_row(params, 0, 3), body, 2 * parts + 5)
    return dst
