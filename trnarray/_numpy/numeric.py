"""NumPy's further elementwise functions and comparisons."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._api import elementwise as ew
from .._api.creation import as_array, as_arrays, full, zeros, zeros_like
from .._api.data_types import finfo, result_type
from .._api.hosted import composed
from .._api.searching import where
from .._api.statistical import all
from .._api.ufuncs import ufunc
from .._core.array import Array
from .._core.dtypes import kind
from .._core.errors import Declined
from .shapes import diagonal


def _real_floats(x: ArrayLike) -> Array:
    x = as_array(x)
    if kind(x.dtype) != "f":
        raise Declined
    return x


def _operands(name: str, *objects: Any) -> list[Any]:
    """Like `as_arrays`, but Python's numbers stay as they are, so that they widen no dtype."""
    pairs = zip(objects, as_arrays(name, *objects), strict=True)
    return [obj if type(obj) in (bool, int, float, complex) else x for obj, x in pairs]


@ufunc(np.fabs)
@composed
def fabs(x: ArrayLike, /) -> Array:
    """Return the absolute value of each real element, as a float."""
    return ew.abs(_real_floats(x))


@ufunc(np.rint)
@composed
def rint(x: ArrayLike, /) -> Array:
    """Return each element rounded to the nearest whole number, as a float."""
    return ew.round(_real_floats(x))


@ufunc(np.exp2)
@composed
def exp2(x: ArrayLike, /) -> Array:
    """Return 2 raised to each element."""
    return ew.pow(2.0, _real_floats(x))


@ufunc(np.deg2rad)
@composed
def deg2rad(x: ArrayLike, /) -> Array:
    """Convert angles from degrees to radians."""
    return _real_floats(x) * (math.pi / 180)


@ufunc(np.rad2deg)
@composed
def rad2deg(x: ArrayLike, /) -> Array:
    """Convert angles from radians to degrees."""
    return _real_floats(x) * (180 / math.pi)


def _skipping_nan(extreme: Any, x1: ArrayLike, x2: ArrayLike) -> Array:
    a, b = _operands(extreme.__name__, x1, x2)
    result = extreme(a, b)
    if kind(result.dtype) not in "fc":
        return result
    for nan, other in ((a, b), (b, a)):
        if isinstance(nan, Array) or nan != nan:
            result = where(nan != nan, other, result)
    return result[()]


@ufunc(np.fmax)
@composed
def fmax(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the larger of each pair of elements, or the one that is not NaN."""
    return _skipping_nan(ew.maximum, x1, x2)


@ufunc(np.fmin)
@composed
def fmin(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the smaller of each pair of elements, or the one that is not NaN."""
    return _skipping_nan(ew.minimum, x1, x2)


@ufunc(np.divmod)
@composed
def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """Return `x1 // x2` and `x1 % x2`."""
    if kind(result_type(*_operands("divmod", x1, x2))) == "f":  # Our `//` differs at infinity.
        raise Declined
    return ew.floor_divide(x1, x2), ew.remainder(x1, x2)


@composed
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """Return the argument of each complex element, in radians or degrees."""
    z = as_array(z)
    radians = ew.atan2(z.imag if kind(z.dtype) == "c" else 0, z.real)
    return radians * (180 / math.pi) if deg else radians


@composed
def sinc(x: ArrayLike) -> Array:
    """Return `sin(pi * x) / (pi * x)`, which is 1 at zero."""
    radians = _real_floats(x) * math.pi
    return where(radians == 0, 1, ew.sin(radians) / radians)[()]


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
def nan_to_num(
    x: ArrayLike, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """Return `x` with numbers in the place of NaN and the infinities."""
    x = _real_floats(x)
    largest = finfo(x).max
    result = where(ew.isnan(x), nan, x)
    result = where(x == math.inf, largest if posinf is None else posinf, result)
    result = where(x == -math.inf, -largest if neginf is None else neginf, result)
    return result.astype(x.dtype, copy=False)[()]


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


@composed
def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    """Evaluate at `x` the polynomial whose coefficients are `p`, the highest power first."""
    if isinstance(x, np.poly1d):
        raise Declined
    coefficients, x = as_arrays("polyval", p, x)
    result = zeros_like(x)
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


@composed
def diag(v: ArrayLike, k: int = 0) -> Array:
    """Return diagonal `k` of a matrix, or the matrix that has the vector `v` there."""
    v = as_array(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise Declined
    n = v.size + abs(k)
    matrix = zeros((n, n), v.dtype, device=v.device)
    matrix.reshape(-1)[k if k >= 0 else -k * n :: n + 1][: v.size] = v
    return matrix


@composed
def pad(
    array: ArrayLike, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Array:
    """Return the array with a border. Only a border of one constant is made on the device."""
    x, widths = as_array(array), np.asarray(pad_width)
    is_plain = mode == "constant" and not np.ndim(constant_values) and x.ndim
    if not is_plain or widths.dtype.kind != "i" or np.any(widths < 0):
        raise Declined
    sides = list(zip(np.broadcast_to(widths, (x.ndim, 2)).tolist(), x.shape, strict=True))
    result = full([sum(pair) + n for pair, n in sides], constant_values, x.dtype, device=x.device)
    result[tuple(slice(before, before + n) for (before, _), n in sides)] = x
    return result


@composed
def copyto(dst: Any, src: Any, casting: Any = "same_kind") -> None:
    """Copy `src`, broadcast, into `dst`."""
    is_ours = isinstance(dst, Array) and isinstance(src, Array)
    if not is_ours or not np.can_cast(src.dtype, dst.dtype, casting):
        raise Declined
    dst[...] = src
