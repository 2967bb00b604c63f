"""Making arrays."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.base import count_of, directly
from .._array.dtypes import as_dtype
from .._context.errors import Declined
from .._context.settings import chosen_device
from .._ops.copy import fill
from .._ops.copy import operations as copy_ops
from .._runtime.device import CPU
from .._schedule import placement
from .._schedule.dispatch import apply
from .._schedule.op import Op
from .conversion import (
    Order,
    Shape,
    _transposed,
    allocated,
    as_array,
    as_shape,
    in_order,
    is_column_major,
)
from .hosted import by_numpy, composed
from .manipulation import axes_in_memory, diagonal, permute_dims
from .questions import ndim


def may_launch(size: int, device: str | None) -> bool:
    """Return whether placement should decide where a new array of so many elements is made."""
    _, most, is_traced = placement.fast_path_limits()
    return size > most and not is_traced and chosen_device(device) is not CPU


def _filled(
    op: Op, *value: Any, shape: Shape, dtype: DTypeLike | None, order: Order, device: str | None
) -> Array:
    shape, dtype = as_shape(shape), as_dtype(dtype)
    if is_column_major(order) and not any(map(np.ndim, value)):
        turned = _filled(op, *value, shape=shape[::-1], dtype=dtype, order="C", device=device)
        return _transposed(turned)
    if op is fill.EMPTY:
        x = allocated(shape, dtype, device)
    else:
        x = apply(op, *value, shape=shape, dtype=dtype, device=device)
    if x._storage.host_is_current and x.size and not any(map(np.ndim, value)):
        x._storage.note_filled(np.array(x._view[(0,) * x.ndim]))
    return in_order(x, order) if order == "F" else x


def empty(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Array:
    """Return an array whose values are whatever its memory held."""
    if (
        device is None
        and (small := directly(np.empty, (shape, dtype, order), None, count_of(shape)))
        is not NotImplemented
    ):
        return small
    return _filled(fill.EMPTY, shape=shape, dtype=dtype, order=order, device=device)


def zeros(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Array:
    """Return an array of zeros, by default float64."""
    if (
        device is None
        and (small := directly(np.zeros, (shape, dtype, order), None, count_of(shape)))
        is not NotImplemented
    ):
        return small
    return _filled(fill.ZEROS, shape=shape, dtype=dtype, order=order, device=device)


def ones(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Array:
    """Return an array of ones, by default float64."""
    if (
        device is None
        and (small := directly(np.ones, (shape, dtype, order), None, count_of(shape)))
        is not NotImplemented
    ):
        return small
    return _filled(fill.FULL, 1, shape=shape, dtype=dtype, order=order, device=device)


def full(
    shape: Shape,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Array:
    """Return an array of `fill_value`, by default in the dtype that `asarray` would give it."""
    if (
        device is None
        and (small := directly(np.full, (shape, fill_value, dtype, order), None, count_of(shape)))
        is not NotImplemented
    ):
        return small
    if dtype is None:
        dtype = (fill_value if isinstance(fill_value, Array) else np.asarray(fill_value)).dtype
    if isinstance(fill_value, Array) and device is not None:
        fill_value = fill_value.to_device(device)
    return _filled(fill.FULL, fill_value, shape=shape, dtype=dtype, order=order, device=device)


def _like(
    make: Callable[..., Array],
    x: ArrayLike,
    dtype: DTypeLike | None,
    order: Order,
    shape: Shape | None,
    device: str | None,
) -> Array:
    x = as_array(x)
    shape = x.shape if shape is None else as_shape(shape)
    options = {"dtype": x.dtype if dtype is None else dtype, "device": device or x.device}
    keeps = order in ("K", None)
    if not keeps or len(shape) != x.ndim or (axes := axes_in_memory(x)) is None:
        return make(shape, order="F" if not keeps and is_column_major(order, x) else "C", **options)
    turned = make([shape[axis] for axis in axes], **options)
    return permute_dims(turned, [axes.index(axis) for axis in range(x.ndim)])


def empty_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return an uninitialised array with the shape, dtype and device of `x`."""
    if (
        device is None
        and shape is None
        and (small := directly(np.empty_like, (x, dtype, order))) is not NotImplemented
    ):
        return small
    return _like(empty, x, dtype, order, shape, device)


def zeros_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return zeros with the shape, dtype and device of `x`."""
    if (
        device is None
        and shape is None
        and (small := directly(np.zeros_like, (x, dtype, order))) is not NotImplemented
    ):
        return small
    return _like(zeros, x, dtype, order, shape, device)


def ones_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return ones with the shape, dtype and device of `x`."""
    if (
        device is None
        and shape is None
        and (small := directly(np.ones_like, (x, dtype, order))) is not NotImplemented
    ):
        return small
    return _like(ones, x, dtype, order, shape, device)


def full_like(
    x: ArrayLike,
    /,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return `fill_value` with the shape, dtype and device of `x`."""
    if not ndim(fill_value):
        return _like(functools.partial(full, fill_value=fill_value), x, dtype, order, shape, device)
    result = _like(empty, x, dtype, order, shape, device)
    is_ours = isinstance(fill_value, Array)
    result[...] = fill_value.to_device(result.device) if is_ours else np.asarray(fill_value)
    return result


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Array:
    """Return an `N` x `M` matrix with ones on diagonal `k`, and zeros elsewhere."""
    work = count_of((N, N if M is None else M))
    if (
        device is None
        and (small := directly(np.eye, (N, M, k, dtype, order), None, work)) is not NotImplemented
    ):
        return small
    shape = as_shape((N, N if M is None else M))
    x = apply(fill.EYE, shape=shape, k=operator.index(k), dtype=as_dtype(dtype), device=device)
    return in_order(x, order)


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """Return the matrices with zeros above diagonal `k`."""
    return apply(copy_ops.TRIL, x, k=operator.index(k))


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """Return the matrices with zeros below diagonal `k`."""
    return apply(copy_ops.TRIU, x, k=operator.index(k))


def identity(n: int, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Return the `n` x `n` identity matrix."""
    return eye(n, dtype=dtype, device=device)


@composed
def diag(v: ArrayLike, k: int = 0) -> Array:
    """Return diagonal `k` of a matrix, or the matrix that has the vector `v` there."""
    v = as_array(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise Declined
    n = v.size + abs(k)
    matrix = zeros((n, n), v.dtype, device=v.device)
    matrix.reshape(-1)[k if k >= 0 else -k * n :: n + 1][: v.size] = v
    return matrix


def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """Return the matrix that has the elements of `v` on diagonal `k`. It runs on the host."""
    return by_numpy(np.diagflat, v, k)


def tri(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, *, device: str | None = None
) -> Array:
    """Return a matrix with ones on and below diagonal `k`."""
    shape = N, N if M is None else M
    if (
        all(type(n) is int for n in (*shape, k))
        and min(shape) > 0
        and may_launch(N * shape[1], device)
    ):
        return tril(ones(shape, dtype, device=device), k)
    return by_numpy(np.tri, N, M, k, dtype, device=device)
