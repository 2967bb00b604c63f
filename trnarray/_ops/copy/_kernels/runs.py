"""Fill, copy and rotate contiguous runs whose lengths are data.

Offsets and lengths are in units of 1, 2 or 4 bytes. Each core writes `half` units, one from the
start of a run and one up to its end. `half` is rounded up, so that many lengths share a program;
where the two parts overlap, both cores write the same bits.
"""

from __future__ import annotations

from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import PARTITIONS, Tensor, load_word, sbuf, spans, window
from ...._tiles.loops import Tile, add_words, block, load_row, sweep

UNITS = {1: nl.uint8, 2: nl.uint16, 4: nl.int32}

_ROW_BYTES = 16 << 10  # Per partition and transfer.
_PATTERN_WORDS = 4  # The widest element.


def _transfers(length: int, unit: int) -> list[tuple[int, int, int]]:
    """Return the offset, partitions and width of each transfer of a run."""
    width = min(_ROW_BYTES // unit, max(16, -(-length // (16 * PARTITIONS)) * 16))
    rows, rest = divmod(length, width)
    whole = [(row * width, height, width) for row, height in spans(rows, PARTITIONS)]
    return [*whole, (length - rest, 1, rest)] if rest else whole


@nki.jit
def fill(dst: Tensor, params: Tensor, unit: int, half: int) -> Tensor:
    """Repeat the four words that start `params`. Each core's offset follows them."""
    target, transfers = dst.view(UNITS[unit]), _transfers(half, unit)
    repeats = -(-transfers[0][2] * unit // (4 * _PATTERN_WORDS))
    words_sb = sbuf((PARTITIONS, repeats * _PATTERN_WORDS), nl.int32)
    pattern_sb = load_row(params, 0, _PATTERN_WORDS).expand_dim(1).broadcast(1, repeats)
    nisa.tensor_copy(dst=words_sb, src=pattern_sb, engine=nisa.engine.vector)
    to_sb, units_sb = load_word(params, 4 + nl.program_id(0)), words_sb.view(UNITS[unit])
    for offset, height, width in transfers:
        place = window(target, to_sb, offset, [[width, height], [1, width]])
        nisa.dma_copy(dst=place, src=units_sb[:height, :width])
    return dst


def _move(target: Tensor, source: Tensor, params: Tensor, first: int, half: int, unit: int) -> None:
    """Copy this core's part. From `first` on, `params` has each core's two offsets."""
    to_sb, at_sb = (load_word(params, first + 2 * nl.program_id(0) + i) for i in range(2))
    for offset, height, width in _transfers(half, unit):
        pattern = [[width, height], [1, width]]
        tile_sb = sbuf((height, width), UNITS[unit])
        nisa.dma_copy(dst=tile_sb, src=window(source, at_sb, offset, pattern))
        nisa.dma_copy(dst=window(target, to_sb, offset, pattern), src=tile_sb)


@nki.jit
def copy(dst: Tensor, src: Tensor, params: Tensor, unit: int, half: int) -> Tensor:
    """Copy one run."""
    _move(dst.view(UNITS[unit]), src.view(UNITS[unit]), params, 0, half, unit)
    return dst


@nki.jit
def rotate(dst: Tensor, src: Tensor, params: Tensor, unit: int, half: int) -> Tensor:
    """Lay a run down twice in a row and copy it from there, so that the shift is only an offset."""
    dtype: Any = UNITS[unit]
    twice = nl.ndarray((4 * half,), dtype=dtype, buffer=nl.shared_hbm)
    _move(twice, src.view(dtype), params, 0, half, unit)
    _move(twice, src.view(dtype), params, 4, half, unit)
    nisa.core_barrier(data=twice, cores=(0, 1))
    _move(dst.view(dtype), twice, params, 8, half, unit)
    return dst


@nki.jit
def count(dst: Tensor, params: Tensor) -> Tensor:
    """Fill a whole buffer with the int64 values 0, 1, 2 and so on. `params` is two zeros."""
    shape = (1, 1, dst.shape[0] // 2)
    size = block(shape, 2048)
    local_sb = sbuf((PARTITIONS, size[2]), nl.int32)
    nisa.iota(dst=local_sb, pattern=[[1, size[2]]])

    def body(tile: Tile) -> None:
        height, width = tile.height, tile.size[2]
        words_sb = sbuf((height, width, 2), nl.int32)
        nisa.memset(dst=words_sb[:, :, 1], value=0, engine=nisa.engine.vector)
        add_words(words_sb[:, :, 0], local_sb[:height, :width], tile.firsts(1).broadcast(1, width))
        nisa.dma_copy(dst=tile.window(dst, 0, [[1, 2 * width]]), src=words_sb)

    sweep(shape, size, [(0, 0, 2), (0, 0, 1)], load_row(params, 0, 2), body, 5)
    return dst
