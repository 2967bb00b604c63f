"""Moving the lines of a batch of transforms between HBM and SBUF. Both precisions use this.

A tile is [P, G, width] words: G lines in each of P partitions. Lines never share arithmetic, so a
NaN stays in its own. Offsets and strides are in words, except a table's, which count its rows.
`fft/_passes.py` chooses the tiling.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import (
    PARTITIONS,
    Tensor,
    load_word,
    psum,
    sbuf,
    spans,
    this_cores_share,
    window,
)
from ..._tiles.loops import merged

Axis = tuple[int, ...]
"""A count, then a stride for each operand."""
Box = tuple[tuple[int, ...], tuple[Axis, ...], tuple[Axis, ...], Axis]
"""Each operand's offset, looped axes, the axes across partitions, and the axis within one."""
Side = tuple[int, int, int]
"""The elements of a line, their stride, and the words of each."""

TARGET, SOURCE, TABLE = range(3)
TRANSFER_WORDS = 2048
"""A longer line moves in parts, so that work on one part overlaps the transfer of another."""


def corners(axes: Sequence[Axis], starts: Sequence[int]) -> Iterator[list[int]]:
    """Yield every operand's offset for each index into `axes`."""
    for index in itertools.product(*(range(axis[0]) for axis in axes)):
        yield [
            start + sum(i * axis[1 + operand] for i, axis in zip(index, axes, strict=True))
            for operand, start in enumerate(starts)
        ]


def within(tile: Tensor, offset: int, *levels: Sequence[int]) -> Tensor:
    """Return [stride, count] levels of every partition of a whole tile."""
    first = [math.prod(tile.shape[1:]), tile.shape[0]]
    kept = [list(level) for level in levels if level[1] > 1] or [[1, 1]]
    return tile.ap(pattern=[first, *kept], offset=offset)


def evict(dst: Tensor, src: Tensor) -> None:
    """Copy on the Scalar Engine, which keeps the bits on trn2 and leaves Vector for arithmetic."""
    nisa.tensor_copy(dst=dst, src=src, engine=nisa.engine.scalar)


def turn(dst_ps: Tensor, data: Tensor) -> None:
    """Transpose on the Tensor Engine, which keeps the bits on trn2."""
    nisa.nc_transpose(dst=dst_ps, data=data, engine=nisa.engine.tensor)


def clear(x_sb: Tensor, offset: int, count: int) -> None:
    """Zero `count` words of every line."""
    nisa.memset(dst=x_sb[:, :, offset : offset + count], value=0.0, engine=nisa.engine.vector)


class Lines(NamedTuple):
    """Where the lines of one tile lie in each operand."""

    bases: Sequence[Tensor]
    starts: Sequence[int]
    across: tuple[Axis, ...]
    deep: Axis

    @property
    def shape(self) -> tuple[int, int]:
        return math.prod(axis[0] for axis in self.across), self.deep[0]

    def _window(self, flat: Tensor, operand: int, offset: int, *levels: Sequence[int]) -> Tensor:
        return window(flat, self.bases[operand], self.starts[operand] + offset, levels)

    def _rows(self, flat: Tensor, operand: int, words: int) -> Iterator[tuple[slice, Tensor]]:
        """Yield parts of consecutive lines, and their places in HBM."""
        across = merged([[axis[1 + operand], axis[0]] for axis in self.across])
        for first, count in spans(words, TRANSFER_WORDS):
            inner = merged([[self.deep[1 + operand], self.deep[0]], [1, count]])
            yield slice(first, first + count), self._window(flat, operand, first, *across, *inner)

    def _strips(
        self, flat: Tensor, operand: int, side: Side
    ) -> Iterator[tuple[int, Tensor, Tensor, list[list[int]], int]]:
        """Yield pieces of strided lines, which cross the chip's edge an element to a partition.

        Each is its first element, its place in HBM, a tile for it in HBM's order, that tile's
        levels for the lines of one depth, and the stride between depths.
        """
        count, stride, words = side
        axes = [*self.across, self.deep]
        order = sorted(range(len(axes)), key=lambda at: axes[at][1 + operand])
        size, steps = words, [0] * len(axes)
        for at in order:
            steps[at], size = size, size * axes[at][0]
        inner = merged([*([axes[at][1 + operand], axes[at][0]] for at in order[::-1]), [1, words]])
        levels = [[step, axis[0]] for step, axis in zip(steps, self.across, strict=False)]
        for first, height in spans(count, PARTITIONS):
            place = self._window(flat, operand, first * stride, [stride, height], *inner)
            yield first, place, sbuf((height, size), nl.float32), levels, steps[-1]

    def load(self, source: Tensor, side: Side, width: int) -> Tensor:
        """Return a tile of the lines, each filled up to `width` words with zeros."""
        (count, stride, words), (rows, depth) = side, self.shape
        x_sb = sbuf((rows, depth, width), nl.float32)
        if count * words < width:
            clear(x_sb, count * words, width - count * words)
        if stride == words:
            for part, origin in self._rows(source, SOURCE, count * words):
                nisa.dma_copy(dst=x_sb[:, :, part], src=origin)
            return x_sb
        for first, place, strip_sb, levels, step in self._strips(source, SOURCE, side):
            nisa.dma_copy(dst=strip_sb, src=place)
            height = strip_sb.shape[0]
            for line in range(depth):
                turned_ps = psum((rows, words, height))
                for word in range(words):
                    turn(turned_ps[:, word, :], within(strip_sb, line * step + word, *levels))
                piece = within(x_sb, line * width + first * words, [1, words], [words, height])
                evict(piece, turned_ps)
        return x_sb

    def store(self, target: Tensor, side: Side, x_sb: Tensor) -> None:
        """Write the start of each line of a tile."""
        (count, stride, words), (rows, depth, width) = side, x_sb.shape
        if stride == words:
            for part, place in self._rows(target, TARGET, count * words):
                nisa.dma_copy(dst=place, src=x_sb[:, :, part])
            return
        for first, place, strip_sb, levels, step in self._strips(target, TARGET, side):
            height = strip_sb.shape[0]
            for line in range(depth):
                turned_ps = psum((height, words, rows))
                for word in range(words):
                    piece = within(x_sb, line * width + first * words + word, [words, height])
                    turn(turned_ps[:, word, :], piece)
                evict(within(strip_sb, line * step, [1, words], *levels), turned_ps)
            nisa.dma_copy(dst=place, src=strip_sb)

    def factors(self, table: Tensor, offset: int, count: int, pitch: int) -> tuple[Tensor, int]:
        """Load `count` table entries for every line; return them and their stride in depth.

        The table's rows are `pitch` apart. With 0, all lines have the same entries.
        """
        rows, depth = self.shape
        if not pitch:
            entries_sb = sbuf((rows, count), table.dtype)
            origin = table.ap(pattern=[[0, rows], [1, count]], offset=offset)
            nisa.dma_copy(dst=entries_sb, src=origin)
            return entries_sb, 0
        step = self.deep[1 + TABLE] * pitch
        depth = depth if step else 1
        entries_sb = sbuf((rows, depth * count), table.dtype)
        across = merged([[axis[1 + TABLE] * pitch, axis[0]] for axis in self.across])
        levels = [*across, *merged([[step, depth], [1, count]])]
        origin = window(table, self.bases[TABLE], self.starts[TABLE] * pitch + offset, levels)
        nisa.dma_copy(dst=entries_sb, src=origin)
        return entries_sb, count if step else 0


def this_cores_lines(bases: Tensor, boxes: Sequence[Box]) -> list[Lines]:
    """Return this core's tiles. `bases` holds each operand's run-time offset."""
    words = [load_word(bases, operand) for operand in (TARGET, SOURCE, TABLE)]
    tiles = [
        Lines(words, starts, across, deep)
        for first, loops, across, deep in boxes
        for starts in corners(loops, first)
    ]
    # Deep tiles come first, so dealing them in turn balances the cores better than halving.
    return [tile for hand in this_cores_share([tiles[::2], tiles[1::2]]) for tile in hand]


def load_matrix(table: Tensor, offset: int, shape: Sequence[int]) -> Tensor:
    """Return a dense block of a table, with its first axis across the partitions."""
    matrix_sb, pitch = sbuf(shape, table.dtype), math.prod(shape[1:])
    origin = table.ap(pattern=[[pitch, shape[0]], [1, pitch]], offset=offset)
    nisa.dma_copy(dst=matrix_sb, src=origin)
    return matrix_sb
