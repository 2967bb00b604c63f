"""Blocked Gaussian elimination with partial pivoting. The host factors each panel of columns.

Most of the time goes into those panels. So where nobody sees the pivots, they are first sought
among the next few rows only, and the device computes the other multipliers. That is threshold
pivoting: it stands if no multiplier is large, and otherwise the elimination starts again.
"""

import contextlib
import functools
import math
from typing import NamedTuple

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined, Invalid
from ..._functions import creation, data_types, manipulation
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from ..._schedule import routes
from . import blocks, host, triangular
from .blocks import Grid, is_wide

_MAX_REFINEMENTS = 12
_USUAL_REFINEMENTS = 5
_MAX_MULTIPLIER = 4.0
_MAX_ROW_SPREAD = 2.0**10
# From here on, pivoting nearby saves about a seventh of the modelled time or more.
_NEARBY_SIDE, _NEARBY_BYTES, _NEARBY_WIDE_SIDE = 1024, 32 << 20, 4096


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
    for member, others in zip(order, swaps.tolist(), strict=True):
        moved: dict[int, int] = {}
        for row, other in enumerate(others, start):
            moved[row], moved[other] = moved.get(other, other), moved.get(row, row)
        member[list(moved)] = list(moved.values())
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
    getrf, swaps = blocks.lapack("getrf", panel.dtype), []
    for member in panel:
        if is_factored:
            swaps.append(np.arange(start, min(m, start + width)))
            continue
        factors, rows, _ = getrf(member[:width, start:m].T)
        member[:width, start:m] = factors.T
        swaps.append(rows + start)
    panel[:, :, :start] = panel[:, width:] = 0
    block = panel[:, :, start : start + side]
    turned = block * _lower_triangle(side, panel.dtype)
    block -= turned
    upper, lower = turned.mT, block.copy().mT
    np.einsum("bii->bi", lower)[...] = 1
    np.einsum("bii->bi", upper)[:, min(m, n) - start :] = 1
    return lower, upper, np.reshape(swaps, (count, -1))


def eliminate(
    a: Array, b: Array | None = None, *, keep_lower: bool = False, nearby: bool = False
) -> Elimination:
    """Factor `a`. The columns of `b` are eliminated along with it, after the padding of `a`.

    `nearby` seeks the pivots of a panel in twice as many rows as it has columns. `lower` then has
    the multipliers, but not in their final order.
    """
    (count, m, n), dtype = a.shape, a.dtype
    grid = _grid(count, m, n, 0 if b is None else b.shape[-1], dtype)
    side, height = grid.side, grid.steps * grid.side
    work = blocks.padded(a, grid.rows, grid.columns)
    if b is not None:
        routes.copy_into(work[:, :m, height : height + b.shape[-1]], b)
    upper = blocks.zeros(work.shape, dtype)
    lower = blocks.zeros(work.shape, dtype) if keep_lower or nearby else None
    searched = min(2 * side, grid.rows) if nearby else grid.rows
    diagonal, swaps = [], []
    for strip in grid.strips():
        top = min(strip.start, grid.rows - searched)
        start, end = strip.start - top, min(m - top, searched)
        panel = blocks.fetch(work[:, top : top + searched, strip].mT, np.eye(side, searched, start))
        unit, block, found = host.step(
            "factor a panel",
            functools.partial(_factor_panel, panel, start, end, n - top),
            _panel_seconds(count, end - start, side, dtype),
            functools.partial(_factor_panel, panel, start, end, n - top, is_factored=True),
        )
        if not np.isfinite(block).all() or (nearby and not block.diagonal(0, 1, 2).all()):
            raise Declined("the elimination breaks down")
        diagonal.append(block)
        swaps.append(found + top)
        order, multipliers = row_order(swaps[-1], grid.rows, strip.start), blocks.upload(panel).mT
        if strip.stop < n or b is not None:
            work = blocks.permuted(work, order)
            triangular.divide(upper[:, strip], unit, work[:, strip], lower=True)
        if lower is not None and keep_lower:
            lower = blocks.permuted(lower, order)
            routes.copy_into(lower[:, :, strip], multipliers)
        elif lower is not None and strip.stop < n:
            multipliers = lower[:, :, strip]
            triangular.divide(multipliers.mT, block.mT, work[:, :, strip].mT, lower=True)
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
    if is_wide(a.dtype):  # Scaling the rows would change the pivots.
        in_rows = np.ma.masked_equal(blocks.largest(a, -1), 0)
        if (in_rows.max(1) > _MAX_ROW_SPREAD * in_rows.min(1)).any():
            raise Declined("the rows differ too much in size")
    done = eliminate(a, keep_lower=True)
    if not done.pivots.all():
        raise Invalid("the matrix is singular, and SciPy warns of that")
    assert done.lower is not None
    target = blocks.diagonal_blocks(done.upper, len(done.diagonal), done.diagonal[0].shape[-1])
    routes.copy_into(target, blocks.upload(np.stack(done.diagonal)))
    upper = blocks.scaled(creation.triu(done.upper[:, :m, :n]), 1 / by_columns)
    return upper + done.lower[:, :m, :n], done.swaps.astype(np.int32)


def _equilibrated(a: Array) -> tuple[Array, Values, Values, Values]:
    """Return `a` scaled, the factors of its rows and columns, and the columns' largest entries."""
    by_rows = blocks.balancing(blocks.largest(a, -1), a.dtype)
    a = blocks.scaled(a, by_rows)
    in_columns = blocks.largest(a, -2)
    by_columns = blocks.balancing(in_columns, a.dtype)
    return blocks.scaled(a, by_columns), by_rows, by_columns, (in_columns * by_columns)[:, 0]


def slogdet(a: Array) -> tuple[Values, Values]:
    """Return the signs of the determinants and the logarithms of their sizes, in float64."""
    a, by_rows, by_columns, _ = _equilibrated(a)
    done = eliminate(a)
    pivots = done.pivots.astype(np.result_type(a.dtype, np.float64))
    odd = (done.swaps != np.arange(a.shape[-1])).sum(1) % 2
    with np.errstate(divide="ignore"):
        logarithms = np.log(abs(pivots)) - np.log(by_rows[:, :, 0]) - np.log(by_columns[:, 0])
    return np.sign(pivots).prod(1) * (1 - 2 * odd) + 0, logarithms.sum(1)


def _pivots_nearby(count: int, n: int, dtype: DType) -> bool:
    """Return whether the host's panels are so large that the gain is worth starting again."""
    if is_wide(dtype):
        return n >= _NEARBY_WIDE_SIDE
    return n >= _NEARBY_SIDE and count * n * n * dtype.itemsize >= _NEARBY_BYTES


def _eliminate_quickly(a: Array, b: Array, is_refined: bool) -> Elimination:
    """Refinement judges the outcome by itself, so for that the multipliers go unchecked."""
    if _pivots_nearby(len(b), b.shape[1], b.dtype):
        with contextlib.suppress(Declined):
            done = eliminate(a, b, nearby=True)
            assert done.lower is not None
            if is_refined or blocks.largest(done.lower, -1).max() <= _MAX_MULTIPLIER:
                return done
    return eliminate(a, b)


def _solve_directly(a: Array, b: Array, in_columns: Values, is_refined: bool = False) -> Array:
    _, n, columns = b.shape
    done = _eliminate_quickly(a, b, is_refined)
    # Whether LAPACK meets an exact zero, and NumPy raises, depends on its own roundings.
    if not done.pivots.all():
        raise Invalid("the matrix is singular")
    if (abs(done.pivots) <= 2 * math.sqrt(n) * blocks.epsilon(a.dtype) * in_columns).any():
        raise Declined("the matrix is singular to working precision")
    height = len(done.diagonal) * done.diagonal[0].shape[-1]
    eliminated = done.upper[:, :n, height : height + columns]
    return triangular.substitute(done.upper, done.diagonal, eliminated, lower=False)


def _narrow(dtype: DType) -> DType:
    return np.dtype(np.complex64 if dtype.kind == "c" else np.float32)


def _narrowed(x: Value, factors: Value) -> Value:
    return (x * factors).astype(_narrow(x.dtype))


def _corrected(x: Value, correction: Value, factors: Value) -> Value:
    return x + correction.astype(x.dtype) * factors


def _solve_by_refinement(a: Array, b: Array, in_columns: Values) -> Array:
    """Correct a solution with a single-precision inverse, until its residual is only rounding."""
    n, dtype = a.shape[-1], a.dtype
    unit = manipulation.broadcast_to(blocks.identity(n, _narrow(dtype)), a.shape)
    inverse = _solve_directly(data_types.astype(a, unit.dtype), unit, in_columns, is_refined=True)
    x = manipulation.broadcast_to(blocks.upload(np.zeros((), dtype)), b.shape)
    residual, entry = b, in_columns.max(1)[:, None, None]
    given = left = blocks.largest(b, -2)
    previous = np.full(left.shape, np.inf)
    for step in range(1, _MAX_REFINEMENTS + 1):
        factors = blocks.reciprocal_powers(left, dtype)
        rough = fused.evaluate(_narrowed, residual, blocks.upload(factors))
        x = fused.evaluate(
            _corrected, x, blocks.product(inverse, rough), blocks.upload(1 / factors)
        )
        residual = b - blocks.product(a, x)
        left = blocks.largest(residual, -2, assume=1e-16 ** (step / _USUAL_REFINEMENTS))
        rounding = blocks.epsilon(dtype) * (entry * blocks.largest(x, -2) + given)
        if ((left <= rounding) | (left > previous / 4)).all():
            break
        previous = left
    if (left > 2 * math.sqrt(n) * rounding).any():
        raise Declined("refinement stalls")
    return x


def solve(a: Array, b: Array) -> Array:
    """Solve `a @ x = b`. In double precision, factor in single precision if that is enough."""
    a, by_rows, by_columns, in_columns = _equilibrated(a)
    b = blocks.scaled(b, by_rows)
    by_sides = blocks.balancing(blocks.largest(b, -2), b.dtype)
    b, x = blocks.scaled(b, by_sides), None
    if is_wide(a.dtype):
        with contextlib.suppress(Declined):
            x = _solve_by_refinement(a, b, in_columns)
    if x is None:
        x = _solve_directly(a, b, in_columns)
        blocks.largest(x, -2)
    return blocks.scaled(blocks.scaled(x, by_columns.mT), 1 / by_sides)
