"""Views whose elements overlap."""

from numpy.typing import ArrayLike

from .._array.array import Array
from .._functions.conversion import Shape, as_array, as_shape
from .._ops.copy import views
from .._schedule.dispatch import view

__all__ = ["sliding_window_view"]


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
