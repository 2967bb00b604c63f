"""Batched products out[M, N] = scale * a[M, K] @ b[K, N], optionally added onto `out`.

The Tensor Engine contracts over partitions, so both operands are brought into SBUF with K on the
partitions: directly if their other axis is contiguous, and otherwise through a transpose. A block
of the result stays in SBUF as float32 while chunks of K stream past it.

A complex element is two floats (`parts` is 2), and stays interleaved throughout. With `i b` formed
on chip, `re(a) @ b + im(a) @ (i b)` is the interleaved product, summed in one PSUM bank.

Strides are in floats. `bases` holds the run-time offsets of out, a and b.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import (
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
from ...._tiles.launches import strips_per_transfer
from ...._tiles.loops import merged

Span = tuple[int, int]


class Operand:
    """A matrix in HBM, with the strides of its outer axis (M or N) and of K."""

    def __init__(
        self, flat: Tensor, base_sb: Tensor, strides: tuple[int, int], parts: int, fold: int
    ) -> None:
        self.flat, self.base_sb, self.parts, self.fold = flat, base_sb, parts, fold
        self.outer_stride, self.k_stride = strides

    def load(self, offset: int, outer: Span, inner: Span) -> list[Tensor]:
        """Return tiles [k, outer, parts], one for each 128 of K."""
        offset += outer[0] * self.outer_stride + inner[0] * self.k_stride
        width, depth, parts = outer[1], inner[1], self.parts
        if self.k_stride != parts:
            return self._strips(offset, self.k_stride, depth, width)
        tiles = [sbuf((k, width, parts), self.flat.dtype) for _, k in spans(depth, PARTITIONS)]
        for first, count in spans(width, BANK):
            start = offset + first * self.outer_stride
            strips = self._strips(start, self.outer_stride, count, depth)
            for (index, tile_sb), part in itertools.product(enumerate(tiles), range(parts)):
                along = nl.ds(index * PARTITIONS, tile_sb.shape[0])
                turned_ps = psum((tile_sb.shape[0], count), self.flat.dtype)
                for strip_sb, (row, height) in zip(strips, spans(count, PARTITIONS), strict=True):
                    nisa.nc_transpose(
                        dst=turned_ps[:, row : row + height],
                        data=strip_sb[:, along, part],
                        engine=nisa.engine.tensor,
                    )
                # On Scalar, which is otherwise idle. A copy in one dtype is exact there on trn2.
                nisa.tensor_copy(
                    dst=tile_sb[:, first : first + count, part],
                    src=turned_ps,
                    engine=nisa.engine.scalar,
                )
        return tiles

    def _strips(self, offset: int, stride: int, rows: int, width: int) -> list[Tensor]:
        """Return a tile [row, width, parts] for each 128 rows."""
        strips, run = [], width * self.parts
        for row, height, count in _groups(rows, run, self.flat.dtype, self.fold):
            group_sb = sbuf((height, count, width, self.parts), self.flat.dtype)
            down, along = (count, 1) if self.fold else (1, PARTITIONS)
            pattern = [[down * stride, height], *merged([[along * stride, count], [1, run]])]
            source = window(self.flat, self.base_sb, offset + row * stride, pattern)
            nisa.dma_copy(dst=group_sb, src=source)
            strips += [group_sb[:, at] for at in range(count)]
        return strips


def _groups(rows: int, run: int, dtype: Any, fold: int = 0) -> list[tuple[int, int, int]]:
    """Return the first row, the height and the count of the strips in each transfer."""
    whole, rest = divmod(rows, PARTITIONS)
    together = fold or strips_per_transfer(run * (4 if dtype == nl.float32 else 2))
    groups = [(at * PARTITIONS, PARTITIONS, count) for at, count in spans(whole, together)]
    return groups + [(rows - rest, rest, 1)] * (rest > 0)


def _scaled(dst: Tensor, src: Tensor, factor: float) -> None:
    nisa.tensor_scalar(
        dst=dst, data=src, op0=nl.multiply, operand0=factor, engine=nisa.engine.vector
    )


def _multiplicands(b_sb: Tensor, conjugate_a: bool, conjugate_b: bool) -> list[Tensor]:
    """Return what each part of `a` multiplies: b, and if complex then also i b."""
    if b_sb.shape[2] == 1:
        return [b_sb]
    if conjugate_b:
        _scaled(b_sb[:, :, 1], b_sb[:, :, 1], -1.0)
    sign = -1.0 if conjugate_a else 1.0
    turned_sb = sbuf(b_sb.shape, b_sb.dtype)
    _scaled(turned_sb[:, :, 0], b_sb[:, :, 1], -sign)
    _scaled(turned_sb[:, :, 1], b_sb[:, :, 0], sign)
    return [b_sb, turned_sb]


def add_products(
    total_sb: Tensor,
    so_far_sb: Tensor | None,
    stationary: Sequence[Tensor],
    moving: Sequence[Tensor],
    scale: float = 1.0,
) -> None:
    """Set `total_sb` [m, n, parts] to `so_far_sb` plus `scale` times the sum of the products."""
    height, width, parts = total_sb.shape
    # In even pieces, since a narrow last one would take as long as loading its stationary tile.
    banks = -(-width * parts // BANK)
    for first, count in spans(width, -(-width // banks)):
        columns = nl.ds(first, count)
        sum_ps = psum((height, count, parts))
        for index, (a_sb, b_sb) in enumerate(zip(stationary, moving, strict=True)):
            nisa.nc_matmul(
                dst=sum_ps, stationary=a_sb, moving=b_sb[:, columns, :], accumulate=index > 0
            )
        if so_far_sb is None:
            _scaled(total_sb[:, columns, :], sum_ps, scale)
        else:
            nisa.scalar_tensor_tensor(
                dst=total_sb[:, columns, :],
                data=sum_ps,
                op0=nl.multiply,
                operand0=scale,
                op1=nl.add,
                operand1=so_far_sb[:, columns, :],
            )


def _with_other_cores(total_sb: Tensor, dtype: Any) -> Tensor:
    """Return the sum of the two cores' totals."""
    theirs_sb, both_sb = sbuf(total_sb.shape, nl.float32), sbuf(total_sb.shape, dtype)
    other = 1 - nl.program_id(0)
    nisa.sendrecv(src=total_sb, dst=theirs_sb, send_to_rank=other, recv_from_rank=other, pipe_id=0)
    nisa.tensor_tensor(
        dst=both_sb, data1=total_sb, data2=theirs_sb, op=nl.add, engine=nisa.engine.vector
    )
    return both_sb


@nki.jit
def matmul(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    bases: Tensor,
    dtypes: tuple[str, str],
    parts: int,
    axes: tuple[tuple[int, int, int, int], ...],
    blocks: tuple[int, int, int, int, bool],
    scale: float,
    accumulate: bool,
    conjugate: tuple[bool, bool],
    within_out: tuple[bool, bool],
    is_square: bool,
) -> Tensor:
    """`axes` are the batch axes, M, N and K, each as (count, and its stride in out, a and b).

    `dtypes` are the result's and the operands', and `blocks` are `product_tiling.Blocks`. An
    operand that is `within_out` is another part of that buffer, and its own argument is unused.
    In a product that `is_square`, `a` is the transpose of `b`.
    """
    *batch, (m, out_m, a_m, _), (n, out_n, _, b_n), (k, _, a_k, b_k) = axes
    fold, shares_depth = blocks[3:]
    out_dtype, dtype = (getattr(nl, name) for name in dtypes)
    result, result_base_sb = out.view(out_dtype), load_word(bases, 0)
    a, b = (out if inside else x for x, inside in zip((a, b), within_out, strict=True))
    left = Operand(a.view(dtype), load_word(bases, 1), (a_m, a_k), parts, fold)
    right = Operand(b.view(dtype), load_word(bases, 2), (b_n, b_k), parts, fold)

    members = itertools.product(*(range(axis[0]) for axis in batch))
    tasks = list(itertools.product(members, spans(m, blocks[0]), spans(n, blocks[1])))
    chunks, is_first = list(spans(k, blocks[2])), nl.program_id(0) == 0
    if shares_depth:
        chunks, accumulate = list(this_cores_share(chunks)), accumulate and is_first
    else:
        tasks = list(this_cores_share(tasks))
    for member, rows, columns in tasks:
        out_at, a_at, b_at = (
            sum(i * axis[which] for i, axis in zip(member, batch, strict=True))
            for which in (1, 2, 3)
        )
        groups = _groups(rows[1], columns[1] * parts, out_dtype)
        shapes = [(height, count, columns[1], parts) for _, height, count in groups]
        row_levels = [[out_n, columns[1]], [1, parts]]
        places = [
            window(
                result,
                result_base_sb,
                out_at + (rows[0] + row) * out_m + columns[0] * out_n,
                [[out_m, height], *merged([[PARTITIONS * out_m, count], *row_levels])],
            )
            for row, height, count in groups
        ]
        totals = [sbuf(shape, out_dtype) if accumulate else None for shape in shapes]
        if accumulate:
            for total_sb, place in zip(totals, places, strict=True):
                nisa.dma_copy(dst=total_sb, src=place)
        for inner in chunks:
            is_last = inner == chunks[-1] and not shares_depth
            a_tiles = left.load(a_at, rows, inner)
            b_tiles = a_tiles if is_square and rows == columns else right.load(b_at, columns, inner)
            moving = [x for b_sb in b_tiles for x in _multiplicands(b_sb, *conjugate)]
            for index, (first, height, count) in enumerate(groups):
                so_far_sb = totals[index]
                total_sb = sbuf(shapes[index], out_dtype if is_last else nl.float32)
                for at in range(count):
                    own = nl.ds(first + at * PARTITIONS, height)
                    stationary = [x[:, own, part] for x in a_tiles for part in range(parts)]
                    earlier_sb = None if so_far_sb is None else so_far_sb[:, at]
                    add_products(total_sb[:, at], earlier_sb, stationary, moving, scale)
                totals[index] = total_sb
                if is_last:
                    nisa.dma_copy(dst=places[index], src=total_sb)
        for place, total_sb in zip(places, totals if shares_depth else (), strict=False):
            both_sb = _with_other_cores(total_sb, out_dtype)
            if is_first:
                nisa.dma_copy(dst=place, src=both_sb)
    return out
