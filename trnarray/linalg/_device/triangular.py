"""Triangular solves. Diagonal blocks are inverted on the host, and the rest is products."""

import math
from collections.abc import Sequence

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Invalid
from ..._functions import creation
from ..._schedule import routes
from . import blocks, guards, host

_THIN = 8  # With this many times fewer columns than rows, substituting is cheaper than inverting.
_PANEL = 128
_HARMLESS_GROWTH = 16


def _inversion(count: int, side: int, dtype: DType) -> float:
    return host.seconds("invert", count, side**3, side * side, dtype)


def _substitution(shape: tuple[int, ...], dtype: DType) -> float:
    count, side, columns = shape
    return host.seconds("substitute", count, side * side * columns, side * (side + columns), dtype)


def _solved(block: Values, rhs: Values, lower: bool) -> Values:
    """Overwrite row-major `rhs` with the solutions."""
    trsm = host.scipy_linalg().get_blas_funcs("trsm", dtype=rhs.dtype)
    for t, b in zip(block, rhs, strict=True):
        turned = t.strides[0] < t.strides[1]
        matrix = t if turned else t.T
        trsm(1, matrix, b.T, side=1, lower=lower == turned, trans_a=turned, overwrite_b=True)
    return rhs


def _divide_on_host(block: Values, rhs: Array, lower: bool) -> Values:
    values = np.ascontiguousarray(blocks.fetch(rhs))
    return host.step(
        "substitute in a triangular block",
        lambda: _solved(block, values, lower),
        _substitution(rhs.shape, rhs.dtype),
        lambda: values,
    )


def _inverse(block: Values, lower: bool) -> tuple[Values, float]:
    """Return the inverses, and by how much a product with one typically magnifies errors."""
    side, inverse = block.shape[-1], np.zeros_like(block, order="C")
    for start in range(0, side, _PANEL):  # Each panel of columns is zero on one side of its block.
        columns = slice(start, start + _PANEL)
        rows = slice(start, side) if lower else slice(0, start + _PANEL)
        unit = inverse[:, rows, columns].copy()
        np.einsum("bii->bi", unit[:, :_PANEL] if lower else unit[:, start:])[...] = 1
        inverse[:, rows, columns] = _solved(block[:, rows, rows], unit, lower)
    # Not by NumPy's BLAS, whose idle threads would spin against those of SciPy's.
    sums = (np.einsum("bij,bij->b", x, x.conj()) for x in (block, inverse))
    squares = math.prod(x.real.astype(float) for x in sums)
    return inverse, float(np.sqrt(np.max(squares))) / side


def divide(out: Array, block: Values, rhs: Array, lower: bool) -> None:
    """Solve `block @ out = rhs` for triangles that the host has. `rhs` is spoilt.

    A product with the inverse leaves a residual that grows with the condition number. One step of
    refinement squares that residual; where even that is too large, the host substitutes.
    """
    (count, side, _), dtype = rhs.shape, rhs.dtype
    inverse, growth = host.step(
        "invert a triangular block",
        lambda: _inverse(block, lower),
        _inversion(count, side, dtype),
        lambda: (block, 1.0),
    )
    harmless = max(_HARMLESS_GROWTH, side / 8)
    if not growth <= math.sqrt(harmless / (side * blocks.epsilon(dtype))):
        routes.copy_into(out, blocks.upload(_divide_on_host(block, rhs, lower)))
        return
    blocks.product(blocks.upload(inverse), rhs, out=out)
    if growth > harmless:
        blocks.subtract_product(rhs, blocks.upload(block), out)
        blocks.subtract_product(out, blocks.upload(-inverse), rhs)


def _row_parts(count: int, side: int, steps: int, columns: int, dtype: DType) -> int:
    """Return into how many tiles the rows are best cut."""

    def seconds(parts: int) -> float:
        rows = steps * side // parts
        return (parts + 1) * blocks.update_seconds(count, rows, side, columns, dtype)

    return min((parts for parts in (1, 2, 4) if side % parts == 0), key=seconds) if steps > 1 else 1


def substitute(t: Array, diagonal: Sequence[Values], b: Array, lower: bool) -> Array:
    """Solve with a padded triangle `t`, whose `diagonal` blocks the host has.

    Whatever else `t` holds must be finite, and is otherwise ignored.
    """
    (count, n, columns), side, steps = b.shape, diagonal[0].shape[-1], len(diagonal)
    rhs = blocks.padded(b, steps * side, columns)
    x = None if columns * _THIN <= side else blocks.zeros(rhs.shape, rhs.dtype)
    pieces = {}
    parts = _row_parts(count, side, steps, columns, b.dtype)
    for k in range(steps) if lower else reversed(range(steps)):
        strip = slice(k * side, (k + 1) * side)
        if x is None:
            pieces[k] = _divide_on_host(diagonal[k], rhs[:, strip], lower)
            known = blocks.upload(pieces[k])
        else:
            divide(known := x[:, strip], diagonal[k], rhs[:, strip], lower)
        for rows in blocks.spans(steps * side, parts, 0):
            if rows.stop > strip.stop if lower else rows.start < strip.start:
                blocks.subtract_product(rhs[:, rows], t[:, rows, strip], known)
    if x is None:
        x = blocks.upload(np.concatenate([pieces[k] for k in range(steps)], axis=1))
    return x[:, :n]


def _blocking(n: int, dtype: DType) -> tuple[int, int]:
    side = min(n, blocks.panel_width(n, 16, dtype))
    return side, -(-n // side)


def solve(a: Array, b: Array, lower: bool, unit: bool = False) -> Array:
    """Solve `a @ x = b`, reading one triangle of `a`."""
    n, dtype = a.shape[-1], a.dtype
    side, steps = _blocking(n, dtype)
    t = creation.tril(a, -unit) if lower else creation.triu(a, int(unit))
    if n % side:
        t = blocks.padded(t, steps * side, steps * side)
    in_rows = blocks.largest(t, -1)
    diagonal = blocks.fetch(blocks.diagonal_blocks(t, steps, side), np.eye(side))
    pivots = np.einsum("kbii->bki", diagonal)
    pivots[:, (np.arange(steps * side) >= (0 if unit else n)).reshape(steps, side)] = 1
    if not pivots.all():
        raise Invalid("the matrix is singular")

    # Scale the rows or the columns, whichever leaves the diagonal the less overshadowed.
    magnitudes = abs(pivots).reshape(len(t), -1, 1).astype(float)
    magnitudes[:, n:] = magnitudes[:, n - 1 : n]
    factors = blocks.balancing(magnitudes, dtype)
    by_rows = by_columns = np.ones_like(factors)
    if (factors != 1).any():
        if (in_rows * factors).max() <= (blocks.largest(t, -2).mT * factors).max():
            by_rows = factors
        else:
            by_columns = factors
        t = blocks.scaled(blocks.scaled(t, by_rows), by_columns.mT)
        diagonal *= by_rows.reshape(-1, steps, side, 1).swapaxes(0, 1)
        diagonal *= by_columns.reshape(-1, steps, 1, side).swapaxes(0, 1)
    b = blocks.scaled(b, by_rows[:, :n])
    by_sides = blocks.lifting(b)
    x = substitute(t, list(diagonal), blocks.scaled(b, by_sides), lower)
    if not blocks.is_wide(dtype):
        blocks.largest(x, -2)
    else:
        if unit:
            blocks.shift_diagonal(t, 1.0)
        guards.require_resolved(t[:, :n, :n], x)
    return blocks.scaled(blocks.scaled(x, by_columns[:, :n]), 1 / by_sides)
