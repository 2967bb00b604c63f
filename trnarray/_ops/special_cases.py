"""Host routes for the few functions in which the standard departs from NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.dtypes import Values, kind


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
        if not np.iscomplexobj(x):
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
    if np.result_type(x1, x2).kind not in "fV":
        return np.floor_divide(x1, x2, **options)
    infinite = [isinstance(x, int) is False and np.isinf(x) for x in (x1, x2)]
    special = np.asarray(infinite[0] | infinite[1])
    return _mended(
        np.floor_divide, (x1, x2), options, special, lambda a, b: np.floor(np.divide(a, b))
    )


def clip(x: Any, low: Any, high: Any, out: Values | None = None) -> Any:
    """NumPy's, except that bounds of the same kind as `x` never widen its dtype."""
    result = np.clip(x, low, high, out=out)
    dtype = np.asarray(x).dtype
    if out is None and result.dtype != dtype and kind(result.dtype) == kind(dtype) == "f":
        return result.astype(dtype)
    return result
