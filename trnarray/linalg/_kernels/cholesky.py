"""One strip of rows of the float32 Cholesky factorisation A = U^T U.

The strip has had the updates of all earlier ones. Both cores factor its diagonal block, 128 x 128
at a time, and then share the substitution of its columns. The caller checks the pivots: any
NaN or infinity of the matrix reaches one.
"""

from __future__ import annotations

from typing import NamedTuple

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import (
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
from .small_matrix import activated, chained, paired, product, shifted, transposed, triangle_masks

_LEAST_PIVOT = 2.0**-80  # The Scalar Engine's rsqrt is valid from 2^-87.


class _Factor(NamedTuple):
    """A diagonal tile of U, its inverse as `inverse @ diag(scales)`, the tiles above it, and
    the squares of its diagonal."""

    upper: Tensor
    inverse: Tensor
    scales: Tensor
    above: list[Tensor]
    pivots: Tensor


def _inverse_root(x_sb: Tensor) -> Tensor:
    x_sb = shifted(x_sb, nl.maximum, _LEAST_PIVOT)
    y_sb = activated(nl.rsqrt, x_sb)
    for _ in range(2):  # Newton's steps, because the table may have only 8 bits.
        square_sb = shifted(y_sb, nl.multiply, x_sb, nl.multiply, y_sb)
        y_sb = chained(
            shifted(square_sb, nl.multiply, -0.5, nl.add, 0.5), nl.multiply, y_sb, nl.add, y_sb
        )
    return y_sb


def _repeated(column_sb: Tensor) -> Tensor:
    """Lanes cannot talk, so a transpose of the repeated column gives each of them all of it."""
    return transposed(column_sb.broadcast(1, PARTITIONS))


def _factor(tile_sb: Tensor, masks: tuple[Tensor, ...], above: list[Tensor]) -> _Factor:
    """Factor the upper triangle of a tile, by column operations on its transpose and on I."""
    n, (_, unit_sb, strict_sb) = PARTITIONS, masks
    triangle_sb = paired(unit_sb, nl.add, strict_sb)
    both_sb, given_sb = sbuf((n, 2, n), nl.float32), sbuf((n, n), nl.float32)
    nisa.affine_select(
        dst=given_sb,
        pattern=[[1, n]],
        channel_multiplier=-1,
        on_true_tile=tile_sb,
        on_false_value=0.0,
        cmp_op=nl.greater_equal,
    )
    for half, source in enumerate((transposed(given_sb), unit_sb)):
        nisa.tensor_copy(dst=both_sb[:, half, :], src=source, engine=nisa.engine.vector)
    column_sb = shifted(_repeated(both_sb[:, 0, :1]), nl.multiply, 1.0)  # From its pivot down.

    def update(half: int, j: int, multipliers_sb: Tensor) -> None:
        nisa.scalar_tensor_tensor(
            dst=both_sb[:, half, j + 1 :],
            data=multipliers_sb,
            op0=nl.multiply,
            operand0=both_sb[:, half, j : j + 1],
            op1=nl.add,
            operand1=both_sb[:, half, j + 1 :],
        )

    multipliers_sb = None
    for j in range(n - 1):
        # The next column is repeated before this step changes it, and then changed in both forms
        # with the same roundings. So no step waits for a transpose.
        next_ps = _repeated(both_sb[:, 0, j + 1 : j + 2])
        reciprocal_sb = sbuf((n, 1), nl.float32)
        nisa.reciprocal(dst=reciprocal_sb, data=column_sb[:, :1])
        if j:  # The inverse runs a step behind, while the engine would wait for the reciprocal.
            update(1, j - 1, multipliers_sb)
        multipliers_sb = shifted(column_sb[:, 1:], nl.multiply, reciprocal_sb, nl.multiply, -1.0)
        column_sb = chained(
            column_sb[:, 1:], nl.multiply, multipliers_sb[:, :1], nl.add, next_ps[:, j + 1 :]
        )
        update(0, j, multipliers_sb)
    update(1, n - 2, multipliers_sb)
    pivots_sb = sbuf((n, 1), nl.float32)
    alone_sb = paired(both_sb[:, 0, :], nl.multiply, unit_sb)
    nisa.tensor_reduce(dst=pivots_sb, op=nl.add, data=alone_sb, axis=(1,))
    scales_sb = _inverse_root(pivots_sb)
    upper_sb = chained(
        transposed(both_sb[:, 0, :]), nl.multiply, scales_sb, nl.multiply, triangle_sb
    )
    return _Factor(upper_sb, both_sb[:, 1, :], scales_sb, above, pivots_sb)


def _reduced(tile_sb: Tensor, left: list[Tensor], right: list[Tensor]) -> Tensor:
    pairs = list(zip(left, right, strict=True))
    if not pairs:
        return tile_sb
    sum_ps = psum(tile_sb.shape)
    for at, (left_sb, right_sb) in enumerate(pairs):
        nisa.nc_matmul(dst=sum_ps, stationary=left_sb, moving=right_sb, accumulate=at > 0)
    return paired(tile_sb, nl.subtract, sum_ps)


def _substitute(factors: list[_Factor], tiles: list[Tensor]) -> list[Tensor]:
    """Solve U^T X = B. A product with an inverse is stable only after a step of refinement."""
    solved: list[Tensor] = []
    for factor, tile_sb in zip(factors, tiles, strict=True):
        b_sb = _reduced(tile_sb, factor.above, solved)
        x_sb = shifted(product(factor.inverse, b_sb), nl.multiply, factor.scales)
        change_ps = product(factor.inverse, _reduced(b_sb, [factor.upper], [x_sb]))
        solved.append(chained(change_ps, nl.multiply, factor.scales, nl.add, x_sb))
    return solved


def _side_by_side(tiles: list[Tensor]) -> Tensor:
    """Return the transpose of a column of square tiles."""
    row_sb = sbuf((PARTITIONS, len(tiles), PARTITIONS), nl.float32)
    for i, tile_sb in enumerate(tiles):
        nisa.tensor_copy(dst=row_sb[:, i, :], src=transposed(tile_sb), engine=nisa.engine.vector)
    return row_sb


@nki.jit
def strip(
    upper: Tensor, lower: Tensor, diagonals: Tensor, work: Tensor, bases: Tensor,
    side: int, columns: int,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    """Turn `side` rows of `work` into those of `upper`, and into columns of its transpose `lower`.

    `side` is a multiple of 128. Nothing left of the diagonal is used. `diagonals` gets the strip's
    pivots, and the whole diagonal of its matrix in `work`. `bases` has the offsets of the strip,
    its diagonal block, its columns and its matrix, the two into `diagonals`, and as a float that
    block's end column.
    """
    source, target, mirror, report = (x.view(nl.float32) for x in (work, upper, lower, diagonals))
    strip_sb, block_sb, columns_sb, matrix_sb, pivots_sb, given_sb = (
        load_word(bases, i) for i in range(6)
    )
    masks, n = triangle_masks(PARTITIONS), PARTITIONS
    end_sb = load_word(bases.view(nl.float32), 6, n)

    def at(flat: Tensor, base_sb: Tensor, row: int, column: int, width: int) -> Tensor:
        return window(flat, base_sb, row * columns + column, [[columns, n], [1, width]])

    def load(base_sb: Tensor, height: int, column: int, width: int) -> list[Tensor]:
        loaded = [sbuf((n, width), nl.float32) for _ in range(0, height, n)]
        for i, tile_sb in enumerate(loaded):
            nisa.dma_copy(dst=tile_sb, src=at(source, base_sb, i * n, column, width))
        return loaded

    def store_turned(base_sb: Tensor, row: int, tiles: list[Tensor]) -> None:
        nisa.dma_copy(dst=at(mirror, base_sb, row, 0, len(tiles) * n), src=_side_by_side(tiles))

    if not nl.program_id(0):
        each = columns // n
        diagonal_sb, levels = sbuf((n, each), nl.float32), [[each, n], [1, each]]
        steps = [[stride * (columns + 1), count] for stride, count in levels]
        nisa.dma_copy(dst=diagonal_sb, src=window(source, matrix_sb, 0, steps))
        nisa.dma_copy(dst=window(report, given_sb, 0, levels), src=diagonal_sb)
    factors: list[_Factor] = []
    for start in range(0, side, n):
        *others, tile_sb = load(block_sb, start + n, start, n)
        above = _substitute(factors, others)
        factors.append(_factor(_reduced(tile_sb, above, above), masks, above))
    for column, width in this_cores_share(list(spans(columns, BANK))):
        index_sb, is_left_sb = sbuf((n, width), nl.float32), sbuf((n, width), nl.uint8)
        nisa.iota(dst=index_sb, pattern=[[1, width]], offset=column, channel_multiplier=0)
        nisa.tensor_scalar(
            dst=is_left_sb, data=index_sb, op0=nl.less, operand0=end_sb, engine=nisa.engine.vector
        )
        tiles = load(strip_sb, side, column, width)
        for tile_sb in tiles:
            nisa.tensor_copy_predicated(dst=tile_sb, src=0.0, predicate=is_left_sb)
        solved = _substitute(factors, tiles)
        for i, tile_sb in enumerate(solved):
            nisa.dma_copy(dst=at(target, strip_sb, i * n, column, width), src=tile_sb)
        for start in range(0, width, n):
            store_turned(columns_sb, column + start, [x[:, start : start + n] for x in solved])
    for written in (upper, lower):  # The diagonal block goes over those zeros.
        nisa.core_barrier(written, cores=(0, 1))
    for j, factor in list(enumerate(factors))[nl.program_id(0) :: nl.num_programs(0)]:
        nisa.dma_copy(dst=window(report, pivots_sb, j * n, [[1, n], [1, 1]]), src=factor.pivots)
        tiles = [*factor.above, factor.upper]
        for i, tile_sb in enumerate(tiles):
            nisa.dma_copy(dst=at(target, block_sb, i * n, j * n, n), src=tile_sb)
        store_turned(block_sb, j * n, tiles)
    return upper, lower, diagonals
