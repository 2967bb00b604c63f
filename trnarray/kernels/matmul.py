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

import nki
import nki.isa as nisa
import nki.language as nl

from .tiles import BANK, PARTITIONS, Tensor, load_word, psum, sbuf, spans, this_cores_share, window

Span = tuple[int, int]


class Operand:
    """A matrix in HBM, with the strides of its outer axis (M or N) and of K."""

    def __init__(self, flat: Tensor, base_sb: Tensor, strides: tuple[int, int], parts: int) -> None:
        self.flat, self.base_sb, self.parts = flat, base_sb, parts
        self.outer_stride, self.k_stride = strides

    def load(self, offset: int, outer: Span, inner: Span) -> list[Tensor]:
        """Return tiles [k, outer, parts], one for each 128 of K."""
        offset += outer[0] * self.outer_stride + inner[0] * self.k_stride
        width, depth, parts = outer[1], inner[1], self.parts
        tiles = [sbuf((k, width, parts), self.flat.dtype) for _, k in spans(depth, PARTITIONS)]
        if self.k_stride != parts:
            for index, tile_sb in enumerate(tiles):
                self._fill(tile_sb, offset + index * PARTITIONS * self.k_stride, self.k_stride)
            return tiles
        for first, count in spans(width, BANK):
            strips = []
            for row, height in spans(count, PARTITIONS):
                strips.append(sbuf((height, depth, parts), self.flat.dtype))
                self._fill(
                    strips[-1], offset + (first + row) * self.outer_stride, self.outer_stride
                )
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

    def _fill(self, tile_sb: Tensor, offset: int, row_stride: int) -> None:
        height, width, parts = tile_sb.shape
        pattern = [[row_stride, height], [1, width * parts]]
        nisa.dma_copy(dst=tile_sb, src=window(self.flat, self.base_sb, offset, pattern))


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


@nki.jit
def matmul(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    bases: Tensor,
    dtypes: tuple[str, str],
    parts: int,
    axes: tuple[tuple[int, int, int, int], ...],
    blocks: tuple[int, int, int],
    scale: float,
    accumulate: bool,
    conjugate: tuple[bool, bool],
    within_out: tuple[bool, bool],
) -> Tensor:
    """`axes` are the batch axes, M, N and K, each as (count, and its stride in out, a and b).

    `dtypes` are the result's and the operands', and `blocks` the tile sizes along M, N and K. An
    operand that is `within_out` is another part of that buffer, and its own argument is unused.
    """
    *batch, (m, out_m, a_m, _), (n, out_n, _, b_n), (k, _, a_k, b_k) = axes
    out_dtype, dtype = (getattr(nl, name) for name in dtypes)
    result, result_base_sb = out.view(out_dtype), load_word(bases, 0)
    a, b = (out if inside else x for x, inside in zip((a, b), within_out, strict=True))
    left = Operand(a.view(dtype), load_word(bases, 1), (a_m, a_k), parts)
    right = Operand(b.view(dtype), load_word(bases, 2), (b_n, b_k), parts)

    members = itertools.product(*(range(axis[0]) for axis in batch))
    tasks = list(itertools.product(members, spans(m, blocks[0]), spans(n, blocks[1])))
    for member, rows, columns in this_cores_share(tasks):
        out_at, a_at, b_at = (
            sum(i * axis[which] for i, axis in zip(member, batch, strict=True))
            for which in (1, 2, 3)
        )
        strips = list(spans(rows[1], PARTITIONS))
        places = [
            window(
                result,
                result_base_sb,
                out_at + (rows[0] + row) * out_m + columns[0] * out_n,
                [[out_m, height], [out_n, columns[1]], [1, parts]],
            )
            for row, height in strips
        ]
        totals = [sbuf(place.shape, out_dtype) if accumulate else None for place in places]
        if accumulate:
            for total_sb, place in zip(totals, places, strict=True):
                nisa.dma_copy(dst=total_sb, src=place)
        for inner in spans(k, blocks[2]):
            is_last = sum(inner) == k
            a_tiles = left.load(a_at, rows, inner)
            b_tiles = right.load(b_at, columns, inner)
            moving = [x for b_sb in b_tiles for x in _multiplicands(b_sb, *conjugate)]
            for index, (row, height) in enumerate(strips):
                stationary = [x[:, row : row + height, p] for x in a_tiles for p in range(parts)]
                total_sb = sbuf(places[index].shape, out_dtype if is_last else nl.float32)
                add_products(total_sb, totals[index], stationary, moving, scale)
                totals[index] = total_sb
                if is_last:
                    nisa.dma_copy(dst=places[index], src=total_sb)
    return out
