"""One strip of rows of the float32 Cholesky factorisation A = U^T U.

The strip has had the updates of all earlier ones. Both cores factor its diagonal block, 128 x 128
at a time, and then share the substitution of its columns. A pivot that is not positive leaves a
diagonal entry that is not positive, or NaN.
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
    sbuf,
    spans,
    this_cores_share,
    window,
)
from .small_matrix import activated, chained, paired, product, shifted, transposed, triangle_masks

_LEAST_PIVOT = 2.0**-80  # The Scalar Engine's rsqrt is valid from 2^-87.


class _Factor(NamedTuple):
    """A diagonal tile of U, its inverse as `inverse @ diag(scales)`, and the tiles above it."""

    upper: Tensor
    inverse: Tensor
    scales: Tensor
    above: list[Tensor]


def _inverse_root(x_sb: Tensor) -> Tensor:
    x_sb = shifted(x_sb, nl.maximum, _LEAST_PIVOT)
    y_sb = activated(nl.rsqrt, x_sb)
    for _ in range(2):  # Newton's steps, because the table may have only 8 bits.
        square_sb = shifted(y_sb, nl.multiply, x_sb, nl.multiply, y_sb)
        y_sb = chained(
            shifted(square_sb, nl.multiply, -0.5, nl.add, 0.5), nl.multiply, y_sb, nl.add, y_sb
        )
    return y_sb


def _factor(tile_sb: Tensor, masks: tuple[Tensor, ...], above: list[Tensor]) -> _Factor:
    """Factor the upper triangle of a tile, by column operations on its transpose and on I."""
    n, (_, unit_sb, strict_sb) = PARTITIONS, masks
    triangle_sb = paired(unit_sb, nl.add, strict_sb)
    both_sb = sbuf((n, 2, n), nl.float32)
    lower_ps = transposed(paired(tile_sb, nl.multiply, triangle_sb))
    for half, source in enumerate((lower_ps, unit_sb)):
        nisa.tensor_copy(dst=both_sb[:, half, :], src=source, engine=nisa.engine.vector)
    for j in range(n - 1):
        # Lanes cannot talk, so a transpose of the repeated column gives each of them all of it.
        column_ps = transposed(both_sb[:, 0, j : j + 1].broadcast(1, n))
        pivot_sb = sbuf((n, 1), nl.float32)
        nisa.reciprocal(dst=pivot_sb, data=column_ps[:, j : j + 1])
        multipliers_sb = shifted(both_sb[:, :, j], nl.multiply, pivot_sb, nl.multiply, -1.0)
        for half in range(2):
            nisa.scalar_tensor_tensor(
                dst=both_sb[:, half, j + 1 :],
                data=column_ps[:, j + 1 :],
                op0=nl.multiply,
                operand0=multipliers_sb[:, half : half + 1],
                op1=nl.add,
                operand1=both_sb[:, half, j + 1 :],
            )
    pivots_sb = sbuf((n, 1), nl.float32)
    alone_sb = paired(both_sb[:, 0, :], nl.multiply, unit_sb)
    nisa.tensor_reduce(dst=pivots_sb, op=nl.add, data=alone_sb, axis=(1,))
    scales_sb = _inverse_root(pivots_sb)
    upper_sb = chained(
        transposed(both_sb[:, 0, :]), nl.multiply, scales_sb, nl.multiply, triangle_sb
    )
    return _Factor(upper_sb, both_sb[:, 1, :], scales_sb, above)


def _reduced(tile_sb: Tensor, left: list[Tensor], right: list[Tensor]) -> Tensor:
    for left_sb, right_sb in zip(left, right, strict=True):
        tile_sb = paired(tile_sb, nl.subtract, product(left_sb, right_sb))
    return tile_sb


def _substitute(factors: list[_Factor], tiles: list[Tensor]) -> list[Tensor]:
    """Solve U^T X = B. A product with an inverse is stable only after a step of refinement."""
    solved: list[Tensor] = []
    for factor, tile_sb in zip(factors, tiles, strict=True):
        b_sb = _reduced(tile_sb, factor.above, solved)
        x_sb = shifted(product(factor.inverse, b_sb), nl.multiply, factor.scales)
        change_ps = product(factor.inverse, _reduced(b_sb, [factor.upper], [x_sb]))
        solved.append(chained(change_ps, nl.multiply, factor.scales, nl.add, x_sb))
    return solved


@nki.jit
def strip(
    upper: Tensor, diagonal: Tensor, work: Tensor, bases: Tensor, side: int, columns: int
) -> tuple[Tensor, Tensor]:
    """Turn `side` rows of `work` into those of `upper`, which are good right of the diagonal.

    `side` is a multiple of 128. The diagonal tiles go into `diagonal`, one after another. `bases`
    has the offsets of the strip, of its diagonal block, and into `diagonal`.
    """
    source, target, tiles = (x.view(nl.float32) for x in (work, upper, diagonal))
    strip_sb, block_sb, tiles_sb = (load_word(bases, i) for i in range(3))
    masks, n = triangle_masks(PARTITIONS), PARTITIONS

    def at(flat: Tensor, base_sb: Tensor, row: int, column: int, width: int) -> Tensor:
        return window(flat, base_sb, row * columns + column, [[columns, n], [1, width]])

    def load(base_sb: Tensor, height: int, column: int, width: int) -> list[Tensor]:
        loaded = [sbuf((n, width), nl.float32) for _ in range(0, height, n)]
        for i, tile_sb in enumerate(loaded):
            nisa.dma_copy(dst=tile_sb, src=at(source, base_sb, i * n, column, width))
        return loaded

    factors: list[_Factor] = []
    for start in range(0, side, n):
        *others, tile_sb = load(block_sb, start + n, start, n)
        above = _substitute(factors, others)
        factors.append(_factor(_reduced(tile_sb, above, above), masks, above))
        if nl.program_id(0) == 0:
            place = window(tiles, tiles_sb, start * n, [[n, n], [1, n]])
            nisa.dma_copy(dst=place, src=factors[-1].upper)
    for column, width in this_cores_share(list(spans(columns, BANK))):
        for i, tile_sb in enumerate(_substitute(factors, load(strip_sb, side, column, width))):
            nisa.dma_copy(dst=at(target, strip_sb, i * n, column, width), src=tile_sb)
    return upper, diagonal
