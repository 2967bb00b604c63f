"""Estimates of the steps that the algorithms are made of, for placement and for profiles."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core import costs
from ..._core.dtypes import DType
from ..._core.op import Plan

_WIDE_FLOPS = 4.4e12
_WIDE_RESULTS_PER_SECOND = 4.5e9  # However short the sums are, each must be put together.
_WIDE_ELEMENTS_PER_SECOND = 3e9
_WIDE_PRODUCT_LAUNCHES = 3

# Single-precision LAPACK on one core of an AMD EPYC, with the copies around it:
# (flops per second, seconds per element).
_HOST_RATES = {
    "cholesky": (45e9, 3.5e-9),
    "invert": (100e9, 1.5e-9),
    "substitute": (60e9, 1e-9),
    "lu": (60e9, 1.6e-9),
    "qr": (45e9, 9e-9),
    "eigh": (130e9, 45e-9),
    "noise": (1.0, 2e-9),
}
_HOST_CALL_SECONDS = 20e-6


def is_wide(dtype: DType) -> bool:
    """Return whether `dtype` is float64 or complex128, which the chip has to emulate."""
    return dtype.char in "dD"


@dataclass(frozen=True)
class Cost:
    """Time in kernels, transfers and host steps, and the launches and waits beside it."""

    seconds: float = 0.0
    launches: float = 0
    waits: float = 0
    host_flops: float = 0

    def __add__(self, other: Cost) -> Cost:
        return Cost(*map(operator.add, vars(self).values(), vars(other).values()))

    def __rmul__(self, times: float) -> Cost:
        return Cost(*(times * amount for amount in vars(self).values()))

    @property
    def total(self) -> float:
        """The seconds from start to end."""
        overhead = self.launches * costs.LAUNCH_SECONDS + self.waits * costs.WAIT_SECONDS
        return self.seconds + overhead

    def plan(self, run: Callable[[], Any]) -> Plan:
        """Offer `run` at this cost."""
        return Plan(run, self.seconds, round(self.launches), round(self.waits))


def copy(elements: float, dtype: DType) -> Cost:
    """One pass that only moves elements."""
    seconds = 2 * elements * dtype.itemsize / costs.HBM_BYTES_PER_SECOND
    return Cost(costs.KERNEL_SECONDS + seconds, 1)


def arithmetic(elements: float, dtype: DType) -> Cost:
    """One elementwise operation or reduction."""
    emulation = elements * dtype.itemsize / 8 / _WIDE_ELEMENTS_PER_SECOND if is_wide(dtype) else 0
    return copy(elements, dtype) + Cost(emulation)


def product(count: int, m: float, k: float, n: float, dtype: DType) -> Cost:
    """`count` products of m x k by k x n."""
    flops = 2 * count * max(m, 128) * max(k, 128) * max(n, 128) * (4 if dtype.kind == "c" else 1)
    traffic = copy(count * ((m * k + k * n) / 2 + m * n), dtype).seconds
    if is_wide(dtype):
        parts = count * dtype.itemsize / 8
        seconds = max(flops / _WIDE_FLOPS, parts * m * n / _WIDE_RESULTS_PER_SECOND)
        splits = parts * (m * k + k * n) / (4 * _WIDE_ELEMENTS_PER_SECOND)
        return Cost(seconds + splits + 3 * costs.KERNEL_SECONDS, _WIDE_PRODUCT_LAUNCHES)
    return Cost(max(flops / costs.FLOAT32_FLOPS + costs.KERNEL_SECONDS, traffic), 1)


def update(count: int, m: float, k: float, n: float, dtype: DType) -> Cost:
    """Subtracting a `product`, which in double precision is a pass of its own."""
    return product(count, m, k, n, dtype) + is_wide(dtype) * arithmetic(count * m * n, dtype)


def upload(elements: float, dtype: DType) -> Cost:
    """One transfer to the device."""
    return Cost(costs.transfer_seconds(int(elements * dtype.itemsize)))


def fetch(elements: float, dtype: DType) -> Cost:
    """Packing a view, and waiting for its transfer to the host."""
    return copy(elements, dtype) + upload(elements, dtype) + Cost(waits=1)


def reduction(elements: float, dtype: DType) -> Cost:
    """A reduction whose result the host waits for."""
    return arithmetic(elements / 2, dtype) + Cost(costs.TRANSFER_SECONDS, waits=1)


def host(routine: str, count: int, flops: float, elements: float, dtype: DType) -> Cost:
    """`count` calls of LAPACK. `flops` is the count for one real matrix."""
    rate, each = _HOST_RATES[routine]
    words = np.dtype(dtype).itemsize / 4
    seconds = flops * words * (2 if dtype.kind == "c" else 1) / rate + elements * each * words**0.5
    return Cost(count * (_HOST_CALL_SECONDS + seconds), host_flops=count * flops)
