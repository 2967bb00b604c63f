"""Blocked Gaussian elimination with partial pivoting. The host factors each panel of columns."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined, Invalid
from ..._functions import creation
from ..._schedule import routes
from . import blocks, guards, host, triangular
from .blocks import Grid, is_wide


class Elimination(NamedTuple):
    """Padded factors. `upper` is good right of its `diagonal` blocks, and `lower` below them."""

    lower: Array | None
    upper: Array
    diagonal: list[Values]
    swaps: Values

    @property
    def pivots(self) -> Values:
        """The diagonal of U."""
        entries = np.concatenate([block.diagonal(0, 1, 2) for block in self.diagonal], axis=1)
        return entries[:, : self.swaps.shape[1]]


def _grid(count: int, m: int, n: int, extra: int, dtype: DType) -> Grid:
    k = min(m, n)
    side = min(k, blocks.panel_width(k, 16, dtype))
    return Grid.of(count, m, max(n, blocks.round_up(k, side)) + extra, k, side, dtype)


def _panel_seconds(count: int, rows: float, side: int, dtype: DType) -> float:
    return host.seconds("lu", count, side * side * (rows - side / 3), rows * side, dtype)


def row_order(swaps: Values, rows: int, start: int = 0) -> Values:
    """Return where each row comes from, once LAPACK's `swaps` are made from row `start` on."""
    order = np.tile(np.arange(rows, dtype=np.int32), (len(swaps), 1))
    members = np.arange(len(swaps))
    for row, others in enumerate(swaps.T, start):
        order[members, others], order[:, row] = order[:, row].copy(), order[members, others]
    return order


@functools.lru_cache(maxsize=8)
def _lower_triangle(side: int, dtype: DType) -> Values:
    return np.tri(side, dtype=dtype)


def _factor_panel(
    panel: Values, start: int, m: int, n: int, is_factored: bool = False
) -> tuple[Values, Values, Values]:
    """Turn a transposed panel into L's columns. Return the two diagonal blocks, and the swaps.

    The diagonal begins at row `start`. From row `m` and column `n` on, there is only padding.
    """
    count, side, _ = panel.shape
    width = min(side, n - start)
    getrf = blocks.lapack("getrf", panel.dtype)
    swaps = np.tile(np.arange(start, min(m, start + width)), (count, 1))
    for at, member in enumerate(() if is_factored else panel):
        factors, rows, _ = getrf(member[:width, start:m].T)
        member[:width, start:m], swaps[at] = factors.T, rows + start
    panel[:, :, :start] = panel[:, width:] = 0
    block = panel[:, :, start : start + side]
    turned = block * _lower_triangle(side, panel.dtype)
    block -= turned
    upper, lower = turned.mT, block.copy().mT
    np.einsum("bii->bi", lower)[...] = 1
    np.einsum("bii->bi", upper)[:, min(m, n) - start :] = 1
    return lower, upper, swaps


def pivot(work: Array, strip: slice, rows: slice, m: int, n: int) -> tuple[Values, ...]:
    """Factor the columns `strip` of an m x n matrix, with pivots from among `rows`.

    Return the diagonal blocks of L and U, the swaps, and those rows of L, transposed.
    """
    side, top, searched = strip.stop - strip.start, rows.start, rows.stop - rows.start
    start, end = strip.start - top, min(m - top, searched)
    panel = blocks.fetch(work[:, rows, strip].mT, np.eye(side, searched, start))
    unit, block, swaps = host.step(
        "factor a panel",
        functools.partial(_factor_panel, panel, start, end, n - top),
        _panel_seconds(len(work), end - start, side, work.dtype),
        functools.partial(_factor_panel, panel, start, end, n - top, is_factored=True),
    )
    if not np.isfinite(block).all():
        raise Declined("the elimination breaks down")
    return unit, block, swaps + top, panel


def eliminate(a: Array, b: Array | None = None, *, keep_lower: bool = False) -> Elimination:
    """Factor `a`. The columns of `b` are eliminated along with it, after the padding of `a`."""
    (count, m, n), dtype = a.shape, a.dtype
    grid = _grid(count, m, n, 0 if b is None else b.shape[-1], dtype)
    height = grid.steps * grid.side
    work = blocks.padded(a, grid.rows, grid.columns)
    if b is not None:
        routes.copy_into(work[:, :m, height : height + b.shape[-1]], b)
    upper = blocks.zeros(work.shape, dtype)
    lower = blocks.zeros(work.shape, dtype) if keep_lower else None
    diagonal, swaps = [], []
    for strip in grid.strips():
        unit, block, found, panel = pivot(work, strip, slice(0, grid.rows), m, n)
        diagonal.append(block)
        swaps.append(found)
        order, multipliers = row_order(found, grid.rows, strip.start), blocks.upload(panel).mT
        if strip.stop < n or b is not None:
            work = blocks.permuted(work, order)
            triangular.divide(upper[:, strip], unit, blocks.unfinished(work, strip), lower=True)
        if lower is not None:
            lower = blocks.permuted(lower, order)
            routes.copy_into(lower[:, :, strip], multipliers)
        if strip.stop < min(m, n):
            for rows, columns in grid.tiles(strip.stop):
                left, right = multipliers[:, rows], upper[:, strip, columns]
                blocks.subtract_product(work[:, rows, columns], left, right)
    return Elimination(lower, upper, diagonal, np.concatenate(swaps, axis=1))


def factor(a: Array) -> tuple[Array, Values]:
    """Return L and U in one matrix, and LAPACK's swaps."""
    _, m, n = a.shape
    by_columns = blocks.balancing(blocks.largest(a, -2), a.dtype)
    a = blocks.scaled(a, by_columns)
    if is_wide(a.dtype):
        guards.require_level(a)
    done = eliminate(a, keep_lower=True)
    if not done.pivots.all():
        raise Invalid("the matrix is singular, and SciPy warns of that")
    assert done.lower is not None
    target = blocks.diagonal_blocks(done.upper, len(done.diagonal), done.diagonal[0].shape[-1])
    routes.copy_into(target, blocks.upload(np.stack(done.diagonal)))
    upper = blocks.scaled(creation.triu(done.upper[:, :m, :n]), 1 / by_columns)
    return upper + done.lower[:, :m, :n], done.swaps.astype(np.int32)


def equilibrated(a: Array) -> tuple[Array, Values, Values, Values]:
    """Return `a` scaled, the factors of its rows and columns, and the columns' largest entries."""
    by_rows = blocks.balancing(blocks.largest(a, -1), a.dtype)
    a = blocks.scaled(a, by_rows)
    in_columns = blocks.largest(a, -2)
    by_columns = blocks.balancing(in_columns, a.dtype)
    return blocks.scaled(a, by_columns), by_rows, by_columns, (in_columns * by_columns)[:, 0]


def slogdet(a: Array) -> tuple[Values, Values]:
    """Return the signs of the determinants and the logarithms of their sizes, in float64."""
    a, by_rows, by_columns, in_columns = equilibrated(a)
    done = eliminate(a)
    pivots = done.pivots.astype(blocks.widened(a.dtype))
    kept = np.divide(abs(pivots), in_columns, np.ones_like(in_columns), where=in_columns > 0)
    guards.require_pivots(kept, a.dtype)
    if kept.min() < 1 / guards.SPREAD:
        guards.require_level(a)
    odd = (done.swaps != np.arange(a.shape[-1])).sum(1) % 2
    with np.errstate(divide="ignore"):
        logarithms = np.log(abs(pivots)) - np.log(by_rows[:, :, 0]) - np.log(by_columns[:, 0])
    return np.sign(pivots).prod(1) * (1 - 2 * odd) + 0, logarithms.sum(1)


def require_regular(pivots: Values, in_columns: Values) -> None:
    """Whether LAPACK meets an exact zero, and NumPy raises, depends on its own roundings."""
    if not pivots.all():
        raise Invalid("the matrix is singular")
    rounding = 2 * math.sqrt(pivots.shape[1]) * blocks.epsilon(pivots.dtype)
    if (abs(pivots) <= rounding * in_columns).any():
        raise guards.Imprecise("the matrix is singular to working precision", pivots.dtype)


def solve(a: Array, b: Array, in_columns: Values) -> Array:
    """Solve `a @ x = b` for an equilibrated `a`, with factors in its own precision."""
    _, n, columns = b.shape
    done = eliminate(a, b)
    require_regular(done.pivots, in_columns)
    height = len(done.diagonal) * done.diagonal[0].shape[-1]
    eliminated = done.upper[:, :n, height : height + columns]
    x = triangular.substitute(done.upper, done.diagonal, eliminated, lower=False)
    blocks.largest(x, -2)
    return x
