"""The polar decomposition A = U H, and from H = V S V^H the singular value decomposition."""

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import Values
from ..._functions import joining
from . import blocks, eigh, guards, newton, qr


def _times(left: Array | None, right: Array) -> Array:
    return right if left is None else blocks.product(left, right)


def polar(a: Array, right: bool) -> tuple[Array, Array]:
    """Return U and P, with A = U P if `right`, and otherwise A = P U."""
    _, m, n = a.shape
    if m < n:
        u, p = polar(a.mT, not right)
        return u.mT, p.mT
    guards.require_balanced(a)
    a, factors = blocks.normalised(a)
    q, r = qr.factor(a, n) if m > n else (None, a)
    u = _times(q, newton.polar(r))
    guards.require_mixed(a, u.mT)
    p = blocks.product(u, a, adjoint=True) if right else blocks.product(a, blocks.conjugated(u).mT)
    return u, blocks.scaled(blocks.symmetrised(p), 1 / factors)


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
        u = joining.concat([u, q[:, :, n:]], axis=2)
    with np.errstate(over="ignore"):
        s = (abs(np.minimum(negated, 0)) / factors[:, 0]).astype(negated.dtype)
    return u, s, blocks.conjugated(v).mT
