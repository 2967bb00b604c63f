"""Windows, convolution and interpolation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._ops.count.search import INTERP
from .._schedule.dispatch import apply
from .hosted import by_numpy


def bartlett(M: int, *, device: str | None = None) -> Array:
    """Return the triangular window of `M` points. It runs on the host."""
    return by_numpy(np.bartlett, M, device=device)


def blackman(M: int, *, device: str | None = None) -> Array:
    """Return Blackman's window of `M` points. It runs on the host."""
    return by_numpy(np.blackman, M, device=device)


def hamming(M: int, *, device: str | None = None) -> Array:
    """Return Hamming's window of `M` points. It runs on the host."""
    return by_numpy(np.hamming, M, device=device)


def hanning(M: int, *, device: str | None = None) -> Array:
    """Return von Hann's window of `M` points. It runs on the host."""
    return by_numpy(np.hanning, M, device=device)


def kaiser(M: int, beta: float, *, device: str | None = None) -> Array:
    """Return Kaiser's window of `M` points. It runs on the host."""
    return by_numpy(np.kaiser, M, beta, device=device)


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Array:
    """Return the convolution of two vectors. It runs on the host."""
    return by_numpy(np.convolve, a, v, mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Array:
    """Return the cross-correlation of two vectors. It runs on the host."""
    return by_numpy(np.correlate, a, v, mode)


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: ArrayLike | None = None,
) -> Array:
    """Return the values at `x` of the straight lines through the points (`xp`, `fp`).

    With a `period`, it runs on the host.
    """
    if period is not None:
        return by_numpy(np.interp, x, xp, fp, left, right, period)
    return apply(INTERP, x, xp, fp, left, right)


def unwrap(
    p: Any, discont: ArrayLike | None = None, axis: int = -1, *, period: ArrayLike = 2 * np.pi
) -> Array:
    """Return angles with their jumps of a whole period taken out. It runs on the host."""
    return by_numpy(np.unwrap, p, discont, axis, period=period)
