"""The Tucker decomposition, by higher-order orthogonal iteration.

De Lathauwer, De Moor and Vandewalle, SIAM J. Matrix Anal. Appl. 21 (2000), 1324.
"""

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import linalg
from .._array.array import Array
from .._functions.conversion import as_arrays, asarray
from . import _common


def _projected(x: Array, factors: Sequence[Array | None]) -> Array:
    return _common.multiplied(x, [None if u is None else _common.conjugated(u) for u in factors])


def _start(x: Array, ranks: Sequence[int], rng: np.random.Generator) -> list[Array]:
    """Truncate one axis after another. Random columns fill up a basis that runs out."""
    factors = []
    for axis, rank in enumerate(ranks):
        basis = _common.leading_vectors(x, axis, rank)
        if basis.shape[1] < rank:
            columns = asarray(rng.standard_normal((len(basis), rank)), x.dtype, device=x.device)
            columns[:, : basis.shape[1]] = basis
            basis = linalg.qr(columns)[0]
        factors.append(basis)
        x = _projected(x, [basis if at == axis else None for at in range(x.ndim)])
    return factors


def tucker_decompose(
    x: ArrayLike,
    ranks: int | Sequence[int],
    *,
    max_iter: int = 100,
    tol: float | None = None,
    seed: int | None = 0,
) -> tuple[Array, list[Array]]:
    """Return `(core, factors)`: a core of shape `ranks`, and orthonormal columns for each axis.

    It stops when an iteration changes the relative error by less than `tol` (by default 1e-8, or
    1e-5 in single precision), and otherwise gives a `ConvergenceWarning`. `seed` matters only for
    columns that the tensor leaves free.
    """
    x, scale = _common.prepared("tucker_decompose", x, max_iter)
    ranks = [operator.index(rank) for rank in (ranks if np.iterable(ranks) else [ranks] * x.ndim)]
    if len(ranks) != x.ndim or not all(0 < r <= n for r, n in zip(ranks, x.shape, strict=True)):
        raise ValueError(
            f"tucker_decompose: needs a rank from 1 to the length of each axis of {x.shape}, "
            f"not {tuple(ranks)}"
        )
    tol, total = _common.tolerance(tol, x), float(linalg.vector_norm(x)) or 1.0
    # The error is the root of a difference of squares, which is known only to rounding.
    noise = 16 * float(np.finfo(x.dtype).eps)
    factors, previous = _start(x, ranks, np.random.default_rng(seed)), math.inf
    for _ in range(max_iter):
        done = x  # Projected along the axes that this sweep has passed.
        for axis, rank in enumerate(ranks):
            rest = _projected(done, [u if at > axis else None for at, u in enumerate(factors)])
            factors[axis] = _common.left_singular_vectors(rest, axis, rank)
            done = _projected(done, [u if at == axis else None for at, u in enumerate(factors)])
        squared = max(0.0, 1 - (float(linalg.vector_norm(done)) / total) ** 2)
        if squared <= noise or previous - squared <= max(noise, 2 * tol * math.sqrt(squared)):
            break
        previous = squared
    else:
        _common.warn_unconverged("tucker_decompose", max_iter, math.sqrt(squared))
    return done * scale, [asarray(u, copy=True) for u in factors]


def tucker_reconstruct(core: ArrayLike, factors: Sequence[ArrayLike]) -> Array:
    """Return the tensor that `tucker_decompose` approximates."""
    tensor, *matrices = as_arrays("tucker_reconstruct", core, *factors)
    if [u.shape[1:] for u in matrices] != [(rank,) for rank in tensor.shape]:
        raise ValueError(
            f"tucker_reconstruct: a core of shape {tensor.shape} needs matrices with that many "
            f"columns, not the shapes {[u.shape for u in matrices]}"
        )
    return _common.multiplied(tensor, [u.T for u in matrices])
