"""QR, eigenvalues, singular values, and what follows from them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.dtypes import Values
from .._schedule.dispatch import apply
from .._schedule.op import Sample, Sampler
from ._common import EighResult, EigResult, QRResult, SVDResult, definite, operation
from ._device import routes
from ._device.host import scipy_linalg

_UNSET: Any = object()


def _finite(x: Values) -> Values:
    """LAPACK's singular vectors can loop for ever on an infinity."""
    if not np.isfinite(x).all():
        raise LinAlgError("SVD did not converge: the matrix holds NaN or Inf")
    return x


def _as_complex(x: Values) -> Values:
    return x.astype(np.result_type(x, np.complex64), copy=False)


def _scipy_eigh(a: Values, b: Values | None, **params: Any) -> Any:
    return scipy_linalg().eigh(a, b, **params)


def _svd(x: Values, *, full_matrices: bool, hermitian: bool) -> Any:
    return np.linalg.svd(x if hermitian else _finite(x), full_matrices, hermitian=hermitian)


def _svdvals(x: Values, *, hermitian: bool) -> Any:
    return np.linalg.svd(x, compute_uv=False, hermitian=hermitian)


def _pinv(x: Values, rtol: Any, *, hermitian: bool) -> Any:
    x = np.asarray(x, np.result_type(x, 1.0))  # NumPy finds no epsilon for integers.
    return np.linalg.pinv(x if hermitian else _finite(x), hermitian=hermitian, rtol=rtol)


def _matrix_rank(x: Values, tol: Any, rtol: Any, *, hermitian: bool) -> Any:
    return np.linalg.matrix_rank(x, tol, hermitian, rtol=rtol)


def _lstsq(a: Values, b: Values, *, rcond: float | None) -> Any:
    return np.linalg.lstsq(_finite(a), b, rcond)


def _polar(a: Values, *, side: str) -> Any:
    return scipy_linalg().polar(a, side)


def _separated(make: Sampler) -> Values:
    """Return a positive definite matrix whose eigenvectors are well conditioned."""
    x = make()
    x = x - x.mean()
    return np.asarray(x + x.conj().T + (1 + make.n**0.5) * np.eye(make.n), make.dtype)


def _one_tile(make: Sampler) -> Sample:
    """A size near 128 is cut to that, so that probes reach the kernel for small matrices too."""
    n = min(make.n, 128) if make.n < 160 else make.n
    return (_separated(make)[:n, :n],), {"UPLO": "L"}


QR = operation("qr", np.linalg.qr, routes.qr_of, definite(mode="reduced"))
EIG = operation("eig", lambda x: tuple(map(_as_complex, np.linalg.eig(x))), None, definite())
EIGVALS = operation("eigvals", lambda x: _as_complex(np.linalg.eigvals(x)), None, definite())
EIGH = operation(
    "eigh", np.linalg.eigh, routes.eigh_of, lambda make: ((_separated(make),), {"UPLO": "L"})
)
EIGVALSH = operation("eigvalsh", np.linalg.eigvalsh, routes.eigvalsh, _one_tile)
GENERALIZED_EIGH = operation(
    "generalized_eigh",
    _scipy_eigh,
    routes.generalized_eigh,
    lambda make: ((_separated(make), make.definite()), {"lower": True, "type": 1}),
)
SVD = operation(
    "svd",
    _svd,
    routes.svd_of,
    lambda make: ((_separated(make),), {"full_matrices": False, "hermitian": False}),
)
SVDVALS = operation("svdvals", _svdvals, routes.svdvals, definite(hermitian=False))
PINV = operation(
    "pinv", _pinv, routes.pinv, lambda make: ((make.definite(), None), {"hermitian": False})
)
MATRIX_RANK = operation(
    "matrix_rank",
    _matrix_rank,
    routes.matrix_rank,
    lambda make: ((make.definite(), None, None), {"hermitian": False}),
)
LSTSQ = operation(
    "lstsq",
    _lstsq,
    routes.lstsq,
    lambda make: ((make.definite(), make(make.n)), {"rcond": None}),
)
POLAR = operation("polar", _polar, routes.polar, definite(side="right"))


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete", "r", "raw"] = "reduced") -> Any:
    """Return orthonormal Q and upper triangular R whose product is `x`; with "r", only R."""
    result = apply(QR, x, mode=mode)
    return QRResult(*result) if mode in ("reduced", "complete") else result


def eig(x: ArrayLike, /) -> EigResult:
    """Return the eigenvalues and right eigenvectors, always as complex numbers."""
    return EigResult(*apply(EIG, x))


def eigvals(x: ArrayLike, /) -> Array:
    """Return the eigenvalues, always as complex numbers."""
    return apply(EIGVALS, x)


def eigh(
    x: ArrayLike,
    /,
    b: Any = None,
    *,
    UPLO: str = "L",
    lower: bool | None = None,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Any:
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix.

    This takes NumPy's arguments, with `UPLO` in second place if you like, and SciPy's. With a
    positive definite `b` it solves `x @ v = w * b @ v`. `driver` is ignored.

    >>> xp.linalg.eigh(xp.asarray([[2.0, 1.0], [1.0, 2.0]])).eigenvalues
    Array([1., 3.])
    """
    if isinstance(b, str):
        return eigh(x, UPLO=b)
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"eigh: UPLO must be 'L' or 'U', not {UPLO!r}")
    lower = UPLO.upper() == "L" if lower is None else bool(lower)
    if b is None and subset_by_index is None and subset_by_value is None:
        result = apply(EIGVALSH if eigvals_only else EIGH, x, UPLO="L" if lower else "U")
    else:
        result = apply(
            GENERALIZED_EIGH,
            x,
            b,
            lower=lower,
            type=type,
            eigvals_only=eigvals_only,
            check_finite=check_finite,
            subset_by_index=None if subset_by_index is None else tuple(map(int, subset_by_index)),
            subset_by_value=None if subset_by_value is None else tuple(map(float, subset_by_value)),
        )
    return result if eigvals_only else EighResult(*result)


def eigvalsh(x: ArrayLike, /, UPLO: str = "L") -> Array:
    """Return the ascending eigenvalues of a Hermitian matrix."""
    return eigh(x, UPLO=UPLO, eigvals_only=True)


def svd(
    x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Return the singular value decomposition, or without `compute_uv` only the values."""
    if not compute_uv:
        return apply(SVDVALS, x, hermitian=bool(hermitian))
    return SVDResult(*apply(SVD, x, full_matrices=bool(full_matrices), hermitian=bool(hermitian)))


def svdvals(x: ArrayLike, /) -> Array:
    """Return the singular values, largest first."""
    return apply(SVDVALS, x, hermitian=False)


def pinv(
    x: ArrayLike,
    /,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = _UNSET,
) -> Array:
    """Return the pseudo-inverse, ignoring singular values below `rtol` times the largest.

    `rcond` is an older name for `rtol`. The default is the standard's: max(M, N) times epsilon.
    """
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("pinv: give rcond or rtol, not both")
    return apply(PINV, x, rcond if rtol is _UNSET else rtol, hermitian=bool(hermitian))


def matrix_rank(
    x: ArrayLike,
    /,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Array:
    """Return how many singular values exceed `tol`, or `rtol` times the largest."""
    return apply(MATRIX_RANK, x, tol, rtol, hermitian=bool(hermitian))


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """Return the shortest `x` that minimises `|b - a @ x|`, and the squared residuals, the rank
    and the singular values of `a`."""
    return apply(LSTSQ, a, b, rcond=None if rcond is None else float(rcond))


def polar(a: ArrayLike, side: Literal["right", "left"] = "right") -> tuple[Array, Array]:
    """Return orthonormal `u` and positive semidefinite `p`: `a` is `u @ p`, or `p @ u` ("left")."""
    return apply(POLAR, a, side=side)
