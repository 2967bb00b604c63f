"""The device route of each operation: checks, stacking, and the results' shapes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined, Invalid
from ..._functions import manipulation
from ..._ops.reduce import operations as reduce
from . import (
    blocks,
    cholesky,
    expm,
    guards,
    lu,
    newton,
    qr,
    spectrum,
    svd,
    systems,
    triangular,
)
from .blocks import result, sizes, stacked, working_dtype


def _on_system(a: Any, b: Any, solve: Callable[[Array, Array], Array]) -> Array:
    """Run `solve` for square matrices and right-hand sides whose leading axes broadcast."""
    dtype = working_dtype(a, b)
    n = sizes(a, square=True)[-1]
    sides = b[:, None] if b.ndim == 1 else b
    try:
        batch = np.broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    except ValueError:
        raise Invalid("the leading axes do not broadcast") from None
    if sides.shape[-2] != n:
        raise Invalid("the sizes differ")
    # Right-hand sides that share a matrix become more columns, so that it is factored once.
    own = (1,) * (len(batch) + 2 - a.ndim) + a.shape[:-2]
    shared = [axis for axis, length in enumerate(own) if length == 1]
    last = range(len(batch) + 2 - len(shared), len(batch) + 2)
    sides = manipulation.broadcast_to(sides, (*batch, *sides.shape[-2:]))
    sides = manipulation.moveaxis(sides, tuple(shared), tuple(last))
    columns = manipulation.reshape(sides, (math.prod(own), n, -1))
    x = result(solve(stacked(a, dtype), stacked(columns, dtype)), sides.shape)
    return result(manipulation.moveaxis(x, tuple(last), tuple(shared)), (*batch, *b.shape[-2:]))


def _on_squares(a: Any, function: Callable[[Array], Array]) -> Array:
    """Run a function from square matrices to square matrices."""
    dtype = working_dtype(a)
    sizes(a, square=True)
    return result(function(stacked(a, dtype)), a.shape)


def _checked(x: Array, check_finite: bool) -> Array:
    """SciPy's `check_finite` also looks at the triangle that is not used."""
    if check_finite:
        blocks.largest(x, -1)
    return x


def _transposed(a: Array, trans: int) -> Array:
    return (blocks.conjugated(a) if trans == 2 else a).mT if trans else a


def _cholesky(x: Array, lower: bool, is_fortran: bool) -> tuple[Array, Values]:
    upper, kept = cholesky.factor(x.mT if lower else x, is_turned=lower != is_fortran)
    return upper.mT if lower else upper, kept


def cho_factor(a: Any, *, lower: bool, check_finite: bool) -> Any:
    return _on_squares(a, lambda x: _cholesky(_checked(x, check_finite), lower, is_fortran=True)[0])


def cholesky_of(a: Any, *, upper: bool) -> Any:
    def factor(x: Array) -> Array:
        triangle, kept = _cholesky(x, not upper, is_fortran=False)
        guards.require_pivots(kept, x.dtype, guards.SINGLE_LOSS / 2)  # Its errors also add up.
        return triangle

    return _on_squares(a, factor)


def cho_solve(c: Any, b: Any, *, lower: bool, check_finite: bool) -> Any:
    def solve(factor: Array, sides: Array) -> Array:
        pair = _checked(factor, check_finite), _transposed(factor, 2)
        half = triangular.solve(pair[not lower], sides, lower=True)
        return triangular.solve(pair[lower], half, lower=False)

    return _on_system(c, b, solve)


def solve_triangular(
    a: Any, b: Any, *, trans: int, lower: bool, unit_diagonal: bool, check_finite: bool
) -> Any:
    def solve(t: Array, sides: Array) -> Array:
        t = _transposed(_checked(t, check_finite), trans)
        return triangular.solve(t, sides, lower != bool(trans), unit_diagonal)

    return _on_system(a, b, solve)


def lu_factor(a: Any, *, check_finite: bool) -> Any:
    dtype = working_dtype(a)
    _, m, n = sizes(a)

    factors, swaps = lu.factor(stacked(a, dtype))
    return result(factors, a.shape), result(swaps, (*a.shape[:-2], min(m, n)))


def lu_solve(factors: Any, piv: Any, b: Any, *, trans: int, check_finite: bool) -> Any:
    working_dtype(factors, piv, b)
    if piv.shape != factors.shape[:-1] or piv.dtype.kind not in "iu":
        raise Invalid("the pivots do not match the factors")

    def solve(packed: Array, sides: Array) -> Array:
        n = packed.shape[-1]
        swaps = blocks.fetch(piv, 0)
        if not 0 <= swaps.min() <= swaps.max() < n:
            raise Invalid("a pivot is out of range")
        order = lu.row_order(swaps.reshape(-1, n), n)
        t = _transposed(packed, trans)
        x = triangular.solve(
            t, sides if trans else blocks.permuted(sides, order), True, unit=not trans
        )
        x = triangular.solve(t, x, False, unit=bool(trans))
        return blocks.permuted(x, np.argsort(order).astype(np.int32)) if trans else x

    return _on_system(factors, b, solve)


def solve(a: Any, b: Any) -> Any:
    return _on_system(a, b, systems.solve)


def inv(a: Any) -> Any:
    return _on_squares(a, systems.inverse)


def _on_determinants(a: Any, finish: Callable[[Values, Values, DType], Any]) -> Any:
    dtype = working_dtype(a)
    sizes(a, square=True)
    return finish(*lu.slogdet(stacked(a, dtype)), dtype)


def slogdet(a: Any) -> Any:
    return _on_determinants(
        a,
        lambda sign, logarithm, dtype: (
            result(sign.astype(dtype), a.shape[:-2]),
            result(logarithm.astype(blocks.real_dtype(dtype)), a.shape[:-2]),
        ),
    )


def det(a: Any) -> Any:
    return _on_determinants(
        a, lambda sign, log, dtype: result((sign * np.exp(log)).astype(dtype), a.shape[:-2])
    )


def _matrices(x: Array, like: Array) -> Array:
    return result(x, (*like.shape[:-2], *x.shape[1:]))


def _vectors(values: Values, like: Array) -> Array:
    return result(values, (*like.shape[:-2], values.shape[-1]))


def qr_of(a: Any, *, mode: str) -> Any:
    dtype = working_dtype(a)
    _, m, n = sizes(a)
    if mode not in ("reduced", "complete", "r"):
        raise (Declined if mode == "raw" else Invalid)(f"no kernel for the mode {mode!r}")
    columns = {"reduced": min(m, n), "complete": m, "r": 0}[mode]

    q, r = qr.factor(stacked(a, dtype), columns, is_guarded=True)
    return (_matrices(q, a), _matrices(r, a)) if columns and q is not None else _matrices(r, a)


def generalized_eigh(
    a: Any,
    b: Any,
    *,
    lower: bool,
    type: int = 1,
    eigvals_only: bool = False,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
) -> Any:
    dtype = working_dtype(a) if b is None else working_dtype(a, b)
    count, n, _ = sizes(a, square=True)
    first, last = subset_by_index or (0, n - 1)
    low, high = subset_by_value or (-math.inf, math.inf)
    if not (0 <= first <= last < n and low < high and type in (1, 2, 3)):
        raise Invalid("an argument is out of range")
    if (b is not None and b.shape != a.shape) or (
        subset_by_value and (subset_by_index or count > 1)
    ):
        raise Invalid("the arguments do not go together")

    x = blocks.hermitian(_checked(stacked(a, dtype), check_finite), lower)
    if b is not None:
        metric = _checked(stacked(b, dtype), check_finite)
        upper, _ = cholesky.factor(_transposed(metric, 2 * lower))
        adjoint = _transposed(upper, 2)
        if type == 1:
            half = _transposed(triangular.solve(adjoint, x, lower=True), 2)
            x = triangular.solve(adjoint, half, lower=True)
        else:
            blocks.largest(x, -1)
            x = blocks.product(upper, blocks.product(x, adjoint))
        x = blocks.symmetrised(x)
    values, vectors = spectrum.eigenpairs(x, needs_vectors=not eigvals_only)
    kept = slice(first, last + 1)
    if subset_by_value:
        kept = slice(*np.searchsorted(values[0], [low, high], side="right"))
    if eigvals_only:
        return _vectors(values[:, kept], a)
    guards.require_mixed(x, vectors)
    if b is not None and type == 3:
        vectors = blocks.product(adjoint, vectors)
    elif b is not None:
        vectors = triangular.solve(upper, vectors, lower=False)
    return _vectors(values[:, kept], a), _matrices(vectors[:, :, kept], a)


def eigh_of(a: Any, *, UPLO: str) -> Any:
    return generalized_eigh(a, None, lower=UPLO == "L", check_finite=False)


def eigvalsh(a: Any, *, UPLO: str) -> Any:
    return generalized_eigh(a, None, lower=UPLO == "L", eigvals_only=True, check_finite=False)


def _stack_of(a: Any, hermitian: bool = False) -> Array:
    dtype = working_dtype(a)
    sizes(a, square=hermitian)
    return blocks.hermitian(stacked(a, dtype), lower=True) if hermitian else stacked(a, dtype)


def svd_of(a: Any, *, full_matrices: bool, hermitian: bool) -> Any:
    x = _stack_of(a, hermitian)
    u, s, vh = spectrum.singular_triplets(x, (max if full_matrices else min)(x.shape[1:]))
    guards.require_mixed(x, vh[:, : s.shape[1]].mT, u[:, :, : s.shape[1]])
    return _matrices(u, a), _vectors(s, a), _matrices(vh, a)


def svdvals(a: Any, *, hermitian: bool) -> Any:
    return _vectors(spectrum.singular_triplets(_stack_of(a, hermitian), 0)[1], a)


def _cutoffs(s: Values, a: Array, tol: Any, rtol: Any) -> Values:
    """Return the singular value up to which none counts, for the leading axes of `a`."""
    tol, rtol = (blocks.fetch(x) if isinstance(x, Array) else x for x in (tol, rtol))
    if tol is None:
        rtol = (
            max(a.shape[-2:]) * blocks.epsilon(guards.GIVEN.get() or s.dtype)
            if rtol is None
            else rtol
        )
        tol = s[:, 0].reshape(a.shape[:-2]) * rtol
    return np.asarray(tol)[..., None]


def matrix_rank(a: Any, tol: Any, rtol: Any, *, hermitian: bool) -> Any:
    if tol is not None and rtol is not None:
        raise Invalid("both tolerances are given")
    x = _stack_of(a, hermitian)
    s = svd.decompose(x, 0)[1]
    cutoffs, shape = _cutoffs(s, a, tol, rtol), (*a.shape[:-2], -1)
    if spectrum.is_near(s.reshape(shape), cutoffs):
        spectrum.require_double(x.dtype)
        s = spectrum.singular_triplets(x, 0)[1]
    return blocks.upload((s.reshape(shape) > cutoffs).sum(-1))


def pinv(a: Any, rtol: Any, *, hermitian: bool) -> Any:
    if isinstance(rtol, Array) and rtol.ndim and rtol.shape != getattr(a, "shape", ())[:-2]:
        raise Declined("the tolerances broadcast")
    x = _stack_of(a, hermitian)
    u, s, vh = svd.decompose(x, min(x.shape[1:]))
    cutoffs = np.broadcast_to(_cutoffs(s, a, None, rtol), (*a.shape[:-2], 1)).reshape(-1, 1)
    right = blocks.scaled(_transposed(u, 2), spectrum.reciprocals(x, u, s, vh, cutoffs))
    inverse = blocks.product(vh, right, adjoint=True)
    guards.require_mixed(x, inverse, inverse.mT)
    return _matrices(inverse, a)


def lstsq(a: Any, b: Any, *, rcond: float | None) -> Any:
    dtype = working_dtype(a, b)
    if a.ndim != 2 or b.ndim > 2 or len(a) != len(b):
        raise Invalid("the shapes do not match")
    if rcond is None:  # NumPy takes the epsilon of float64, whatever the dtype.
        rcond = max(a.shape) * 2.0**-52
    elif not 0 < rcond < 1:  # LAPACK's rule.
        rcond = 2.0**-53
    sides = stacked(b[:, None] if b.ndim == 1 else b, dtype)
    x, squares, rank, s = systems.least_squares(stacked(a, dtype), sides, rcond)
    found = result(x, (a.shape[1], *b.shape[1:]))
    return found, blocks.upload(squares), blocks.upload(np.array(rank, np.int32)), _vectors(s, a)


def cond(a: Any, *, p: Any) -> Any:
    if p in (None, 2, -2):
        s = spectrum.singular_triplets(_stack_of(a), 0)[1]
        with np.errstate(all="ignore"):
            ratios = s[:, -1] / s[:, 0] if p == -2 else s[:, 0] / s[:, -1]
        return result(np.where(np.isnan(ratios), np.inf, ratios), a.shape[:-2])
    first, second = (norm(x, ord=p, axis=(-2, -1), keepdims=False) for x in (a, inv(a)))
    return first * second


def norm(x: Any, *, ord: Any, axis: Any, keepdims: bool) -> Any:
    pick: Any = {2: np.max, -2: np.min, "nuc": np.sum}.get(ord)
    axes = tuple(range(getattr(x, "ndim", 0))) if axis is None else axis
    if pick is None or not isinstance(axes, tuple) or len(axes) != 2:
        return reduce.norm(x, ord=ord, axis=axis, keepdims=keepdims)
    working_dtype(x)
    try:
        axes = normalize_axis_tuple(axes, x.ndim)
    except (TypeError, ValueError):
        raise Invalid("the axes are not those of the array") from None
    shape = tuple(1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes)
    decompose = spectrum.singular_triplets if ord == -2 else svd.decompose
    s = decompose(_stack_of(manipulation.moveaxis(x, axes, (-2, -1))), 0)[1]
    return result(pick(s, axis=1), shape)


def polar(a: Any, *, side: str) -> Any:
    dtype = working_dtype(a)
    sizes(a)
    if side not in ("right", "left"):
        raise Invalid("there is no such side")
    return tuple(_matrices(x, a) for x in svd.polar(stacked(a, dtype), side == "right"))


def expm_of(a: Any) -> Any:
    return _on_squares(a, expm.exponential)


def inv_sqrt_spd(a: Any) -> Any:
    return _on_squares(a, lambda x: newton.inverse_root(blocks.hermitian(x, lower=True)))
