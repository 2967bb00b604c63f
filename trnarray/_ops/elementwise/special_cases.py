"""Host routes for the few functions in which the standard departs from NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._array.dtypes import BFLOAT16, Values, bfloat16, kind


def _beside(other: Any, x: Any) -> Any:
    """Return `x` as bfloat16 if it is a Python float and `other` is bfloat16."""
    is_narrow = type(x) is float and getattr(other, "dtype", None) is BFLOAT16
    return bfloat16(x) if is_narrow else x


def with_weak_floats(host: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a Python float from widening bfloat16, as ml_dtypes before 0.7 lets it."""

    def binary(x1: Any, x2: Any, **options: Any) -> Any:
        if (type(x1) is float or type(x2) is float) and "dtype" not in options:
            x1, x2 = _beside(x2, x1), _beside(x1, x2)
        return host(x1, x2, **options) if options else host(x1, x2)

    return binary


def where(condition: Any, x1: Any, x2: Any) -> Values:
    return np.where(condition, _beside(x2, x1), _beside(x1, x2))


def _mended(
    ufunc: np.ufunc,
    operands: tuple[Any, ...],
    options: dict[str, Any],
    special: Values,
    answer: Callable[..., Values],
) -> Any:
    """Return `ufunc(*operands, **options)`, but `answer` of the operands where `special` holds."""
    if not special.any():
        return ufunc(*operands, **options)
    where = options.pop("where", True)
    with np.errstate(all="ignore"):
        replacement = answer(*operands)
    result = np.asarray(ufunc(*operands, **{"out": None, **options}, where=~special & where))
    np.copyto(result, replacement, casting="unsafe", where=special & where)
    return result


def _complex(real: Values, imag: Values) -> Values:
    result = np.empty(np.shape(real), np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def _complex_ufunc(
    ufunc: np.ufunc, is_special: Callable[[Values], Values], answer: Callable[[Values], Values]
) -> Callable[..., Any]:
    def host(x: Any, **options: Any) -> Any:
        if not (x.dtype.kind == "c" if hasattr(x, "dtype") else np.iscomplexobj(x)):
            return ufunc(x, **options)
        return _mended(ufunc, (x,), options, np.asarray(is_special(x)), answer)

    return host


def _expm1_limit(z: Values) -> Values:
    z = np.asarray(z)
    power = np.exp(z)
    return _complex(power.real - 1, power.imag)


def _tanh_limit(z: Values) -> Values:
    z = np.asarray(z)
    return _complex(np.sign(z.real), np.copysign(np.zeros_like(z.imag), z.imag))


expm1 = _complex_ufunc(np.expm1, lambda z: ~np.isfinite(z) | (z == 0), _expm1_limit)
tanh = _complex_ufunc(np.tanh, lambda z: np.isinf(z.real), _tanh_limit)
sign = _complex_ufunc(np.sign, np.isnan, lambda z: np.full_like(z, complex(np.nan, np.nan)))


def floor_divide(x1: Any, x2: Any, **options: Any) -> Any:
    """NumPy's, except that an infinite operand gives `floor(x1 / x2)`."""
    if not any(isinstance(x, float) or np.asarray(x).dtype.kind in "fV" for x in (x1, x2)):
        return np.floor_divide(x1, x2, **options)
    infinite = [isinstance(x, int) is False and np.isinf(x) for x in (x1, x2)]
    special = np.asarray(infinite[0] | infinite[1])
    return _mended(
        np.floor_divide, (x1, x2), options, special, lambda a, b: np.floor(np.divide(a, b))
    )


def clip(x: Any, low: Any, high: Any, out: Values | None = None) -> Any:
    """NumPy's, except that bounds of the same kind as `x` never widen its dtype."""
    result = np.clip(x, _beside(x, low), _beside(x, high), out=out)
    dtype = np.asarray(x).dtype
    if out is None and result.dtype != dtype and kind(result.dtype) == kind(dtype) == "f":
        return result.astype(dtype)
    return result
