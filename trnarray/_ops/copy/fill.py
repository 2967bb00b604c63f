"""Operations that make an array from a rule."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values, kind
from ..._context.errors import Declined, Invalid
from ..._memory import memory
from ..._runtime import costs
from ..._schedule import routes
from ..._schedule.op import Op, Sample, Sampler
from ..elementwise import fused
from . import runs
from .operations import assign, cast, checked


def _square(*operands: Any, **params: Any) -> Callable[[Sampler], Sample]:
    return lambda make: (operands, {"shape": (make.n, make.n), "dtype": make.dtype, **params})


def _full_on_host(value: Any, *, shape: tuple[int, ...], dtype: DType) -> Values:
    return np.full(shape, value, dtype)


def _result(shape: tuple[int, ...], dtype: DType) -> Array:
    with checked():
        return routes.empty(shape, dtype)


def full(value: Any, *, shape: tuple[int, ...], dtype: DType) -> Array:
    """The device route of `FULL`."""
    result = _result(shape, dtype)
    if isinstance(value, Array):
        assign(value, out=result)
    else:
        with checked():
            element = np.full((), value, dtype)
        runs.fill(result, element)
    return result


def _eye(*, shape: tuple[int, int], k: int, dtype: DType) -> Array:
    result = _result(shape, dtype)
    if result.size:
        unit, parts, _ = runs.units(result)
        edge = max(-shape[0], min(k, shape[1]))
        params = np.array([0, 0, -edge, *runs.pattern(np.ones((), dtype))], np.int32)
        reads, space = [routes.constant(params)], (1, *shape)
        seconds = runs.stream_seconds(2 * result.size * max(4, dtype.itemsize))
        routes.launch("band.diagonal", [result], reads, unit, parts, space, seconds=seconds)
    return result


def _line(
    count: fused.Value, first: fused.Value, step: fused.Value, dtype: DType, floors: bool
) -> fused.Value:
    value = count.astype(first.real.dtype) * step + first
    return (fused.call("floor", value) if floors else value).astype(dtype)


def _ramp(length: int, first: Values, step: Values, dtype: DType, floors: bool = False) -> Array:
    """Return `first + i * step`, computed in the dtype of those two and then converted."""
    if 2 * length > memory.MAX_WORDS:
        raise Declined(memory.TOO_LARGE)
    counts, zeros = _result((length,), np.dtype(np.int64)), routes.constant(np.zeros(2, np.int32))
    seconds = costs.KERNEL_SECONDS + 8 * length / costs.VECTOR_ELEMENTS_PER_SECOND
    routes.launch("runs.count", [counts], [zeros], seconds=seconds)
    if first == 0 and step == 1:
        return cast(counts, dtype)
    return fused.evaluate(_line, counts, first[()], step[()], constants=(dtype, floors))


def _with_element(x: Array, position: int, element: Values) -> Array:
    runs.fill(routes.restride(x, lambda values: values[position:][:1]), element)
    return x


def _arange(start: Any, stop: Any, step: Any, *, dtype: DType | None) -> Array:
    if not all(type(x) in (int, float) for x in (start, stop, step)):
        raise Declined("no kernel for these bounds")
    if not step or not math.isfinite(span := (stop - start) / step):
        raise Invalid("the range has no length")
    # A quotient that underflows still leaves room for `start`.
    length = max(math.ceil(span), int(stop > start if step > 0 else stop < start))
    dtype = (
        np.result_type(np.intp, *map(np.asarray, (start, stop, step))) if dtype is None else dtype
    )
    if dtype.kind not in "iufc" or dtype.char in "gG":
        raise Declined(f"no kernel counts in {dtype}")
    # NumPy stores the first two values, and goes on by their difference.
    with checked(), np.errstate(all="ignore"):
        head = np.zeros(2, dtype)
        for position, value in enumerate([start, start + step][:length]):
            head[position] = value
        working = np.int64 if kind(dtype) in "iu" else np.promote_types(dtype, np.float32)
        first, second = head.astype(working)
        delta = second - first if length > 1 else np.ones((), working)
        is_exact = length < 2 or (first + delta).astype(dtype).tobytes() == head[1].tobytes()
    if not np.isfinite(delta) or (not first and np.signbit(first.real)):
        raise Declined("no kernel starts from these values")
    ramp = _ramp(length, np.asarray(first), np.asarray(delta), dtype)
    return ramp if is_exact else _with_element(ramp, 1, head[1, ...])


def _linspace(start: Any, stop: Any, *, num: int, endpoint: bool, dtype: DType | None) -> Array:
    if not all(type(x) in (int, float, complex) for x in (start, stop)):
        raise Declined("the kernel spaces floats between two Python numbers")
    if num < 0 or not all(np.asarray(x).dtype.kind in "iufc" for x in (start, stop)):
        raise Invalid("the count is negative, or a bound is too large")
    working = np.result_type(start, stop, 1.0)
    dtype = working if dtype is None else dtype
    if kind(dtype) == "b" or (working.kind == "c" and dtype.kind != "c"):
        raise Declined(f"no kernel spaces {working} as {dtype}")
    first, last = np.asarray(start, working), np.asarray(stop, working)
    with np.errstate(all="ignore"):
        step = np.asarray((last - first) / max(1, num - bool(endpoint)))
        if not np.isfinite(step) or (not step and start != stop):
            raise Declined("the step is out of range")
        if floors := kind(dtype) in "iu":
            if not all(np.iinfo(dtype).min <= x <= np.iinfo(dtype).max for x in (start, stop)):
                raise Declined(f"a bound does not fit {dtype}")
            last = np.floor(last)
        last = np.asarray(last).astype(dtype)
    ramp = _ramp(num, first, step, dtype, floors)
    return _with_element(ramp, num - 1, last) if endpoint and num > 1 else ramp


def _eye_on_host(*, shape: tuple[int, int], k: int, dtype: DType) -> Values:
    return np.eye(*shape, k=k, dtype=dtype)


def _arange_length(start: Any, stop: Any, step: Any, *, dtype: DType | None) -> float:
    length = float(abs((stop - start) / step)) if step else 0.0
    return length if math.isfinite(length) else 0.0


EMPTY = Op("empty", np.empty, scalars=False)
ZEROS = Op("zeros", np.zeros, functools.partial(full, 0), sample=_square(), scalars=False)
FULL = Op("full", _full_on_host, full, numbers_are_data=True, sample=_square(1), scalars=False)
EYE = Op("eye", _eye_on_host, _eye, sample=_square(k=0))
ARANGE = Op(
    "arange",
    np.arange,
    _arange,
    work=_arange_length,
    sample=lambda make: ((0, make.n**2, 1), {"dtype": make.dtype}),
)
LINSPACE = Op(
    "linspace",
    np.linspace,
    _linspace,
    work=lambda start, stop, num, **_: num,
    sample=lambda make: ((0, 1), {"num": make.n**2, "endpoint": True, "dtype": make.dtype}),
)
