"""Dense linear algebra: all of `numpy.linalg`, the core of `scipy.linalg`, and Krylov solvers."""

from numpy.linalg import LinAlgError

from .._functions.foreign import publish as _publish
from .._functions.products import matmul, matrix_transpose, tensordot, vecdot
from . import blas
from ._decompose import (
    eig,
    eigh,
    eigvals,
    eigvalsh,
    lstsq,
    matrix_rank,
    pinv,
    polar,
    qr,
    svd,
    svdvals,
)
from ._functions import expm, inv_sqrt_spd, matrix_power
from ._iterative import cg, gmres
from ._norms import cond, matrix_norm, norm, vector_norm
from ._products import cross, diagonal, multi_dot, outer, trace
from ._solve import (
    cho_factor,
    cho_solve,
    cholesky,
    det,
    inv,
    lu_factor,
    lu_solve,
    slogdet,
    solve,
    solve_triangular,
    tensorinv,
    tensorsolve,
)

__all__ = [
    "LinAlgError",
    "blas",
    "cg",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "gmres",
    "inv",
    "inv_sqrt_spd",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "polar",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]

_publish(globals(), "numpy.linalg", "scipy.linalg")
