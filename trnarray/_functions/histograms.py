"""Counting in bins."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._ops.count.histograms import BINCOUNT, HISTOGRAM, HISTOGRAMDD
from .._ops.count.search import DIGITIZE
from .._schedule.dispatch import apply
from .hosted import by_numpy, read


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """Return how often each integer from 0 on occurs, or the sum of its weights."""
    if isinstance(x, list | tuple):  # NumPy takes a list for integers, even an empty one.
        return by_numpy(np.bincount, x, weights, minlength)
    return apply(BINCOUNT, x, weights, minlength=read(minlength))


def digitize(x: ArrayLike, bins: Any, right: bool = False) -> Array:
    """Return the number of the bin in which each element lies."""
    return apply(DIGITIZE, x, bins, right=bool(right))


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, ...]:
    """Return the count in each bin, and the bins' edges."""
    return apply(HISTOGRAM, a, weights, bins=read(bins), range=read(range), density=bool(density))


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, ...]:
    """Return the count of points in each cell, and the edges along both axes."""
    if not all(isinstance(axis, Array) and axis.ndim == 1 for axis in (x, y)):
        return by_numpy(np.histogram2d, x, y, bins, range, density, weights)
    if np.shape(x) != np.shape(y):
        raise ValueError("histogram2d: x and y must have the same length.")
    points: Any = [x, y]
    are_edges = hasattr(bins := read(bins), "__len__") and len(bins) not in (1, 2)
    counts, edges = histogramdd(points, [bins] * 2 if are_edges else bins, range, density, weights)
    return counts, *edges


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
    """Return the count of points in each cell, and the edges along every axis."""
    axes: Any = sample
    if isinstance(sample, Array):
        axes = list(sample.T) if sample.ndim == 2 else [sample]
    are_vectors = isinstance(axes, list | tuple) and all(
        isinstance(axis, Array) and axis.ndim == 1 for axis in axes
    )
    if not are_vectors or not axes:
        return by_numpy(np.histogramdd, sample, bins, range, density, weights)
    counts, *edges = apply(
        HISTOGRAMDD, *axes, weights, bins=read(bins), range=read(range), density=bool(density)
    )
    return counts, edges
