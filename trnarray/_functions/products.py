"""The linear algebra of the main namespace."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.base import directly, small_dot
from .._context.errors import Declined
from .._context.late import api
from .._ops.matmul import operations as ops
from .._ops.reduce.operations import VECDOT
from .._schedule.dispatch import apply
from .conversion import as_array, as_arrays
from .elementwise import multiply
from .hosted import by_numpy, composed, on_host
from .manipulation import diagonal, moveaxis, permute_dims, ravel, reshape
from .reductions import sum


def matmul(x1: ArrayLike, x2: ArrayLike, /, out: Any = None) -> Array:
    """Return `x1 @ x2`. Leading axes broadcast, and a vector counts as one row or column."""
    if out is None and (small := small_dot(x1, x2, True)) is not NotImplemented:
        return small
    a, b = as_arrays("matmul", x1, x2)
    problem = None
    if not a.ndim or not b.ndim:
        problem = "an operand is 0-d; use * to scale"
    elif (left := a.shape[-1]) != (right := b.shape[-min(2, b.ndim)]):
        problem = f"the inner sizes {left} and {right} differ"
    elif any(
        1 not in pair and pair[0] != pair[1]
        for pair in zip(a.shape[-3::-1], b.shape[-3::-1], strict=False)
    ):
        problem = "the leading axes do not broadcast"
    if problem:
        raise ValueError(f"matmul: cannot multiply shapes {a.shape} and {b.shape}: {problem}.")
    return apply(ops.MATMUL, a, b, out=out)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """Return a view with the last two axes swapped."""
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose: the array must be at least 2-dimensional: {x.shape}")
    return moveaxis(x, -1, -2)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Any] = 2) -> Array:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over two lists."""
    if (
        type(axes) is not int
        and (small := directly(np.tensordot, (x1, x2, axes), None, 128)) is not NotImplemented
    ):
        return small
    a, b = as_arrays("tensordot", x1, x2)
    if not np.iterable(axes):
        count = operator.index(axes)
        if count < 0:
            raise ValueError(f"tensordot: axes must not be negative, got {count}")
        axes = (range(-count, 0), range(count))
    left, right = (
        normalize_axis_tuple(summed, x.ndim, "axes") for summed, x in zip(axes, (a, b), strict=True)
    )
    inner = [a.shape[axis] for axis in left]
    if inner != [b.shape[axis] for axis in right]:
        raise ValueError(f"tensordot: axes {left} of {a.shape} do not match {right} of {b.shape}")
    rows = [axis for axis in range(a.ndim) if axis not in left]
    columns = [axis for axis in range(b.ndim) if axis not in right]
    tall, wide = [a.shape[axis] for axis in rows], [b.shape[axis] for axis in columns]
    product = matmul(
        reshape(permute_dims(a, (*rows, *left)), (math.prod(tall), math.prod(inner))),
        reshape(permute_dims(b, (*right, *columns)), (math.prod(inner), math.prod(wide))),
    )
    return reshape(product, (*tall, *wide))


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the sums of `conj(x1) * x2` along `axis`. The other axes broadcast."""
    return apply(VECDOT, x1, x2, axis=axis)


def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    """Sum products over the last axis of `a` and the last but one of `b`, or its only one."""
    if out is None and (small := small_dot(a, b)) is not NotImplemented:
        return small
    a, b = as_arrays("dot", a, b)
    if not a.ndim or not b.ndim:
        return multiply(a, b, out=out)
    if b.ndim <= 2:
        return matmul(a, b, out=out)
    return tensordot(a, b, (-1, -2)) if out is None else on_host(np.dot, a, b, out=out)


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Sum products over the last axes of `a` and `b`."""
    if (small := directly(np.inner, (a, b), None, 128)) is not NotImplemented:
        return small
    a, b = as_arrays("inner", a, b)
    return dot(a, b.T) if b.ndim <= 2 and a.ndim else tensordot(a, b, (-1, -1) if a.ndim else 0)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Return the sum of `conj(a) * b`, with both flattened."""
    if (small := directly(np.vdot, (a, b))) is not NotImplemented:
        return small
    return vecdot(*map(ravel, as_arrays("vdot", a, b)))


def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    """Return the matrix of the products of each element of `a` with each of `b`."""
    if out is None and (small := directly(np.outer, (a, b), None, 128)) is not NotImplemented:
        return small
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
    if (
        out is None
        and (small := directly(np.trace, (a, offset, axis1, axis2, dtype))) is not NotImplemented
    ):
        return small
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


def einsum_path(*operands: Any, optimize: Any = "greedy") -> Any:
    """Return NumPy's order for a contraction, and a report on it. It runs on the host."""
    return by_numpy(np.einsum_path, *operands, optimize=optimize)
