"""The transforms of the standard. The host route is scipy.fft."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from .._api.creation import as_array, as_shape, asarray
from .._api.manipulation import roll
from .._core.array import Array
from .._core.dispatch import apply
from .._core.dtypes import Values
from .._core.op import Op, squares

Norm = Literal["backward", "ortho", "forward"] | None


def _work(x: Any, **params: Any) -> float:
    size = getattr(x, "size", 1)
    return size * math.log2(max(2, size))


def _transform(name: str) -> Op:
    def host(x: Values, **params: Any) -> Any:
        import scipy.fft

        return getattr(scipy.fft, name)(x, **params)

    return Op(f"fft.{name}", host, work=_work, sample=squares(1))


def _lengths(values: Sequence[int] | None) -> tuple[int, ...] | None:
    return None if values is None else as_shape(values)


FFT = _transform("fft")
IFFT = _transform("ifft")
RFFT = _transform("rfft")
IRFFT = _transform("irfft")
HFFT = _transform("hfft")
IHFFT = _transform("ihfft")
FFTN = _transform("fftn")
IFFTN = _transform("ifftn")
RFFTN = _transform("rfftn")
IRFFTN = _transform("irfftn")


def fft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the discrete Fourier transform, of length `n` along `axis`."""
    return apply(FFT, x, n=n, axis=axis, norm=norm)


def ifft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the inverse of `fft`, of length `n` along `axis`."""
    return apply(IFFT, x, n=n, axis=axis, norm=norm)


def rfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the non-negative frequencies of real values, of length `n` along `axis`."""
    return apply(RFFT, x, n=n, axis=axis, norm=norm)


def irfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the inverse of `rfft`, of length `n` along `axis`."""
    return apply(IRFFT, x, n=n, axis=axis, norm=norm)


def hfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the real transform of values with Hermitian symmetry, of length `n` along `axis`."""
    return apply(HFFT, x, n=n, axis=axis, norm=norm)


def ihfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the inverse of `hfft`, of length `n` along `axis`."""
    return apply(IHFFT, x, n=n, axis=axis, norm=norm)


def fftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """Return the discrete Fourier transform over `axes`, with lengths `s`."""
    return apply(FFTN, x, s=_lengths(s), axes=_lengths(axes), norm=norm)


def ifftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """Return the inverse of `fftn` over `axes`, with lengths `s`."""
    return apply(IFFTN, x, s=_lengths(s), axes=_lengths(axes), norm=norm)


def rfftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """Return the half spectrum of real values over `axes`, with lengths `s`."""
    return apply(RFFTN, x, s=_lengths(s), axes=_lengths(axes), norm=norm)


def irfftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """Return the inverse of `rfftn` over `axes`, with lengths `s`."""
    return apply(IRFFTN, x, s=_lengths(s), axes=_lengths(axes), norm=norm)


def fftfreq(
    n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Array:
    """Return the frequencies of `fft` for `n` samples that are `d` apart."""
    return asarray(np.fft.fftfreq(n, float(d)), dtype, device=device)


def rfftfreq(
    n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Array:
    """Return the frequencies of `rfft` for `n` samples that are `d` apart."""
    return asarray(np.fft.rfftfreq(n, float(d)), dtype, device=device)


def _shift(x: ArrayLike, axes: int | Sequence[int] | None, sign: int) -> Array:
    x = as_array(x)
    chosen = range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim)
    return roll(x, [sign * (x.shape[axis] // 2) for axis in chosen], chosen)


def fftshift(x: ArrayLike, /, axes: int | Sequence[int] | None = None) -> Array:
    """Move the zero frequency to the middle."""
    return _shift(x, axes, 1)


def ifftshift(x: ArrayLike, /, axes: int | Sequence[int] | None = None) -> Array:
    """Undo `fftshift`."""
    return _shift(x, axes, -1)
