"""The linear algebra of the main namespace."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from .._core.array import Array
from .._core.dispatch import apply
from .._ops import matmul as ops
from .._ops.reduce import VECDOT
from .creation import as_array, as_arrays
from .manipulation import moveaxis, permute_dims, reshape


def matmul(x1: ArrayLike, x2: ArrayLike, /, out: Any = None) -> Array:
    """Return `x1 @ x2`. Leading axes broadcast, and a vector counts as one row or column."""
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
        raise ValueError(f"matrix_transpose: needs at least 2 axes, not the shape {x.shape}")
    return moveaxis(x, -1, -2)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Any] = 2) -> Array:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over two lists."""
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
