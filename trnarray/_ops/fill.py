"""Operations that make an array from a rule."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import costs, memory, routes
from .._core.array import Array
from .._core.dtypes import DType, Values, kind
from .._core.errors import Declined, Invalid
from .._core.op import Op, Plan, Sample, Sampler
from . import fused, runs
from .copy import checked, plan_assign, plan_cast


def _square(*operands: Any, **params: Any) -> Callable[[Sampler], Sample]:
    return lambda make: (operands, {"shape": (make.n, make.n), "dtype": make.dtype, **params})


def _full(value: Any, *, shape: tuple[int, ...], dtype: DType) -> Values:
    return np.full(shape, value, dtype)


def _result(shape: tuple[int, ...], dtype: DType) -> Array:
    """Return a new array, which takes no memory until it is written."""
    with checked():
        return routes.placeholder(shape, dtype)


def _then(plan: Plan, result: Array) -> Plan:
    def run() -> Array:
        plan.run()
        return result

    return plan._replace(run=run)


def _plan_full(value: Any, *, shape: tuple[int, ...], dtype: DType) -> Plan:
    result = _result(shape, dtype)
    if isinstance(value, Array):
        return _then(plan_assign(value, out=result), result)
    with checked():
        element = np.full((), value, dtype)
    return _then(
        Plan(lambda: runs.fill(result, element), runs.stream_seconds(result.nbytes)), result
    )


def _plan_zeros(*, shape: tuple[int, ...], dtype: DType) -> Plan:
    return _plan_full(0, shape=shape, dtype=dtype)


def _plan_eye(*, shape: tuple[int, int], k: int, dtype: DType) -> Plan:
    result = _result(shape, dtype)

    def run() -> Array:
        if result.size:
            unit, parts, _ = runs.units(result)
            edge = max(-shape[0], min(k, shape[1]))
            params = np.array([0, 0, -edge, *runs.pattern(np.ones((), dtype))], np.int32)
            reads, space = [routes.constant(params)], (1, *shape)
            routes.launch("band.diagonal", [result], reads, unit, parts, space, overwrite=True)
        return result

    return Plan(run, runs.stream_seconds(2 * result.size * max(4, dtype.itemsize)))


def _line(count: fused.Value, first: fused.Value, step: fused.Value, dtype: DType) -> fused.Value:
    return (count.astype(first.dtype) * step + first).astype(dtype)


def _plan_ramp(length: int, first: Values, step: Values, dtype: DType) -> Plan:
    """Plan `first + i * step`, computed in the dtype of those two and then converted."""
    if 2 * length > memory.MAX_WORDS:
        raise Declined(memory.TOO_LARGE)
    counts = _result((length,), np.dtype(np.int64))

    def count() -> Array:
        zeros = routes.constant(np.zeros(2, np.int32))
        routes.launch("runs.count", [counts], [zeros], overwrite=True)
        return counts

    counting = Plan(count, costs.KERNEL_SECONDS + 8 * length / costs.VECTOR_ELEMENTS_PER_SECOND)
    if first == 0 and step == 1:
        rest = plan_cast(counts, dtype)
    else:
        rest = fused.plan(_line, counts, first[()], step[()], constants=(dtype,))

    def run() -> Array:
        count()
        return rest.run()

    return routes.combined(run, [counting, rest])


def _with_element(plan: Plan, position: int, element: Values) -> Plan:
    def run() -> Array:
        result: Array = plan.run()
        runs.fill(routes.restride(result, lambda values: values[position:][:1]), element)
        return result

    return plan._replace(run=run, launches=plan.launches + 1)


def _plan_arange(start: Any, stop: Any, step: Any, *, dtype: DType | None) -> Plan:
    if not all(type(x) in (int, float) for x in (start, stop, step)):
        raise Declined("no kernel for these bounds")
    if not step or not math.isfinite(span := (stop - start) / step):
        raise Invalid("the range has no length")
    # A quotient that underflows still leaves room for `start`.
    length = max(math.ceil(span), int(stop > start if step > 0 else stop < start))
    dtype = (
        np.result_type(np.intp, *map(np.asarray, (start, stop, step))) if dtype is None else dtype
    )
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise Declined(f"no kernel counts in {dtype}")
    # NumPy stores the first two values, and goes on by their difference.
    with checked(), np.errstate(all="ignore"):
        head = np.zeros(2, dtype)
        for position, value in enumerate([start, start + step][:length]):
            head[position] = value
        working = np.int64 if kind(dtype) != "f" else np.promote_types(dtype, np.float32)
        first, second = head.astype(working)
        delta = second - first if length > 1 else np.ones((), working)
        is_exact = length < 2 or (first + delta).astype(dtype).tobytes() == head[1].tobytes()
    if not np.isfinite(delta) or (not first and np.signbit(first)):
        raise Declined("no kernel starts from these values")
    plan = _plan_ramp(length, np.asarray(first), np.asarray(delta), dtype)
    return plan if is_exact else _with_element(plan, 1, head[1, ...])


def _plan_linspace(start: Any, stop: Any, *, num: int, endpoint: bool, dtype: DType | None) -> Plan:
    dtype = np.dtype(np.float64) if dtype is None else dtype
    if not all(type(x) in (int, float) for x in (start, stop)) or kind(dtype) != "f":
        raise Declined("the kernel spaces floats between two real Python numbers")
    if num < 0 or not all(np.asarray(x).dtype.kind in "iuf" for x in (start, stop)):
        raise Invalid("the count is negative, or a bound is too large")
    step = (float(stop) - float(start)) / max(1, num - bool(endpoint))
    if not math.isfinite(step) or (not step and start != stop):
        raise Declined("the step is out of range")
    plan = _plan_ramp(num, np.asarray(float(start)), np.asarray(step), dtype)
    with np.errstate(over="ignore"):
        last = np.asarray(float(stop)).astype(dtype)
    return _with_element(plan, num - 1, last) if endpoint and num > 1 else plan


def _eye(*, shape: tuple[int, int], k: int, dtype: DType) -> Values:
    return np.eye(*shape, k=k, dtype=dtype)


def _arange_length(start: Any, stop: Any, step: Any, *, dtype: DType | None) -> float:
    return float(abs((stop - start) / step))


EMPTY = Op("empty", np.empty, scalars=False)
ZEROS = Op("zeros", np.zeros, _plan_zeros, sample=_square(), scalars=False)
FULL = Op("full", _full, _plan_full, sample=_square(1), scalars=False)
EYE = Op("eye", _eye, _plan_eye, sample=_square(k=0))
ARANGE = Op(
    "arange",
    np.arange,
    _plan_arange,
    work=_arange_length,
    sample=lambda make: ((0, make.n**2, 1), {"dtype": make.dtype}),
)
LINSPACE = Op(
    "linspace",
    np.linspace,
    _plan_linspace,
    work=lambda start, stop, num, **_: num,
    sample=lambda make: ((0, 1), {"num": make.n**2, "endpoint": True, "dtype": make.dtype}),
)
