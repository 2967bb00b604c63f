"""A direct solver, and a preconditioner for the iterative ones."""

from typing import Any

import numpy as np
import scipy.sparse.linalg

from ..._array.dtypes import Values
from ..._functions.conversion import asarray
from ..._schedule.dispatch import apply
from ..._schedule.op import Op
from .._array import device_of, for_scipy, from_scipy, sparray
from .._construct import diags_array
from .._entries import Matrix
from .._formats import csc_array
from .._product import record_host_work


def _solve(b: Values, *, matrix: Matrix, **options: Any) -> Values:
    return scipy.sparse.linalg.spsolve(matrix, b, **options)


SPSOLVE = Op("sparse.linalg.spsolve", _solve, work=lambda b, matrix, **_: 1000 * matrix.nnz)


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """Solve `A @ x = b` on the host, by SciPy's sparse LU factorisation. `b` may be sparse."""
    device = device_of("spsolve", A, b)
    matrix = csc_array(A, device=device).to_scipy()
    options = {"matrix": matrix, "permc_spec": permc_spec, "use_umfpack": use_umfpack}
    if scipy.sparse.issparse(b):
        record_host_work("linalg.spsolve", matrix)
        return from_scipy(_solve(csc_array(b, device=device).to_scipy(), **options), device)
    return apply(SPSOLVE, asarray(b, device=device), **options)


def jacobi(A: Any) -> sparray:
    """Return the inverse of the diagonal of `A`, as the preconditioner `M` of `cg` or `gmres`.

    >>> xp.sparse.linalg.jacobi(xp.sparse.csr_array([[2.0, 1.0], [1.0, 4.0]])).diagonal()
    Array([0.5 , 0.25])
    """
    if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"jacobi: A must be square, not of shape {A.shape}")
    diagonal = for_scipy(A.diagonal())
    if (zeros := np.flatnonzero(diagonal == 0)).size:
        raise ValueError(f"jacobi: the diagonal is zero in row {zeros[0]}, so it has no inverse")
    return diags_array(1 / diagonal, device=device_of("jacobi", A))
