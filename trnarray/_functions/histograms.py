"""Counting in bins."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .hosted import by_numpy


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """Return how often each integer from 0 on occurs, or the sum of its weights.

    It runs on the host.
    """
    return by_numpy(np.bincount, x, weights, minlength)


def digitize(x: ArrayLike, bins: Any, right: bool = False) -> Array:
    """Return the number of the bin in which each element lies. It runs on the host."""
    return by_numpy(np.digitize, x, bins, right)


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, ...]:
    """Return the count in each bin, and the bins' edges. It runs on the host."""
    return by_numpy(np.histogram, a, bins, range, density, weights)


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, ...]:
    """Return the count of points in each cell, and the edges along both axes.

    It runs on the host.
    """
    return by_numpy(np.histogram2d, x, y, bins, range, density, weights)


def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None
) -> Array:
    """Return the edges that `histogram` would use. It runs on the host."""
    return by_numpy(np.histogram_bin_edges, a, bins, range, weights)


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: ArrayLike | None = None,
) -> Any:
    """Return the count of points in each cell, and the edges along every axis.

    It runs on the host.
    """
    return by_numpy(np.histogramdd, sample, bins, range, density, weights)
