"""Bring any axes of a view to the (outer, length, inner) form in which positions have an order."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType
from ..._context.errors import Declined
from ..._runtime import costs
from ..._schedule import routes
from ..copy import runs
from . import speeds

Index = tuple[int, ...]

_KEYED_CYCLES = 18  # What float32 takes more in a search that has several runs to a partition.
_MIN_COPIED = 1 << 13  # Smaller views are read element by element, sooner than copied first.


class Form(NamedTuple):
    """A shape of three axes, and their strides in elements."""

    shape: Index
    strides: Index


def require_kernel_dtype(*dtypes: DType) -> None:
    """Decline NumPy's extended floats."""
    for dtype in dtypes:
        if dtype.char in "gG":
            raise Declined(f"no kernel for {dtype}")


def _merged(x: Array, axes: Sequence[int]) -> list[tuple[int, int]]:
    """Return the fewest (length, stride) axes that visit the same elements in the same order."""
    found: list[tuple[int, int]] = []
    for axis in axes:
        length, step = x.shape[axis], x.strides[axis] // x.itemsize
        if length != 1 and found and found[-1][1] == length * step:
            found[-1] = found[-1][0] * length, step
        elif length != 1:
            found.append((length, step))
    return found


def form_of(x: Array, before: Index, along: Index, after: Index) -> Form | None:
    """Return how the kernel can read these groups of axes where they lie, if it can."""
    groups = [_merged(x, axes) for axes in (before, along, after)]
    if any(len(group) > 1 for group in groups):
        return None
    shape, strides = zip(*(group[0] if group else (1, 0) for group in groups), strict=True)
    innermost = next((group[0][1] for group in reversed(groups) if group), 1)
    if min(strides) < 0 or (innermost != 1 and x.size >= _MIN_COPIED):
        return None
    return Form(shape, strides)


def _in_place(x: Array, axes: Index) -> Form | None:
    kept = tuple(axis for axis in range(x.ndim) if axis not in axes)
    forms = (form_of(x, kept[:cut], axes, kept[cut:]) for cut in range(len(kept) + 1))
    # Prefer the form that reads the innermost axis in the order of memory.
    return min(filter(None, forms), key=_innermost_stride, default=None)


def _innermost_stride(form: Form) -> float:
    steps = [step for length, step in zip(*form, strict=True) if length > 1]
    return (steps[-1] or math.inf) if steps else 0


def start_of(x: Array) -> int:
    """Return the offset of `x` in its buffer, in elements."""
    return routes.layout(x).offset // x.dtype.itemsize


def most_that_fit(x: Array, shape: Index, strides: Index, axis: int) -> int:
    """Return how long `axis` could be if `x` started at the start of its buffer."""
    reach = sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    spare = 4 * x._storage.words // x.dtype.itemsize - 1 - reach
    return shape[axis] + (spare // strides[axis] if strides[axis] else shape[axis])


def is_whole(x: Array) -> bool:
    """Return whether `x` is all of its storage, so that only padding follows it."""
    return x._storage.is_covered_by(x._view) and not start_of(x)


def _launch(name: str, result: Array, x: Array, form: Form) -> None:
    """Lengths are rounded up, into padding or neighbours, so that many share a program."""
    (outer, length, inner), strides = form
    front, padding, shape = 0, (0, 0), form.shape
    if outer > 1 and is_whole(x):
        room = 4 * result._storage.words // (inner * result.itemsize)
        shape = (min(runs.rounded_up(outer), most_that_fit(x, *form, 0), room), length, inner)
    elif outer == 1 and strides[1]:
        limit = most_that_fit(x, *form, 1)
        rounded = min(runs.rounded_up(length), limit)
        # At the end of a buffer, the extra elements are taken from before the view.
        front = max(0, rounded - limit - -start_of(x) // strides[1])
        if length < rounded and front <= min(rounded - length, start_of(x) // strides[1]):
            slack = 1 << (length - 1).bit_length() >> 3
            shape, padding = (1, rounded, inner), (0 if is_whole(x) else slack, slack)
        else:
            front = 0
    _, parts, start = runs.units(x)
    start -= front * strides[1] * parts
    params = routes.constant(np.array([0, 0, start, 0, -front, -front - length], np.int32))
    constants = (name, x.dtype.name, result.dtype.name), shape, strides, padding
    estimate = seconds(name, form, x.dtype, result.dtype)
    routes.launch("reduce.reduce", [result], [x, params], *constants, seconds=estimate)


def seconds(name: str, form: Form, dtype: DType, result: DType, passes: float = 1) -> float:
    """Estimate the kernel time of a search, or of a scan that works `passes` times as much."""
    speed, (outer, length, inner) = speeds.speed(name, dtype, result), form.shape
    size, cycles = outer * length * inner, (speed.cycles + 1) * (1.3 if inner > 1 else 1)
    if dtype == np.float32 and passes == 1 and (inner > 1 or length < speed.span // 2):
        cycles += _KEYED_CYCLES
    stages = speeds.stages(length, inner, speed.merge_span if passes == 1 else 16)
    compute = (size * passes + 1.2 * outer * inner) * cycles / costs.VECTOR_ELEMENTS_PER_SECOND
    transfer = size * dtype.itemsize * min(passes, 3) / costs.HBM_BYTES_PER_SECOND
    if _innermost_stride(form) > 1:
        transfer = costs.dma_seconds(size, size * dtype.itemsize)
    fixed = costs.KERNEL_SECONDS + stages * speed.stage_seconds * passes**0.6
    return fixed + max(compute, transfer)


def fold(name: str, x: Array, axes: Index, dtype: DType) -> Array:
    """Return a reduction of a non-empty array that goes by the positions of its elements.

    The result keeps the reduced axes, with length 1.
    """
    require_kernel_dtype(x.dtype, dtype)
    result = routes.empty([1 if at in axes else n for at, n in enumerate(x.shape)], dtype)
    if (form := _in_place(x, axes)) is None:
        # Keep the order of the axes where that will do, as that copy is the quicker.
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        for order in (list(range(x.ndim)), [*kept, *axes]):
            source = routes.restride(x, operator.methodcaller("transpose", order))
            dense = routes.placeholder(source.shape, x.dtype)
            if form := _in_place(dense, tuple(map(order.index, axes))):
                break
        x = source if runs.is_run(source) else runs.copied(source)
    assert form
    _launch(name, result, x, form)
    return result
