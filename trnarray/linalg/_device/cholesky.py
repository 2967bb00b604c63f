"""Blocked Cholesky factorisation, A = U^H U, one strip of rows at a time.

Each strip takes the updates of all those above it in one product, so an entry is subtracted from
only once. In float64 that subtraction costs more than hundreds of terms of the product.
"""

from collections.abc import Iterator

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Invalid
from ..._functions import creation
from ..._runtime import costs
from ..._schedule import routes
from . import blocks, guards, host, triangular
from .blocks import is_wide

_TILE = 128
_TILES_PER_STRIP = 8
_TILE_SECONDS = 140e-6  # For the kernel to factor one diagonal tile.
_LEAST_PIVOT = 2.0**-80  # Of the kernel.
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


def _method(count: int, n: int, dtype: DType) -> tuple[int, bool]:
    """Return the rows of a strip, and whether the kernel factors it."""
    side = blocks.panel_width(n, 8, dtype)
    if dtype != np.float32 or n <= side or n < _ROWS_PER_MATRIX * count:
        return min(side, n), False
    tiles = -(-n // _TILE)
    return _TILE * -(-tiles // -(-tiles // _TILES_PER_STRIP)), True


def _shapes(steps: int, dtype: DType) -> int:
    """Return how many shapes the updates take. Each is one program, or in double precision four."""
    return min(steps - 1, 2 if is_wide(dtype) else 3)


def _updated_strips(work: Array, upper: Array, side: int) -> Iterator[slice]:
    """Yield each strip of `work` once it has had the updates of the strips of `upper` before it.

    Neighbours share a shape, so they also multiply rows of `upper` that must still be zero.
    """
    steps = work.shape[-1] // side
    yield slice(0, side)
    for group in np.array_split(range(1, steps), _shapes(steps, work.dtype)) if steps > 1 else ():
        rows, columns = slice(side * int(group[-1])), slice(side * int(group[0]), None)
        for step in group.tolist():
            strip = slice(step * side, (step + 1) * side)
            left, right = upper[:, rows, strip], upper[:, rows, columns]
            blocks.subtract_product(work[:, strip, columns], left, right, adjoint=True)
            yield strip


def _by_kernel(work: Array, side: int, n: int) -> tuple[Array, Values]:
    count, size, _ = work.shape
    if size > n:
        routes.copy_into(blocks.diagonal(work)[:, n:], blocks.upload(np.ones((), work.dtype)))
    is_exact = _shapes(size // side, work.dtype) == size // side - 1
    upper = (routes.empty if is_exact else blocks.zeros)(work.shape, work.dtype)
    pivots = routes.empty((count, size), work.dtype)
    flops = 2 * side * (side / 2 + 3 * _TILE) * size
    seconds = costs.KERNEL_SECONDS + flops / costs.FLOAT32_FLOPS + side / _TILE * _TILE_SECONDS
    for strip in _updated_strips(work, upper, side):
        for row in range(strip.start, count * size, size):
            end = np.float32(strip.stop).view(np.int32)
            bases = np.array([row * size, row * size + strip.start, row, end], np.int32)
            reads = work, routes.constant(bases)
            routes.launch("cholesky.strip", [upper, pivots], reads, side, size, seconds=seconds)
    found = blocks.fetch(pivots)[:, :n]
    if not ((found > _LEAST_PIVOT) & (found < np.inf)).all():
        raise Invalid("the matrix is not positive definite")
    return upper[:, :n, :n], found


def _by_host(work: Array, side: int, n: int) -> tuple[Array, Values]:
    upper, diagonal = blocks.zeros(work.shape, work.dtype), []
    for strip in _updated_strips(work, upper, side):
        block = blocks.fetch(work[:, strip, strip], np.eye(side))
        np.einsum("bii->bi", block)[:, n - strip.start :] = 1
        if (factors := factor_block(block)) is None:
            raise Invalid("the matrix is not positive definite")
        diagonal.append(factors)
        if strip.stop < n:
            rows = blocks.unfinished(work, strip)
            triangular.divide(upper[:, strip], factors.mT.conj(), rows, lower=True)
    target = blocks.diagonal_blocks(upper, len(diagonal), side)
    routes.copy_into(target, blocks.upload(np.stack(diagonal)))
    roots = np.concatenate([block.diagonal(0, 1, 2).real for block in diagonal], axis=1)
    return creation.triu(upper[:, :n, :n]), roots[:, :n] ** 2


def factor(a: Array) -> tuple[Array, Values]:
    """Return U from the upper triangle of `a`, and the share of each pivot that was left."""
    (count, n, _), dtype = a.shape, a.dtype
    side, in_kernel = _method(count, n, dtype)
    given = blocks.fetch(routes.copied(blocks.diagonal(a))).real.astype(float)
    if not ((given > 0) & (given < np.inf)).all():
        raise Invalid("the matrix is not positive definite")
    factors = blocks.balancing(np.sqrt(given), dtype)[:, None]
    work = blocks.scaled(blocks.scaled(a if in_kernel else creation.triu(a), factors), factors.mT)
    if is_wide(dtype):
        guards.require_level(work, "upper")
    size = blocks.round_up(n, side)
    if size > n or in_kernel:
        work = blocks.padded(work, size, size)
    upper, pivots = (_by_kernel if in_kernel else _by_host)(work, side, n)
    return blocks.scaled(upper, 1 / factors), pivots / (np.sqrt(given) * factors[:, 0]) ** 2
