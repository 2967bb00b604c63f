"""NumPy's further ways to make an array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._api.creation import Order, Shape, as_shape, asarray, eye
from .._api.hosted import on_host
from .._api.manipulation import expand_dims
from .._core.array import Array


def array(
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: Order = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: str | None = None,
) -> Array:
    """Return a new array of the values in `object`, with at least `ndmin` axes."""
    x = asarray(object, dtype, order, device=device, copy=copy)
    return expand_dims(x, range(ndmin - x.ndim)) if ndmin > x.ndim else x


def copy(a: ArrayLike, order: Order = "K", subok: bool = False) -> Array:
    """Return a copy of `a`."""
    return array(a, order=order)


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Return `a` row-major and with at least one axis, copying only if it is not."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Return `a` column-major and with at least one axis, copying only if it is not."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def identity(n: int, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Return the `n` x `n` identity matrix."""
    return eye(n, dtype=dtype, device=device)


def fromfunction(
    function: Callable[..., Any], shape: Shape, *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """Return `function` of the coordinates of every element."""
    return function(*on_host(np.indices, as_shape(shape), dtype), **kwargs)


class _Subscripted:
    """One of NumPy's objects that build an array from a subscript."""

    def __init__(self, name: str, doc: str) -> None:
        def build(key: Any) -> Any:
            return getattr(np, name)[key]

        build.__name__ = name
        self._build, self.__doc__ = build, doc

    def __getitem__(self, key: Any) -> Any:
        return on_host(self._build, key)


r_ = _Subscripted("r_", "Joins arrays, scalars and ranges along the first axis.")
c_ = _Subscripted("c_", "Joins arrays along the last axis, with vectors as columns.")
mgrid = _Subscripted("mgrid", "Gives the coordinates of a grid of ranges.")
ogrid = _Subscripted("ogrid", "Gives the coordinates of a grid of ranges, ready to broadcast.")


class vectorize(np.vectorize):
    """Apply a Python function to each element in turn, on the host, as `numpy.vectorize` does."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = super().__call__

        def vectorize(*args: Any, **kwargs: Any) -> Any:
            return call(*args, **kwargs)

        return on_host(vectorize, *args, **kwargs)
