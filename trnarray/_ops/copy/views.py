"""Views. They change only how a storage is addressed, so they have no routes."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._array.dtypes import Values
from ..._schedule.op import Op


def _view(name: str, function: Callable[..., Values]) -> Op:
    return Op(name, function, scalars=False)


INDEX = _view("basic indexing", np.ndarray.__getitem__)
RESHAPE = _view("reshape", lambda x, shape: x.reshape(shape, copy=False))
PERMUTE_DIMS = _view("permute_dims", np.ndarray.transpose)
MOVEAXIS = _view("moveaxis", np.moveaxis)
EXPAND_DIMS = _view("expand_dims", np.expand_dims)
SQUEEZE = _view("squeeze", np.ndarray.squeeze)
BROADCAST_TO = _view("broadcast_to", np.broadcast_to)
FLIP = _view("flip", lambda x, axis: np.flip(x, axis) if x.ndim or axis else x[...])
DIAGONAL = _view("diagonal", np.ndarray.diagonal)
REINTERPRET = _view("view as another dtype", np.ndarray.view)
WINDOWS = _view(
    "sliding_window_view",
    lambda x, shape, axis, writeable: sliding_window_view(x, shape, axis, writeable=writeable),
)
REAL = _view("real", lambda x: x.real)
IMAG = _view("imag", lambda x: x.imag)
