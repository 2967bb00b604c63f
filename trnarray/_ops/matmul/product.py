"""Products of float32, bfloat16, float16 and complex64 views, written into a view."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import BFLOAT16, DType, Values
from ..._schedule import routes
from ..._schedule.dispatch import apply
from ..copy.operations import ASSIGN
from . import matvec
from . import product_tiling as tiling
from .batches import turned, unbroadcast

Shape = tuple[int, ...]

DTYPES = (np.dtype(np.float32), BFLOAT16, np.dtype(np.float16), np.dtype(np.complex64))

_OVERLAP_WORK: Any = 100_000  # How hard NumPy may try to prove that two views are disjoint.


def _loads_directly(x: Array) -> bool:
    """Return whether DMA can read the matrices in runs: forwards, and contiguous along an axis."""
    axes = list(zip(x.shape, x.strides, strict=True))
    forwards = all(stride >= 0 for length, stride in axes if length > 1)
    runs = any(stride == x.itemsize and length > 1 for length, stride in axes[-2:])
    return forwards and (runs or x.shape[-2:] == (1, 1))


def _overlaps(x: Array, y: Array) -> bool:
    try:
        return routes.shares_buffer(x, y) and np.shares_memory(x._view, y._view, _OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True


def _schedule(out: Values, a: Values, b: Values) -> tiling.Schedule:
    """Schedule a product from the layouts alone."""
    layouts = [(x.shape, x.strides, x.itemsize) for x in (out, a, b)]
    return tiling.schedule(_problem(a.dtype, *layouts))


@functools.lru_cache(maxsize=1024)
def _problem(dtype: DType, *layouts: tuple[Shape, Shape, int]) -> tiling.Problem:
    """The layouts are those of the result and the two operands. An axis of 1 is broadcast."""
    (shape, _, _), (left, _, _), _ = layouts
    strides = [
        [0] * (len(shape) - len(own))
        + [step // size * (n > 1) for n, step in zip(own, steps, strict=True)]
        for own, steps, size in layouts
    ]
    return tiling.describe(shape, left[-1], dtype, *strides)


def _tiled(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    return multiply_into(routes.empty(shape, a.dtype), a, b)


def _with_vector(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    return matvec.multiply(*(_vector_last(a, b)))


def _vector_last(a: Array, b: Array) -> list[Array]:
    if b.shape[-1] == 1:
        return [a, b]
    return [turned(b), turned(a)]


def multiply(a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    """Return the elements of `a @ b`, which has this shape, in a new row-major array."""
    has_vector = 1 in shape[-2:] and matvec.suits(*_vector_last(a, b))
    return routes.quickest([_tiled, _with_vector][: 1 + has_vector], a, b, shape)


def multiply_into(
    out: Array,
    a: Array,
    b: Array,
    *,
    scale: float = 1.0,
    accumulate: bool = False,
    conjugate_a: bool = False,
    conjugate_b: bool = False,
) -> Array:
    """Do `out = scale * a @ b`, or with `accumulate`, `out += scale * a @ b`.

    All three are non-empty views with at least two axes, and the batch axes of `a` and `b`
    broadcast to those of `out`. They have one of `DTYPES`, except that 16-bit operands may have a
    float32 `out`. Disjoint parts of one array, as in a trailing update, need no copy. `scale` is
    part of the program, so it should take few values.
    """
    given = [(x, not _loads_directly(x) or _overlaps(out, x)) for x in map(unbroadcast, (a, b))]
    layouts = [np.empty(x.shape, x.dtype) if is_copied else x._view for x, is_copied in given]
    schedule = _schedule(out._view, *layouts)
    # The result is built elsewhere if it runs backwards, or if 16 bits would round partial sums.
    staged = min(out.strides) < 0 or (
        out.itemsize == 2 and any(s.continues for s in schedule.steps)
    )
    sums = np.dtype(np.float32) if out.itemsize == 2 else out.dtype
    if staged:
        schedule = _schedule(np.empty(out.shape, sums), *layouts)

    way = -1 if schedule.swap else 1
    operands = [routes.copied(x) if is_copied else x for x, is_copied in given][::way]
    target = routes.empty(out.shape, sums) if staged else out
    if staged and accumulate:
        apply(ASSIGN, out, out=target)
    for step in schedule.steps:
        _launch(step, target, operands, scale, accumulate, (conjugate_a, conjugate_b)[::way])
    return apply(ASSIGN, target, out=out) if staged else out


def _launch(
    step: tiling.Step,
    out: Array,
    operands: Sequence[Array],
    scale: float,
    accumulate: bool,
    conjugate: tuple[bool, ...],
) -> None:
    problem = step.problem
    starts = [routes.layout(x).offset * problem.parts // x.itemsize for x in (out, *operands)]
    bases = routes.constant(np.add(starts, step.offsets).astype(np.int32))
    *batch, m, n, k = problem.axes
    is_square = (
        routes.shares_buffer(*operands)
        and starts[1] + step.offsets[1] == starts[2] + step.offsets[2]
        and all(axis.a == axis.b for axis in (*batch, k, m._replace(b=n.b)))
        and not conjugate[1]
    )
    within = tuple(routes.shares_buffer(out, x) for x in operands)
    routes.launch(
        "matmul.matmul",
        [out],
        [*(bases if inside else x for x, inside in zip(operands, within, strict=True)), bases],
        tuple("float32" if problem.parts == 2 else x.dtype.name for x in (out, operands[0])),
        problem.parts,
        tuple(map(tuple, problem.axes)),
        tuple(tiling.blocks(problem)),
        float(scale),
        accumulate or step.continues,
        conjugate,
        within,
        is_square,
        seconds=tiling.seconds(problem),
    )
