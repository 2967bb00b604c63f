"""Views whose elements overlap."""

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import ArrayLike

from .._array.array import Array
from .._functions.conversion import Shape, as_array, as_shape, asarray
from .._functions.foreign import publish
from .._ops.copy import views
from .._schedule.dispatch import view
from .._schedule.op import Op

__all__ = ["as_strided", "sliding_window_view"]


_STRIDED = Op("as_strided", np.lib.stride_tricks.as_strided, scalars=False)


def as_strided(
    x: ArrayLike,
    shape: Shape | None = None,
    strides: Shape | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    """Return a view with any shape and strides in bytes. It must stay within the array's memory."""
    if not isinstance(x, Array):  # The view may reach beyond `x`, into its base.
        return asarray(_STRIDED.host(x, shape, strides, False, writeable))
    shape, strides = (None if n is None else as_shape(n) for n in (shape, strides))
    x = asarray(x)
    result = view(_STRIDED, x, shape, strides, False, writeable)
    (low, high), (first, end) = byte_bounds(result._view), byte_bounds(x._storage.host)
    if not result.size or first <= low <= high <= end:
        return result
    raise ValueError(
        f"as_strided: the shape {result.shape} and strides {result.strides} "
        "reach beyond the array's memory"
    )


def sliding_window_view(
    x: ArrayLike,
    window_shape: Shape,
    axis: Shape | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """Return a view of every window of `window_shape`, with the axes of a window last."""
    axes = None if axis is None else as_shape(axis)
    return view(views.WINDOWS, as_array(x), as_shape(window_shape), axes, writeable)


publish(globals(), "numpy.lib.stride_tricks")
