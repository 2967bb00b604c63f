"""Linear systems, and the Cholesky and LU factors that solve them. All take stacks of matrices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.dtypes import Values
from .._functions.conversion import as_array, as_arrays
from .._functions.manipulation import moveaxis, reshape
from .._schedule.dispatch import apply
from .._schedule.op import Sample, Sampler
from ._common import SlogdetResult, cubic, definite, operation, substitution
from ._device import routes
from ._device.host import scipy_linalg

_TRANS: dict[int | str, int] = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


def _solve_work(a: Any, b: Any) -> float:
    return cubic(a) + 3 * substitution(a, b)


def _cho_factor(a: Values, **params: Any) -> Any:
    return scipy_linalg().cholesky(a, **params)


def _cho_solve(c: Values, b: Values, *, lower: bool, check_finite: bool) -> Any:
    return scipy_linalg().cho_solve((c, lower), b, check_finite=check_finite)


def _lu_factor(a: Values, **params: Any) -> Any:
    return scipy_linalg().lu_factor(a, **params)


def _lu_solve(lu: Values, piv: Values, b: Values, **params: Any) -> Any:
    # LAPACK would swap rows that lie outside the array.
    if np.size(piv) and not 0 <= np.min(piv) <= np.max(piv) < np.shape(piv)[-1]:
        raise ValueError("lu_solve: a pivot is not the index of a row")
    return scipy_linalg().lu_solve((lu, piv), b, **params)


def _solve_triangular(a: Values, b: Values, **params: Any) -> Any:
    return scipy_linalg().solve_triangular(a, b, **params)


def _system(**params: Any) -> Any:
    return lambda make: ((make.definite(), make()), params)


def _factored_system(make: Sampler) -> Sample:
    pivots = np.arange(make.n, dtype=np.int32)
    factors = np.asarray(make.definite() / (4 * make.n), make.dtype)
    return (factors, pivots, make()), {"trans": 0, "check_finite": True}


CHOLESKY = operation("cholesky", np.linalg.cholesky, routes.cholesky_of, definite(upper=False))
CHO_FACTOR = operation(
    "cho_factor", _cho_factor, routes.cho_factor, definite(lower=False, check_finite=True)
)
CHO_SOLVE = operation(
    "cho_solve",
    _cho_solve,
    routes.cho_solve,
    _system(lower=False, check_finite=True),
    substitution,
)
LU_FACTOR = operation("lu_factor", _lu_factor, routes.lu_factor, definite(check_finite=True))
LU_SOLVE = operation("lu_solve", _lu_solve, routes.lu_solve, _factored_system, substitution)
SOLVE_TRIANGULAR = operation(
    "solve_triangular",
    _solve_triangular,
    routes.solve_triangular,
    _system(trans=0, lower=False, unit_diagonal=False, check_finite=True),
    substitution,
)
SOLVE = operation(
    "solve",
    np.linalg.solve,
    routes.solve,
    lambda make: ((make.definite(), make(make.n)), {}),
    _solve_work,
)
INV = operation("inv", np.linalg.inv, routes.inv, definite())
DET = operation(
    "det",
    np.linalg.det,
    routes.det,
    lambda make: ((np.asarray(make.definite() / (4 * make.n), make.dtype),), {}),
)
SLOGDET = operation("slogdet", np.linalg.slogdet, routes.slogdet, definite())


def _trans(name: str, trans: int | str) -> int:
    if trans not in _TRANS:
        raise ValueError(f"{name}: trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANS[trans]


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """Return the triangular factor of a Hermitian positive definite matrix.

    >>> xp.linalg.cholesky(xp.asarray([[4.0, 2.0], [2.0, 10.0]]))
    Array([[2., 0.],
           [1., 3.]])
    """
    return apply(CHOLESKY, x, upper=bool(upper))


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """Return the Cholesky factor and `lower`, for `cho_solve`. `a` is never overwritten."""
    return apply(CHO_FACTOR, a, lower=bool(lower), check_finite=check_finite), lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solve `a @ x = b`, given `cho_factor(a)`."""
    c, lower = c_and_lower
    return apply(CHO_SOLVE, c, b, lower=bool(lower), check_finite=check_finite)


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    """Return L and U in one matrix, and the pivots: row `i` was swapped with row `piv[i]`."""
    return apply(LU_FACTOR, a, check_finite=check_finite)


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int | str = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solve `a @ x = b`, given `lu_factor(a)`. `trans` 1 transposes `a`, and 2 conjugates too."""
    lu, piv = lu_and_piv
    return apply(LU_SOLVE, lu, piv, b, trans=_trans("lu_solve", trans), check_finite=check_finite)


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solve `a @ x = b`, reading one triangle of `a`. `trans` is as in `lu_solve`."""
    return apply(
        SOLVE_TRIANGULAR,
        a,
        b,
        trans=_trans("solve_triangular", trans),
        lower=bool(lower),
        unit_diagonal=bool(unit_diagonal),
        check_finite=check_finite,
    )


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the solution of `x1 @ x = x2`, or raise `LinAlgError` if `x1` is singular."""
    return apply(SOLVE, x1, x2)


def inv(x: ArrayLike, /) -> Array:
    """Return the inverse, or raise `LinAlgError` if there is none."""
    return apply(INV, x)


def det(x: ArrayLike, /) -> Array:
    """Return the determinant."""
    return apply(DET, x)


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """Return the sign of the determinant and the logarithm of its magnitude."""
    return SlogdetResult(*apply(SLOGDET, x))


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Solve `tensordot(a, x, x.ndim) = b`, after moving `axes` of `a` to the end."""
    a, b = as_arrays("tensorsolve", a, b)
    if axes is not None:
        a = moveaxis(a, tuple(axes), tuple(range(-len(axes), 0)))
    shape = a.shape[b.ndim - a.ndim :]
    n = math.prod(shape)
    if a.size != n * n:
        raise LinAlgError(
            f"tensorsolve: the first {b.ndim} axes of the shape {a.shape} must hold as many "
            "elements as the others"
        )
    return reshape(solve(reshape(a, (n, n)), reshape(b, -1)), shape)


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """Return the inverse of `a` with respect to `tensordot(..., ind)`."""
    a = as_array(a)
    if ind <= 0:
        raise ValueError(f"tensorinv: ind must be positive, not {ind}")
    matrix = reshape(a, (math.prod(a.shape[ind:]), -1))
    return reshape(inv(matrix), a.shape[ind:] + a.shape[:ind])
