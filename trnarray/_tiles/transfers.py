"""Move one tile of a strided view between HBM and SBUF, bit for bit."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import nki.isa as nisa
import nki.language as nl

from .basics import BANK, PARTITIONS, Tensor, psum, sbuf, spans, window
from .compute import DTYPES
from .loops import add_words, merged
from .views import View, arrangement, framed, is_reversed, is_turned, margins

_MIN_STORED_RUN = 128  # Shorter runs are packed first, which saves descriptors.


def _dense(counts: Sequence[int], parts: int) -> list[int]:
    return [parts * math.prod(counts[at + 1 :]) for at in range(len(counts))]


def _vector_copy(dst: Tensor, src: Tensor) -> Tensor:
    nisa.tensor_copy(dst=dst, src=src, engine=nisa.engine.vector)
    return dst


class Loaded:
    """Units in SBUF, with the stride of each free level."""

    def __init__(
        self, tile_sb: Tensor, shape: Sequence[int], strides: Sequence[int], parts: int
    ) -> None:
        self.tile_sb, self.shape, self.strides, self.parts = tile_sb, shape, strides, parts

    def grid(self, first: int) -> Tensor:
        """Return one unit of each element, as (partitions, rows, width), from `first` on."""
        height, *counts = self.shape
        outer, inner = (0, 1) if self.strides[0] >= self.strides[1] else (1, 0)
        pitch, step = self.strides[outer] or 1, self.strides[inner]
        lines, length = (counts[at] if self.strides[at] else 1 for at in (outer, inner))
        grid_sb = self.tile_sb[:, first : first + lines * pitch].reshape((height, lines, pitch))
        grid_sb = grid_sb[:, :, : (length - 1) * step + 1 : step or 1]
        grid_sb = grid_sb.permute((0, 2, 1)) if outer else grid_sb
        for level, count in enumerate(counts, 1):
            if grid_sb.shape[level] < count:
                grid_sb = grid_sb.broadcast(level, count)
        return grid_sb

    def elements(self, first: int, may_share: bool) -> Tensor:
        """Return a (partitions, elements, parts) tile, from unit `first` on."""
        (height, *counts), size = self.shape, math.prod(self.shape[1:])
        levels = merged([*zip(self.strides, counts, strict=True), (1, self.parts)])
        if may_share and levels == [[1, size * self.parts]]:
            units_sb = self.tile_sb[:, first : first + size * self.parts]
            return units_sb.reshape((height, size, self.parts))
        elements_sb = sbuf((height, size, self.parts), self.tile_sb.dtype)
        for part in range(self.parts):
            _vector_copy(elements_sb[:, :, part], self.grid(first + part))
        return elements_sb

    def in_order(self) -> Tensor:
        """Return all the units in the order of the levels, as a store takes them."""
        height, *counts = self.shape
        levels = merged([*zip(self.strides, counts, strict=True), (1, self.parts)])
        units_sb = self.tile_sb.ap(pattern=[[self.tile_sb.shape[1], height], *levels])
        step, run = levels[-1]
        if step == 1 and (len(levels) == 1 or run >= _MIN_STORED_RUN):
            return units_sb
        return _vector_copy(
            sbuf((height, math.prod(counts) * self.parts), units_sb.dtype), units_sb
        )


class Stream:
    """The transfers of one view in the tiles of one shape. It may load them all to `one_place`."""

    def __init__(
        self, buffers: Sequence[Tensor], view: View, shape: Sequence[int], one_place: bool = False
    ) -> None:
        self.view, self.shape = view, tuple(shape)
        self._room = functools.cache(sbuf) if one_place else sbuf
        self.flat = buffers[view.buffer].view(DTYPES[view.dtype])
        if view.ramp is not None:
            self._ramp_sb = sbuf((shape[0], 1), nl.int32)
            ramp = buffers[-1].ap(pattern=[[1, shape[0]], [1, 1]], offset=view.ramp)
            nisa.dma_copy(dst=self._ramp_sb, src=ramp)
        if view.taps and is_reversed(view):
            self._indices_sb = self._reversal()

    def _reversal(self) -> Tensor:
        """Return gather indices that put loaded units in order."""
        (height, *counts), parts = self.shape, self.view.parts
        loaded = arrangement(self.shape, self.view).strides
        steps = [-n if s < 0 else n for n, s in zip(loaded, self.view.strides[1:], strict=True)]
        levels = list(zip(steps, counts, strict=True))
        indices_sb = sbuf((height, math.prod(counts) * parts), nl.uint32)
        nisa.iota(
            dst=indices_sb.view(nl.int32),
            pattern=merged([*levels, (1, parts)]),
            offset=-sum((count - 1) * step for step, count in levels if step < 0),
        )
        return indices_sb

    def _place(self, base_sb: Tensor, levels: Sequence[Sequence[int]], at: int = 0) -> Tensor:
        """Return a tile in HBM. `base_sb` has its offset in every partition that needs it."""
        height = self.shape[0]
        if self.view.ramp is None:
            return window(self.flat, base_sb[:1, :], at, [[self.view.strides[0], height], *levels])
        starts_sb = sbuf((height, 1), nl.int32)
        add_words(starts_sb, self._ramp_sb, base_sb)
        pattern = [[math.prod(count for _, count in levels), height], *map(list, levels)]
        return self.flat.ap(pattern=pattern, offset=at, vector_offset=starts_sb, indirect_dim=0)

    def store(self, base_sb: Tensor, units_sb: Tensor) -> None:
        """Write units that are in the order of the levels."""
        levels = zip(self.view.strides[1:], self.shape[1:], strict=True)
        place = self._place(base_sb, merged([*levels, (1, self.view.parts)]))
        nisa.dma_copy(dst=place, src=units_sb)

    def load(self, base_sb: Tensor) -> Callable[[], Loaded]:
        """Start a load from the tile's lowest offset. What it returns does the rest."""
        if is_turned(self.shape, self.view):
            return self._load_turned(base_sb[:1, :])
        shape, parts = framed(self.shape, self.view), self.view.parts
        (height, *counts), starts = shape, self.view.within()
        pattern, strides, size = arrangement(self.shape, self.view)
        # `Loaded.grid` slices whole lines, of which the last may reach past the load.
        lines = max(step * count for step, count in zip(strides, counts, strict=True))
        spare = max(starts) - min(starts) + parts - 1
        tile_sb = self._room((height, max(size, lines + spare)), self.flat.dtype)
        self._load_between_margins(tile_sb, base_sb, pattern, size)
        if not is_reversed(self.view):
            return lambda: Loaded(tile_sb, shape, strides, parts)

        def gathered() -> Loaded:
            result = self._new(tile_sb.dtype)
            ordered_sb = result.tile_sb[:, : self._indices_sb.shape[1]]
            nisa.nc_n_gather(dst=ordered_sb, data=tile_sb[:, :size], indices=self._indices_sb)
            return result

        return gathered

    def _load_between_margins(
        self, tile_sb: Tensor, base_sb: Tensor, pattern: list[list[int]], size: int
    ) -> None:
        """The corners of a frame may lie outside the buffer. No result depends on them."""
        (before, after), run = margins(self.view), pattern[-1][1]
        for first, count in ((0, before), (size - after, after)):
            if count:
                nisa.memset(
                    dst=tile_sb[:, first : first + count], value=0, engine=nisa.engine.vector
                )
        if run == size or not (before or after):
            pieces = [(before, 0, [*pattern[:-1], [1, run - before - after]])]
        else:
            (across, rows), _ = pattern
            first, stop = int(before > 0), rows - (after > 0)
            pieces = [(before, 0, [[1, run - before]])] * first
            whole = [[across, stop - first], [1, run]]
            pieces += [(first * run, first * across - before, whole)] * (stop > first)
            pieces += [(stop * run, stop * across - before, [[1, run - after]])] * (after > 0)
        for to, at, levels in pieces:
            units_sb = tile_sb[:, to : to + math.prod(count for _, count in levels)]
            nisa.dma_copy(dst=units_sb, src=self._place(base_sb, levels, at))

    def _new(self, dtype: Tensor) -> Loaded:
        (height, *counts), parts = self.shape, self.view.parts
        steps = zip(_dense(counts, parts), counts, strict=True)
        tile_sb = sbuf((height, (math.prod(counts) + 1) * parts - 1), dtype)
        return Loaded(tile_sb, self.shape, [step * (count > 1) for step, count in steps], parts)

    def _load_turned(self, base_sb: Tensor) -> Callable[[], Loaded]:
        """Load lines of memory along the partitions, and have the Tensor Engine transpose them.

        It moves floats bit for bit on trn2, so units pass as floats. Bytes go as bfloat16, which
        holds them all.
        """
        (height, *_, rows, width), parts, step = self.shape, self.view.parts, self.view.strides[-1]
        line, is_bytes = height * rows * parts, self.view.unit == 1
        floats = nl.float32 if self.view.unit == 4 else nl.bfloat16
        moved = self.flat.dtype if is_bytes else floats
        (whole, rest), strips = divmod(width, PARTITIONS), []
        for first, count, blocks in ((0, PARTITIONS, whole), (width - rest, rest, 1)):
            if count and blocks:
                strips.append(self._room((count, blocks, line), self.flat.dtype))
                pattern = [[step, count], [PARTITIONS * step, blocks], [1, line]]
                nisa.dma_copy(dst=strips[-1], src=window(self.flat, base_sb, first * step, pattern))

        def turned() -> Loaded:
            cast = [
                _vector_copy(sbuf(x.shape, floats), x) if is_bytes else x.view(floats)
                for x in strips
            ]
            blocks = [x[:, at, :] for x in cast for at in range(x.shape[1])]
            result = self._new(self.flat.dtype)
            out_sb = result.tile_sb[:, : rows * width * parts].view(moved)
            out_sb = out_sb.reshape((height, rows, width, parts))
            for row, part in itertools.product(range(rows), range(parts)):
                for first, length in spans(width, BANK):
                    turned_ps = psum((height, length), floats)
                    for at, count in spans(length, PARTITIONS):
                        block_sb = blocks[(first + at) // PARTITIONS]
                        nisa.nc_transpose(
                            dst=turned_ps[:, at : at + count],
                            data=block_sb[:, row * parts + part :: rows * parts],
                            engine=nisa.engine.tensor,
                        )
                    nisa.tensor_copy(
                        dst=out_sb[:, row, first : first + length, part],
                        src=turned_ps,
                        engine=nisa.engine.vector,
                    )
            return result

        return turned
