"""`scipy.signal`'s functions that are made of Fourier transforms."""

from typing import Any

import numpy as np

from .._array.array import Array
from .._context.errors import Declined
from .._context.late import api

__all__ = ["convolve", "correlate", "fftconvolve", "hilbert", "oaconvolve"]


def fftconvolve(in1: Any, in2: Any, mode: str = "full") -> Array:
    fft = api.namespace.fft
    x, y = api.as_arrays("fftconvolve", in1, in2)
    pairs = list(zip(x.shape, y.shape, strict=True))
    if not pairs or min(map(min, pairs)) < 2 or {x.dtype.char, y.dtype.char} - set("fdFD"):
        raise Declined
    if mode == "valid" and any(n < m for n, m in pairs):
        raise Declined
    full = [n + m - 1 for n, m in pairs]
    shape = {"full": full, "same": x.shape, "valid": [n - m + 1 for n, m in pairs]}[mode]
    is_real = "c" not in (x.dtype.kind, y.dtype.kind)
    forward, inverse = (fft.rfftn, fft.irfftn) if is_real else (fft.fftn, fft.ifftn)
    lengths, axes = [fft.next_fast_len(n, is_real) for n in full], range(x.ndim)
    spectrum = forward(x, lengths, tuple(axes)) * forward(y, lengths, tuple(axes))
    starts = [(whole - n) // 2 for whole, n in zip(full, shape, strict=True)]
    middle = tuple(slice(start, start + n) for start, n in zip(starts, shape, strict=True))
    return inverse(spectrum, lengths, tuple(axes))[middle].copy()


oaconvolve = fftconvolve


def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Array:
    from scipy.signal import choose_conv_method

    x, y = api.as_arrays("convolve", in1, in2)
    if {x.dtype.char, y.dtype.char} - set("fdFD"):
        raise Declined
    if method == "auto":  # For floats, only the shapes count.
        method = choose_conv_method(
            *(np.broadcast_to(a.dtype.type(), a.shape) for a in (x, y)), mode
        )
    if method != "fft":
        raise Declined
    return fftconvolve(x, y, mode).astype(np.result_type(x.dtype, y.dtype), copy=False)


def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Array:
    return convolve(in1, api.flip(api.as_arrays("correlate", in1, in2)[1]).conj(), mode, method)


def hilbert(x: Any, N: int | None = None, axis: int = -1) -> Array:
    x = api.asarray(x)
    if x.dtype.kind == "c":
        raise Declined
    spectrum = api.namespace.fft.fft(x, N, axis)
    n = spectrum.shape[axis]
    gains = np.zeros(n, x.dtype)
    gains[: n // 2 + 1] = 1
    gains[1 : (n + 1) // 2] = 2
    shape = [1] * x.ndim
    shape[axis] = n
    return api.ascontiguousarray(api.namespace.fft.ifft(spectrum * gains.reshape(shape), axis=axis))
