"""Welch's estimate of a power spectrum, with SciPy's arguments."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from .. import fft
from .._array.array import Array
from .._array.dtypes import Values
from .._functions import conversion, creation, data_types, manipulation, searching, sorting
from .._functions import reductions as statistical
from ._frames import frames, real_dtype

Detrend = Literal["constant", "linear", False] | Callable[[Array], Array] | None

_DEFAULT_SEGMENT = 256


def _window(window: Any, nperseg: int | None, samples: int) -> Values:
    if not isinstance(window, str | tuple):
        values = np.asarray(window, np.float64)
        if values.ndim != 1 or nperseg not in (None, len(values)) or len(values) > samples:
            raise ValueError(
                f"welch: a window of shape {values.shape} does not fit nperseg={nperseg} "
                f"and {samples} samples"
            )
        return values
    from scipy.signal import get_window

    length = _DEFAULT_SEGMENT if nperseg is None else int(nperseg)
    if length < 1:
        raise ValueError(f"welch: nperseg must be positive, not {nperseg}")
    if length > samples:
        message = f"welch: nperseg={length} is greater than the {samples} samples; using {samples}"
        warnings.warn(message, stacklevel=3)
    return np.asarray(get_window(window, min(length, samples)))


def _detrended(segments: Array, detrend: Detrend) -> Array:
    if callable(detrend):
        return detrend(segments)
    if not detrend:
        return segments
    if detrend not in ("constant", "linear"):
        raise ValueError(f"welch: detrend must be 'constant', 'linear' or False, not {detrend!r}")
    segments, length = segments - statistical.mean(segments, -1, keepdims=True), segments.shape[-1]
    if detrend == "constant" or length == 1:
        return segments
    times = np.arange(length) - (length - 1) / 2
    ramp = (times / np.linalg.norm(times)).astype(real_dtype(segments.dtype))
    return segments - statistical.sum(segments * ramp, -1, keepdims=True) * ramp


def _median(power: Array) -> Array:
    """Return the median over segments, divided by its bias for chi-squared values."""
    count, ordered = power.shape[-2], sorting.sort(power, axis=-2)
    even = 2 * np.arange(1, (count - 1) // 2 + 1)
    bias = 1 + float(np.sum(1 / (even + 1) - 1 / even))
    middle = (ordered[..., (count - 1) // 2, :] + ordered[..., count // 2, :]) / (2 * bias)
    last = ordered[..., -1, :]
    return searching.where(last != last, last, middle)


def welch(
    x: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: Literal["density", "spectrum"] = "density",
    axis: int = -1,
    average: Literal["mean", "median"] = "mean",
) -> tuple[Array, Array]:
    """Return frequencies, and the power at each averaged over segments of `x` along `axis`.

    >>> f, power = xp.signal.welch(xp.sin(0.5 * xp.pi * xp.arange(1024.0)), fs=8.0)
    >>> float(f[xp.argmax(power)])
    2.0
    """
    x = conversion.as_array(x)
    axis = normalize_axis_index(axis, x.ndim, "welch")
    if scaling not in ("density", "spectrum"):
        raise ValueError(f"welch: scaling must be 'density' or 'spectrum', not {scaling!r}")
    if average not in ("mean", "median"):
        raise ValueError(f"welch: average must be 'mean' or 'median', not {average!r}")
    if not fs > 0:
        raise ValueError(f"welch: fs must be positive, not {fs}")
    if not x.size:
        return creation.empty(x.shape, device=x.device), creation.empty(x.shape, device=x.device)
    taper = _window(window, nperseg, x.shape[axis])
    length = len(taper)
    overlap = length // 2 if noverlap is None else int(noverlap)
    n = length if nfft is None else int(nfft)
    if not overlap < length <= n:
        raise ValueError(
            f"welch: expected noverlap < nperseg <= nfft, but they are {overlap}, {length} and {n}"
        )

    dtype, half = real_dtype(x.dtype), return_onesided and x.dtype.kind != "c"
    x = x if x.dtype.kind == "c" else data_types.astype(x, dtype, copy=False)
    segments = _detrended(
        frames(manipulation.moveaxis(x, axis, -1), length, length - overlap), detrend
    )
    # Scaling before squaring keeps the range of the result.
    gain = np.sqrt(float(fs) * np.sum(taper**2)) if scaling == "density" else abs(taper.sum())
    spectra = (fft.rfft if half else fft.fft)(segments * (taper / gain).astype(dtype), n)
    power = spectra.real * spectra.real + spectra.imag * spectra.imag
    power = statistical.mean(power, -2) if average == "mean" else _median(power)
    if half:
        power = power * np.where(2 * np.arange(n // 2 + 1) % n, 2, 1).astype(dtype)
    frequencies = (fft.rfftfreq if half else fft.fftfreq)(n, 1 / fs, device=x.device)
    return frequencies, manipulation.moveaxis(power, -1, axis)
