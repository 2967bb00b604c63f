"""What each fold of `_kernels/` takes, for planning its tiles and estimating its time."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._array.dtypes import DType, kind
from ..._runtime import costs

_STEP_SECONDS = 0.2e-6  # Of a short instruction.


class Speed(NamedTuple):
    """Cycles are the Vector Engine's, for one element of a partition, and so are bytes."""

    cycles: float
    steps: int
    element_bytes: int
    span: int
    """The most elements that the first stage reduces to one."""
    words: int
    """Of a partial result."""
    merge_cycles: float
    merge_span: int
    stage_seconds: float

    @property
    def result_bytes(self) -> int:
        """What settling and writing a partial result takes."""
        return 16 * self.words + 16


@functools.cache
def speed(name: str, dtype: DType, result: DType) -> Speed:
    """Return the facts of the fold `name` of `dtype`, in the dtype `result`."""
    parts = 1 + (dtype.kind == "c")
    words = -(-dtype.itemsize // 4)
    if name in ("any", "all"):
        return Speed(1 + words, 5, 12, 2048, 1, 2, 2048, 5e-6)
    if name.endswith(("max", "min")):
        limbs = -(-dtype.itemsize // 2)
        cycles = (6 if kind(dtype) in "fc" else 4.5) * limbs + 10 * (name[0] == "a" or parts > 1)
        if dtype == np.float32:
            return Speed(5, 30, 12, 4096, limbs, 30, 128, 8e-6)
        if dtype == np.float64 and name[0] != "a":
            return Speed(16, 50, 36, 2048, limbs, 45, 128, 8e-6)
        return Speed(cycles, 8 * limbs, 8 * limbs + 16, 2048, limbs, 5 * limbs, 128, 8e-6)
    if kind(result) in "iu":
        limbs = -(-result.itemsize // 2)
        counts = name == "count" or dtype.kind == "b"
        cycles, span = (1 + words, 2048) if counts else (-(-dtype.itemsize // 2), 128)
        return Speed(cycles, 5 * limbs, 12, span, limbs, 6 * limbs, 128, 7e-6)
    results = 1 + (result.kind == "c")
    if words == 2 * parts and name == "dot":
        terms = parts * results
        return Speed(70 * terms, 100 * terms, 62 * parts, 64, 4 * results, 60 * results, 64, 35e-6)
    if words == 2 * parts and name == "sum":
        return Speed(21 * parts, 60 * parts, 52 * parts, 64, 4 * parts, 90 * parts, 64, 35e-6)
    if words == 2 * parts:
        return Speed(55 * parts, 230 * parts, 64 * parts, 32, 4 * parts, 60 * parts, 64, 50e-6)
    cycles = parts * (1 + (name == "dot") * (2 * results - 1 + (parts > 1)))
    return Speed(cycles, 12 * results, 12 * parts, 256, 2 * results, 12 * results, 256, 15e-6)


def stages(length: int, inner: int, span: int) -> int:
    """Return about how many stages reduce `length`."""
    return max(1, math.ceil(math.log(length, min(span, max(8, 2048 // inner))) - 1e-9))


def later_seconds(speed: Speed, space: tuple[int, int, int], finishing: int) -> float:
    """Estimate the stages that merge partial results, and then take so many steps on each."""
    outer, length, inner = space
    cycles = outer * inner * (length * speed.merge_cycles + finishing)
    fixed = stages(length, inner, speed.merge_span) * speed.stage_seconds
    return fixed + finishing * _STEP_SECONDS + cycles / costs.VECTOR_ELEMENTS_PER_SECOND
