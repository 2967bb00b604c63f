"""Multiply the planes of two split operands, and put the result together.

A block of work is several items of one shape: row tiles of a matrix, or small matrices of a
stack. Narrow items lie side by side in a PSUM bank, as a group, so that the instructions which
follow the products stay long. A launch repeats its work for so many `pieces`. For each, `bases`
holds the run-time offsets of the result, the two operands' first rows, and the guard's margins.
`wide_product/` chooses all the constants.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import BANK, PARTITIONS, Tensor, psum, sbuf, spans, window
from ...._tiles.launches import ProductShape, plane_steps
from ...._tiles.steps import filled, folded, fused, mapped, pair, part, plus, step
from . import wide_pack
from .wide_loops import Backlog, in_step, sweep

Pairs = tuple[tuple[int, int], ...]  # Planes of the left and the right operand.
Exact = tuple[tuple[int, Pairs, int], ...]  # Level, products, and how many PSUM sums exactly.
_STRETCH = 32  # Blocks of the inner axis in one trip of the device loop.
_STAGES = 4  # In which a group of floats is finished.
_TAIL_GAIN = 256.0  # The remainders' planes are scaled up, and their products by this much.


class _Items(NamedTuple):
    """Results of `height` x `width`. `starts` and `steps` are for (left, right, result)."""

    number: int
    height: int
    width: int
    starts: tuple[int, ...]
    steps: tuple[int, ...]

    def some(self, first: int, number: int) -> _Items:
        starts = tuple(at + first * by for at, by in zip(self.starts, self.steps, strict=True))
        return self._replace(number=number, starts=starts)


def _work(s: ProductShape) -> Iterator[_Items]:
    if s.is_stacked:
        stack = _Items(0, s.rows, s.columns, (0, 0, 0), (s.left_step, s.right_step, s.out_step))
        yield from (stack.some(*span) for span in spans(s.batch, s.items))
        return
    tiles, spare = divmod(s.rows, PARTITIONS)
    for matrix in range(s.batch):
        for column, width in spans(s.columns, BANK):
            starts = matrix * s.left_step, matrix * s.right_step + column
            steps = PARTITIONS, 0, PARTITIONS * s.out_pitch
            strip = _Items(0, PARTITIONS, width, (*starts, matrix * s.out_step + column), steps)
            yield from (strip.some(*span) for span in spans(tiles, s.items))
            if spare:
                yield strip.some(tiles, 1)._replace(height=spare)


class _Group:
    """The running sums of the items that share a PSUM bank."""

    def __init__(self, items: _Items, first: int, levels: Sequence[int], s: ProductShape) -> None:
        self.items, self.first, self.kept, self.is_short = items, first, levels, s.is_short
        self.shape = items.height, items.number * items.width
        self.levels: dict[int, Tensor] = {}
        self.rough: dict[str, Tensor] = {}

    def start_at_zero(self, names: Sequence[str]) -> None:
        """Make every sum now, as a device loop needs."""
        self.levels = {level: filled(self.shape, 0.0) for level in self.kept}
        self.rough = {name: filled(self.shape, 0.0) for name in names}

    def product(self, terms: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """Return the sum of the products of these loaded planes."""
        number, height, width, _, (left_step, right_step, _) = self.items
        sum_ps = psum(self.shape)
        if not left_step and right_step:
            number, width = 1, number * width
        for item in range(number):
            row, column = (self.first + item) * left_step, (self.first + item) * right_step
            part_ps = sum_ps[:, item * width : (item + 1) * width]
            for position, (left_sb, right_sb) in enumerate(terms):
                nisa.nc_matmul(
                    dst=part_ps,
                    stationary=left_sb[:, row : row + height],
                    moving=right_sb[:, column : column + width],
                    accumulate=position > 0,
                )
        return sum_ps

    def add_exactly(self, level: int, sum_ps: Tensor) -> None:
        """Add whole numbers of 24 bits in halves, which leaves room for 256 of them."""
        if self.is_short:
            _add(self.levels, level, sum_ps)
            return
        words = mapped(sum_ps, into=nl.int32)
        _add(self.levels, level, part(words, nl.uint16, 2, 0))
        if level + 2 in self.kept:
            _add(self.levels, level + 2, part(words, nl.int16, 2, 1))

    def make_room(self) -> None:
        """Carry upwards, so that the sums can grow again."""
        if (tail := self.rough.get("tail")) is not None:
            lowest = self.levels[min(self.levels)]
            whole = mapped(tail, 1 / (256 * _TAIL_GAIN), into=nl.int32)
            plus(whole, -256 * _TAIL_GAIN, tail, tail)
            pair(lowest, nl.add, whole, lowest)
        wide_pack.carry(self.levels)


def _add(sums: dict[Any, Tensor], key: Any, term: Tensor) -> None:
    if key in sums:
        pair(sums[key], nl.add, term, sums[key])
    else:
        sums[key] = mapped(term)


def _load(
    planes: Tensor,
    base_sb: Tensor,
    s: ProductShape,
    layout: tuple[int, int],
    rows: tuple[int, int],
    block: int,
) -> list[Tensor]:
    """Return each plane of one block as [k, row]. `layout` is the count of planes and the pitch."""
    (count, pitch), (row, height) = layout, rows
    along, across = plane_steps(s.block, count)
    tile_sb = sbuf((s.block, count, height), nl.float16)
    pattern = [[along * pitch, s.block], [across * pitch, count], [1, height]]
    offset = block * count * s.block * pitch + row
    nisa.dma_copy(dst=tile_sb, src=window(planes.view(nl.float16), base_sb, offset, pattern))
    return [tile_sb[:, plane, :] for plane in range(count)]


def _sums(
    left: Tensor,
    right: Tensor,
    bases: Sequence[Tensor],
    s: ProductShape,
    work: _Items,
    levels: Sequence[int],
    exact: Exact,
    rough: dict[str, Pairs],
    backlog: Backlog,
) -> list[_Group]:
    """Return the sums of each group. `rough` ones are left to float32's rounding.

    The `backlog` is worked off meanwhile, if SBUF has room for that and there is no device loop.
    """
    groups = [
        _Group(work.some(first, number), first, levels, s)
        for first, number in spans(work.number, BANK // work.width)
    ]
    is_long = s.blocks > 2 * _STRETCH
    if is_long or len(exact) > 6:
        backlog.advance()
    stages = len(groups) * _STAGES // -(-s.blocks // s.blocks_per_load) or 1
    if is_long:
        for group in groups:
            group.start_at_zero([*rough, *(["swing"] if "size" in rough else [])])
    left_rows = work.starts[0], work.height + (work.number - 1) * work.steps[0]
    right_rows = work.starts[1], work.width + (work.number - 1) * work.steps[1]

    def advance(at: Sequence[Tensor], start: int, length: int) -> None:
        for first, number in spans(length, s.blocks_per_load):
            loaded = [
                (
                    _load(left, at[0], s, (s.left_planes, s.left_pitch), left_rows, block),
                    _load(right, at[1], s, (s.right_planes, s.right_pitch), right_rows, block),
                )
                for block in range(start + first, start + first + number)
            ]
            for group in groups:
                for level, pairs, limit in exact:
                    terms = [(a[i], b[j]) for a, b in loaded for i, j in pairs]
                    for term, count in spans(len(terms), limit):
                        group.add_exactly(level, group.product(terms[term : term + count]))
                for name, pairs in rough.items():
                    dtype = nl.bfloat16 if name == "size" else nl.float16
                    sum_ps = group.product(
                        [(a[i].view(dtype), b[j].view(dtype)) for a, b in loaded for i, j in pairs]
                    )
                    _add(group.rough, name, sum_ps)
                    if name == "tail" and "size" in rough:
                        _add(group.rough, "swing", mapped(sum_ps, op=nl.abs))
            backlog.advance(stages)
        if is_long:
            for group in groups:
                group.make_room()

    moves = s.left_planes * s.block * s.left_pitch, s.right_planes * s.block * s.right_pitch
    sweep(s.blocks, _STRETCH, list(zip(bases, moves, strict=True)), advance)
    backlog.advance()
    return groups


def _store(
    out: Tensor, base_sb: Tensor, s: ProductShape, items: _Items, size: int, result_sb: Tensor
) -> None:
    pattern = [
        [s.out_pitch * size, items.height],
        [items.steps[2] * size, items.number],
        [1, items.width * size],
    ]
    nisa.dma_copy(dst=window(out, base_sb, items.starts[2] * size, pattern), src=result_sb)


def _scales(scales: Tensor, base_sb: Tensor, first: int, pattern: list[list[int]]) -> Tensor:
    tile_sb = sbuf([count for _, count in pattern], nl.float32)
    nisa.dma_copy(dst=tile_sb, src=window(scales.view(nl.float32), base_sb, first, pattern))
    return tile_sb


def _margin(group: _Group, least: Tensor, floor: float, slope: float, parts: int) -> Tensor:
    """Return each row's least log2(|A||B| / what the error needs it to be), times 2 ** 23.

    The bits of a positive float are such a logarithm. A sum of no terms is exact, and counts as 0.
    """
    size, needed = group.rough["size"], mapped(group.rough["swing"], slope / _TAIL_GAIN, floor)
    if parts == 2:  # Either part's sum is a lower bound for that of the moduli.
        paired = (size.shape[0], size.shape[1] // 2, 2)
        size, needed, least = (folded(x.reshape(paired), nl.maximum) for x in (size, needed, least))
    margin = pair(size.view(nl.int32), nl.subtract, needed.view(nl.int32))
    margin = fused(size, nl.greater, 0.0, nl.multiply, margin)
    return folded(plus(wide_pack.not_finite(least), -(2.0**30), margin, margin), nl.minimum)


def _for_each_piece(out: Tensor, bases: Tensor, pieces: int, body: Callable[..., None]) -> None:
    """Call `body` with the four offsets of each piece, in a device loop if there are several."""

    def trip(index: Any) -> None:
        row_sb = sbuf((1, 4), nl.int32)
        shift = {} if index is None else {"scalar_offset": index, "indirect_dim": 0}
        nisa.dma_copy(dst=row_sb, src=bases.ap([[4, 1], [1, 4]], 0, **shift))
        body(*(row_sb[:, at : at + 1] for at in range(4)))
        if index is not None:  # The last piece overlaps what the other core may be writing.
            nisa.core_barrier(data=out, cores=(0, 1))

    if pieces > 1:
        nl.fori_loop(0, 4 * pieces, trip, step=4)
    else:
        trip(None)


@nki.jit
def floats(
    out: Tensor,
    margins: Tensor,
    left: Tensor,
    left_scales: Tensor,
    right: Tensor,
    right_scales: Tensor,
    bases: Tensor,
    pieces: int,
    shape: tuple[Any, ...],
    exact: Exact,
    tail: Pairs,
    guard: tuple[float, float, int] | None,
) -> tuple[Tensor, Tensor]:
    """Write float64 products, and 128 `margins` for each core, which are 0 without a `guard`."""
    s, digits = ProductShape(*shape), len(exact)
    rough = {"tail": tail}
    if guard:
        rough["size"] = ((s.left_planes - 1, s.right_planes - 1),)
    levels, bound = range(1 - digits, 3), s.blocks * PARTITIONS * 128.0**2

    def piece(out_sb: Tensor, left_sb: Tensor, right_sb: Tensor, report_sb: Tensor) -> None:
        worst_sb = filled((PARTITIONS, 1), 0.0)
        slot, column = nl.program_id(0) * PARTITIONS, [[1, PARTITIONS], [1, 1]]
        report = window(margins.view(nl.float32), report_sb, slot, column)

        def finish(group: _Group) -> Iterator[None]:
            number, height, width, starts, steps = items = group.items
            rows = _scales(left_scales, left_sb, starts[0], [[1, height], [steps[0], number]])
            pattern = [[0, height], [steps[1], number], [1, width]]
            columns = _scales(right_scales, right_sb, starts[1], pattern)
            least = wide_pack.least_exponent(rows, columns)
            if guard:
                worst = worst_sb[:height, :]
                pair(worst, nl.minimum, _margin(group, least, *guard), worst)
            yield
            unit = 256.0**-digits / _TAIL_GAIN
            words_sb = yield from wide_pack.floats(
                group.levels, group.rough["tail"], unit, bound, least
            )
            _store(out, out_sb, s, items, 2, words_sb)

        backlog = Backlog()
        for work in in_step(list(_work(s)), s.blocks, _STRETCH):
            for group in _sums(
                left, right, (left_sb, right_sb), s, work, levels, exact, rough, backlog
            ):
                backlog.add(finish(group))
        backlog.advance()
        nisa.dma_copy(dst=report, src=worst_sb)

    _for_each_piece(out, bases, pieces, piece)
    return out, margins


@nki.jit
def integers(
    out: Tensor,
    left: Tensor,
    right: Tensor,
    bases: Tensor,
    pieces: int,
    shape: tuple[Any, ...],
    exact: Exact,
) -> Tensor:
    """Write products modulo 256 ** len(exact). With no exact sums, the operands are bool."""
    s = ProductShape(*shape)
    rough: dict[str, Pairs] = {} if exact else {"any": ((0, 0),)}

    def piece(out_sb: Tensor, *at: Tensor) -> None:
        for work in in_step(list(_work(s)), s.blocks, _STRETCH):
            for group in _sums(
                left, right, at[:2], s, work, range(len(exact)), exact, rough, Backlog()
            ):
                if exact:
                    bytes_sb = wide_pack.integers(group.levels)
                else:
                    bytes_sb = step(group.rough["any"], nl.greater, 0.0, into=nl.uint8)
                _store(out.view(nl.uint8), out_sb, s, group.items, max(1, len(exact)), bytes_sb)

    _for_each_piece(out, bases, pieces, piece)
    return out
