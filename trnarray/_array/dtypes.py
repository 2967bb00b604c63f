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
    """The data is not numeric."""


def as_dtype(dtype: DTypeLike | None) -> DType:
    """Return `dtype` in native byte order, or raise if an array cannot hold it."""
    given = np.dtype(dtype)
    native = given if given.isnative else given.newbyteorder("=")
    if native not in SUPPORTED:
        raise UnsupportedDType(
            f"Unsupported dtype {given.name!r} ({given.str}): trnarray holds numbers and booleans. "
            "Keep such data in NumPy."
        )
    return native


def native_dtype(dtype: DTypeLike | None) -> DType:
    """Like `as_dtype`, for a cast or a view, whose caller may want the very bytes."""
    native, given = as_dtype(dtype), np.dtype(dtype)
    if not given.isnative:
        raise UnsupportedDType(
            f"trnarray keeps numbers in this machine's byte order, not as dtype {given.str!r}. "
            "Convert numpy.asarray(x) instead."
        )
    return native


def kind(dtype: DType) -> str:
    """Return NumPy's kind letter, counting bfloat16 as a float."""
    return "f" if dtype == BFLOAT16 else dtype.kind
