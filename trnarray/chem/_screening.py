"""Schwarz screening of two-electron integrals: |(ij|kl)| <= sqrt((ij|ij)) sqrt((kl|kl))."""

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._context.late import api
from .._functions.conversion import as_array

_ROUNDINGS = 8  # Of the roots, their product, and the integrals themselves.


def schwarz_bounds(integrals: ArrayLike) -> Array:
    """Return q, with `q[i, j] = sqrt(|(ij|ij)|)`.

    `integrals` is the matrix of the (ij|ij), for functions or as the largest of each pair of
    shells; or else all (ij|kl), with four axes.
    """
    values = as_array(integrals)
    if values.ndim == 4 and values.shape[:2] == values.shape[2:]:
        values = values.diagonal(0, 0, 2).diagonal(0, 0, 1)
    if values.ndim != 2:
        raise ValueError(
            "schwarz_bounds: expected the integrals (ij|ij) with shape (m, n), or (ij|kl) with "
            f"shape (m, n, m, n), not {values.shape}"
        )
    return api.sqrt(abs(values))


def screen_quartets(q: ArrayLike, threshold: float = 1e-10) -> Array:
    """Return which pairs can be part of a quartet whose integral reaches `threshold`.

    A quartet may be dropped if either of its pairs is False. A weak pair is kept as long as the
    strongest one lifts it to the threshold, and a NaN in `q` keeps every pair.

    >>> xp.chem.screen_quartets(xp.asarray([[1.0, 1e-7], [1e-7, 1e-12]]), 1e-10)
    Array([[ True,  True],
           [ True, False]])
    """
    bounds = as_array(q)
    if not threshold >= 0:
        raise ValueError(f"screen_quartets: threshold must not be negative or NaN: {threshold}")
    if bounds.dtype.kind == "c":
        raise TypeError("screen_quartets: q must be real, as schwarz_bounds returns it")
    eps = api.finfo(np.float64 if bounds.dtype.kind in "biu" else bounds.dtype).eps
    bounds = bounds.astype(np.float64, copy=False)
    largest = bounds.max() if bounds.size else 0.0
    return ~(bounds * largest < threshold * (1 - _ROUNDINGS * float(eps)))
