"""Cut the rows of a matrix into planes of float16, whose products the Tensor Engine sums exactly.

`_ops/wide_product/scheme.py` says what the planes are. They are stored block by block, as
lines that have an element of each of the `pitch` rows; `plane_steps` gives their order. A block is
128 steps of the inner axis, padded with zeros, or all of a shorter one.

Rows lie along partitions. A tile has `height` partitions with `fold` consecutive rows in each, so
that short rows still make long instructions. `bases` holds the run-time offset of the source,
and the first row.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import (
    BANK,
    PARTITIONS,
    Tensor,
    load_word,
    psum,
    psum_slots,
    sbuf,
    spans,
    window,
)
from ...._tiles.launches import plane_steps
from ...._tiles.steps import filled, folded, fused, mapped, pair, plus, step, two_sum
from .wide_loops import in_step, sweep

_RESIDENT = 4096  # Rows up to this length stay in SBUF between the passes over them.
_LEADING_NORM = 118.0**2 * 128  # The squared norm of a block of leading digits, before rounding.
_NOT_FINITE = 20_000.0  # Added to the scale of a row that holds an infinity or a NaN.
_ONE = float(1 << 23)  # One step of a float32's exponent field.


_Pass = Callable[..., Callable[[], object] | None]
"""Works on one chunk of a tile. It may return more work, to follow the other chunks'."""


class _Source(NamedTuple):
    """A stack of matrices. Strides and `size`, an element's, are in units of the loaded dtype."""

    batch: int
    rows: int
    depth: int
    batch_stride: int
    row_stride: int
    depth_stride: int
    size: int

    @property
    def is_turned(self) -> bool:
        return self.depth > 1 and self.depth_stride != self.size


class _Tile(NamedTuple):
    """Rows from `first`, which are part of one matrix or all of several."""

    first: int
    offset: int
    matrices: int
    height: int
    fold: int


def _tiles(source: _Source, fold: int) -> Iterator[_Tile]:
    whole = source.batch > 1 and source.rows <= PARTITIONS and source.is_turned
    unit = source.rows if whole else 1
    stacks, count = (1, source.batch) if whole else (source.batch, source.rows)
    stride, full = source.batch_stride if whole else source.row_stride, PARTITIONS // unit
    for stack in range(stacks):
        done = 0
        while done < count:
            units = min(full, count - done)
            each = min(fold, (count - done) // units)
            first, offset = stack * count + done * unit, stack * source.batch_stride + done * stride
            yield _Tile(first, offset, units * each if whole else 1, units * unit, each)
            done += units * each


def _load(
    src: Tensor, base_sb: Tensor, source: _Source, tile: _Tile, start: int, padded: int, valid: int
) -> Tensor:
    """Return [height, fold, padded, size], of which `valid` steps from `start` are elements."""
    height, fold, size = tile.height, tile.fold, source.size
    shape = (height, fold, padded, size)
    raw_sb = sbuf(shape, src.dtype) if valid == padded else filled(shape, 0, src.dtype)
    offset = tile.offset + start * source.depth_stride
    if not source.is_turned:
        pattern = [[fold * source.row_stride, height], [source.row_stride, fold], [1, valid * size]]
        nisa.dma_copy(dst=raw_sb[:, :, :valid, :], src=window(src, base_sb, offset, pattern))
        return raw_sb

    # The Tensor Engine transposes float32 bit for bit on trn2, so the words pass as floats.
    strips = []
    for k, count in spans(valid, PARTITIONS):
        strip_sb = sbuf((count, height, fold, size), src.dtype)
        pattern = [
            [source.depth_stride, count],
            [source.batch_stride, tile.matrices],
            [1, height * fold * size // tile.matrices],
        ]
        origin = window(src, base_sb, offset + k * source.depth_stride, pattern)
        nisa.dma_copy(dst=strip_sb, src=origin)
        strips.append((k, count, strip_sb.view(nl.float32)))
    banks: list[tuple[int, list[tuple[int, int, Tensor, int]]]] = []
    end = -1
    for row in range(fold):
        for k, count, strip_sb in strips:
            at = row * padded + k
            if at != end or at + count - banks[-1][0] > BANK:
                banks.append((at, []))
            banks[-1][1].append((at - banks[-1][0], count, strip_sb, row))
            end = at + count
    flat_sb = raw_sb.view(nl.float32).reshape((height, fold * padded, size))
    for first, pieces in banks:
        length = sum(piece[1] for piece in pieces)
        for word in range(size):
            turned_ps = psum((height, length))
            for at, count, strip_sb, row in pieces:
                nisa.nc_transpose(
                    dst=turned_ps[:, at : at + count],
                    data=strip_sb[:, :, row, word],
                    engine=nisa.engine.tensor,
                )
            nisa.tensor_copy(
                dst=flat_sb[:, first : first + length, word],
                src=turned_ps,
                engine=nisa.engine.scalar,
            )
    return raw_sb


class _Fields:
    """The words of a tile of float64, and what more than one pass needs of them."""

    def __init__(self, raw_sb: Tensor) -> None:
        self.height, self.fold, padded, size = raw_sb.shape
        self.length = padded * size // 2
        count = self.fold * self.length
        words_sb = raw_sb.reshape((self.height, count, 2))
        halves_sb = words_sb.view(nl.uint16)
        self.high, self.low = words_sb[:, :, 1], words_sb.view(nl.uint32)[:, :, 0]
        self.low_half, self.middle_half, self.top_half = (halves_sb[:, :, at] for at in (0, 1, 3))

    @functools.cached_property
    def exponent(self) -> Tensor:
        return step(self.top_half, nl.right_shift, 4, nl.bitwise_and, 0x7FF, into=nl.uint16)

    @functools.cached_property
    def magnitude(self) -> Tensor:
        return step(self.high, nl.bitwise_and, 0x7FFFFFFF, into=nl.int32)

    def by_row(self, tile_sb: Tensor) -> Tensor:
        return tile_sb.reshape((self.height, self.fold, self.length))

    def along(self, per_row_sb: Tensor) -> Tensor:
        return per_row_sb.reshape((self.height, self.fold, 1)).broadcast(2, self.length)


def _scales(visit: Callable[[_Pass], None], tile: _Tile, block: int) -> Tensor:
    """Return the biased exponent of the unit of each row's leading digits.

    It is the finest at which no block's leading digits have a root mean square above 119.
    """
    shape = (tile.height, tile.fold)
    top_sb, norm_sb = filled(shape, 0.0), filled(shape, 0.0)

    def find_top(x: _Fields, *_: Any) -> None:
        pair(top_sb, nl.maximum, folded(x.by_row(x.exponent), nl.maximum), top_sb)

    def find_norm(x: _Fields, *_: Any) -> Callable[[], object]:
        # Moved 3 bits up, a high word is the float32 of the same value, over the row's top power.
        below = fused(x.along(top_sb), nl.multiply, -(2.0**20), nl.add, x.by_row(x.magnitude))
        ratio = mapped(below, 8.0, 127 * _ONE, nl.uint32).view(nl.float32)
        squares = mapped(ratio, op=nl.square).reshape((x.height, x.fold * x.length // block, block))

        def add_up() -> None:
            norms = folded(squares, nl.add).reshape((*shape, x.length // block))
            pair(norm_sb, nl.maximum, folded(norms, nl.maximum), norm_sb)

        return add_up

    visit(find_top)
    visit(find_norm)
    share = step(norm_sb, nl.multiply, 1 / _LEADING_NORM).view(nl.int32)
    # Half of the share's binary exponent, rounded so that the scaled norm stays below the bound.
    exponent = step(share, nl.right_shift, 23, into=nl.int32)
    shift = step(exponent, nl.multiply, -0.5, nl.add, 62.75, into=nl.int32)
    flag = step(top_sb, nl.equal, 2047.0, nl.multiply, _NOT_FINITE)
    return pair(pair(top_sb, nl.subtract, shift), nl.add, flag)


def _float_planes(
    x: _Fields, scales_sb: Tensor, planes: Sequence[Tensor], digits: int, rests: int
) -> None:
    """Write the digits, the last `rests` remainders in two planes each, and any magnitudes.

    The order gives the Vector Engine other work while it waits for each `mapped`.
    """
    sign = mapped(x.high, bias=0.5, op=nl.sign)
    power = fused(x.by_row(x.exponent), nl.maximum, 1.0, nl.subtract, x.along(scales_sb))
    weight = mapped(power, _ONE, (127 - 20) * _ONE, nl.uint32).view(nl.float32)
    leading = step(x.high, nl.bitwise_and, 0xFFFFF, nl.bitwise_or, 1 << 20, into=nl.int32)
    leading = pair(leading, nl.minimum, x.magnitude)  # A subnormal has no implicit bit.
    weight = pair(weight, nl.multiply, sign)
    # The scaled value is high + middle + low, of 21, 16 and 16 bits.
    high = pair(leading, nl.multiply, weight)
    middle = fused(x.middle_half, nl.multiply, 2.0**-16, nl.multiply, weight)
    both = mapped(pair(high, nl.add, middle), 256.0, into=nl.int32)
    low = fused(x.low_half, nl.multiply, 2.0**-32, nl.multiply, weight)
    if len(planes) > digits + 2 * rests:
        # The floor tells a sum of no terms from a sum of tiny ones.
        any_bits, size = pair(leading, nl.add, x.low), mapped(high, op=nl.abs)
        fused(any_bits, nl.minimum, 2.0**-55, nl.maximum, size, planes[-1].view(nl.bfloat16))

    for digit in range(0, digits, 2):
        current, upper = both, mapped(both, 1 / 256, into=nl.int32)
        high = plus(current, -(256.0 ** -(digit + 1)), high)
        if digit == digits - 2:
            rest = pair(pair(high, nl.add, middle), nl.add, low)
        else:
            if digit:
                high, middle = two_sum(high, middle)
                middle, low = two_sum(middle, low)
            near = pair(high, nl.add, middle)
            if not digit and digits > 4:  # A remainder has room for `low`; a later digit has not.
                near = pair(near, nl.add, low)
            both = mapped(near, 256.0 ** (digit + 3), into=nl.int32)
        mapped(upper, into=planes[digit])
        plus(upper, -256.0, current, planes[digit + 1])

    remainders = [rest]
    for digit in range(digits - 1, digits - rests, -1):
        remainders.append(plus(planes[digit], 256.0**-digit, remainders[-1]))
    # They are scaled up, so that float16's subnormals never matter.
    gains = [256.0**n * (256 if n and rests > 1 else 16) for n in range(digits, digits - rests, -1)]
    for index, rest in enumerate(remainders):
        mapped(rest, gains[index], into=planes[digits + 2 * index])
    for index, rest in enumerate(remainders):
        upper, lower = planes[digits + 2 * index : digits + 2 * index + 2]
        fused(rest, nl.multiply, gains[index], nl.subtract, upper, lower)


def _as_real_rows(planes_sb: Tensor, signed: int) -> tuple[Tensor, Tensor]:
    """Return (re, -im) and (im, re), whose products with (re, im) are a complex one's two parts."""
    height, blocks, count, block = planes_sb.shape
    swapped_sb = sbuf(planes_sb.shape, planes_sb.dtype)
    old, new = (t.reshape((height, blocks, count * block // 2, 2)) for t in (planes_sb, swapped_sb))
    for side in range(2):
        nisa.tensor_copy(
            dst=new[:, :, :, side], src=old[:, :, :, 1 - side], engine=nisa.engine.vector
        )
    imaginary = old[:, :, : signed * block // 2, 1]
    mapped(imaginary, -1.0, into=imaginary)
    return planes_sb, swapped_sb


def _padded(depth: int) -> tuple[int, int]:
    """Return the length of a block, and of a row of whole blocks."""
    block = min(depth, PARTITIONS)
    return block, -(-depth // block) * block


def _store(
    dst: Tensor, base_sb: Tensor, line: int, pitch: int, tile: _Tile, copies: Sequence[Tensor]
) -> None:
    """Transpose planes [height, fold * blocks, count, block], and store them from `line` on.

    The product then needs no transposing load, which the compiler may refuse at a run-time offset.
    """
    height, _, count, block = copies[0].shape
    flat = [x.reshape((height, tile.fold, x.shape[1] // tile.fold * count * block)) for x in copies]
    rows = [x[:, row, :] for row in range(tile.fold) for x in flat]
    whole, rest = divmod(flat[0].shape[2], PARTITIONS)
    for first, strips, lines in ((0, whole, PARTITIONS), (whole * PARTITIONS, 1, rest)):
        if not strips * lines:
            continue
        out_sb = sbuf((lines, strips, height, len(rows)), nl.float16)
        pieces = [
            [x[:, first + strip * PARTITIONS :][:, :lines] for strip in range(strips)] for x in rows
        ]
        if strips >= len(rows):
            for row, sources in enumerate(pieces):
                _turn(out_sb[:, :, :, row], sources)
        else:
            for strip in range(strips):
                _turn(out_sb[:, strip, :, :].permute((0, 2, 1)), [row[strip] for row in pieces])
        if plane_steps(block, count)[0] > 1:
            levels = [[count, lines], [count * block, strips // count], [1, count]]
        else:
            levels = [[1, lines], [PARTITIONS, strips]]
        pattern = [*([step * pitch, n] for step, n in levels), [1, height * len(rows)]]
        offset = (line + first) * pitch + tile.first * len(copies)
        nisa.dma_copy(dst=window(dst, base_sb, offset, pattern), src=out_sb)


def _turn(dst: Tensor, sources: Sequence[Tensor]) -> None:
    """Write the transpose of each source to `dst[:, source, :]`, a PSUM bank at a time."""
    lines, _, height = dst.shape
    for first, number in spans(len(sources), 2 * BANK // (height + height % 2)):
        turned_ps = psum_slots((lines, number, height), nl.float16)
        for slot, source in enumerate(sources[first : first + number]):
            nisa.nc_transpose(dst=turned_ps[:, slot, :], data=source, engine=nisa.engine.tensor)
        share = dst[:, first : first + number, :]
        nisa.tensor_copy(dst=share, src=turned_ps, engine=nisa.engine.scalar)


@nki.jit
def floats(
    planes: Tensor,
    scales: Tensor,
    src: Tensor,
    bases: Tensor,
    layout: tuple[int, ...],
    pitch: int,
    width: int,
    fold: int,
    digits: int,
    rests: int,
    count: int,
    copies: int,
) -> tuple[Tensor, Tensor]:
    """Split float64, or complex128 as twice as many. With two `copies`, see `_as_real_rows`."""
    source = _Source(*layout)
    reals = source.size // 2
    block, depth = _padded(source.depth * reals)
    from_sb, row_sb = (load_word(bases, position) for position in range(2))
    cursors = [(from_sb, source.depth_stride), (row_sb, reals * count * pitch)]

    def split(tile: _Tile) -> None:
        kept: dict[int, _Fields] = {}

        def visit(action: _Pass) -> None:
            def chunks(at: Sequence[Tensor], first: int, length: int) -> None:
                later = []
                for start, valid in spans(length, width // reals):
                    start += first
                    padded = -(-valid * reals // block) * block // reals
                    x = kept.get(start) or _Fields(
                        _load(src, at[0], source, tile, start, padded, valid)
                    )
                    if depth <= _RESIDENT:
                        kept[start] = x
                    later.append(action(x, at[1], start * reals))
                for work in filter(None, later):
                    work()

            sweep(source.depth, _RESIDENT // reals, cursors, chunks)

        scales_sb = _scales(visit, tile, block)
        repeated_sb = scales_sb.reshape((tile.height, tile.fold, 1)).broadcast(2, copies)
        pattern = [[tile.fold * copies, tile.height], [1, tile.fold * copies]]
        nisa.dma_copy(
            dst=window(scales.view(nl.float32), row_sb, tile.first * copies, pattern),
            src=mapped(repeated_sb),
        )

        def cut(x: _Fields, base_sb: Tensor, start: int) -> None:
            planes_sb = sbuf((x.height, x.fold * x.length // block, count, block), nl.float16)
            each = [planes_sb[:, :, index, :] for index in range(count)]
            _float_planes(x, scales_sb, each, digits, rests)
            rows = _as_real_rows(planes_sb, digits + 2 * rests) if copies == 2 else (planes_sb,)
            _store(planes.view(nl.float16), base_sb, start * count, pitch, tile, rows)

        visit(cut)

    for tile in in_step(list(_tiles(source, fold)), source.depth, _RESIDENT // reals, sweeps=3):
        split(tile)
    return planes, scales


def _integer_planes(bytes_sb: Tensor, planes: Sequence[Tensor]) -> None:
    """Write digits from -128 to 127, lowest first, that give the same value modulo the width."""
    carry = None
    for index, plane in enumerate(planes):
        value = bytes_sb[:, :, index]
        if carry is not None:
            value = pair(value, nl.add, carry)
        carry = mapped(value, 1 / 256, 1 / 512, nl.int32)
        plus(carry, -256.0, value, plane)


@nki.jit
def integers(
    planes: Tensor,
    src: Tensor,
    bases: Tensor,
    layout: tuple[int, ...],
    pitch: int,
    width: int,
    fold: int,
    is_bool: bool,
) -> Tensor:
    """Split integers into one plane for each byte. Their rows must be contiguous."""
    source = _Source(*layout)
    count = source.size
    block, _ = _padded(source.depth)
    cursors = [(load_word(bases, 0), source.depth_stride), (load_word(bases, 1), count * pitch)]

    def chunks(tile: _Tile, at: Sequence[Tensor], first: int, length: int) -> None:
        for start, valid in spans(length, width):
            padded = -(-valid // block) * block
            raw_sb = _load(src.view(nl.uint8), at[0], source, tile, first + start, padded, valid)
            bytes_sb = raw_sb.reshape((tile.height, tile.fold * padded, count))
            planes_sb = sbuf((tile.height, tile.fold * padded // block, count, block), nl.float16)
            if is_bool:
                step(bytes_sb, nl.minimum, 1.0, into=planes_sb)
            else:
                _integer_planes(bytes_sb, [planes_sb[:, :, index, :] for index in range(count)])
            line = (first + start) * count
            _store(planes.view(nl.float16), at[1], line, pitch, tile, [planes_sb])

    for tile in in_step(list(_tiles(source, fold)), source.depth, _RESIDENT):
        sweep(source.depth, _RESIDENT, cursors, functools.partial(chunks, tile))
    return planes
