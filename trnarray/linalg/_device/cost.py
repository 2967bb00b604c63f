"""Estimates of the steps that the algorithms are made of, for placement and for profiles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core import costs
from ..._core.dtypes import DType
from ..._core.op import Plan

_WIDE_FLOPS = 4e12
_WIDE_ELEMENTS_PER_SECOND = 3e9
_WIDE_PRODUCT_LAUNCHES = 4

# Single-precision LAPACK on one core of the machine that the host's costs were fitted on, with the
# copies around it: (flops per second, seconds per element).
_HOST_RATES = {
    "cholesky": (100e9, 3e-9),
    "invert": (60e9, 6e-9),
    "substitute": (60e9, 1e-9),
    "lu": (68e9, 1.2e-9),
    "qr": (58e9, 9e-9),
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

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            self.seconds + other.seconds, self.launches + other.launches, self.waits + other.waits
        )

    def __rmul__(self, times: float) -> Cost:
        return Cost(times * self.seconds, times * self.launches, times * self.waits)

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
    traffic = arithmetic(count * ((m * k + k * n) / 2 + m * n), dtype).seconds
    if is_wide(dtype):
        return Cost(flops / _WIDE_FLOPS + traffic, _WIDE_PRODUCT_LAUNCHES)
    return Cost(max(flops / costs.FLOAT32_FLOPS + costs.KERNEL_SECONDS, traffic), 1)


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
    return Cost(count * (_HOST_CALL_SECONDS + seconds))
