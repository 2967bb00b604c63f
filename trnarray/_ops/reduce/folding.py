"""Bring any axes of any views to the (outer, length, inner) form of the kernel `reduce`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, kind
from ..._context.errors import Declined
from ..._runtime import costs
from ..._schedule import routes
from ..copy import runs

Index = tuple[int, ...]

_MIN_COPIED = 1 << 13  # Smaller views are read element by element, sooner than copied first.


class _Speed(NamedTuple):
    """Vector cycles per real element, and what a stage reduces by and takes at least."""

    cycles: float
    span: int
    stage_seconds: float


class Form(NamedTuple):
    """A shape of three axes, and the strides of each operand in elements."""

    shape: Index
    strides: tuple[Index, ...]


def require_kernel_dtype(*dtypes: DType) -> None:
    """Decline NumPy's extended floats."""
    for dtype in dtypes:
        if dtype.char in "gG":
            raise Declined(f"no kernel for {dtype}")


def _merged(arrays: Sequence[Array], axes: Sequence[int]) -> list[tuple[int, Index]]:
    """Return the fewest (length, strides) axes that visit the same elements in the same order."""
    found: list[tuple[int, Index]] = []
    for axis in axes:
        length = arrays[0].shape[axis]
        steps = tuple(x._view.strides[axis] // x.dtype.itemsize for x in arrays)
        if length != 1 and found and found[-1][1] == tuple(length * step for step in steps):
            found[-1] = found[-1][0] * length, steps
        elif length != 1:
            found.append((length, steps))
    return found


def form_of(arrays: Sequence[Array], before: Index, along: Index, after: Index) -> Form | None:
    """Return how the kernel can read these groups of axes where they lie, if it can."""
    groups = [_merged(arrays, axes) for axes in (before, along, after)]
    if any(len(group) > 1 for group in groups):
        return None
    axes = [group[0] if group else (1, (0,) * len(arrays)) for group in groups]
    if any(step < 0 for _, steps in axes for step in steps):
        return None
    innermost = next((steps for length, steps in reversed(axes) if length > 1), (1,))
    if set(innermost) != {1} and arrays[0].size >= _MIN_COPIED:
        return None
    shape, strides = zip(*axes, strict=True)
    return Form(shape, tuple(zip(*strides, strict=True)))


def _in_place(arrays: Sequence[Array], axes: Index, ordered: bool) -> Form | None:
    kept = tuple(axis for axis in range(arrays[0].ndim) if axis not in axes)
    if not ordered:
        axes = tuple(sorted(axes, key=lambda axis: -arrays[0]._view.strides[axis]))
    forms = (form_of(arrays, kept[:cut], axes, kept[cut:]) for cut in range(len(kept) + 1))
    # Prefer the form that reads the innermost axis in the order of memory.
    return min(filter(None, forms), key=_innermost_stride, default=None)


def _innermost_stride(form: Form) -> float:
    steps = [step for length, step in zip(form.shape, form.strides[0], strict=True) if length > 1]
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


def _launch(name: str, result: Array, arrays: Sequence[Array], form: Form) -> None:
    """Lengths are rounded up, into padding or neighbours, so that many share a program."""
    (outer, length, inner), strides = form
    pairs = list(zip(arrays, strides, strict=True))
    front, padding, shape = 0, (0, 0), form.shape
    whole = all(map(is_whole, arrays))
    if outer > 1 and whole:
        limits = [most_that_fit(x, shape, steps, 0) for x, steps in pairs]
        limits.append(4 * result._storage.words // (inner * result.dtype.itemsize))
        shape = (min(runs.rounded_up(outer), *limits), length, inner)
    elif outer == 1 and all(steps[1] for steps in strides):
        limits = [most_that_fit(x, shape, steps, 1) for x, steps in pairs]
        rounded = min(runs.rounded_up(length), *limits)
        # At the end of a buffer, the extra elements are taken from before the view.
        behind = [start_of(x) // steps[1] for x, steps in pairs]
        ahead = [
            limit + -start_of(x) // steps[1]
            for limit, (x, steps) in zip(limits, pairs, strict=True)
        ]
        front = max(0, rounded - min(ahead))
        if length < rounded and front <= min(rounded - length, *behind):
            slack = 1 << (length - 1).bit_length() >> 3
            shape, padding = (1, rounded, inner), (0 if whole else slack, slack)
        else:
            front = 0
    parts = runs.units(arrays[0])[1]
    starts = [runs.units(x)[2] - front * steps[1] * parts for x, steps in pairs]
    params = np.array([0, 0, starts[0], starts[-1], -front, -front - length], np.int32)
    reads = arrays[0], arrays[-1], routes.constant(params)
    constants = (name, arrays[0].dtype.name, result.dtype.name), shape, strides, padding
    estimate = seconds(name, form, arrays[0].dtype, result.dtype)
    routes.launch("reduce.reduce", [result], reads, *constants, seconds=estimate)


def _speed(name: str, dtype: DType, result: DType) -> _Speed:
    words = -(-dtype.itemsize // 4) / (1 + (dtype.kind == "c"))
    if name in ("any", "all"):
        return _Speed(2 + 2 * words, 2048, 5e-6)
    if name.endswith(("max", "min")):
        per_word = 15 if kind(dtype) in "fc" else 9
        return _Speed(per_word * words + 10 * (name[0] == "a" or dtype.kind == "c"), 2048, 25e-6)
    if kind(result) in "iu":
        return _Speed(1 + 2 * words, 128, 6e-6)
    if words == 2:
        return _Speed(78 if name == "dot" else 68, 48, 35e-6)
    return _Speed(3.5 if name == "dot" else 2.0, 256, 15e-6)


def seconds(name: str, form: Form, dtype: DType, result: DType, passes: float = 1) -> float:
    """Estimate the kernel time of a reduction, or of a scan that works `passes` times as much."""
    (cycles, span, stage_seconds), (outer, length, inner) = _speed(name, dtype, result), form.shape
    size = outer * length * inner
    components = (1 + (dtype.kind == "c")) * (1 + (name == "dot" and result.kind == "c"))
    if inner > 1:
        span, cycles = min(span, max(8, 2048 // inner)), 1.3 * cycles
    span = span if passes == 1 else min(span, 16)
    stages = max(1, math.ceil(math.log(length, span)))
    work = size * cycles * passes + outer * inner * 1.2 * cycles
    compute = components * work / costs.VECTOR_ELEMENTS_PER_SECOND
    transfer = (
        size * dtype.itemsize * len(form.strides) * min(passes, 3) / costs.HBM_BYTES_PER_SECOND
    )
    if _innermost_stride(form) > 1:
        transfer = len(form.strides) * costs.dma_seconds(size, size * dtype.itemsize)
    fixed = costs.KERNEL_SECONDS + stages * stage_seconds * components * passes**0.6
    return fixed + max(compute, transfer)


def fold(name: str, arrays: Sequence[Array], axes: Index, dtype: DType) -> Array:
    """Return the kernel's reduction `name` of non-empty operands of one shape and dtype.

    The result keeps the reduced axes, with length 1.
    """
    x = arrays[0]
    require_kernel_dtype(x.dtype, dtype)
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    form, sources, copies = _in_place(arrays, axes, name[:3] == "arg"), arrays, []
    if form is None:
        # Keep the order of the axes where that will do, as that copy is the quicker.
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        for order in (list(range(x.ndim)), [*kept, *axes]):
            sources = [routes.restride(a, lambda v: v.transpose(order)) for a in arrays]  # noqa: B023
            copies = [a for a in sources if not runs.is_run(a)]
            dense = [routes.placeholder(a.shape, a.dtype) for a in sources]
            if form := _in_place(dense, tuple(map(order.index, axes)), ordered=True):
                break
    assert form
    result = routes.empty(shape, dtype)
    given = [runs.copied(a) if any(a is c for c in copies) else a for a in sources]
    _launch(name, result, given, form)
    return result
