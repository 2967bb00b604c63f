"""BLAS by name, with the scalars and arrays in BLAS's order and the flags as keywords.

Every function returns a new array and changes no argument. A `trans` flag is False or "N", True or
"T", or "C" for the conjugate transpose. Where `beta` is 0, the array that it scales is not read.
"""

from typing import Any, Literal

from numpy.typing import ArrayLike

from .._array.array import Array
from .._functions import creation, elementwise, searching
from .._functions import products as linear_algebra
from .._functions import reductions as statistical
from .._functions.conversion import as_array, as_arrays
from ._norms import vector_norm
from ._products import outer
from ._solve import solve_triangular

__all__ = [
    "asum",
    "axpy",
    "batched_gemm",
    "dot",
    "gemm",
    "gemv",
    "ger",
    "iamax",
    "nrm2",
    "scal",
    "symm",
    "syrk",
    "trmm",
    "trsm",
]

_Scalar = complex | Array
_Trans = bool | Literal["N", "T", "C"]
_Side = Literal["left", "right"]
_Uplo = Literal["upper", "lower"]
_Diag = Literal["nonunit", "unit"]


def _is(name: str, value: Any, this: str, other: str) -> bool:
    if value not in (this, other):
        raise ValueError(f"blas: {name} must be {this!r} or {other!r}, not {value!r}")
    return bool(value == this)


def _arrays(name: str, ndims: tuple[int, ...], *objects: ArrayLike) -> list[Array]:
    arrays = as_arrays(name, *objects)
    if tuple(x.ndim for x in arrays) != ndims:
        shapes = " and ".join(str(x.shape) for x in arrays)
        raise ValueError(f"{name}: needs arrays with {ndims} axes, not the shapes {shapes}")
    return arrays


def _transposed(a: Array, trans: _Trans) -> Array:
    if trans not in (False, True, "N", "T", "C"):
        raise ValueError(f"blas: trans must be a bool, 'N', 'T' or 'C', not {trans!r}")
    if trans == "C" and a.dtype.kind == "c":
        a = elementwise.conj(a)
    return a if trans in (False, "N") else a.mT


def _equals(scalar: _Scalar, value: int) -> bool:
    """An array is never compared, because that would wait for the device."""
    return not isinstance(scalar, Array) and scalar == value


def _combined(alpha: _Scalar, fresh: Array, beta: _Scalar = 0, c: ArrayLike | None = None) -> Array:
    result = fresh if _equals(alpha, 1) and fresh.dtype.kind in "fc" else alpha * fresh
    if c is None or _equals(beta, 0):
        return result
    _, c = as_arrays("blas", fresh, c)
    return result + (c if _equals(beta, 1) else beta * c)


def _triangle(a: Array, uplo: _Uplo, k: int = 0) -> Array:
    return creation.triu(a, k) if _is("uplo", uplo, "upper", "lower") else creation.tril(a, -k)


def _symmetric(a: Array, uplo: _Uplo) -> Array:
    return _triangle(a, uplo) + _triangle(a, uplo, 1).mT


def _magnitudes(x: ArrayLike) -> Array:
    x = as_array(x)
    return abs(elementwise.real(x)) + abs(elementwise.imag(x)) if x.dtype.kind == "c" else abs(x)


def axpy(alpha: _Scalar, x: ArrayLike, y: ArrayLike) -> Array:
    """Return `alpha * x + y`."""
    x, y = as_arrays("axpy", x, y)
    return alpha * x + y


def scal(alpha: _Scalar, x: ArrayLike) -> Array:
    """Return `alpha * x`."""
    return alpha * as_array(x)


def dot(x: ArrayLike, y: ArrayLike) -> Array:
    """Return the sum of `x * y`. Nothing is conjugated; `vecdot` does that."""
    x, y = _arrays("dot", (1, 1), x, y)
    return x @ y


def nrm2(x: ArrayLike) -> Array:
    """Return the Euclidean norm, also where the squares would overflow or underflow."""
    x = as_array(x)
    if not x.size or x.dtype.kind not in "fc":
        return vector_norm(x)
    sizes = abs(x)
    largest = statistical.max(sizes)
    scale = searching.where(elementwise.isfinite(largest) & (largest > 0), largest, 1)
    return scale * vector_norm(sizes / scale)


def asum(x: ArrayLike) -> Array:
    """Return the sum of `|real(x)| + |imag(x)|`."""
    return statistical.sum(_magnitudes(x))


def iamax(x: ArrayLike) -> Array:
    """Return the index, counted from 0, of the first largest `|real(x)| + |imag(x)|`."""
    return searching.argmax(_magnitudes(x))


def gemv(
    alpha: _Scalar,
    a: ArrayLike,
    x: ArrayLike,
    beta: _Scalar = 0,
    y: ArrayLike | None = None,
    *,
    trans: _Trans = False,
) -> Array:
    """Return `alpha * a @ x + beta * y`."""
    a, x = _arrays("gemv", (2, 1), a, x)
    return _combined(alpha, _transposed(a, trans) @ x, beta, y)


def ger(alpha: _Scalar, x: ArrayLike, y: ArrayLike, a: ArrayLike | None = None) -> Array:
    """Return `alpha * outer(x, y) + a`."""
    x, y = _arrays("ger", (1, 1), x, y)
    return _combined(1, outer(alpha * x, y), 1, a)


def gemm(
    alpha: _Scalar,
    a: ArrayLike,
    b: ArrayLike,
    beta: _Scalar = 0,
    c: ArrayLike | None = None,
    *,
    trans_a: _Trans = False,
    trans_b: _Trans = False,
) -> Array:
    """Return `alpha * a @ b + beta * c`.

    >>> xp.linalg.blas.gemm(2.0, [[1.0, 2.0]], [[3.0, 4.0]], 1.0, [[1.0]], trans_b=True)
    Array([[23.]])
    """
    a, b = _arrays("gemm", (2, 2), a, b)
    return _combined(alpha, _transposed(a, trans_a) @ _transposed(b, trans_b), beta, c)


def batched_gemm(
    alpha: _Scalar,
    a: ArrayLike,
    b: ArrayLike,
    beta: _Scalar = 0,
    c: ArrayLike | None = None,
    *,
    trans_a: _Trans = False,
    trans_b: _Trans = False,
) -> Array:
    """Return `gemm` of each pair of matrices in two stacks, whose leading axes broadcast."""
    a, b = as_arrays("batched_gemm", a, b)
    if min(a.ndim, b.ndim) < 2:
        raise ValueError(f"batched_gemm: needs matrices, not the shapes {a.shape} and {b.shape}")
    product = linear_algebra.matmul(_transposed(a, trans_a), _transposed(b, trans_b))
    return _combined(alpha, product, beta, c)


def symm(
    alpha: _Scalar,
    a: ArrayLike,
    b: ArrayLike,
    beta: _Scalar = 0,
    c: ArrayLike | None = None,
    *,
    side: _Side = "left",
    uplo: _Uplo = "upper",
) -> Array:
    """Return `alpha * a @ b + beta * c`, or with `b @ a`, for one triangle of a symmetric `a`."""
    a, b = _arrays("symm", (2, 2), a, b)
    a = _symmetric(a, uplo)
    return _combined(alpha, a @ b if _is("side", side, "left", "right") else b @ a, beta, c)


def syrk(
    alpha: _Scalar,
    a: ArrayLike,
    beta: _Scalar = 0,
    c: ArrayLike | None = None,
    *,
    trans: _Trans = False,
    uplo: _Uplo = "upper",
) -> Array:
    """Return all of `alpha * a @ a.T + beta * c`, for one triangle of a symmetric `c`."""
    a = _transposed(_arrays("syrk", (2,), a)[0], trans)
    if c is not None:
        c = _symmetric(as_arrays("syrk", a, c)[1], uplo)
    return _combined(alpha, a @ a.mT, beta, c)


def trmm(
    alpha: _Scalar,
    a: ArrayLike,
    b: ArrayLike,
    *,
    side: _Side = "left",
    uplo: _Uplo = "upper",
    trans: _Trans = False,
    diag: _Diag = "nonunit",
) -> Array:
    """Return `alpha * a @ b`, or `alpha * b @ a`, reading one triangle of `a`."""
    a, b = _arrays("trmm", (2, 2), a, b)
    unit = _is("diag", diag, "unit", "nonunit")
    a = _transposed(_triangle(a, uplo, int(unit)), trans)
    product = a @ b if _is("side", side, "left", "right") else b @ a
    return _combined(alpha, product + b if unit else product)


def trsm(
    alpha: _Scalar,
    a: ArrayLike,
    b: ArrayLike,
    *,
    side: _Side = "left",
    uplo: _Uplo = "upper",
    trans: _Trans = False,
    diag: _Diag = "nonunit",
) -> Array:
    """Solve `a @ x = alpha * b`, or `x @ a = alpha * b`, reading one triangle of `a`."""
    a, b = _arrays("trsm", (2, 2), a, b)
    left = _is("side", side, "left", "right")
    a, lower = _transposed(a, trans), _is("uplo", uplo, "lower", "upper") == (trans in (False, "N"))
    x = solve_triangular(
        a,
        b if left else b.mT,
        trans=0 if left else 1,
        lower=lower,
        unit_diagonal=_is("diag", diag, "unit", "nonunit"),
        check_finite=False,
    )
    return _combined(alpha, x if left else x.mT)
