"""The small steps of a factorisation that LAPACK does on the host, and what they take."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..._array.dtypes import DType
from ..._context import clock
from ..._schedule import routes

T = TypeVar("T")

# Single-precision LAPACK on one core of an AMD EPYC, with the copies around it:
# (flops per second, seconds per element).
_RATES = {
    "cholesky": (45e9, 3.5e-9),
    "invert": (100e9, 1.5e-9),
    "substitute": (60e9, 1e-9),
    "lu": (60e9, 1.6e-9),
    "qr": (45e9, 9e-9),
    "eigh": (130e9, 45e-9),
    "noise": (1.0, 2e-9),
}
_CALL_SECONDS = 20e-6


@functools.cache
def scipy_linalg() -> Any:
    """Return `scipy.linalg`, which is too slow to load before it is needed."""
    with clock.counted_as(clock.PLANNING):
        import scipy.linalg

    return scipy.linalg


def seconds(routine: str, count: int, flops: float, elements: float, dtype: DType) -> float:
    """Estimate `count` calls of LAPACK. `flops` is the count for one real matrix."""
    rate, each = _RATES[routine]
    words = np.dtype(dtype).itemsize / 4
    one = flops * words * (2 if dtype.kind == "c" else 1) / rate + elements * each * words**0.5
    return count * (_CALL_SECONDS + one)


def step(
    name: str, function: Callable[[], T], seconds: float, assume: Callable[[], T] | None = None
) -> T:
    """Do a `routes.host_step`, without floating-point warnings."""
    with np.errstate(all="ignore"):
        return routes.host_step(f"linalg: {name}", function, seconds=seconds, assume=assume)
