"""Making and converting arrays of indices."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._context.errors import Declined
from .._ops.gather.operations import FLATNONZERO
from .._schedule.dispatch import apply
from .conversion import Shape
from .hosted import by_numpy, composed, on_host
from .joining import stack
from .searching import nonzero


@composed
def argwhere(a: ArrayLike) -> Array:
    """Return a row of indices for each element that is not zero."""
    if not isinstance(a, Array) or not a.ndim:
        raise Declined
    return stack(nonzero(a)).T


def flatnonzero(a: ArrayLike) -> Array:
    """Return the flat indices of the elements that are not zero."""
    return apply(FLATNONZERO, a)


def diag_indices(n: int, ndim: int = 2, *, device: str | None = None) -> tuple[Array, ...]:
    """Return the indices of the main diagonal. It runs on the host."""
    return by_numpy(np.diag_indices, n, ndim, device=device)


def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    """Return the indices of the main diagonal of `arr`. It runs on the host."""
    return by_numpy(np.diag_indices_from, arr)


def ix_(*args: Any) -> tuple[Array, ...]:
    """Return vectors of indices, shaped to select all their combinations. It runs on the host."""
    return by_numpy(np.ix_, *args)


def mask_indices(
    n: int, mask_func: Callable[..., Any], k: int = 0, *, device: str | None = None
) -> tuple[Array, ...]:
    """Return the indices that a function such as `triu` keeps. It runs on the host."""
    return on_host(np.mask_indices, n, mask_func, k, device=device)


def ravel_multi_index(
    multi_index: Any, dims: Shape, mode: str = "raise", order: str = "C"
) -> Array:
    """Return the flat index for each tuple of indices. It runs on the host."""
    return by_numpy(np.ravel_multi_index, multi_index, dims, mode, order)


def unravel_index(indices: ArrayLike, shape: Shape, order: str = "C") -> tuple[Array, ...]:
    """Return the tuple of indices for each flat index. It runs on the host."""
    return by_numpy(np.unravel_index, indices, shape, order)


def tril_indices(
    n: int, k: int = 0, m: int | None = None, *, device: str | None = None
) -> tuple[Array, ...]:
    """Return the indices on and below diagonal `k`. It runs on the host."""
    return by_numpy(np.tril_indices, n, k, m, device=device)


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    """Return the indices of `arr` on and below diagonal `k`. It runs on the host."""
    return by_numpy(np.tril_indices_from, arr, k)


def triu_indices(
    n: int, k: int = 0, m: int | None = None, *, device: str | None = None
) -> tuple[Array, ...]:
    """Return the indices on and above diagonal `k`. It runs on the host."""
    return by_numpy(np.triu_indices, n, k, m, device=device)


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    """Return the indices of `arr` on and above diagonal `k`. It runs on the host."""
    return by_numpy(np.triu_indices_from, arr, k)
