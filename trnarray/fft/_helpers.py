"""Frequencies, their order, and good lengths."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._functions.conversion import as_array, asarray
from .._functions.joining import roll


def fftfreq(
    n: int, d: float = 1.0, device: str | None = None, *, dtype: DTypeLike | None = None
) -> Array:
    """Return the frequencies of `fft` for `n` samples that are `d` apart."""
    return asarray(np.fft.fftfreq(n, float(d)), dtype, device=device)


def rfftfreq(
    n: int, d: float = 1.0, device: str | None = None, *, dtype: DTypeLike | None = None
) -> Array:
    """Return the frequencies of `rfft` for `n` samples that are `d` apart."""
    return asarray(np.fft.rfftfreq(n, float(d)), dtype, device=device)


def _shift(x: ArrayLike, axes: int | Sequence[int] | None, sign: int) -> Array:
    x = as_array(x)
    chosen = range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim, None, True)
    return roll(x, [sign * (x.shape[axis] // 2) for axis in chosen], chosen)


def fftshift(x: ArrayLike, axes: int | Sequence[int] | None = None) -> Array:
    """Move the zero frequency to the middle."""
    return _shift(x, axes, 1)


def ifftshift(x: ArrayLike, axes: int | Sequence[int] | None = None) -> Array:
    """Undo `fftshift`."""
    return _shift(x, axes, -1)


def next_fast_len(target: int, real: bool = False) -> int:
    """Return the least length from `target` up that is fast on the host and on the device.

    >>> xp.fft.next_fast_len(4099)
    4116
    """
    import scipy.fft

    return int(scipy.fft.next_fast_len(target, real))
