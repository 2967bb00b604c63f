"""A banded matrix times dense columns, with no gather: each diagonal meets a shifted window.

`entries` is [diagonal, plane, row]. The operand is first spread into planes between two margins,
so that no window leaves its buffer and no element is taken apart twice.
"""

from __future__ import annotations

import nki
import nki.isa as nisa
import nki.language as nl

from ..._numbers import dots
from ..._tiles.basics import Tensor, sbuf
from ..._tiles.compute import compute
from ..._tiles.loops import Tile, Visit, block, load_row, sweep

_STAGE_WORDS = 2048


def _stage(
    staged: Tensor, x: Tensor, zeros_sb: Tensor, numbers: dots.Numbers, ends: tuple[int, int, int]
) -> None:
    """Fill each plane of `staged`: a margin, the operand and a margin, which have these `ends`."""
    (start, stop, length), planes, words = ends, numbers.operand_planes, numbers.words

    def place(tile: Tile, shift: int = 0) -> Tensor:
        return tile.window(staged, 1, [[length, planes], [1, tile.size[2]]], shift)

    def spread(tile: Tile) -> None:
        width = tile.size[2]
        raw_sb = sbuf((tile.height, width, words), x.dtype)
        planes_sb = sbuf((tile.height, planes, width), nl.float32)
        nisa.dma_copy(dst=raw_sb, src=tile.window(x, 0, [[1, width * words]]))
        inputs = [raw_sb[:, :, word] for word in range(words)]
        compute(dots.prepare(numbers), *inputs, out=[planes_sb[:, at, :] for at in range(planes)])
        nisa.dma_copy(dst=place(tile, start), src=planes_sb)

    def clear(tile: Tile) -> None:
        planes_sb = sbuf((tile.height, planes, tile.size[2]), nl.float32)
        nisa.memset(dst=planes_sb, value=0.0, engine=nisa.engine.vector)
        nisa.dma_copy(dst=place(tile), src=planes_sb)

    def over(count: int, body: Visit, cost: int, first: int = 0) -> None:
        shape, strides = (1, 1, count), [(0, 0, words), (0, 0, 1)]
        size = block(shape, _STAGE_WORDS // words)
        sweep(shape, size, strides, zeros_sb, body, cost, origin=(0, 0, first))

    over(stop - start, spread, 10 * planes)
    if numbers.limbs:  # Padding masks the first plane only.
        over(start, clear, 2)
        over(length - stop, clear, 2, stop)


@nki.jit
def multiply(
    y: Tensor,
    staged: Tensor,
    x: Tensor,
    entries: Tensor,
    starts: Tensor,
    kind: tuple[int, int],
    shape: tuple[int, int],
    ends: tuple[int, int, int],
    pitch: int,
    room: int,
    cost: int,
) -> Tensor:
    """Compute `y`, of `shape`, in blocks of `room` elements that take `cost` instructions.

    `starts` is two zeros, then where each diagonal's window begins in a plane of `staged`.
    """
    numbers, diagonals, columns = dots.Numbers(*kind), starts.shape[0] - 2, shape[1]
    words, each, planes = numbers.words, numbers.entry_planes, numbers.operand_planes
    dtype, floats = nl.int32 if numbers.limbs else nl.float32, staged.view(nl.float32)
    _stage(floats, x.view(dtype), load_row(starts, 0, 2), numbers, ends)
    if nl.num_programs(0) > 1:
        nisa.core_barrier(staged, cores=(0, 1))

    # Long sums free their operands term by term, so that the next tile can load into that room.
    together = 1 if numbers.limbs else diagonals

    def body(tile: Tile) -> None:
        height, (_, rows, width) = tile.height, tile.size
        inputs = []
        for diagonal in range(diagonals):
            if not diagonal % together:
                count = each * min(together, diagonals - diagonal)
                entries_sb, levels = (
                    sbuf((height, count, rows), nl.float32),
                    [[pitch, count], [1, rows]],
                )
                origin = tile.window(entries.view(nl.float32), 1, levels, diagonal * each * pitch)
                nisa.dma_copy(dst=entries_sb, src=origin)
            x_sb = sbuf((height, planes, rows, width), nl.float32)
            levels = [[ends[2], planes], [columns, rows], [1, width]]
            nisa.dma_copy(dst=x_sb, src=tile.window(floats, 2 + diagonal, levels))
            for plane in range(each):
                entry_sb = entries_sb[:, diagonal % together * each + plane, :]
                inputs.append(entry_sb.expand_dim(2).broadcast(2, width) if width > 1 else entry_sb)
            inputs += [
                x_sb[:, at, :, :] if width > 1 else x_sb[:, at, :, 0] for at in range(planes)
            ]
        y_sb = sbuf((height, rows * width, words), dtype)
        compute(dots.row_sum(numbers, True), *inputs, out=[y_sb[:, :, at] for at in range(words)])
        levels = [[columns * words, rows], [1, width * words]]
        nisa.dma_copy(dst=tile.window(y.view(dtype), 0, levels), src=y_sb)

    strides = [(0, columns * words, words), (0, 1, 0), *[(0, columns, 1)] * diagonals]
    space = (1, *shape)
    sweep(space, block(space, room), strides, load_row(starts, 0, len(strides)), body, cost)
    return y, staged
