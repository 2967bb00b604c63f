"""Blocked Cholesky factorisation, A = U^H U, one strip of rows at a time.

Each strip takes the updates of all those above it in one product, so an entry is subtracted from
only once. In float64 that subtraction costs more than hundreds of terms of the product.
"""

import itertools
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
_SAFE_DIAGONAL = 2.0**32
_WIDEST_STRIP = 448  # The host's work on a wider one outweighs the launches that it saves.
_ROWS_PER_MATRIX = 16  # The kernel takes a launch for each matrix, so many small ones go without.


def factor_block(block: Values) -> Values | None:
    """Return the host's factors of upper triangles, or None if one is not positive definite."""

    def factor() -> Values | None:
        potrf, upper = blocks.lapack("potrf", block.dtype), block.copy("C")
        fails = any(potrf(matrix.T, lower=True, overwrite_a=True)[1] for matrix in upper)
        return None if fails or not np.isfinite(upper).all() else upper

    count, side, _ = block.shape
    estimate = host.seconds("cholesky", count, side**3 / 3, side * side, block.dtype)
    return host.step("factor a diagonal block", factor, estimate, lambda: block)


def _method(count: int, n: int, dtype: DType) -> tuple[int, bool]:
    """Return the rows of a strip, and whether the kernel factors it."""
    fewest = max(8, -(-n // _WIDEST_STRIP))
    sides = (max(32, blocks.round_up(-(-n // steps), 16)) for steps in range(fewest, fewest + 3))
    side = min(sides, key=lambda side: n % side > 0)  # Padding takes three more copies.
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
    shapes = _shapes(steps, work.dtype)
    ends = [steps - (steps - 1) * left // shapes for left in reversed(range(shapes))]
    for first, end in itertools.pairwise([1, *ends]):
        rows, columns = slice(side * (end - 1)), slice(side * first, None)
        for step in range(first, end):
            strip = slice(step * side, (step + 1) * side)
            left, right = upper[:, rows, strip], upper[:, rows, columns]
            blocks.subtract_product(work[:, strip, columns], left, right, adjoint=True)
            yield strip


def _by_kernel(a: Array, side: int, is_turned: bool) -> tuple[Array, Values, Values]:
    """Return U, the pivots, and the diagonal of `a`, none of them checked."""
    (count, n, _), dtype = a.shape, a.dtype
    size = blocks.round_up(n, side)
    work = blocks.padded(a, size, size)
    if size > n:
        routes.copy_into(blocks.diagonal(work)[:, n:], blocks.upload(np.ones((), dtype)))
    is_exact = _shapes(size // side, dtype) == size // side - 1
    upper = (routes.empty if is_exact else blocks.zeros)(work.shape, dtype)
    # The pivots, the diagonal before any update, and a place for it after one.
    results = upper, routes.empty(work.shape, dtype), routes.empty((3, count, size), dtype)
    flops = 2 * side * (side / 2 + 4 * _TILE) * size
    seconds = costs.KERNEL_SECONDS + flops / costs.FLOAT32_FLOPS + side / _TILE * _TILE_SECONDS
    for strip in _updated_strips(work, upper, side):
        start, end = strip.start, np.float32(strip.stop).view(np.int32)
        for first in range(0, count * size, size):
            row, given = first + start, first + (1 + bool(start)) * count * size
            places = row * size, row * size + start, first * size + start, first * size
            reads = work, routes.constant(np.array([*places, row, given, end], np.int32))
            routes.launch("cholesky.strip", results, reads, side, size, seconds=seconds)
    pivots, given, _ = blocks.fetch(results[2])[:, :, :n].astype(float)
    return (results[1].mT if is_turned else upper)[:, :n, :n], pivots, given


def _by_host(work: Array, side: int) -> tuple[Array, Values]:
    """Return U and the pivots. `work` is an upper triangle, and is spoilt."""
    n = work.shape[-1]
    if is_wide(work.dtype):
        guards.require_level(work, "upper")
    if n % side:
        work = blocks.padded(work, *[blocks.round_up(n, side)] * 2)
    upper, diagonal, identity = blocks.zeros(work.shape, work.dtype), [], np.eye(side)
    for strip in _updated_strips(work, upper, side):
        block = blocks.fetch(work[:, strip, strip], identity)
        np.einsum("bii->bi", block)[:, n - strip.start :] = 1
        if (factors := factor_block(block)) is None:
            raise Invalid("the matrix is not positive definite")
        diagonal.append(factors)
        if strip.stop < n:
            rows = blocks.unfinished(work, strip)
            triangular.divide(upper[:, strip], factors.conj().mT, rows, lower=True)
    target = blocks.diagonal_blocks(upper, len(diagonal), side)
    routes.copy_into(target, blocks.upload(np.stack(diagonal)))
    roots = np.concatenate([block.diagonal(0, 1, 2).real for block in diagonal], axis=1)
    return creation.triu(upper[:, :n, :n]), roots[:, :n] ** 2


def _require_positive(values: Values, least: float = 0.0) -> None:
    if not least < values.min() <= values.max() < np.inf:
        raise Invalid("the matrix is not positive definite")


def factor(a: Array, is_turned: bool = False) -> tuple[Array, Values]:
    """Return U from the upper triangle of `a`, and the share of each pivot that was left.

    If it `is_turned`, the caller would rather have U in column-major order.
    """
    (count, n, _), dtype = a.shape, a.dtype
    side, in_kernel = _method(count, n, dtype)
    if in_kernel:  # Few matrices need scaling, so the diagonal is not waited for.
        upper, pivots, given = _by_kernel(a, side, is_turned)
        if 1 / _SAFE_DIAGONAL < given.min() <= given.max() < _SAFE_DIAGONAL:
            _require_positive(pivots, _LEAST_PIVOT)
            return upper, pivots / given
    else:
        given = blocks.fetch(routes.copied(blocks.diagonal(a))).real.astype(float)
    _require_positive(given)
    factors = blocks.balancing(np.sqrt(given), dtype)[:, None]
    work = blocks.scaled(blocks.scaled(a if in_kernel else creation.triu(a), factors), factors.mT)
    upper, pivots = _by_kernel(work, side, is_turned)[:2] if in_kernel else _by_host(work, side)
    _require_positive(pivots, _LEAST_PIVOT * in_kernel)
    return blocks.scaled(upper, 1 / factors), pivots / (np.sqrt(given) * factors[:, 0]) ** 2
