"""Checks of the arguments that all transforms share."""

import operator
import os
from collections.abc import Sequence
from typing import Literal

from numpy.lib.array_utils import normalize_axis_index

from .._api.creation import as_shape

Norm = Literal["backward", "ortho", "forward"] | None
Lengths = int | Sequence[int] | None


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


def lengths_and_axes(
    name: str, shape: tuple[int, ...], s: Lengths, axes: Lengths, from_half: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return each transform's length and its non-negative axis.

    `from_half` says that the last of the axes holds half a spectrum.
    """
    is_usual = s is None and type(axes) is tuple and axes == (-1,)
    if is_usual and shape and shape[-1] and not from_half:
        return shape[-1:], (len(shape) - 1,)
    given = None if s is None else as_shape(s)
    if axes is None:
        count = len(shape if given is None else given)
        if count > len(shape):
            raise ValueError(f"{name}: s has {count} lengths, but the shape is {shape}")
        axes = range(-count, 0)
    listed = axes if isinstance(axes, tuple) else as_shape(axes)
    axes = tuple([normalize_axis_index(operator.index(a), len(shape), name) for a in listed])
    if given is None:
        lengths = [shape[axis] for axis in axes]
        if from_half and axes:
            lengths[-1] = 2 * (lengths[-1] - 1)
    elif len(given) != len(axes):
        raise ValueError(f"{name}: s has {len(given)} lengths, but there are {len(axes)} axes")
    else:
        whole = -1 if name.endswith(("2", "n")) else None  # Only `s` takes -1 for a whole axis.
        lengths = [shape[axis] if n == whole else n for n, axis in zip(given, axes, strict=True)]
    if lengths and min(lengths) < 1:
        raise ValueError(f"{name}: invalid number of data points ({min(lengths)}); 1 is the least")
    return tuple(lengths), axes
