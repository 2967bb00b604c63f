"""Checks of the arguments that all transforms share."""

import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_index

from .._functions.conversion import as_shape

Norm = Literal["backward", "ortho", "forward"] | None
Lengths = int | Sequence[int] | None
Resolver = Callable[..., tuple[tuple[int, ...], tuple[int, ...]]]
"""`length_and_axis` or `lengths_and_axes`."""


def checked_norm(name: str, norm: Norm) -> Literal["backward", "ortho", "forward"]:
    """Return the name of a norm."""
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"{name}: norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    return norm or "backward"


def checked_workers(name: str, workers: int) -> int:
    """Return a count of threads. As in SciPy, -1 is one for each CPU."""
    if not operator.index(workers) or workers < -(os.cpu_count() or 1):
        raise ValueError(f"{name}: workers must be positive, or count back from -1, not {workers}")
    return workers


def _invalid_length(name: str, n: int) -> ValueError:
    return ValueError(f"{name}: invalid number of data points ({n}); 1 is the least")


def length_and_axis(
    name: str, shape: tuple[int, ...], n: Any, axis: Any, from_half: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return what `lengths_and_axes` does, for the arguments of a transform along one axis."""
    axis = normalize_axis_index(axis, len(shape), name)
    if n is None:
        n = 2 * (shape[axis] - 1) if from_half else shape[axis]
    if (n := operator.index(n)) < 1:
        raise _invalid_length(name, n)
    return (n,), (axis,)


def lengths_and_axes(
    name: str, shape: tuple[int, ...], s: Lengths, axes: Lengths, from_half: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return each transform's length and its non-negative axis.

    `from_half` says that the last of the axes holds half a spectrum.
    """
    given = None if s is None else as_shape(s)
    if axes is None:
        count = len(shape if given is None else given)
        if count > len(shape):
            raise ValueError(f"{name}: s has {count} lengths, but the shape is {shape}")
        axes = range(-count, 0)
    axes = tuple(normalize_axis_index(axis, len(shape), name) for axis in as_shape(axes))
    if given is None:
        lengths = [shape[axis] for axis in axes]
        if from_half and axes:
            lengths[-1] = 2 * (lengths[-1] - 1)
    elif len(given) != len(axes):
        raise ValueError(f"{name}: s has {len(given)} lengths, but there are {len(axes)} axes")
    else:
        lengths = [shape[axis] if n == -1 else n for n, axis in zip(given, axes, strict=True)]
    if lengths and min(lengths) < 1:
        raise _invalid_length(name, min(lengths))
    return tuple(lengths), axes
