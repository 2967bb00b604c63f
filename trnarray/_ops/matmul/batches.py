"""Stacks of matrices in which an operand repeats, multiplied without a copy for each repeat."""

import math
from collections.abc import Callable

import numpy as np

from ..._array.array import Array
from ..._schedule import routes


def unbroadcast(x: Array) -> Array:
    """Return `x` with one copy of each repeated matrix."""
    once = tuple(slice(None) if stride else slice(1) for stride in x.strides[:-2])
    return routes.restride(x, lambda values: values[(*once, ...)])


def turned(x: Array) -> Array:
    """Return a view with each matrix transposed."""
    return routes.restride(x, lambda values: values.mT)


def _stacked(x: Array, batch: tuple[int, ...]) -> Array:
    return routes.restride(x, lambda values: np.broadcast_to(values, (*batch, *x.shape[-2:])))


def _regrouped(x: Array, axes: list[int], shape: tuple[int, ...]) -> Array:
    """Return `x` with its axes in that order and then reshaped, which may take one copy."""
    x = routes.restride(x, lambda values: values.transpose(axes))
    try:
        return routes.restride(x, lambda values: np.reshape(values, shape, copy=False))
    except ValueError:
        return routes.restride(routes.copied(x), lambda values: values.reshape(shape))


def multiplied(product: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """Return a row-major `a @ b` by a `product` of two stacks, or of a stack and one matrix.

    An axis along which only `a` varies joins its rows, and likewise the columns of `b`.
    """
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if all(math.prod(x.shape[:-2]) in (1, math.prod(batch)) for x in (a, b)):
        return product(_stacked(a, batch), _stacked(b, batch))
    ndim, (m, k), n = len(batch), a.shape[-2:], b.shape[-1]
    a, b = (_stacked(x, (1,) * (ndim + 2 - x.ndim) + x.shape[:-2]) for x in (a, b))
    rows = [axis for axis in range(ndim) if a.shape[axis] > b.shape[axis]]
    columns = [axis for axis in range(ndim) if a.shape[axis] < b.shape[axis]]
    shared = [axis for axis in range(ndim) if a.shape[axis] == b.shape[axis]]
    stack = tuple(batch[axis] for axis in shared)
    left = _regrouped(a, [*shared, *columns, *rows, ndim, ndim + 1], (*stack, -1, k))
    right = _regrouped(b, [*shared, *rows, ndim, *columns, ndim + 1], (*stack, k, -1))
    order, shape = [*shared, *rows, ndim, *columns, ndim + 1], (*batch, m, n)
    result = routes.restride(
        product(left, right),
        lambda values: values.reshape([shape[axis] for axis in order]).transpose(np.argsort(order)),
    )
    return routes.dense(result)
