"""Visit a three-axis index space tile by tile, on both cores, in a program of bounded length.

A partition holds a block of the space, and the blocks of a tile follow each other along one axis.
A *stream* is anything that is linear in the index, usually an address: a run-time base plus
constant strides. Where unrolling would take too many instructions, a device loop moves the bases.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import nki.isa as nisa
import nki.language as nl

from .tiles import PARTITIONS, Tensor, sbuf, window

Index = tuple[int, ...]

_UNROLLED = 2500  # Instructions per core for one run of equal tiles.
_BATCH = 8  # Tiles per core in one trip of a device loop: only within a trip do engines overlap.
_SHORTEST = 64  # An instruction on fewer elements takes no less time.


class Tile(NamedTuple):
    """`height` blocks of `size`, from `start` on, one after another along the axis `along`."""

    along: int
    height: int
    size: Index
    start: Index
    strides: Sequence[Index]
    bases_sb: Tensor
    in_loop: bool = False
    """If so, `start` holds for the first trip, and the bases make up the difference."""

    def offset(self, stream: int) -> int:
        """Return the constant part of a stream at the tile's first element."""
        return sum(i * step for i, step in zip(self.start, self.strides[stream], strict=True))

    def pitch(self, stream: int) -> int:
        """Return how a stream grows from one partition to the next."""
        return self.size[self.along] * self.strides[stream][self.along]

    def levels(self, stream: int) -> list[list[int]]:
        """Return the [stride, count] levels of a stream within one partition."""
        return [list(level) for level in zip(self.strides[stream], self.size, strict=True)]

    def window(
        self, flat: Tensor, stream: int, levels: Sequence[Sequence[int]] = (), shift: int = 0
    ) -> Tensor:
        """Return the tile's part of an HBM tensor, with other `levels` if these are given."""
        pattern = [[self.pitch(stream), self.height], *merged(levels or self.levels(stream))]
        base_sb = self.bases_sb[0:1, stream : stream + 1]
        return window(flat, base_sb, self.offset(stream) + shift, pattern)

    def firsts(self, stream: int) -> Tensor:
        """Return a stream's exact value at the first element of each partition."""
        firsts_sb = sbuf((self.height, 1), nl.int32)
        nisa.iota(
            dst=firsts_sb,
            pattern=[[0, 1]],
            offset=self.offset(stream),
            channel_multiplier=self.pitch(stream),
        )
        add_words(firsts_sb, firsts_sb, self.bases_sb[: self.height, stream : stream + 1])
        return firsts_sb


def add_words(dst: Tensor, left: Tensor, right: Tensor) -> None:
    """Add int32 tiles exactly, which only GpSimd does."""
    nisa.tensor_tensor(dst=dst, data1=left, data2=right, op=nl.add, engine=nisa.engine.gpsimd)


def merged(levels: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return the fewest [stride, count] levels that visit the same elements in the same order."""
    result: list[list[int]] = []
    for stride, count in levels:
        if count > 1 and result and result[-1][0] == stride * count:
            result[-1] = [stride, result[-1][1] * count]
        elif count > 1:
            result.append([stride, count])
    return result or [[1, 1]]


def load_row(words: Tensor, first: int, count: int) -> Tensor:
    """Return `count` words of an HBM buffer in every partition."""
    row_sb = sbuf((PARTITIONS, count), nl.int32)
    nisa.dma_copy(dst=row_sb, src=words.ap(pattern=[[0, PARTITIONS], [1, count]], offset=first))
    return row_sb


def block(shape: Index, room: int, weight: int = 1) -> Index:
    """Return the block for one partition: at most `room` elements, where an index has `weight`."""
    lanes = PARTITIONS * nl.num_programs(0)
    room = max(1, min(room, max(_SHORTEST, -(-math.prod(shape) * weight // lanes))) // weight)
    size: list[int] = []
    for length in reversed(shape):
        most = min(length, room)
        # A ragged edge is traced on its own, so an even division makes a shorter program.
        size.insert(0, next((n for n in range(most, most * 3 // 4, -1) if not length % n), most))
        room //= size[0]
    return tuple(size)


def _pieces(length: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Yield the start, size and count of the whole pieces of `length`, and of the rest."""
    whole, rest = divmod(length, size)
    if whole:
        yield 0, size, whole
    if rest:
        yield length - rest, rest, 1


Visit = Callable[[Tile], Callable[[], None] | None]
"""It may only start its loads and return the rest, which then follows the next tile's loads."""


def _visit(tiles: Sequence[Tile], body: Visit) -> None:
    pending = None
    for tile in (*tiles, None):
        following = body(tile) if tile else None
        if pending:
            pending()
        pending = following


def _loop(tile: Tile, axis: int, step: int, trips: int, batch: int, body: Visit) -> None:
    cores, core = nl.num_programs(0), nl.program_id(0)
    bases_sb, steps_sb = (sbuf(tile.bases_sb.shape, nl.int32) for _ in range(2))
    nisa.tensor_copy(dst=bases_sb, src=tile.bases_sb, engine=nisa.engine.vector)
    for stream, strides in enumerate(tile.strides):
        value = cores * batch * step * strides[axis]
        nisa.memset(dst=steps_sb[:, stream : stream + 1], value=value, engine=nisa.engine.vector)

    def trip(_: Tensor) -> None:
        starts = (
            tuple(i + position * step * (at == axis) for at, i in enumerate(tile.start))
            for position in range(core, cores * batch, cores)
        )
        _visit([tile._replace(start=s, bases_sb=bases_sb, in_loop=True) for s in starts], body)
        add_words(bases_sb, bases_sb, steps_sb)

    nl.fori_loop(0, trips, trip)


def sweep(
    shape: Index,
    size: Index,
    strides: Sequence[Index],
    bases_sb: Tensor,
    body: Visit,
    cost: int,
    *,
    origin: Index = (0, 0, 0),
    along: int | None = None,
) -> None:
    """Call `body`, of about `cost` instructions, on this core's tiles of `shape` from `origin`.

    `bases_sb` has a column for each stream. Partitions run `along` the axis with the most blocks.
    """
    cores, core = nl.num_programs(0), nl.program_id(0)
    turns = itertools.cycle(range(cores))
    for region in itertools.product(*map(_pieces, shape, size)):
        corner, extent, blocks = zip(*region, strict=True)
        axis = blocks.index(max(blocks)) if along is None else along
        for first, height, count in _pieces(blocks[axis], PARTITIONS):
            starts = [
                range(o + c, o + c + n * e, e)
                for o, c, e, n in zip(origin, corner, extent, blocks, strict=True)
            ]
            starts[axis] = starts[axis][first::height][:count]
            tile = Tile(axis, height, extent, origin, strides, bases_sb)
            if math.prod(map(len, starts)) * cost > cores * _UNROLLED:
                longest = max(range(len(starts)), key=lambda at: len(starts[at]))
                line = starts[longest]
                others = [r[:1] if at == longest else r for at, r in enumerate(starts)]
                batch = max(1, min(_BATCH, _UNROLLED // (cost * math.prod(map(len, others)))))
                trips = len(line) // (cores * batch)
                for start in itertools.product(*others) if trips else ():
                    _loop(tile._replace(start=start), longest, line.step, trips, batch, body)
                starts[longest] = line[trips * cores * batch :]
            mine = [start for start in itertools.product(*starts) if next(turns) == core]
            _visit([tile._replace(start=start) for start in mine], body)
