"""The short-time Fourier transform and its inverse, with torch's arguments."""

import operator
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import fft
from .._array.array import Array
from .._functions import conversion, data_types, joining, manipulation
from .._functions import reductions as statistical
from ._frames import frames, overlap_add, padded, real_dtype

PadMode = Literal["reflect", "constant", "replicate", "circular"]

_LEAST_COVER = 1e-11  # Of the squared windows' sum, relative to its largest value.


def _settings(
    name: str,
    x: ArrayLike,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: ArrayLike | None,
) -> tuple[Array, int, Array]:
    """Return the input, the hop, and the window centred in `n_fft` points."""
    n_fft = operator.index(n_fft)
    hop = max(1, n_fft // 4) if hop_length is None else operator.index(hop_length)
    length = n_fft if win_length is None else operator.index(win_length)
    if hop < 1 or not 1 <= length <= n_fft:
        raise ValueError(
            f"{name}: expected hop_length >= 1 and 1 <= win_length <= n_fft, but they are "
            f"{hop}, {length} and {n_fft}"
        )
    if window is None:
        window = np.hanning(length + 1)[:-1] if length > 1 else np.ones(1)
    x, taper = conversion.as_arrays(name, x, window)
    if taper.shape != (length,) or taper.dtype.kind == "c":
        raise ValueError(
            f"{name}: the window must be real with the shape ({length},) of win_length, "
            f"not {taper.dtype} with {taper.shape}"
        )
    dtype, before = real_dtype(x.dtype), (n_fft - length) // 2
    return (
        x,
        hop,
        padded(data_types.astype(taper, dtype, copy=False), before, n_fft - length - before),
    )


def _centred(x: Array, margin: int, mode: PadMode) -> Array:
    length = x.shape[-1]
    needed = {"constant": 0, "replicate": 1, "circular": margin, "reflect": margin + 1}
    if mode not in needed:
        raise ValueError(f"stft: pad_mode must be one of {', '.join(needed)}, not {mode!r}")
    if length < needed[mode]:
        raise ValueError(f"stft: pad_mode {mode!r} needs {needed[mode]} samples, not {length}")
    if mode == "constant" or not margin:
        return padded(x, margin, margin)
    if mode == "reflect":
        ends = [x[..., margin:0:-1], x[..., -2 : -2 - margin : -1]]
    elif mode == "circular":
        ends = [x[..., -margin:], x[..., :margin]]
    else:
        shape = (*x.shape[:-1], margin)
        ends = [manipulation.broadcast_to(end, shape) for end in (x[..., :1], x[..., -1:])]
    return joining.concat([ends[0], x, ends[1]], axis=-1)


def stft(
    x: ArrayLike,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: ArrayLike | None = None,
    center: bool = True,
    pad_mode: PadMode = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
) -> Array:
    """Return the spectra [..., frequency, frame] of frames of `n_fft` samples along the last axis.

    Frames are `hop_length` apart, by default `n_fft // 4`. The default window is a periodic Hann
    window, as in trnfft; torch's is rectangular. With `center`, frame t is centred on sample
    `t * hop_length`. Real input gives only the non-negative frequencies, unless not `onesided`.

    >>> xp.signal.stft(xp.ones(1000), 256).shape
    (129, 16)
    """
    x, hop, taper = _settings("stft", x, n_fft, hop_length, win_length, window)
    if not x.ndim:
        raise ValueError("stft: the input must have at least one axis")
    if onesided and x.dtype.kind == "c":
        raise ValueError("stft: complex input has no one-sided spectrum. Pass onesided=False.")
    x = _centred(x, n_fft // 2, pad_mode) if center else x
    if x.shape[-1] < n_fft:
        raise ValueError(f"stft: {x.shape[-1]} samples are fewer than n_fft, which is {n_fft}")
    half = x.dtype.kind != "c" if onesided is None else onesided
    spectra = (fft.rfft if half else fft.fft)(
        frames(x, n_fft, hop) * taper, norm="ortho" if normalized else "backward"
    )
    return manipulation.moveaxis(spectra, -1, -2)


def istft(
    x: ArrayLike,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: ArrayLike | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Array:
    """Return the signal whose `stft`, with the same arguments, is nearest to `x`.

    It is cut or filled with zeros to `length`. A sample that no window covers raises `ValueError`.
    """
    x, hop, taper = _settings("istft", x, n_fft, hop_length, win_length, window)
    if x.ndim < 2 or not x.shape[-1]:
        raise ValueError(f"istft: expected [..., frequency, frame] with a frame, not {x.shape}")
    half = x.shape[-2] != n_fft if onesided is None else onesided
    if x.shape[-2] != (bins := n_fft // 2 + 1 if half else n_fft):
        raise ValueError(f"istft: n_fft={n_fft} has {bins} frequencies, but the shape is {x.shape}")
    if half and return_complex:
        raise ValueError("istft: a one-sided spectrum gives a real signal, not return_complex")
    if length is not None and operator.index(length) < 1:
        raise ValueError(f"istft: length must be positive, not {length}")

    spectra = manipulation.moveaxis(x, -1, -2)
    norm: Literal["ortho", "backward"] = "ortho" if normalized else "backward"
    pieces = (fft.ifft if return_complex else fft.irfft)(spectra, n_fft, norm=norm)
    margin = n_fft // 2 if center else 0
    kept = slice(margin, (-margin or None) if length is None else margin + length)
    cover = overlap_add(manipulation.broadcast_to(taper * taper, pieces.shape[-2:]), hop)[kept]
    if cover.size and not statistical.min(cover) > _LEAST_COVER * statistical.max(cover):
        raise ValueError(
            "istft: some samples lie under no window, so they cannot be recovered. "
            "Use a shorter hop_length, center=True, or a window with no zeros at its ends."
        )
    signal = overlap_add(pieces * taper, hop)[..., kept] / cover
    return signal if length is None else padded(signal, 0, length - signal.shape[-1])
