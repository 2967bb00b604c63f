"""The operations of an iteration of conjugate gradients, apart from its products with matrices."""

import functools
import math
from collections.abc import Callable
from operator import call
from typing import Any

import numpy as np

from .._array.array import Array
from .._memory import memory
from .._ops.elementwise import fused
from .._ops.reduce import speeds
from .._ops.reduce.operations import VECDOT
from .._runtime import costs
from .._schedule import routes
from .._schedule.op import Op, Sample, Sampler

Operation = Callable[..., Any]

_LANES = 256  # The partitions of both cores.
_MAX_RUNS = 16  # Of a dot product's first stage, in one partition of a tile.

# What each float64 vector that the kernel writes takes: for an element, and at any length.
_UPDATE_CYCLES = 160
_UPDATE_SECONDS = 45e-6
_SCALING_CYCLES = 85


def _multiply_add(factor: Any, x: Any, y: Any) -> Any:
    if isinstance(y, fused.Value) and y.dtype == np.float64:
        return fused.call("multiply_add", factor, x, y)
    total = factor * x
    if isinstance(total, np.ndarray) and total.dtype == y.dtype:
        return np.add(total, y, out=total)  # A second new array would cost more than the sum.
    return total + y


def _advance(
    x: Any, r: Any, p: Any, q: Any, rho: Any, curvature: Any, diagonal: Any = None
) -> tuple[Any, ...]:
    """Return the next `x` and `r`, and with a diagonal preconditioner `z`."""
    alpha = rho / curvature
    x, r = _multiply_add(alpha, p, x), _multiply_add(-alpha, q, r)
    return (x, r) if diagonal is None else (x, r, diagonal * r)


def _redirect(z: Any, p: Any, rho: Any, previous: Any) -> Any:
    return _multiply_add(rho / previous, p, z)


def _step(
    evaluate: Operation, dot: Operation, x: Any, r: Any, p: Any, q: Any, rho: Any,
    *diagonal: Any, turns: bool = True,
) -> tuple[Any, ...]:  # fmt: skip
    """Do what follows `q = A @ p`. Return `x`, `r`, the next `rho`, and if it `turns` the next `p`.

    It can turn if there is no preconditioner, or a diagonal one.
    """
    x, r, *scaled = evaluate(_advance, x, r, p, q, rho, dot(p, q), *diagonal)
    z = scaled[0] if diagonal else r
    current = dot(r, z)
    if not turns:
        return x, r, current
    ratio = (current.real, rho.real) if r.dtype.kind == "c" and not diagonal else (current, rho)
    return x, r, current, evaluate(_redirect, z, p, *ratio)


def _dot_on_device(x: Array, y: Array) -> Any:
    assert VECDOT.device
    return VECDOT.device(x, y, axis=-1)


def _step_on_device(*operands: Array, turns: bool = True) -> tuple[Any, ...]:
    """Real float64 has a kernel for the whole step. The other dtypes take up to four launches."""
    if operands[0].dtype != np.float64:
        return _step(fused.evaluate, _dot_on_device, *operands, turns=turns)
    x, r, p, q, rho, *diagonal = map(routes.dense, operands)
    shapes = x.shape, x.shape, (), x.shape if turns else ()
    results = [routes.empty(shape, x.dtype) for shape in shapes]
    params = routes.constant(np.array([*[0] * 7, -x.size, 0], np.int32))
    reads = x, r, p, q, rho, diagonal[0] if diagonal else rho, params
    extent, seconds = _plan(x.size, bool(diagonal), turns)
    routes.launch("cg_step.step", results, reads, extent, bool(diagonal), turns, seconds=seconds)
    return tuple(results[: 3 + turns])


@functools.lru_cache(maxsize=64)
def _plan(size: int, is_scaled: bool, turns: bool) -> tuple[tuple[int, int], float]:
    """Return the kernel's extent and its time. Tiles narrow to skip most of the padding."""
    dot = speeds.speed("dot", np.dtype(np.float64), np.dtype(np.float64))
    most = memory.size_class(8 * size) // (2 * dot.span)
    blocks = _LANES * math.ceil(most / (_LANES * _MAX_RUNS))
    each = math.ceil(size / (blocks * dot.span))
    runs = min(most, blocks * each)
    later = speeds.later_seconds(dot, (1, runs, 1), 0)
    updates = 2 + turns
    cycles = 2 * dot.cycles + updates * _UPDATE_CYCLES + is_scaled * _SCALING_CYCLES
    fixed = costs.KERNEL_SECONDS + 2 * later + updates * _UPDATE_SECONDS
    return (runs, each), fixed + runs * dot.span * cycles / costs.VECTOR_ELEMENTS_PER_SECOND


def _sample(vectors: int, numbers: int, make: Sampler) -> Sample:
    dtype = np.result_type(make.dtype, np.float32)
    operands = [make(make.n**2) for _ in range(vectors)]
    operands += [make(1).reshape(()) + 1 for _ in range(numbers)]
    return tuple(np.asarray(x, dtype) for x in operands), {}


STEP = Op(
    "linalg.cg_step",
    functools.partial(_step, call, np.vecdot),
    _step_on_device,
    sample=functools.partial(_sample, 4, 1),
)
REDIRECT = Op(
    "linalg.cg_direction",
    _redirect,
    lambda *operands: fused.evaluate(_redirect, *operands),
    sample=functools.partial(_sample, 2, 2),
)
