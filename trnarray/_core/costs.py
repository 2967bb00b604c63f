"""What launches, transfers and host work cost. Placement and profiles both read these."""

import functools
import itertools
import json
import os

from .dtypes import DType

# Published for torch-neuronx on trn2: a small kernel call takes 0.2 to 0.35 ms with its wait, a
# torch operator 0.02 ms to dispatch, and uploads reach 13 GB/s.
LAUNCH_SECONDS = 200e-6
WAIT_SECONDS = 100e-6
TRANSFER_SECONDS = 20e-6
LINK_BYTES_PER_SECOND = 13e9
COMPILE_SECONDS = 1.3

# For a route's own estimate of its kernels: both cores of a logical core together.
KERNEL_SECONDS = 15e-6
HBM_BYTES_PER_SECOND = 672e9
VECTOR_ELEMENTS_PER_SECOND = 2 * 128 * 0.96e9
TENSOR_HZ = 2.4e9
BFLOAT16_FLOPS = 2 * 2 * 128 * 128 * TENSOR_HZ
FLOAT32_FLOPS = BFLOAT16_FLOPS / 4
DMA_ISSUE_SECONDS = 730e-9  # For each transfer at a run-time offset, one at a time on a core.

SHIPPED_TABLE = os.path.join(os.path.dirname(__file__), "host_costs.json")
HostTable = dict[str, dict[str, list[list[float]]]]  # By operation and dtype: [work, seconds].

_CALL_SECONDS = 2e-6
_UNFITTED_SECONDS_PER_UNIT = 1e-9
# Dtypes that are not in the table cost what a similar one does.
_SIMILAR = {"bfloat16": "float16", "uint8": "int8", "uint32": "int32", "uint64": "int64"}
_SIMILAR |= {"int16": "int32", "uint16": "int32"}


def transfer_seconds(nbytes: int) -> float:
    """Return the time to move a buffer between the host and the device."""
    return TRANSFER_SECONDS + nbytes / LINK_BYTES_PER_SECOND


def dma_seconds(runs: float, nbytes: float) -> float:
    """Return the time in which both cores' 32 DMA engines move `nbytes` in contiguous `runs`."""
    return max(runs * 22e-9 / 32, runs * 8.5e-9 / 32 + nbytes / HBM_BYTES_PER_SECOND)


@functools.cache
def host_table() -> HostTable:
    """Return the host costs: those that ship with trnarray, or those that the user refitted."""
    table: HostTable = {}
    for path in filter(None, [SHIPPED_TABLE, os.environ.get("TRNARRAY_HOST_COSTS")]):
        with open(path, encoding="utf-8") as file:
            table |= json.load(file)
    return table


def host_seconds(name: str, dtype: DType, work: float) -> float:
    """Return the host's time for `work` units of an operation, from the fitted table."""
    by_dtype = host_table().get(name)
    if not by_dtype:
        return _CALL_SECONDS + work * _UNFITTED_SECONDS_PER_UNIT
    points = by_dtype.get(_SIMILAR.get(dtype.name, dtype.name)) or next(iter(by_dtype.values()))
    for (low, fast), (high, slow) in itertools.pairwise([[0.0, _CALL_SECONDS], *points]):
        if work <= high:
            return fast + (slow - fast) * (work - low) / (high - low)
    return work * points[-1][1] / points[-1][0]
