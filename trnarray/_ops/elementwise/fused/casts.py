"""NumPy's casts between the number types."""

from typing import Any

import numpy as np

from ...._array.dtypes import DType, kind
from ...._numbers import complexes, float32, float64, integers, narrow
from ...._numbers.complexes import Complex
from ...._numbers.float64 import Double
from ...._numbers.graph import SIGN, Flag, Float, Small, Word, select
from ...._numbers.integers import Long
from .storage import family


def narrowed(x: Any, dtype: DType) -> Any:
    """Round or wrap a result that was computed in 32 bits to `dtype`."""
    if kind(dtype) == "f" and dtype.itemsize < 4:
        return narrow.rounded(x, dtype.name)
    if kind(dtype) in "iu" and dtype.itemsize <= 4:
        return integers.wrapped(x, 8 * dtype.itemsize, kind(dtype) == "i")
    return x


def cast(x: Any, source: DType, target: DType) -> Any:
    """Return `x` as `target`. A float that no integer can hold gives what NumPy gives on x86."""
    if source == target:
        return x
    family(target)
    if kind(target) == "b":
        return _is_true(x)
    if kind(source) == "c":
        part = np.finfo(source).dtype
        if kind(target) != "c":
            return cast(x.real, part, target)
        return Complex(*(cast(y, part, np.finfo(target).dtype) for y in x))
    if kind(target) == "c":
        real = cast(x, source, np.finfo(target).dtype)
        return Complex(real, type(real).of(0.0))
    signed = kind(source) == "i"
    if kind(target) in "iu":
        whole = _truncated(x, target) if kind(source) == "f" else x
        if target.itemsize == 8:
            return _extended(whole, signed)
        return narrowed(whole.low if isinstance(whole, Long) else whole, target)
    if target.itemsize == 8:
        return _to_double(x, signed)
    return narrowed(_to_float(x, signed, target), target)


def _is_true(x: Any) -> Flag:
    if isinstance(x, Word | Long):
        return ~x.is_zero()
    module: Any = {Float: float32, Double: float64, Complex: complexes}[type(x)]
    return ~module.is_zero(x)


def _extended(x: Word | Long, signed: bool) -> Long:
    if isinstance(x, Long):
        return x
    return Long(x.word, integers.sign_mask(x) if signed else Word.of(0))


def _magnitude(x: Long, signed: bool) -> tuple[Long, Flag]:
    if not signed:
        return x, Flag.of(0)
    return integers.negated_where(integers.is_negative(x), x), integers.is_negative(x)


def _truncated(x: Float | Double, target: DType) -> Word | Long:
    bits = 64 if target.itemsize == 8 or target == np.uint32 else 32
    if isinstance(x, Float) and bits == 32:
        return select(float32.exponent(x) >= 31, SIGN, float32.trunc(x).nearest().word)
    x = float64.from_float32(x) if isinstance(x, Float) else x
    outside = float64.exponent(x) >= (64 if target == np.uint64 else bits - 1)
    return select(outside, 1 << bits - 1, float64.to_integer(x))


def _to_double(x: Any, signed: bool) -> Double:
    if isinstance(x, Flag):
        return float64.from_flag(x)
    if isinstance(x, Float | Small):
        return float64.from_float32(x if isinstance(x, Float) else x.to_float())
    return float64.from_integer(_extended(x, signed), signed)


def _to_float(x: Any, signed: bool, target: DType) -> Float:
    if isinstance(x, Double):  # NumPy rounds to float16 once, and ml_dtypes to bfloat16 twice.
        return float64.to_float32(x, to_odd=target == np.float16)
    if not isinstance(x, Long):
        return x if isinstance(x, Float) else x.to_float(signed)
    magnitude, negative = _magnitude(x, signed)
    zeros = magnitude.leading_zeros()
    low, high = magnitude << zeros
    rounded = (high | (low.small != 0)).to_float(signed=False)
    return float32.negated_where(negative, float32.scaled(rounded, 32 - zeros))
