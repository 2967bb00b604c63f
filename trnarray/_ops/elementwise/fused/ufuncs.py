"""The device routes of single elementwise operations."""

import math
import warnings
from typing import Any

import numpy as np

from ...._array.array import Array
from ...._array.convert import adopt
from ...._array.dtypes import DType, kind
from ...._context.errors import Declined, Invalid
from ...._context.settings import setting
from ...._schedule import routes
from . import evaluation
from .values import (
    CONSTANT_POWERS,
    Value,
    call,
    loop_dtypes,
    promoted,
    real_if_it_is,
    scalar,
    where,
)

_INT64 = np.dtype(np.int64)
_COMPARISONS = frozenset(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])


def _dtype_or_scalar(x: Any) -> Any:
    return x.dtype if isinstance(x, Array) else x


def _operands(operands: Any, dtypes: Any) -> list[Any]:
    pairs = zip(operands, dtypes, strict=False)
    return [x if isinstance(x, Array) else scalar(x, real_if_it_is(x, dtype)) for x, dtype in pairs]


def _fits(x: Any, dtype: DType) -> bool:
    if type(x) is not int or kind(dtype) not in "iu":
        return True
    return np.iinfo(dtype).min <= x <= np.iinfo(dtype).max


def _masked(mask: Value, old: Value, *arguments: Any) -> Value:
    *operands, formula, constants = arguments
    return where(mask, formula(*operands, *constants).astype(old.dtype), old)


def _applied(*arguments: Any) -> Value:
    *operands, name, dtypes = arguments
    return call(name, *operands, dtypes=dtypes)


def _power(x: Value, exponent: int, dtype: DType) -> Value:
    return x.astype(dtype) ** exponent


def run_ufunc(
    name: str, ufunc: np.ufunc, /, *operands: Any, out: Array | None = None, **options: Any
) -> Array:
    """The device route of the function that was defined as `name`, with the options of a ufunc."""
    mask = options.pop("where", True)
    if any(x is None for x in operands):
        raise Invalid("an operand is None")
    dtypes = loop_dtypes(ufunc, operands, out=None if out is None else out.dtype, **options)
    is_boolean = name.startswith("logical_") or any(
        isinstance(x, Array) and x.dtype == np.bool_ for x in operands
    )
    if is_boolean and kind(dtypes[-1]) == "b" and not all(_fits(x, _INT64) for x in operands):
        raise Invalid("an integer does not fit int64")
    if name in _COMPARISONS and not all(map(_fits, operands, dtypes)):
        # Such an integer compares with every element as an infinity does.
        beyond = [x if _fits(x, dtypes[0]) else math.inf if x > 0 else -math.inf for x in operands]
        operands, dtypes = tuple(beyond), (np.dtype(np.float32),) * 2 + dtypes[2:]
    inputs, formula, constants = _operands(operands, dtypes), _applied, (name, dtypes)
    exponent = operands[-1] if name == "pow" else None
    if isinstance(exponent, int | float) and exponent in CONSTANT_POWERS:
        inputs, formula, constants = inputs[:1], _power, (exponent, dtypes[0])  # type: ignore[assignment]
    if mask is True:
        return evaluation.evaluate(formula, *inputs, out=out, constants=constants)
    if out is None:
        raise Declined("`where` is given without `out`")
    mask = mask if isinstance(mask, Array) else adopt(np.array(mask), setting("device"))
    if mask.dtype != np.bool_:
        raise Invalid("`where` is not boolean")
    return evaluation.evaluate(_masked, mask, out, *inputs, out=out, constants=(formula, constants))


def run_astype(x: Array, *, dtype: DType, out: Array | None = None) -> Array:
    if kind(x.dtype) == "c" and kind(np.dtype(dtype)) not in "bc" and not routes.is_rehearsal():
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
    return evaluation.evaluate(Value.astype, x, out=out, constants=(np.dtype(dtype),))


def run_where(condition: Any, a: Any, b: Any) -> Array:
    dtype = promoted(_dtype_or_scalar(a), _dtype_or_scalar(b))
    return evaluation.evaluate(where, *_operands((condition, a, b), (np.dtype(bool), dtype, dtype)))


def _check_output(dtype: DType, out: Array | None) -> None:
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise Invalid("the result cannot be cast to the output")


def _clipped(x: Value, *arguments: Any) -> Value:
    *bounds, names, dtype = arguments
    for bound, name in zip(bounds, names, strict=True):
        x = call(name, bound, x)
    return x.astype(dtype)


def run_clip(x: Any, low: Any, high: Any, out: Array | None = None) -> Array:
    if not isinstance(x, Array):
        raise Declined("only the bounds are arrays")
    bounds = {
        name: bound
        for name, bound, side in (("maximum", low, -1), ("minimum", high, 1))
        if bound is not None and (_fits(bound, x.dtype) or bound * side < 0)
    }
    common = promoted(x.dtype, *map(_dtype_or_scalar, bounds.values()))
    _check_output(common, out)
    dtype = x.dtype if out is None and kind(x.dtype) == kind(common) == "f" else common
    inputs = _operands(bounds.values(), (common, common))
    return evaluation.evaluate(_clipped, x, *inputs, out=out, constants=(tuple(bounds), dtype))


def _rounded(x: Value, factor: Value, direction: int) -> Value:
    if kind(x.dtype) == "c":
        return _rounded(x.real, factor, direction).with_imag(_rounded(x.imag, factor, direction))
    if direction < 0:
        return (call("rint", x / factor) * factor).astype(x.dtype)
    if kind(x.dtype) != "f":
        return x
    return call("rint", x * factor) / factor if direction else call("rint", x)


def run_round(x: Any, *, decimals: int, out: Array | None = None) -> Array:
    if not isinstance(x, Array) or x.dtype == np.bool_ or decimals not in range(-22, 23):
        raise Declined("no kernel for this rounding")
    if decimals and out is not None and out.dtype != x.dtype:
        raise Declined("NumPy rounds in the dtype of the output")
    _check_output(x.dtype, out)
    real = np.finfo(x.dtype).dtype if kind(x.dtype) == "c" else x.dtype
    factor = scalar(10.0 ** abs(decimals), real if kind(real) == "f" else np.dtype(float))
    return evaluation.evaluate(_rounded, x, factor, out=out, constants=(int(np.sign(decimals)),))
