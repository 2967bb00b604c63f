"""NumPy's further elementwise functions and comparisons."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._context.errors import Declined
from . import elementwise as ew
from .data_types import result_type
from .hosted import by_numpy, composed
from .numeric import _operands, _real_floats
from .reductions import all


@composed
def isposinf(x: ArrayLike) -> Array:
    """Return whether each element is positive infinity."""
    return _real_floats(x) == math.inf


@composed
def isneginf(x: ArrayLike) -> Array:
    """Return whether each element is negative infinity."""
    return _real_floats(x) == -math.inf


@composed
def isreal(x: ArrayLike) -> Array:
    """Return whether the imaginary part of each element is zero."""
    return ew.imag(x) == 0


@composed
def iscomplex(x: ArrayLike) -> Array:
    """Return whether the imaginary part of each element is not zero."""
    return ew.imag(x) != 0


@composed
def isclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Array:
    """Return where `abs(a - b) <= atol + rtol * abs(b)`."""
    x, y, rtol, atol = _operands("isclose", a, b, rtol, atol)
    if isinstance(y, Array):
        y = y.astype(result_type(y, 1.0), copy=False)
        finite: Array | bool = ew.isfinite(y)
    else:
        y = y + 0.0
        finite = bool(np.isfinite(y))
    close = ((abs(x - y) <= atol + rtol * abs(y)) & finite) | (x == y)
    return close | ((x != x) & (y != y)) if equal_nan else close


@composed
def allclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> bool:
    """Return whether `isclose` holds everywhere."""
    return bool(all(isclose(a, b, rtol, atol, equal_nan)))


@composed
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Return whether two arrays have the same shape and elements."""
    if not (isinstance(a1, Array) and isinstance(a2, Array)):
        raise Declined
    if a1.shape != a2.shape:
        return False
    return bool(all((a1 == a2) | (ew.isnan(a1) & ew.isnan(a2)) if equal_nan else a1 == a2))


def array_equiv(a1: Any, a2: Any) -> bool:
    """Return whether two arrays broadcast, and are then equal. It runs on the host."""
    return by_numpy(np.array_equiv, a1, a2)
