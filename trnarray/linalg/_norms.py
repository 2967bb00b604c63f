"""Norms and condition numbers."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._functions.reductions import Axis
from .._ops.reduce import operations as reduce
from .._schedule.dispatch import apply
from .._schedule.op import Op, elements, squares
from ._common import definite, operation
from ._device import careful, routes

Order = float | str | None

NORM = Op(
    "linalg.norm",
    np.linalg.norm,
    functools.partial(careful.precisely, routes.norm),
    elements,
    squares(1, ord=None, axis=None, keepdims=False),
    order="host",
)
COND = operation("cond", np.linalg.cond, routes.cond, definite(p=None))


def norm(x: ArrayLike, ord: Order = None, axis: Axis = None, keepdims: bool = False) -> Array:
    """Return a vector norm along one axis, or a matrix norm over two, as in NumPy."""
    return apply(NORM, x, ord=ord, axis=axis, keepdims=keepdims)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Order = "fro") -> Array:
    """Return the norm of each matrix."""
    return norm(x, ord, (-2, -1), keepdims)


def vector_norm(
    x: ArrayLike, /, *, axis: Axis = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """Return the norm of the vectors along `axis`, or of the whole array."""
    return apply(reduce.VECTOR_NORM, x, axis=axis, keepdims=keepdims, ord=ord)


def cond(x: ArrayLike, p: Order = None) -> Array:
    """Return the condition number in the norm `p`, by default the 2-norm."""
    return apply(COND, x, p=p)
