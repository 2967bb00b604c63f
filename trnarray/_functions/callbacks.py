"""Functions that call the user's function for each part of an array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .hosted import on_host


def _vectorized(call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return call(*args, **kwargs)


_vectorized.__name__ = "vectorize"


class vectorize(np.vectorize):
    """Apply a Python function to each element in turn, on the host, as `numpy.vectorize` does."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return on_host(_vectorized, super().__call__, args, kwargs)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Return `func1d` of each line along `axis`. It runs on the host."""
    return on_host(np.apply_along_axis, func1d, axis, arr, *args, **kwargs)


def apply_over_axes(func: Callable[..., Any], a: ArrayLike, axes: Any) -> Array:
    """Apply a reduction over each of `axes` in turn. It runs on the host."""
    return on_host(np.apply_over_axes, func, a, axes)


def piecewise(x: ArrayLike, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    """Return, for each element, the function of the condition that holds. It runs on the host."""
    return on_host(np.piecewise, x, condlist, funclist, *args, **kw)
