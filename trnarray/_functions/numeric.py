"""NumPy's elementwise functions that take several operations, or the host."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.dtypes import kind
from .._context.errors import Declined
from . import elementwise as ew
from .conversion import as_array, as_arrays
from .data_types import finfo, result_type
from .hosted import by_numpy, composed
from .searching import where
from .ufuncs import ufunc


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


def i0(x: ArrayLike) -> Array:
    """Return the modified Bessel function of the first kind and order 0. It runs on the host."""
    return by_numpy(np.i0, x)


@ufunc(np.bitwise_count)
def bitwise_count(x: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return the number of ones in the magnitude of each integer. It runs on the host."""
    return by_numpy(np.bitwise_count, x, *out, **options)


@ufunc(np.cbrt)
def cbrt(x: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return the cube root of each element. It runs on the host."""
    return by_numpy(np.cbrt, x, *out, **options)


@ufunc(np.float_power)
def float_power(x1: ArrayLike, x2: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return `x1 ** x2`, in float64 or wider. It runs on the host."""
    return by_numpy(np.float_power, x1, x2, *out, **options)


@ufunc(np.fmod)
def fmod(x1: ArrayLike, x2: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return the remainder that has the sign of `x1`. It runs on the host."""
    return by_numpy(np.fmod, x1, x2, *out, **options)


@ufunc(np.frexp)
def frexp(x: ArrayLike, /, *out: Any, **options: Any) -> tuple[Array, ...]:
    """Return the fraction and the power of two of each element. It runs on the host."""
    return by_numpy(np.frexp, x, *out, **options)


@ufunc(np.gcd)
def gcd(x1: ArrayLike, x2: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return the greatest common divisor of each pair. It runs on the host."""
    return by_numpy(np.gcd, x1, x2, *out, **options)


@ufunc(np.lcm)
def lcm(x1: ArrayLike, x2: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return the least common multiple of each pair. It runs on the host."""
    return by_numpy(np.lcm, x1, x2, *out, **options)


@ufunc(np.heaviside)
def heaviside(x1: ArrayLike, x2: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return 0 below zero, `x2` at zero, and 1 above. It runs on the host."""
    return by_numpy(np.heaviside, x1, x2, *out, **options)


@ufunc(np.ldexp)
def ldexp(x1: ArrayLike, x2: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return `x1 * 2**x2`. It runs on the host."""
    return by_numpy(np.ldexp, x1, x2, *out, **options)


@ufunc(np.logaddexp2)
def logaddexp2(x1: ArrayLike, x2: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return `log2(2**x1 + 2**x2)`. It runs on the host."""
    return by_numpy(np.logaddexp2, x1, x2, *out, **options)


@ufunc(np.modf)
def modf(x: ArrayLike, /, *out: Any, **options: Any) -> tuple[Array, ...]:
    """Return the fractional and the whole part of each element. It runs on the host."""
    return by_numpy(np.modf, x, *out, **options)


@ufunc(np.spacing)
def spacing(x: ArrayLike, /, *out: Any, **options: Any) -> Array:
    """Return the distance from each element to the next float. It runs on the host."""
    return by_numpy(np.spacing, x, *out, **options)
