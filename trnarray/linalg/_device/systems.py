"""Linear systems, by a single-precision inverse and residuals in double precision.

That gives float64 its digits at float32's speed, and float32 the digits that NumPy's has. The
inverse is by Gauss-Jordan elimination, whose steps all have one shape. Nobody sees its pivots, so
in a large matrix they are first sought among the next few rows, which spares the host long panels.
"""

import contextlib
import functools
import math

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined
from ..._functions import data_types, manipulation
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from ..._schedule import routes
from . import blocks, guards, host, lu, spectrum, svd
from .blocks import is_wide

_MAX_REFINEMENTS = 12
_USUAL_GAIN = 2.0**-11  # Of one refinement, for a random matrix of a few thousand rows.
_SINGLE_ERROR = 2.0**-30  # Beside the largest entry, so that smaller ones are rounded rightly too.
_UNREFINED_ERROR = 2.0**-20
_THIN = 16  # With this many times fewer columns than rows, a residual costs little.
_CLOSE_FIT = 2.0**-8  # The share of the squares that a fit leaves.
_NEARBY_SIDE, _NEARBY_BYTES = 1024, 16 << 20


def _pivots_nearby(count: int, n: int, dtype: DType) -> bool:
    """Return whether the host's panels are so large that the gain is worth starting again."""
    return n >= _NEARBY_SIDE and count * n * n * dtype.itemsize >= _NEARBY_BYTES


def _inverted(unit: Values, block: Values) -> Values:
    """Return the inverses of a lower and an upper triangle, stacked."""
    trtri = blocks.lapack("trtri", block.dtype)
    lower, upper = [trtri(x, lower=True)[0] for x in unit], [trtri(x)[0] for x in block]
    return np.array([lower, upper])


def _gauss_jordan(a: Array, in_columns: Values, nearby: bool) -> Array:
    """Return the inverse. Each step puts columns of it in the place of those that it clears."""
    (count, n, _), dtype = a.shape, a.dtype
    side = min(n, blocks.panel_width(n, 8 if nearby else 16, dtype))
    size = blocks.round_up(n, side)
    searched = min(2 * side, size) if nearby else size
    work = blocks.padded(a, size, size)
    units = routes.table("units", (2 * size, side), dtype, lambda: np.eye(2 * size, side, -size))
    estimate = host.seconds("invert", 2 * count, side**3 / 3, side * side, dtype)
    pivots, swaps = [], []
    for start in range(0, size, side):
        strip, top = slice(start, start + side), min(start, size - searched)
        unit, block, found, _ = lu.pivot(work, strip, slice(top, top + searched), n, n)
        pivots.append(block.diagonal(0, 1, 2)[:, : n - start])
        swaps.append(found)
        if not pivots[-1].all():
            raise guards.Imprecise("the matrix is singular in single precision", dtype)
        inverses = host.step(
            "invert a triangular block",
            functools.partial(_inverted, unit, block),
            estimate,
            functools.partial(np.array, [unit, block]),
        )
        lower, upper = blocks.upload(inverses)
        work = blocks.permuted(work, lu.row_order(found, size, start))
        multipliers = blocks.product(work[:, :, strip], upper)
        routes.copy_into(work[:, :, strip], units[size - start : 2 * size - start])
        rows = blocks.product(lower, work[:, strip])
        blocks.subtract_product(work, multipliers, rows)
        blocks.product(upper, rows, out=work[:, strip])
    lu.require_regular(np.concatenate(pivots, axis=1), in_columns)
    order = np.argsort(lu.row_order(np.concatenate(swaps, axis=1), size)).astype(np.int32)
    return blocks.permuted(work.mT, order).mT[:, :n, :n]


def _is_accurate(a: Array, inverse: Array) -> bool:
    """Return whether `inverse` undoes `a` nearly to rounding, on a random vector."""
    n = a.shape[-1]
    probe = np.random.default_rng(n).choice([-1, 1], (1, n, 1)).astype(a.dtype)
    image = blocks.product(a, manipulation.broadcast_to(blocks.upload(probe), (len(a), n, 1)))
    errors = blocks.fetch(blocks.product(inverse, image), probe) - probe
    return bool((np.linalg.norm(errors, axis=1) <= _UNREFINED_ERROR * math.sqrt(n)).all())


def _narrowed(x: Value, factors: Value) -> Value:
    return (x * factors).astype(blocks.narrowed(x.dtype))


def _corrected(x: Value, correction: Value, factors: Value) -> Value:
    return x + correction.astype(x.dtype) * factors


def _refined_double(a: Array, b: Array, inverse: Array, in_columns: Values) -> Array:
    """Correct a solution until its residual is only rounding."""
    n, dtype = a.shape[-1], a.dtype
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
        left = blocks.largest(residual, -2, assume=_USUAL_GAIN**step)
        rounding = blocks.epsilon(dtype) * (entry * blocks.largest(x, -2) + given)
        if ((left <= rounding) | (left > previous / 4)).all():
            break
        previous = left
    if (left > 2 * math.sqrt(n) * rounding).any():
        raise guards.Imprecise("refinement stalls", dtype)
    return x


def _shortfall(b: Value, image: Value) -> Value:
    return (b - image).astype(b.dtype)


def _sum(x: Value, correction: Value) -> tuple[Value, Value]:
    return x + correction, (x + correction).astype(correction.dtype)


def _refined_single(a: Array, b: Array, x: Array, inverse: Array) -> Array:
    """Correct a solution until the next correction would not change how it rounds."""
    wide = data_types.astype(a, blocks.widened(a.dtype))
    size = previous = blocks.largest(x, -2)
    x = data_types.astype(x, wide.dtype)
    for step in range(1, _MAX_REFINEMENTS + 1):
        correction = blocks.product(inverse, fused.evaluate(_shortfall, b, blocks.product(wide, x)))
        x, rounded = fused.evaluate(_sum, x, correction)
        change = blocks.largest(correction, -2, assume=_USUAL_GAIN**step)
        is_open = change * change > _SINGLE_ERROR * size * previous
        if not is_open.any():
            return rounded
        if (is_open & (change > previous / 2)).any():
            break
        previous = change
    raise guards.Imprecise("the matrix is too ill conditioned for single precision", a.dtype)


def _by_inverse(a: Array, b: Array, in_columns: Values, is_scaled: bool, nearby: bool) -> Array:
    narrow = data_types.astype(a, blocks.narrowed(a.dtype), copy=False)
    inverse = _gauss_jordan(narrow, in_columns, nearby)
    if is_wide(a.dtype):
        return _refined_double(a, b, inverse, in_columns)
    x = blocks.product(inverse, b)
    if _THIN * b.shape[-1] > a.shape[-1] and not is_scaled and _is_accurate(a, inverse):
        return x
    return _refined_single(a, b, x, inverse)


def _solved(a: Array, b: Array, in_columns: Values, is_scaled: bool) -> Array:
    if blocks.ENTRYWISE.get():
        return lu.solve(a, b, in_columns)
    if _pivots_nearby(len(a), a.shape[-1], blocks.narrowed(a.dtype)):
        with contextlib.suppress(Declined):
            return _by_inverse(a, b, in_columns, is_scaled, nearby=True)
    try:
        return _by_inverse(a, b, in_columns, is_scaled, nearby=False)
    except Declined:
        if not is_wide(a.dtype):
            raise
    return lu.solve(a, b, in_columns)


def solve(given: Array, b: Array) -> Array:
    """Solve `given @ x = b`."""
    a, by_rows, by_columns, in_columns = lu.equilibrated(given)
    b = blocks.scaled(b, by_rows)
    by_sides = blocks.balancing(blocks.largest(b, -2), b.dtype)
    x = _solved(a, blocks.scaled(b, by_sides), in_columns, is_scaled=a is not given)
    if is_wide(a.dtype):
        guards.require_resolved(a, x)
    else:
        guards.require_level(x)
    return blocks.scaled(blocks.scaled(x, by_columns.mT), 1 / by_sides)


def inverse(a: Array) -> Array:
    """Return the inverses."""
    return solve(a, manipulation.broadcast_to(blocks.identity(a.shape[-1], a.dtype), a.shape))


def least_squares(a: Array, b: Array, rcond: float) -> tuple[Array, Values, int, Values]:
    """Return what `lstsq` does, for a stack of one matrix."""
    (_, m, n), dtype = a.shape, a.dtype
    by_sides = blocks.balancing(blocks.largest(b, -2), dtype)
    b = given = blocks.scaled(b, by_sides)
    u, s, vh = svd.decompose(a, min(m, n))
    weights = spectrum.reciprocals(a, u, s, vh, rcond * s[:, :1].astype(float))
    rank = int(np.count_nonzero(weights))

    def fit(sides: Array) -> tuple[Array, Array]:
        along = blocks.product(u, sides, adjoint=True)
        return blocks.product(vh, blocks.scaled(along, weights), adjoint=True), along

    def squares_left(sides: Array, along: Array) -> Values:
        return blocks.row_squares(blocks.subtract_product(blocks.padded(sides), u, along).mT)[0]

    x, along = fit(b)
    squares = squares_left(b, along)
    # Noise in `b` moves the solution far more than rounding does. Without it, both `x` and the
    # residual may have small entries, which take a second fit to what the first one leaves.
    if not is_wide(dtype) and (squares < _CLOSE_FIT * blocks.row_squares(along.mT)).any():
        matrix, rough = (data_types.astype(y, blocks.widened(dtype)) for y in (a, x))
        b = fused.evaluate(_shortfall, b, blocks.product(matrix, rough))
        correction, along = fit(b)
        x, squares = x + correction, squares_left(b, along)
    guards.require_mixed(a, x, given)
    squares = squares / by_sides[0, 0] / by_sides[0, 0] if m > n == rank else squares[:0]
    with np.errstate(over="ignore"):
        return blocks.scaled(x, 1 / by_sides), squares.astype(s.dtype), rank, s
