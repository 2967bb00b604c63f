"""Reductions over any axes.

Floats of 16 bits are accumulated in float32 and rounded once, on the host as on the device.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._core import routes
from .._core.array import Array
from .._core.dtypes import BFLOAT16, DType, Values, kind
from .._core.errors import Declined, Invalid
from .._core.op import Op, Plan, squares
from . import folding, fused
from .copy import as_operand, checked, plan_assign, plan_cast, reshaped
from .fill import FULL
from .folding import Index, Step

_BOOL, _INT64, _FLOAT32, _FLOAT64 = map(np.dtype, ("bool", "int64", "float32", "float64"))
_NARROW = frozenset([BFLOAT16, np.dtype(np.float16)])

Reducer = Callable[..., Array]
"""Takes a `Step`, the array, its axes and the options. Its result keeps the axes, with length 1."""


def in_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a NumPy function with a `dtype`, made to accumulate 16-bit floats in float32."""

    def host(x: Any, *, dtype: DType | None, out: Values | None = None, **params: Any) -> Any:
        given = getattr(x, "dtype", None) if dtype is None else dtype
        if given not in _NARROW or (dtype is None and out is not None and out.dtype != given):
            return function(x, dtype=dtype, out=out, **params)
        wide = np.asarray(x).astype(given, copy=False).astype(np.float32)
        if out is None:
            return function(wide, **params).astype(given)
        return np.copyto(
            out, function(wide, out=np.empty(out.shape, np.float32), **params), "unsafe"
        )

    return host


def _widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a function without a `dtype`."""

    def host(*arrays: Any, **params: Any) -> Any:
        given = getattr(arrays[0], "dtype", None)
        if given not in _NARROW or getattr(arrays[-1], "dtype", None) != given:
            return function(*arrays, **params)
        return function(*(x.astype(np.float32) for x in arrays), **params).astype(given)

    return host


def sum_dtype(given: DType, dtype: DType | None) -> DType:
    """Return the dtype of a sum, as NumPy has it."""
    if dtype is None and given.kind in "biu":
        return np.dtype(np.uint64) if given.kind == "u" else _INT64
    return given if dtype is None else dtype


def summable(step: Step, x: Array, dtype: DType) -> Array:
    """Return `x` converted, unless the kernel itself sums it in `dtype`."""
    if (x.dtype in _NARROW and dtype == _FLOAT32) or (x.dtype.kind in "biu" and dtype.kind in "iu"):
        return x
    return _cast(step, x, dtype)


def _cast(step: Step, x: Array, dtype: DType) -> Array:
    return x if x.dtype == dtype else step(plan_cast(x, dtype), x.shape, dtype)


def _map(step: Step, formula: Any, dtype: DType, x: Array, *others: Any, **options: Any) -> Array:
    return step(fused.plan(formula, x, *others, **options), x.shape, dtype)


def _fold(step: Step, name: str, arrays: list[Array], axes: Index, dtype: DType) -> Array:
    x = arrays[0]
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    if x.size:
        return step(folding.plan(name, arrays, axes, dtype), shape, dtype)
    if name.endswith(("max", "min")) and not _count(x, axes):
        raise Invalid("an empty axis has no extreme")
    return step(routes.plan(FULL, name == "all", shape=shape, dtype=dtype), shape, dtype)


def _count(x: Array, axes: Index) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _real(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def _working(dtype: DType) -> DType:
    return _FLOAT32 if dtype in _NARROW else dtype


def _float_dtype(x: Array, dtype: DType | None) -> DType:
    if dtype is None:
        return x.dtype if kind(x.dtype) in "fc" else _FLOAT64
    if kind(dtype) not in "fc":
        raise Declined("no kernel takes a mean in an integer dtype")
    return dtype


def _sum(step: Step, x: Array, axes: Index, dtype: DType | None = None) -> Array:
    dtype = sum_dtype(x.dtype, dtype)
    if dtype == _BOOL:
        return _fold(step, "any", [x], axes, dtype)
    return _fold(step, "sum", [summable(step, x, dtype)], axes, dtype)


def _quotient(total: fused.Value, count: fused.Value, dtype: DType, root: bool) -> fused.Value:
    if total.dtype.kind == "c":
        return (total.real / count).with_imag(total.imag / count)
    return (fused.call("sqrt", total / count) if root else total / count).astype(dtype)


def _divided(step: Step, total: Array, count: float, dtype: DType, root: bool = False) -> Array:
    divisor = _real(total.dtype).type(count)
    return _map(step, _quotient, dtype, total, divisor, constants=(dtype, root))


def _mean(step: Step, x: Array, axes: Index, dtype: DType | None = None) -> Array:
    dtype = _float_dtype(x, dtype)
    total = _sum(step, summable(step, x, dtype), axes, _working(dtype))
    return _divided(step, total, _count(x, axes), dtype)


def _difference(x: fused.Value, mean: fused.Value) -> fused.Value:
    return x.astype(mean.dtype) - mean


def _variance(
    step: Step, x: Array, axes: Index, *, dtype: DType | None, ddof: float, root: bool
) -> Array:
    dtype = _float_dtype(x, dtype)
    if (dtype.kind == "c") != (x.dtype.kind == "c") or (dtype.kind == "c" and dtype != x.dtype):
        raise Declined("no kernel takes a variance in this dtype")
    with checked():
        degrees = max(_count(x, axes) - float(ddof), 0)
    x, working = summable(step, x, dtype), _working(dtype)
    deviations = _map(step, _difference, working, x, _mean(step, x, axes, working))
    total = _fold(step, "dot", [deviations], axes, _real(working))
    return _divided(step, total, degrees, _real(dtype), root)


def _power_of_size(x: fused.Value, order: fused.Value) -> fused.Value:
    return fused.call("pow", abs(x.astype(_working(x.dtype))), order)


def _root(total: fused.Value, exponent: fused.Value, dtype: DType) -> fused.Value:
    return fused.call("pow", total, exponent).astype(dtype)


def _square_root(total: fused.Value, dtype: DType) -> fused.Value:
    return fused.call("sqrt", total).astype(dtype)


def _vector_norm(step: Step, x: Array, axes: Index, ord: Any) -> Array:
    if ord is not None and not isinstance(ord, int | float | np.integer | np.floating):
        raise Invalid("the order is not a number")
    x = _cast(step, x, _float_dtype(x, None))
    dtype = _real(x.dtype)
    working = _working(dtype)
    if ord is None or ord == 2:
        total = _fold(step, "dot", [x], axes, working)
        return _map(step, _square_root, dtype, total, constants=(dtype,))
    if ord == 0:
        return _cast(step, _fold(step, "count", [x], axes, _INT64), dtype)
    if ord in (1, math.inf, -math.inf):
        name = "min" if ord < 0 else "max" if ord > 1 and x.size else "sum"
        return _fold(step, name, [_map(step, operator.abs, dtype, x)], axes, dtype)
    total = _sum(step, _map(step, _power_of_size, working, x, working.type(ord)), axes)
    return _map(step, _root, dtype, total, 1 / working.type(ord), constants=(dtype,))


def _matrix_norm(step: Step, x: Array, axes: Index, ord: Any) -> Array:
    if ord in (None, "fro", "f"):
        return _vector_norm(step, x, axes, 2)
    if ord not in (1, -1, math.inf, -math.inf) or not x.size:
        raise Declined("no kernel for this norm")
    first, second = axes if abs(ord) == 1 else axes[::-1]
    sums = _vector_norm(step, x, (first,), 1)
    return _fold(step, "max" if ord > 0 else "min", [sums], (second,), sums.dtype)


def _plain(name: str, dtype: DType | None = None) -> Reducer:
    return lambda step, x, axes: _fold(step, name, [x], axes, x.dtype if dtype is None else dtype)


def plan_into(out: Array | None, build: Callable[[Step], Array]) -> Plan:
    """Plan the steps of `build`, whose result goes to `out` if that is given."""

    def steps(step: Step) -> Array:
        result = build(step)
        if out is None:
            return result
        if out.shape != result.shape:
            raise Invalid("out has the wrong shape")
        if out.dtype != result.dtype:  # NumPy would accumulate in a dtype that depends on it.
            raise Declined("no kernel reduces into another dtype")
        return step(plan_assign(result, out=out), out.shape, out.dtype)

    return folding.staged(steps)


def _plan(
    reducer: Reducer, x: Any, *, axis: Any, keepdims: bool, out: Array | None = None, **options: Any
) -> Plan:
    x = as_operand(x)
    given = axis if isinstance(axis, tuple) else (axis,)
    if any(isinstance(one, bool | list) for one in given):
        raise Invalid("an axis is not an integer")
    with checked():
        axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(given, x.ndim)
    if reducer is not _matrix_norm:
        axes = tuple(sorted(axes))
    shape = tuple(
        1 if at in axes else n for at, n in enumerate(x.shape) if keepdims or at not in axes
    )
    return plan_into(out, lambda step: reshaped(reducer(step, x, axes, **options), shape))


def _plan_position(name: str, x: Any, *, axis: Any, **params: Any) -> Plan:
    if isinstance(axis, tuple):
        raise Invalid("a position is along one axis")
    return _plan(_plain(name, _INT64), x, axis=axis, **params)


def plan_norm(x: Any, *, ord: Any, axis: Any, keepdims: bool) -> Plan:
    """The device route of `linalg.norm`, for the norms that need no singular values."""
    x = as_operand(x)
    if x.dtype == BFLOAT16:
        raise Declined("NumPy's norm takes bfloat16 as float64")
    count = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    is_flat = axis is None and ord is None
    if count not in (1, 2) and not is_flat:
        raise Invalid("a norm is over one axis or two")
    reducer = _vector_norm if is_flat or count == 1 else _matrix_norm
    return _plan(reducer, x, axis=axis, keepdims=keepdims, ord=ord)


def _product(x: fused.Value, y: fused.Value) -> fused.Value:
    return x * y


def _plan_vecdot(x1: Any, x2: Any, *, axis: int) -> Plan:
    operands = [as_operand(x) for x in (x1, x2)]
    with checked():
        ends = [normalize_axis_index(axis, x.ndim) for x in operands]
        dtype = np.vecdot.resolve_dtypes((operands[0].dtype, operands[1].dtype, None))[2]
        if operands[0].dtype == operands[1].dtype:
            dtype = operands[0].dtype
        moved = [np.moveaxis(x._view, end, -1) for x, end in zip(operands, ends, strict=True)]
        shape = np.broadcast_shapes(*(values.shape for values in moved))
    if moved[0].shape[-1] != moved[1].shape[-1]:
        raise Invalid("the vectors differ in length")
    axes = (len(shape) - 1,)

    def spread(x: Array, end: int) -> Array:
        return routes.restride(x, lambda v: np.broadcast_to(np.moveaxis(v, end, -1), shape))

    def build(step: Step) -> Array:
        x, y = (spread(_cast(step, x, dtype), end) for x, end in zip(operands, ends, strict=True))
        if dtype.kind in "biu":
            total = _sum(step, _map(step, _product, dtype, x, y), axes, dtype)
        else:
            is_square = x1 is x2 and dtype.kind != "c"
            total = _fold(step, "dot", [x] if is_square else [x, y], axes, dtype)
        return reshaped(total, shape[:-1])

    return folding.staged(build)


def _reduction(name: str, host: Callable[..., Any], reducer: Reducer | None, **params: Any) -> Op:
    device = None if reducer is None else functools.partial(_plan, reducer)
    return Op(name, host, device, sample=squares(1, axis=-1, keepdims=False, **params))


def _search(name: str, host: Callable[..., Any]) -> Op:
    device = functools.partial(_plan_position, name)
    return Op(name, host, device, sample=squares(1, axis=-1, keepdims=False))


SUM = _reduction("sum", in_float32(np.sum), _sum, dtype=None)
PROD = _reduction("prod", in_float32(np.prod), None, dtype=None)
MEAN = _reduction("mean", in_float32(np.mean), _mean, dtype=None)
VAR = _reduction(
    "var", in_float32(np.var), functools.partial(_variance, root=False), dtype=None, ddof=0
)
STD = _reduction(
    "std", in_float32(np.std), functools.partial(_variance, root=True), dtype=None, ddof=0
)
MAX = _reduction("max", np.max, _plain("max"))
MIN = _reduction("min", np.min, _plain("min"))
ARGMAX = _search("argmax", np.argmax)
ARGMIN = _search("argmin", np.argmin)
ALL = _reduction("all", np.all, _plain("all", _BOOL))
ANY = _reduction("any", np.any, _plain("any", _BOOL))
COUNT_NONZERO = _reduction("count_nonzero", np.count_nonzero, _plain("count", _INT64))
VECTOR_NORM = _reduction("linalg.vector_norm", _widened(np.linalg.vector_norm), _vector_norm, ord=2)
VECDOT = Op("vecdot", _widened(np.vecdot), _plan_vecdot, sample=squares(2, axis=-1))
