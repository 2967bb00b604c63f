"""Elementwise operations as terms of a formula, and their device routes when they stand alone."""

import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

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


class Term(NamedTuple):
    """`formula(*inputs, *constants)`. An operand that has a dtype is an input as it is.

    `sources` gives the operand from which each input comes, or None if it comes from none.
    """

    formula: Callable[..., Value]
    inputs: Sequence[Any]
    sources: Sequence[int | None]
    constants: tuple[Hashable, ...] = ()

    def evaluate(self, out: Array | None = None) -> Array:
        return evaluation.evaluate(self.formula, *self.inputs, out=out, constants=self.constants)


def _is_typed(x: Any) -> bool:
    return hasattr(x, "dtype")


def _dtype_or_scalar(x: Any) -> Any:
    return x.dtype if _is_typed(x) else x


def _operands(operands: Any, dtypes: Any) -> list[Any]:
    pairs = zip(operands, dtypes, strict=False)
    return [x if _is_typed(x) else scalar(x, real_if_it_is(x, dtype)) for x, dtype in pairs]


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


def ufunc_term(
    name: str, ufunc: np.ufunc, /, *operands: Any, out: Array | None = None, **options: Any
) -> Term:
    """Return the term of the function that was defined as `name`, with the options of a ufunc."""
    if any(x is None for x in operands):
        raise Invalid("an operand is None")
    dtypes = loop_dtypes(ufunc, operands, out=None if out is None else out.dtype, **options)
    is_boolean = name.startswith("logical_") or any(
        _is_typed(x) and x.dtype == np.bool_ for x in operands
    )
    if is_boolean and kind(dtypes[-1]) == "b" and not all(_fits(x, _INT64) for x in operands):
        raise Invalid("an integer does not fit int64")
    sources: list[int | None] = list(range(len(operands)))
    if name in _COMPARISONS and not all(map(_fits, operands, dtypes)):
        # Such an integer compares with every element as an infinity does.
        beyond = [x if _fits(x, dtypes[0]) else math.inf if x > 0 else -math.inf for x in operands]
        sources = [at if x is operands[at] else None for at, x in enumerate(beyond)]
        operands, dtypes = tuple(beyond), (np.dtype(np.float32),) * 2 + dtypes[2:]
    inputs = _operands(operands, dtypes)
    exponent = operands[-1] if name == "pow" else None
    if isinstance(exponent, int | float) and exponent in CONSTANT_POWERS:
        return Term(_power, inputs[:1], [0], (exponent, dtypes[0]))
    return Term(_applied, inputs, sources, (name, dtypes))


def run_ufunc(
    name: str, ufunc: np.ufunc, /, *operands: Any, out: Array | None = None, **options: Any
) -> Array:
    mask = options.pop("where", True)
    term = ufunc_term(name, ufunc, *operands, out=out, **options)
    if mask is True:
        return term.evaluate(out)
    if out is None:
        raise Declined("`where` is given without `out`")
    mask = mask if isinstance(mask, Array) else adopt(np.array(mask), setting("device"))
    if mask.dtype != np.bool_:
        raise Invalid("`where` is not boolean")
    constants = term.formula, term.constants
    return evaluation.evaluate(_masked, mask, out, *term.inputs, out=out, constants=constants)


def astype_term(x: Any, *, dtype: DType) -> Term:
    return Term(Value.astype, [x], [0], (np.dtype(dtype),))


def run_astype(x: Array, *, dtype: DType, out: Array | None = None) -> Array:
    if kind(x.dtype) == "c" and kind(np.dtype(dtype)) not in "bc" and not routes.is_rehearsal():
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
    return astype_term(x, dtype=dtype).evaluate(out)


def where_term(condition: Any, a: Any, b: Any) -> Term:
    dtype = promoted(_dtype_or_scalar(a), _dtype_or_scalar(b))
    return Term(where, _operands((condition, a, b), (np.dtype(bool), dtype, dtype)), range(3))


def run_where(condition: Any, a: Any, b: Any) -> Array:
    return where_term(condition, a, b).evaluate()


def _check_output(dtype: DType, out: Array | None) -> None:
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise Invalid("the result cannot be cast to the output")


def _clipped(x: Value, *arguments: Any) -> Value:
    *bounds, names, dtype = arguments
    for bound, name in zip(bounds, names, strict=True):
        x = call(name, bound, x)
    return x.astype(dtype)


def clip_term(x: Any, low: Any, high: Any, out: Array | None = None) -> Term:
    if not _is_typed(x):
        raise Declined("only the bounds are arrays")
    bounds = {
        (at, name): bound
        for at, name, bound, side in ((1, "maximum", low, -1), (2, "minimum", high, 1))
        if bound is not None and (_fits(bound, x.dtype) or bound * side < 0)
    }
    common = promoted(x.dtype, *map(_dtype_or_scalar, bounds.values()))
    _check_output(common, out)
    dtype = x.dtype if out is None and kind(x.dtype) == kind(common) == "f" else common
    inputs = [x, *_operands(bounds.values(), (common, common))]
    names = tuple(name for _, name in bounds)
    return Term(_clipped, inputs, [0, *(at for at, _ in bounds)], (names, dtype))


def run_clip(x: Any, low: Any, high: Any, out: Array | None = None) -> Array:
    return clip_term(x, low, high, out).evaluate(out)


def _rounded(x: Value, factor: Value, direction: int) -> Value:
    if kind(x.dtype) == "c":
        return _rounded(x.real, factor, direction).with_imag(_rounded(x.imag, factor, direction))
    if direction < 0:
        return (call("rint", x / factor) * factor).astype(x.dtype)
    if kind(x.dtype) != "f":
        return x
    return call("rint", x * factor) / factor if direction else call("rint", x)


def round_term(x: Any, *, decimals: int, out: Array | None = None) -> Term:
    if not _is_typed(x) or x.dtype == np.bool_ or decimals not in range(-22, 23):
        raise Declined("no kernel for this rounding")
    if decimals and out is not None and out.dtype != x.dtype:
        raise Declined("NumPy rounds in the dtype of the output")
    _check_output(x.dtype, out)
    real = np.finfo(x.dtype).dtype if kind(x.dtype) == "c" else x.dtype
    factor = scalar(10.0 ** abs(decimals), real if kind(real) == "f" else np.dtype(float))
    return Term(_rounded, [x, factor], [0, None], (int(np.sign(decimals)),))


def run_round(x: Any, *, decimals: int, out: Array | None = None) -> Array:
    return round_term(x, decimals=decimals, out=out).evaluate(out)
