"""QR factorisation: Householder panels on the host, or Cholesky QR where the matrix is tall."""

import functools

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._functions import creation, manipulation
from ..._schedule import routes
from . import blocks, cholesky, guards, host, triangular
from .blocks import Grid

_TALL = 16  # From this ratio of rows to columns on, the Gram matrix is small enough for the host.
_MAX_PASSES = 5


def _grid(count: int, m: int, n: int, dtype: DType) -> Grid:
    k = min(m, n)
    return Grid.of(count, m, n, k, blocks.panel_width(k, 32, dtype), dtype)


def _panel_seconds(count: int, rows: float, side: int, dtype: DType) -> float:
    return host.seconds("qr", count, 2 * side * side * (rows - side / 3), rows * side, dtype)


def _by_cholesky(a: Array) -> tuple[Array, Array] | None:
    """Divide by the Cholesky factor of the Gram matrix until the columns are orthonormal.

    Where the Gram matrix is numerically singular it is shifted (Fukaya et al., SIAM J. Sci.
    Comput. 42, 2020). That cannot mend a column of zeros, for which this returns None.
    """
    n, eps = a.shape[-1], blocks.epsilon(a.dtype)
    q, r = routes.copied(a), None
    for attempt in range(_MAX_PASSES):
        gram = blocks.fetch(blocks.product(q, q, adjoint=True), np.eye(n))
        squares = np.einsum("bii->bi", gram)
        if not squares.all():
            return None
        is_last = attempt and np.linalg.norm(gram - np.eye(n), axis=(1, 2)).max() < 0.5
        upper = cholesky.factor_block(gram)
        if upper is None or (abs(upper.diagonal(0, 1, 2)) ** 2 < n * eps * squares.real).any():
            squares *= 1 + 8 * n * eps
            if (upper := cholesky.factor_block(gram)) is None:
                return None
        divided = routes.empty(q.shape, q.dtype)
        triangular.divide(divided.mT, upper.mT, q.mT, lower=True)
        q, factor = divided, blocks.upload(upper)
        r = factor if r is None else blocks.product(factor, r)
        if is_last:
            return q, r
    return None


def _factor_panel(panel: Values, start: int, m: int, n: int) -> tuple[Values, Values]:
    """Turn a transposed panel into V, for the reflector I - V T V^H. Return T and R's block."""
    count, side, _ = panel.shape
    width = min(side, n - start)
    rank = min(width, m - start)
    geqrt = blocks.lapack("geqrt", panel.dtype)
    t = np.zeros((count, side, side), panel.dtype)
    for member, triangle in zip(panel, t, strict=True):
        factors, triangle[:rank, :rank], _ = geqrt(rank, member[:width, start:m].T)
        member[:width, start:m] = factors.T
    panel[:, :, :start] = 0
    block = panel[:, :, start : start + side].mT
    upper = np.triu(block)
    block[...] = np.tril(block, -1) + np.eye(side)
    panel[:, rank:] = 0
    return np.triu(t), upper


def _reflect(x: Array, v: Array, t: Values, parts: int, start: int) -> None:
    """Multiply `x` by I - V T V^H, from the tile with the column `start` on."""
    triangle = blocks.upload(t)
    for columns in blocks.spans(x.shape[-1], parts, start):
        weights = blocks.product(triangle, blocks.product(v, x[:, :, columns], adjoint=True))
        blocks.subtract_product(x[:, :, columns], v, weights)


def _by_reflectors(a: Array, q_columns: int) -> tuple[Array | None, Array]:
    (count, m, n), dtype = a.shape, a.dtype
    grid = _grid(count, m, n, dtype)
    work = blocks.padded(a, grid.rows, grid.columns)
    reflectors, diagonal = [], []
    for strip in grid.strips():
        panel = blocks.fetch(work[:, :, strip].mT, np.eye(grid.side, grid.rows, strip.start))
        t, block = host.step(
            "factor a panel",
            functools.partial(_factor_panel, panel, strip.start, m, n),
            _panel_seconds(count, m - strip.start, grid.side, dtype),
            lambda: (np.zeros((count, grid.side, grid.side), dtype),) * 2,
        )
        v = blocks.upload(panel).mT
        if strip.stop < n:
            _reflect(work, v, t.mT.conj(), grid.parts, strip.stop)
        reflectors.append((v, t, strip.start))
        diagonal.append(block)
    target = blocks.diagonal_blocks(work, grid.steps, grid.side)
    routes.copy_into(target, blocks.upload(np.stack(diagonal)))
    r = creation.triu(work[:, : max(q_columns, min(m, n)), :n])
    if not q_columns:
        return None, r
    width = grid.columns if q_columns == n else blocks.round_up(q_columns, grid.parts)
    q = creation.eye(grid.rows, width, dtype=dtype)[None]
    if count > 1:
        q = routes.copied(manipulation.broadcast_to(q, (count, grid.rows, width)))
    for v, t, start in reversed(reflectors):
        _reflect(q, v, t, grid.parts, start)
    return q[:, :m, :q_columns], r


def factor(a: Array, q_columns: int, is_guarded: bool = False) -> tuple[Array | None, Array]:
    """Return the first `q_columns` columns of Q, which are none, min(m, n) or all, and R.

    Unless it `is_guarded`, they are accurate only beside the norms of their columns.
    """
    _, m, n = a.shape
    by_columns = blocks.balancing(blocks.largest(a, -2), a.dtype)
    a = blocks.scaled(a, by_columns)
    if is_guarded:
        guards.require_level(a)
    is_tall = m >= _TALL * n and q_columns <= n and not blocks.ENTRYWISE.get()
    q, r = (_by_cholesky(a) if is_tall else None) or _by_reflectors(a, q_columns)
    if is_guarded and not blocks.is_wide(a.dtype):
        k = min(m, n)
        # Of a random column, so much is left once those before it are taken out.
        usual = np.sqrt(blocks.row_squares(r.mT)[:, :k] * (1 - np.arange(k) / m))
        pivots = abs(blocks.fetch(blocks.diagonal(r)))
        guards.require_pivots(
            np.divide(pivots, usual, np.ones_like(usual), where=usual > 0), a.dtype
        )
    return q, blocks.scaled(r, 1 / by_columns)
