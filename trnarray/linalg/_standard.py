"""The standard's linear algebra extension. Every function takes stacks of matrices."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._api import statistical
from .._api.creation import as_array, as_arrays
from .._core.array import Array
from .._core.dispatch import apply, view
from .._core.dtypes import Values
from .._core.op import Op
from .._ops import reduce, views


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _cubic(x: Any, *others: Any, **params: Any) -> float:
    return x.size * min(x.shape[-2:], default=1)


def _op(name: str, host: Callable[..., Any], **params: Any) -> Op:
    return Op(f"linalg.{name}", host, work=_cubic, sample=lambda make: ((make.definite(),), params))


def _as_complex(x: Values) -> Values:
    return x.astype(np.result_type(x, np.complex64), copy=False)


CHOLESKY = _op("cholesky", np.linalg.cholesky)
DET = _op("det", np.linalg.det)
EIG = _op("eig", lambda x: tuple(map(_as_complex, np.linalg.eig(x))))
EIGVALS = _op("eigvals", lambda x: _as_complex(np.linalg.eigvals(x)))
EIGH = _op("eigh", np.linalg.eigh)
EIGVALSH = _op("eigvalsh", np.linalg.eigvalsh)
INV = _op("inv", np.linalg.inv)
MATRIX_NORM = _op("matrix_norm", np.linalg.matrix_norm)
MATRIX_POWER = _op("matrix_power", np.linalg.matrix_power, n=2)
MATRIX_RANK = _op("matrix_rank", lambda x, rtol=None: np.linalg.matrix_rank(x, rtol=rtol))
PINV = _op("pinv", lambda x, rtol=None: np.linalg.pinv(x, rtol=rtol))
QR = _op("qr", np.linalg.qr)
SLOGDET = _op("slogdet", np.linalg.slogdet)
SVD = _op("svd", np.linalg.svd)
SVDVALS = _op("svdvals", np.linalg.svdvals)
SOLVE = Op(
    "linalg.solve",
    np.linalg.solve,
    work=_cubic,
    sample=lambda make: ((make.definite(), make(make.n)), {}),
)
CROSS = Op(
    "linalg.cross", np.linalg.cross, sample=lambda make: ((make(make.n, 3), make(make.n, 3)), {})
)


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """Return the triangular factor of a Hermitian positive definite matrix."""
    return apply(CHOLESKY, x, upper=upper)


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the cross products of the 3-vectors along `axis`."""
    return apply(CROSS, x1, x2, axis=axis)


def det(x: ArrayLike, /) -> Array:
    """Return the determinant."""
    return apply(DET, x)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """Return a read-only view of a diagonal."""
    return view(views.DIAGONAL, as_array(x), offset, -2, -1)


def eig(x: ArrayLike, /) -> EigResult:
    """Return the eigenvalues and right eigenvectors, always as complex numbers."""
    return EigResult(*apply(EIG, x))


def eigvals(x: ArrayLike, /) -> Array:
    """Return the eigenvalues, always as complex numbers."""
    return apply(EIGVALS, x)


def eigh(x: ArrayLike, /) -> EighResult:
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix."""
    return EighResult(*apply(EIGH, x))


def eigvalsh(x: ArrayLike, /) -> Array:
    """Return the ascending eigenvalues of a Hermitian matrix."""
    return apply(EIGVALSH, x)


def inv(x: ArrayLike, /) -> Array:
    """Return the inverse, or raise `LinAlgError` if there is none."""
    return apply(INV, x)


def matrix_norm(
    x: ArrayLike, /, *, keepdims: bool = False, ord: float | str | None = "fro"
) -> Array:
    """Return the norm of each matrix."""
    return apply(MATRIX_NORM, x, keepdims=keepdims, ord=ord)


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """Return a square matrix raised to an integer power."""
    return apply(MATRIX_POWER, x, n=n)


def matrix_rank(x: ArrayLike, /, *, rtol: ArrayLike | None = None) -> Array:
    """Return how many singular values exceed `rtol` times the largest."""
    return apply(MATRIX_RANK, x, rtol)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the products of all pairs of elements of two vectors."""
    a, b = as_arrays("outer", x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer: needs two vectors, not the shapes {a.shape} and {b.shape}")
    return a[:, None] * b


def pinv(x: ArrayLike, /, *, rtol: ArrayLike | None = None) -> Array:
    """Return the pseudo-inverse, ignoring singular values below `rtol` times the largest."""
    return apply(PINV, x, rtol)


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Return orthonormal Q and upper triangular R whose product is `x`."""
    return QRResult(*apply(QR, x, mode=mode))


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """Return the sign of the determinant and the logarithm of its magnitude."""
    return SlogdetResult(*apply(SLOGDET, x))


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the solution of `x1 @ x = x2`, or raise `LinAlgError` if `x1` is singular."""
    return apply(SOLVE, x1, x2)


def svd(x: ArrayLike, /, full_matrices: bool = True) -> SVDResult:
    """Return the singular value decomposition."""
    return SVDResult(*apply(SVD, x, full_matrices=full_matrices))


def svdvals(x: ArrayLike, /) -> Array:
    """Return the singular values, largest first."""
    return apply(SVDVALS, x)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """Return the sum of a diagonal."""
    return statistical.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def vector_norm(
    x: ArrayLike, /, *, axis: statistical.Axis = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """Return the norm of the vectors along `axis`, or of the whole array."""
    return apply(reduce.VECTOR_NORM, x, axis=axis, keepdims=keepdims, ord=ord)
