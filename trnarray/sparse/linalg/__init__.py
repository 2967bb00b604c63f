"""Solvers and eigenvalues for sparse arrays."""

from scipy.sparse.linalg import ArpackNoConvergence

from ...linalg import cg, gmres
from ._eigen import eigsh
from ._solve import jacobi, spsolve

__all__ = ["ArpackNoConvergence", "cg", "eigsh", "gmres", "jacobi", "spsolve"]
