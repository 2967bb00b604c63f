"""Visit a three-axis index space tile by tile, on both cores, in a program of bounded length.

A partition holds a block of the space, and the blocks of a tile follow each other along one axis.
A *stream* is anything that is linear in the index, usually an address: a run-time base plus
constant strides. Where unrolling would take too many instructions, a device loop moves the bases.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import nki.isa as nisa
import nki.language as nl

from .._numbers.graph import Float, Small
from .basics import PARTITIONS, Tensor, sbuf, window
from .compute import compute

Index = tuple[int, ...]

_UNROLLED = 2500  # Instructions per core for one sweep, which its ragged edges may exceed.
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
    """If so, `start` is that of the loop's first tile, and the bases make up the difference."""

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


def _digits(counts: Index, position: int, first: Float) -> list[Small]:
    """Return the index into `counts` that comes `position` places after the flat index `first`."""
    rest = (first + float(position)).nearest()
    digits: list[Small] = []
    for count in reversed(counts):
        whole = ((rest + (0.5 - count / 2)) * (1 / count)).nearest()
        digits.insert(0, rest - whole * count)
        rest = whole
    return digits


def _loop(tile: Tile, starts: Sequence[range], trips: int, batch: int, body: Visit) -> None:
    """Visit the first tiles of `starts` in one flat loop: nested ones may fail to compile."""
    cores, core, vector = nl.num_programs(0), nl.program_id(0), nisa.engine.vector
    lines = [(axis, line) for axis, line in enumerate(starts) if len(line) > 1]
    counts, streams = tuple(len(line) for _, line in lines), len(tile.strides)
    steps_sb, done_sb = (
        sbuf((PARTITIONS, len(lines), streams), nl.int32),
        sbuf((PARTITIONS, 1), nl.float32),
    )
    nisa.memset(dst=done_sb, value=0.0, engine=vector)
    for (at, (axis, line)), stream in itertools.product(enumerate(lines), range(streams)):
        step = line.step * tile.strides[stream][axis]
        nisa.memset(dst=steps_sb[:, at, stream : stream + 1], value=step, engine=vector)

    def moved(position: int) -> Tile:
        bases_sb = tile.bases_sb
        for at, digit_sb in enumerate(
            compute(functools.partial(_digits, counts, position), done_sb)
        ):
            shift_sb = sbuf(bases_sb.shape, nl.int32)
            nisa.tensor_tensor(
                dst=shift_sb,
                data1=steps_sb[:, at, :],
                data2=digit_sb.broadcast(1, streams),
                op=nl.multiply,
                engine=nisa.engine.gpsimd,
            )
            add_words(shift_sb, shift_sb, bases_sb)
            bases_sb = shift_sb
        return tile._replace(
            start=tuple(line[0] for line in starts), bases_sb=bases_sb, in_loop=True
        )

    def trip(_: Tensor) -> None:
        _visit([moved(position) for position in range(core, cores * batch, cores)], body)
        nisa.tensor_scalar(
            dst=done_sb, data=done_sb, op0=nl.add, operand0=float(cores * batch), engine=vector
        )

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
            tiles, looped = math.prod(map(len, starts)), 0
            share = tiles * height * math.prod(extent) / math.prod(shape)
            most = max(1, int(share * _UNROLLED / cost))
            if tiles > cores * max(2, most):
                batch = min(_BATCH, -(-most // 2))
                looped = tiles - tiles % (cores * batch)
                _loop(tile, starts, looped // (cores * batch), batch, body)
            rest = itertools.islice(itertools.product(*starts), looped, None)
            mine = [start for start in rest if next(turns) == core]
            _visit([tile._replace(start=start) for start in mine], body)
