"""Blocked Cholesky factorisation, A = U^H U, one strip of rows at a time."""

import numpy as np

from ..._api import creation
from ..._core import routes
from ..._core.array import Array
from ..._core.dtypes import DType, Values
from ..._core.errors import Invalid
from . import blocks, cost, triangular
from .blocks import Grid
from .cost import Cost


def _grid(count: int, n: int, dtype: DType) -> Grid:
    return Grid.of(count, n, n, n, blocks.panel_width(n, 8, dtype), dtype)


def block_cost(count: int, side: int, dtype: DType) -> Cost:
    """Estimate `factor_block`."""
    return cost.host("cholesky", count, side**3 / 3, side * side, dtype)


def factor_block(block: Values) -> Values | None:
    """Return the host's factors of upper triangles, or None if one is not positive definite."""

    def factor() -> Values | None:
        potrf = blocks.lapack("potrf", block.dtype)
        found = [potrf(matrix.T, lower=True) for matrix in block]
        upper = np.stack([factor.T for factor, _ in found])
        return None if any(info for _, info in found) or not np.isfinite(upper).all() else upper

    estimate = block_cost(len(block), block.shape[-1], block.dtype)
    return blocks.on_host("factor a diagonal block", factor, estimate)


def factor_cost(count: int, n: int, dtype: DType) -> Cost:
    """Estimate `factor`."""
    grid = _grid(count, n, dtype)
    step = (grid.parts + 2) / (2 * grid.parts + 1) * grid.update
    step += cost.fetch(count * grid.side**2, dtype) + block_cost(count, grid.side, dtype)
    step += triangular.divide_cost(count, grid.side, n, dtype)
    ends = 4 * cost.copy(count * n * n, dtype) + cost.reduction(count * n * n, dtype)
    return grid.steps * step + ends + cost.fetch(count * n, dtype)


def _host_strips(work: Array, upper: Array, grid: Grid, n: int) -> None:
    diagonal = []
    for strip in grid.strips():
        block = blocks.fetch(work[:, strip, strip], np.eye(grid.side))
        np.einsum("bii->bi", block)[:, n - strip.start :] = 1
        if (factors := factor_block(block)) is None:
            raise Invalid("the matrix is not positive definite")
        diagonal.append(factors)
        if strip.stop < n:
            triangular.divide(upper[:, strip], factors.mT.conj(), work[:, strip], lower=True)
            _update(work, upper, grid, strip)
    target = blocks.diagonal_blocks(upper, grid.steps, grid.side)
    routes.copy_into(target, blocks.upload(np.stack(diagonal)))


def _update(work: Array, upper: Array, grid: Grid, strip: slice) -> None:
    for rows, columns in grid.tiles(strip.stop):
        if rows.start < columns.stop:
            left, right = upper[:, strip, rows], upper[:, strip, columns]
            blocks.subtract_product(work[:, rows, columns], left, right, adjoint=True)


def factor(a: Array) -> Array:
    """Return U from the upper triangle of `a`."""
    (count, n, _), dtype = a.shape, a.dtype
    grid = _grid(count, n, dtype)
    work = creation.triu(a)
    bounds = blocks.largest(work, -1)
    pivots = blocks.fetch(blocks.diagonal(work)).real.astype(float)[..., None]
    if not (pivots > 0).all() or (bounds > 2 * pivots.max(1, keepdims=True)).any():
        raise Invalid("the matrix is not positive definite")
    factors = blocks.balancing(np.sqrt(pivots), dtype)
    work = blocks.scaled(blocks.scaled(work, factors), factors.mT)
    if grid.rows > n:
        work = blocks.padded(work, grid.rows, grid.columns)
    upper = blocks.zeros(work.shape, dtype)
    _host_strips(work, upper, grid, n)
    return blocks.scaled(creation.triu(upper[:, :n, :n]), 1 / factors.mT)
