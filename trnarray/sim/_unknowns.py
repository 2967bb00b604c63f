"""Switches for what nobody has documented or measured. A kernel must be right either way."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

SWITCHES = {
    "flush": "matmuls, casts and comparisons treat subnormals as zero",
    "scalar-subnormals": "the Scalar Engine keeps a subnormal input that it does not scale",
    "nan-max": "maximum and minimum drop a NaN",
    "nan-compare": "every comparison with a NaN gives the opposite of IEEE's answer",
    "nan-integer": "a NaN cast to an integer is 0, and not an arbitrary number",
    "zero-sign": "maximum and minimum choose the other zero, and sums start from +0",
    "saturate": "int32 and uint32 subtract and multiply saturate on GpSimd, and do not wrap",
    "exact-compare": "int32 and uint32 tiles are compared exactly, and not as fp32",
    "sum-order": "sums are taken from the other end, and in pairs",
}

flipped: set[str] = set()
"""The switches that are on, for the whole process. Instructions read them as they execute."""


def parse(names: str) -> set[str]:
    """Return the switches in a comma-separated list, where "all" stands for every one."""
    chosen = set(SWITCHES) if names == "all" else set(filter(None, names.split(",")))
    if unknown := chosen - set(SWITCHES):
        raise ValueError(f"no such switch: {sorted(unknown)}; choose from {list(SWITCHES)} or all")
    return chosen


@contextmanager
def assume(names: str) -> Iterator[None]:
    """Run the block with exactly these switches on."""
    before, chosen = set(flipped), parse(names)
    flipped.clear()
    flipped.update(chosen)
    try:
        yield
    finally:
        flipped.clear()
        flipped.update(before)


flipped.update(parse(os.environ.get("_TRNARRAY_UNKNOWNS", "")))
