"""The CP decomposition, by alternating least squares.

Kolda and Bader, SIAM Review 51 (2009), 455. The axes are split in two halves, so that a sweep
needs only two products with the whole tensor. Matrices of rank x rank are solved on the host.
"""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import linalg
from .._array.array import Array
from .._array.dtypes import Values
from .._context.settings import config
from .._einsum import einsum
from .._functions.conversion import as_arrays, asarray
from .._functions.searching import where
from .._schedule.dispatch import apply
from .._schedule.op import Op
from . import _common


def _solve_pencil(core: Values, weights: Values) -> list[Values]:
    """Return the factors of a core of exact rank, from two mixtures of its slices.

    Leurgans, Ross and Abel, SIAM J. Matrix Anal. Appl. 14 (1993), 1064.
    """
    first, second = np.moveaxis(core.reshape(*core.shape[:2], -1) @ weights, 2, 0)
    values, vectors = np.linalg.eig(first @ np.linalg.pinv(second))
    if core.dtype.kind != "c":  # Noise can make a pair complex; its two parts span the same plane.
        vectors = np.where(values.imag < 0, vectors.imag, vectors.real)
    # With the first factor undone, each row is the outer product of the other factors' columns.
    rows = np.tensordot(np.linalg.pinv(vectors), core, 1)
    unfoldings = (
        np.moveaxis(rows, axis, 1).reshape(len(rows), rows.shape[axis], -1)
        for axis in range(1, rows.ndim)
    )
    return [vectors, *(np.linalg.svd(x, full_matrices=False).U[:, :, 0].T for x in unfoldings)]


PENCIL = Op("cp_decompose: start", _solve_pencil)


def _khatri_rao(factors: Sequence[Array]) -> Array:
    return functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, b.shape[1]), factors)


def _split(shape: Sequence[int]) -> int:
    """Return where to cut the axes so that the larger half has the fewest elements."""
    return min(
        range(1, len(shape)), key=lambda at: max(math.prod(shape[:at]), math.prod(shape[at:]))
    )


class _Fit:
    """Factors with unit columns, their weights, and the relative error, improved by `sweep`."""

    def __init__(self, matrix: Array, norm: float, factors: list[Array]) -> None:
        self.matrix, self.norm, self.factors = matrix, norm, factors
        self.cut = _split([len(factor) for factor in factors])
        self.grams = [factor.T @ _common.conjugated(factor) for factor in factors]
        self.error = math.inf

    def sweep(self) -> None:
        """Refit each factor in turn."""
        factors, cut, rank = self.factors, self.cut, self.factors[0].shape[1]
        halves = (range(cut), range(cut, len(factors)))
        for axes, others, matrix in zip(
            halves, halves[::-1], (self.matrix, self.matrix.T), strict=True
        ):
            partial = matrix @ _common.conjugated(_khatri_rao([factors[at] for at in others]))
            partial = partial.reshape(*(len(factors[at]) for at in axes), rank)
            for axis in axes:
                column = len(factors)
                terms = [
                    (_common.conjugated(factors[at]), [at, column]) for at in axes if at != axis
                ]
                target = einsum(
                    partial, [*axes, column], *(x for t in terms for x in t), [axis, column]
                )
                scaled = self._refit(axis, target)
        self._measure(scaled, target)

    def _refit(self, axis: int, target: Array) -> Array:
        with config(placement="host"):
            gram = functools.reduce(operator.mul, self.grams[:axis] + self.grams[axis + 1 :])
            inverse = linalg.pinv(gram, hermitian=True)
        scaled = target @ inverse
        self.weights = linalg.vector_norm(scaled, axis=0)
        factor = self.factors[axis] = scaled / where(self.weights > 0, self.weights, 1)
        self.grams[axis] = factor.T @ _common.conjugated(factor)
        return scaled

    def _measure(self, scaled: Array, target: Array) -> None:
        # The last factor is a least-squares fit, so the model is orthogonal to the residual.
        explained = complex(linalg.vecdot(scaled.reshape(-1), target.reshape(-1))).real
        squared = 1 - explained / self.norm**2
        if squared < math.sqrt(np.finfo(self.matrix.dtype).eps):  # Too few digits are left.
            model = cp_reconstruct(self.factors, self.weights).reshape(self.matrix.shape)
            squared = (float(linalg.vector_norm(model - self.matrix)) / self.norm) ** 2
        self.error = math.sqrt(squared)


def _starts(x: Array, rank: int, rng: np.random.Generator) -> list[_Fit]:
    """Return fits after one sweep: from the leading vectors, and from an algebraic solution."""
    bases = [_common.leading_vectors(x, axis, rank) for axis in range(x.ndim)]
    matrix = x.reshape(math.prod(x.shape[: _split(x.shape)]), -1)
    norm = float(linalg.vector_norm(matrix)) or 1.0

    def normal(*shape: int) -> Array:
        return asarray(rng.standard_normal(shape), x.dtype, device=x.device)

    padded = []
    for basis in bases:
        padded.append(normal(len(basis), rank) / math.sqrt(len(basis)))
        padded[-1][:, : basis.shape[1]] = basis
    fits = [_Fit(matrix, norm, padded)]
    fits[0].sweep()
    if x.ndim > 2 and bases[0].shape[1] == bases[1].shape[1] == rank > 1:
        core = _common.multiplied(x, [_common.conjugated(basis) for basis in bases])
        with config(placement="host"):
            small = apply(PENCIL, core, normal(core.size // rank**2, 2))
        fits.append(_Fit(matrix, norm, [a @ b for a, b in zip(bases, small, strict=True)]))
        fits[1].sweep()
    return fits


def cp_decompose(
    x: ArrayLike, rank: int, *, max_iter: int = 500, tol: float | None = None, seed: int | None = 0
) -> tuple[list[Array], Array]:
    """Return `(factors, weights)`: `rank` unit columns for each axis, and falling weights.

    It stops when an iteration changes the relative error by less than `tol` (by default 1e-8, or
    1e-5 in single precision), and otherwise gives a `ConvergenceWarning`. `seed` fixes the start.
    """
    x, scale = _common.prepared("cp_decompose", x, max_iter)
    if operator.index(rank) < 1:
        raise ValueError(f"cp_decompose: the rank must be at least 1, not {rank}")
    tol = _common.tolerance(tol, x)
    # Short axes go last, since the algebraic start needs `rank` rows in the first two.
    order = sorted(range(x.ndim), key=lambda axis: x.shape[axis] < rank)
    fit = min(_starts(x.transpose(order), rank, np.random.default_rng(seed)), key=lambda f: f.error)
    for _ in range(max_iter):
        previous = fit.error
        fit.sweep()
        if abs(previous - fit.error) <= tol:
            break
    else:
        _common.warn_unconverged("cp_decompose", max_iter, fit.error)
    with config(placement="host"):
        ranking = fit.weights.argsort()[::-1]
        factors = [fit.factors[order.index(axis)][:, ranking] for axis in range(x.ndim)]
        return factors, fit.weights[ranking] * scale


def cp_reconstruct(factors: Sequence[ArrayLike], weights: ArrayLike) -> Array:
    """Return the weighted sum of the outer products of the factors' columns."""
    scales, *matrices = as_arrays("cp_reconstruct", weights, *factors)
    if len(matrices) < 2 or scales.ndim != 1 or any(m.shape[1:] != scales.shape for m in matrices):
        raise ValueError(
            f"cp_reconstruct: needs two or more matrices with a column for each of the "
            f"{scales.shape} weights, not the shapes {[m.shape for m in matrices]}"
        )
    shape = [len(m) for m in matrices]
    cut = _split(shape)
    return ((_khatri_rao(matrices[:cut]) * scales) @ _khatri_rao(matrices[cut:]).T).reshape(shape)
