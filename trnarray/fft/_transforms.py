"""The Fourier transforms, with the arguments of the standard, of NumPy and of SciPy.

`overwrite_x` only permits, so the input is never changed. `workers` bounds the host's threads.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._functions.conversion import as_array, as_arrays
from .._functions.data_types import astype
from .._functions.manipulation import axes_in_memory, permute_dims
from .._schedule.dispatch import apply
from .._schedule.op import Op
from ._arguments import (
    Lengths,
    Norm,
    Resolver,
    checked_norm,
    checked_workers,
    length_and_axis,
    lengths_and_axes,
)
from ._operations import FFTN, HFFTN, IFFTN, IHFFTN, IRFFTN, RFFTN, working_dtype


def _transform(
    name: str,
    op: Op,
    x: Any,
    resolve: Resolver,
    s: Lengths,
    axes: Lengths,
    norm: Norm,
    workers: int | None,
    out: Any,
) -> Array:
    if type(x) is not Array:
        x = as_array(x) if out is None else as_arrays(name, x, out)[0]
    s, axes = resolve(name, x.shape, s, axes, op is IRFFTN or op is HFFTN)
    if (op is RFFTN or op is IHFFTN) and x.dtype.kind == "c":
        raise TypeError(f"{name}: the input must be real, not {x.dtype}. Pass its real part.")
    norm = checked_norm(name, norm)
    if not axes and op is not FFTN and op is not IFFTN:
        raise ValueError(f"{name}: a real transform needs at least one axis")
    options = {} if workers is None else {"workers": checked_workers(name, workers)}
    if not axes:
        result = astype(x, np.result_type(working_dtype(x.dtype), np.complex64))
    elif x.ndim < 2 or (outward := axes_in_memory(x)) is None:
        result = apply(op, x, s=s, axes=axes, norm=norm, **options)
    else:  # As in NumPy, the result lies in memory as `x` does.
        axes = tuple(map(outward.index, axes))
        result = apply(op, permute_dims(x, outward), s=s, axes=axes, norm=norm, **options)
        result = permute_dims(result, [outward.index(axis) for axis in range(x.ndim)])
    return result if out is None else _written(name, result, out)


def _written(name: str, result: Array, out: Any) -> Any:
    if not isinstance(out, Array | np.ndarray):
        raise TypeError(f"{name}: out must be an array, not {type(out).__name__}")
    if out.shape != result.shape:
        raise ValueError(f"{name}: out has the shape {out.shape}, but the result {result.shape}")
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"{name}: out has the dtype {out.dtype}, which cannot hold {result.dtype}")
    out[...] = result
    return out


def fft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the discrete Fourier transform, of length `n` along `axis`.

    >>> xp.fft.fft(xp.asarray([1.0, 0.0, 1.0, 0.0])).real
    Array([2., 0., 2., 0.])
    """
    return _transform("fft", FFTN, x, length_and_axis, n, axis, norm, workers, out)


def ifft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the inverse of `fft`, of length `n` along `axis`."""
    return _transform("ifft", IFFTN, x, length_and_axis, n, axis, norm, workers, out)


def rfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the non-negative frequencies of `n` real values along `axis`."""
    return _transform("rfft", RFFTN, x, length_and_axis, n, axis, norm, workers, out)


def irfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the `n` real values that have this `rfft`. Pass `n` if it is odd."""
    return _transform("irfft", IRFFTN, x, length_and_axis, n, axis, norm, workers, out)


def hfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the real transform of `n` values with Hermitian symmetry, from their first half."""
    return _transform("hfft", HFFTN, x, length_and_axis, n, axis, norm, workers, out)


def ihfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the inverse of `hfft`, for `n` real values along `axis`."""
    return _transform("ihfft", IHFFTN, x, length_and_axis, n, axis, norm, workers, out)


def fft2(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the discrete Fourier transform over two axes, with lengths `s`."""
    return _transform("fft2", FFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def ifft2(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the inverse of `fft2`, with lengths `s`."""
    return _transform("ifft2", IFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def rfft2(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the transform of real values over two axes, the last of them halved."""
    return _transform("rfft2", RFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def irfft2(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the real values of lengths `s` that have this `rfft2`."""
    return _transform("irfft2", IRFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def hfft2(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the real transform over two axes of values with Hermitian symmetry."""
    return _transform("hfft2", HFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def ihfft2(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the inverse of `hfft2`, for real values of lengths `s`."""
    return _transform("ihfft2", IHFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def fftn(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the discrete Fourier transform over `axes`, with lengths `s`."""
    return _transform("fftn", FFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def ifftn(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the inverse of `fftn`, with lengths `s`."""
    return _transform("ifftn", IFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def rfftn(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the transform of real values over `axes`, the last of them halved."""
    return _transform("rfftn", RFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def irfftn(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the real values of lengths `s` that have this `rfftn`."""
    return _transform("irfftn", IRFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def hfftn(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the real transform over `axes` of values with Hermitian symmetry."""
    return _transform("hfftn", HFFTN, x, lengths_and_axes, s, axes, norm, workers, out)


def ihfftn(
    x: ArrayLike,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = "backward",
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    out: Any = None,
) -> Array:
    """Return the inverse of `hfftn`, for real values of lengths `s`."""
    return _transform("ihfftn", IHFFTN, x, lengths_and_axes, s, axes, norm, workers, out)
