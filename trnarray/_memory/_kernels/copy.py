"""Bit-exact copies between any two strided views.

Offsets, counts and strides are in units of 1, 2 or 4 bytes. An axis is (count, destination
stride, source stride); only source strides may be zero or negative. `bases` holds the run-time
offsets of the destination and the source. `_memory/strided.py` chooses the tiling.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import (
    BANK,
    PARTITIONS,
    Tensor,
    load_word,
    psum,
    sbuf,
    spans,
    this_cores_share,
    window,
)

Axis = tuple[int, int, int]
Box = tuple[int, int, tuple[Axis, ...], Axis, tuple[Axis, ...]]
"""Destination offset, source offset, looped axes, the partition axis, and the free axes."""

_UNITS = {1: nl.uint8, 2: nl.uint16, 4: nl.int32}
_MAX_WASTE = 4  # Reading gaps too is quicker than a descriptor for each element, up to this factor.


def _corners(axes: tuple[Axis, ...], to: int, at: int) -> Iterator[tuple[int, int]]:
    """Yield the destination and source offsets of every index into `axes`."""
    for index in itertools.product(*(range(count) for count, _, _ in axes)):
        yield (
            to + sum(i * axis[1] for i, axis in zip(index, axes, strict=True)),
            at + sum(i * axis[2] for i, axis in zip(index, axes, strict=True)),
        )


def _load_pattern(free: tuple[Axis, ...]) -> tuple[list[list[int]], list[int]]:
    """Return how to read a partition's part in source order, and each axis's stride once loaded."""
    pattern, size, useful = [[1, 1]], 1, 1
    strides = [0] * len(free)
    for position in sorted(range(len(free)), key=lambda at: abs(free[at][2])):
        count, step = free[position][0], abs(free[position][2])
        if not step:
            continue
        if len(pattern) == 1 and step <= _MAX_WASTE * useful:
            strides[position] = step
            size = pattern[0][1] = size + (count - 1) * step
        else:
            strides[position] = size
            pattern.insert(0, [step, count])
            size *= count
        useful *= count
    return [level for level in pattern if level[1] > 1] or [[1, 1]], strides


def _reversal(free: tuple[Axis, ...], strides: list[int]) -> Tensor:
    """Return gather indices that put loaded elements in order: no access has a negative stride."""
    pairs = list(zip(free, strides, strict=True))
    indices_sb = sbuf((PARTITIONS, math.prod(axis[0] for axis in free)), nl.uint32)
    nisa.iota(
        dst=indices_sb.view(nl.int32),
        pattern=[[-stride if step < 0 else stride, count] for (count, _, step), stride in pairs],
        offset=sum((count - 1) * stride for (count, _, step), stride in pairs if step < 0),
    )
    return indices_sb


def _falling_rows(
    src: Tensor, base_sb: Tensor, at: int, step: int, pattern: list[list[int]]
) -> Tensor:
    """Return rows of `src` whose offsets fall by `step`, as an indirect access."""
    height = pattern[0][1]
    starts_sb = sbuf((height, 1), nl.int32)
    nisa.iota(dst=starts_sb, pattern=[[0, 1]], offset=at, channel_multiplier=step)
    nisa.tensor_tensor(
        dst=starts_sb,
        data1=starts_sb,
        data2=base_sb,
        op=nl.add,
        engine=nisa.engine.gpsimd,
    )
    return src.ap(pattern=pattern, offset=0, vector_offset=starts_sb, indirect_dim=0)


def _copy_boxes(
    target: Tensor, source: Tensor, bases: Tensor, boxes: tuple[Box, ...], part: int = 0
) -> None:
    """Load tiles in source order, rearrange them within each partition, and store them."""
    dtype = target.dtype
    to_sb, at_sb = load_word(bases, 2 * part), load_word(bases, 2 * part + 1)
    for to_box, at_box, loops, (rows, to_row, at_row), free in boxes:
        load, strides = _load_pattern(free)
        loaded, width = math.prod(count for _, count in load), math.prod(axis[0] for axis in free)
        at_box += sum((count - 1) * step for count, _, step in free if step < 0)
        order = [[stride, axis[0]] for axis, stride in zip(free, strides, strict=True)]
        in_order = strides == [math.prod(a[0] for a in free[i + 1 :]) for i in range(len(free))]
        indices_sb = _reversal(free, strides) if any(axis[2] < 0 for axis in free) else None
        tiles = list(itertools.product(_corners(loops, to_box, at_box), spans(rows, PARTITIONS)))
        for (to, at), (row, height) in this_cores_share(tiles, part):
            to, at = to + row * to_row, at + row * at_row
            tile_sb = in_sb = sbuf((height, loaded), dtype)
            if at_row < 0:
                origin = _falling_rows(
                    source,
                    load_word(bases, 2 * part + 1, height),
                    at,
                    at_row,
                    [[-at_row, height], *load],
                )
            else:
                origin = window(source, at_sb, at, [[at_row, height], *load])
            nisa.dma_copy(dst=in_sb, src=origin)
            if indices_sb is not None:
                tile_sb = sbuf((height, width), dtype)
                nisa.nc_n_gather(dst=tile_sb, data=in_sb, indices=indices_sb[:height, :])
            elif not in_order:
                tile_sb = sbuf((height, width), dtype)
                picked = in_sb.ap(pattern=[[loaded, height], *order])
                nisa.tensor_copy(dst=tile_sb, src=picked, engine=nisa.engine.vector)
            store = [[to_row, height], *([step, count] for count, step, _ in free)]
            nisa.dma_copy(dst=window(target, to_sb, to, store), src=tile_sb)


@nki.jit
def strided(dst: Tensor, src: Tensor, bases: Tensor, unit: int, boxes: tuple[Box, ...]) -> Tensor:
    """Copy one view."""
    _copy_boxes(dst.view(_UNITS[unit]), src.view(_UNITS[unit]), bases, boxes)
    return dst


@nki.jit
def joined(
    dst: Tensor, bases: Tensor,
    s0: Tensor, s1: Tensor, s2: Tensor, s3: Tensor, s4: Tensor, s5: Tensor, s6: Tensor, s7: Tensor,
    s8: Tensor, s9: Tensor, s10: Tensor, s11: Tensor, s12: Tensor, s13: Tensor, s14: Tensor,
    s15: Tensor, s16: Tensor, s17: Tensor, s18: Tensor, s19: Tensor, s20: Tensor, s21: Tensor,
    s22: Tensor, s23: Tensor, s24: Tensor, s25: Tensor, s26: Tensor, s27: Tensor, s28: Tensor,
    s29: Tensor, s30: Tensor, s31: Tensor, s32: Tensor, s33: Tensor, s34: Tensor, s35: Tensor,
    s36: Tensor, s37: Tensor, s38: Tensor, s39: Tensor, s40: Tensor, s41: Tensor, s42: Tensor,
    s43: Tensor, s44: Tensor, s45: Tensor, s46: Tensor, s47: Tensor, s48: Tensor, s49: Tensor,
    s50: Tensor, s51: Tensor, s52: Tensor, s53: Tensor, s54: Tensor, s55: Tensor, s56: Tensor,
    s57: Tensor, s58: Tensor, s59: Tensor, s60: Tensor, s61: Tensor, s62: Tensor, s63: Tensor,
    unit: int, parts: tuple[tuple[int, tuple[Box, ...]], ...],
) -> Tensor:  # fmt: skip
    """Copy several views. A part is the number of its source, and its boxes."""
    sources = (
        s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, s12, s13, s14, s15, s16, s17, s18, s19,
        s20, s21, s22, s23, s24, s25, s26, s27, s28, s29, s30, s31, s32, s33, s34, s35, s36, s37,
        s38, s39, s40, s41, s42, s43, s44, s45, s46, s47, s48, s49, s50, s51, s52, s53, s54, s55,
        s56, s57, s58, s59, s60, s61, s62, s63,
    )  # fmt: skip
    for part, (source, boxes) in enumerate(parts):
        _copy_boxes(dst.view(_UNITS[unit]), sources[source].view(_UNITS[unit]), bases, boxes, part)
    return dst


def _cast(tile_sb: Tensor, dtype: Any) -> Tensor:
    if tile_sb.dtype == dtype:
        return tile_sb
    cast_sb = sbuf(tile_sb.shape, dtype)
    nisa.tensor_copy(dst=cast_sb, src=tile_sb, engine=nisa.engine.vector)
    return cast_sb


@nki.jit
def transposed(
    dst: Tensor,
    src: Tensor,
    bases: Tensor,
    unit: int,
    parts: int,
    edge: int,
    start: int,
    loops: tuple[Axis, ...],
    rows: Axis,
    columns: Axis,
) -> Tensor:
    """Copy where `rows` is contiguous in the destination and `columns` in the source.

    An element is `parts` units, and a tile is `edge` elements square. The Tensor Engine transposes
    floats bit for bit on trn2, so units pass as floats; bytes go as bfloat16, which holds them all.
    """
    stored = {1: nl.uint8, 2: nl.bfloat16, 4: nl.float32}[unit]
    dtype = nl.float32 if unit == 4 else nl.bfloat16
    target, source = dst.view(stored), src.view(stored)
    to_sb, at_sb = load_word(bases, 0), load_word(bases, 1)
    tiles = itertools.product(
        _corners(loops, 0, start), spans(rows[0], edge), spans(columns[0], edge)
    )
    for (to, at), (top, height), (left, width) in this_cores_share(list(tiles)):
        strips = []
        for row, count in spans(height, PARTITIONS):
            strip_sb = sbuf((count, width, parts), stored)
            offset = at + (top + row) * rows[2] + left * parts
            origin = window(source, at_sb, offset, [[rows[2], count], [1, width * parts]])
            nisa.dma_copy(dst=strip_sb, src=origin)
            strips.append(_cast(strip_sb, dtype))
        for column, count in spans(width, PARTITIONS):
            out_sb = sbuf((count, height, parts), stored)
            for part, (first, length) in itertools.product(range(parts), spans(height, BANK)):
                turned_ps = psum((count, length), dtype)
                for row, size in spans(length, PARTITIONS):
                    block = strips[(first + row) // PARTITIONS][:, column : column + count, part]
                    nisa.nc_transpose(
                        dst=turned_ps[:, row : row + size], data=block, engine=nisa.engine.tensor
                    )
                nisa.tensor_copy(
                    dst=out_sb[:, first : first + length, part],
                    src=turned_ps,
                    engine=nisa.engine.vector,
                )
            offset = to + (left + column) * columns[1] + top * parts
            store = [[columns[1], count], [1, height * parts]]
            nisa.dma_copy(dst=window(target, to_sb, offset, store), src=out_sb)
    return dst
