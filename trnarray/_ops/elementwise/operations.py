"""Elementwise operations."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._array.dtypes import DType, Values
from ..._schedule.op import Op, broadcast_elements, squares
from . import fused, special_cases

UFUNCS: dict[Op, np.ufunc] = {}
"""The NumPy ufunc whose promotion and options each operation has."""


def _route(name: str, *first: Any) -> Callable[..., Any]:
    """Return a device route of `fused`, which is not loaded until it is called."""
    return lambda *operands, **params: getattr(fused, name)(*first, *operands, **params)


def _term(name: str, *first: Any) -> Callable[..., Any]:
    def term(*operands: Any, **params: Any) -> Any:
        module = importlib.import_module(".fused.ufuncs", __package__)
        return getattr(module, name)(*first, *operands, **params)

    return term


def _ufunc(name: str, ufunc: np.ufunc, host: Callable[..., Any] | None = None) -> Op:
    device = _route("run_ufunc", name, ufunc)
    plain = host or ufunc
    op = Op(
        name,
        special_cases.with_weak_floats(plain) if ufunc.nin == 2 else plain,
        device,
        broadcast_elements,
        sample=squares(ufunc.nin),
        is_elementwise=True,
        order="ufunc",
        numbers_are_data=name != "pow",
        term=_term("ufunc_term", name, ufunc),
        on_small=plain,
    )
    UFUNCS[op] = ufunc
    return op


def _astype(x: Values, *, dtype: DType, out: Values | None = None) -> Values:
    if out is None:
        return x.astype(dtype)
    out[...] = x if dtype == out.dtype else x.astype(dtype)
    return out


ABS = _ufunc("abs", np.absolute)
ACOS = _ufunc("acos", np.arccos)
ACOSH = _ufunc("acosh", np.arccosh)
ADD = _ufunc("add", np.add)
ASIN = _ufunc("asin", np.arcsin)
ASINH = _ufunc("asinh", np.arcsinh)
ATAN = _ufunc("atan", np.arctan)
ATAN2 = _ufunc("atan2", np.arctan2)
ATANH = _ufunc("atanh", np.arctanh)
BITWISE_AND = _ufunc("bitwise_and", np.bitwise_and)
BITWISE_INVERT = _ufunc("bitwise_invert", np.invert)
BITWISE_LEFT_SHIFT = _ufunc("bitwise_left_shift", np.left_shift)
BITWISE_OR = _ufunc("bitwise_or", np.bitwise_or)
BITWISE_RIGHT_SHIFT = _ufunc("bitwise_right_shift", np.right_shift)
BITWISE_XOR = _ufunc("bitwise_xor", np.bitwise_xor)
CEIL = _ufunc("ceil", np.ceil)
CONJ = _ufunc("conj", np.conjugate)
COPYSIGN = _ufunc("copysign", np.copysign)
COS = _ufunc("cos", np.cos)
COSH = _ufunc("cosh", np.cosh)
DIVIDE = _ufunc("divide", np.divide)
EQUAL = _ufunc("equal", np.equal)
EXP = _ufunc("exp", np.exp)
EXPM1 = _ufunc("expm1", np.expm1, special_cases.expm1)
FLOOR = _ufunc("floor", np.floor)
FLOOR_DIVIDE = _ufunc("floor_divide", np.floor_divide, special_cases.floor_divide)
GREATER = _ufunc("greater", np.greater)
GREATER_EQUAL = _ufunc("greater_equal", np.greater_equal)
HYPOT = _ufunc("hypot", np.hypot)
ISFINITE = _ufunc("isfinite", np.isfinite)
ISINF = _ufunc("isinf", np.isinf)
ISNAN = _ufunc("isnan", np.isnan)
LESS = _ufunc("less", np.less)
LESS_EQUAL = _ufunc("less_equal", np.less_equal)
LOG = _ufunc("log", np.log)
LOG1P = _ufunc("log1p", np.log1p)
LOG2 = _ufunc("log2", np.log2)
LOG10 = _ufunc("log10", np.log10)
LOGADDEXP = _ufunc("logaddexp", np.logaddexp)
LOGICAL_AND = _ufunc("logical_and", np.logical_and)
LOGICAL_NOT = _ufunc("logical_not", np.logical_not)
LOGICAL_OR = _ufunc("logical_or", np.logical_or)
LOGICAL_XOR = _ufunc("logical_xor", np.logical_xor)
MAXIMUM = _ufunc("maximum", np.maximum)
MINIMUM = _ufunc("minimum", np.minimum)
MULTIPLY = _ufunc("multiply", np.multiply)
NEGATIVE = _ufunc("negative", np.negative)
NEXTAFTER = _ufunc("nextafter", np.nextafter)
NOT_EQUAL = _ufunc("not_equal", np.not_equal)
POSITIVE = _ufunc("positive", np.positive)
POW = _ufunc("pow", np.power)
RECIPROCAL = _ufunc("reciprocal", np.reciprocal)
REMAINDER = _ufunc("remainder", np.remainder)
SIGN = _ufunc("sign", np.sign, special_cases.sign)
SIGNBIT = _ufunc("signbit", np.signbit)
SIN = _ufunc("sin", np.sin)
SINH = _ufunc("sinh", np.sinh)
SQRT = _ufunc("sqrt", np.sqrt)
SQUARE = _ufunc("square", np.square)
SUBTRACT = _ufunc("subtract", np.subtract)
TAN = _ufunc("tan", np.tan)
TANH = _ufunc("tanh", np.tanh, special_cases.tanh)
TRUNC = _ufunc("trunc", np.trunc)

ROUND = Op(
    "round",
    np.round,
    _route("run_round"),
    sample=squares(1, decimals=0),
    term=_term("round_term"),
    is_elementwise=True,
    order="host",
)
CLIP = Op(
    "clip",
    special_cases.clip,
    _route("run_clip"),
    broadcast_elements,
    sample=squares(3),
    term=_term("clip_term"),
    is_elementwise=True,
    order="ufunc",
    numbers_are_data=True,
)
WHERE = Op(
    "where",
    special_cases.where,
    _route("run_where"),
    broadcast_elements,
    sample=lambda make: ((make() != make(), make(), make()), {}),
    scalars=False,
    is_elementwise=True,
    order="ufunc",
    numbers_are_data=True,
    term=_term("where_term"),
    on_small=np.where,
)
ASTYPE = Op(
    "astype",
    _astype,
    _route("run_astype"),
    sample=squares(1, dtype=np.dtype(np.complex64)),
    term=_term("astype_term"),
    scalars=False,
    is_elementwise=True,
    order="host",
)
