"""Cutting a signal into overlapping frames, and adding frames up again."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._array.array import Array
from .._array.dtypes import DType
from .._functions import creation, manipulation
from .._functions import reductions as statistical
from .._schedule.dispatch import view
from .._schedule.op import Op

FRAMES = Op(
    "frames",
    lambda x, length, hop: sliding_window_view(x, length, -1)[..., ::hop, :],
    scalars=False,
)


def frames(x: Array, length: int, hop: int) -> Array:
    """Return the last axis of `x` as a view [frame, length]. An incomplete frame is dropped."""
    return view(FRAMES, x, length, hop)


def real_dtype(dtype: DType) -> DType:
    """Return the real dtype of the spectrum of such values."""
    return np.finfo(np.result_type(dtype, np.complex64)).dtype


def padded(x: Array, before: int, after: int) -> Array:
    """Return `x` with zeros around its last axis."""
    if not before and not after:
        return x
    length = x.shape[-1]
    result = creation.zeros((*x.shape[:-1], before + length + after), x.dtype, device=x.device)
    result[..., before : before + length] = x
    return result


def overlap_add(x: Array, hop: int) -> Array:
    """Sum frames [frame, length] that start `hop` apart, in a fixed number of operations.

    Piece k of every frame goes to row k of a table. Reading that with rows one piece shorter
    shifts row k by k pieces, and a sum over the rows is left.
    """
    *batch, count, length = x.shape
    pieces = -(-length // hop)
    x = manipulation.reshape(padded(x, 0, pieces * hop - length), (*batch, count, pieces, hop))
    table = creation.zeros((*batch, pieces, count + pieces, hop), x.dtype, device=x.device)
    table[..., :count, :] = manipulation.moveaxis(x, -2, -3)
    row = (count + pieces - 1) * hop
    flat = manipulation.reshape(table, (*batch, pieces * (row + hop)))[..., : pieces * row]
    total = statistical.sum(manipulation.reshape(flat, (*batch, pieces, row)), axis=-2)
    return total[..., : (count - 1) * hop + length]
