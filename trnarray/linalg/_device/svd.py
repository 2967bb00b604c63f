"""The polar decomposition A = U H, and from H = V S V^H the singular value decomposition."""

import numpy as np

from ..._api import manipulation
from ..._core.array import Array
from ..._core.dtypes import DType, Values
from . import blocks, cost, eigh, newton, qr
from .cost import Cost


def _times(left: Array | None, right: Array) -> Array:
    return right if left is None else blocks.product(left, right)


def polar_cost(count: int, m: int, n: int, q_columns: int, dtype: DType) -> Cost:
    """Estimate the polar decomposition of m x n matrices, with m >= n."""
    total = newton.polar_cost(count, n, dtype) + cost.product(count, n, n, n, dtype)
    total += 6 * cost.arithmetic(count * n * n, dtype)
    if m > n:
        total += qr.factor_cost(count, m, n, q_columns, dtype)
        total += cost.product(count, m, n, min(n, q_columns), dtype)
    return total


def polar(a: Array, right: bool) -> tuple[Array, Array]:
    """Return U and P, with A = U P if `right`, and otherwise A = P U."""
    _, m, n = a.shape
    if m < n:
        u, p = polar(a.mT, not right)
        return u.mT, p.mT
    a, factors = blocks.normalised(a)
    q, r = qr.factor(a, n) if m > n else (None, a)
    u = _times(q, newton.polar(r))
    p = blocks.product(u, a, adjoint=True) if right else blocks.product(a, blocks.conjugated(u).mT)
    return u, blocks.scaled(blocks.symmetrised(p), 1 / factors)


def decompose_cost(count: int, m: int, n: int, vectors: int, dtype: DType) -> Cost:
    """Estimate `decompose`."""
    m, n = max(m, n), min(m, n)
    last = cost.product(count, n, n, n, dtype)
    return polar_cost(count, m, n, vectors, dtype) + eigh.decompose_cost(count, n, dtype) + last


def decompose(a: Array, vectors: int) -> tuple[Array, Values, Array]:
    """Return U, the singular values on the host, and V^H.

    The larger of U and V has `vectors` columns: min(m, n) or all. With 0, it is not to be used.
    """
    _, m, n = a.shape
    if m < n:
        u, s, vh = decompose(a.mT, vectors)
        return vh.mT, s, u.mT
    q, r = qr.factor(a, vectors) if m > n else (None, a)
    r, factors = blocks.normalised(r[:, :n])
    u = newton.polar(r)
    negated, v = eigh.decompose(blocks.symmetrised(blocks.product(u, r, adjoint=True), -1.0))
    if vectors:
        u = _times(q if q is None else q[:, :, :n], blocks.product(u, v))
    if q is not None and vectors > n:
        u = manipulation.concat([u, q[:, :, n:]], axis=2)
    with np.errstate(over="ignore"):
        s = (abs(np.minimum(negated, 0)) / factors[:, 0]).astype(negated.dtype)
    return u, s, blocks.conjugated(v).mT
