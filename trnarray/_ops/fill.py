"""Operations that make an array from a rule."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.dtypes import DType, Values
from .._core.op import Op, Sample, Sampler


def _square(*operands: Any, **params: Any) -> Callable[[Sampler], Sample]:
    return lambda make: (operands, {"shape": (make.n, make.n), "dtype": make.dtype, **params})


def _full(value: Any, *, shape: tuple[int, ...], dtype: DType) -> Values:
    return np.full(shape, value, dtype)


def _eye(*, shape: tuple[int, int], k: int, dtype: DType) -> Values:
    return np.eye(*shape, k=k, dtype=dtype)


def _arange_length(start: Any, stop: Any, step: Any, *, dtype: DType | None) -> float:
    return float(abs((stop - start) / step))


EMPTY = Op("empty", np.empty, scalars=False)
ZEROS = Op("zeros", np.zeros, sample=_square(), scalars=False)
FULL = Op("full", _full, sample=_square(1), scalars=False)
EYE = Op("eye", _eye, sample=_square(k=0))
ARANGE = Op(
    "arange",
    np.arange,
    work=_arange_length,
    sample=lambda make: ((0, make.n**2, 1), {"dtype": make.dtype}),
)
LINSPACE = Op(
    "linspace",
    np.linspace,
    work=lambda start, stop, num, **_: num,
    sample=lambda make: ((0, 1), {"num": make.n**2, "endpoint": True, "dtype": make.dtype}),
)
