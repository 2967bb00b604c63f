"""NumPy's further products."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._api.creation import as_arrays
from .._api.elementwise import multiply
from .._api.hosted import composed, on_host
from .._api.linear_algebra import matmul, tensordot, vecdot
from .._api.manipulation import reshape
from .._api.statistical import sum
from .._core.array import Array
from .._core.errors import Declined
from .._core.late import api
from .shapes import diagonal, ravel


def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    """Sum products over the last axis of `a` and the last but one of `b`, or its only one."""
    a, b = as_arrays("dot", a, b)
    if not a.ndim or not b.ndim:
        return multiply(a, b, out=out)
    if b.ndim <= 2:
        return matmul(a, b, out=out)
    return tensordot(a, b, (-1, -2)) if out is None else on_host(np.dot, a, b, out=out)


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Sum products over the last axes of `a` and `b`."""
    a, b = as_arrays("inner", a, b)
    return dot(a, b.T) if b.ndim <= 2 and a.ndim else tensordot(a, b, (-1, -1) if a.ndim else 0)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Return the sum of `conj(a) * b`, with both flattened."""
    return vecdot(*map(ravel, as_arrays("vdot", a, b)))


def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    """Return the matrix of the products of each element of `a` with each of `b`."""
    a, b = as_arrays("outer", a, b)
    return multiply(ravel(a)[:, None], ravel(b), out=out)


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Array:
    """Return the sum along a diagonal."""
    return sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)


@composed
def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the Kronecker product."""
    a, b = as_arrays("kron", a, b)
    if not a.ndim or not b.ndim:
        return a * b
    left, right = ((1,) * (max(a.ndim, b.ndim) - x.ndim) + x.shape for x in (a, b))
    blocks = reshape(a, [m for n in left for m in (n, 1)])
    within = reshape(b, [m for n in right for m in (1, n)])
    return reshape(blocks * within, [m * n for m, n in zip(left, right, strict=True)])


@composed
def cross(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the cross products of the vectors along the last axis."""
    a, b = as_arrays("cross", a, b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise Declined
    return api.namespace.linalg.cross(a, b)


@composed
def matvec(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the products of stacks of matrices and of vectors."""
    a, v = as_arrays("matvec", x1, x2)
    if a.ndim < 2 or not v.ndim:
        raise Declined
    return matmul(a, v[..., None])[..., 0]


@composed
def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the products of stacks of conjugated vectors and of matrices."""
    v, a = as_arrays("vecmat", x1, x2)
    if a.ndim < 2 or not v.ndim:
        raise Declined
    return matmul(v.conj()[..., None, :], a)[..., 0, :]
