"""The dtypes that an array can have: NumPy's numeric ones, and bfloat16."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from .._memory.layout import Values as Values

DType = np.dtype[Any]

bfloat16 = ml_dtypes.bfloat16
BFLOAT16: DType = np.dtype(bfloat16)
SUPPORTED: frozenset[DType] = frozenset([BFLOAT16, *map(np.dtype, "?bBhHiIlLqQefdgFDG")])

_NAMES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"
)
STANDARD: tuple[DType, ...] = tuple(map(np.dtype, _NAMES.split()))
EVERYDAY: tuple[DType, ...] = (*STANDARD[:9], BFLOAT16, np.dtype(np.float16), *STANDARD[9:])


class UnsupportedDType(TypeError):
    """The data is not numeric, or not in the machine's byte order. NumPy may answer instead."""


def is_held(dtype: DType) -> bool:
    """Return whether an array can have `dtype`, in either byte order."""
    return dtype in SUPPORTED or (not dtype.isnative and dtype.newbyteorder("=") in SUPPORTED)


def as_dtype(dtype: DTypeLike | None) -> DType:
    """Return `dtype`, or raise unless it is a number in the machine's byte order."""
    given = np.dtype(dtype)
    if given not in SUPPORTED:
        raise UnsupportedDType(
            f"Unsupported dtype {given.name!r} ({given.str}): this call needs numbers or booleans "
            "in the machine's byte order."
        )
    return given


def kind(dtype: DType) -> str:
    """Return NumPy's kind letter, counting bfloat16 as a float."""
    return "f" if dtype == BFLOAT16 else dtype.kind
