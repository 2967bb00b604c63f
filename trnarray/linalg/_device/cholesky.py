"""Blocked Cholesky factorisation, A = U^H U, one strip of rows at a time."""

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Invalid
from ..._functions import creation
from ..._runtime import costs
from ..._schedule import routes
from . import blocks, guards, host, triangular
from .blocks import Grid

_TILE = 128
_TILE_SECONDS = 150e-6  # For the kernel to factor one diagonal tile.
_ROWS_PER_MATRIX = 16  # The kernel takes a launch for each matrix, so many small ones go without.


def factor_block(block: Values) -> Values | None:
    """Return the host's factors of upper triangles, or None if one is not positive definite."""

    def factor() -> Values | None:
        potrf = blocks.lapack("potrf", block.dtype)
        found = [potrf(matrix.T, lower=True) for matrix in block]
        upper = np.stack([factor.T for factor, _ in found])
        return None if any(info for _, info in found) or not np.isfinite(upper).all() else upper

    count, side, _ = block.shape
    estimate = host.seconds("cholesky", count, side**3 / 3, side * side, block.dtype)
    return host.step("factor a diagonal block", factor, estimate, lambda: block)


def _method(count: int, n: int, dtype: DType) -> tuple[Grid, bool]:
    """Return the grid, and whether the strip kernel factors its diagonal blocks."""
    side = blocks.panel_width(n, 8, dtype)
    if dtype != np.float32 or n <= side or n < _ROWS_PER_MATRIX * count:
        return Grid.of(count, n, n, n, side, dtype), False
    tiles = -(-n // _TILE)
    side = _TILE * -(-tiles // -(-tiles // 4))
    return Grid.of(count, n, n, blocks.round_up(n, side), side, dtype), True


def _kernel_strips(work: Array, upper: Array, grid: Grid, n: int) -> None:
    count, tiles = len(work), grid.rows // _TILE
    routes.copy_into(blocks.diagonal(work)[:, n:], blocks.upload(np.ones((), work.dtype)))
    diagonal = routes.empty((count, tiles, _TILE, _TILE), work.dtype)
    flops = 2 * grid.side * (grid.side / 2 + 3 * _TILE) * grid.rows
    seconds = costs.KERNEL_SECONDS + flops / costs.FLOAT32_FLOPS + grid.side / _TILE * _TILE_SECONDS
    for strip in grid.strips():
        for row in range(strip.start, count * grid.rows, grid.rows):
            offsets = np.array([row * grid.columns, row * grid.columns + strip.start, row * _TILE])
            bases = routes.constant(offsets.astype(np.int32))
            routes.launch(
                "cholesky.strip",
                [upper, diagonal],
                [work, bases],
                grid.side,
                grid.rows,
                seconds=seconds,
            )
        if strip.stop < n:
            _update(work, upper, grid, strip)
    target = blocks.diagonal_blocks(upper, tiles, _TILE)
    routes.copy_into(target, routes.restride(diagonal, lambda values: values.swapaxes(0, 1)))
    pivots = blocks.fetch(blocks.diagonal(upper)[:, :n])
    if not ((pivots > 0) & (pivots < np.inf)).all():
        raise Invalid("the matrix is not positive definite")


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
    grid, in_kernel = _method(count, n, dtype)
    work = creation.triu(a)
    bounds = blocks.largest(work, -1)
    pivots = blocks.fetch(blocks.diagonal(work)[:, :n]).real.astype(float)[..., None]
    if not (pivots > 0).all() or (bounds > 2 * pivots.max(1, keepdims=True)).any():
        raise Invalid("the matrix is not positive definite")
    factors = blocks.balancing(np.sqrt(pivots), dtype)
    work = blocks.scaled(blocks.scaled(work, factors), factors.mT)
    if blocks.is_wide(dtype):
        guards.require_level(work, "upper")
    if grid.rows > n:
        work = blocks.padded(work, grid.rows, grid.columns)
    upper = blocks.zeros(work.shape, dtype)
    (_kernel_strips if in_kernel else _host_strips)(work, upper, grid, n)
    return blocks.scaled(creation.triu(upper[:, :n, :n]), 1 / factors.mT)
