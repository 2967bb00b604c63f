"""Any sparse matrix times dense columns: gather rows of the operand, multiply, and scatter.

The matrix comes as *segments* of a few slots each: `indices` is [segment, slot], and `entries` is
[plane, segment, slot]. A partition takes `depth` segments at a time. How many there are of each
length is data, so one program serves every pattern of a size.

`params` is the first slot, the place of the first result, the first column in words, and then the
trips of each loop. `shape` is `depth`, the columns to do, and the columns of a whole row.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import nki
import nki.isa as nisa
import nki.language as nl

from ..._numbers import dots
from ..._tiles.basics import PARTITIONS, Tensor, sbuf, window
from ..._tiles.compute import compute
from ..._tiles.loops import add_words, load_row


def _constant(value: int) -> Tensor:
    constant_sb = sbuf((PARTITIONS, 1), nl.int32)
    nisa.memset(dst=constant_sb, value=value, engine=nisa.engine.vector)
    return constant_sb


class _Segments:
    """Walks through the segments of one launch, with the cores taking tiles in turn."""

    def __init__(
        self,
        buffers: Sequence[Tensor],
        kind: tuple[int, int],
        shape: tuple[int, int, int],
        pitch: int,
    ) -> None:
        source, self.indices, self.entries, self.params = buffers
        self.numbers, self.pitch = dots.Numbers(*kind), pitch
        self.dtype = nl.int32 if self.numbers.limbs else nl.float32
        self.source = source.view(self.dtype)
        self.depth, self.width, columns = shape
        self.run, self.row = self.width * self.numbers.words, columns * self.numbers.words
        self.slot_sb, self.place_sb, self.column_sb = (
            load_row(self.params, at, 1) for at in range(3)
        )
        self.row_sb = _constant(self.row)

    def offsets(self, rows: Tensor, base_sb: Tensor, count: int) -> Tensor:
        """Load `count` row numbers for each partition, as the offsets of their first columns."""
        offsets_sb, first = sbuf((PARTITIONS, count), nl.int32), nl.program_id(0) * PARTITIONS
        pattern = [[count, PARTITIONS], [1, count]]
        nisa.dma_copy(dst=offsets_sb, src=window(rows, base_sb[0:1, :], first * count, pattern))
        if self.row > 1:
            nisa.tensor_tensor(
                dst=offsets_sb,
                data1=offsets_sb,
                data2=self.row_sb.broadcast(1, count),
                op=nl.multiply,
                engine=nisa.engine.gpsimd,
            )
        if self.run < self.row:
            add_words(offsets_sb, offsets_sb, self.column_sb.broadcast(1, count))
        return offsets_sb

    def _sums(self, length: int) -> Tensor:
        numbers, depth, width, slots = self.numbers, self.depth, self.width, self.depth * length
        x_sb = sbuf((PARTITIONS, depth, length, width, numbers.words), self.dtype)
        rows = self.source.ap(
            pattern=[[1, PARTITIONS * slots], [1, self.run]],
            offset=0,
            vector_offset=self.offsets(self.indices, self.slot_sb, slots),
            indirect_dim=0,
        )
        nisa.dma_copy(dst=x_sb.reshape((PARTITIONS, slots, self.run)), src=rows)
        planes = numbers.entry_planes
        entries_sb = sbuf((PARTITIONS, planes, depth, length), nl.float32)
        pattern = [[slots, PARTITIONS], [self.pitch, planes], [1, slots]]
        first, floats = nl.program_id(0) * PARTITIONS * slots, self.entries.view(nl.float32)
        nisa.dma_copy(dst=entries_sb, src=window(floats, self.slot_sb[0:1, :], first, pattern))
        inputs = []
        for slot in range(length):
            inputs += [
                entries_sb[:, plane, :, slot : slot + 1].broadcast(2, width)
                for plane in range(planes)
            ]
            inputs += [x_sb[:, :, slot, :, word] for word in range(numbers.words)]
        sums_sb = sbuf((PARTITIONS, depth * width, numbers.words), self.dtype)
        outputs = [sums_sb[:, :, word] for word in range(numbers.words)]
        compute(dots.row_sum(numbers, False), *inputs, out=outputs)
        return sums_sb.reshape((PARTITIONS, depth, self.run))

    def loop(self, lengths: Sequence[int], store: Callable[[Tensor], None], stride: int) -> None:
        """Sum and `store` the segments of each length. Their places are `stride` apart."""
        segments = nl.num_programs(0) * PARTITIONS * self.depth

        def trip(length: int, _: Tensor) -> None:
            store(self._sums(length))
            add_words(self.slot_sb, self.slot_sb, _constant(segments * length))
            add_words(self.place_sb, self.place_sb, _constant(segments * stride))

        trips_sb = load_row(self.params, 3, len(lengths))
        for at, length in enumerate(lengths):
            trips = nisa.scalar_load(trips_sb[0:1, at : at + 1])
            nl.fori_loop(0, trips, functools.partial(trip, length))


@nki.jit
def shorten(
    work: Tensor,
    indices: Tensor,
    entries: Tensor,
    params: Tensor,
    kind: tuple[int, int],
    shape: tuple[int, int, int],
    pitch: int,
    length: int,
) -> Tensor:
    """Sum segments of long rows into further rows of `work`, which starts with the operand."""
    walk = _Segments((work, indices, entries, params), kind, shape, pitch)
    across = walk.depth * walk.row

    def store(sums_sb: Tensor) -> None:
        pattern = [[across, PARTITIONS], [walk.row, walk.depth], [1, walk.run]]
        first = nl.program_id(0) * PARTITIONS * across
        nisa.dma_copy(dst=window(walk.source, walk.place_sb[0:1, :], first, pattern), src=sums_sb)

    walk.loop((length,), store, walk.row)
    return work


@nki.jit
def finish(
    y: Tensor,
    work: Tensor,
    indices: Tensor,
    entries: Tensor,
    targets: Tensor,
    params: Tensor,
    kind: tuple[int, int],
    shape: tuple[int, int, int],
    pitch: int,
    lengths: tuple[int, ...],
) -> Tensor:
    """Sum each segment into the row of `y` that `targets` names. Padding names one far outside."""
    walk = _Segments((work, indices, entries, params), kind, shape, pitch)

    def store(sums_sb: Tensor) -> None:
        offsets_sb = walk.offsets(targets, walk.place_sb, walk.depth)
        for at in range(walk.depth):
            rows = y.view(walk.dtype).ap(
                pattern=[[1, PARTITIONS], [1, walk.run]],
                offset=0,
                vector_offset=offsets_sb[:, at : at + 1],
                indirect_dim=0,
            )
            nisa.dma_copy(dst=rows, src=sums_sb[:, at, :], oob_mode=nisa.oob_mode.skip)

    walk.loop(lengths, store, 1)
    return y
