"""Give a kernel's result the memory order of NumPy's, on which views and sharing depend."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import Values
from .op import Op
from .outline import are_row_major

Axes = tuple[int, ...]


def _corner(values: Values) -> Values:
    key: Any = *[slice(2)] * values.ndim, ...
    return values[key]


def result_axes(op: Op, operands: Sequence[Any], params: Mapping[str, Any]) -> Axes | None:
    """Return the axes of NumPy's result from the outermost in, or None if it is row-major."""
    if op.order is None or are_row_major(operands):
        return None
    views = [x._view for x in operands if isinstance(x, Array)]
    try:
        if op.order == "ufunc":
            dtypes = [*[None] * len(views), np.uint8]
            flags: Any = ["zerosize_ok"]
            model = np.nditer([*map(_corner, views), None], flags, op_dtypes=dtypes).operands[-1]
        else:
            corners = [
                np.zeros_like(_corner(x._view)) if isinstance(x, Array) else x for x in operands
            ]
            with warnings.catch_warnings(action="ignore"):
                model = np.asarray(op.host(*corners, **params))
    except (TypeError, ValueError):  # The route will find the call in error too.
        return None
    if model.flags.c_contiguous:
        return None
    return tuple(sorted(range(model.ndim), key=lambda axis: -abs(model.strides[axis])))


def turned(x: Any, axes: Axes) -> Any:
    """Return a view of an operand with its axes in that order, after broadcasting's new ones."""
    if not isinstance(x, Array) or not x.ndim:
        return x
    return Array._make(x._view[(None,) * (len(axes) - x.ndim)].transpose(axes), x._storage, False)


def turned_back(x: Array, axes: Axes) -> Array:
    """Undo `turned`."""
    return turned(x, tuple(map(axes.index, range(len(axes)))))
