"""What both decompositions need."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import linalg
from .._array.array import Array
from .._array.dtypes import kind
from .._einsum import einsum
from .._functions.conversion import as_array, asarray
from .._functions.elementwise import abs, conj
from .._functions.reductions import max


class ConvergenceWarning(RuntimeWarning):
    """A decomposition was still improving when it reached `max_iter`."""

    __module__ = "trnarray.tensor"


def prepared(name: str, x: ArrayLike, max_iter: int) -> tuple[Array, float]:
    """Return `x` in floating point, and a factor taken out so that squares cannot overflow."""
    x = as_array(x)
    if x.ndim < 2 or not x.size:
        raise ValueError(f"{name}: needs at least 2 axes and no empty one, not the shape {x.shape}")
    if max_iter < 1:
        raise ValueError(f"{name}: max_iter must be at least 1, not {max_iter}")
    if kind(x.dtype) in "biu" or x.itemsize == 2:
        x = asarray(x, np.float32 if kind(x.dtype) == "f" else np.float64)
    largest = float(max(abs(x)))
    if not math.isfinite(largest):
        raise ValueError(f"{name}: the tensor holds NaN or infinity")
    if not largest or 2.0**-20 < largest < 2.0**20:
        return x, 1.0
    return x / largest, largest


def tolerance(tol: float | None, x: Array) -> float:
    """Return `tol`, or its default: the smallest change in the relative error that counts."""
    return (1e-8 if np.finfo(x.dtype).bits > 32 else 1e-5) if tol is None else tol


def warn_unconverged(name: str, max_iter: int, error: float) -> None:
    """Warn the caller of the public function `name`."""
    warnings.warn(
        f"{name} did not converge in {max_iter} iterations; the relative error is {error:.3g}. "
        "Raise max_iter or tol.",
        ConvergenceWarning,
        stacklevel=3,
    )


def conjugated(x: Array) -> Array:
    """Return the conjugate, without a copy if `x` is real."""
    return conj(x) if x.dtype.kind == "c" else x


def multiplied(x: Array, matrices: Sequence[Array | None]) -> Array:
    """Return `x` with each axis contracted with the rows of its matrix, where it has one."""
    output = [axis if m is None else x.ndim + axis for axis, m in enumerate(matrices)]
    pairs = [(m, [axis, x.ndim + axis]) for axis, m in enumerate(matrices) if m is not None]
    return einsum(x, range(x.ndim), *(item for pair in pairs for item in pair), output)


def leading_vectors(x: Array, axis: int, count: int) -> Array:
    """Return up to `count` orthonormal columns that best span the fibres of `x` along `axis`."""
    if x.shape[axis] ** 2 > x.size:  # The Gram matrix would be larger than the tensor.
        return left_singular_vectors(x, axis, min(count, x.size // x.shape[axis]))
    labels = list(range(x.ndim))
    others = [x.ndim if at == axis else at for at in labels]
    gram = einsum(x, labels, conjugated(x), others, [axis, x.ndim])
    return asarray(linalg.eigh(gram).eigenvectors[:, ::-1][:, :count], copy=True)


def left_singular_vectors(x: Array, axis: int, count: int) -> Array:
    """Return exactly `count` such columns, to full accuracy."""
    unfolded = x.swapaxes(0, axis).reshape(x.shape[axis], -1)
    return linalg.svd(unfolded, full_matrices=unfolded.shape[1] < count)[0][:, :count]
