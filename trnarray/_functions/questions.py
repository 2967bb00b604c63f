"""Questions that an array's description answers, so that no data moves."""

from typing import Any

import numpy as np

from .._array.array import Array


def _description(a: Any) -> Any:
    """Return something with the dtype, shape and addresses of `a`, but maybe not its values."""
    return a._view if isinstance(a, Array) else a


def ndim(a: Any) -> int:
    """Return the number of axes."""
    return np.ndim(_description(a))


def shape(a: Any) -> tuple[int, ...]:
    """Return the length of each axis."""
    return np.shape(_description(a))


def size(a: Any, axis: Any = None) -> int:
    """Return the number of elements, in all or along `axis`."""
    return np.size(_description(a), axis)


def isscalar(element: Any) -> bool:
    """Return whether `element` is a number, such as one element or the sum of an array."""
    return element._scalar if isinstance(element, Array) else np.isscalar(element)


def iscomplexobj(x: Any) -> bool:
    """Return whether the dtype of `x` is complex."""
    return np.iscomplexobj(_description(x))


def isrealobj(x: Any) -> bool:
    """Return whether the dtype of `x` is not complex."""
    return not iscomplexobj(x)


def isfortran(a: Any) -> bool:
    """Return whether `a` is column-major and not also row-major."""
    return np.isfortran(_description(a))


def common_type(*arrays: Any) -> Any:
    """Return the floating-point type that can hold all of the arrays."""
    return np.common_type(*map(_description, arrays))


def shares_memory(a: Any, b: Any, /, max_work: Any = -1) -> bool:
    """Return whether two arrays have an element in common."""
    return np.shares_memory(_description(a), _description(b), max_work)


def may_share_memory(a: Any, b: Any, /, max_work: Any = 0) -> bool:
    """Return whether the memory that two arrays span overlaps."""
    return np.may_share_memory(_description(a), _description(b), max_work)
