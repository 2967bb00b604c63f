"""`scipy.linalg`'s functions, where ours of the same name have NumPy's arguments and order."""

from typing import Any

from .._array.array import Array
from .._context.errors import Declined
from .._context.late import api

__all__ = [
    "cholesky", "det", "eigh", "eigvalsh", "inv", "norm", "pinv", "qr", "solve", "svd", "svdvals",
]  # fmt: skip


def _checked(a: Any, check_finite: bool, axes: tuple[int, ...] = (2,)) -> Array:
    """Leave stacks to SciPy, and the errors for what is not finite."""
    a = api.asarray(a)
    if a.ndim not in axes or a.dtype.char not in "fdFD" or not a.size:
        raise Declined
    if check_finite and not api.all(api.isfinite(a)):
        raise Declined
    return a


def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    factor = api.namespace.linalg.cholesky(_checked(a, check_finite), upper=not lower)
    return api.asfortranarray(factor)


def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = _checked(a, check_finite)
    if a.dtype.char not in "dD":  # SciPy multiplies the pivots in double precision.
        raise Declined
    return api.namespace.linalg.det(a)


def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, b = _checked(a, check_finite), None if b is None else _checked(b, check_finite)
    result = api.namespace.linalg.eigh(a, b, lower=lower, eigvals_only=eigvals_only)
    return result if eigvals_only else (result[0], api.asfortranarray(result[1]))


def eigvalsh(a: Any, b: Any = None, **options: Any) -> Array:
    return eigh(a, b, eigvals_only=True, **options)


def inv(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return api.namespace.linalg.inv(_checked(a, check_finite))


def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    a = api.asarray(a)
    result = api.namespace.linalg.norm(a, ord, axis, keepdims)
    if result.ndim or a.dtype.char not in "dD":
        raise Declined
    if not 1e-140 < float(result) < 1e140:  # BLAS scales, so that no square overflows.
        raise Declined
    return float(result) if a.ndim == 1 and ord in (None, 2) and axis is None else result


def pinv(a: Any, *, check_finite: bool = True) -> Array:
    return api.asfortranarray(api.namespace.linalg.pinv(_checked(a, check_finite)))


def qr(
    a: Any, overwrite_a: bool = False, *, mode: str = "full", check_finite: bool = True
) -> tuple[Array, ...]:
    mode = {"economic": "reduced", "full": "complete"}[mode]
    q, r = api.namespace.linalg.qr(_checked(a, check_finite), mode)
    return api.asfortranarray(q), r


def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
) -> Array:
    linalg = api.namespace.linalg
    a, b = _checked(a, check_finite), _checked(b, check_finite, (1, 2))
    if assume_a in ("pos", "positive definite"):
        factor = linalg.cho_factor(a, lower, check_finite=False)
        return api.ascontiguousarray(linalg.cho_solve(factor, b, False, False))
    if assume_a not in (None, "gen", "general"):
        raise Declined
    return linalg.solve(a, b)


def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> Any:
    result = api.namespace.linalg.svd(_checked(a, check_finite), full_matrices, compute_uv)
    return tuple(map(api.asfortranarray, result)) if compute_uv else result


def svdvals(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return api.namespace.linalg.svdvals(_checked(a, check_finite))
