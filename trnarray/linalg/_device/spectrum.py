"""Keep the small eigenvalues and singular values, which the methods find only beside the largest.

In single precision they are corrected from a residual in double (Ogita and Aishima, Japan J.
Indust. Appl. Math. 35, 2018). In double, the host is no better unless their vectors meet only small
entries of the matrix, and then it takes over.
"""

import math

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined
from ..._functions import data_types, joining, reductions
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from . import blocks, eigh, guards, newton, svd
from .blocks import is_wide

_ERROR_BOUNDS = 2.0**-6, 2.0**-12, 2.0**-18  # For a value beside itself, after each correction.
_NOISE = 4  # Times epsilon and the largest value: the error of any other.
_DAMPING = 8.0  # Two vectors are turned by at most half the reciprocal of this.


def _spread(values: Values) -> float:
    """Return the largest ratio between two magnitudes of one matrix."""
    sizes = abs(values).astype(float)
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(sizes.max(1) / sizes.min(1), nan=1.0).max())


def _harmless(dtype: DType) -> float:
    """Return how far below the largest a value may lie, and still have the digits it needs."""
    if not is_wide(dtype):
        return guards.SINGLE_LOSS
    given = guards.GIVEN.get()
    return guards.SPREAD if given is None else blocks.epsilon(given) / blocks.epsilon(dtype)


def _is_spread(values: Values) -> bool:
    return _spread(values) > _harmless(values.dtype)


def _normalised(a: Array, values: Values) -> tuple[Array, Values, Values]:
    """Return the matrices and their values with the largest near 1, and the factors."""
    if not np.isfinite(values).all():
        raise Declined("a value overflows")
    factors = blocks.reciprocal_powers(abs(values).max(1, keepdims=True).astype(float), a.dtype)
    return blocks.scaled(a, factors[:, None]), values * factors, factors


def _are_zero(a: Array, values: Values) -> Values:
    """Return which values must be zero, because whole rows or columns are."""
    rank = np.minimum(*(np.count_nonzero(blocks.largest(a, axis), (1, 2)) for axis in (-1, -2)))
    return np.argsort(np.argsort(-abs(values), axis=1, kind="stable"), axis=1) >= rank[:, None]


def _checked(a: Array, u: Array, values: Values, v: Array, matters: Values | bool = True) -> Values:
    """Return double-precision values, unless rounding the entries would move one far less."""
    a, sizes, _ = _normalised(a, values)
    along = blocks.product(guards.magnitudes(a), guards.magnitudes(v))
    reach = blocks.fetch(reductions.sum(guards.magnitudes(u) * along, axis=1))
    are_zero = _are_zero(a, sizes)
    if (matters & ~are_zero & (np.maximum(reach, abs(sizes)) < 0.5 / _harmless(a.dtype))).any():
        raise Declined("the matrix is graded, and its small values would be lost")
    return np.where(are_zero, 0, values)


def _difference(image: Value, vector: Value, value: Value) -> Value:
    return (image - vector.astype(image.dtype) * value).astype(vector.dtype)


def _residual(wide: Array, v: Array, u: Array, values: Array, adjoint: bool = False) -> Array:
    """Return A V - U diag(values), rounded only at the end."""
    image = blocks.product(wide, data_types.astype(v, wide.dtype), adjoint)
    return fused.evaluate(_difference, image, u, values)


def _turn(coupling: Value, row: Value, column: Value) -> tuple[Value, Value]:
    """Return the angle that would uncouple two vectors, and how far that would move a value."""
    gap, size = (column - row).astype(np.float32), abs(coupling)
    larger = fused.call("maximum", fused.call("maximum", abs(gap), size), np.float32(2.0**-60))
    gap, size, inverse = gap / larger, size / larger, 1 / larger
    damped = gap * inverse / (gap * gap + size * size * _DAMPING**2 + 2.0**-60)
    return coupling * damped, size * size * larger


def _turns(coupling: Array, values: Array, sign: int = 1) -> tuple[Array, Values]:
    """Return all the angles, and the error of each value. `sign` is that of the rows' values."""
    angles, moves = fused.evaluate(_turn, coupling, values.mT * sign, values)
    return angles, blocks.fetch(reductions.sum(moves, axis=1), 0)


def _turned(x: Array, angles: Array) -> Array:
    return newton.orthonormalised(x + blocks.product(x, angles), 1.0)


def _step(wide: Array, u: Array, values: Values, v: Array) -> tuple[Values, Values, list[Array]]:
    """Return better values, their errors, and the angles by which to turn `u` and `v`."""
    known = blocks.upload(values[:, None])
    residual = _residual(wide, v, u, known)
    coupling, errors = blocks.product(u, residual, adjoint=True), np.zeros_like(values)
    if u is not v:  # They are eigenvectors (u, v) and (u, -v) of [[0, A], [A^H, 0]].
        other = blocks.product(v, _residual(wide, u, v, known, adjoint=True), adjoint=True)
        opposed, errors = _turns(blocks.times(coupling - other, 0.5), known, -1)
        coupling = blocks.times(coupling + other, 0.5)
    if wide.shape[1] > wide.shape[2]:  # No turn reaches the part outside the span of `u`.
        outside = blocks.subtract_product(
            blocks.padded(residual), u, blocks.product(u, residual, adjoint=True)
        )
        errors = errors + blocks.row_squares(outside.mT, 0) / np.maximum(abs(values), 2.0**-60)
    changes = blocks.fetch(blocks.diagonal(coupling), 0).real
    angles, moves = _turns(blocks.shift_diagonal(coupling, -changes), known)
    pair = [angles] if u is v else [angles + opposed, angles - opposed]
    return values + changes, errors + moves, pair


def _corrected(
    a: Array, u: Array, values: Values, v: Array, needs_vectors: bool
) -> tuple[Array, Values, Array]:
    """Correct single-precision triplets. Those of a Hermitian matrix have `u is v`."""
    a, found, factors = _normalised(a, values)
    wide, are_zero = data_types.astype(a, blocks.widened(a.dtype)), _are_zero(a, found)
    for bound in _ERROR_BOUNDS:
        found, errors, angles = _step(wide, u, found, v)
        worst = (errors / np.maximum(abs(found), 2.0**-60))[~are_zero].max(initial=0)
        if not worst <= bound:
            require_double(a.dtype)
        if needs_vectors or worst > _ERROR_BOUNDS[-1]:
            turned = [_turned(x, by) for x, by in zip((u, v), angles, strict=False)]
            u, v = turned[0], turned[-1]
        if worst <= _ERROR_BOUNDS[-1]:
            break
    return u, (np.where(are_zero, 0, found) / factors).astype(values.dtype), v


def require_double(dtype: DType) -> None:
    """Give up single precision."""
    if not is_wide(dtype):
        raise guards.Imprecise("the small values need double precision", dtype)


def eigenpairs(a: Array, needs_vectors: bool) -> tuple[Values, Array]:
    """Return the ascending eigenvalues of Hermitian matrices, on the host, and the vectors."""
    values, v = eigh.decompose(a)
    if _is_spread(values) and is_wide(a.dtype):
        values = _checked(a, v, values, v)
    elif _is_spread(values):
        _, values, v = _corrected(a, v, values, v, needs_vectors)
    return np.sort(values, axis=1), v  # Only values within their errors can have changed places.


def singular_triplets(a: Array, vectors: int) -> tuple[Array, Values, Array]:
    """Return what `svd.decompose` does, with its small values kept."""
    _, m, n = a.shape
    if m < n:
        u, s, vh = singular_triplets(a.mT, vectors)
        return vh.mT, s, u.mT
    u, s, vh = svd.decompose(a, vectors or n * (m == n))
    if not _is_spread(s):
        return u, s, vh
    if m > n and not vectors:
        u, s, vh = svd.decompose(a, n)
    thin, v = u[:, :, :n], blocks.conjugated(vh).mT
    if is_wide(a.dtype):
        return u, _checked(a, thin, s, v), vh
    thin, s, v = _corrected(a, thin, s, v, bool(vectors))
    u = joining.concat([thin, u[:, :, n:]], axis=2) if vectors > n else thin
    return u, -np.sort(-abs(s), axis=1), blocks.conjugated(v).mT


def is_near(s: Values, cutoffs: Values) -> bool:
    """Return whether the error of a singular value could put it on either side of its cut-off."""
    noise = _NOISE * math.sqrt(math.log2(2 * s.shape[-1])) * blocks.epsilon(s.dtype) * s[..., :1]
    return bool((abs(s - cutoffs) < noise).any())


def reciprocals(a: Array, u: Array, s: Values, vh: Array, cutoffs: Values) -> Values:
    """Return 1 / s above the cut-offs and else 0, (count, k, 1), if that is as the host has it."""
    kept = s > cutoffs
    is_unclear = is_near(s, cutoffs)
    if is_unclear or _is_spread(np.where(kept, s, s[:, :1])):
        require_double(a.dtype)
        s = _checked(a, u, s, blocks.conjugated(vh).mT, kept | is_unclear)
    return np.divide(1, s, out=np.zeros_like(s), where=s > cutoffs)[:, :, None]
