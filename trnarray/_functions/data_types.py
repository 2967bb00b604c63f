"""Casts, and questions about dtypes."""

from dataclasses import dataclass, fields
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.dtypes import BFLOAT16, DType, as_dtype
from .conversion import as_array, asarray
from .hosted import by_numpy


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype, as Python numbers."""

    dtype: DType
    bits: int
    eps: float
    epsneg: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    resolution: float
    precision: int
    nmant: int
    nexp: int
    iexp: int
    machep: int
    negep: int
    minexp: int
    maxexp: int


def _dtype_of(obj: Any) -> Any:
    return obj.dtype if isinstance(obj, Array | np.ndarray) else obj


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> Array:
    """Return `x` cast to `dtype`. With `copy=False`, that is `x` itself if nothing changes."""
    x, dtype = as_array(x), as_dtype(dtype)
    if not copy and dtype == x.dtype and device in (None, x.device):
        return x
    return asarray(x, dtype, device=device, copy=True)._as_scalar(x._scalar)


def can_cast(from_: Any, to: DTypeLike, /, casting: Any = "safe") -> bool:
    """Return whether the rule `casting` allows the cast. "safe" allows those of promotion."""
    return np.can_cast(_dtype_of(from_), to, casting)


def finfo(type: Any, /) -> FloatInfo:
    """Return the limits of a real or complex floating-point dtype, or of an array's."""
    dtype = np.result_type(_dtype_of(type))
    limits: Any = ml_dtypes.finfo if dtype == BFLOAT16 else np.finfo
    info = limits(dtype)
    values = {field.name: getattr(info, field.name) for field in fields(FloatInfo)}
    plain: dict[str, Any] = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in values.items()
    }
    return FloatInfo(**plain)


def iinfo(type: Any, /) -> "np.iinfo[Any]":
    """Return the limits of an integer dtype, or of an array's."""
    return np.iinfo(_dtype_of(type))


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Return whether `dtype` matches `kind`: a dtype, a category's name, or a tuple of them."""
    if isinstance(kind, tuple):
        return any([isdtype(dtype, one) for one in kind])
    checked = np.dtype(dtype)
    if not isinstance(kind, str):
        return bool(checked == np.dtype(kind))
    return np.isdtype(np.float32 if checked == BFLOAT16 else checked, kind)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """Return the dtype that arrays, dtypes and Python scalars promote to."""
    return np.result_type(*map(_dtype_of, arrays_and_dtypes))


def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> Array:
    """Pack each eight booleans into a byte. It runs on the host."""
    return by_numpy(np.packbits, a, axis, bitorder)


def unpackbits(
    a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Array:
    """Spread each byte into eight bits. It runs on the host."""
    return by_numpy(np.unpackbits, a, axis, count, bitorder)


def min_scalar_type(a: ArrayLike, /) -> DType:
    """Return the smallest dtype that holds a number. It runs on the host."""
    return by_numpy(np.min_scalar_type, a)
