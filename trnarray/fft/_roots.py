"""Roots of unity and chirps in float64, with every angle reduced in integers first."""

import numpy as np
from numpy.typing import ArrayLike

from .._array.dtypes import Values

_QUARTER_TURNS = np.array([1, 1j, -1, -1j])


def roots(numerators: ArrayLike, period: int) -> Values:
    """Return exp(2 pi i numerators / period). Quarter turns are exact."""
    eighths = 8 * (np.asarray(numerators, np.int64) % period)
    quarter = (eighths + period) // (2 * period)
    angle = (eighths - 2 * period * quarter) / period * (np.pi / 4)
    return np.asarray((np.cos(angle) + 1j * np.sin(angle)) * _QUARTER_TURNS[quarter % 4])


def outer_roots(left: ArrayLike, right: ArrayLike, period: int, sign: int) -> Values:
    """Return exp(sign 2 pi i left[:, None] right / period)."""
    return roots(sign * np.multiply.outer(np.asarray(left, np.int64), right), period)


def half_weights(n: int) -> Values:
    """Return how often each frequency of a half spectrum stands in the whole one."""
    return np.where(2 * np.arange(n // 2 + 1) % n, 2.0, 1.0)


def chirp(count: int, n: int, sign: int) -> Values:
    """Return exp(sign pi i j^2 / n) for the first `count` values of j."""
    return roots(sign * np.arange(count, dtype=np.int64) ** 2, 2 * n)


def chirp_filter(n: int, inputs: int, outputs: int, length: int, sign: int) -> Values:
    """Return the spectrum by which Bluestein's convolution of `length` points multiplies."""
    taps = np.zeros(length, np.complex128)
    taps[:outputs] = chirp(outputs, n, -sign)
    taps[length - inputs + 1 :] = chirp(inputs, n, -sign)[:0:-1]
    return np.fft.fft(taps)
