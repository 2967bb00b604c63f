"""The device route of each operation: checks, stacking, and the results' shapes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined, Invalid
from ..._functions import creation, manipulation
from ..._ops.reduce import operations as reduce
from ..._schedule.dispatch import apply
from . import blocks, cholesky, eigh, expm, lu, newton, qr, svd, triangular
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
    x = solve(stacked(a, dtype, batch), stacked(sides, dtype, batch))
    return result(x, (*batch, *b.shape[-2:]))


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


def cho_factor(a: Any, *, lower: bool, check_finite: bool) -> Any:
    def factor(x: Array) -> Array:
        x = _checked(x, check_finite)
        return cholesky.factor(x.mT).mT if lower else cholesky.factor(x)

    return _on_squares(a, factor)


def cholesky_of(a: Any, *, upper: bool) -> Any:
    return cho_factor(a, lower=not upper, check_finite=False)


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
        batch = np.broadcast_shapes(factors.shape[:-2], b.shape[:-2])
        order = lu.row_order(np.broadcast_to(swaps, (*batch, n)).reshape(-1, n), n)
        t = _transposed(packed, trans)
        x = triangular.solve(
            t, sides if trans else blocks.permuted(sides, order), True, unit=not trans
        )
        x = triangular.solve(t, x, False, unit=bool(trans))
        return blocks.permuted(x, np.argsort(order).astype(np.int32)) if trans else x

    return _on_system(factors, b, solve)


def solve(a: Any, b: Any) -> Any:
    return _on_system(a, b, lu.solve)


def inv(a: Any) -> Any:
    def invert(x: Array) -> Array:
        unit = blocks.identity(x.shape[-1], x.dtype)
        return lu.solve(x, manipulation.broadcast_to(unit, x.shape))

    return _on_squares(a, invert)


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

    q, r = qr.factor(stacked(a, dtype), columns)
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
        upper = cholesky.factor(_transposed(metric, 2 * lower))
        adjoint = _transposed(upper, 2)
        if type == 1:
            half = _transposed(triangular.solve(adjoint, x, lower=True), 2)
            x = triangular.solve(adjoint, half, lower=True)
        else:
            blocks.largest(x, -1)
            x = blocks.product(upper, blocks.product(x, adjoint))
        x = blocks.symmetrised(x)
    values, vectors = eigh.decompose(x)
    kept = slice(first, last + 1)
    if subset_by_value:
        kept = slice(*np.searchsorted(values[0], [low, high], side="right"))
    if eigvals_only:
        return _vectors(values[:, kept], a)
    if b is not None and type == 3:
        vectors = blocks.product(adjoint, vectors)
    elif b is not None:
        vectors = triangular.solve(upper, vectors, lower=False)
    return _vectors(values[:, kept], a), _matrices(vectors[:, :, kept], a)


def eigh_of(a: Any, *, UPLO: str) -> Any:
    return generalized_eigh(a, None, lower=UPLO == "L", check_finite=False)


def eigvalsh(a: Any, *, UPLO: str) -> Any:
    return generalized_eigh(a, None, lower=UPLO == "L", eigvals_only=True, check_finite=False)


def _on_svd(
    a: Any,
    hermitian: bool,
    vectors: Callable[[int, int], int] | None,
    finish: Callable[[Array, Values, Array], Any],
    dtype: DType | None = None,
) -> Any:
    """Run a function of the SVD. `vectors` says how many the larger factor needs, of m and n."""
    dtype = working_dtype(a) if dtype is None else dtype
    _, m, n = sizes(a, square=hermitian)
    columns = vectors(m, n) if vectors else 0

    x = stacked(a, dtype)
    return finish(*svd.decompose(blocks.hermitian(x, lower=True) if hermitian else x, columns))


def svd_of(a: Any, *, full_matrices: bool, hermitian: bool) -> Any:
    def finish(u: Array, s: Values, vh: Array) -> tuple[Array, ...]:
        return _matrices(u, a), _vectors(s, a), _matrices(vh, a)

    return _on_svd(a, hermitian, max if full_matrices else min, finish)


def svdvals(a: Any, *, hermitian: bool) -> Any:
    return _on_svd(a, hermitian, None, lambda u, s, vh: _vectors(s, a))


def _above(s: Values, a: Array, tol: Any, rtol: Any) -> Values:
    """Return which singular values count, with the leading axes of `a`."""
    s = s.reshape(*a.shape[:-2], -1)
    tol, rtol = (blocks.fetch(x) if isinstance(x, Array) else x for x in (tol, rtol))
    if tol is None:
        tol = s[..., 0] * (max(a.shape[-2:]) * blocks.epsilon(s.dtype) if rtol is None else rtol)
    return np.asarray(s > np.asarray(tol)[..., None])


def _reciprocals(s: Values, kept: Values) -> Values:
    return np.divide(1, s, out=np.zeros_like(s), where=kept.reshape(s.shape))[:, :, None]


def matrix_rank(a: Any, tol: Any, rtol: Any, *, hermitian: bool) -> Any:
    if tol is not None and rtol is not None:
        raise Invalid("both tolerances are given")
    return _on_svd(
        a, hermitian, None, lambda u, s, vh: blocks.upload(_above(s, a, tol, rtol).sum(-1))
    )


def pinv(a: Any, rtol: Any, *, hermitian: bool) -> Any:
    def finish(u: Array, s: Values, vh: Array) -> Array:
        right = blocks.scaled(_transposed(u, 2), _reciprocals(s, _above(s, a, None, rtol)))
        return _matrices(blocks.product(vh, right, adjoint=True), a)

    if isinstance(rtol, Array) and rtol.ndim and rtol.shape != getattr(a, "shape", ())[:-2]:
        raise Declined("the tolerances broadcast")
    return _on_svd(a, hermitian, min, finish)


def lstsq(a: Any, b: Any, *, rcond: float | None) -> Any:
    dtype = working_dtype(a, b)
    if a.ndim != 2 or b.ndim > 2 or len(a) != len(b):
        raise Invalid("the shapes do not match")
    m, n = a.shape
    if rcond is not None and not 0 < rcond < 1:  # LAPACK's rule, and NumPy computes in float64.
        rcond = 2.0**-53

    def finish(u: Array, s: Values, vh: Array) -> tuple[Array, ...]:
        sides = stacked(b[:, None] if b.ndim == 1 else b, dtype)
        blocks.largest(sides, -2)
        kept = _above(s, a, None, rcond)
        along = blocks.product(u, sides, adjoint=True)
        x = blocks.product(vh, blocks.scaled(along, _reciprocals(s, kept)), adjoint=True)
        squares = creation.empty(0, s.dtype)
        if m > n and kept.all():
            residual = blocks.subtract_product(blocks.padded(sides), u, along)[0]
            squares = apply(reduce.VECTOR_NORM, residual, axis=0, keepdims=False, ord=2) ** 2
        rank = blocks.upload(np.asarray(kept.sum(), np.int32))
        return result(x, (n, *b.shape[1:])), squares, rank, _vectors(s, a)

    return _on_svd(a, False, min, finish, dtype)


def cond(a: Any, *, p: Any) -> Any:
    def finish(u: Array, s: Values, vh: Array) -> Array:
        with np.errstate(all="ignore"):
            ratios = s[:, -1] / s[:, 0] if p == -2 else s[:, 0] / s[:, -1]
        return result(np.where(np.isnan(ratios), np.inf, ratios), a.shape[:-2])

    if p in (None, 2, -2):
        return _on_svd(a, False, None, finish)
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
    matrices = manipulation.moveaxis(x, axes, (-2, -1))
    return _on_svd(matrices, False, None, lambda u, s, vh: result(pick(s, axis=1), shape))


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
