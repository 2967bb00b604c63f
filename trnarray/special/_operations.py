"""The special functions that have kernels."""

import functools
import inspect
from typing import Any, Unpack

import scipy.special
from numpy.typing import ArrayLike

from .._array.array import Array
from .._functions.elementwise import Options
from .._ops.elementwise import fused
from .._ops.elementwise.fused.functions import define, inexact
from .._schedule.dispatch import apply
from .._schedule.op import Op, broadcast_elements, squares
from . import _doubles, _singles


def _op(name: str) -> Op:
    ufunc = inspect.unwrap(getattr(scipy.special, name))  # SCIPY_ARRAY_API=1 wraps it.
    define(name, ufunc, float32=getattr(_singles, name), float64=inexact(getattr(_doubles, name)))
    device = functools.partial(fused.run_ufunc, name, ufunc)
    return Op(
        f"special.{name}",
        ufunc,
        device,
        broadcast_elements,
        sample=squares(ufunc.nin),
        is_elementwise=True,
        order="ufunc",
        numbers_are_data=True,
    )


ERF = _op("erf")
ERFC = _op("erfc")
NDTR = _op("ndtr")
NDTRI = _op("ndtri")
EXPIT = _op("expit")
LOGIT = _op("logit")
XLOGY = _op("xlogy")


def erf(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the error function of each element."""
    return apply(ERF, x, out=out, **options)


def erfc(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `1 - erf(x)`, accurate also where that is tiny."""
    return apply(ERFC, x, out=out, **options)


def ndtr(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the distribution function of the standard normal distribution."""
    return apply(NDTR, x, out=out, **options)


def ndtri(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the inverse of `ndtr`."""
    return apply(NDTRI, x, out=out, **options)


def expit(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return the logistic function, `1 / (1 + exp(-x))`."""
    return apply(EXPIT, x, out=out, **options)


def logit(x: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `log(x / (1 - x))`, the inverse of `expit`."""
    return apply(LOGIT, x, out=out, **options)


def xlogy(x: ArrayLike, y: ArrayLike, /, out: Any = None, **options: Unpack[Options]) -> Array:
    """Return `x * log(y)`, but 0 where `x` is 0."""
    return apply(XLOGY, x, y, out=out, **options)
