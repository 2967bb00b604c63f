"""Kernel dtypes, and the chip's casts: every change of dtype goes through fp32."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ._errors import Location, refusal
from ._unknowns import flipped

Data = NDArray[Any]


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """An `nl.*` dtype. Like the real ones, it is not a NumPy dtype."""

    name: str
    numpy: np.dtype[Any]
    itemsize: int
    is_integer: bool

    def __repr__(self) -> str:
        return self.name


def _dtype(name: str, scalar_type: Any) -> DType:
    dtype = np.dtype(scalar_type)
    return DType(name, dtype, dtype.itemsize, dtype.kind in "iu")


bool_ = _dtype("bool_", np.uint8)
int8 = _dtype("int8", np.int8)
int16 = _dtype("int16", np.int16)
int32 = _dtype("int32", np.int32)
uint8 = _dtype("uint8", np.uint8)
uint16 = _dtype("uint16", np.uint16)
uint32 = _dtype("uint32", np.uint32)
float8_e4m3 = _dtype("float8_e4m3", ml_dtypes.float8_e4m3)
float8_e5m2 = _dtype("float8_e5m2", ml_dtypes.float8_e5m2)
float16 = _dtype("float16", np.float16)
bfloat16 = _dtype("bfloat16", ml_dtypes.bfloat16)
float32 = _dtype("float32", np.float32)

INTEGERS = (bool_, int8, int16, int32, uint8, uint16, uint32)
ALL = (*INTEGERS, float8_e4m3, float8_e5m2, float16, bfloat16, float32)
# Kernels may name these, and compare with them, but no tensor can hold them.
NAMED_ONLY = tuple(
    _dtype(name, f"V{size}")
    for name, size in {
        "int64": 8,
        "tfloat32": 4,
        "float8_e4m3fn": 1,
        "float8_e8m0fnu": 1,
        "float8_e4m3fn_x4": 4,
        "float8_e5m2_x4": 4,
        "float4_e2m1fn_x4": 2,
    }.items()
)

_BY_NUMPY = {dtype.numpy: dtype for dtype in ALL} | {np.dtype(np.bool_): uint8}
LIMITS = {d.numpy: (int(np.iinfo(d.numpy).min), int(np.iinfo(d.numpy).max)) for d in INTEGERS}
_SMALLEST_NORMAL = np.float32(2.0**-126)


def from_numpy(dtype: np.dtype[Any], location: Location | None = None) -> DType:
    """Return the kernel dtype of a NumPy argument."""
    if dtype not in _BY_NUMPY:
        raise refusal(f"the chip has no {dtype}; pass wide types as 32-bit words", location)
    return _BY_NUMPY[dtype]


def flush(values: Data) -> Data:
    """Return fp32 `values` with subnormals replaced by zero."""
    return np.where(np.abs(values) < _SMALLEST_NORMAL, np.copysign(np.float32(0), values), values)


def widen(data: Data) -> Data:
    """Return `data` as the fp32 values that a lane sees."""
    if data.dtype == float32.numpy:
        return data
    values = data.astype(np.float32)
    return flush(values) if "flush" in flipped and data.dtype == bfloat16.numpy else values


def store(dst: Data, values: Data) -> None:
    """Write fp32 or boolean `values` to `dst`, rounding to nearest even and saturating."""
    limits = LIMITS.get(dst.dtype)
    if limits is None or values.dtype == np.bool_:
        dst[...] = flush(values) if "flush" in flipped and dst.dtype == bfloat16.numpy else values
        return
    low, high = limits
    whole = np.rint(values)
    if not low <= float(whole.min()) <= float(whole.max()) <= high:
        # What NaN becomes is unknown. A value that no kernel could want exposes any reliance.
        nan = 0 if "nan-integer" in flipped else high // 3
        whole = np.clip(np.nan_to_num(whole.astype(np.float64), nan=nan), low, high)
    dst[...] = whole


def move(dst: Data, src: Data) -> None:
    """Copy `src` to `dst` in element order: bit for bit in one dtype, otherwise as a cast."""
    src = src.reshape(dst.shape)
    if src.dtype == dst.dtype:
        dst[...] = src
    else:
        store(dst, widen(src))
